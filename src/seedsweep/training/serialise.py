"""Objects as named arrays and a JSON outline, so that loading them runs nothing from the file.

State is found by its type. It is loaded in place, since traces and kernels hold its addresses.
An outline is a plain value, or [kind, path, content], where the path names the value's array.
"""

import functools
import itertools
import json
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from seedsweep.config.values import Section
from seedsweep.core.records import Array
from seedsweep.core.task import Task
from seedsweep.learning.buffers import Batch
from seedsweep.learning.log import Log
from seedsweep.learning.setup import Setup
from seedsweep.tracing.assumptions import UNCHANGING
from seedsweep.tracing.tracer import Traced

STATELESS: Any = (
    UNCHANGING | type | types.FunctionType | types.BuiltinFunctionType | types.MethodType
    | types.ModuleType | functools.partial | Section | Setup | Task | Traced | Batch
)  # fmt: skip
SEQUENCES = {kind.__name__: kind for kind in (list, tuple, deque, set)}
# Things that keep their own state: how to read it, and how to set it.
KEEPERS: dict[type, tuple[Any, Any]] = {
    random.Random: (random.Random.getstate, random.Random.setstate),
    np.random.RandomState: (np.random.RandomState.get_state, np.random.RandomState.set_state),
    np.random.Generator: (
        lambda g: g.bit_generator.state,
        lambda g, s: setattr(g.bit_generator, "state", s),
    ),
    Log: (Log.get_state, Log.set_state),
    torch.Generator: (torch.Generator.get_state, torch.Generator.set_state),
    Optimizer: (Optimizer.state_dict, Optimizer.load_state_dict),
}


class Unsavable(Exception):
    pass


def host(array: Array | Tensor) -> Array:
    return array.detach().cpu().numpy() if isinstance(array, Tensor) else array


def fill(target: Array | Tensor, saved: Array) -> None:
    if saved.shape != tuple(target.shape):
        raise ValueError("a saved array has another shape")
    if isinstance(target, Tensor):
        target.detach().copy_(torch.as_tensor(saved))
    else:
        target[...] = saved


def _refilled(current: Any, saved: Any) -> Any:
    """`current` with the saved values if they fit it, and otherwise the saved array itself."""
    is_like = isinstance(current, type(saved)) and current.shape == saved.shape
    is_like = is_like and current.dtype == saved.dtype
    if is_like and (isinstance(current, Tensor) or current.flags.writeable):
        fill(current, saved)
        return current
    return saved


def _keeper(value: Any) -> Any:
    return next((pair for kind, pair in KEEPERS.items() if isinstance(value, kind)), None)


def save(
    root: Any, name: str, leave_out: Iterable[Any] = (), strict: bool = True
) -> dict[str, Array]:
    """Unless `strict`, what cannot be saved is left out too."""
    arrays: dict[str, Array] = {}
    seen: dict[int, tuple[Any, Any]] = {id(value): (value, None) for value in leave_out}

    def outline(value: Any, path: str) -> Any:
        if isinstance(value, np.generic):
            arrays[path] = np.asarray(value)
            return ["scalar", path, None]
        if isinstance(value, int | float | str | None):
            return value
        if isinstance(value, STATELESS) or getattr(type(value), "is_stateless", False):
            return ["same", None, None]
        if id(value) in seen:
            return ["same", seen[id(value)][1], None]
        if not isinstance(value, tuple):
            seen[id(value)] = value, path
        if isinstance(value, Tensor | np.ndarray) and value.dtype not in (object, torch.bfloat16):
            arrays[path] = host(value)
            if not isinstance(value, Tensor):
                return ["array", path, None]
            gradient = outline(value.grad, f"{path}.grad") if value.is_leaf else None
            is_learned = value.is_leaf and value.requires_grad
            return ["tensor", path, [str(value.device), is_learned, gradient]]
        if keeper := _keeper(value):
            return ["kept", path, outline(keeper[0](value), f"{path}.state")]
        if isinstance(value, dict):
            pairs = enumerate(value.items())
            return ["dict", path, [outline(pair, f"{path}.{at}") for at, pair in pairs]]
        if isinstance(value, list | tuple | deque | set):
            label = type(value).__name__
            if hasattr(value, "_make"):  # a named tuple
                label = f"{type(value).__module__}:{label}"
            items = [outline(item, f"{path}.{at}") for at, item in enumerate(value)]
            return [label, path, items, *([value.maxlen] if isinstance(value, deque) else [])]
        if hasattr(value, "__dict__") and not isinstance(value, Tensor):
            names = [key for key in vars(value) if key not in getattr(type(value), "unsaved", ())]
            attributes = {key: outline(vars(value)[key], f"{path}.{key}") for key in names}
            return ["object", path, attributes]
        if strict:
            raise Unsavable(f"{path} is a {type(value).__name__}")
        return ["same", None, None]

    return {name: np.frombuffer(json.dumps(outline(root, f"{name}.")).encode(), np.uint8)} | arrays


def load(root: Any, name: str, arrays: Mapping[str, Array], strict: bool = True) -> Any:
    """`root` as it was saved. Unless `strict`, what cannot be made again is left as it is."""
    loaded: dict[str, Any] = {}
    filled: set[int] = set()

    def restored(outline: Any, current: Any) -> Any:
        if not isinstance(outline, list):
            return outline
        kind, path, content, *maxlen = outline
        if kind == "same":
            return loaded.get(path, current)
        if id(current) in filled and not isinstance(current, tuple | None):
            current = None  # two names for one thing have since come apart
        filled.add(id(current))
        loaded[path] = current = deque(maxlen=maxlen[0]) if maxlen and current is None else current
        loaded[path] = rebuilt(kind, path, content, current)
        return loaded[path]

    def rebuilt(kind: str, path: str, content: Any, current: Any) -> Any:
        if kind == "scalar":
            return arrays[path][()]
        if kind == "array":
            return _refilled(current, arrays[path])
        if kind == "tensor":
            tensor = _refilled(current, torch.tensor(arrays[path], device=content[0]))
            if tensor.is_leaf:
                tensor.requires_grad, tensor.grad = content[1], restored(content[2], None)
            return tensor
        if kind == "kept" and (keeper := _keeper(current)):
            keeper[1](current, restored(content, None))
            return current
        if kind == "object" and hasattr(current, "__dict__"):
            for key, part in content.items():
                vars(current)[key] = restored(part, vars(current).get(key))
            return current
        if kind == "dict":
            current = current if isinstance(current, dict) else {}
            before = dict(current)
            current.clear()
            for _, _, (key, value) in content:
                key = restored(key, None)
                current[key] = restored(value, before.get(key))
            return current
        module, _, label = kind.rpartition(":")
        made = SEQUENCES.get(kind) or getattr(sys.modules.get(module), label, None)
        made = type(current) if type(current).__name__ == label else made
        if not (isinstance(made, type) and issubclass(made, list | tuple | deque | set)):
            if strict:
                raise Unsavable(f"{path} was made after the agent's __init__")
            return current
        olds = itertools.chain(current if isinstance(current, made) else (), itertools.repeat(None))
        items = [restored(part, old) for part, old in zip(content, olds, strict=False)]
        if isinstance(current, made) and isinstance(current, list | deque):
            current.clear()
            current.extend(items)
            return current
        return getattr(made, "_make", made)(items)

    return restored(json.loads(arrays[name].tobytes()), root)
