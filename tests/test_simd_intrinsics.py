"""Intrinsics on their own. verify/test_arm_intrinsics.py compares each with the real instruction."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest

import qlab
from qlab import QlabError
from qlab.floats import bits
from qlab.simd import INTRINSICS, Machine, Pointer, Register, neon, sve
from qlab.simd.intrinsic import Load
from qlab.simd.memory import Memory
from qlab.simd.registers import Unspecified
from tests.simd_operands import EVERY_STEP, random_operand

ON_LANES = {name: each for name, each in EVERY_STEP.items() if each.returns.kind in ("vector", "scalar")}


def one_pair(operand, a, w):
    """The operand that one pair of rows has in a batch."""

    def pick(data):
        return np.broadcast_to(data, (len(data), 2, 3))[:, a : a + 1, w : w + 1].copy()

    if isinstance(operand, Pointer):
        return Pointer(Memory(pick(operand.memory.data)), 0, operand.dtype)
    return type(operand)(operand.type, pick(operand.data)) if isinstance(operand, Register) else operand


def test_a_batch_gives_what_each_pair_of_rows_gives(rng):
    batches = [(1, 1), (2, 1), (1, 3), (2, 3)]
    for (name, intrinsic), edges in itertools.product(ON_LANES.items(), [0, 0.3]):
        operands = [
            random_operand(rng, p, 256, edges, batches[rng.integers(4)]) for p in intrinsic.parameters
        ]
        together = intrinsic(*operands)
        for a, w in (0, 1), (1, 2):
            alone = intrinsic(*(one_pair(operand, a, w) for operand in operands))
            assert one_pair(together, a, w).data.tobytes() == alone.data.tobytes(), name


def test_no_specified_bit_depends_on_an_unspecified_one(rng):
    """Mark some nibbles of an operand, scramble them, and see which of the result's nibbles change."""
    for name, intrinsic in [*ON_LANES.items()] * 3:
        operands = [random_operand(rng, parameter, 256, 0.3) for parameter in intrinsic.parameters]
        if isinstance(intrinsic, Load):
            continue
        victim = rng.choice([k for k, operand in enumerate(operands) if isinstance(operand, Register)])
        data = operands[victim].data
        marks = rng.random((len(data), 2 * data.itemsize)) < 0.1
        operands[victim].open_lanes = Unspecified(marks, "a test", None)
        before = intrinsic(*operands)
        noise = (marks * rng.integers(1, 16, marks.shape)).reshape(-1, 2) @ [1, 16]
        operands[victim].data = (data.ravel().view(np.uint8) ^ noise.astype(np.uint8)).view(data.dtype)[
            :, None, None
        ]
        changed = (before.data.ravel().view(np.uint8) ^ intrinsic(*operands).data.ravel().view(np.uint8))[
            :, None
        ]
        changed = (changed & [0x0F, 0xF0] != 0).reshape(len(before.data), -1)
        assert not (changed & ~before.open_lanes.marks if before.open_lanes else changed).any(), name


def test_sums_across_lanes_add_neighbours_first():
    values = [2**24, 1, 1, 1]
    assert float(neon.vaddvq_f32(neon.vld1q_f32(values))) == 16777218
    pg = sve.svwhilelt_b32(0, 4)
    assert float(sve.svaddv_f32(pg, sve.svld1_f32(pg, values))) == 16777218
    assert float(sve.svadda_f32(pg, 0, sve.svld1_f32(pg, values))) == 16777216


def test_a_fused_multiply_add_rounds_once():
    c, u = neon.vdupq_n_f32(2**-30), neon.vdupq_n_f32(4097)
    assert neon.vfmaq_f32(c, u, u)[0] == 16785410
    assert neon.vmlaq_f32(c, u, u)[0] == 16785408
    with Machine(fused=True):
        assert neon.vmlaq_f32(c, u, u)[0] == 16785410


