"""Where compiled kernels are kept, so that each compiles once and never runs stale or damaged."""

import atexit
import contextlib
import functools
import hashlib
import inspect
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock


def source_key(package: Path) -> str:
    """A hash of every file with compiled code: Numba alone misses edits to callees."""
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    marks = b"seedsweep.jit", b"llvmlite", b"tracing.vectors"
    compiled_sources = b"".join(text for text in sources if any(mark in text for mark in marks))
    return hashlib.sha256(compiled_sources).hexdigest()[:16]


def _cache_folder() -> Path:
    """The user's cache folder or, where that is read-only, a private temporary one."""
    key = source_key(Path(__file__).parent)
    usual = Path(os.environ.get("SEEDSWEEP_CACHE") or platformdirs.user_cache_dir("seedsweep"), key)
    try:
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
    except OSError:
        os.environ["SEEDSWEEP_CACHE"] = temporary = tempfile.mkdtemp(prefix="seedsweep-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return _cache_folder()
    return usual


CACHE = _cache_folder()


def _checksums(function: Callable[..., Any]) -> dict[Path, bytes]:
    """Numba's files for a function, each with the checksum that it has now."""
    name = f"{Path(inspect.getfile(function)).stem}.{function.__qualname__}-*.nb?"
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in CACHE.glob(f"*/{name}")}


@contextlib.contextmanager
def _verified(function: Callable[..., Any]) -> Iterator[None]:
    """Numba would run damaged machine code, so files that have changed since it wrote them go."""
    before = _checksums(function)
    for path, checksum in list(before.items()):
        record = path.with_name(f"{path.name}.sha256")
        if not record.exists() or record.read_bytes() != checksum:
            path.unlink()
            del before[path]
    yield
    for path, checksum in _checksums(function).items() - before.items():
        path.with_name(f"{path.name}.sha256").write_bytes(checksum)


@functools.cache
def _lock(name: str, process: int) -> FileLock:
    """One per kernel and process, as a lock cannot cross a fork."""
    return FileLock(CACHE / f"{name}.lock")


@contextlib.contextmanager
def in_use(function: Callable[..., Any]) -> Iterator[None]:
    """Two processes that add to Numba's index at once can swap each other's entries."""
    with _lock(function.__name__, os.getpid()), _verified(function):
        yield
