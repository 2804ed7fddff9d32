"""Exercises for 02 · Blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake, Predict
from qlab.floats import Floats


def q8_0_bytes(d: Any, codes: Any) -> bytes:
    return np.float16(d).tobytes() + bytes(codes.astype(np.int8))


def stretch(x: Floats, d: Any) -> Any:
    return x * (1 / d if d else np.float32(0))


def ties_away(values: Any) -> Any:
    return np.trunc(values.astype(np.float64) + np.copysign(0.5, values))


def encode_q8_0(x: Floats) -> bytes:
    d = np.abs(x).max() / 127
    return q8_0_bytes(d, ties_away(stretch(x, d)))


def _q8_0_with(x: Floats, peak: Any = None, rounding: Any = ties_away, stored: Any = np.float32) -> bytes:
    d = np.float32(stored((np.abs(x).max() if peak is None else peak) / 127))
    return q8_0_bytes(d, rounding(stretch(x, d)))


def _blocks(rng: np.random.Generator, peak: int) -> Iterator[Floats]:
    """Ties come only where d is a power of two, so that dividing by d and multiplying by 1/d agree."""
    ties = np.r_[peak, np.arange(-15, 16) / 2]
    spreads = (rng.normal(0, spread, 32) for spread in (1, 0.02, 300, 1e-4, 1e-5))
    opposites = np.r_[-peak, peak, np.ones(30)]
    for block in (*spreads, ties, -ties / 4, opposites, -opposites, -rng.random(32), np.zeros(32)):
        yield block.astype(np.float32)


Q8_0_ENCODER = Implement(
    "q8_0_encoder",
    minutes=12,
    answer=encode_q8_0,
    cases=lambda rng: [*_blocks(rng, 127), np.r_[127, 0.49999997, np.zeros(30)].astype(np.float32)],
    hints=[
        "`np.float16(d).tobytes()` gives two bytes, "
        "`codes.astype(np.int8).tobytes()` the rest, and `+` joins them.",
        "Lesson 01's `round_away` has the right rule for ties.",
    ],
    reasoning=(
        "The largest magnitude sets d, so no code can pass 127 and nothing needs clamping. Codes are chosen "
        "with the float32 d, which is rounded to float16 only to be stored."
    ),
    mistakes=[
        Mistake(
            lambda x: _q8_0_with(x, rounding=np.rint), "Your ties go to the even code, as with `np.round`."
        ),
        Mistake(
            lambda x: _q8_0_with(x, rounding=np.trunc), "A cast to int8 drops the fraction. Round first."
        ),
        Mistake(
            lambda x: _q8_0_with(x, rounding=lambda v: np.floor(v + 0.5)),
            "Your ties all go up. Negative ones should go down, away from zero.",
        ),
        Mistake(
            lambda x: _q8_0_with(x, rounding=lambda v: np.trunc(v + np.copysign(np.float32(0.5), v))),
            "Adding a half in float32 rounds twice, as in lesson 01. Add it in float64.",
        ),
        Mistake(
            lambda x: _q8_0_with(x, peak=x.max()), "The largest value is not always the largest magnitude."
        ),
        Mistake(
            lambda x: _q8_0_with(x, stored=np.float16),
            "You chose the codes with the float16 d. ggml chooses them before it rounds d.",
        ),
    ],
)


def _a_tie() -> Any:
    return np.r_[127, 2.5, np.zeros(30)].astype(np.float32)


def _why_the_same(x: Floats) -> str | None:
    codes, stretched = qlab.quantize(x, "Q8_0").codes(), stretch(x, np.abs(x).max() / 127)
    if not np.isfinite(stretched).all():
        return (
            "These weights are so small that 1/d overflows, and C defines no codes for them. Use larger ones."
        )
    if (np.round(stretched) != codes).any():
        return None
    if (ties := stretched[np.abs(stretched) % 1 == 0.5]).size:
        return f"You have a tie, at {ties[0]:g} steps, but both rules send that one to {np.round(ties[0]):g}."
    return "Both rules give the same 32 codes: no weight lies exactly halfway between two of them."


TWO_ROUNDINGS = BreakIt(
    "two_roundings",
    minutes=5,
    answer=_a_tie,
    judge=_why_the_same,
    picture=lambda x: qlab.quantize(x, "Q8_0"),
    hints=["The rules differ only on ties.", "Choose the largest weight so that d is exactly 1."],
    reasoning="A peak of 127 makes d = 1, so 2.5 is a tie. ggml stores 3, and `np.round` gives the even 2.",
)

Q4_0_CODE = Predict(
    "q4_0_code",
    minutes=3,
    answer=10,
    hints=["Work out d first, and keep its sign.", "Divide the weight by d, then add the code of zero."],
    reasoning=(
        "d = 4 / −8 = −0.5, so −1 is +2 steps, and its code is 2 + 8 = 10. A negative d mirrors the codes."
    ),
    mistakes=[
        Mistake(6, "That is the code if d is +0.5. Which level does the peak go to?"),
        Mistake(2, "That is the level. The stored code is never negative, so something is added to it."),
        Mistake(-2, "Check the sign of d, and remember that codes run from 0 to 15."),
    ],
)


def pack_nibbles(codes: Any) -> Any:
    return codes[:16] | (codes[16:] << 4)


def _codes(rng: np.random.Generator) -> Iterator[Any]:
    yield from rng.integers(0, 16, (3, 32), np.uint8)
    yield from (np.full(32, code, np.uint8) for code in (0, 15))


NIBBLE_PACKING = Implement(
    "nibble_packing",
    minutes=4,
    answer=pack_nibbles,
    cases=_codes,
    hints=[
        "`a << 4` moves a code into the high nibble, and `|` joins two nibbles.",
        "Two slices are enough.",
    ],
    reasoning="The first half of the block fills the low nibbles, and the second half the high ones.",
    mistakes=[
        Mistake(lambda c: c[0::2] | (c[1::2] << 4), "You paired code j with j + 1. Its partner is j + 16."),
        Mistake(lambda c: c[16:] | (c[:16] << 4), "The pairs are right, but their nibbles are swapped."),
        Mistake(lambda c: c[:16] + c[16:] << 4, "In Python `a + b << 4` means `(a + b) << 4`. Add brackets."),
    ],
)


def q4_0_bytes(d: Any, codes: Any) -> bytes:
    return np.float16(d).tobytes() + bytes(pack_nibbles(codes.astype(np.uint8)))


def peak_of(x: Floats) -> Any:
    return x[np.abs(x).argmax()]


def q4_0_codes(stretched: Any) -> Any:
    return np.minimum(15, np.trunc(stretched + 8.5))


def encode_q4_0(x: Floats) -> bytes:
    d = peak_of(x) / -8
    return q4_0_bytes(d, q4_0_codes(stretch(x, d)))


def _q4_0_with(x: Floats, peak: Any = peak_of, codes: Any = q4_0_codes, stretch: Any = stretch) -> bytes:
    d = peak(x) / -8
    return q4_0_bytes(d, codes(stretch(x, d)))


Q4_0_ENCODER = Implement(
    "q4_0_encoder",
    minutes=15,
    answer=encode_q4_0,
    cases=lambda rng: _blocks(rng, 8),
    hints=[
        "`np.abs(x).argmax()` finds where the peak is, and takes the first on a tie.",
        "Adding 8.5 and dropping the fraction rounds and adds the 8 in one go.",
        "In a block of zeros use 0 in place of 1/d, and carry on as usual.",
    ],
    reasoning=(
        "Dividing the signed peak by −8 gives it level −8 exactly. "
        "Only a weight near the opposite of the peak "
        "can reach code 16, hence the clamp. "
        "Zeros get d = −0 and code 8, so their bytes are 00 80 88 88 and so on."
    ),
    mistakes=[
        Mistake(
            lambda x: _q4_0_with(x, peak=lambda x: np.abs(x).max()),
            "The peak has lost its sign, so your d is never positive.",
        ),
        Mistake(
            lambda x: _q4_0_with(x, peak=lambda x: -np.abs(x).max()),
            "A positive peak needs a negative d.",
        ),
        Mistake(
            lambda x: _q4_0_with(x, codes=lambda v: np.trunc(v + 8.5)),
            "A weight opposite the peak gets code 16, which does not fit a nibble. Clamp it.",
        ),
        Mistake(
            lambda x: _q4_0_with(x, codes=lambda v: np.minimum(15, np.rint(v) + 8)),
            "Your ties go to the even code, as with `np.round`. In Q4_0 they go up.",
        ),
        Mistake(
            lambda x: _q4_0_with(x, stretch=lambda x, d: x * (1 / d)),
            "In a block of zeros you divide by d = 0, and the codes come from NaN. They should all be 8.",
        ),
    ],
)


def decode_q4_0(raw: Any) -> Any:
    d, qs = raw[:2].view(np.float16).astype(np.float32), raw[2:]
    codes = np.concatenate([qs & 15, qs >> 4])
    return d * (codes.astype(np.float32) - 8)


def _reordered(raw: Any, order: Any) -> Any:
    return decode_q4_0(raw)[np.ravel(order)]


_HALVES = np.arange(32).reshape(2, 16)


def _q4_0_blocks(rng: np.random.Generator) -> Iterator[Any]:
    """In the first, d is 1, so that a counterexample is in whole numbers."""
    for x in (np.arange(32) % 15 - 8, *_blocks(rng, 8)):
        yield qlab.quantize(x, "Q4_0").blocks.view(np.uint8)


SHUFFLED_DECODER = FindTheBug(
    "shuffled_decoder",
    minutes=6,
    answer=decode_q4_0,
    starter=lambda raw: _reordered(raw, _HALVES.T),
    cases=_q4_0_blocks,
    valid=lambda raw: abs(raw[:2].view(np.float16)[0]) >= 0.25,
    hints=["Sort your result and the right one. What does that tell you?", "Which two weights share byte 0?"],
    reasoning=(
        "The port took the two nibbles of a byte for neighbours. They are weights j and j + 16. Every value "
        "was right and only the order was wrong, which no sum, histogram or constant block can reveal."
    ),
    mistakes=[
        Mistake(lambda raw: _reordered(raw, _HALVES[::-1].T), "Swapping the nibbles leaves them neighbours."),
        Mistake(lambda raw: _reordered(raw, _HALVES[::-1]), "Nearly: the low nibbles are the first half."),
        Mistake(
            lambda raw: raw[:2].view(np.float16).astype(np.float32) * (np.r_[raw[2:] & 15, raw[2:] >> 4] - 8),
            "The order is right now, but your codes are uint8, so subtracting 8 wraps round.",
        ),
        Mistake(
            lambda raw: decode_q4_0(raw).astype(np.float16),
            "The order is right now, but your products are rounded to float16. Widen d first.",
        ),
    ],
)
