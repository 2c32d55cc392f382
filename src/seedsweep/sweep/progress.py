"""One progress bar for the whole sweep, or occasional plain lines where there is no terminal."""

import sys
import time

from tqdm import tqdm

from seedsweep.store.work import WorkFolder

LINE_SECONDS = 30
FORMAT = "{percentage:3.0f}%|{bar}| {n:.1f}/{total} seeds [{elapsed}<{remaining}{postfix}]"


class Progress:
    def __init__(self, work: WorkFolder, seeds: int) -> None:
        self._work, self._seeds = work, seeds
        self._bar = tqdm(total=seeds, bar_format=FORMAT, disable=None, leave=False, smoothing=0)
        self._started = self._last_line = time.monotonic()

    def refresh(self) -> None:
        now = time.monotonic()
        if self._bar.disable and now - self._last_line < LINE_SECONDS:
            return
        reports = sorted(self._work.reports(), key=lambda status: status["time"])
        done = min(sum(status["done"] for status in reports), self._seeds)
        latest = next((f"latest return, {s['latest']}" for s in reports[::-1] if s["latest"]), "")
        if self._bar.disable:
            plain, self._last_line = FORMAT.replace("|{bar}|", ""), now
            elapsed = now - self._started
            line = tqdm.format_meter(done, self._seeds, elapsed, bar_format=plain, postfix=latest)
            print(line, file=sys.stderr, flush=True)
        else:
            self._bar.n = done
            self._bar.set_postfix_str(latest)

    def close(self) -> None:
        self._bar.close()
