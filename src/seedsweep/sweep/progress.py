"""One progress bar for the whole sweep, or occasional plain lines where there is no terminal."""

import sys
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm

from seedsweep.store.work import WorkFolder

LINE_SECONDS = 30
FORMAT = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} seeds [{elapsed}{postfix}]"


def say(message: str) -> None:
    """Standard output is kept for the table."""
    print(message, file=sys.stderr, flush=True)


def time_left(seeds: Mapping[str, int], reports: list[dict[str, Any]], workers: int) -> str:
    """From each variant's own pace, as one may be a thousand times slower than another."""
    total, unknown = 0.0, 0
    for key, count in seeds.items():
        left = max(0, count - sum(report["done"].get(key, 0) for report in reports))
        # The quickest is the one with the least start-up in it.
        if paces := [report["seconds"][key] for report in reports if key in report["seconds"]]:
            total += left * min(paces)
        elif left:
            unknown += 1
    shown = tqdm.format_interval(total / workers)
    if not unknown:
        return f"{shown} left"
    return f"over {shown} left" if total else "time left unknown"


class Progress:
    def __init__(self, work: WorkFolder, keys: list[str], workers: int) -> None:
        """`keys` has the variant of each seed that is to be trained."""
        self._work, self._seeds, self._workers = work, Counter(keys), min(workers, len(keys))
        self._bar = tqdm(total=len(keys), bar_format=FORMAT, disable=None, leave=False)
        self._started = self._last_line = time.monotonic()

    def refresh(self) -> None:
        now, total = time.monotonic(), self._seeds.total()
        if self._bar.disable and now - self._last_line < LINE_SECONDS:
            return
        reports = sorted(self._work.reports(), key=lambda status: status["time"])
        done = min(sum(sum(status["done"].values()) for status in reports), total)
        latest = [f"latest return, {status['latest']}" for status in reports if status["latest"]]
        text = ", ".join([time_left(self._seeds, reports, self._workers), *latest[-1:]])
        if self._bar.disable:
            plain, elapsed = FORMAT.replace("|{bar}|", ""), now - self._started
            say(tqdm.format_meter(done, total, elapsed, bar_format=plain, postfix=text))
            self._last_line = now
        else:
            self._bar.n = done
            self._bar.set_postfix_str(text)

    def close(self) -> None:
        self._bar.close()
