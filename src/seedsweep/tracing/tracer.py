"""Deciding, call by call, between a function's trace and eager torch."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.distributions import Distribution
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only

from seedsweep.jit import bind
from seedsweep.tracing import linker, machine, watch
from seedsweep.tracing.assumptions import UNCHANGING, Assumptions
from seedsweep.tracing.program import storage
from seedsweep.tracing.recorder import Recorder

MOST_TRACES = 24  # of one function, for different arguments
_recording: list[Recorder] = []


def recording() -> Recorder | None:
    return _recording[0] if _recording else None


def cannot_trace(reason: str) -> None:
    """Say that the function now being traced, if any, has done what a trace cannot repeat."""
    for recorder in _recording:
        recorder.refusal = recorder.refusal or reason


class Tracer:
    """One agent's traced functions.

    Users' code is `watched` while it is traced. If such code also runs between the calls, the
    tracer `rechecks`: at every call, it makes sure that what the trace assumes still holds.
    """

    def __init__(self, watched: bool = True, rechecks: bool = True) -> None:
        self.watched, self.rechecks = watched, watched and rechecks
        self.eager: dict[str, str] = {}  # the reason, for each function that is not traced
        self._count = 0

    def __call__(self, function: Callable[..., Any], name: str, eager: str | None = None) -> Traced:
        self._count += 1
        if eager:
            self.eager[f"{self._count} {name}"] = eager
        return Traced(self, function, f"{self._count} {name}")


class Trace:
    """A recording, made ready to run."""

    def __init__(self, recorder: Recorder, inputs: list[Tensor], results: Any) -> None:
        self.inputs, self.results, self.assumptions = inputs, results, Assumptions([], [])
        self.outputs = [torch.empty(r.shape) for r in tree_leaves(results) if isinstance(r, Tensor)]
        shadows = [recorder.shadow(r) for r in tree_leaves(results) if isinstance(r, Tensor)]
        for output, shadow in zip(self.outputs, shadows, strict=True):
            recorder.program.copy(output, shadow)
        words, arena = linker.link(recorder.program)
        self._kept = words, arena, recorder.outside, recorder.program.constants
        self.address: int = words.ctypes.data
        self.run = bind(machine.run, self.address)

    def returned(self) -> Any:
        outputs = iter(self.outputs)
        return tree_map_only(Tensor, lambda r: next(outputs).to(r.dtype, copy=True), self.results)


class Traced:
    """A function that is traced on its first call. Its tensor arguments may change freely."""

    def __init__(self, tracer: Tracer, function: Callable[..., Any], name: str) -> None:
        self.__wrapped__, self._tracer, self._name = function, tracer, name
        self._traces: dict[Any, Trace] = {}
        self.written: set[int] = set()  # the storages that its traces write to

    @property
    def is_eager(self) -> bool:
        return self._name in self._tracer.eager

    def __call__(self, *args: Any, **named: Any) -> Any:
        if named and not _recording:
            self.give_up("it is given arguments by name")
        if _recording or self._name in self._tracer.eager:
            return self.__wrapped__(*args, **named)
        try:
            trace = self._traces.get((args, torch.is_grad_enabled()))
        except TypeError:  # a list or a dict among them
            trace = None
        if trace is None:
            key, tensors = self._signature(args)
            if self.is_eager:
                return self.__wrapped__(*args)
            if (trace := self._traces.get(key)) is None:
                return self._record(key, args, tensors)
            for own, tensor in zip(trace.inputs, tensors, strict=True):
                own.copy_(tensor)
        if self._tracer.rechecks and not self._holds(trace):
            return self.__wrapped__(*args)
        trace.run()
        return None if trace.results is None else trace.returned()

    def _signature(self, args: tuple[Any, ...]) -> tuple[Any, list[Tensor]]:
        """Which trace serves these arguments, and the tensors among them."""
        leaves, structure = tree_flatten(args)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        kinds = tuple((x.shape, x.dtype) if isinstance(x, Tensor) else x for x in leaves)
        is_flat = not tensors and leaves == list(args)
        key = args if is_flat else (structure, kinds), torch.is_grad_enabled()
        if any(tensor.requires_grad for tensor in tensors):
            self.give_up("an argument needs a gradient")
        elif any(isinstance(extra, Tensor) for t in tensors for extra in vars(t).values()):
            self.give_up("an argument carries a mask or a memory: pass the whole batch")
        elif not all(isinstance(kind, tuple) or kind.__hash__ for kind in kinds):
            self.give_up("an argument is neither a tensor nor a constant")
        elif key not in self._traces and len(self._traces) == MOST_TRACES:
            self.give_up("its arguments keep changing: pass numbers as tensors")
        return key, tensors

    def give_up(self, reason: str) -> None:
        self._tracer.eager.setdefault(self._name, reason)
        self._tracer.rechecks = self._tracer.watched

    def _holds(self, trace: Trace) -> bool:
        if name := trace.assumptions.broken():
            self.give_up(f"it reads {name}, which changes: keep that in a tensor")
        return not name

    def forget_stale(self) -> None:
        """For a function that is seldom called: where what it reads has changed, trace it again."""
        self._traces = {key: t for key, t in self._traces.items() if not t.assumptions.broken()}

    def address(self) -> int:
        """Where compiled code finds the trace of a function with no arguments, or else 0."""
        trace = self._traces.get(((), torch.is_grad_enabled()))
        is_traced = trace and not self.is_eager and self._holds(trace)
        return trace.address if trace and is_traced else 0

    def _record(self, key: Any, args: tuple[Any, ...], given: list[Tensor]) -> Any:
        recorder, originals = Recorder(), args
        args = tree_map_only(Tensor, _copy, args)
        inputs = [leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor)]
        unchanged = [tensor.clone() for tensor in inputs]
        watcher = watch.Watch(self.__wrapped__, originals) if self._tracer.watched else None
        # Validating a distribution's arguments reads their values.
        validates, Distribution._validate_args = Distribution._validate_args, False
        _recording.append(recorder)
        try:
            with recorder, watcher.watching() if watcher else contextlib.nullcontext():
                results = self.__wrapped__(*args)
        finally:
            _recording.pop()
            Distribution._validate_args = validates
        self.written |= {storage(tensor) for tensor, _ in recorder.overwritten}
        reason = recorder.refusal or (watcher and watcher.refusal)
        reason = reason or self._objection(recorder, [*given, *inputs], results)
        if not reason:
            trace = Trace(recorder, inputs, results)
            reason = _rerun(trace, recorder, compare=self._tracer.watched)
        if reason:
            self.give_up(reason)
            for original, own, before in zip(given, inputs, unchanged, strict=True):
                if not torch.equal(own, before):
                    original.data.copy_(own)
            return results
        if watcher:
            trace.assumptions = watcher.assumptions()
            # Compiled code can change an array with no Python running.
            self._tracer.rechecks |= trace.assumptions.has_arrays
        self._traces[key] = trace
        return trace.returned()

    def _objection(self, recorder: Recorder, arguments: list[Tensor], results: Any) -> str | None:
        """A trace copies its arguments in and its results out, which must make no difference."""
        if not self.written.isdisjoint(map(storage, arguments)):
            return "it writes to its arguments"
        for result in tree_leaves(results):
            is_new = isinstance(result, Tensor) and recorder.made(result)
            if not ((is_new and not result.requires_grad) or isinstance(result, UNCHANGING)):
                return "it returns something other than new tensors with no gradient"
        return None


def _copy(tensor: Tensor) -> Tensor:
    vars(copy := tensor.clone()).update(vars(tensor))
    return copy


@torch.no_grad()
def _rerun(trace: Trace, recorder: Recorder, compare: bool) -> str | None:
    """Undo the eager run and run the trace instead, so that every call rounds alike."""
    written = [(tensor, tensor.clone()) for tensor, _ in recorder.overwritten]
    for tensor, before in reversed(recorder.overwritten):
        tensor.copy_(before)
    trace.run()
    results = [result for result in tree_leaves(trace.results) if isinstance(result, Tensor)]
    # Adam's first step magnifies rounding, so its moments are compared and not the weights.
    pairs = [pair for pair in written if not pair[0].requires_grad]
    pairs += zip(trace.outputs, results, strict=True)
    if compare and not all(_agree(traced.float(), eager.float()) for traced, eager in pairs):
        for tensor, after in written:
            tensor.copy_(after)
        return "its trace did not agree with eager torch"
    return None


def _agree(traced: Tensor, eager: Tensor) -> bool:
    scale = eager.nan_to_num(0, 0, 0).abs().max().item()
    return torch.allclose(traced, eager, rtol=0, atol=1e-2 * scale + 1e-5, equal_nan=True)
