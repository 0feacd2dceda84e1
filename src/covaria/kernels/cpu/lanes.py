"""Sixteen, eight or four numbers at a time, inside kernels.

These are generic LLVM vectors, which become AVX-512, AVX2, SSE or NEON as the CPU allows. Nothing
here checks bounds: an array must reach a vector's width past any start. Lanes of floats take the
operators +, - and *, with each other or with a float.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

WIDTH = 16
OCTET = 8
"""One cache line of floats."""
QUARTET = 4
"""One register of AVX2, for loops that carry many sums."""

_INT32 = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any, width: int) -> None:
        self.item, self.width = item, width
        super().__init__(f"Lanes({item}, {width})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        item = manager.lookup(lanes.item).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, lanes.width))


Emitter = Callable[..., Any]


def _lowering(emit: Emitter) -> Emitter:
    return lambda context, builder, signature, arguments: emit(builder, *arguments)


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, order)


def _broadcast(builder: Any, scalar: Any, width: int) -> Any:
    vector = ir.Constant(ir.VectorType(scalar.type, width), None)
    return _shuffled(builder, builder.insert_element(vector, scalar, _INT32(0)), [0] * width)


def _address(context: Any, builder: Any, signature: Any, array: Any, start: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, array).data, [start])


@intrinsic  # type: ignore[untyped-decorator]
def recast(typing: Any, array: Any, item: Any) -> Any:
    """`array.view(item)` of a line of floats, without its checks, which would stay in a loop."""
    kind = types.Array(item.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old = context.make_array(array)(context, builder, arguments[0])
        new, size = context.make_array(kind)(context, builder), item.dtype.bitwidth // 8
        count = builder.mul(old.nitems, old.nitems.type(8 // size))
        data = builder.bitcast(old.data, new.data.type)
        populate_array(new, data, [count], [count.type(size)], size, meminfo=None)
        return new._getvalue()

    return kind(array, item), emit


def _loading(array: Any, width: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        address = _address(context, builder, signature, *arguments)
        return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)

    return _LanesType(array.dtype, width)(array, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, start: Any) -> Any:
    """array[start : start + WIDTH]"""
    return _loading(array, WIDTH)


@intrinsic  # type: ignore[untyped-decorator]
def load_octet(typing: Any, array: Any, start: Any) -> Any:
    """array[start : start + OCTET]"""
    return _loading(array, OCTET)


@intrinsic  # type: ignore[untyped-decorator]
def load_quartet(typing: Any, array: Any, start: Any) -> Any:
    return _loading(array, QUARTET)


@intrinsic  # type: ignore[untyped-decorator]
def load_across(typing: Any, array: Any, first: Any, place: Any, like: Any) -> Any:
    """array[first : first + width, place], as wide as `like`. The last row repeats if need be."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = context.make_array(array)(context, builder, arguments[0])
        rows, width = cgutils.unpack_tuple(builder, table.shape)
        last, column = builder.sub(rows, rows.type(1)), builder.gep(table.data, [arguments[2]])
        vector = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in range(like.width):
            row = builder.add(arguments[1], rows.type(lane))
            row = builder.select(builder.icmp_signed("<", row, last), row, last)
            item = builder.load(builder.gep(column, [builder.mul(row, width)]))
            vector = builder.insert_element(vector, item, _INT32(lane))
        return vector

    return like(array, types.int64, types.int64, like), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """array[start : start + width] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, vector = _address(context, builder, signature, *arguments[:2]), arguments[2]
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)

    return types.void(array, types.int64, _LanesType(array.dtype, lanes.width)), emit


@intrinsic  # type: ignore[untyped-decorator]
def splat(typing: Any, value: Any) -> Any:
    """The value in each of WIDTH lanes."""
    emit = _lowering(lambda builder, scalar: _broadcast(builder, scalar, WIDTH))
    return _LanesType(value, WIDTH)(value), emit


@intrinsic  # type: ignore[untyped-decorator]
def splat_octet(typing: Any, value: Any) -> Any:
    emit = _lowering(lambda builder, scalar: _broadcast(builder, scalar, OCTET))
    return _LanesType(value, OCTET)(value), emit


@intrinsic  # type: ignore[untyped-decorator]
def splat_quartet(typing: Any, value: Any) -> Any:
    emit = _lowering(lambda builder, scalar: _broadcast(builder, scalar, QUARTET))
    return _LanesType(value, QUARTET)(value), emit


@intrinsic  # type: ignore[untyped-decorator]
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    return lanes.item(lanes, types.int64), _lowering(ir.IRBuilder.extract_element)


@intrinsic  # type: ignore[untyped-decorator]
def above(typing: Any, lanes: Any, lane: Any) -> Any:
    """The lanes above this one, and zero in the rest. A mask is cheaper to load than to make."""
    width, bits = lanes.width, lanes.item.bitwidth
    row = ir.VectorType(ir.IntType(bits), width)
    rows = [row([-(other > own) for other in range(width)]) for own in range(width)]

    def emit(builder: Any, vector: Any, own: Any) -> Any:
        name = f"lanes_above_{width}_{bits}"
        table = builder.module.globals.get(name)
        if table is None:
            table = cgutils.global_constant(builder, name, ir.ArrayType(row, width)(rows))
            table.align = 64
        mask = builder.load(builder.gep(table, [own.type(0), own]))
        return builder.bitcast(builder.and_(builder.bitcast(vector, row), mask), vector.type)

    return lanes(lanes, types.int64), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def chosen(typing: Any, lanes: Any, bits: Any) -> Any:
    """The lanes whose bits are set, and zero in the rest."""

    def emit(builder: Any, vector: Any, bits: Any) -> Any:
        flags = builder.trunc(bits, ir.IntType(lanes.width))
        flags = builder.bitcast(flags, ir.VectorType(ir.IntType(1), lanes.width))
        return builder.select(flags, vector, ir.Constant(vector.type, None))

    return lanes(lanes, types.uint64), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def nan_bits(typing: Any, lanes: Any) -> Any:
    """A bit for each lane that is NaN."""

    def emit(builder: Any, vector: Any) -> Any:
        flags = builder.fcmp_unordered("uno", vector, vector)
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.width)), ir.IntType(64))

    return types.uint64(lanes), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), _lowering(ir.IRBuilder.ctpop)


def _define(instruction: Emitter, *operators: Any) -> None:
    """Products and sums are rounded together only in a `fused` function, as those of floats are."""

    def result(left: Any, right: Any) -> Any:
        return next((side for side in (left, right) if isinstance(side, _LanesType)), None)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = signature.return_type.width
        sides = [
            side if isinstance(side.type, ir.VectorType) else _broadcast(builder, side, width)
            for side in arguments
        ]
        return instruction(builder, *sides)

    for each in operators:
        type_callable(each)(lambda context: result)
        for sides in (_LanesType, _LanesType), (_LanesType, types.Float), (types.Float, _LanesType):
            lower_builtin(each, *sides)(emit)


_define(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define(ir.IRBuilder.fmul, operator.mul)


@intrinsic  # type: ignore[untyped-decorator]
def add(typing: Any, left: Any, right: Any) -> Any:
    emit = ir.IRBuilder.fadd if isinstance(left.item, types.Float) else ir.IRBuilder.add
    return left(left, left), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def subtract(typing: Any, left: Any, right: Any) -> Any:
    return left(left, left), _lowering(ir.IRBuilder.fsub)


@intrinsic  # type: ignore[untyped-decorator]
def add_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left * right, in one rounding where the CPU can."""

    def emit(builder: Any, total: Any, a: Any, b: Any) -> Any:
        return builder.fadd(total, builder.fmul(a, b, flags=["contract"]), flags=["contract"])

    return total(total, total, total), _lowering(emit)


