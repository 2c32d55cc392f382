"""Listing a function's operations while it runs in eager torch, backward pass included.

Each tensor that the function computes gets a shadow: its place in the program. Tensors from before,
such as weights, are read and written where they are.
"""

import re
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from seedsweep.core.generators import TRACE_STREAM
from seedsweep.tracing import linker, rules
from seedsweep.tracing.formulas import FORMULAS, STEPS
from seedsweep.tracing.program import Program, place, storage

DTYPES = torch.float32, torch.int64, torch.bool, torch.uint8  # all are held as float32
FILLED = re.compile("(new_)?(empty|zeros|ones|full)(_like|_strided)?|scalar_tensor")
CONSTANT = {"arange", "linspace", "eye", "lift_fresh"}
RESHAPES = {"view", "_unsafe_view", "_reshape_alias"}


class Recorder(TorchDispatchMode):
    """After a refusal, the rest of the function simply runs."""

    def __init__(self) -> None:
        super().__init__()
        self.program = Program()
        self.refusal: str | None = None
        self.outside: list[Tensor] = []  # the tensors from before that the program uses
        self.overwritten: list[tuple[Tensor, Tensor]] = []  # those it writes, with their old values
        self._results: dict[int, Tensor] = {}  # by storage, and kept so that no address is reused
        self._shadows: dict[int, dict[Any, Tensor]] = {}  # of each result and its views
        self._mirrors: dict[int, Tensor] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it means importing it, which takes a second

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, watching = kwargs or {}, sys.getprofile()
        if callable(watching):  # the watch need not follow our own work
            sys.setprofile(None)
        try:
            if not self.refusal:
                return self._record(op, op.overloadpacket.__name__, args, kwargs)
        except Exception as error:
            known = isinstance(error, NotImplementedError) and str(error)
            self.refusal = self.refusal or known or f"it uses {op} in a way that has no rule"
        finally:
            if callable(watching):
                sys.setprofile(watching)
        return op(*args, **kwargs)

    def shadow(self, tensor: Any) -> Any:
        if not isinstance(tensor, Tensor):
            return self.program.constant(tensor)
        _check(tensor)
        if (key := storage(tensor)) in self._mirrors:
            layout = tensor.shape, tensor.stride(), tensor.storage_offset()
            return self._mirrors[key].as_strided(*layout)
        if key in self._shadows:
            return self._shadows[key][place(tensor)]
        self.outside.append(tensor := tensor.detach())
        if tensor.dtype == torch.float32:
            return tensor
        return self.program.copy(self.program.new(tensor.shape), tensor)

    def made(self, tensor: Tensor) -> bool:
        return storage(tensor) in self._results

    def _value(self, tensor: Tensor) -> Tensor:
        """A shadow that no later write can change."""
        is_result = storage(tensor) in self._shadows
        return self.shadow(tensor) if is_result else self.program.map("copy", self.shadow(tensor))

    def _bind(self, result: Tensor, shadow: Tensor) -> Tensor:
        _check(result)
        self._results.setdefault(storage(result), result.detach())
        if shadow.shape != result.shape:
            shadow = self.program.reshape(shadow, result.shape)
        self._shadows.setdefault(storage(result), {})[place(result)] = shadow
        return result

    def _under_this_mode(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        with self:
            return function(*args, **kwargs)

    def _record(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name in ("_local_scalar_dense", "equal"):
            raise NotImplementedError("it reads a tensor's value in Python")
        if kwargs.get("generator") is not None:
            raise NotImplementedError("it draws from a generator of its own")
        if op._can_decompose() and name not in rules.RULES:
            return self._under_this_mode(op.decompose, args, kwargs)
        if name not in CONSTANT and (op.is_view or name in RESHAPES):
            return self._view(op, name, args, kwargs)
        if op._schema.is_mutable:
            return self._in_place(op, name, args, kwargs)
        if torch.Tag.nondeterministic_seeded in op.tags:
            return self._under_this_mode(rules.find(op), args, kwargs)
        if name == "draw":
            return self._draw(*args)
        results = op(*args, **kwargs)
        if (shadow := self._primitive(name, results, args, kwargs)) is not None:
            return self._bind(results, shadow)
        stand_ins = self._under_this_mode(rules.find(op), args, kwargs)
        for result, stand_in in zip(_several(results), _several(stand_ins), strict=True):
            if result is not None and stand_in is not None and result.numel() and not self.refusal:
                self._bind(result, self._value(stand_in))
        return results

    def _primitive(self, name: str, result: Any, args: Any, kwargs: Any) -> Tensor | None:
        program, plain = self.program, all(value is None for value in kwargs.values())
        if FILLED.fullmatch(name):
            value = 0 if "empty" in name else result.flatten()[0].item()
            return program.constant(value).expand(result.shape)
        if name in CONSTANT:
            return program.constants.setdefault(len(program.constants), result.float().clone())
        if name == "index" and len(args[1]) == 1 and args[1][0].dtype == torch.int64:
            is_stored_bytes = args[0].dtype == torch.uint8 and not self.made(args[0])
            self.outside.append(args[0])
            source = args[0] if is_stored_bytes else self.shadow(args[0])
            return program.take(source, self.shadow(args[1][0]))
        if getattr(result, "dtype", None) == torch.uint8 and name != "clone":
            raise NotImplementedError("it does arithmetic on bytes")
        if name == "add" and result.dtype == torch.bool:  # True + True is True
            name = "maximum"
        if name in FORMULAS and plain and len(args) == FORMULAS[name].__code__.co_argcount:
            return program.map(name, *map(self.shadow, args))
        if name in ("clone", "_to_copy"):
            value = self._value(args[0])
            if result.dtype == torch.bool != args[0].dtype:
                return program.map("where", value, program.constant(1), program.constant(0))
            if result.dtype == torch.int64 and args[0].is_floating_point():
                return self._value(self._under_this_mode(torch.trunc, args, {}))
            return value
        if name in ("mm", "addmm") and plain:
            return program.matmul(*map(self.shadow, (*args[-2:], *args[:-2])))
        if name in ("sum", "amax", "squares") and plain:
            return program.reduce(name, self.shadow(args[0]), args[1] if args[1:] else None)
        is_along_rows = name == "scatter_add" and result.ndim == 2 and args[1] in (1, -1)
        if is_along_rows and args[2].shape[1] > 1:
            return program.scatter_add(*map(self.shadow, (args[0], *args[2:])))
        if name == "cat":
            dim = args[1] if args[1:] else 0
            out, lengths = program.new(result.shape), [part.shape[dim] for part in args[0]]
            for target, part in zip(out.split(lengths, dim), args[0], strict=True):
                if part.numel():
                    program.copy(target, self.shadow(part))
            return out
        return None

    def _draw(self, shape: list[int]) -> Tensor:
        """Uniform draws. The eager run takes the ones that the program will."""
        result, now = torch.empty(shape), Program()
        size, shadow = (1, result.numel(), 0), self.program.new([result.numel()])
        self.overwritten.append((TRACE_STREAM, TRACE_STREAM.clone()))
        order = shape[1:] + shape[:1]  # the batch innermost
        for program, out in ((now, result), (self.program, shadow)):
            program.emit("uniform", size, out.view(1, -1), TRACE_STREAM.view(1, 1))
        linker.run_once(now)
        result = result.view(order).movedim(-1, 0).contiguous()
        return self._bind(result, shadow.view(order).movedim(-1, 0))

    def _view(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        base, views = args[0], op(*args, **kwargs)
        if any(view.dtype != base.dtype for view in _several(views)):
            raise NotImplementedError("it reads a tensor's bytes as another type")
        if name == "as_strided":
            self._mirror(storage(base))
        elif storage(base) in self._shadows:
            shadow = self.shadow(base)
            shadows = shadow if name in RESHAPES else op(shadow, *args[1:], **kwargs)
            for view, own in zip(_several(views), _several(shadows), strict=True):
                if view.numel():
                    self._bind(view, own)
        return views

    def _mirror(self, key: int) -> None:
        """Give a result torch's own layout, in which a write shows through all of its views."""
        if key in self._shadows:
            result, value = self._results[key], self.shadow(self._results[key])
            size = result.untyped_storage().nbytes() // result.itemsize
            self._mirrors[key] = self.program.new([size])
            del self._shadows[key]
            self.program.copy(self.shadow(result), value)

    def _in_place(self, op: Any, name: str, args: Any, kwargs: Any) -> Any:
        target = args[0]
        if name in STEPS:
            self.overwritten += [(state, state.clone()) for state in args[:3]]
            self.program.step(name, *map(self.shadow, args))
            self.program.cache.clear()
            return op(*args)
        value = self._under_this_mode(rules.out_of_place(name), args, kwargs)
        if torch.Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        value = self._under_this_mode(lambda: value.to(target.dtype).expand(target.shape), (), {})
        if not self.refusal:
            self._write(target, value)
        return target.copy_(value)

    def _write(self, target: Tensor, value: Tensor) -> None:
        key = storage(target)
        if len(self._shadows.get(key, ())) == 1:  # no view of it needs to see the change
            self._bind(target, self._value(value))
            return
        source = self._value(value) if storage(value) == key else self.shadow(value)
        self._mirror(key)
        if key not in self._mirrors:
            if target.dtype != torch.float32:
                raise NotImplementedError(f"it updates a tensor of {target.dtype}")
            self.overwritten.append((target, target.clone()))
        self.program.copy(self.shadow(target), source)
        self.program.cache.clear()


def _check(tensor: Tensor) -> None:
    if tensor.dtype not in DTYPES or not tensor.is_cpu:
        raise NotImplementedError(f"it uses a tensor of {tensor.dtype} on {tensor.device}")
    if not tensor.numel():
        raise NotImplementedError("it uses an empty tensor")


def _several(results: Any) -> Any:
    return results if isinstance(results, tuple | list) else [results]
