"""Which code and which machine produced a result."""

import functools
import hashlib
import importlib.metadata
import platform
import shutil
import subprocess
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import psutil

PACKAGE = Path(__file__).parents[1]
PRESENTATION = ("cli", "report")  # editing these cannot change a result
NUMERICAL = ("torch", "numpy", "numba", "gymnasium")
RECORDED = (*NUMERICAL, "seedsweep", "ale-py", "hydra-core", "scipy", "pandas")


def digest(paths: Iterable[Path | str]) -> str:
    """A hash of the files' contents, or nothing if there are none."""
    parts = [_file_hash(Path(path)) for path in paths]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16] if parts else ""


def _file_hash(path: Path) -> bytes:
    if path.suffix == ".py":  # a checkout on Windows is the same code
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


@functools.cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in RECORDED:
        for distribution in importlib.metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


@functools.cache
def code() -> dict[str, str]:
    """The source fingerprint, and the libraries whose arithmetic a result rests on."""
    paths = sorted(PACKAGE.rglob("*.py"))
    source = digest(p for p in paths if p.relative_to(PACKAGE).parts[0] not in PRESENTATION)
    return {"seedsweep source": source} | {name: versions()[name] for name in NUMERICAL}


def hardware() -> dict[str, Any]:
    from llvmlite.binding import get_host_cpu_name

    return {
        "platform": platform.platform(),
        "processor": get_host_cpu_name(),
        "cores": psutil.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 1e9, 1),
    }


def git_commit() -> str | None:
    """Of the working folder, marked if tracked files have changed since."""
    if not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--abbrev=40", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True).stdout.decode().strip() or None


_owners = functools.cache(importlib.metadata.packages_distributions)


def versions_of(modules: Collection[str]) -> dict[str, str]:
    """Of the installed packages that hold any of these top-level modules."""
    names = sorted({name for module in modules for name in _owners().get(module, ())})
    return {name: importlib.metadata.version(name) for name in names}
