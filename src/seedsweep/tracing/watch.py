"""A trace freezes whatever Python did. This finds out whether that would change the result.

It notes the Python values that a function can reach, and follows the calls that it makes. The
function must leave those values alone, and the ones that it reads must then stay as they are.
"""

import contextlib
import gc
import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from seedsweep.jit import Bound
from seedsweep.tracing.assumptions import UNCHANGING, Assumptions, Fact, Namespace

LARGEST = 4096  # items in a list or an array that can still be checked at every call
TRUSTED = {"torch", "seedsweep", "pydantic", "abc", "collections", "contextlib", "enum", "typing"}
TRUSTED |= {"typing_extensions", "importlib"}
PURE = {"abs", "all", "any", "callable", "divmod", "isinstance", "len", "max", "min", "pow"}
PURE |= {"round", "sorted", "sum", "__new__"}
VALUE_READS = {"tolist", "numpy", "data_ptr", "untyped_storage", "__dlpack__", "apply_", "map_"}
# An import or a warning runs only in a process's first seed, so it must not decide anything.
ONCE_ONLY = {"_find_and_load", "_showwarnmsg"}
FROM_LISTS = {"tensor", "as_tensor", "asarray", "new_tensor", "__getitem__", "__setitem__"}


def _is_trusted(module: str | None) -> bool:
    return (module or "").partition(".")[0] in TRUSTED


@dataclass
class Node:
    """One object: the facts about it, and what it holds. An attribute's entries have its name."""

    value: Any
    name: str
    facts: list[tuple[str | None, Fact]] = field(default_factory=list)
    parts: list[tuple[str | None, Node]] = field(default_factory=list)
    attributes: set[str] | None = None
    is_opaque: bool = False


