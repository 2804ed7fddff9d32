"""The K formats: each sub-block gets its own scale, and those scales are quantized in turn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qlab.floats import Floats, f32, to_float16
from qlab.formats.codes import Codes, codes_nearest, nearest_ints, second_pass
from qlab.formats.columns import extremes, peak
from qlab.formats.offset_fit import column_sums, offset_search
from qlab.formats.stages import Fit, Format, Halves, Scales, no_offset, silently
from qlab.formats.symmetric_fits import PEAK_LEVELS, coordinate_descent, grid_search, trial


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SuperBlock(Format):
    """weight = d * count * (code - zero_code), less dmin * another count where there is a dmin."""

    zero_count: int = 0  # the stored count that stands for zero

    def pick_codes(self, x: Floats, fit: Fit, scales: Scales) -> Codes:
        assert fit.codes is not None
        step, offset = self.steps(scales)
        return second_pass(x, fit.codes, step, offset, self.zero_code, self.top_code)

    @silently
    def steps(self, scales: Scales) -> tuple[Floats, Floats]:
        assert scales.counts is not None
        counts = scales.counts.astype(f32) - f32(self.zero_count)
        step = (scales.halves["d"].astype(f32) * counts[: self.sub_blocks]).ravel()
        if "dmin" not in scales.halves:
            return step, no_offset(step)
        return step, -(scales.halves["dmin"].astype(f32) * counts[self.sub_blocks :]).ravel()


def guard_sub_blocks(guarded: NDArray[np.bool_], fit: Fit) -> Fit:
    """A sub-block that takes its guard has scale 0 and code 0 throughout."""
    assert fit.codes is not None
    fit.scale[guarded] = 0
    fit.codes[:, guarded] = 0
    return fit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Q6K(SuperBlock):
    """Q6_K. Its past revisions differ from today's in these two floors (see qlab.guards)."""

    sub_block_floor: float = 1e-15
    super_block_floor: float = 1e-15

    @silently
    def fit(self, x: Floats) -> Fit:
        peaks = peak(x)
        scale, iscale = grid_search(x, PEAK_LEVELS[:, None] / peaks, 32)
        codes = codes_nearest(x, iscale, no_offset(scale), self.zero_code, self.top_code)
        return guard_sub_blocks(
            np.abs(peaks) < f32(self.sub_block_floor), Fit(scale, no_offset(scale), codes)
        )

    @silently
    def scale_the_scales(self, scales: Floats) -> tuple[Floats, Floats, Floats]:
        """Map each super-block's largest scale to -128."""
        max_scale = peak(scales)
        iscale = f32(-128) / max_scale
        return max_scale, iscale, iscale * scales

    @silently
    def store_scales(self, fit: Fit) -> Scales:
        max_scale, iscale, products = self.scale_the_scales(fit.scale.reshape(16, -1))
        counts = np.minimum(127, nearest_ints(products)).astype(np.int8)
        d = to_float16(1 / iscale)
        return Scales({"d": d}, counts, blank=np.abs(max_scale) < f32(self.super_block_floor))


class Q3K(SuperBlock):
    """Q3_K."""

    @silently
    def fit(self, x: Floats) -> Fit:
        peaks = peak(x)
        iscale, offset = f32(-4) / peaks, no_offset(peaks)
        levels = (codes_nearest(x, iscale, offset, self.zero_code, self.top_code) - self.zero_code).astype(
            f32
        )
        sum_xl, sum_ll = trial(x, iscale, 4)
        coordinate_descent(x, levels, sum_xl, sum_ll, 4)
        scale = np.where(sum_ll > 0, sum_xl / sum_ll, f32(0))
        codes = levels.astype(np.int8) + np.int8(self.zero_code)
        return guard_sub_blocks(np.abs(peaks) < f32(1e-15), Fit(scale, offset, codes))

    @silently
    def store_scales(self, fit: Fit) -> Scales:
        scales = fit.scale.reshape(16, -1)
        max_scale = peak(scales)
        iscale = f32(-32) / max_scale
        counts = np.clip(nearest_ints(iscale * scales).astype(np.int8), -32, 31) + np.int8(self.zero_count)
        d = to_float16(1 / iscale)
        guarded = max_scale == 0
        d[guarded] = counts[:, guarded] = 0
        return Scales({"d": d}, counts)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WithOffsets(SuperBlock):
    """Q4_K and Q5_K."""

    first_nudge: float  # the search spreads a sub-block over top_code + first_nudge codes, then 0.1 more, ...
    trials: int
    top_count: int = 63
    squared_error: bool = True

    def importance(self, x: Floats) -> Floats:
        """How much each weight counts in the fit."""
        return np.sqrt(column_sums(x * x) / f32(32)) + np.abs(x)

    @silently
    def fit(self, x: Floats) -> Fit:
        low, high = extremes(x)
        low[low > 0] = 0
        nudges = f32(self.first_nudge) + f32(0.1) * np.arange(self.trials, dtype=f32)
        spans = np.append(f32(0), nudges) + f32(self.top_code)
        importance = self.importance(x)
        scale, offset, code_iscale, code_offset = offset_search(
            x, importance, column_sums(importance * x), low, high, spans, self.squared_error
        )
        codes = codes_nearest(x, code_iscale, code_offset, 0, self.top_code)
        guarded = high == low
        return guard_sub_blocks(guarded, Fit(scale, np.where(guarded, low, offset), codes))

    @silently
    def count(self, values: Floats) -> tuple[Halves, NDArray[np.uint8]]:
        """One float16 unit per super-block, and each sub-block's value in that unit."""
        values = values.reshape(self.sub_blocks, -1)
        largest = peak(np.where(values > 0, values, f32(0)))
        iscale = np.where(largest > 0, f32(self.top_count) / largest, f32(0))
        return to_float16(largest / f32(self.top_count)), nearest_ints(iscale * values).astype(np.uint8)

    def store_scales(self, fit: Fit) -> Scales:
        (d, steps), (dmin, offsets) = self.count(fit.scale), self.count(-fit.offset)
        return Scales({"d": d, "dmin": dmin}, self.limit_counts(steps, offsets).view(np.int8))

    def limit_counts(self, steps: NDArray[np.uint8], offsets: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return np.minimum(np.concatenate([steps, offsets]), np.uint8(self.top_count))


class Q2K(WithOffsets):
    """Q2_K."""

    def importance(self, x: Floats) -> Floats:
        return np.abs(x)

    def limit_counts(self, steps: NDArray[np.uint8], offsets: NDArray[np.uint8]) -> NDArray[np.uint8]:
        # There is no clamp here: a step that does not fit its nibble spills into the offset's.
        shared_byte = steps | (offsets << 4)
        return np.concatenate([shared_byte & 15, shared_byte >> 4])
