"""The pipe model: against recorded llvm-mca figures, and on kernels that learners might write."""

import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlab
from qlab.cost import CORES, kernel_cost
from qlab.cost.cores import Instruction
from qlab.cost.pipes import busiest
from qlab.kernels import KERNELS, kernel, portable_loop
from qlab.kernels.with_neon import load_halves
from qlab.simd import INTRINSICS, neon, scalars, sve
from qlab.simd.intrinsic import Intrinsic
from tests.simd_learner_kernels import any_length, two_rows

# Cycles per block pair, Q4_0 and Q8_0: llvm-mca 19 on llama.cpp's own kernels, built by GCC 12.2 at -O3.
LLVM_MCA = {
    ("neon", "n1"): (11.01, 9.09),
    ("neon", "v1"): (5.76, 4.88),
    ("neon", "v2"): (5.59, 4.88),
    ("neon_dotprod", "n1"): (7.01, 5.01),
    ("neon_dotprod", "v1"): (3.51, 2.67),
    ("neon_dotprod", "v2"): (3.51, 2.67),
    ("sve256", "v1"): (4.76, 3.01),
    ("i8mm", "v1"): (2.26, 1.76),
    ("i8mm", "v2"): (2.25, 1.75),
    ("sve", "v2"): (4.14, 2.76),
}


@pytest.mark.parametrize(("name", "core"), LLVM_MCA)
def test_within_a_tenth_of_llvm_mca(name, core):
    for format, figure in zip(("Q4_0", "Q8_0"), LLVM_MCA[name, core], strict=True):
        cost = kernel_cost(name, format, f"neoverse-{core}")
        assert cost.cycles == pytest.approx(figure, rel=0.1)
        assert cost.right
        totals = {pipe: sum(jobs.values()) for pipe, jobs in cost.loads.items()}
        assert {pipe for pipe in totals if totals[pipe] > cost.cycles - 1e-4} == cost.bottleneck
        assert max(totals.values()) == pytest.approx(cost.cycles)
        micro_ops = sum(count * len(cost.core.micro_ops[each]) for each, count in cost.instructions.items())
        assert sum(totals.values()) == pytest.approx(micro_ops)


def test_cycles_is_a_float_and_takes_any_letter_case():
    found = qlab.cycles("SVE256", "q8_0", core="Neoverse-V1")
    assert type(found) is float
    assert found == qlab.cycles("sve256", "Q8_0") == 3


@pytest.mark.parametrize("core", CORES.values(), ids=CORES)
def test_every_intrinsic_has_a_cost_on_each_core_that_runs_it(core):
    plain_c = [*vars(scalars).values(), *scalars.ON_FLOATS.values(), *scalars.ON_INTEGERS.values()]
    intrinsics = [*INTRINSICS.values(), *(each for each in plain_c if isinstance(each, Intrinsic))]
    intrinsics += [each.when_fused for each in intrinsics if each.when_fused]
    for each in intrinsics:
        if each.returns.kind in ("predicate", "plain"):  # free, since no loaded value can reach one
            assert all(parameter.type.kind in ("predicate", "plain") for parameter in each.parameters)
        elif each.needs <= core.features and each.instructions != (scalars.PORTABLE,):
            assert each.instructions or "reinterpret" in each.name or "vget_" in each.name
            assert all(core.micro_ops[Instruction(each.family, name)] for name in each.instructions)


@given(st.lists(st.frozensets(st.sampled_from("abc"), min_size=1), min_size=1, max_size=6))
def test_the_bound_is_the_best_schedule_rounded_up(micro_ops):
    best = min(max(Counter(choice).values()) for choice in itertools.product(*micro_ops))
    assert best - 1 < busiest(Counter(micro_ops))[0] <= best


def dotprod_with(extra=lambda sums, x, y: sums, unpack=load_halves, step=1):
    """neon_dotprod, with something more in its loop."""

    def mine(n, x, y):
        acc = neon.vdupq_n_f32(0)
        for first in range(0, n, step):
            for i in range(first, first + step):
                sums = neon.vdotq_s32(neon.vdupq_n_s32(0), unpack(x[i])[0], unpack(y[i])[0])
                sums = neon.vdotq_s32(sums, unpack(x[i])[1], unpack(y[i])[1])
                acc = neon.vmlaq_n_f32(acc, neon.vcvtq_f32_s32(extra(sums, x[i], y[i])), x[i].d * y[i].d)
        return neon.vaddvq_f32(acc)

    return mine


@pytest.mark.parametrize("step", [1, 3, 16])
def test_repeated_work_counts_once_however_the_loop_is_unrolled(step):
    assert qlab.cycles(dotprod_with(step=step), "Q4_0") == qlab.cycles("neon_dotprod", "Q4_0")


def test_dead_code_and_constants_are_free():
    def extra(sums, x, y):
        neon.vmulq_s32(sums, sums)
        neon.vaddq_s32(neon.vdupq_n_s32(1), neon.vdupq_n_s32(2))
        return sums

    assert qlab.cycles(dotprod_with(extra), "Q4_0") == 3.5


def test_overwriting_a_value_that_is_still_needed_costs_a_copy():
    def copies(extra):
        return kernel_cost(dotprod_with(extra), "Q8_0").instructions[Instruction("neon", "MOV")]

    def once_more(sums, x, y):
        same_register = neon.vreinterpretq_s32_f32(neon.vreinterpretq_f32_s32(sums))
        return neon.vdotq_s32(same_register, load_halves(x)[0], load_halves(y)[1])

    assert copies(once_more) == 1
    assert copies(lambda sums, x, y: neon.vaddq_s32(once_more(sums, x, y), sums)) == 2


