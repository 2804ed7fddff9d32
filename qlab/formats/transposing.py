"""A fast transpose. Moving one element at a time would cost more than quantizing it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from qlab.compiler import compiled

REGISTER_BYTES = 16
PATCH = 32  # finish this many rows and columns before moving on, while they are in cache


@intrinsic  # type: ignore[untyped-decorator]
def _transpose_square(_context: Any, source: Any, target: Any, a: Any, b: Any, c: Any) -> Any:
    """Transpose 4x4 floats or 16x16 bytes in registers, by zipping row r with row r + side/2 repeatedly."""
    side = 8 * REGISTER_BYTES // source.dtype.bitwidth
    register = ir.VectorType(ir.IntType(source.dtype.bitwidth), side)
    lanes = [lane + offset for lane in range(side) for offset in (0, side)]
    zips = [ir.Constant(ir.VectorType(ir.IntType(32), side), half) for half in (lanes[:side], lanes[side:])]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def addresses(which: int, index: list[Any]) -> list[Any]:
            array = context.make_array(signature.args[which])(context, builder, values[which])
            corner = cgutils.get_item_pointer(context, builder, signature.args[which], array, index)
            stride = builder.extract_value(array.strides, 0)
            offsets = [builder.mul(stride, stride.type(row)) for row in range(side)]
            return [cgutils.pointer_add(builder, corner, at, register.as_pointer()) for at in offsets]

        rows = [builder.load(address, align=1) for address in addresses(0, values[2:])]
        for _ in range(side.bit_length() - 1):
            pairs = zip(rows[: side // 2], rows[side // 2 :], strict=True)
            rows = [builder.shuffle_vector(upper, lower, half) for upper, lower in pairs for half in zips]
        for row, address in zip(rows, addresses(1, values[:1:-1]), strict=True):
            builder.store(row, address, align=1)

    return types.void(source, target, types.intp, types.intp, types.intp), generate


@compiled
def transpose(source: NDArray[Any], target: NDArray[Any]) -> None:
    """target[c, b, a] = source[a, b, c], for contiguous arrays of float32 or of bytes."""
    rows, layers, columns = source.shape
    side = REGISTER_BYTES // source.itemsize
    if target.shape != (columns, layers, rows):
        raise ValueError("target must have the reversed shape of source")
    if min(rows, columns) < side:
        for a in range(rows):
            for b in range(layers):
                for c in range(columns):
                    target[c, b, a] = source[a, b, c]
        return
    for top in range(0, rows, PATCH):
        for left in range(0, columns, PATCH):
            for b in range(layers):
                for a in range(top, min(top + PATCH, rows), side):
                    for c in range(left, min(left + PATCH, columns), side):
                        # A last square that would stick out overlaps its neighbour instead.
                        _transpose_square(source, target, min(a, rows - side), b, min(c, columns - side))
