"""The files of the user's own modules, and a hash of what they do."""

import ast
import functools
import hashlib
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from seedsweep.store import provenance
from seedsweep.usercode import is_installed

COMPILED = (".so", ".pyd")
READS_ITS_TEXT = re.compile(rb"__doc__|getdoc|getsource|getcomments")


def source_files(modules: Iterable[str], whole_packages: bool = False) -> list[str]:
    """These modules, and the uninstalled ones that they import. Installed ones count whole."""
    named = list(modules)
    waiting, seen, files = list(named), set(named), set[Path]()
    while waiting:
        name = waiting.pop()
        for path in _files_on_the_way(name):
            if is_installed(path) and name not in named:
                break
            for file in _with_package(path, whole_packages or is_installed(path)) - files:
                files.add(file)
                if not is_installed(file):
                    new = imports(file) - seen
                    seen |= new
                    waiting += new
    return [str(file) for file in sorted(files, key=Path.as_posix)]


def _with_package(path: Path, is_whole: bool) -> set[Path]:
    """A package's compiled files always count, as no import need name them."""
    if path.name != "__init__.py":
        return {path}
    suffixes = (*COMPILED, ".py") if is_whole else COMPILED
    return {path, *(file for file in path.parent.rglob("*") if file.suffix in suffixes)}


def _files_on_the_way(name: str) -> Iterator[Path]:
    """What importing a dotted name runs, found without running it. Its end may be no module."""
    top, *rest = name.split(".")
    if top in sys.stdlib_module_names or top in (*provenance.NUMERICAL, "seedsweep", "__main__"):
        return
    spec = importlib.util.find_spec(top)
    while spec:
        if spec.has_location and spec.origin:
            yield Path(spec.origin)
        folders = list(spec.submodule_search_locations or ())
        if not (rest and folders):
            return
        spec = importlib.machinery.PathFinder.find_spec(rest.pop(0), folders)


def module_path(path: Path) -> Path:
    """From the folder that it is imported from."""
    searched = [Path(entry).absolute() for entry in sys.path]
    if roots := [root for root in searched if path.is_relative_to(root)]:
        return path.relative_to(max(roots, key=lambda root: len(root.parts)))
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    return path.relative_to(root)


def imports(path: Path) -> set[str]:
    """Each name that a file could import, in full."""
    tree, names = _parsed(path.read_bytes()), set[str]()
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = module_path(path).parts[: -node.level] if node.level else ()
            module = [*package, node.module] if node.module else package
            names.update(".".join([*module, alias.name]) for alias in node.names)
    return names


def _parsed(source: bytes) -> ast.Module | None:
    try:
        return ast.parse(source)
    except SyntaxError, ValueError:
        return None  # a compiled module, or a file that cannot be imported either


def digest(files: Iterable[str]) -> str:
    """A hash that ignores comments, docstrings and layout, unless the code may read its text."""
    files = list(files)
    own = {name: Path(name).read_bytes() for name in files if not is_installed(name)}
    if not own or any(map(READS_ITS_TEXT.search, own.values())):
        return provenance.digest(files)
    parts = [_bare(own[name]) if name in own else provenance.digest([name]) for name in files]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


@functools.lru_cache
def _bare(source: bytes) -> str:
    if not (tree := _parsed(source)):
        return hashlib.sha256(source).hexdigest()
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            body = node.body[1:] if ast.get_docstring(node) is not None else node.body
            node.body = body or [ast.Pass()]
    return ast.unparse(tree)
