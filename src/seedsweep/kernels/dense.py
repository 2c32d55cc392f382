"""Matrix products and activations on flat float32 arrays.

A matrix is a tuple (array, offset, row stride, column stride). Widths are padded with zeros to a
multiple of `ALIGN`, which is the same on every processor so that saved weights are portable.
"""

from typing import Any, TypeAlias

import numpy as np

from seedsweep.core.records import Array
from seedsweep.jit import inline, kernel, routine
from seedsweep.kernels.simd import LANES, PANEL, make_tile, transpose_block

Matrix: TypeAlias = tuple[Array, int, int, int]

ALIGN = 16
LINEAR, RELU, TANH = range(3)

_PART = 32

# tanh(x) = x P(x²) / Q(x²) on |x| <= 8.5: a minimax fit, exact to float32 rounding.
_P = tuple(np.array([1, 0.134158587, 0.0035370777, 2.12993702e-05, 1.43330044e-08], np.float32))
_Q = tuple(np.array([1, 0.46749185, 0.0260344878, 0.000335377098, 8.17188015e-07], np.float32))
_ZERO, _ONE, _SATURATION = np.array([0, 1, 8.5], np.float32)


@inline
def matrix(array: Array, offset: int, row_stride: int, column_stride: int) -> Matrix:
    # Plain integers: each distinct literal would compile `multiply` again.
    return array, np.int64(offset), np.int64(row_stride), np.int64(column_stride)  # type: ignore


@inline
def _at(whole: Matrix, row: int, column: int) -> Matrix:
    array, offset, row_stride, column_stride = whole
    return array, offset + row * row_stride + column * column_stride, row_stride, column_stride


def _make_strip(height: int, vectors: int) -> Any:
    """A function that fills a strip of columns with tiles of this shape, and then row by row."""
    tall, flat = make_tile(height, vectors), make_tile(1, vectors)

    @inline
    def strip(a: Matrix, b: Matrix, start: Matrix, out: Matrix, rows: int, depth: int) -> None:
        whole = rows - rows % height
        for row in range(0, whole, height):
            tall(_at(a, row, 0), b, _at(start, row, 0), _at(out, row, 0), depth)
        for row in range(whole, rows):
            flat(_at(a, row, 0), b, _at(start, row, 0), _at(out, row, 0), depth)

    return strip


_full_strip, _strip_3, _strip_2 = (_make_strip(4, vectors) for vectors in (PANEL, 3, 2))
_tall_strip_1, _strip_1 = _make_strip(8, 1), _make_strip(4, 1)


@routine()
def multiply(a: Matrix, b: Matrix, start: Matrix, out: Matrix, shape: tuple[int, int, int]) -> None:
    """out = start + a @ b, for shape (rows, depth, columns). Only `a` may be transposed."""
    rows, depth, columns = shape
    for column in range(0, columns, PANEL * LANES):
        right, first, result = _at(b, 0, column), _at(start, 0, column), _at(out, 0, column)
        vectors = (columns - column) // LANES
        if vectors >= PANEL:
            _full_strip(a, right, first, result, rows, depth)
        elif vectors == 3:
            _strip_3(a, right, first, result, rows, depth)
        elif vectors == 2:
            _strip_2(a, right, first, result, rows, depth)
        elif rows % 8 < 4:
            _tall_strip_1(a, right, first, result, rows, depth)
        else:
            _strip_1(a, right, first, result, rows, depth)


@kernel
def add_product(a: Array, b: Array, start: Array, out: Array, down: int, across: int) -> None:
    """out = start + a @ b in cache-sized parts. All are flat, and `a` has the given strides."""
    columns = len(start)
    rows, depth = len(out) // columns, len(b) // columns
    left, right = matrix(a, 0, down, across), matrix(b, 0, columns, 1)
    result, first = matrix(out, 0, columns, 1), matrix(start, 0, 0, 1)
    for row in range(0, rows, _PART):
        for inner in range(0, depth, _PART):
            shape = min(_PART, rows - row), min(_PART, depth - inner), columns
            part = _at(result, row, 0)
            multiply(
                _at(left, row, inner), _at(right, inner, 0), part if inner else first, part, shape
            )


@routine()
def transpose(source: Matrix, target: Matrix, rows: int, columns: int) -> None:
    for row in range(0, rows, LANES):
        for column in range(0, columns, LANES):
            transpose_block(_at(source, row, column), _at(target, column, row))


@inline
def _polynomial(c: Any, x: Any) -> Any:
    return c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * c[4])))


@routine("contract")
def activate(values: Array, activation: int) -> None:
    """Comparisons are written so that NaN passes through, as it does in torch."""
    if activation == RELU:
        for index in range(len(values)):
            values[index] = _ZERO if values[index] < _ZERO else values[index]
    elif activation == TANH:
        for index in range(len(values)):
            x = _SATURATION if values[index] > _SATURATION else values[index]
            x = -_SATURATION if x < -_SATURATION else x
            values[index] = x * _polynomial(_P, x * x) / _polynomial(_Q, x * x)


@routine()
def activation_gradient(gradients: Array, outputs: Array, activation: int) -> None:
    if activation == RELU:
        for index in range(len(gradients)):
            gradients[index] = gradients[index] if outputs[index] > _ZERO else _ZERO
    elif activation == TANH:
        for index in range(len(gradients)):
            gradients[index] *= _ONE - outputs[index] * outputs[index]
