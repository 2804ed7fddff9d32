"""Where a debug build would abort: ggml's nearest_int asserts that its argument is in range."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qlab.floats import NEAREST_INT_LIMIT, Floats, f32, silently
from qlab.formats import Format
from qlab.formats.columns import peak
from qlab.formats.k_symmetric import PEAK_LEVELS, grid_search, scale_the_scales, trial


class Assertion(NamedTuple):
    """A call of nearest_int that a debug build does not survive."""

    super_block: int
    sub_block: int
    stage: str  # the stage of the quantizer that made the call
    expression: str  # its argument, in symbols and then in numbers
    value: float

    def __repr__(self) -> str:
        return (
            f"Assertion failed in super-block {self.super_block}, sub-block {self.sub_block}, "
            f"while {self.stage}:\n  nearest_int({self.expression} = {self.value:.4g})"
        )


class Rounding(NamedTuple):
    """The calls that one stage makes, as arrays of (calls per sub-block, sub-blocks, super-blocks)."""

    stage: str
    symbols: str  # with a place for each operand
    left: Floats
    right: Floats
    values: Floats
    fails: NDArray[np.bool_]

    def first_failure(self, block: int, number: int) -> Assertion:
        """The first failing call in one of the super-blocks, which the whole tensor knows as `number`."""
        j, i = map(int, np.argwhere(self.fails[..., block].T)[0])
        left, right = (
            np.broadcast_to(side, self.values.shape)[i, j, block] for side in (self.left, self.right)
        )
        expression = self.symbols.format(f"{left:.4g}", f"{right:.4g}")
        return Assertion(number, j, self.stage, expression, float(self.values[i, j, block]))


def out_of_range(values: Floats, two_sided: bool = True) -> NDArray[np.bool_]:
    """The assertion, negated. NaN fails every comparison. Until September 2024, -Inf slipped through."""
    return ~((np.abs(values) if two_sided else values) <= NEAREST_INT_LIMIT)


class Workings:
    """Q6_K's stages on some super-blocks, with no super-block guard, and every value on the way."""

    @silently
    def __init__(self, weights: Floats, format: Format, two_sided: bool) -> None:
        self.x = x = format.split(weights)
        self.peaks = peak(x)
        self.guarded_sub_blocks = np.abs(self.peaks) < f32(format.spec.sub_block_floor)
        self.fit = format.fit(x)
        self.max_scale, self.iscale, self.products = scale_the_scales(self.fit, -128)
        self.scales = format.store_scales(self.fit)
        self.blocks = format.pack(self.scales, format.pick_codes(x, self.fit, self.scales))

        def calls(stage: str, symbols: str, left: Floats, right: Floats, made: ArrayLike) -> Rounding:
            left, right = (side.reshape(-1, 16, len(self.blocks)) for side in (left, right))
            values = left / right if "/" in symbols else left * right
            fails = out_of_range(values, two_sided) & np.reshape(made, (1, 16, -1))
            return Rounding(stage, symbols, left, right, values, fails)

        # Whenever any of a sub-block's 19 trials fails, so does the one with the largest multiplier.
        widest = PEAK_LEVELS.min() / self.peaks
        step, _ = format.steps(self.scales)
        self.fitting = calls("fitting", "iscale * x = {} * {}", widest, x, ~self.guarded_sub_blocks)
        self.scaling = calls(
            "scaling the scales",
            "iscale * scale = {} * {}",
            np.tile(self.iscale, 16),
            self.fit.scale,
            [True] * 16,
        )
        self.picking = calls("picking codes", "x / step = {} / {}", x, step, step != 0)

    def winning_sums(self) -> tuple[Floats, Floats]:
        """Each sub-block's sum_xl and sum_ll, whose quotient is its scale."""
        return trial(self.x, grid_search(self.x, self.peaks, 32)[1], 32)