def _choosing(comparison: str, lanes: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        floats = isinstance(lanes.item, types.Float)
        compare = builder.fcmp_ordered if floats else builder.icmp_signed
        return builder.select(compare(comparison, a, b), a, b)

    return lanes(lanes, lanes), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def minimum(typing: Any, left: Any, right: Any) -> Any:
    return _choosing("<", left)


@intrinsic  # type: ignore[untyped-decorator]
def maximum(typing: Any, left: Any, right: Any) -> Any:
    return _choosing(">", left)


@intrinsic  # type: ignore[untyped-decorator]
def transpose_square(
    typing: Any, source: Any, start: Any, step: Any, target: Any, at: Any, stride: Any
) -> Any:
    """Copy OCTET rows of OCTET numbers, `step` apart, to columns of floats, `stride` apart."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lines(kind: Any, array: Any, first: Any, apart: Any) -> list[Any]:
            vector = ir.VectorType(context.get_value_type(kind.dtype), OCTET)
            data = builder.gep(context.make_array(kind)(context, builder, array).data, [first])
            starts = [builder.gep(data, [builder.mul(apart, apart.type(k))]) for k in range(OCTET)]
            return [builder.bitcast(address, vector.as_pointer()) for address in starts]

        rows = [builder.load(line, align=1) for line in lines(source, *arguments[:3])]
        if isinstance(source.dtype, types.Float):
            widen = builder.fpext
        else:
            widen = builder.sitofp if source.dtype.signed else builder.uitofp
        rows = [widen(row, ir.VectorType(ir.DoubleType(), OCTET)) for row in rows]
        for bit in (1, 2, 4):  # each round swaps one bit of the row's number with the lane's
            halves = [
                [(k & ~bit | own) + OCTET * bool(k & bit) for k in range(OCTET)] for own in (0, bit)
            ]
            orders = [ir.Constant(ir.VectorType(_INT32, OCTET), half) for half in halves]
            rows = [
                builder.shuffle_vector(rows[k & ~bit], rows[k | bit], orders[bool(k & bit)])
                for k in range(OCTET)
            ]
        for row, line in zip(rows, lines(target, *arguments[3:]), strict=True):
            builder.store(row, line, align=1)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes of floats, in an order that is the same on every CPU."""

    def emit(builder: Any, vector: Any) -> Any:
        for bit in reversed(range(lanes.width.bit_length() - 1)):
            swapped = _shuffled(builder, vector, [k ^ 1 << bit for k in range(lanes.width)])
            vector = builder.fadd(vector, swapped)
        return builder.extract_element(vector, _INT32(0))

    return lanes.item(lanes), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching the cache line this many items into an array. It never faults."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, *arguments)
        address = builder.bitcast(address, ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep, data = _INT32(0), _INT32(3), _INT32(1)
        builder.call(function, [address, read, keep, data])

    return types.void(array, types.int64), emit
