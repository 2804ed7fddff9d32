"""Lesson 08's exercises: predicates, loops that fit any vector length, and a test that proves too little."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake, Predict
from qlab.exercises.kernel_checks import as_a_kernel, briefly
from qlab.floats import Floats
from qlab.kernels.suspects import allowed_error, exact_product
from qlab.simd import VECTOR_LENGTHS, Machine, Pointer, Row, Scalar, sve
from qlab.simd.memory import point_to

PREDICATED_LANES = Predict(
    "predicated_lanes",
    minutes=3,
    answer=(0x0A, 0xA7),
    hints=["Lane k is active while 27 + k < 32.", "What does the ending `_m` do to an inactive lane?"],
    reasoning="Lanes 0 to 4 are active, so lane 4 becomes 0x0A. Lane 5 is not, and `_m` leaves it at 0xA7.",
    mistakes=[
        Mistake((0x0A, 0), "That is what `_z` would do. This intrinsic ends in `_m`."),
        Mistake((0x0A, 0x0A), "One of these lanes is inactive: 27 + k has to be less than 32."),
        Mistake((0xA7, 0xA7), "The active lanes start at lane 0, not at lane 27."),
    ],
)


def add_bytes(p: Pointer, count: int) -> Any:
    total = 0
    for j in range(0, count, sve.svcntb()):
        pg = sve.svwhilelt_b8(j, count)
        total += sve.svaddv_s8(pg, sve.svld1_s8(pg, p + j))
    return total


def _adder(fault: str) -> Callable[[Pointer, int], Any]:
    def faulty(p: Pointer, count: int) -> Any:
        total = 0
        for j in range(0, count, {"stride": 32, "short stride": 16, "once": 999}.get(fault) or sve.svcntb()):
            pg = sve.svptrue_b8() if fault == "all on" else sve.svwhilelt_b8(j, count)
            total += sve.svaddv_s8(pg, sve.svld1_s8(pg, p if fault == "stalled" else p + j))
        return total

    return faulty


def _byte_runs(rng: np.random.Generator) -> Iterator[Any]:
    for vl in VECTOR_LENGTHS:
        yield from ((rng.integers(-128, 128, count, np.int8), vl) for count in (5, 40, vl // 8, 300))


def _run_adder(function: Callable[[Pointer, int], Any], values: Any, vl: int) -> Any:
    with briefly():
        total = Machine(vl).run(function, point_to(values, values.dtype), len(values), most_steps=20_000)
    return total.lanes[0] if isinstance(total, Scalar) else total


ADD_BYTES = Implement(
    "add_bytes",
    minutes=8,
    answer=add_bytes,
    cases=_byte_runs,
    run=_run_adder,
    block=1,
    hints=[
        "Let `j` run from 0 to `count` in steps of `sve.svcntb()`.",
        "Make a fresh predicate from `j` and `count` in each pass, and use it for the load and for the sum.",
    ],
    reasoning="The step comes from the machine, and the predicate switches off whatever lies beyond the end. "
    "So the last, partial register needs no code of its own.",
    mistakes=[
        Mistake(_adder("once"), "Only one register's worth is added. The rest needs a loop."),
        Mistake(
            _adder("stride"), "A step of 32 bytes suits only 256 bits. Ask `svcntb` how many a pass takes."
        ),
        Mistake(
            _adder("short stride"),
            "A step of 16 bytes suits only 128 bits. A longer register takes more, so they are added twice.",
        ),
        Mistake(
            _adder("stalled"), "The predicate moves on, but every pass loads from the start of the array."
        ),
        Mistake(_adder("all on"), "With every lane on, the last load runs past the end of the array."),
    ],
)


def cancelling_halves() -> tuple[Floats, Floats]:
    w, a = np.ones((2, 2, 32), np.float32)
    w[:, 24:] = -1
    return w.ravel(), a.ravel()


def _fools_the_test(rows: tuple[Floats, Floats]) -> str | None:
    w, a = (qlab.quantize(row, "Q8_0") for row in rows)
    if not (w.dequantize().all() and a.dequantize().all()):
        return "A weight or an activation is zero once it is quantized."
    right, allowed = exact_product(w, a), allowed_error(w, a)
    if abs(right) <= 100 * allowed:
        return "The dot product is zero, or next to it, so a kernel that did nothing would pass too."
    found = qlab.dot(w, a, "sve256", vl=128, check=False)
    if abs(found - right) > allowed:
        return f"The test catches it: at 128 bits `sve256` gives {found:.6g}, where {right:.6g} is right."
    return None


LUCKY_ROWS = BreakIt(
    "lucky_rows",
    minutes=6,
    answer=cancelling_halves,
    judge=_fools_the_test,
    hints=["Which products does the kernel miss at 128 bits?", "They cannot be zero, but their sum can."],
    reasoning="At 128 bits the kernel skips products 16 to 31 of each block. Where those cancel, it is "
    "right by luck. Regular test data cancels far more often than random data does.",
)


def port_of_sve256(n: int, x: Row, y: Row) -> Any:
    everything = sve.svptrue_b8()
    front = sve.svptrue_pat_b8(sve.SV_VL16)
    back = sve.svnot_b_z(everything, front)
    acc = sve.svdup_n_f32(0.0)
    for i in range(n):
        codes = sve.svld1rq_u8(everything, x[i].qs)
        codes = sve.svand_n_u8_m(front, codes, 0x0F)
        codes = sve.svlsr_n_u8_m(back, codes, 4)
        w = sve.svsub_n_s8_x(everything, sve.svreinterpret_s8_u8(codes), 8)
        sums = sve.svdot_s32(sve.svdup_n_s32(0), w, sve.svld1_s8(everything, y[i].qs))
        acc = sve.svmla_n_f32_x(everything, acc, sve.svcvt_f32_s32_x(everything, sums), x[i].d * y[i].d)
    return sve.svaddv_f32(everything, acc)


def _kernel(block_sums: Callable[..., Any]) -> Callable[[int, Row, Row], Any]:
    """A whole kernel, from its way to get a block's integer sums."""

    def faulty(n: int, x: Row, y: Row) -> Any:
        pg, acc = sve.svptrue_b8(), sve.svdup_n_f32(0.0)
        for i in range(n):
            sums = sve.svcvt_f32_s32_x(pg, block_sums(x[i].qs, y[i].qs))
            acc = sve.svmla_n_f32_x(pg, acc, sums, x[i].d * y[i].d)
        return sve.svaddv_f32(pg, acc)

    return faulty


