"""Exercises for 01 · Floats."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qlab.exercises import FindTheBug, Implement, Mistake, Predict
from qlab.floats import Floats

HALF_BITS = Predict(
    "half_bits",
    minutes=2,
    answer=-5.0,
    hints=[
        "The exponent field is 10001 in binary. Take float16's bias of 15 from it.",
        "The fraction's first bit is worth a half and its second a quarter. "
        "They follow a 1 that is not stored.",
    ],
    reasoning=(
        "The sign bit is set, the power is 17 − 15 = 2, and the fraction adds a quarter: −1.25 × 4 = −5."
    ),
    mistakes=[
        Mistake(5, "The size is right. Look at the first bit again."),
        Mistake(-1, "A normal float has a leading 1 in front of its fraction, although no bit stores it."),
        Mistake(-163840, "The exponent field is not yet the power: take the bias from it."),
        Mistake(-2.5, "That would need a bias of 16. In float16 it is 15."),
    ],
)

WHICH_ARE_NAN = Predict(
    "which_are_nan",
    minutes=2,
    choices=["1 / 0", "0 / 0", "inf + inf", "inf - inf", "inf / inf", "0 / inf"],
    answer={"0 / 0", "inf - inf", "inf / inf"},
    hints=["Read inf as some huge number and 0 as some tiny one. Does it matter which ones you choose?"],
    reasoning=(
        "Tiny over tiny, huge less huge and huge over huge could each come to anything, so they are NaN. "
        "The others can go only one way: `1 / 0` and `inf + inf` are Inf, and `0 / inf` is 0."
    ),
    mistakes=[
        Mistake(
            {"1 / 0", "0 / 0", "inf - inf", "inf / inf"}, "One over something tiny is huge, for certain."
        ),
        Mistake({"0 / 0", "inf / inf"}, "Those two are NaN, and so is one that is not a division."),
        Mistake({"0 / 0", "inf - inf"}, "Those two are NaN. Do two infinities have to be the same size?"),
    ],
)


def round_away(x: Floats) -> Any:
    whole = np.trunc(x)
    return whole + np.sign(x) * (np.abs(x - whole) >= 0.5)


def _add_a_half(x: Floats) -> Any:
    return np.trunc(x + np.copysign(np.float32(0.5), x))


def _near_ties(rng: np.random.Generator) -> Iterator[Floats]:
    ties = np.arange(-4, 4, dtype=np.float32) + 0.5
    yield from (ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties))
    yield rng.uniform(-127, 127, 32).astype(np.float32)
    yield np.array([0, -0.0, 1e-30, 127, -127, 4194302.5, 8388609, -8388611, 1e30], np.float32)


ROUND_AWAY = FindTheBug(
    "round_away",
    minutes=8,
    answer=round_away,
    starter=_add_a_half,
    cases=_near_ties,
    block=1,
    hints=[
        "Work the failing input through by hand, then let NumPy do the addition alone. Do you agree?",
        "The sum is itself rounded to float32, before `np.trunc` sees it.",
        "`x - np.trunc(x)` is always exact. Decide from that, or do the addition with more bits.",
    ],
    reasoning=(
        "0.49999997 + 0.5 falls between two float32 values and is rounded up to 1, so the value is rounded "
        "twice. The same happens to odd numbers above 2^23. Splitting off the fraction loses nothing, and "
        "adding in float64 would do as well."
    ),
    mistakes=[
        Mistake(
            np.rint, "That sends ties to the even neighbour, as `np.round` does. They must go away from zero."
        ),
        Mistake(
            lambda x: np.floor(x.astype(np.float64) + 0.5),
            "The sum is exact now, but negative ties go up, towards zero.",
        ),
        Mistake(
            lambda x: np.floor(x + 0.5), "`floor` sends negative ties towards zero, and the sum still rounds."
        ),
        Mistake(
            lambda x: round_away(x).astype(np.int64),
            "Your rounding is right, but the largest floats fit no integer type. Return floats.",
        ),
    ],
)


def magic_round(x: Floats) -> Any:
    pattern = (x + np.float32(1.5 * 2**23)).view(np.int32)
    return (pattern & (2**23 - 1)) - 2**22


def _fraction_of(total: Any) -> Any:
    return total.view(f"i{total.itemsize}") & (2**23 - 1)


def _any_floats(rng: np.random.Generator) -> Iterator[Floats]:
    yield np.array([0.4, 2.6, 31.2], np.float32)
    yield np.arange(-3, 3, dtype=np.float32) + 0.5
    yield np.array([0, -0.0, 1e-30, 0.49999997, 4194303, -4194303], np.float32)
    yield rng.uniform(-128, 128, 16).astype(np.float32)
    yield np.array([*rng.uniform(5e6, 1e9, 14), -1e7, np.inf, -np.inf], np.float32)


ROUNDING_TRICK = Implement(
    "rounding_trick",
    minutes=10,
    answer=magic_round,
    cases=_any_floats,
    block=1,
    hints=[
        "`.view(np.int32)` reads a float32 array's bits as integers. `.astype` would convert the values.",
        "`pattern & (2**23 - 1)` keeps the 23 fraction bits.",
        "Try x = 0. Whatever the fraction holds then is what you have to subtract.",
    ],
    reasoning=(
        "The sum lies where floats are 1 apart, so the addition rounds it, and its fraction counts the units "
        "above 2^23. The magic number accounts for 2^22 of those, and the rest is the rounded x."
    ),
    mistakes=[
        Mistake(
            lambda x: np.rint(x).astype(np.int32),
            "That is ordinary rounding. It agrees with the trick until the input is too large: use the bits.",
        ),
        Mistake(
            lambda x: x + np.float32(1.5 * 2**23) - np.float32(1.5 * 2**23),
            "Taking the magic number off again does round, but only the bits give "
            "what ggml gives for huge input.",
        ),
        Mistake(
            lambda x: _fraction_of(x + np.float32(1.5 * 2**23)),
            "Each result is 2^22 too large: the magic number's own fraction is still in it.",
        ),
        Mistake(
            lambda x: _fraction_of(x + np.float64(1.5 * 2**23)) - 2**22,
            "Your sum is a float64, which has room for the decimals and so does not round. Keep to float32.",
        ),
        Mistake(
            lambda x: _fraction_of(x + np.float32(2**23)),
            "With 2^23 as the magic number, a negative input drops the sum to where floats are 0.5 apart.",
        ),
        Mistake(
            lambda x: magic_round(x).astype(np.uint32),
            "Your integers are unsigned, so a negative result wraps round. View the bits as int32.",
        ),
        Mistake(
            lambda x: (x + np.float32(1.5 * 2**23)).view(np.int32) - 0x4B400000,
            "You keep the sign and exponent too, which shows once they change. Keep only the low 23 bits.",
        ),
    ],
)
