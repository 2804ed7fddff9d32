"""Exercises for 04 · The NaN bug."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qlab.exercises import Implement, Mistake, Predict

PASSES_THE_ASSERTION = Predict(
    "passes_the_assertion",
    minutes=2,
    answer={"-5e6", "-inf"},
    choices=["5e6", "-5e6", "inf", "-inf", "nan"],
    hints=["Read the comparison as it is written. Does it have a lower limit?", "Is `nan <= 1` true?"],
    reasoning=(
        "The test has only an upper limit, so anything hugely negative passes, -Inf included. "
        "NaN fails, because every `<=` with a NaN is false. ggml added the lower limit a year later."
    ),
    mistakes=[
        Mistake({"-5e6", "-inf", "nan"}, "NaN is not above the limit, but it is not at or below it either."),
        Mistake({"-5e6"}, "Infinities compare as you would expect. Only NaN is odd."),
        Mistake({"nan"}, "An assertion passes when its comparison is true, and a NaN makes `<=` false."),
        Mistake({"5e6", "inf", "nan"}, "Those are the ones that it stops. Which get through?"),
        Mistake(set(), "They are all out of the trick's range, but the assertion tests less than that."),
    ],
)


ONE_LIVE_WEIGHT = Predict(
    "one_live_weight",
    minutes=3,
    answer=0,
    hints=["Fifteen scales are zero. What is `max_scale`?", "A NaN needs both a zero and an Inf."],
    reasoning=(
        "That weight gives one scale that is not zero, so `iscale` is finite, and a finite number "
        "times 0 is 0. Zero sub-blocks are harmless until all sixteen are zero."
    ),
    mistakes=[
        Mistake(15, "Fifteen scales are zero, but what are they multiplied by?"),
        Mistake(16, "That is what happens when `max_scale` is zero. Is it zero here?"),
        Mistake(1, "The sub-block with the 0.5 has an ordinary scale."),
    ],
)


def guarded_counts(scales: Any) -> Any:
    max_scale = scales[np.abs(scales).argmax()]
    if max_scale == 0:
        return np.zeros(16)
    iscale = np.float32(-128) / max_scale
    return np.minimum(127, np.round(iscale * scales))


def _counts(scales: Any, max_scale: Any, top: int = 127) -> Any:
    return np.minimum(top, np.round(np.float32(-128) / max_scale * scales))


def _peak(scales: Any) -> Any:
    return scales[np.abs(scales).argmax()]


def _scales(rng: np.random.Generator) -> Iterator[Any]:
    def ordinary() -> Any:
        """No product comes near a tie, so float32 and float64 round them alike."""
        counts = rng.integers(-100, 100, 16) + rng.uniform(-0.4, 0.4, 16)
        counts[rng.integers(16)] = -128
        return (counts * 1e-4).astype(np.float32)

    yield from (ordinary(), -ordinary(), ordinary() * np.float32(1e-9), np.zeros(16, np.float32))
    yield np.array([0.25, 0.125, -0.0625] + [0] * 13, np.float32)
    yield np.array([-0.5, 0.5] + [0.125, -0.125] * 7, np.float32)


GUARDED_COUNTS = Implement(
    "guarded_counts",
    minutes=8,
    answer=guarded_counts,
    cases=_scales,
    hints=["`scales[np.abs(scales).argmax()]` keeps the sign.", "Test `max_scale` before you divide by it."],
    reasoning=(
        "The division is the only step that can go wrong, so the guard tests its divisor and nothing else. "
        "The peak becomes -128, and a scale of the opposite sign could become +128, so it is capped."
    ),
    mistakes=[
        Mistake(
            lambda s: _counts(s, _peak(s)), "That is the bug itself: -128 / 0 is -Inf, and -Inf * 0 is NaN."
        ),
        Mistake(
            lambda s: guarded_counts(s) * s.all(),
            "Your guard fires when any scale is zero. That wipes out the others, which were fine.",
        ),
        Mistake(
            lambda s: guarded_counts(s) * (_peak(s) > 0),
            "Your guard fires on a negative `max_scale`, which is as good a divisor as a positive one.",
        ),
        Mistake(
            lambda s: guarded_counts(s) * (abs(_peak(s)) > 1e-8),
            "Your guard fires on scales that are small but not zero. The division can cope with these.",
        ),
        Mistake(
            lambda s: _counts(s, np.abs(s).max() or 1),
            "`max_scale` has lost its sign. The peak must become -128 even when it is negative.",
        ),
        Mistake(
            lambda s: _counts(s, _peak(s) or 1, top=128), "A count of +128 does not fit in a signed byte."
        ),
    ],
)
