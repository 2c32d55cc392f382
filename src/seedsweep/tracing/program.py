"""Turning operations on tensors into the machine's instructions.

Operands are float32 tensors, of which only the place and the strides matter. A result keeps the
batch as its innermost dimension, padded to whole vectors, so that narrow layers vectorise too.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from seedsweep.tracing.machine import OPCODES, TILE_ROWS, TILE_VECTORS
from seedsweep.tracing.vectors import LANES

MOST_PLANES = 4096  # instructions for one operation on three or more dimensions


class Operand(NamedTuple):
    storage: int
    start: int  # in bytes from the storage's start
    stop: int
    strides: tuple[int, ...]


class Instruction(NamedTuple):
    opcode: int
    size: tuple[int, int, int]  # rows, columns, depth
    operands: list[Operand]  # the result comes first


def storage(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def place(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.shape, tensor.stride()


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def _innermost(tensor: Tensor) -> int | None:
    dimensions = enumerate(zip(tensor.shape, tensor.stride(), strict=True))
    return next((dim for dim, (size, stride) in dimensions if size > 1 and stride == 1), None)


def _unrepeated(tensor: Tensor) -> list[int]:
    """The shape without what broadcasting repeats."""
    return [n if stride else 1 for n, stride in zip(tensor.shape, tensor.stride(), strict=True)]


def _runs_along(tensor: Tensor, dim: int) -> bool:
    return tensor.shape[dim] == 1 or tensor.stride(dim) <= 1


class Program:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.temporaries: dict[int, Tensor] = {}  # by storage. Linking moves them to one arena.
        self.cache: dict[Any, Tensor] = {}  # results so far, so that none is computed twice
        self.constants: dict[Any, Tensor] = {}

    def constant(self, value: float) -> Tensor:
        return self.constants.setdefault(repr(value), torch.scalar_tensor(value))

    def new(self, shape: Sequence[int], inner: int | None = None) -> Tensor:
        """With dimension `inner` innermost: by default the first that is longer than 1."""
        inner = next((dim for dim, n in enumerate(shape) if n > 1), 0) if inner is None else inner
        strides, size = [1] * len(shape), padded(shape[inner] if shape else 1)
        if size % 128 == 0:  # rows that far apart would all fall in the same few cache sets
            size += LANES
        for dim in reversed(range(len(shape))):
            if dim != inner:
                strides[dim], size = size, size * shape[dim]
        memory = torch.empty(size)
        self.temporaries[storage(memory)] = memory
        return memory.as_strided(shape, strides)

    def emit(self, name: str, size: tuple[int, int, int], *matrices: Tensor) -> None:
        operands = []
        for matrix in matrices:
            (rows, columns), strides = matrix.shape, matrix.stride()
            start = int(matrix.storage_offset()) * matrix.itemsize
            stop = start + ((rows - 1) * strides[0] + (columns - 1) * strides[1] + 1) * 4
            operands.append(Operand(storage(matrix), start, stop, strides))
        self.instructions.append(Instruction(OPCODES[name], size, operands))

    def _planes(self, tensors: Sequence[Tensor]) -> list[list[Tensor]]:
        """Tensors of one shape as few matrices, in the memory order of the first."""
        merged: list[tuple[int, list[int]]] = []
        dimensions = zip(tensors[0].shape, *(tensor.stride() for tensor in tensors), strict=True)
        for size, *strides in sorted((d for d in dimensions if d[0] > 1), key=lambda d: d[1]):
            if merged and strides == [stride * merged[-1][0] for stride in merged[-1][1]]:
                merged[-1] = merged[-1][0] * size, merged[-1][1]
            else:
                merged.append((size, strides))
        merged[1:] = sorted(merged[1:], key=lambda dim: (1 not in dim[1], -dim[0]))  # rows first
        merged += [(1, [1] * len(tensors))] * (2 - len(merged))
        shape, layouts = zip(*reversed(merged), strict=True)
        if math.prod(shape[:-2]) > MOST_PLANES:
            raise NotImplementedError("its tensors have too many dimensions")
        views = [t.as_strided(shape, own) for t, *own in zip(tensors, *layouts, strict=True)]
        return [
            [v[at] for v in views] if at else views
            for at in itertools.product(*map(range, shape[:-2]))
        ]

    def copy(self, out: Tensor, source: Tensor) -> Tensor:
        for target, origin in self._planes([out, source.expand(out.shape)]):
            self._copy_plane(target, origin)
        return out

    def _copy_plane(self, out: Tensor, source: Tensor) -> None:
        (rows, columns), name = out.shape, f"from {source.dtype}"
        if source.dtype == torch.float32 and out.stride(1) == 1:
            if source.stride(1) <= 1:
                name = "copy"
            elif source.stride(0) == 1 and min(rows, columns) >= LANES:
                name, rows, columns = "transpose", rows - rows % LANES, columns - columns % LANES
        self.emit(name, (rows, columns, 0), out, source)
        if rows < len(out):
            self._copy_plane(out[rows:], source[rows:])
        if columns < out.shape[1]:
            self._copy_plane(out[:rows, columns:], source[:rows, columns:])

    def laid_out(self, tensor: Tensor, inner: int | None) -> Tensor:
        """A copy with that dimension innermost."""
        if (key := (inner, place(tensor))) not in self.cache:
            copy = self.new(shape := _unrepeated(tensor), inner)
            self.copy(copy, tensor.as_strided(shape, tensor.stride()))
            self.cache[key] = copy.expand(tensor.shape)
        return self.cache[key]

    def reshape(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        try:
            return tensor.view(shape)
        except RuntimeError:
            if (key := ("in order", place(tensor))) not in self.cache:
                self.cache[key] = self.copy(self.new([tensor.numel()]).view(tensor.shape), tensor)
            return self.cache[key].view(shape)

    def _apply(self, name: str, out: Tensor, *inputs: Tensor) -> None:
        """Write a formula's result to `out`."""
        inner, inputs = _innermost(out), tuple(tensor.expand(out.shape) for tensor in inputs)
        if inner is not None:
            inputs = tuple(t if _runs_along(t, inner) else self.laid_out(t, inner) for t in inputs)
        for plane in self._planes([out, *inputs]):
            self.emit(name, (len(plane[0]), plane[0].shape[1], 0), *plane)

    def step(self, name: str, *operands: Tensor) -> None:
        """An optimiser's step, in place. Short rows are slow, so it runs over one long one."""
        weight, mean, square, gradient, *settings = operands
        if gradient.stride() != weight.stride() and weight.shape[-1] % LANES:
            like_weight = self.new([weight.numel()]).as_strided(weight.shape, weight.stride())
            gradient = self.copy(like_weight, gradient)
        self._apply(name, weight, mean, square, gradient, *settings)

    def map(self, name: str, *inputs: Tensor) -> Tensor:
        """A formula's result, in the memory order of its largest input."""
        if (key := (name, *map(place, inputs))) not in self.cache:
            inputs = tuple(torch.broadcast_tensors(*inputs))
            whole, sizes = inputs[0].shape, [_unrepeated(tensor) for tensor in inputs]
            shape = [max(lengths) for lengths in zip(*sizes, strict=True)]
            out = self.new(shape, _innermost(inputs[sizes.index(max(sizes, key=math.prod))]))
            inner = _innermost(out)
            if inner is not None and all(self._has_padding(tensor, inner) for tensor in inputs):
                shape[inner] = padded(shape[inner])  # whole vectors are quicker
            self._apply(name, *(t.as_strided(shape, t.stride()) for t in (out, *inputs)))
            self.cache[key] = out.expand(whole)
        return self.cache[key]

    def _has_padding(self, tensor: Tensor, dim: int) -> bool:
        """Whether it can be read in whole vectors along `dim`."""
        size, stride = tensor.shape[dim], tensor.stride(dim)
        if stride != 1 or size % LANES == 0:
            return stride <= 1
        lengths = zip(tensor.shape, tensor.stride(), strict=True)
        reach = tensor.storage_offset() + sum((n - 1) * step for n, step in lengths) + -size % LANES
        return bool(reach * 4 < tensor.untyped_storage().nbytes())

    def matmul(self, a: Tensor, b: Tensor, start: Tensor | None = None) -> Tensor:
        """start + a @ b, in whichever way takes the fewest instructions."""
        start = (self.constant(0) if start is None else start).expand(len(a), b.shape[1])
        if len(a) == 1 < b.shape[1] and b.stride(0) == 1:
            return self.dot(b.T, a.expand(b.T.shape), start.T).T
        if b.shape[1] == 1 and _runs_along(a, 1):
            return self.dot(a, b.T.expand(a.shape), start)
        has_batch_innermost = a.stride(0) == 1 and len(a) >= LANES // 2
        if has_batch_innermost or self._cost(b.T, a.T) < self._cost(a, b):
            return self._product(b.T, a.T, start.T).T
        return self._product(a, b, start)

    def _cost(self, a: Tensor, b: Tensor) -> float:
        """In multiply-adds of a vector. Transposing `b` is quick only in whole blocks."""
        transposing = 0 if b.stride(1) == 1 else b.numel() * (0.4 if min(b.shape) >= LANES else 2)
        return a.numel() * padded(b.shape[1]) / LANES + transposing

    def _product(self, a: Tensor, b: Tensor, start: Tensor) -> Tensor:
        (rows, depth), columns = a.shape, padded(b.shape[1])
        if b.stride(1) != 1 or not self._has_padding(b, 1):
            b = self.copy(self.new(b.shape, 1), b)
        start = start if self._has_padding(start, 1) else self.laid_out(start, 1)
        out, panel = self.new([rows, b.shape[1]], 1), TILE_VECTORS * LANES
        for left, right in itertools.pairwise(sorted({0, columns - columns % panel, columns})):
            vectors, top = min(right - left, panel) // LANES, 0
            for height in TILE_ROWS[vectors]:
                if count := (rows - top) // height * height:
                    parts = out[top:, left:], a[top:], b[:, left:], start[top:, left:]
                    self.emit(f"tiles {height}x{vectors}", (count, right - left, depth), *parts)
                    top += count
        return out

    def dot(self, a: Tensor, b: Tensor, start: Tensor | None = None) -> Tensor:
        """A column with the dot product of each pair of rows."""
        a, b = (t if _runs_along(t, 1) else self.laid_out(t, 1) for t in (a, b))
        out = self.new([len(a), 1], 0)
        start = (self.constant(0) if start is None else start).expand(out.shape)
        self.emit("dot", (len(a), a.shape[1], 0), out, a, b, start)
        return out

    def take(self, source: Tensor, index: Tensor) -> Tensor:
        """The rows that the index names."""
        rows, index = self.reshape(source, [len(source), -1]), self.reshape(index, [-1, 1])
        out = self.new([len(index), rows.shape[1]])
        self.emit(f"take {source.dtype}", (*out.shape, len(rows)), out, rows, index)  # type: ignore[arg-type]
        return out

    def scatter_add(self, start: Tensor, index: Tensor, source: Tensor) -> Tensor:
        """Along the rows of a matrix."""
        out = self.copy(self.new(start.shape), start)
        self.emit("scatter_add", (len(index), index.shape[1], out.shape[1]), out, index, source)
        return out

    def reduce(self, name: str, tensor: Tensor, dims: Sequence[int] | None) -> Tensor:
        """The sum, the sum of squares or the maximum over those dimensions, or over all."""
        tensor = torch.atleast_1d(tensor)
        reduced = {dim % tensor.ndim for dim in dims or range(tensor.ndim)}
        order = sorted(range(tensor.ndim), key=lambda dim: (dim in reduced, -tensor.stride()[dim]))
        kept = [1 if dim in reduced else tensor.shape[dim] for dim in order]
        if len(order) > 2 and _innermost(tensor) not in reduced:
            # Should it take a copy to make a matrix, the innermost dimension stays innermost.
            turned = sorted(order, key=lambda dim: dim not in reduced)
            rows = self.reshape(tensor.permute(turned), [-1, math.prod(kept)]).T
        else:
            rows = self.reshape(tensor.permute(order), [math.prod(kept), -1])
        if name == "squares":
            out = self.dot(rows, rows)
        elif name == "sum":
            out = self.matmul(rows, self.constant(1).expand(rows.shape[1], 1))
        else:
            out = self.copy(self.new([len(rows), 1], 0), rows[:, :1])
            columns = (rows if _runs_along(rows, 0) else self.laid_out(rows, 0)).T
            best = out.T.expand(columns.shape)
            self.emit("maximum", (len(columns), len(rows), 0), best, best, columns)
        return self.reshape(out, kept).permute([order.index(dim) for dim in range(len(order))])
