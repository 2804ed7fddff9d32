"""Our C kernels under QEMU give the emulator's bits."""

import numpy as np
import pytest

import qlab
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
