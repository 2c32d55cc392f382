"""The files that the user's code imports and opens while it trains.

Each seed's result lists them with their hashes, so a later run can tell that one has changed.
"""

import functools
import itertools
import os
import sys
import sysconfig
from collections.abc import Collection, Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from seedsweep.store import modules, provenance
from seedsweep.usercode import INSTALL_FOLDERS

IMPORTED = "code "  # marks the hash of a module, in which comments and layout do not count
SYSTEM = ["/proc", "/sys", "/dev", "/etc", "/run", "/System", "/Library", "/private/etc"]
SYSTEM += [os.environ.get("SYSTEMROOT", "C:/Windows"), sysconfig.get_path("stdlib")]


class Watcher:
    """One per process: an audit hook cannot be removed, and a module is imported only once."""

    def __init__(self) -> None:
        self._earlier_modules = set(sys.modules)
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._hashes: dict[str, str | None] = {}
        self.ignored: set[Path] = {provenance.PACKAGE}
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_file_event = event in ("open", "ctypes.dlopen", "sqlite3.connect")
        if is_file_event and isinstance(arguments[0], str | bytes | os.PathLike):
            writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            (self._written if writes else self._read).add(os.fsdecode(arguments[0]))

    def hashes(self, besides: Collection[str]) -> dict[str, str]:
        """What the code wrote itself, such as a log or a cache, is no input."""
        files = {
            name: getattr(m, "__dict__", {}).get("__file__")
            for name, m in sys.modules.copy().items()
        }
        imported = {files[name] or "" for name in files.keys() - self._earlier_modules}
        for name in (self._read | imported) - self._hashes.keys():
            is_input = self._is_input(Path(name).absolute())
            self._hashes[name] = _hash(name, name in files.values()) if is_input else None
        kept = {
            name: found
            for name, found in self._hashes.items()
            if name not in self._written and name not in besides
        }
        return {_portable(name): found for name, found in sorted(kept.items()) if found}

    def _is_input(self, path: Path) -> bool:
        if path.suffix == ".pyc":
            return False
        return not (any(map(path.is_relative_to, self.ignored)) or _is_versioned(path))


watcher = functools.cache(Watcher)


def _is_versioned(path: Path) -> bool:
    """Whether a file is the system's, Python's, or part of a library whose version is recorded."""
    for folder, package in itertools.pairwise(path.parts):
        if folder in INSTALL_FOLDERS:
            return package.startswith(provenance.NUMERICAL)
    return any(map(path.is_relative_to, SYSTEM))


def _portable(name: str) -> str:
    """Relative where possible, so that a project can be moved."""
    path = Path(name).absolute()
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _hash(name: str, is_module: bool) -> str | None:
    if not (os.path.isfile(name) and os.access(name, os.R_OK)):
        return None
    return IMPORTED + modules.digest([name]) if is_module else provenance.digest([name])


def record(path: Path) -> dict[str, str]:
    """For a file that is known to be an input."""
    return {_portable(str(path)): provenance.digest([path])}


def changed(inputs: Iterable[tuple[str, str]]) -> list[str]:
    """A file outside the project that has gone is no change: it was another machine's."""
    changes = []
    for name, before in sorted(inputs):
        now = _hash(name, before.startswith(IMPORTED))
        is_outside = bool(PureWindowsPath(name).root)  # which knows every system's absolute paths
        if now != before and (now or not is_outside):
            changes.append(f"{name}: {before} there, {now} now")
    return changes
