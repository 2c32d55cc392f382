"""The one kernel that runs every trace.

A program is a row of int64 words. An instruction is its opcode, its length, its rows, columns and
depth, and then an address and two strides for each operand, the results first.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from seedsweep.core.streams import branch
from seedsweep.jit import inline, kernel, pointer
from seedsweep.tracing.formulas import FORMULAS, STEPS
from seedsweep.tracing.vectors import FLOATS, INT32, INT64, LANES, Matrix, Vector, chunks, loop

HEADER = 5
_HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
# A product is made of tiles, which are some rows by some vectors and fit the registers.
TILE_VECTORS, _REGISTERS = (4, 24) if _HAS_AVX512 else (1, 6)
TILE_ROWS = {
    vectors: [rows for rows in (8, 6, 4, 2, 1) if rows * vectors <= _REGISTERS]
    for vectors in range(1, TILE_VECTORS + 1)
}


def _elementwise(formula: Any, builder: Any, size: list[Any], *operands: Matrix) -> None:
    inputs = operands[-formula.__code__.co_argcount :]
    for row in loop(builder, size[0]):
        sources = [operand.row(row) for operand in inputs]
        for column, mask in chunks(builder, size[1]):
            results = formula(*(source.at(0, column).load(mask) for source in sources))
            results = results if isinstance(results, tuple) else [results]
            for out, result in zip(operands, results, strict=False):
                out.at(row, column).store(result, mask)


def _dot(builder: Any, size: list[Any], out: Matrix, a: Matrix, b: Matrix, start: Matrix) -> None:
    """out[row] = start[row] + a[row] · b[row]."""
    for row in loop(builder, size[0]):
        left, right = a.row(row), b.row(row)
        sums = cgutils.alloca_once_value(builder, FLOATS(None))
        for column, mask in chunks(builder, size[1]):
            product = left.at(0, column).load(mask) * right.at(0, column).load(mask)
            builder.store((product + builder.load(sums)).value, sums)
        total = Vector(builder, builder.load(sums))
        for half in (8, 4, 2, 1):
            total += total.shuffled(total, [lane ^ half for lane in range(LANES)])
        total += start.at(row, 0).first()
        builder.store(builder.extract_element(total.value, INT32(0)), out.at(row, 0).start)


def _tiles(height: int, vectors: int, builder: Any, size: list[Any], *operands: Matrix) -> None:
    """out = start + a @ b."""
    out, a, b, start = operands
    out.strides, b.strides = (out.strides[0], INT64(1)), (b.strides[0], INT64(1))
    columns = range(0, vectors * LANES, LANES)
    for left in loop(builder, size[1], vectors * LANES):
        for top in loop(builder, size[0], height):
            sums = {}
            for row in range(height):
                first = start.at(top, left).row(row)
                for column in columns:
                    value = first.at(0, column).load().value
                    sums[row, column] = cgutils.alloca_once_value(builder, value)
            for inner in loop(builder, size[2]):
                across = {column: b.at(inner, left).at(0, column).load() for column in columns}
                for (row, column), total in sums.items():
                    product = a.at(top, inner).at(row, 0).first() * across[column]
                    builder.store((product + builder.load(total)).value, total)
            for cell, total in sums.items():
                out.at(top, left).at(*cell).store(Vector(builder, builder.load(total)))


def _transpose(builder: Any, size: list[Any], out: Matrix, source: Matrix) -> None:
    """Interleaving a square block's rows log2(LANES) times transposes it."""
    half = LANES // 2
    low = [lane // 2 + lane % 2 * LANES for lane in range(LANES)]
    orders = low, [lane + half for lane in low]
    for left in loop(builder, size[1], LANES):
        for top in loop(builder, size[0], LANES):
            rows = [source.at(top, left).at(0, lane).load() for lane in range(LANES)]
            for _ in range(int(math.log2(LANES))):
                pairs = zip(rows[:half], rows[half:], strict=True)
                rows = [upper.shuffled(lower, order) for upper, lower in pairs for order in orders]
            for row, vector in enumerate(rows):
                out.at(top, left).at(row, 0).store(vector)


def _one_by_one(kind: Any, builder: Any, size: list[Any], out: Matrix, source: Matrix) -> None:
    """A copy with any strides, from floats or from integers."""
    source.start = builder.bitcast(source.start, kind.as_pointer())
    for row in loop(builder, size[0]):
        for column in loop(builder, size[1]):
            value = builder.load(source.at(row, column).start)
            value = builder.sitofp(value, FLOATS.element) if kind != FLOATS.element else value
            builder.store(value, out.at(row, column).start)


def _take(
    kind: Any, builder: Any, size: list[Any], out: Matrix, source: Matrix, index: Matrix
) -> None:
    """out[row] = source[index[row]], where the source has `depth` rows. Past them lies NaN."""
    source.start = builder.bitcast(source.start, kind.as_pointer())
    for row in loop(builder, size[0]):
        at = builder.fptosi(builder.load(index.at(row, 0).start), INT64)
        at = builder.select(builder.icmp_signed("<", at, INT64(0)), builder.add(at, size[2]), at)
        exists = builder.icmp_unsigned("<", at, size[2])
        at = builder.select(exists, at, INT64(0))
        scale = builder.select(exists, FLOATS.element(1), FLOATS.element(math.nan))
        for column in loop(builder, size[1]):
            value = builder.load(source.at(at, column).start)
            value = builder.uitofp(value, FLOATS.element) if kind != FLOATS.element else value
            builder.store(builder.fmul(value, scale), out.at(row, column).start)


def _scatter_add(builder: Any, size: list[Any], out: Matrix, index: Matrix, source: Matrix) -> None:
    """out[row, index[row, column]] += source[row, column], where out has `depth` columns."""
    for column in loop(builder, size[1]):
        for row in loop(builder, size[0]):
            at = builder.fptosi(builder.load(index.at(row, column).start), INT64)
            with builder.if_then(builder.icmp_unsigned("<", at, size[2]), likely=True):
                place, value = out.at(row, at).start, builder.load(source.at(row, column).start)
                builder.store(builder.fadd(builder.load(place), value), place)


# Each instruction's number of operands, and what emits it.
_EMITTERS: dict[str, tuple[int, Callable[..., None]]] = {
    **{n: (f.__code__.co_argcount + 1, partial(_elementwise, f)) for n, f in FORMULAS.items()},
    **{n: (f.__code__.co_argcount, partial(_elementwise, f)) for n, f in STEPS.items()},
    **{
        f"tiles {rows}x{vectors}": (4, partial(_tiles, rows, vectors))
        for vectors, heights in TILE_ROWS.items()
        for rows in heights
    },
    "dot": (4, _dot),
    "scatter_add": (3, _scatter_add),
    "transpose": (2, _transpose),
    "take torch.float32": (3, partial(_take, FLOATS.element)),
    "take torch.uint8": (3, partial(_take, ir.IntType(8))),
    "from torch.float32": (2, partial(_one_by_one, FLOATS.element)),
    "from torch.int64": (2, partial(_one_by_one, INT64)),
    "from torch.bool": (2, partial(_one_by_one, ir.IntType(8))),
}
STOP, UNIFORM = range(2)
OPCODES = {name: code for code, name in enumerate(["stop", "uniform", *_EMITTERS])}


def _function(module: Any, name: str) -> Any:
    """One instruction, as a function of the address of its words."""
    kind = ir.FunctionType(ir.VoidType(), [INT64.as_pointer()])
    function = ir.Function(module, kind, f"instruction {name}")
    function.linkage = "internal"
    function.attributes.add("noinline")
    function.attributes.add("optsize")  # unrolling costs short rows more than it saves
    builder, (count, emit) = ir.IRBuilder(function.append_basic_block()), _EMITTERS[name]
    places = (builder.gep(function.args[0], [INT64(at)]) for at in range(HEADER + 3 * count))
    words, floats = [builder.load(place) for place in places], FLOATS.element.as_pointer()
    operands = [
        Matrix(builder, builder.inttoptr(words[at], floats), words[at + 1], words[at + 2])
        for at in range(HEADER, len(words), 3)
    ]
    emit(builder, words[2:HEADER], *operands)
    builder.ret_void()
    return function


@intrinsic
def _execute(typing_context: Any, words: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        done = builder.append_basic_block()
        switch = builder.switch(builder.load(arguments[0]), done)
        for name in _EMITTERS:
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(OPCODES[name], builder.block)
            builder.call(_function(builder.module, name), arguments)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(words), emit


@inline
def _uniform(out: Any, count: int, stream: Any) -> None:
    """Draws from [0, 1). Each depends on its index alone, so that the loop vectorises."""
    stream[0] = key = branch(stream[0], 0)
    for index in range(count):
        out[index] = np.float32(np.int32(branch(key, index + 1) >> np.uint64(40))) * 2.0**-24


@kernel
def run(program: int) -> None:
    """Run the program at this address."""
    while pointer(program, np.int64)[0] != STOP:
        words = pointer(program, np.int64)
        if words[0] == UNIFORM:
            out, stream = words[HEADER], words[HEADER + 3]
            _uniform(pointer(out, np.float32), words[3], pointer(stream, np.uint64))
        else:
            _execute(words)
        program += 8 * words[1]
