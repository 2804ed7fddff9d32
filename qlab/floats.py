"""Float bits, ggml's three rounding rules, and an exact fused multiply-add.

The compiled functions take one float32 at a time, from Python or from other compiled code.
"""

import functools
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

from qlab.compiler import compiled

f32 = np.float32
Floats = NDArray[np.float32]

# From 2^23 to 2^24, neighbouring float32 values are exactly 1 apart. This is the middle of that range.
MAGIC = f32(1.5 * 2**23)
NEAREST_INT_LIMIT = 2**22 - 1  # past this the trick fails, and ggml's debug builds abort

# A decorator for NumPy code that, like C, divides by zero and overflows without a word.
silently = np.errstate(all="ignore")


@silently
def to_float16(values: ArrayLike) -> NDArray[np.float16]:
    """Round to float16 as C does: 65520 and up become Inf, without a warning."""
    return np.asarray(values).astype(np.float16)


def bits(values: ArrayLike) -> NDArray[np.unsignedinteger[Any]]:
    """The bit patterns of floats, as unsigned integers of the same width."""
    floats = np.asarray(values)
    return floats.view(f"u{floats.itemsize}")


@functools.cache
@silently
def every_float16() -> Floats:
    """All 65,536 values as float32, by bit pattern. Looking one up is quicker than converting it."""
    values = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(f32)
    bits(values)[np.isnan(values)] |= 0x400000  # a CPU's conversion makes every NaN a quiet one
    return values


@compiled
def nearest_int(value: np.float32) -> np.int32:
    """The K formats' rule: nearest, ties to even. Adding MAGIC rounds; the low bits hold the answer."""
    pattern = f32(f32(value) + MAGIC).view(np.int32)
    return np.int32((pattern & 0x7FFFFF) - 0x400000)


@compiled
def round_half_away(value: np.float32) -> np.float32:
    """Q8_0's rule, C's roundf: nearest, ties away from zero."""
    # Adding 0.5 itself would carry 0.49999997 up to 1.
    return f32(np.trunc(f32(value) + np.copysign(f32(0.49999997), f32(value))))


@compiled
def round_half_up(value: np.float32, zero: int) -> np.float32:
    """The 4- and 5-bit rule: add the code of zero and a half in one step, then drop the fraction."""
    return f32(np.trunc(f32(value) + (f32(zero) + f32(0.5))))


# Compiled code has no float16 type, so it keeps such values in float32 and converts by these three.


@compiled
def round_to_half(value: np.float32) -> np.float32:
    """The nearest float16 value. As in `nearest_int`, adding a large number does the rounding."""
    size = f32(abs(value))
    power_of_two = np.int32(size.view(np.int32) & 0x7F800000).view(f32)
    magic = max(power_of_two, f32(2.0**-14)) * f32(2.0**13)
    return f32(np.copysign(f32(np.inf) if size >= f32(65520) else size + magic - magic, value))


@compiled
def to_half_bits(value: np.float32) -> np.uint16:
    """The bits of a float16 value. Scaling by 2^-112 moves the exponent's bias from 127 to 15."""
    sign = np.uint16(f32(value).view(np.uint32) >> 16 & 0x8000)
    magnitude = np.uint16(f32(min(abs(value), f32(65536)) * f32(2.0**-112)).view(np.uint32) >> 13)
    return np.uint16(0x7E00) if np.isnan(value) else np.bitwise_or(sign, magnitude)


@compiled
def from_half_bits(half: np.uint16) -> np.float32:
    """The value of a float16's bits."""
    size = np.int32((half & 0x7FFF) << 13).view(f32) * f32(2.0**112)
    if size >= f32(65536):  # an exponent of all ones
        size = f32(np.inf) if size == f32(65536) else f32(np.nan)
    return f32(-size if half & 0x8000 else size)


@intrinsic  # type: ignore[untyped-decorator]
def _llvm_fma(_context: Any, u: Any, v: Any, c: Any) -> Any:
    signature = types.float32(types.float32, types.float32, types.float32)
    return signature, lambda _context, builder, _signature, operands: builder.fma(*operands)


@compiled
def fma(u: np.float32, v: np.float32, c: np.float32) -> np.float32:
    """u*v + c with a single rounding. Going through float64 would round twice."""
    return f32(_llvm_fma(f32(u), f32(v), f32(c)))
