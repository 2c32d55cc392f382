"""Writing LLVM's vector instructions as Python arithmetic.

A vector has 16 floats on every processor, and LLVM splits it where registers are narrower. So sums
run in one order, and results are the same to the last bit everywhere.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils

LANES = 16
INT32, INT64 = ir.IntType(32), ir.IntType(64)
FLOATS, INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(INT32, LANES)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _operator(name: str, *first: str) -> Callable[[Vector, Any], Vector]:
    return lambda a, b: a.like(getattr(a.builder, name)(*first, a.value, a.like(b).value))


class Vector:
    """A product remembers its factors, so that a * b + c becomes one fused multiply-add."""

    def __init__(self, builder: Any, value: Any, factors: tuple[Any, ...] = ()) -> None:
        self.builder, self.value, self._factors = builder, value, factors

    def like(self, value: Any) -> Vector:
        if isinstance(value, int | float):
            value = FLOATS([float(value)] * LANES)
        return value if isinstance(value, Vector) else Vector(self.builder, value)

    def _call(self, name: str, *values: Any) -> Vector:
        return self.like(call(self.builder, f"llvm.{name}.v{LANES}f32", FLOATS, *values))

    def __mul__(self, other: Any) -> Vector:
        factors = self.value, self.like(other).value
        return Vector(self.builder, self.builder.fmul(*factors), factors)

    def __add__(self, other: Any) -> Vector:
        for product, addend in ((self.like(other), self), (self, self.like(other))):
            if product._factors:
                return self._call("fma", *product._factors, addend.value)
        return _operator("fadd")(self, other)

    __rmul__, __radd__ = __mul__, __add__
    __sub__, __truediv__ = _operator("fsub"), _operator("fdiv")
    __lt__, __le__ = _operator("fcmp_ordered", "<"), _operator("fcmp_ordered", "<=")
    __gt__, equals = _operator("fcmp_ordered", ">"), _operator("fcmp_ordered", "==")

    def __rsub__(self, other: float) -> Vector:
        return self.like(other) - self

    def __abs__(self) -> Vector:
        return self._call("fabs", self.value)

    def __floor__(self) -> Vector:
        return self._call("floor", self.value)

    def sqrt(self) -> Vector:
        return self._call("sqrt", self.value)

    def __rpow__(self, two: float) -> Vector:
        """2 to a whole power, written straight into a float's exponent bits."""
        bits = self.builder.fptosi(((self + 127) * 2**23).value, INTS)
        return self.like(self.builder.bitcast(bits, FLOATS))

    def exponent(self) -> Vector:
        bits = self.builder.lshr(self.builder.bitcast(self.value, INTS), INTS([23] * LANES))
        return self.like(self.builder.sitofp(bits, FLOATS)) - 127

    def choose(self, if_true: Any, if_false: Any) -> Vector:
        """Lane by lane, on the result of a comparison."""
        options = self.like(if_true).value, self.like(if_false).value
        return self.like(self.builder.select(self.value, *options))

    def shuffled(self, other: Vector, order: list[int]) -> Vector:
        return self.like(self.builder.shuffle_vector(self.value, other.value, INTS(order)))


def splat(builder: Any, scalar: Any) -> Vector:
    empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    first = Vector(builder, builder.insert_element(empty, scalar, INT32(0)))
    return first.shuffled(first, [0] * LANES)


def loop(builder: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """What Python emits in this loop's one pass becomes the body of a compiled loop."""
    with cgutils.for_range_slice(builder, INT64(0), stop, INT64(step)) as (index, _):
        yield index


def chunks(builder: Any, columns: Any) -> Iterator[tuple[Any, Any]]:
    """Each vector's first column, with a mask if the vector overhangs the row."""
    whole = builder.and_(columns, INT64(-LANES))
    for column in loop(builder, whole, LANES):
        yield column, None
    with builder.if_then(builder.icmp_signed("<", whole, columns)):
        left = splat(builder, builder.trunc(builder.sub(columns, whole), INT32))
        yield whole, builder.icmp_signed("<", INTS(list(range(LANES))), left.value)


class Matrix:
    """Floats in memory. A stride of 0 repeats one row, or one column."""

    def __init__(self, builder: Any, start: Any, row_stride: Any, column_stride: Any) -> None:
        self.builder, self.start, self.strides = builder, start, (row_stride, column_stride)

    def at(self, *position: Any) -> Matrix:
        """The part from this row and column on."""
        start = self.start
        for index, stride in zip(position, self.strides, strict=True):
            index = INT64(index) if isinstance(index, int) else index
            start = self.builder.gep(start, [self.builder.mul(index, stride)])
        return Matrix(self.builder, start, *self.strides)

    def row(self, index: Any) -> Matrix:
        """A row to load from. One repeated float is first spread over a whole vector."""
        builder, row = self.builder, self.at(index, 0)
        spread = cgutils.alloca_once(builder, FLOATS)
        repeats = builder.icmp_signed("==", self.strides[1], INT64(0))
        with builder.if_then(repeats):
            builder.store(row.first().value, spread)
        row.start = builder.select(repeats, builder.bitcast(spread, row.start.type), row.start)
        return row

    def first(self) -> Vector:
        return splat(self.builder, self.builder.load(self.start))

    def load(self, mask: Any = None) -> Vector:
        builder, address = self.builder, self.builder.bitcast(self.start, FLOATS.as_pointer())
        if mask is None:
            return Vector(builder, builder.load(address, align=4))
        arguments = address, INT32(4), mask, FLOATS(None)
        return Vector(builder, call(builder, "llvm.masked.load.v16f32.p0", FLOATS, *arguments))

    def store(self, vector: Vector, mask: Any = None) -> None:
        address = self.builder.bitcast(self.start, FLOATS.as_pointer())
        if mask is None:
            self.builder.store(vector.value, address, align=4)
        else:
            arguments = vector.value, address, INT32(4), mask
            call(self.builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), *arguments)
