"""Judging a learner's kernel, and finding where it went wrong."""

import numpy as np
import pytest

import qlab
from qlab.exercises import EXERCISES
from qlab.kernels import KERNELS, portable_loop
from qlab.simd import neon, sve


def plain_loop(n, x, y):
    return portable_loop(0.0, 0, n, x, y)


def picture_of(name, words):
    (mistake,) = [each for each in EXERCISES[name].mistakes if words in each.message]
    return qlab.check(name, mistake.answer).picture.summary


@pytest.mark.parametrize(
    ("name", "mistake", "found"),
    [
        ("neon_kernel", "The rest are at", "never gets weights 16–31 of block 0"),
        ("neon_kernel", "scale of their own", "never gets the activations' scale"),
        ("neon_kernel", "carry into", "products of blocks 0–1 meet scales of block 1"),
        ("sve_kernel", "offset of 8", "Lane 0 takes weight 0 of block 0 as 13, but its level is 5"),
        ("sve_kernel", "need the activations", "weights 16–19 of block 0 by activations 0–3 of block 0"),
        ("some_models_only", "Rounding the count", "reads past the end"),
        ("balanced_tests", "The low nibbles are right", "vdotq_s32. Lane 0 is the first that is wrong"),
    ],
)
def test_a_failure_opens_at_the_telling_step(name, mistake, found):
    assert found in picture_of(name, mistake)


@pytest.mark.parametrize(
    "name", ["neon_kernel", "balanced_tests", "some_models_only", "plausible_levels", "beat_dotprod"]
)
def test_a_failing_input_has_one_weight_and_one_activation(name):
    for mistake in EXERCISES[name].mistakes:
        w, a, *_ = qlab.check(name, mistake.answer).case
        assert np.count_nonzero(w.dequantize()) == np.count_nonzero(a.dequantize()) == 1


def test_a_scale_becomes_1_unless_the_fault_needs_it():
    (mistake,) = [each for each in EXERCISES["neon_kernel"].mistakes if "their own" in each.message]
    w, a = qlab.check("neon_kernel", mistake.answer).case
    assert (w.blocks["d"].item(), a.blocks["d"].item()) == (1, 4)


@pytest.mark.parametrize("name", ["neon_kernel", "balanced_tests", "some_models_only"])
def test_other_orders_of_addition_pass(name):
    assert qlab.check(name, KERNELS["neon"]).passed
    assert qlab.check(name, KERNELS["neon_dotprod"]).passed


@pytest.mark.parametrize(
    ("name", "kernel"),
    [("neon_kernel", plain_loop), ("sve_kernel", KERNELS["neon"]), ("sve_kernel", KERNELS["sve"])],
)
def test_the_right_intrinsics_must_do_the_work(name, kernel):
    assert "have to do the multiplying" in qlab.check(name, kernel).message


def test_a_kernel_that_fails_at_one_length_only_is_caught():
    def almost(n, x, y):
        return EXERCISES["sve_kernel"].solution(n - (sve.svcntb() == 208), x, y)

    assert qlab.check("sve_kernel", almost).case[2] == 1664


def test_a_sum_kept_in_16_bits_is_caught():
    def narrow(n, x, y):
        total = 0.0
        for i in range(n):
            sums = neon.vdupq_n_s16(0)
            for j in range(0, 32, 8):
                sums = neon.vmlal_s8(sums, neon.vld1_s8(x[i].qs + j), neon.vld1_s8(y[i].qs + j))
            total += neon.vaddlvq_s16(sums) * x[i].d * y[i].d
        return total

    assert qlab.check("neon_kernel", narrow).status == "failed"


def test_an_unspecified_lane_is_traced_to_its_cause():
    def loose(n, x, y):
        return sve.svaddv_f32(sve.svptrue_b8(), sve.svdup_n_f32_x(sve.svwhilelt_b32(0, 2), x[0].d))

    assert "svdup_n_f32_x. Lane 2 is left unspecified" in qlab.check("sve_kernel", loose).picture.summary


def test_a_wrong_lane_type_points_to_the_line_once():
    def mistyped(n, x, y):
        return neon.vaddvq_f32(neon.vld1q_s8(x[0].qs))

    result = qlab.check("neon_kernel", mistyped)
    assert result.message.count("return neon.vaddvq_f32") == 1
    assert "vld1q_s8" in result.picture.summary


def test_unspecified_lanes_that_only_meet_zeros_pass():
    def with_x_forms(n, x, y):
        everything, acc = sve.svptrue_b8(), sve.svdup_n_f32(0.0)
        for i in range(n):
            pg, sums = sve.svwhilelt_b8(0, 16), sve.svdup_n_s32(0)
            packed = sve.svld1_u8(pg, x[i].qs)
            for codes, j in (sve.svand_n_u8_x(pg, packed, 15), 0), (sve.svlsr_n_u8_x(pg, packed, 4), 16):
                w = sve.svsub_n_s8_x(pg, sve.svreinterpret_s8_u8(codes), 8)
                sums = sve.svdot_s32(sums, w, sve.svld1_s8(pg, y[i].qs + j))
            acc = sve.svmla_n_f32_x(everything, acc, sve.svcvt_f32_s32_x(everything, sums), x[i].d * y[i].d)
        return sve.svaddv_f32(everything, acc)

    assert qlab.check("sve_kernel", with_x_forms).passed