def _one_register(masked: str, shifted: str, pattern: int = sve.SV_ALL) -> Callable[[int, Row, Row], Any]:
    """The 256-bit kernel, with the front or the back half masked and shifted."""

    def block_sums(x: Pointer, y: Pointer) -> Any:
        pg, front = sve.svptrue_pat_b8(pattern), sve.svptrue_pat_b8(sve.SV_VL16)
        half = {"front": front, "back": sve.svnot_b_z(pg, front)}
        codes = sve.svlsr_n_u8_m(half[shifted], sve.svand_n_u8_m(half[masked], sve.svld1rq_u8(pg, x), 15), 4)
        w = sve.svsub_n_s8_z(pg, sve.svreinterpret_s8_u8(codes), 8)
        return sve.svdot_s32(sve.svdup_n_s32(0), w, sve.svld1_s8(pg, y))

    return _kernel(block_sums)


PLAUSIBLE_LEVELS = FindTheBug(
    "plausible_levels",
    minutes=6,
    starter=_one_register("back", "front"),
    answer=port_of_sve256,
    **as_a_kernel("Q4_0", "sve", lengths=[256], explain=False),
    hints=[
        "Which weights meet activations 0 to 3?",
        "Weights 0 to 15 are the low nibbles. Which lanes keep those?",
    ],
    reasoning="The two predicates were swapped, so the register held weights 16 to 31 and then 0 to 15. "
    "Every level was valid, and every one met the wrong activation.",
    mistakes=[
        Mistake(
            _one_register("front", "front"), "Mask and shift now both hit the front half, and miss the back."
        ),
        Mistake(
            _one_register("back", "back"), "Mask and shift now both hit the back half, and miss the front."
        ),
    ],
)


