"""The 32-weight formats: one scale per block, straight from its extremes."""

import numpy as np

from qlab.floats import Floats, f32, to_float16
from qlab.formats.codes import Codes, codes_half_away, codes_half_up
from qlab.formats.columns import extremes, peak
from qlab.formats.stages import Fit, Format, Scales, no_offset, silently


@silently
def inverse(scale: Floats) -> Floats:
    """1 / scale, with the zero guard. Where the inverse overflows C is undefined; we use 0 there too."""
    iscale = 1 / scale
    return np.where(np.isinf(iscale), f32(0), iscale)


class Symmetric(Format):
    """Q4_0 and Q5_0: weight = d * (code - zero_code)."""

    @silently
    def fit(self, x: Floats) -> Fit:
        # There is one more level below zero than above it. The peak gets that one, whatever its sign.
        scale = peak(x) / f32(-self.zero_code)
        return Fit(scale, no_offset(scale))

    def store_scales(self, fit: Fit) -> Scales:
        return Scales({"d": to_float16(fit.scale)})

    def pick_codes(self, x: Floats, fit: Fit, scales: Scales) -> Codes:
        # The codes come from the float32 scale, not from the float16 that is stored.
        return codes_half_up(x, inverse(fit.scale), fit.offset, self.zero_code, self.top_code)

    @silently
    def steps(self, scales: Scales) -> tuple[Floats, Floats]:
        d = scales.halves["d"].astype(f32)
        return d, no_offset(d)


class SignedBytes(Symmetric):
    """Q8_0: weight = d * code, with codes from -127 to 127."""

    @silently
    def fit(self, x: Floats) -> Fit:
        scale = np.abs(peak(x)) / f32(self.top_code)
        return Fit(scale, no_offset(scale))

    def pick_codes(self, x: Floats, fit: Fit, scales: Scales) -> Codes:
        return codes_half_away(x, inverse(fit.scale))


class WithMinimum(Symmetric):
    """Q4_1 and Q5_1: weight = d * code + m."""

    @silently
    def fit(self, x: Floats) -> Fit:
        low, high = extremes(x)
        return Fit((high - low) / f32(self.top_code), low)

    def store_scales(self, fit: Fit) -> Scales:
        return Scales({"d": to_float16(fit.scale), "m": to_float16(fit.offset)})

    @silently
    def steps(self, scales: Scales) -> tuple[Floats, Floats]:
        return scales.halves["d"].astype(f32), scales.halves["m"].astype(f32)
