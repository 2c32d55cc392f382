"""Importing the modules that a config names, from the user's working folder."""

import contextlib
import importlib
import os
import sys
import warnings
from collections.abc import Iterable
from enum import Enum
from logging import Logger
from pathlib import Path
from types import ModuleType
from typing import Any

from seedsweep.errors import CannotImport, UserError

INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})
_SOURCES: dict[str, bytes] = {}  # as each module was when it was last imported


def _current(module: ModuleType) -> ModuleType:
    """A notebook outlives edits to the module."""
    file = getattr(module, "__file__", None)
    source = Path(file).read_bytes() if file else b""
    if _SOURCES.setdefault(module.__name__, source) != source:
        module = importlib.reload(module)
        _SOURCES[module.__name__] = source
    return module


def import_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    importlib.invalidate_caches()
    # Python's bytecode cache misses a same-length edit made within a second.
    previous, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with contextlib.chdir("."):  # back again, should the module move
            return _current(importlib.import_module(name))
    except Exception as error:
        raise CannotImport(
            f"Cannot import {name} from {os.getcwd()}: {type(error).__name__}: {error}"
        ) from error
    finally:
        sys.dont_write_bytecode = previous


def import_class[T](path: str, base: type[T]) -> type[T]:
    """The class named by `module:Class`, which must extend `base`."""
    module, name = path.split(":")
    found = getattr(import_module(module), name, None)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UserError(f"{path} must name a subclass of {base.__module__}.{base.__name__}.")
    return found


def is_installed(path: Path | str) -> bool:
    return not INSTALL_FOLDERS.isdisjoint(Path(path).parts)


def reload(files: Iterable[str]) -> None:
    """Run the user's own modules afresh, so that no seed sees what another left in them."""
    own = {name for name in files if name.endswith(".py") and not is_installed(name)}
    if not own:
        return
    # Python lists a module after those that it imports, so those run first.
    for name, module in list(sys.modules.items()):
        path = getattr(module, "__dict__", {}).get("__file__") or ""
        if path in own and name not in ("__main__", "__mp_main__"):
            _SOURCES[name] = b"stale"
            with warnings.catch_warnings(action="ignore"):  # of registering an environment again
                import_module(name)


def owners(names: list[str]) -> list[Any]:
    """These modules, and the classes that they define."""
    modules = [sys.modules[name] for name in names]
    values = [value for module in modules for value in vars(module).values()]
    return [*modules, *(v for v in values if isinstance(v, type) and v.__module__ in names)]


def variables(owner: Any) -> dict[str, Any]:
    """The data of a module or a class, as against its code."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not (name.startswith(("__", "_abc")) or hasattr(value, "__get__"))
        and not isinstance(value, ModuleType | Logger | type)
        and (hasattr(value, "state_dict") or not callable(value))
        and not (isinstance(owner, type) and issubclass(owner, tuple | Enum))
    }
