"""Exercises for 06 · Guards."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake, Predict, loop_cases
from qlab.guards import QK_K, REVISIONS, ZERO_BLOCK, encode, fit_sub_blocks
from qlab.guards.assertions import Workings
from qlab.guards.revisions import loop_without_guard
from qlab.views.nan_path import draw_nan_path, last_step


def _one_tiny_sub_block() -> Any:
    return np.r_[np.full(16, 1e-25), np.full(240, 0.5)].astype(np.float32)


def _why_it_survives(x: Any) -> str | None:
    if not (np.abs(x) <= 1).all():
        return "Every weight must lie between -1 and 1."
    run = qlab.replay(x, "pointer_fix")
    if run.assertion:
        return None
    if run.steps.guarded[0]:
        return "`max_scale` was 0, so the super-block guard caught it. Give it a reason to go on."
    peaks = np.abs(x).reshape(16, 16).max(axis=1)
    if (lowest := peaks.min()) < np.float32(1e-30):
        return f"No scale was NaN. A sub-block with a peak of {lowest:.2g} is caught by the 1e-30 guard."
    return f"No scale was NaN. The lowest peak of any sub-block is {lowest:.2g}, and its square survives."


def _path(x: Any) -> Any:
    run, revision = qlab.replay(x, "pointer_fix"), REVISIONS["pointer_fix"]
    return draw_nan_path(run, Workings(x, revision.format, revision.two_sided), last_step(run, True), True)


PAST_THE_GUARD = BreakIt(
    "past_the_guard",
    minutes=8,
    answer=_one_tiny_sub_block,
    judge=_why_it_survives,
    picture=_path,
    hints=[
        "Which magnitudes in the table are above 1e-30, and still give a NaN scale?",
        "If all sixteen scales are NaN, `max_scale` stays 0 and the other guard is taken.",
    ],
    reasoning=(
        "A sub-block at 1e-25 passes the 1e-30 guard, and its scale is 0 / 0. Its ordinary neighbours keep "
        "`max_scale` above zero, so the super-block guard is passed too, and the NaN reaches `nearest_int`."
    ),
)


def todays_loop(x: Any, y: Any, nb: int) -> None:
    for i in range(nb):
        fit = fit_sub_blocks(x)
        y[i] = ZERO_BLOCK if abs(fit.max_scale) < 1e-15 else encode(fit)
        x += QK_K


def _with_tiny_ones(rng: np.random.Generator) -> Iterator[Any]:
    yield from loop_cases.with_zeros(rng)
    yield loop_cases.tensor(1e-14, 1, -1e-14, 1e-12, -1e-12)


TODAYS_LOOP = Implement(
    "todays_loop",
    minutes=8,
    answer=todays_loop,
    cases=_with_tiny_ones,
    run=loop_cases.output,
    picture=loop_cases.walk,
    shrink=loop_cases.one_super_block_fewer,
    hints=["`fit.max_scale` has a sign.", "Choose the block first, and move `x` once, whichever you chose."],
    reasoning="With one assignment and one move, the loop has no second way through on which to forget `x`.",
    mistakes=[
        Mistake(
            loop_cases.variant(lambda scale: abs(scale) < 1e-15, after_guard=0),
            "History repeats: after the guard, `x` stays where it was.",
        ),
        Mistake(
            loop_cases.variant(lambda scale: scale < 1e-15),
            "Every negative `max_scale` takes your guard, however large. Compare its magnitude.",
        ),
        Mistake(
            loop_cases.variant(lambda scale: scale == 0),
            "That is the guard of 2023. Tiny is not the same as zero.",
        ),
        Mistake(loop_without_guard, "Your guard is never taken."),
    ],
)

Q8_0_FLOOR = Predict(
    "q8_0_floor",
    minutes=4,
    answer=127 * 2.0**-25,
    tolerance=0.1,
    hints=["In Q8_0, `d` is the largest magnitude divided by 127.", "float16 rounds 2^-25 and less to zero."],
    reasoning="`d` vanishes at 2^-25, and the largest weight is 127 times `d`. That makes 3.8e-6.",
    mistakes=[
        Mistake(127 * 2.0**-24, "Values below the smallest float16 can still round up to it. How far below?"),
        Mistake(2.0**-25, "That is where `d` vanishes. How large is the largest weight then?"),
        Mistake(1.2e-4, "That is Q6_K's limit. Q8_0 divides by a much smaller number."),
    ],
)


def safe_inverse(d: Any) -> Any:
    inverse = 1 / d
    return np.where(np.isfinite(inverse), inverse, 0)


def _guarded_against_zero(d: Any) -> Any:
    return np.where(d != 0, 1 / d, 0)


def _scales(_rng: np.random.Generator) -> Iterator[Any]:
    for magnitude in (0.5, 0, 1e-20, 1e-35, 4e-39, 2e-39, 1e-44):
        yield from (np.array([magnitude], np.float32), np.array([-magnitude], np.float32))
    yield np.array([0.25, 0, -1e-40, 3], np.float32)


SAFE_INVERSE = FindTheBug(
    "safe_inverse",
    minutes=6,
    answer=safe_inverse,
    starter=_guarded_against_zero,
    cases=_scales,
    tolerance=1e-6,
    hints=["float32 reaches further down than up. What is 1 / 1e-40?", "Test the result, not the input."],
    reasoning=(
        "Subnormals go down to 1e-45, but the largest float32 is 3.4e38, so some scales have no inverse. "
        "Testing the quotient needs no threshold, and cannot be seven decades off. qlab does the same."
    ),
    mistakes=[
        Mistake(
            lambda d: np.where(np.abs(d) > 1e-30, 1 / d, 0),
            "Your threshold is too high: it zeroes scales whose inverse is finite.",
        ),
        Mistake(
            lambda d: np.where(np.abs(d) >= np.finfo(np.float32).tiny, 1 / d, 0),
            "Close, but the largest subnormals do have a finite inverse.",
        ),
        Mistake(lambda d: np.where(1 / d == np.inf, 0, 1 / d), "An inverse can overflow to -Inf too."),
        Mistake(
            lambda d: safe_inverse(d.astype(np.float64)),
            "You divide in float64, which has room for inverses that a float32 cannot hold.",
        ),
    ],
)
