"""Operations that numba has no spelling for, in portable LLVM IR.

LLVM turns each into the widest instructions that the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD = 64
SUMMED = 256


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    """The number of set bits of a uint64."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), build


@intrinsic
def at_least(_: Any, pixels: Any, start: Any, threshold: Any) -> Any:
    """A word whose bit i says whether ``pixels.flat[start + i] >= threshold``.

    `pixels` is contiguous and holds all 64. `threshold` is cast to its type.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, reached = _compare(context, builder, pixels, arguments, WORD)
        return builder.bitcast(reached, ir.IntType(WORD))

    return types.uint64(pixels, types.intp, pixels.dtype), build


@intrinsic
def changes(_: Any, values: Any, start: Any) -> Any:
    """A word whose bit i says whether the integer ``values[start + i]`` differs from the last."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start = arguments
        places = start, builder.sub(start, start.type(1))
        here, before = (_load(context, builder, values, array, place, WORD) for place in places)
        return builder.bitcast(builder.icmp_unsigned("!=", here, before), ir.IntType(WORD))

    return types.uint64(values, types.intp), build


@intrinsic
def sum_at_least(_: Any, pixels: Any, start: Any, threshold: Any) -> Any:
    """The sum of those of the `SUMMED` bytes from ``pixels.flat[start]`` that reach `threshold`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, reached = _compare(context, builder, pixels, arguments, SUMMED)
        wide = ir.VectorType(ir.IntType(32), SUMMED)
        add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(wide.element, [wide]),
            f"llvm.vector.reduce.add.v{SUMMED}i32",
        )
        return builder.call(
            add, [builder.zext(builder.select(reached, values, values.type(None)), wide)]
        )

    return types.int32(pixels, types.intp, types.uint8), build


@intrinsic
def prefetch(_: Any, pixels: Any, index: Any) -> Any:
    """Start to bring ``pixels.flat[index]`` into the cache. It may lie outside the array."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(pixels)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, arguments[1:]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # To read, to keep, as data.
        kind = ir.FunctionType(ir.VoidType(), [part.type for part in (address, *flags)])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, *flags])

    return types.void(pixels, types.intp), build


def _load(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), lanes)
    return builder.load(builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), align=1)


def _compare(
    context: Any, builder: Any, pixels: Any, arguments: Any, lanes: int
) -> tuple[Any, Any]:
    """A vector of pixels, and whether each reaches the threshold."""
    array, start, threshold = arguments
    values = _load(context, builder, pixels, array, start, lanes)
    first = builder.insert_element(values.type(ir.Undefined), threshold, ir.IntType(32)(0))
    bound = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes)(None))
    if isinstance(pixels.dtype, types.Float):
        return values, builder.fcmp_ordered(">=", values, bound)
    compare = builder.icmp_signed if pixels.dtype.signed else builder.icmp_unsigned
    return values, compare(">=", values, bound)
