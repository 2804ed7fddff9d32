"""Every emulated intrinsic against the real instruction under QEMU, bit for bit.

The cases are written from the emulator's own table, so an intrinsic cannot be left out: one that is no
ACLE function, or whose prototype is wrong, fails to compile.
"""

import re

import numpy as np
import pytest

from qlab.floats import bits
from qlab.simd import INTRINSICS, Machine, Predicate, neon, sve
from tests.simd_operands import EVERY_STEP, random_operand
from verify.arm.harness import Harness

EDGE_SHARES = [0.0] * 8 + [0.1] * 8 + [0.5] * 4 + [1.0] * 12
# The harness keeps operands in memory, so GCC turns these moves into loads and stores.
FOLDED_INTO_LOADS = {"DUP", "CPY", "INS", "UMOV", "PFALSE"}
# MAD is MLA overwriting a factor. On two lanes, UZP is ZIP.
SPELLINGS = {"MLA": "MLA|MAD", "FMLA": "FMLA|FMAD", "UZP1": "UZP1|ZIP1", "UZP2": "UZP2|ZIP2"}


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    return Harness(EVERY_STEP, tmp_path_factory.mktemp("harness"))


def difference(intrinsic, operands, real):
    """How the emulator's result differs from these bytes, or None."""
    ours = intrinsic(*operands)
    if isinstance(ours, int):
        expected = int.from_bytes(real[:8], "little")
        return None if ours == expected else f"{ours}, not {expected}"
    lanes = ours.bits if isinstance(ours, Predicate) else ours.data.ravel()
    expected = np.frombuffer(real, lanes.dtype)
    wrong = bits(lanes) != bits(expected[: len(lanes)])
    if intrinsic.inactive == "x":
        np.testing.assert_array_equal(ours.unspecified, ~intrinsic.active(operands))
        wrong &= ~ours.unspecified
    elif not isinstance(ours, Predicate):
        assert not ours.unspecified.any()
    if wrong.any() or bits(expected[len(lanes) :]).any():
        return (
            f"lanes {np.flatnonzero(wrong)}: {bits(lanes)[wrong]}, not {bits(expected[: len(lanes)])[wrong]}"
        )
    return None


def test_every_exported_intrinsic_has_a_case(harness):
    exported = {
        name for module in (neon, sve) for name, value in vars(module).items() if hasattr(value, "prototype")
    }
    assert {name for name in exported if not name.startswith("_")} == set(INTRINSICS) <= set(harness.numbers)


@pytest.mark.parametrize("vl", [128, 256, 384, 512, 1024, 2048])
def test_every_intrinsic_matches_the_instruction(harness, vl):
    rng = np.random.default_rng(vl)
    requests = [
        (name, [random_operand(rng, parameter, vl, edges) for parameter in intrinsic.parameters])
        for name, intrinsic in EVERY_STEP.items()
        for edges in EDGE_SHARES
    ]
    failures = {}
    with Machine(vl):
        for (name, operands), real in zip(requests, harness.run(vl, requests), strict=True):
            if found := difference(EVERY_STEP[name], operands, real):
                failures[name] = found
    assert not failures


def test_a_wrong_result_is_noticed(harness):
    rng = np.random.default_rng(0)
    operands = [random_operand(rng, parameter, 256) for parameter in sve.svadd_s32_m.parameters]
    operands[0] = sve.svptrue_pat_b32(sve.SV_VL7)
    [real] = harness.run(256, [("svadd_s32_z", operands)])
    assert difference(sve.svadd_s32_z, operands, real) is None
    assert "lanes [7]" in difference(sve.svadd_s32_m, operands, real)


def test_gcc_emits_the_instructions_that_each_intrinsic_names(harness):
    bodies = dict(re.findall(r"^case_(\w+):\n(.*?)\.size", harness.assembly, re.MULTILINE | re.DOTALL))
    absent = [
        (name, mnemonic)
        for name, intrinsic in INTRINSICS.items()
        if FOLDED_INTO_LOADS.isdisjoint(intrinsic.instructions)
        for mnemonic in intrinsic.instructions
        if not re.search(rf"\t({SPELLINGS.get(mnemonic, mnemonic)})\t", bodies[name], re.IGNORECASE)
    ]
    assert not absent
