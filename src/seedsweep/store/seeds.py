"""One seed's files. result.json is written last, so it vouches for the others."""

import json
import os
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, Literal

import numpy as np

from seedsweep.core.records import Array
from seedsweep.store import atomic

Status = Literal["finished", "failed", "unfinished"]


@dataclass
class SeedResult:
    status: Status = "unfinished"
    failure: str | None = None
    seconds: float = 0.0
    eager: str | None = None  # where and why it ran in eager torch, if it did
    notes: list[str] = field(default_factory=list)  # faults that cost no results
    restarted_episodes: int = 0  # episodes that a resume could not return to
    evaluations: list[dict[str, Any]] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)  # in bytes, of the files beside it
    code: dict[str, str] = field(default_factory=dict)  # what trained it
    inputs: dict[str, str] = field(default_factory=dict)  # hashes of the files that it read
    states: dict[str, list[Any]] = field(default_factory=dict)  # each one's value and best action

    @property
    def area(self) -> float:
        """The area under the curve of returns, per unit of budget."""
        points = [0, *(row["eval_at"] for row in self.evaluations)]
        returns = [row["mean_return"] for row in self.evaluations]
        return float(np.average(returns, weights=np.diff(points)))

    @property
    def measures(self) -> dict[str, float]:
        """What a search can go by. Only a finished seed has them."""
        if self.status != "finished":
            return {}
        return {"mean_return": self.evaluations[-1]["mean_return"], "area": self.area}


def _is_sound(archive: Path) -> bool:
    """Whether an .npz file is there, and matches its own checksums."""
    try:
        with zipfile.ZipFile(archive) as members:
            return members.testzip() is None
    except FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError:
        return False


class SeedFolder:
    def __init__(self, root: Path, key: str, seed: int) -> None:
        self.path = root / "seeds" / key / str(seed)
        self.rows = self.path / "episodes.rows"
        self.policy = self.path / "policy.npz"
        self.checkpoint = self.path / "checkpoint.npz"
        self.kept = self.path / "kept.npz"  # a checkpoint from just before the final evaluation
        self.copied_from = self.path / "copied_from.txt"
        self._result = self.path / "result.json"

    def result(self) -> SeedResult:
        saved = atomic.read_json(self._result)
        result = SeedResult(**saved) if saved else SeedResult()
        if result.status != "finished":
            return result
        is_whole = (
            result.sizes == self._sizes() and self._rows_are_text() and _is_sound(self.policy)
        )
        return result if is_whole else SeedResult()

    def _rows_are_text(self, size: int | None = None) -> bool:
        """A power cut can leave zeros in a file of the right size."""
        if self.rows.stat().st_size == 0:
            return True
        with self.rows.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as rows:
            return rows.find(b"\0", 0, len(rows) if size is None else size) < 0

    def _sizes(self) -> dict[str, int]:
        return {p.name: p.stat().st_size for p in (self.rows, self.policy) if p.exists()}

    def write_result(self, result: SeedResult) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        atomic.write(self._result, json.dumps(vars(result)))

    def copy(self, source: SeedFolder, files: Mapping[Path, Path]) -> None:
        """Copies and not links, so that each folder stays whole by itself."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.copied_from.write_text(str(source.path), "utf-8")
        for theirs, ours in files.items():
            shutil.copyfile(theirs, ours)

    def clear_if_copied(self) -> None:
        if self.copied_from.exists():
            self._result.unlink(missing_ok=True)
            shutil.rmtree(self.path)

    def reopen(self) -> Status:
        """Its status for a new run, which tries a failed seed again from its last checkpoint."""
        result = self.result()
        if result.status == "finished":
            self.discard_checkpoint()
        elif result.status == "failed":
            result.status, result.failure = "unfinished", None
            self.write_result(result)
        return result.status

    def append_rows(self, rows: bytes) -> None:
        with self.rows.open("ab") as stream:
            stream.write(rows)

    def finish(self, result: SeedResult, policy: Mapping[str, Array]) -> None:
        with atomic.replacing(self.policy) as stream:
            np.savez(stream, allow_pickle=False, **policy)
        result.status, result.sizes = "finished", self._sizes()
        self.write_result(result)
        self.discard_checkpoint()

    def discard_checkpoint(self) -> None:
        for path in (self.checkpoint, self.path / ".checkpoint.npz.tmp"):
            path.unlink(missing_ok=True)

    def save_checkpoint(self, result: SeedResult, state: Mapping[str, Array], path: Path) -> None:
        with self.rows.open("ab") as rows:
            os.fsync(rows.fileno())
        result.sizes = self._sizes()
        with atomic.replacing(path, durable=True) as stream:
            np.savez(stream, allow_pickle=False, result=json.dumps(asdict(result)), **state)
        self.write_result(result)

    def resume(self) -> tuple[SeedResult, Any]:
        """The last checkpoint, if any, with the rows written since then dropped."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.rows.touch()
        result, state = SeedResult(), None
        if _is_sound(self.checkpoint):
            saved = np.load(self.checkpoint, allow_pickle=False)
            before = SeedResult(**json.loads(str(saved["result"])))
            size = before.sizes[self.rows.name]
            if size <= self.rows.stat().st_size and self._rows_are_text(size):
                result, state = before, saved
            else:
                saved.close()
        os.truncate(self.rows, result.sizes.get(self.rows.name, 0))
        return result, state

    def load_policy(self) -> dict[str, Array]:
        """Plain arrays only: nothing in the file is ever run."""
        with np.load(self.policy, allow_pickle=False) as saved:
            return dict(saved)
