"""Exercises for 03 · Super-blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises import BreakIt, Implement, Mistake, Predict
from qlab.floats import Floats

SUB_BLOCK_COUNT = Predict(
    "sub_block_count",
    minutes=3,
    answer=32,
    hints=["The scale of largest magnitude, with its sign, gets the count −128. What is d then?"],
    reasoning="The peak scale is −0.02, so d = −0.02 / −128 is positive, and 0.005 / d = 32.",
    mistakes=[
        Mistake(-32, "The size is right. The two scales have opposite signs, and so must their counts."),
        Mistake(-64, "The peak is the scale of largest magnitude, even if it is negative."),
        Mistake(8, "Codes reach 32, but a count has a whole byte."),
    ],
)


def _loud_neighbour() -> Any:
    return np.r_[100, np.full(255, 0.1)].astype(np.float32)


def _why_none_is_lost(x: Floats) -> str | None:
    if (smallest := np.abs(x).min()) < np.float32(0.01):
        return f"Every weight must be at least 0.01 in magnitude, and one of yours is {smallest:.3g}."
    tensor = qlab.quantize(x, "Q6_K")
    if not tensor.dequantize().reshape(16, 16).any(axis=1).all():
        return None
    count = np.abs(tensor.blocks["scales"].astype(int)).min()
    return f"Every sub-block keeps a weight. The count nearest to zero has magnitude {count}."


SILENCED_SUB_BLOCK = BreakIt(
    "silenced_sub_block",
    minutes=6,
    answer=_loud_neighbour,
    judge=_why_none_is_lost,
    picture=lambda x: qlab.quantize(x, "Q6_K"),
    hints=[
        "What does a sub-block decode to if its count is 0?",
        "The weight to change is in another sub-block.",
    ],
    reasoning=(
        "Counts are rounded, and the largest is 128. "
        "So a sub-block whose scale is under 1/256 of the largest "
        "gets count 0, and all its weights are lost. One outlier does that to all fifteen neighbours."
    ),
)


def six_bit_codes(raw: Any) -> Any:
    ql, qh = raw[:128].reshape(2, 1, 64), raw[128:192].reshape(2, 1, 32)
    low = ql >> np.array([[0], [4]]) & 15  # (half, nibble, 64)
    high = qh >> np.array([[0], [2], [4], [6]]) & 3  # (half, pair of bits, 32)
    return low.reshape(256) | high.reshape(256) << 4


def steps_of(raw: Any, count_type: Any = np.int8) -> Any:
    d = raw[208:].view(np.float16).astype(np.float32)
    return np.repeat(d * raw[192:208].view(count_type), 16)


def decode_q6_k(raw: Any) -> Any:
    return steps_of(raw) * (six_bit_codes(raw) - 32)


def _with_ql_in_order(raw: Any, *shape: int) -> Any:
    """Decode as if each run of shape[-1] bytes held its low nibbles' weights, then its high nibbles'."""
    low = raw[:128].reshape(shape) >> np.array([[0], [4]]) & 15
    return steps_of(raw) * ((six_bit_codes(raw) & 48 | low.reshape(256)) - 32)


def _super_blocks(rng: np.random.Generator) -> Iterator[Any]:
    uneven = rng.normal(size=256) * rng.random(16).repeat(16)
    for x in (rng.normal(size=256), uneven, uneven / 100, np.linspace(-1, 1, 256), np.zeros(256)):
        yield qlab.quantize(x, "Q6_K").blocks.view(np.uint8)


Q6_K_DECODER = Implement(
    "q6_k_decoder",
    minutes=25,
    answer=decode_q6_k,
    cases=_super_blocks,
    tolerance=1e-6,
    hints=[
        "Start with a plain loop over i, and cut `raw` into its four fields first.",
        "`half, j = divmod(i, 128)`. The low bits are in `ql[64 * half + j % "
        "64]`, shifted by `4 * (j // 64)`.",
        "The high bits are in `qh[32 * half + j % 32]`, shifted by `2 * (j // 32)`. "
        "Use `int()` before you subtract.",
    ],
    reasoning=(
        "Each half of the super-block is laid out alone. "
        "Shifting its 64 bytes of ql by 0 and 4, and its 32 bytes "
        "of qh by 0, 2, 4 and 6, gives both parts of 128 codes in order. The counts are signed."
    ),
    mistakes=[
        Mistake(
            lambda raw: steps_of(raw, np.uint8) * (six_bit_codes(raw) - 32),
            "You read the counts as unsigned. View those bytes as int8.",
        ),
        Mistake(lambda raw: steps_of(raw) * six_bit_codes(raw), "Code 32 stands for zero: subtract it."),
        Mistake(
            lambda raw: steps_of(raw) * ((six_bit_codes(raw) - 32) % 256),
            "Your codes are uint8, so subtracting 32 wraps round. Widen them first.",
        ),
        Mistake(
            lambda raw: steps_of(raw).astype(np.float16) * (six_bit_codes(raw) - 32).astype(np.int8),
            "Your products are rounded to float16. Widen d to float32 before you multiply.",
        ),
        Mistake(
            lambda raw: _with_ql_in_order(raw, 1, 1, 128),
            "You pair weight j with j + 128 in ql. Each half of the super-block has its own 64 bytes.",
        ),
        Mistake(
            lambda raw: _with_ql_in_order(raw, 128, 1, 1),
            "You pair weight j with j + 1 in ql. Its partner is j + 64.",
        ),
    ],
)