class Watch(TorchFunctionMode):
    def __init__(self, *roots: Any) -> None:
        super().__init__()
        self.refusal: str | None = None
        self._names: set[Any] = {None}  # in the code that ran
        self._followed: set[types.CodeType] = set()
        self._excused = 0
        self._nodes: dict[int, Node] = {}
        self._root = self._note(roots, "an argument")
        self._note(random.random, "Python's generator")
        self._note(np.random.mtrand.get_bit_generator(), "NumPy's generator")
        self._note(torch.default_generator, "torch's generator")

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.getprofile()
        with self, contextlib.ExitStack() as afterwards:
            if gc.isenabled():  # a collection would run other code's finalisers in our midst
                gc.disable()
                afterwards.callback(gc.enable)
            sys.setprofile(self._on_event)
            try:
                yield
            finally:
                sys.setprofile(previous)
        nodes = list(self._nodes.values())
        facts = [fact for node in nodes for _, fact in node.facts]
        if name := Assumptions(facts, self._namespaces(nodes)).broken():
            self._refuse(f"it changes {name}")
        for node in self._reached():
            if node.is_opaque:
                self._refuse(f"it reads {node.name}, which could change unseen")

    def assumptions(self) -> Assumptions:
        nodes = self._reached()
        facts = [fact for node in nodes for name, fact in node.facts if name in self._names]
        return Assumptions(facts, self._namespaces(nodes))

    def _reached(self) -> list[Node]:
        """What the code that ran could have read, going by the names in it."""
        found, seen = [self._root], set()
        for node in found:
            for name, part in node.parts:
                if name in self._names and id(part) not in seen:
                    seen.add(id(part))
                    found.append(part)
        return found

    def _namespaces(self, nodes: list[Node]) -> list[Namespace]:
        """Each object's attributes, and the names that the code looked for there in vain."""
        owners = ((node.value, node.attributes) for node in nodes)
        return [(vars(value), self._names - names) for value, names in owners if names is not None]

    def _refuse(self, reason: str) -> None:
        self.refusal = self.refusal or reason

    def __torch_function__(
        self, function: Any, kinds: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if getattr(function, "__name__", "") in FROM_LISTS:
            is_index = function.__name__.endswith("item__") and isinstance(args[1], tuple)
            lists = [a for a in (args[1] if is_index else args) if isinstance(a, list | tuple)]
            if any(isinstance(leaf, Tensor) for leaf in tree_leaves(lists)):
                self._refuse("it makes a tensor from a list of tensors: use torch.stack")
        if getattr(function, "__self__", None) is Tensor.grad:
            self._refuse("it uses .grad: take gradients with torch.autograd.grad")
        if function is torch.nn.functional.one_hot:  # torch's own reads the labels to check them
            labels, count = args[0], [*args[1:], *(kwargs or {}).values()]
            if count and count[0] > 0:
                return (labels.unsqueeze(-1) == torch.arange(count[0])).long()
        return function(*args, **kwargs or {})

    def _on_event(self, frame: types.FrameType, event: str, called: Any) -> None:
        code, is_trusted = frame.f_code, _is_trusted(frame.f_globals.get("__name__"))
        if code.co_name in ONCE_ONLY and event in ("call", "return"):
            self._excused += 1 if event == "call" else -1
        elif self._excused:
            return
        elif event == "call" and code not in self._followed:
            self._followed.add(code)
            self._names.update(code.co_names, (c for c in code.co_consts if isinstance(c, str)))
            if not is_trusted:
                self._note_attributes(self._root, frame.f_globals, code.co_names)
        elif event == "c_call":
            owner, name = getattr(called, "__self__", None), called.__name__
            if isinstance(owner, Tensor) and name in VALUE_READS:
                self._refuse("it reads a tensor's value in Python")
            elif not (is_trusted or name in PURE or _is_pure(called, owner)):
                self._refuse(f"it calls {called.__qualname__}")

    def _note_attributes(self, node: Node, namespace: Any, names: Any) -> None:
        for name in [name for name in names if name in namespace and not name.startswith("__")]:
            value = namespace[name]
            node.facts.append((name, Fact(name, partial(namespace.get, name), value, namespace)))
            if isinstance(value, types.ModuleType):
                if not _is_trusted(value.__name__):  # its variables, as far as this code names them
                    self._note_attributes(node, vars(value), set(names) - {name})
            elif not isinstance(value, UNCHANGING):
                node.parts.append((name, self._note(value, name)))

    def _note(self, value: Any, name: str) -> Node:
        if id(value) not in self._nodes:
            node = self._nodes[id(value)] = Node(value, name)
            reads, parts = self._inspect(node, value)
            node.facts += [(None, Fact(name, read, read())) for read in reads]
            changeable = [part for part in parts if not isinstance(part, UNCHANGING)]
            node.parts += [(None, self._note(part, name)) for part in changeable]
        return self._nodes[id(value)]

    def _inspect(self, node: Node, value: Any) -> tuple[Any, Any]:
        """How to read the facts about a value itself, and the values that it holds."""
        match value:
            case dict() | list() | deque() | set() if len(value) <= LARGEST:
                items = dict.values(value) if isinstance(value, dict) else value
                reads: list[Any] = [partial(list, items) if value else value.__len__]
                if value and isinstance(value, dict) and not node.name.startswith("_"):
                    reads.append(partial(list, value))  # a module's own dicts keep their keys
                return reads, list(items)
            case Tensor(requires_grad=True, is_leaf=True) | nn.Parameter():
                # The function may not set .grad. Others may, as it is never read.
                node.facts.append((".grad", Fact("a gradient", lambda: value.grad, value.grad)))
                return [value.data_ptr, partial(getattr, value, "requires_grad")], ()
            case Tensor():
                return [value.data_ptr], ()
            case np.ndarray() if value.size <= LARGEST:
                return [value.tobytes], ()
            case random.Random():
                return [lambda: hash(value.getstate())], ()
            case np.random.BitGenerator():
                return [lambda: pickle.dumps(value.state)], ()
            case torch.Generator():
                return [lambda: value.get_state().numpy().tobytes()], ()
            case tuple():
                return (), value
            case types.MethodType():
                return (), (value.__self__, value.__func__)
            case types.BuiltinFunctionType():
                return (), [] if isinstance(value.__self__, types.ModuleType) else [value.__self__]
            case Bound():  # its arrays may be views of tensors, which a trace is free to write
                return (), ()
            case partial():
                return (), (value.func, value.args, value.keywords)
            case types.CellType():
                return [read := partial(getattr, value, "cell_contents", None)], [read()]
            case types.FunctionType():
                self._note_attributes(node, vars(value), vars(value))
                cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
                node.parts += [(None, self._note(cell, name)) for name, cell in cells]
                return (), (value.__defaults__, value.__kwdefaults__)
            case type() if not _is_trusted(value.__module__) and value.__module__ != "builtins":
                node.attributes = set(vars(value))
                self._note_attributes(node, vars(value), vars(value))
                return (), value.__bases__
            case object(__wrapped__=function) if _is_trusted(type(value).__module__):
                return (), [function]
            case object(__dict__=dict() as attributes):
                if hidden := getattr(type(value), "__trace_state__", None):  # kept in slots
                    read = partial(hidden, value)
                    node.facts.append((None, Fact(node.name, read, read())))
                node.attributes = set(attributes)
                self._note_attributes(node, attributes, attributes)
                return (), [type(value)]
        node.is_opaque = not isinstance(value, type)
        return (), ()


def _is_pure(called: Any, owner: Any) -> bool:
    """Torch's and math's functions, and methods whose effects are noted."""
    if isinstance(owner, Tensor | dict | list | tuple | str):
        return True
    return _is_trusted(called.__module__) or called.__module__ == "math"
