"""Sixteen numbers at a time, inside kernels.

These are generic LLVM vectors, which become AVX-512, AVX2, SSE or NEON as the CPU allows. Nothing
here checks bounds: an array must reach WIDTH items past any start.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH_BITS = 4
WIDTH = 1 << WIDTH_BITS

_INT32 = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"Lanes({item})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        item = manager.lookup(lanes.item).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(item, WIDTH))


Emitter = Callable[..., Any]


def _lowering(emit: Emitter) -> Emitter:
    return lambda context, builder, signature, arguments: emit(builder, *arguments)


def _broadcast(builder: Any, scalar: Any) -> Any:
    vector = ir.Constant(ir.VectorType(scalar.type, WIDTH), None)
    vector = builder.insert_element(vector, scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, WIDTH), None))


def _address(context: Any, builder: Any, signature: Any, array: Any, start: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, array).data
    item = context.get_value_type(signature.args[0].dtype)
    return builder.bitcast(builder.gep(data, [start]), ir.VectorType(item, WIDTH).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(typing: Any, array: Any, start: Any) -> Any:
    """array[start : start + WIDTH]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, *arguments), align=1)

    return _LanesType(array.dtype)(array, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """array[start : start + WIDTH] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, *arguments[:2]), align=1)

    return types.void(array, types.int64, _LanesType(array.dtype)), emit


@intrinsic  # type: ignore[untyped-decorator]
def splat(typing: Any, value: Any) -> Any:
    """The value in every lane."""
    return _LanesType(value)(value), _lowering(_broadcast)


def _masking(comparison: str, lanes: Any) -> Any:
    def emit(builder: Any, vector: Any, lane: Any) -> Any:
        integer = ir.IntType(lanes.item.bitwidth)
        numbers = ir.Constant(ir.VectorType(integer, WIDTH), list(range(WIDTH)))
        bound = _broadcast(builder, builder.trunc(lane, integer))
        kept = builder.icmp_signed(comparison, numbers, bound)
        # Adding -0.0 changes nothing, not even -0.0, so LLVM may mask the addition instead.
        zero = -0.0 if isinstance(lanes.item, types.Float) else 0
        return builder.select(kept, vector, ir.Constant(vector.type, [zero] * WIDTH))

    return lanes(lanes, types.int64), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def above(typing: Any, lanes: Any, lane: Any) -> Any:
    """The lanes above this one, and zero in the rest."""
    return _masking(">", lanes)


@intrinsic  # type: ignore[untyped-decorator]
def below(typing: Any, lanes: Any, lane: Any) -> Any:
    """The lanes below this one, and zero in the rest."""
    return _masking("<", lanes)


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


@intrinsic  # type: ignore[untyped-decorator]
def minimum(typing: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), a, b)

    return left(left, left), _lowering(emit)


@intrinsic  # type: ignore[untyped-decorator]
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes of floats, in an order that is the same on every CPU."""

    def emit(builder: Any, vector: Any) -> Any:
        for bit in reversed(range(WIDTH_BITS)):
            swap = ir.Constant(ir.VectorType(_INT32, WIDTH), [k ^ 1 << bit for k in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, swap))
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
