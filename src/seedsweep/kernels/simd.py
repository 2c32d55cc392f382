"""Vector instructions that Numba's optimiser does not find by itself.

They are written as portable LLVM vectors, which LLVM lowers to whatever the processor has.
Operands are float32 arrays with offsets and strides counted in elements.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload

from seedsweep.jit import OPTIONS

_HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 16 if _HAS_AVX512 else 8  # floats per vector
PANEL = 4 if _HAS_AVX512 else 2  # vectors per tile row, so that a tile fits the registers

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _Matrix:
    """Emits loads and stores for an (array, offset, row stride, column stride) operand."""

    def __init__(self, context: Any, builder: Any, kind: Any, operand: Any) -> None:
        array, *numbers = cgutils.unpack_tuple(builder, operand)
        offset, self.row_stride, self.column_stride = numbers
        self.builder = builder
        self.start = builder.gep(
            context.make_array(kind[0])(context, builder, array).data, [offset]
        )

    def address(self, row: Any, column: Any) -> Any:
        row, column = (_INT64(at) if isinstance(at, int) else at for at in (row, column))
        down = self.builder.gep(self.start, [self.builder.mul(row, self.row_stride)])
        return self.builder.gep(down, [self.builder.mul(column, self.column_stride)])

    def _vector_address(self, row: Any, vector: int) -> Any:
        address = self.builder.gep(self.address(row, 0), [_INT64(vector * LANES)])
        return self.builder.bitcast(address, _VECTOR.as_pointer())

    def load(self, row: Any, vector: int) -> Any:
        return self.builder.load(self._vector_address(row, vector), align=4)

    def store(self, row: int, vector: int, value: Any) -> None:
        self.builder.store(value, self._vector_address(row, vector), align=4)

    def broadcast(self, row: int, column: Any) -> Any:
        scalar = self.builder.load(self.address(row, column))
        first = self.builder.insert_element(_VECTOR(ir.Undefined), scalar, _INT32(0))
        return _shuffle(self.builder, first, first, [0] * LANES)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, LANES)(order))


def _matrices(context: Any, builder: Any, signature: Any, operands: Any) -> list[_Matrix]:
    pairs = zip(signature.args, operands, strict=False)
    return [_Matrix(context, builder, kind, operand) for kind, operand in pairs]


def make_tile(rows: int, vectors: int) -> Any:
    """An instruction for out = start + a @ b on one tile, which stays in registers."""
    cells = [(row, vector) for row in range(rows) for vector in range(vectors)]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, start, out = _matrices(context, builder, signature, arguments[:4])
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
        )
        sums = {cell: cgutils.alloca_once_value(builder, start.load(*cell)) for cell in cells}
        with cgutils.for_range(builder, arguments[4]) as loop:
            right = [b.load(loop.index, vector) for vector in range(vectors)]
            left = [a.broadcast(row, loop.index) for row in range(rows)]
            for (row, vector), total in sums.items():
                terms = [left[row], right[vector], builder.load(total)]
                builder.store(builder.call(multiply_add, terms), total)
        for (row, vector), total in sums.items():
            out.store(row, vector, builder.load(total))

    @intrinsic
    def tile(typing_context: Any, a: Any, b: Any, start: Any, out: Any, depth: Any) -> Any:
        return types.void(a, b, start, out, types.int64), emit

    return tile


@intrinsic
def transpose_block(typing_context: Any, source: Any, target: Any) -> Any:
    """Transpose LANES x LANES floats by interleaving the rows log2(LANES) times."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block, transposed = _matrices(context, builder, signature, arguments)
        half = LANES // 2
        low = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
        orders = (low, [lane + half for lane in low])
        rows = [block.load(row, 0) for row in range(LANES)]
        for _ in range(int(math.log2(LANES))):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [_shuffle(builder, *pair, order) for pair in pairs for order in orders]
        for row, value in enumerate(rows):
            transposed.store(row, 0, value)

    return types.void(source, target), emit


def sqrt(value: Any) -> Any:
    """A square root of a tensor in Python, and of a float in compiled code."""
    return value.sqrt()


@overload(sqrt, jit_options=OPTIONS, strict=False)
def _compiled_sqrt(value: Any) -> Any:
    return lambda value: np.sqrt(value)