@pytest.mark.parametrize(("fused", "expected"), [(None, 16785410), (True, 16785410), (False, 16785408)])
def test_scalar_code_is_fused_unless_told_otherwise(fused, expected):
    u, c = neon.vgetq_lane_f32(neon.vdupq_n_f32(4097), 0), 2**-30
    with Machine(fused=fused):
        found = [c + u * u, u * u + c, u * u - -c, -(-c - u * u), np.float32(c) + 4097 * u]
    assert [float(each) for each in found] == [expected] * 5


def test_a_new_nan_is_positive_on_every_host():
    product = neon.vmulq_n_f32(neon.vdupq_n_f32(-np.inf), 0)
    assert bits(product.lanes).tolist() == [0x7FC00000] * 4


def test_inactive_lanes_by_suffix():
    with Machine(vl=128):
        pg, u = sve.svptrue_pat_b32(sve.SV_VL2), sve.svdup_n_s32(5)
        assert sve.svadd_n_s32_m(pg, u, 1).tolist() == [6, 6, 5, 5]
        assert sve.svadd_n_s32_z(pg, u, 1).tolist() == [6, 6, 0, 0]
        left_open = sve.svadd_n_s32_x(pg, u, 1)
        assert left_open.tolist() == [6, 6, None, None]
        assert repr(left_open) == "svint32_t(6, 6, ?, ?)"
        assert int(sve.svaddv_s32(pg, left_open)) == 12
        for read in int, float, bool, np.asarray:
            with pytest.raises(QlabError, match="svadd_n_s32_x left unspecified"):
                read(sve.svaddv_s32(sve.svptrue_b32(), left_open))


def test_a_pattern_longer_than_the_register_activates_nothing():
    with Machine(vl=128):
        assert sve.svcntp_b8(sve.svptrue_b8(), sve.svptrue_pat_b8(sve.SV_VL32)) == 0


def test_an_inactive_lane_touches_no_memory():
    assert sve.svld1_s8(sve.svwhilelt_b8(0, 3), [7, 8, 9]).tolist() == [7, 8, 9] + [0] * 29
    with pytest.raises(QlabError, match="svld1_s8 reads bytes 0 to 3, past the end of the array"):
        sve.svld1_s8(sve.svwhilelt_b8(0, 4), [7, 8, 9])


@pytest.mark.parametrize(
    "values", [list(range(16)), range(16), np.arange(16.0), np.arange(32)[::2] // 2, bytes(range(16))]
)
def test_a_load_takes_numbers_as_they_come(values):
    assert neon.vld1q_s8(values).tolist() == list(range(16))


@pytest.mark.parametrize(
    "values", [[200] * 16, [0.5] * 16, [np.nan] * 16, [[1] * 16], [[1], 2], "text", None]
)
def test_a_load_refuses_what_does_not_fit(values):
    with pytest.raises(QlabError, match="vld1q_s8 needs a pointer to int8"):
        neon.vld1q_s8(values)


def test_names_import_directly_and_a_wrong_one_gets_the_nearest():
    star = {}
    exec("from qlab.simd import *", star)
    assert all(star[name] is intrinsic for name, intrinsic in INTRINSICS.items())
    assert star["SV_VL16"] == qlab.simd.SV_VL16 == sve.SV_VL16
    with pytest.raises(AttributeError, match=r"Nearest: .*vdotq_s32"):
        _ = neon.vdot_s32
    with pytest.raises(AttributeError, match=r"svdot_s32 is in qlab\.simd\.sve"):
        _ = neon.svdot_s32


def expand(pattern):
    """a{b,c} stands for ab and ac."""
    parts = [part.split(",") for part in re.split(r"[{}]", pattern)]
    return {"".join(choice) for choice in itertools.product(*parts)}


def test_the_docs_list_every_intrinsic_and_no_other():
    page = (Path(__file__).parent.parent / "docs" / "kernels.md").read_text(encoding="utf-8")
    first_cells = re.findall(r"^\| (`.*?) \|", page.partition("## The intrinsics")[2], re.MULTILINE)
    patterns = re.findall(r"`([\w{},]+)", " ".join(first_cells))
    listed = {name for pattern in patterns for name in expand(pattern)}
    assert {name for name in listed if not re.search(r"reinterpretq?_(\w+)_\1$", name)} == set(INTRINSICS)
