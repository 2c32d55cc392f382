"""Which code and which machine produced a result."""

import ast
import functools
import hashlib
import importlib.metadata
import importlib.util
import platform
import sys
from collections.abc import Iterable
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


def source_files(modules: Iterable[str]) -> list[str]:
    """The files of these modules' packages, and of every uninstalled one that they import."""
    roots = {module.split(".")[0] for module in modules}
    waiting, seen, files = list(roots), set(roots), set()
    while waiting:
        name = waiting.pop()
        for path in _package_files(name):
            installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
            if name in roots or not installed:
                files.add(str(path))
            if not installed:
                waiting += _imports(path) - seen
                seen.update(waiting)
    return sorted(files)


def _package_files(name: str) -> list[Path]:
    ignored = name in sys.stdlib_module_names or name in (*NUMERICAL, "seedsweep", "__main__")
    spec = None if ignored else importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations:
        files = (p for folder in spec.submodule_search_locations for p in Path(folder).rglob("*"))
        return [path for path in files if path.suffix in (".py", ".so", ".pyd")]
    return [Path(spec.origin)] if spec and spec.has_location and spec.origin else []


def _imports(path: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):
        return set()  # a compiled module, or a file that cannot be imported either
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module or "" for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    return {name.split(".")[0] for name in names}
