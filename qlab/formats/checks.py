"""What `quantize` accepts, and what it says about the rest."""

import sys
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qlab.errors import QlabError, brief
from qlab.floats import Floats, f32, silently
from qlab.formats.catalogue import FORMATS, get_format
from qlab.formats.format import Format
from qlab.formats.records import Blocks
from qlab.formats.stages import LARGEST_WEIGHT


def as_real_array(values: object) -> NDArray[Any]:
    """`values` as an array of real numbers, in their own type and without a copy where possible."""
    if np.ma.is_masked(values):
        raise QlabError("The weights have masked entries. Say what those are worth with .filled(0).")
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise QlabError(f"The weights do not form an array, with rows of one length: {error}") from None
    if array.dtype == object:
        for index, value in np.ndenumerate(array):
            if not isinstance(value, Real | Decimal):
                where = f" at {list(index)}" if index else ""
                advice = " Use its .dequantize()." if hasattr(value, "dequantize") else ""
                raise QlabError(f"Weights must be real numbers; got {brief(value)}{where}.{advice}")
            if isinstance(value, int | Fraction) and max(value, -value) > sys.float_info.max:
                raise QlabError(f"The weight at {list(index)} is beyond float32's range.")
        array = array.astype(np.float64)
    if array.dtype == "V2":
        raise QlabError(
            "The weights are raw 2-byte values, which is how .npy stores bfloat16. "
            "If that is what they are, use .view(ml_dtypes.bfloat16)."
        )
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        found = "text" if array.dtype.kind in "SUT" else array.dtype
        raise QlabError(f"Weights must be real numbers; got {found}.")
    if array.ndim == 0:
        raise QlabError("Weights come in rows; got a single number.")
    return array


@silently
def as_weights(values: object) -> Floats:
    """Any real numbers as a float32 array. NaN and Inf pass, and a value beyond float32 becomes Inf."""
    return as_real_array(values).astype(f32, copy=False)


def stored_type(format: str, row_length: int) -> str:
    """The type that rows of this length can take in place of `format`: that, its substitute, or "F16"."""
    wanted = get_format(format)
    choices = (FORMATS[name] for name in (wanted.name, wanted.substitute) if name)
    return next((choice.name for choice in choices if row_length % choice.block_size == 0), "F16")


def real_bits_per_weight(format: str, row_length: int) -> float:
    """What a weight really costs when `format` is asked for."""
    name = stored_type(format, row_length)
    return FORMATS[name].bits_per_weight if name in FORMATS else 16


def check_row_length(length: int, format: Format) -> None:
    """Blocks never straddle rows, so a row must hold a whole number of them."""
    if length % format.block_size:
        # llama-quantize substitutes only for K formats. For the others it stops with an error.
        remedy = (
            "llama.cpp would store such a tensor as" if format.substitute else "Such a tensor has to stay"
        )
        raise QlabError(
            f"A row of {length} weights is not a multiple of {format.name}'s block of {format.block_size}, "
            f"and blocks run along the last axis. {remedy} {stored_type(format.name, length)}, at "
            f"{real_bits_per_weight(format.name, length):g} bits per weight instead of "
            f"{format.bits_per_weight:g}."
        )


def overflowed(blocks: Blocks, format: Format) -> NDArray[np.bool_]:
    """Which blocks hold a scale or offset that is Inf or NaN: all its exponent bits are set."""
    exponents = [blocks[name].view("<u2") & 0x7C00 for name in format.half_fields]
    return np.asarray(np.maximum.reduce(exponents) == 0x7C00)


@silently
def refusal(array: NDArray[Any], start: int, weights: Floats, blocks: Blocks, format: Format) -> QlabError:
    """Why `array` cannot be quantized, given its first unsound batch, which begins at weight `start`."""
    nonfinite = ~np.isfinite(array)
    if nonfinite.any():
        index = np.unravel_index(nonfinite.argmax(), array.shape)
        count = np.count_nonzero(nonfinite)
        kind = "NaN" if np.isnan(array[index]) else f"{array[index]:+}".title()
        return QlabError(
            f"{count} of {array.size} weights {'is' if count == 1 else 'are'} not finite; "
            f"the first is {kind} at {list(map(int, index))}. No block can store that."
        )
    magnitudes = np.abs(weights).reshape(len(blocks), -1)
    block = int((overflowed(blocks, format) | (magnitudes.max(axis=1) >= f32(LARGEST_WEIGHT))).argmax())
    index = np.unravel_index(start + block * format.block_size + magnitudes[block].argmax(), array.shape)
    culprit = f"The weight {float(array[index]):.4g} at {list(map(int, index))}"
    if np.isinf(magnitudes[block].max()):
        return QlabError(f"{culprit} is beyond float32's range.")
    return QlabError(
        f"{culprit} overflows {format.name}: the scale or offset of block {index[-1] // format.block_size} "
        "in that row does not fit a float16, whose largest value is 65504."
    )
