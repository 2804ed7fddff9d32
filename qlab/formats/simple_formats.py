"""The stages of the 32-weight formats: one scale per block, straight from its extremes."""

import numpy as np

from qlab.compiler import compiled
from qlab.floats import Floats, f32, round_half_away, round_half_up
from qlab.formats.columns import extremes, peak
from qlab.formats.records import Codes, Fit, Scales, Spec
from qlab.formats.scales import no_offset, stored


@compiled
def fit_magnitude(x: Floats, spec: Spec) -> Fit:
    """Q8_0: the largest magnitude gets code 127 or -127."""
    scale: Floats = np.divide(np.abs(peak(x)), f32(spec.top_code))
    return Fit(scale, no_offset(len(scale)), np.empty((0, 0), np.int8))


@compiled
def fit_peak(x: Floats, spec: Spec) -> Fit:
    """Q4_0 and Q5_0 have one more level below zero than above. The peak gets it, whatever its sign."""
    scale = peak(x) / f32(-spec.zero_code)
    return Fit(scale, no_offset(len(scale)), np.empty((0, 0), np.int8))


@compiled
def fit_range(x: Floats, spec: Spec) -> Fit:
    """Q4_1 and Q5_1: the lowest weight gets code 0, and the highest the top code."""
    low, high = extremes(x)
    return Fit((high - low) / f32(spec.top_code), low, np.empty((0, 0), np.int8))


@compiled
def store_halves(fit: Fit, spec: Spec) -> Scales:
    return stored(fit.scale, fit.offset, np.empty((0, 0), np.int8))


@compiled
def inverse(scale: Floats) -> Floats:
    """1 / scale, with the zero guard. Where the inverse overflows C is undefined; we use 0 there too."""
    iscale = np.empty_like(scale)
    for j in range(len(scale)):
        quotient = f32(1) / scale[j]
        iscale[j] = f32(0) if abs(quotient) == f32(np.inf) else quotient
    return iscale


@compiled
def pick_signed_bytes(x: Floats, fit: Fit, scales: Scales, spec: Spec) -> Codes:
    """Q8_0's codes. They come from the float32 scale, not from the float16 that is stored."""
    iscale, codes = inverse(fit.scale), np.empty(x.shape, np.int8)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            code = round_half_away(x[i, j] * iscale[j])
            codes[i, j] = np.int32(code if abs(code) < f32(128) else f32(0))  # NaN gets code 0
    return codes


@compiled
def pick_unsigned(x: Floats, fit: Fit, scales: Scales, spec: Spec) -> Codes:
    """The 4- and 5-bit codes, also from the float32 scale."""
    iscale, offset, codes = inverse(fit.scale), fit.offset, np.empty(x.shape, np.int8)
    lowest, highest = f32(-spec.zero_code), f32(spec.top_code - spec.zero_code)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            level = (x[i, j] - offset[j]) * iscale[j]
            level = level if level > lowest else lowest  # NaN gets code 0
            codes[i, j] = np.int32(round_half_up(level if level < highest else highest, spec.zero_code))
    return codes
