"""A trace freezes whatever Python did. This finds out whether that would change the result.

It notes the Python values that a function can reach, and follows the calls that it makes. The
function must leave those values alone, and the ones that it reads must then stay as they are.
"""

import contextlib
import operator
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

LARGEST = 4096  # items in a list or an array that can still be checked at every call
TRUSTED = {"torch", "seedsweep", "pydantic", "abc", "collections", "contextlib", "enum", "typing"}
PURE = {
    "abs",
    "all",
    "any",
    "callable",
    "divmod",
    "isinstance",
    "len",
    "max",
    "min",
    "pow",
    "round",
}
PURE |= {"sorted", "sum", "__new__"}
VALUE_READS = {"tolist", "numpy", "data_ptr", "untyped_storage", "__dlpack__", "apply_", "map_"}
FROM_LISTS = {"tensor", "as_tensor", "asarray", "new_tensor", "__getitem__", "__setitem__"}
UNCHANGING: Any = (
    types.NoneType | int | float | str | bytes | range | slice | frozenset | Enum | PurePath
    | np.number | np.bool_ | np.dtype | np.ufunc | torch.dtype | torch.device | property
)  # fmt: skip


class Fact(NamedTuple):
    path: tuple[str, ...]  # the attributes that lead to it
    read: Callable[[], Any]
    value: Any


def _is_trusted(module: str | None) -> bool:
    return (module or "").partition(".")[0] in TRUSTED


def changed(facts: list[Fact]) -> str | None:
    """The name of the first that no longer holds."""
    for path, read, value in facts:
        if (now := read()) is not value and not (isinstance(now, UNCHANGING) and now == value):
            return ".".join(path) or "the list of its attributes"
    return None


class Watch(TorchFunctionMode):
    def __init__(self, *roots: Any) -> None:
        super().__init__()
        self.objection: str | None = None
        self._facts: list[Fact] = []
        self._unknown: list[tuple[str, ...]] = []  # paths to things that cannot be checked
        self._names: set[Any] = set()  # in the code that ran
        self._followed: set[types.CodeType] = set()
        self._inside: set[int] = set()
        for root in roots:
            self._note(root, ())
        self._note(random.random, ("Python's generator",))
        self._note(np.random.mtrand.get_bit_generator(), ("NumPy's generator",))
        self._note(torch.default_generator, ("torch's generator",))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.getprofile()
        with self:
            sys.setprofile(self._on_event)
            try:
                yield
            finally:
                sys.setprofile(previous)
        if name := changed(self._facts):
            self._object(f"it changes {name}")
        for path in filter(self._names.issuperset, self._unknown):
            self._object(f"it reads {'.'.join(path)}, which could change unseen")

    def assumptions(self) -> list[Fact]:
        """The facts that the code which ran could have read."""
        return [fact for fact in self._facts if self._names.issuperset(fact.path)]

    def _object(self, reason: str) -> None:
        self.objection = self.objection or reason

    def __torch_function__(
        self, function: Any, kinds: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "") in FROM_LISTS:
            is_index = function.__name__.endswith("item__") and isinstance(args[1], tuple)
            lists = [a for a in (args[1] if is_index else args) if isinstance(a, list | tuple)]
            if any(isinstance(leaf, Tensor) for leaf in tree_leaves(lists)):
                self._object("it makes a tensor from a list of tensors: use torch.stack")
        if function is torch.nn.functional.one_hot:  # torch's own reads the labels to check them
            labels, *count = *args, *(kwargs or {}).values()
            if count and count[0] > 0:
                return (labels.unsqueeze(-1) == torch.arange(count[0])).long()
        return function(*args, **kwargs or {})

    def _on_event(self, frame: types.FrameType, event: str, called: Any) -> None:
        code, is_trusted = frame.f_code, _is_trusted(frame.f_globals.get("__name__"))
        if event == "call" and code not in self._followed:
            self._followed.add(code)
            self._names.update(code.co_names, (c for c in code.co_consts if isinstance(c, str)))
            if not is_trusted:
                self._note_namespace(frame.f_globals, (), code.co_names)
        elif event == "c_call":
            owner, name = getattr(called, "__self__", None), called.__name__
            if isinstance(owner, Tensor) and name in VALUE_READS:
                self._object("it reads a tensor's value in Python")
            elif not (is_trusted or name in PURE or _is_pure(called, owner)):
                self._object(f"it calls {called.__qualname__}")

    def _fact(self, path: tuple[str, ...], read: Callable[[], Any]) -> None:
        self._facts.append(Fact(path, read, read()))

    def _note_namespace(self, space: Any, path: tuple[str, ...], names: Any) -> None:
        for name in [name for name in names if name in space and not name.startswith("__")]:
            self._fact((*path, name), partial(space.get, name))
            if not isinstance(module := space[name], types.ModuleType):
                self._note(space[name], (*path, name))
            elif not _is_trusted(module.__name__) and name not in path:
                self._note_namespace(vars(module), (*path, name), names)

    def _note(self, value: Any, path: tuple[str, ...]) -> None:
        if isinstance(value, UNCHANGING) or id(value) in self._inside:
            return
        self._inside.add(id(value))
        for part in self._parts(value, path):
            self._note(part, path)
        self._inside.remove(id(value))

    def _parts(self, value: Any, path: tuple[str, ...]) -> Any:
        """Note the facts about a value itself, and return what it holds."""
        match value:
            case Tensor():
                self._fact(path, value.data_ptr)
                if value.is_leaf:
                    self._fact(path, partial(getattr, value, "grad"))
                    self._fact(path, partial(getattr, value, "requires_grad"))
            case np.ndarray() if value.size <= LARGEST:
                self._fact(path, value.tobytes)
            case random.Random():
                self._fact(path, lambda: hash(value.getstate()))
            case np.random.BitGenerator():
                self._fact(path, lambda: repr(value.state))
            case torch.Generator():
                self._fact(path, lambda: value.get_state().numpy().tobytes())
            case dict() | list() | deque() | set() if len(value) <= LARGEST:
                items = value.values() if isinstance(value, dict) else value
                held = list(items)
                self._fact(path, partial(_holds, items, held) if held else value.__len__)
                return held
            case tuple():
                return value
            case types.MethodType():
                return value.__self__, value.__func__
            case types.BuiltinFunctionType():
                return [value.__self__] if not isinstance(value.__self__, types.ModuleType) else []
            case partial():
                return value.func, value.args, value.keywords
            case types.CellType():
                self._fact(path, partial(getattr, value, "cell_contents", None))
                return [getattr(value, "cell_contents", None)]
            case types.FunctionType():
                self._note_namespace(vars(value), path, vars(value))
                return value.__closure__, value.__defaults__, value.__kwdefaults__
            case type():
                if not _is_trusted(value.__module__) and value.__module__ != "builtins":
                    self._note_namespace(vars(value), path, vars(value))
                    return value.__bases__
            case object(__wrapped__=function) if _is_trusted(type(value).__module__):
                return [function]
            case object(__dict__=dict() as attributes):
                self._fact(path, attributes.__len__)
                self._note_namespace(attributes, path, attributes)
                return [type(value)]
            case _:
                self._unknown.append(path)
        return ()


def _holds(items: Any, held: list[Any]) -> bool:
    return len(items) == len(held) and all(map(operator.is_, items, held))


def _is_pure(called: Any, owner: Any) -> bool:
    """Torch's and math's functions, and methods whose effects are noted."""
    if isinstance(owner, Tensor | dict | list | tuple | str):
        return True
    return _is_trusted(called.__module__) or called.__module__ == "math"
