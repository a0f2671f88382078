"""Operations that numba has no spelling for, in portable LLVM IR.

LLVM turns each into the widest instructions that the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WORD = 64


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
        data = context.make_array(pixels)(context, builder, arguments[0]).data
        vector = ir.VectorType(context.get_data_type(pixels.dtype), WORD)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer())
        values = builder.load(address, align=1)
        first = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        bound = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WORD)(None))
        if isinstance(pixels.dtype, types.Float):
            compare = builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if pixels.dtype.signed else builder.icmp_unsigned
        return builder.bitcast(compare(">=", values, bound), ir.IntType(WORD))

    return types.uint64(pixels, types.intp, pixels.dtype), build
