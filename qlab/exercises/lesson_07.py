"""Lesson 07's exercises: a lane of SDOT, a NEON kernel, nibbles, two faulty kernels, and rounding."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import qlab
from qlab.errors import QlabError
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake, Predict
from qlab.exercises.kernel_checks import as_a_kernel
from qlab.floats import Floats
from qlab.kernels import odd_block
from qlab.kernels.with_neon import load_halves
from qlab.simd import Row, Vector, neon
from qlab.views.svg import notice

SDOT_LANE = Predict(
    "sdot_lane",
    minutes=2,
    answer=49,
    hints=["Lane 0 takes bytes 0 to 3. Which does lane 2 take?", "The products are added to what `c` holds."],
    reasoning="Lane 2 takes bytes 8 to 11, and starts from 30: 30 + 8×1 + 9×(−1) + 10×2 + 11×0 = 49.",
    mistakes=[
        Mistake(19, "Those are the right products, but the lane does not start from zero."),
        Mistake(31, "That is the second lane. Lanes are counted from 0."),
        Mistake(94, "A lane takes four neighbouring bytes, not every fourth byte."),
        Mistake(34, "A 32-bit lane lies over four bytes, and gains four products, not one."),
    ],
)


def dot_q8_0(n: int, x: Row, y: Row) -> Any:
    acc = neon.vdupq_n_f32(0.0)
    for i in range(n):
        sums = neon.vdupq_n_s32(0)
        for j in (0, 16):
            sums = neon.vdotq_s32(sums, neon.vld1q_s8(x[i].qs + j), neon.vld1q_s8(y[i].qs + j))
        acc = neon.vmlaq_n_f32(acc, neon.vcvtq_f32_s32(sums), x[i].d * y[i].d)
    return neon.vaddvq_f32(acc)


def _kernel(fault: str, load: Callable[..., Any] = load_halves) -> Callable[[int, Row, Row], Any]:
    """A kernel for either format, with one named fault, or a faulty way to load the weights."""

    def faulty(n: int, x: Row, y: Row) -> Any:
        acc, sums = neon.vdupq_n_f32(0.0), neon.vdupq_n_s32(0)
        for i in range(n):
            w, a = load(x[i]), load_halves(y[i])
            sums = neon.vdotq_s32(sums if fault == "stale sums" else neon.vdupq_n_s32(0), w[0], a[0])
            if fault != "one half":
                sums = neon.vdotq_s32(sums, w[fault != "same half"], a[fault != "same half"])
            scale = x[i].d if fault == "one scale" else x[i].d * y[i].d
            start = neon.vdupq_n_f32(0.0) if fault == "last block" else acc
            acc = neon.vmlaq_n_f32(start, neon.vcvtq_f32_s32(sums), scale)
        return neon.vaddvq_f32(neon.vdupq_n_f32(0.0) if fault == "discarded" else acc)

    return faulty


NEON_KERNEL = Implement(
    "neon_kernel",
    minutes=20,
    answer=dot_q8_0,
    **as_a_kernel("Q8_0"),
    hints=[
        "Keep one float32 register of running totals, from before the loop until after it.",
        "For each block: start four int32 lanes at zero, and call `vdotq_s32` once for each half.",
        "Convert those lanes to float32, then add them to the totals times `x[i].d * y[i].d`.",
    ],
    reasoning="Integer sums can be added only while they share a scale, so they start afresh in each block. "
    "The float totals can run along the whole row, so the sum across lanes is needed just once.",
    mistakes=[
        Mistake(
            _kernel("one half"), "A register holds 16 codes, and a block has 32. The rest are at `qs + 16`."
        ),
        Mistake(_kernel("same half"), "The first 16 codes are multiplied twice, and the other 16 never."),
        Mistake(_kernel("one scale"), "The activations are quantized too, and have a scale of their own."),
        Mistake(
            _kernel("stale sums"), "One block's integer sums carry into the next, which has another scale."
        ),
        Mistake(
            _kernel("discarded"),
            "The result is always 0. An intrinsic changes no operand, so keep what it returns: `acc = ...`.",
        ),
        Mistake(_kernel("last block"), "Only the last block counts: each pass replaces the running total."),
    ],
)


def unpack(packed: Vector) -> tuple[Vector, Vector]:
    low = neon.vreinterpretq_s8_u8(neon.vandq_u8(packed, neon.vdupq_n_u8(0x0F)))
    high = neon.vreinterpretq_s8_u8(neon.vshrq_n_u8(packed, 4))
    return neon.vsubq_s8(low, neon.vdupq_n_s8(8)), neon.vsubq_s8(high, neon.vdupq_n_s8(8))


def _moved(low: int, high: int) -> Callable[[Vector], Any]:
    """Unpacks to the right levels plus these amounts."""
    return lambda packed: tuple(map(neon.vaddq_s8, unpack(packed), map(neon.vdupq_n_s8, (low, high))))


def _signed_shift(packed: Vector) -> Any:
    high = neon.vshrq_n_s8(neon.vreinterpretq_s8_u8(packed), 4)
    return unpack(packed)[0], neon.vsubq_s8(high, neon.vdupq_n_s8(8))


def _packed_bytes(rng: np.random.Generator) -> Iterator[Any]:
    yield from rng.permutation(256).astype(np.uint8).reshape(16, 16)


def _run_unpack(function: Callable[[Vector], Any], packed: Any) -> Any:
    halves = function(neon.vld1q_u8(packed))
    if halves is None or halves is ...:
        return halves
    if not isinstance(halves, tuple | list) or not all(isinstance(half, Vector) for half in halves):
        raise QlabError("Return two registers, made with intrinsics: `return low, high`.")
    if any(half.type.dtype != np.int8 for half in halves):
        raise QlabError("Levels can be negative, so both registers need signed lanes of 8 bits.")
    return tuple(half.lanes for half in halves)


UNPACK_NIBBLES = Implement(
    "neon_unpack",
    minutes=8,
    answer=unpack,
    cases=_packed_bytes,
    run=_run_unpack,
    hints=[
        "In NumPy it would be `(packed & 15) - 8` and `(packed >> 4) - 8`.",
        "Mask and shift while the lanes are unsigned. Reinterpret them as signed, and subtract last.",
    ],
    reasoning="An unsigned shift brings in zeros, so both halves hold codes from 0 to 15. Those read the "
    "same as signed bytes, and subtracting 8 makes them levels.",
    mistakes=[
        Mistake(_moved(8, 8), "These are the codes, 0 to 15. A level is its code minus 8."),
        Mistake(
            lambda packed: unpack(packed)[::-1],
            "The halves are swapped: weights 0 to 15 are the low nibbles.",
        ),
        Mistake(_signed_shift, "Shifting a signed lane copies its top bit in. Shift before you reinterpret."),
    ],
)


def dot_q4_0(n: int, x: Row, y: Row) -> Any:
    acc = neon.vdupq_n_f32(0.0)
    for i in range(n):
        low, high = unpack(neon.vld1q_u8(x[i].qs))
        sums = neon.vdotq_s32(neon.vdupq_n_s32(0), low, neon.vld1q_s8(y[i].qs))
        sums = neon.vdotq_s32(sums, high, neon.vld1q_s8(y[i].qs + 16))
        acc = neon.vmlaq_n_f32(acc, neon.vcvtq_f32_s32(sums), x[i].d * y[i].d)
    return neon.vaddvq_f32(acc)


def _off_by(low: int, high: int) -> Callable[[int, Row, Row], Any]:
    return _kernel("", lambda block: _moved(low, high)(neon.vld1q_u8(block.qs)))


BALANCED_TESTS = FindTheBug(
    "balanced_tests",
    minutes=5,
    starter=_off_by(8, 8),
    answer=dot_q4_0,
    **as_a_kernel("Q4_0", explain=False),
    hints=[
        "Compare `w` with the lanes that reach `vdotq_s32`. What does a weight of 0 arrive as?",
        "What error would vanish when the activations of each block add up to zero?",
    ],
    reasoning="The kernel multiplied codes, not levels, which adds 8 times the sum of the activations to "
    "each block. Activations that sum to zero hide that completely.",
    mistakes=[
        Mistake(_off_by(0, 8), "The low nibbles are right now. The high ones need the same."),
        Mistake(_off_by(8, 0), "The high nibbles are right now. The low ones need the same."),
        Mistake(_off_by(1, 1), "Every level is one too high: zero is code 8, not code 7."),
    ],
)


def two_a_pass(n: int, x: Row, y: Row) -> Any:
    acc = [neon.vdupq_n_f32(0.0), neon.vdupq_n_f32(0.0)]
    for pair in range(n // 2):
        for k in (0, 1):
            w, a = x[2 * pair + k], y[2 * pair + k]
            (w_low, w_high), (a_low, a_high) = load_halves(w), load_halves(a)
            sums = neon.vdotq_s32(neon.vdotq_s32(neon.vdupq_n_s32(0), w_low, a_low), w_high, a_high)
            acc[k] = neon.vmlaq_n_f32(acc[k], neon.vcvtq_f32_s32(sums), w.d * a.d)
    return odd_block(neon.vaddvq_f32(acc[0]) + neon.vaddvq_f32(acc[1]), n, x, y)


def _always_adds_the_last(n: int, x: Row, y: Row) -> Any:
    return qlab.kernels.portable_loop(dot_q4_0(n - n % 2, x, y), n - 1, n, x, y)


SOME_MODELS_ONLY = FindTheBug(
    "some_models_only",
    minutes=8,
    starter=lambda n, x, y: dot_q4_0(n - n % 2, x, y),
    answer=two_a_pass,
    **as_a_kernel("Q4_0", explain=False),
    hints=[
        "How many blocks are in a row of 768 weights, and in one of 96?",
        "Which blocks does `n // 2` reach?",
    ],
    reasoning="With an odd number of blocks, the last has no partner. ggml hands it to the plain loop, which "
    "`odd_block` stands for here. One more pass for that block alone is just as right.",
    mistakes=[
        Mistake(
            lambda n, x, y: dot_q4_0(n + n % 2, x, y),
            "Rounding the count up reads a block that is not there. The last pass has to stop at one block.",
        ),
        Mistake(_always_adds_the_last, "When `n` is even, the last block is now counted twice."),
    ],
)


def lost_in_the_lanes() -> tuple[Floats, Floats]:
    w, a = np.zeros((2, 128), np.float32)
    w[0], w[2], a[0], a[2] = 10_000, -10_000, 10_000, 10_000
    w[64] = a[64] = 1
    return w, a


def _results(rows: tuple[Floats, Floats]) -> list[float]:
    w, a = (qlab.quantize(row, "Q8_0") for row in rows)
    return [float(qlab.dot(w, a, kernel)) for kernel in ("neon", "neon_dotprod")]


def _disagree(rows: tuple[Floats, Floats]) -> str | None:
    first, second = _results(rows)
    if abs(first - second) > max(abs(first), abs(second)) / 2:
        return None
    return f"The two results {'have the same bits' if first == second else 'differ, but are still close'}."


TWO_RIGHT_ANSWERS = BreakIt(
    "two_right_answers",
    minutes=20,
    answer=lost_in_the_lanes,
    judge=_disagree,
    picture=lambda rows: notice("neon gives {:.9g}, and neon_dotprod {:.9g}.".format(*_results(rows)), "ink"),
    hints=[
        "In float32, (1e8 + 1) − 1e8 is 0, but (1e8 − 1e8) + 1 is 1.",
        "Find two places in a block that share a lane in one kernel and not in the other. Give them huge "
        "products that cancel.",
        "Put a small product in one of those lanes, in another block that goes to the same accumulator.",
    ],
    reasoning="Weights 0 and 2 share a lane under SDOT, so their huge products cancel as integers, and "
    "block 2's small product survives. Without SDOT they are in different lanes, and the small one is "
    "rounded away before they meet.",
)
