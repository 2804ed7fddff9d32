"""Our C kernels under QEMU give the emulator's bits."""

import numpy as np
import pytest

import qlab
from benchmarks import emulator
from qlab.floats import bits
from tests.simd_operands import random_rows
from verify import arm

LENGTHS = dict.fromkeys(["sve256", "sve", "any_length"], (128, 256, 384, 512, 1024, 2048))


@pytest.mark.parametrize("fused", [None, False])
@pytest.mark.parametrize(("kernel", "format"), arm.CASES)
def test_c_kernel_gives_the_emulators_bits(kernel, format, fused):
    rng = np.random.default_rng(1)
    program = arm.kernel_program(kernel, format, *["-ffp-contract=off"] * (fused is False))
    for vl in LENGTHS.get(kernel, [256]):
        for blocks in 1, 2, 7, 24:
            w, a = random_rows(rng, format, 9, blocks), random_rows(rng, "Q8_0", 5, blocks)
            real, _ = arm.run_matmul([*arm.qemu(vl), program], w, a, padding=256)
            ours = qlab.matmul(w, a, arm.TWINS[kernel], vl=vl, fused=fused, check=kernel != "sve256")
            np.testing.assert_array_equal(bits(ours), bits(real), f"{blocks} blocks at {vl} bits")


@pytest.mark.parametrize(("kernel", "format"), arm.CASES)
def test_infinite_scales_give_arms_nan(kernel, format):
    rng = np.random.default_rng(2)
    w, a = random_rows(rng, format, 8, 3), random_rows(rng, "Q8_0", 6, 3)
    w.blocks["d"][[0, 1, 2, 3, 3], [0, 1, 2, 0, 1]] = np.inf, -np.inf, np.inf, np.inf, -np.inf
    a.blocks["d"][[0, 1], [0, 2]] = 0
    real, _ = arm.run_matmul([*arm.qemu(), arm.kernel_program(kernel, format)], w, a)
    assert np.isnan(real).any()
    np.testing.assert_array_equal(bits(qlab.matmul(w, a, arm.TWINS[kernel])), bits(real))


@pytest.mark.parametrize(
    ("cpu", "refused"),
    [
        (
            {"cpu": "neoverse-n1"},
            dict.fromkeys(["i8mm", "sve256", "sve", "any_length"], "this CPU lacks its instructions"),
        ),
        ({"vl": 128}, {"sve256": "wrong at this CPU's vector length"}),
    ],
)
def test_the_benchmark_times_only_what_the_cpu_supports(monkeypatch, tmp_path, cpu, refused):
    """QEMU stands in for an Arm host here, and nothing is timed."""
    monkeypatch.chdir(tmp_path)  # for a core file, if QEMU writes one
    monkeypatch.setattr(emulator, "c_time", lambda *_: 1.0)
    rows = emulator.native_times(arm.cross_compiler(), arm.qemu(**cpu))
    assert {name: cell for name, _, cell in rows} == dict.fromkeys(arm.TWINS, "1.00") | refused
