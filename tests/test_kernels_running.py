"""dot and matmul: shapes, tiles, batches and bad input."""

import tracemalloc

import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlab
from qlab import QlabError
from qlab.floats import bits
from qlab.kernels import KERNELS, batches, kernel
from qlab.simd import VECTOR_LENGTHS
from tests.simd_learner_kernels import any_length, two_rows
from tests.simd_operands import random_rows


def tile_of(p, q):
    """Adds each result's place in the tile to it, so that a result from the wrong place shows."""

    @kernel(rows=(p, q))
    def tile(n, x, y):
        xs, ys = x if p > 1 else [x], y if q > 1 else [y]
        return [[KERNELS["neon"](n, u, v) + (q * i + j) for j, v in enumerate(ys)] for i, u in enumerate(xs)]

    return tile


def assert_close_to_gguf(result, w, a):
    x, y = (
        gguf.dequantize(each.blocks.view(np.uint8), gguf.GGMLQuantizationType[each.format]).astype(float)
        for each in (w, a)
    )
    assert (abs(result - x @ y.T) <= 1e-6 * (abs(x) @ abs(y.T))).all()


@given(
    st.sampled_from([*KERNELS.values(), two_rows]),
    st.sampled_from(["Q4_0", "Q8_0"]),
    *[st.integers(1, 7)] * 3,
    st.sampled_from([None, True, False]),
)
def test_any_count_of_rows_and_blocks(each, format, weight_rows, activation_rows, blocks, fused):
    rng = np.random.default_rng(blocks)
    w, a = random_rows(rng, format, weight_rows, blocks), random_rows(rng, "Q8_0", activation_rows, blocks)
    result = qlab.matmul(w, a, each, fused=fused)
    assert_close_to_gguf(result, w, a)
    np.testing.assert_array_equal(bits(qlab.dot(w, a[0], each, fused=fused)), bits(result[:, 0]))


@pytest.mark.parametrize("vl", VECTOR_LENGTHS)
def test_length_aware_kernels_are_right_at_every_length(rng, vl):
    w, a = random_rows(rng, "Q8_0", 3, 5), random_rows(rng, "Q8_0", 2, 5)
    for each in "sve", any_length:
        assert_close_to_gguf(qlab.matmul(w, a, each, vl=vl), w, a)


@pytest.mark.parametrize(("vl", "one_load_a_block"), [(128, 32), (256, 64), (512, 64 + 0x3C**2 + 30)])
def test_blocks_of_ones_sum_to_64_at_every_width(vl, one_load_a_block):
    """llama.cpp #8109 and #24059. At 512 bits, sve256 also multiplies the next block's bytes."""
    ones = qlab.from_bytes((np.float16(1).tobytes() + bytes([1] * 32)) * 2, "Q8_0", 64)
    assert qlab.dot(ones, ones, "sve", vl=vl) == qlab.dot(ones, ones, any_length, vl=vl) == 64
    assert qlab.dot(ones, ones, "sve256", vl=vl, check=False) == one_load_a_block
    if vl != 256:
        with pytest.raises(QlabError, match=f"assumes a vector length of 256 bits, and is wrong at {vl}"):
            qlab.dot(ones, ones, "sve256", vl=vl)


@pytest.mark.parametrize(("p", "q"), [(1, 2), (2, 1), (2, 2), (3, 2), (1, 4)])
def test_a_tile_of_any_shape_puts_each_result_in_its_place(rng, p, q):
    w, a = random_rows(rng, "Q4_0", 7, 2), random_rows(rng, "Q8_0", 7, 2)
    place = np.float32(np.arange(7)[:, None] % p * q + np.arange(7) % q)
    expected = qlab.matmul(w, a, "neon") + place
    np.testing.assert_array_equal(qlab.matmul(w, a, tile_of(p, q)), expected)
    np.testing.assert_array_equal(qlab.matmul(w[:2], a, tile_of(p, q)), expected[:2])
    np.testing.assert_array_equal(qlab.dot(w, a, tile_of(p, q)), expected.diagonal())
    np.testing.assert_array_equal(qlab.trace(w[:p], a[:q], tile_of(p, q)).result, expected[:p, :q])


@pytest.mark.parametrize("name", KERNELS)
def test_the_size_of_a_batch_changes_no_bit(rng, monkeypatch, name):
    w, a = random_rows(rng, "Q4_0", 13, 3), random_rows(rng, "Q8_0", 13, 3)
    whole = qlab.matmul(w, a, name)
    for limit, value in {"BATCH_BITS": 5 * 256, "BATCH_OUTER": 2, "HOST_BLOCKS": 10}.items():
        monkeypatch.setattr(batches, limit, value)
    np.testing.assert_array_equal(bits(qlab.matmul(w, a, name)), bits(whole))
    np.testing.assert_array_equal(bits(qlab.matmul(w[:5], a, name)), bits(whole[:5]))
    np.testing.assert_array_equal(bits(qlab.dot(w, a, name)), bits(whole.diagonal()))


