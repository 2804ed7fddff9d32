"""The first lessons' exercises agree with the gguf package, and accept other right answers than ours."""

import math
import struct

import gguf
import numpy as np
import pytest

import qlab
from qlab.exercises import EXERCISES


def by_gguf(function, name):
    return lambda array: function(array, gguf.GGMLQuantizationType[name])


def q8_0_in_plain_python(x):
    d = max(map(abs, x.tolist())) / 127
    codes = [int(math.copysign(math.floor(abs(v / d) + 0.5), v)) if d else 0 for v in x.tolist()]
    return struct.pack("<e32b", d, *codes)


def q4_0_in_plain_python(x):
    d = max(x.tolist(), key=abs) / -8
    codes = [min(7, math.floor(v / d + 0.5)) + 8 if d else 8 for v in x.tolist()]
    return struct.pack("<e", d) + bytes(codes[j] + 16 * codes[j + 16] for j in range(16))


def q6_k_in_plain_python(raw):
    *counts, d = struct.unpack("<16be", raw[192:].tobytes())
    weights = []
    for i in range(256):
        half, j = divmod(i, 128)
        low = int(raw[64 * half + j % 64]) >> 4 * (j // 64) & 15
        high = int(raw[128 + 32 * half + j % 32]) >> 2 * (j // 32) & 3
        weights.append(d * counts[i // 16] * (16 * high + low - 32))
    return weights


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("round_away", lambda x: np.sign(x) * np.floor(np.abs(x.astype(float)) + 0.5)),
        ("rounding_trick", lambda x: [int((v + 12582912).view("u4")) % 2**23 - 2**22 for v in x]),
        ("q8_0_encoder", by_gguf(gguf.quantize, "Q8_0")),
        ("q8_0_encoder", q8_0_in_plain_python),
        ("q4_0_encoder", by_gguf(gguf.quantize, "Q4_0")),
        ("q4_0_encoder", q4_0_in_plain_python),
        ("nibble_packing", lambda codes: bytes(codes[:16] + 16 * codes[16:])),
        ("shuffled_decoder", by_gguf(gguf.dequantize, "Q4_0")),
        ("q6_k_decoder", by_gguf(gguf.dequantize, "Q6_K")),
        ("q6_k_decoder", q6_k_in_plain_python),
        ("two_roundings", [254, -1] + [0] * 30),
        ("silenced_sub_block", np.r_[np.full(240, 9.0), np.full(16, -0.01)]),
    ],
)
def test_another_right_answer_passes(name, answer):
    result = qlab.check(name, answer)
    assert result.passed, result


@pytest.mark.parametrize(
    ("name", "answer", "reason"),
    [
        ("two_roundings", [127, 1.5] + [0] * 30, "both rules send that one to 2"),
        ("two_roundings", [np.nan] * 32, "not finite"),
        ("two_roundings", [1e-40] * 32, "overflows"),
        ("silenced_sub_block", [1] * 240 + [1e-9] * 16, "at least 0.01"),
        ("silenced_sub_block", [1] * 240 + [0.01] * 16, "magnitude 1"),
    ],
)
def test_a_near_miss_is_explained(name, answer, reason):
    result = qlab.check(name, answer)
    assert not result.passed
    assert reason in result.message


def test_the_predictions_come_true():
    with np.errstate(all="ignore"):
        names = {"inf": np.float32("inf"), "zero": np.float32(0)}
        sums = EXERCISES["which_are_nan"].choices
        nans = {text for text in sums if np.isnan(eval(text.replace("0", "zero"), names))}
    scales = np.repeat([-0.02, 0.01, 0.005, 0.005], 64)
    facts = {
        "warm_up": qlab.quantize(np.zeros(1024), "Q6_K").nbytes,
        "half_bits": np.uint16(0b1_10001_0100000000).view(np.float16),
        "which_are_nan": nans,
        "q4_0_code": qlab.quantize([4, -1] + [0] * 30, "Q4_0").codes()[1],
        "sub_block_count": qlab.quantize(-32 * scales, "Q6_K").blocks["scales"][0, -1],
    }
    assert facts == {name: EXERCISES[name].solution for name in facts}
