"""How a sweep and its workers talk: small files, which also work across a cluster."""

import json
import shutil
from pathlib import Path
from typing import Any

import filelock

from seedsweep.errors import UserError
from seedsweep.store import atomic

ORPHAN_PATIENCE = 10  # seconds; a worker whose parent was killed leaves within one


class WorkFolder:
    def __init__(self, root: Path) -> None:
        self.path = root / ".work"
        self._stop = self.path / "stop"

    def open(self) -> None:
        """Start clean, once no worker of an earlier run is left."""
        for lock in self.path.glob("*.lock"):
            try:
                with filelock.FileLock(lock, timeout=ORPHAN_PATIENCE):
                    pass
            except filelock.Timeout:
                raise UserError(f"A worker is still writing {self.path.parent}.") from None
        self.close()
        self.path.mkdir()

    def close(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def lock(self, worker: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path / f"{worker}.lock")

    def ask_to_stop(self) -> None:
        self._stop.touch()

    def should_stop(self) -> bool:
        return self._stop.exists()

    def report(self, worker: str, status: dict[str, Any]) -> None:
        atomic.write(self.path / f"{worker}.json", json.dumps(status))

    def reports(self) -> list[dict[str, Any]]:
        found = map(atomic.read_json, self.path.glob("[!.]*.json"))
        return [status for status in found if status]