def any_length_q4_0(n: int, x: Row, y: Row) -> Any:
    everything = sve.svptrue_b8()
    pg = sve.svwhilelt_b8(0, 16)  # every legal register holds the 16 packed bytes
    acc = sve.svdup_n_f32(0.0)
    for i in range(n):
        packed = sve.svld1_u8(pg, x[i].qs)
        low, high = sve.svand_n_u8_z(pg, packed, 0x0F), sve.svlsr_n_u8_z(pg, packed, 4)
        sums = sve.svdup_n_s32(0)
        for codes, j in (low, 0), (high, 16):
            w = sve.svsub_n_s8_z(pg, sve.svreinterpret_s8_u8(codes), 8)
            sums = sve.svdot_s32(sums, w, sve.svld1_s8(pg, y[i].qs + j))
        acc = sve.svmla_n_f32_x(everything, acc, sve.svcvt_f32_s32_x(everything, sums), x[i].d * y[i].d)
    return sve.svaddv_f32(everything, acc)


def _two_registers(offset: int = 8, starts: tuple[int, ...] = (0, 16), lanes: int = 16) -> Callable[..., Any]:
    """The solution, with another offset, activations from other places, or more lanes switched on."""

    def block_sums(x: Pointer, y: Pointer) -> Any:
        pg, sums = sve.svwhilelt_b8(0, lanes), sve.svdup_n_s32(0)
        for shift, start in zip((0, 4), starts, strict=False):
            codes = sve.svand_n_u8_z(pg, sve.svlsr_n_u8_z(pg, sve.svld1_u8(pg, x), shift), 15)
            w = sve.svsub_n_s8_z(pg, sve.svreinterpret_s8_u8(codes), offset)
            sums = sve.svdot_s32(sums, w, sve.svld1_s8(pg, y + start))
        return sums

    return _kernel(block_sums)


SVE_KERNEL = Implement(
    "sve_kernel",
    minutes=30,
    answer=any_length_q4_0,
    **as_a_kernel("Q4_0", "sve"),
    hints=[
        "The trick of two copies needs 32 lanes, and 128 bits has 16. How did NEON manage?",
        "A block has only 16 packed bytes, and they fit every legal register. One predicate covers them.",
        "Low nibbles meet the activations at `qs`, and high ones those at `qs + 16`. Load both under that "
        "predicate, and use the `_z` forms so that the other lanes stay zero.",
    ],
    reasoning="Sixteen active lanes exist at every length, and inactive lanes load as zero, so they add "
    "nothing. This is right everywhere, but gains nothing from a longer register. That is why ggml branches "
    "on the length.",
    mistakes=[
        Mistake(
            _two_registers(offset=0), "The codes reach the dot product without losing their offset of 8."
        ),
        Mistake(
            _two_registers(starts=(0,)), "Only the low nibbles are used. Weights 16 to 31 are the high ones."
        ),
        Mistake(_two_registers(starts=(0, 0)), "The high nibbles need the activations from `qs + 16`."),
        Mistake(
            _two_registers(starts=(16, 0)), "The halves are crossed: the low nibbles are weights 0 to 15."
        ),
        Mistake(
            _two_registers(lanes=32), "The 32 codes take only 16 bytes, so loading more leaves the block."
        ),
        Mistake(
            _one_register("front", "back"), "This takes one whole register for a block, as `sve256` does."
        ),
        Mistake(
            _one_register("front", "back", sve.SV_VL32),
            "`SV_VL32` switches on no lane at all in a register that has fewer than 32.",
        ),
    ],
)