def test_padding_the_shorter_row_does_not_make_the_loop_free():
    def padded(n, x, y):
        total = KERNELS["neon_dotprod"](n, x, y)
        for _ in range(14 * max(96 - n, 0)):
            total *= 1.0
        return total

    assert qlab.cycles(padded, "Q4_0") == pytest.approx(3.5, rel=0.01)


def test_a_tail_in_the_portable_loop_does_not_count():
    def by_threes(n, x, y):
        return portable_loop(dotprod_with(step=3)(n - n % 3, x, y), n - n % 3, n, x, y)

    assert qlab.cycles(by_threes, "Q4_0") == 3.5


def test_loads_can_be_the_bottleneck():
    def hungry(n, x, y):
        sums = neon.vdupq_n_s32(0)
        for i, k in itertools.product(range(n), range(6)):
            sums = neon.vdotq_s32(sums, neon.vld1q_s8(x[i].qs + k), neon.vld1q_s8(y[i].qs + k))
        return neon.vaddvq_s32(sums)

    cost = kernel_cost(hungry, "Q8_0")
    assert (cost.cycles, cost.bottleneck, cost.right) == (4, {"L0", "L1", "L2"}, False)
    assert qlab.cycles(hungry, "Q8_0", "neoverse-n1") == 6


def test_a_tile_is_costed_per_block_pair():
    large = kernel(rows=(1, 16))(two_rows.function)
    assert qlab.cycles(two_rows, "Q4_0") == (8 + 5 / 2) / 4
    assert qlab.cycles(large, "Q4_0") == (8 + 5 / 16) / 4


def test_a_kernel_runs_at_the_cores_vector_length():
    sdot = Instruction("sve", "SDOT")
    assert kernel_cost(any_length, "Q8_0", "neoverse-v1").instructions[sdot] == 1
    assert kernel_cost(any_length, "Q8_0", "neoverse-v2").instructions[sdot] == 2
    undeclared = KERNELS["sve256"].function
    assert "gives wrong results" in str(kernel_cost(undeclared, "Q8_0", "neoverse-v2")._repr_mimebundle_())


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("sve256", "Q4_0", "neoverse-n1"), "neoverse-n1 has no SVE"),
        (("sve", "Q8_0", "neoverse-n1"), "neoverse-n1 has no SVE"),
        (("i8mm", "Q8_0", "neoverse-n1"), "neoverse-n1 has no i8mm"),
        (("sve256", "Q4_0", "neoverse-v2"), "256 bits, but that of neoverse-v2 is 128"),
        (("scalar", "Q4_0"), "no lanes"),
        ((lambda n, x, y: portable_loop(0.0, 0, n, x, y), "Q4_0"), "portable loop"),
        ((lambda n, x, y: 1.0, "Q4_0"), "nothing to cost"),
        ((lambda n, x, y: sve.svld1_s8(1, 2), "Q8_0"), "svld1_s8 needs a predicate"),
        (("neon", "Q6_K"), "Q4_0 or Q8_0"),
        (("neon", None), "Unknown format"),
        ((any_length, "Q4_0"), "in Q8_0"),
        (("avx", "Q4_0"), "Unknown kernel"),
        (("neon", "Q4_0", "m1"), "neoverse-n1, neoverse-v1, neoverse-v2"),
    ],
)
def test_a_refusal_gives_its_reason(arguments, reason):
    with pytest.raises(qlab.QlabError, match=reason):
        qlab.cycles(*arguments)


@pytest.mark.parametrize("name", KERNELS)
def test_no_built_in_kernel_passes_the_capstone(name):
    result = qlab.check("beat_dotprod", KERNELS[name])
    assert result.status == "failed"
    assert {"scalar": "no lanes", "i8mm": "uses SMMLA"}.get(name, "3.18 or fewer") in result.message


def test_the_capstone_takes_other_approaches():
    def cheaper_unpacking(n, x, y):
        acc = neon.vdupq_n_f32(0)
        for i in range(n):
            packed = neon.vreinterpretq_s8_u8(neon.veorq_u8(neon.vld1q_u8(x[i].qs), neon.vdupq_n_u8(0x88)))
            a_low, a_high = load_halves(y[i])
            sums = neon.vdotq_s32(neon.vdupq_n_s32(0), neon.vshlq_n_s8(packed, 4), a_low)
            sums = neon.vdotq_s32(sums, neon.vandq_s8(packed, neon.vdupq_n_s8(0xF0)), a_high)
            acc = neon.vfmaq_n_f32(acc, neon.vcvtq_f32_s32(sums), x[i].d * y[i].d)
        return neon.vaddvq_f32(acc) / 16.0

    @kernel(rows=(4, 4))
    def large_tile(n, x, y):
        return [KERNELS["neon_dotprod"](n, w, a) for w in x for a in y]

    assert qlab.check("beat_dotprod", cheaper_unpacking).passed
    assert qlab.check("beat_dotprod", large_tile).passed
    assert "16 results" in qlab.check("beat_dotprod", kernel(rows=(3, 6))(large_tile.function)).message


def test_the_capstone_is_not_passed_by_skipping_work_on_long_rows():
    result = qlab.check("beat_dotprod", lambda n, x, y: KERNELS["neon_dotprod"](n // 2 if n > 8 else n, x, y))
    assert "not on the long ones" in result.message


def test_a_failed_capstone_shows_the_pipes_if_slow_and_the_trace_if_wrong():
    assert qlab.check("beat_dotprod", KERNELS["neon"]).picture.cycles == 5.5
    for mistake in qlab.exercises.EXERCISES["beat_dotprod"].mistakes[:3]:
        assert "your own trace" in qlab.check("beat_dotprod", mistake.answer).picture.svg