def test_working_memory_does_not_grow_with_the_matrix(rng):
    def working_bytes(rows):
        w, a = random_rows(rng, "Q4_0", rows, 2), random_rows(rng, "Q8_0", 128, 2)
        tracemalloc.start()
        result = qlab.matmul(w, a, "i8mm")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - result.nbytes

    working_bytes(2)
    assert working_bytes(40_001) < 1.2 * working_bytes(4096)


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    ("w_rows", "a_rows", "length"),
    [
        ((), (), 64),
        ((2, 3), (), 32),
        ((2, 3), (2, 3), 64),
        ((3,), (1, 1), 32),
        ((0,), (0,), 32),
        ((2,), (2,), 0),
    ],
)
def test_shapes(rng, name, w_rows, a_rows, length):
    w = qlab.quantize(rng.normal(size=(*w_rows, length)), "Q4_0")
    a = qlab.quantize(rng.normal(size=(*a_rows, length)), "Q8_0")
    dot, matmul = qlab.dot(w, a, name), qlab.matmul(w, a, name)
    assert (dot.shape, dot.dtype, matmul.shape, matmul.dtype) == (w_rows, "f4", w_rows + a_rows, "f4")
    np.testing.assert_allclose(matmul, np.inner(w.dequantize(), a.dequantize()), atol=1e-4)


@pytest.mark.parametrize("name", ["scalar", "NEON"])
def test_strided_and_read_only_operands_work_and_are_not_changed(rng, name):
    w, a = random_rows(rng, "Q8_0", 6, 3), random_rows(rng, "Q8_0", 4, 3)
    before, whole = w.tobytes(), qlab.matmul(w, a, name)
    assert w.blocks.flags.writeable
    w.blocks.flags.writeable = False
    np.testing.assert_array_equal(qlab.matmul(w[::-2], a[1:], name), whole[::-2, 1:])
    assert w.tobytes() == before


@pytest.mark.parametrize("name", KERNELS)
def test_an_infinite_scale_times_zero_is_arms_nan(name):
    w, a = qlab.quantize(np.ones((2, 64)), "Q8_0"), qlab.quantize(np.zeros((2, 64)), "Q8_0")
    w.blocks["d"][1] = -np.inf
    assert bits(qlab.dot(w, a, name)).tolist() == [0, 0x7FC00000]


def zeros(shape, format):
    return qlab.quantize(np.zeros(shape), format)


@pytest.mark.parametrize("run", [qlab.dot, qlab.matmul, qlab.trace])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": np.zeros(256)}, r"w must be quantized.*qlab\.quantize\(w"),
        ({"a": [0.0] * 256}, r'a must be quantized.*quantize\(a, "Q8_0"\)'),
        ({"w": (256, "Q6_K")}, "takes w in Q4_0 or Q8_0, but w is Q6_K"),
        ({"a": (256, "Q4_0")}, "takes a in Q8_0, but a is Q4_0"),
        ({"a": (32, "Q8_0")}, "w has 256 weights in a row and a has 32"),
        ({"kernel": "avx2"}, "Choose from: scalar, neon, neon_dotprod, i8mm, sve256, sve"),
        ({"kernel": None}, "Unknown kernel None"),
        ({"kernel": any_length}, "any_length takes w in Q8_0, but w is Q4_0"),
        ({"kernel": lambda x, y: 0}, "three arguments"),
        *[({"vl": vl}, "vl is in bits") for vl in (0, 32, 200, 4096, -128, 256.5, "256", True)],
        ({"fused": "yes"}, "fused must be"),
        ({"check": None}, "check must be"),
    ],
)
def test_bad_input_is_refused(run, change, message):
    arguments = {"w": (256, "Q4_0"), "a": (256, "Q8_0"), "kernel": "neon"} | change
    with pytest.raises(QlabError, match=message):
        run(
            **{
                name: zeros(*value) if isinstance(value, tuple) else value
                for name, value in arguments.items()
            }
        )


def test_dot_refuses_rows_that_do_not_pair_up():
    with pytest.raises(QlabError, match=r"w has shape \(3, 32\) and a has \(2, 32\).*use matmul"):
        qlab.dot(zeros((3, 32), "Q4_0"), zeros((2, 32), "Q8_0"))


@pytest.mark.parametrize(
    "declared",
    [{"rows": 2}, {"rows": (0, 1)}, {"rows": (1, 17)}, {"formats": "Q6_K"}, {"formats": []}, {"vl": 100}],
)
def test_a_bad_declaration_is_refused(declared):
    with pytest.raises(QlabError):
        kernel(**declared)(lambda n, x, y: 0)
