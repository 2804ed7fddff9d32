from fractions import Fraction
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qlab
from qlab.formats import FORMATS
from qlab.formats.transposing import transpose

VECTORS = np.load(Path(__file__).parent / "vectors" / "quantize.npz")
RAMP = np.linspace(-1, 1, 256, dtype=np.float32)
each_format = pytest.mark.parametrize("name", FORMATS)


def with_value(value, at=5):
    x = RAMP.copy()
    x[at] = value
    return x


def gguf_decode(raw, name):
    with np.errstate(all="ignore"):
        return gguf.dequantize(np.frombuffer(raw, np.uint8), gguf.GGMLQuantizationType[name])


def assert_same_bits(ours, theirs):
    assert np.array_equal(np.isnan(ours), np.isnan(theirs))
    assert ours[~np.isnan(ours)].tobytes() == theirs[~np.isnan(theirs)].tobytes()


@each_format
def test_bytes_equal_ggmls(name):
    cases = [key.split("/")[0] for key in VECTORS if key.endswith(f"/{name}")]
    assert len(cases) >= 18
    for case in cases:
        ours = qlab.quantize(VECTORS[f"{case}/x"], name, check=False).blocks
        theirs = VECTORS[f"{case}/{name}"].view(ours.dtype)
        for field in ours.dtype.names:
            wrong = [n for n in range(len(ours)) if ours[field][n].tobytes() != theirs[field][n].tobytes()]
            assert not wrong, f"{case}: field {field} of block {wrong[0]}"


@each_format
def test_any_bytes_decode_as_in_the_gguf_package(name, rng):
    format = FORMATS[name]
    assert gguf.GGML_QUANT_SIZES[format.type_id] == (format.block_size, format.block_bytes)
    raw = rng.bytes(2203 * format.block_bytes)  # more than two tiles, and a ragged end
    tensor = qlab.from_bytes(raw, name, 2203 * format.block_size)
    assert tensor.tobytes() == raw
    assert_same_bits(tensor.dequantize(), gguf_decode(raw, name))


@pytest.mark.parametrize("name", ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"])
def test_real_weights_encode_as_in_the_gguf_package(name):
    x = qlab.data.real_weights("embedding")
    assert qlab.quantize(x, name).tobytes() == gguf.quantize(x, gguf.GGMLQuantizationType[name]).tobytes()


@each_format
def test_the_stages_one_at_a_time_give_the_same_blocks(name, rng):
    format, weights = FORMATS[name], rng.standard_normal((3, 512), np.float32)
    x = format.split(weights)
    fit = format.fit(x)
    scales = format.store_scales(fit)
    blocks = format.pack(scales, format.pick_codes(x, fit, scales))
    assert blocks.tobytes() == qlab.quantize(weights, name).tobytes()


@each_format
def test_codes_and_steps_explain_the_decoded_weights(name, rng):
    tensor, format = qlab.quantize(rng.normal(size=(2, 3, 512)), name), FORMATS[name]
    step, offset = (each.repeat(format.sub_block_size, axis=-1) for each in tensor.steps())
    rebuilt = step * (tensor.codes() - np.float32(format.zero_code)) + offset
    assert_same_bits(rebuilt.ravel(), gguf_decode(tensor.tobytes(), name))


@each_format
def test_a_block_does_not_depend_on_its_neighbours(name, rng):
    x = rng.standard_normal((8300, 256), np.float32)  # more than one batch
    whole = qlab.quantize(x, name)
    for row in (0, 95, 96, 131, 132, 8191, 8192, 8299):
        assert whole[row].tobytes() == qlab.quantize(x[row], name).tobytes()


@given(st.sampled_from(list(FORMATS)), arrays(np.float32, 256, elements=st.floats(width=32)))
def test_any_input_is_refused_or_decodes_to_finite_weights(name, x):
    try:
        tensor = qlab.quantize(x, name)
    except qlab.QlabError:
        assert not (np.abs(x) < 5e4).all()
    else:
        assert np.isfinite(x).all()
        assert np.isfinite(tensor.dequantize()).all()


@each_format
def test_tiny_weights_decode_to_zeros(name):
    x = np.outer(10.0 ** np.arange(-46, -9, 0.25), RAMP)
    assert not qlab.quantize(x, name).dequantize().any()


@given(
    st.sampled_from([np.float32, np.uint8]),
    st.tuples(st.integers(1, 70), st.integers(1, 3), st.integers(1, 70)),
)
def test_transpose_equals_numpys(dtype, shape):
    source = np.random.default_rng(0).integers(256, size=shape).astype(dtype)
    target = np.empty(shape[::-1], dtype)
    transpose(source, target)
    assert np.array_equal(target, source.T)


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_zero_super_blocks_are_zero_bytes_and_harm_no_neighbour(zero):
    x = np.pad(np.tile(RAMP, (2, 1)), ((0, 0), (0, 256)), constant_values=zero)
    blocks = np.full(4 * 210, 0xAA, np.uint8).view(FORMATS["Q6_K"].dtype)
    FORMATS["Q6_K"].encode(x, blocks)
    assert blocks[1].tobytes() == blocks[3].tobytes() == bytes(210)
    assert blocks[0].tobytes() == blocks[2].tobytes() != bytes(210)
    assert qlab.quantize(x, "Q6_K").tobytes() == blocks.tobytes()


def test_the_guard_and_an_underflowing_scale_leave_different_bytes():
    guarded, underflowed = (qlab.quantize(RAMP * factor, "Q6_K") for factor in (1e-25, 1e-4))
    assert guarded.tobytes() == bytes(210) != underflowed.tobytes()
    assert not underflowed.dequantize().any()


def test_a_zero_q4_0_block_is_not_zero_bytes():
    assert qlab.quantize(np.zeros(32), "Q4_0").tobytes() == b"\x00\x80" + b"\x88" * 16


def test_q8_0_rounds_ties_away_from_zero():
    x = np.r_[127, 0.5, 1.5, 2.5, -2.5, 0.49999997, np.zeros(26)]
    assert qlab.quantize(x, "Q8_0").codes()[:6].tolist() == [127, 1, 2, 3, -3, 0]


@each_format
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, r"\+Inf"), (-np.inf, "-Inf")])
def test_nan_and_inf_are_refused_with_their_count_and_position(name, value, word):
    x = np.tile(RAMP, (8300, 1))
    x[8250, [7, 200]] = value
    with pytest.raises(qlab.QlabError, match=rf"2 of 2124800 weights are not finite.*{word} at \[8250, 7\]"):
        qlab.quantize(x, name)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Q4_0", 6e5),
        ("Q8_0", 1e7),
        ("Q4_K", 3e8),
        ("Q6_K", 3e8),
        ("Q4_1", -7e4),
        ("Q6_K", 1e20),
        ("Q3_K", 1e30),
    ],
)
def test_overflow_is_refused_with_its_position(name, value):
    x = np.tile(RAMP, (4200, 2))
    x[4199, 300] = value
    block = 300 // FORMATS[name].block_size
    with pytest.raises(qlab.QlabError, match=rf"at \[4199, 300\] overflows {name}.*block {block} "):
        qlab.quantize(x, name)


@pytest.mark.parametrize("name", ["Q8_0", "Q4_K", "Q6_K"])
def test_what_overflows_q4_0_fits_the_others(name):
    assert qlab.quantize(with_value(6e5), name).dequantize()[5] == pytest.approx(6e5, rel=0.01)


@pytest.mark.parametrize(
    ("name", "length", "message"),
    [("Q4_K", 576, "Q5_0, at 5.5 bits"), ("Q6_K", 576, "Q8_0, at 8.5 bits"), ("Q8_0", 33, "F16, at 16 bits"),
     ("Q6_K", 33, "F16")],
)  # fmt: skip
def test_a_row_that_does_not_fit_names_llama_cpps_substitute(name, length, message):
    with pytest.raises(qlab.QlabError, match=f"row of {length} .*{message}"):
        qlab.quantize(np.ones((256, length), np.float32), name)


WHOLE = np.arange(-128, 128).reshape(2, 128)
READ_ONLY = np.broadcast_to(WHOLE.astype(np.float32), WHOLE.shape)


@pytest.mark.parametrize(
    "x",
    [
        WHOLE.tolist(),
        tuple(map(tuple, WHOLE)),
        [[Fraction(int(n)) for n in row] for row in WHOLE],
        *(WHOLE.astype(t) for t in (np.int8, np.int64, np.float16, ml_dtypes.bfloat16, np.float64, ">f4")),
        READ_ONLY,
        np.asfortranarray(READ_ONLY),
        READ_ONLY.repeat(2, axis=1)[:, ::2],
        READ_ONLY[:, ::-1].copy()[:, ::-1],
        np.frombuffer(b"\0" + READ_ONLY.tobytes(), np.float32, offset=1).reshape(2, 128),
        np.ma.array(WHOLE),
    ],
)
def test_any_real_numbers_give_the_same_bytes_and_are_not_changed(x):
    tensor = qlab.quantize(x, " q4_0")
    assert (tensor.format, tensor.shape, tensor.blocks.shape) == ("Q4_0", (2, 128), (2, 4))
    assert tensor.tobytes() == gguf.quantize(READ_ONLY, gguf.GGMLQuantizationType.Q4_0).tobytes()
    assert np.array_equal(np.array(x, np.float64), WHOLE)


def test_bfloat16_widens_without_passing_through_float16():
    x = np.array([1e5, 1e-10], ml_dtypes.bfloat16)
    assert qlab.formats.as_weights(x) == pytest.approx([99840, 1.0004e-10], rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (["1"] * 32, "got text"),
        ([1.0] * 31 + [None], r"None at \[31\]"),
        (None, "real numbers; got None"),
        (np.ones(32, complex), "complex"),
        (np.ones(32, "m8[s]"), "timedelta"),
        ([[1] * 32, [1] * 31], "rows of one length"),
        (3.0, "single number"),
        (np.zeros(32, "V2"), "bfloat16"),
        (np.ma.masked_equal(np.arange(32), 3), "masked"),
        (np.r_[np.ones(31), 1e39], r"1e\+39 at \[31\] is beyond float32"),
        ([1] * 31 + [10**400], r"\[31\] is beyond float32"),
    ],
)
def test_other_input_is_refused_with_its_cause(x, message):
    with pytest.raises(qlab.QlabError, match=message):
        qlab.quantize(x, "Q8_0")


@pytest.mark.parametrize("name", ["Q4_K_M", "", None, 2])
def test_an_unknown_format_lists_the_known_ones(name):
    with pytest.raises(qlab.QlabError, match=", ".join(FORMATS)):
        qlab.quantize(RAMP, name)


@pytest.mark.parametrize("shape", [(0, 256), (3, 0), (2, 0, 512)])
def test_empty_tensors_work(shape):
    tensor = qlab.quantize(np.zeros(shape), "Q6_K")
    assert tensor.shape == tensor.dequantize().shape == tensor.codes().shape == shape
    assert qlab.from_bytes(tensor.tobytes(), "Q6_K", shape).shape == shape


@pytest.mark.parametrize(
    ("raw", "shape", "message"),
    [
        (bytes(35), 32, "takes 34 bytes in Q8_0; got 35"),
        (bytes(34), (34,), "row of 34"),
        (bytes(34), (-1, 32), "whole number"),
        (bytes(34), (), "length of a row"),
        ("text", 32, "must be bytes"),
        (34, 32, "must be bytes"),
    ],
)
def test_from_bytes_checks_sizes(raw, shape, message):
    with pytest.raises(qlab.QlabError, match=message):
        qlab.from_bytes(raw, "Q8_0", shape)


def test_indices_pick_rows_and_never_reach_into_one(rng):
    tensor = qlab.quantize(rng.normal(size=(4, 64)), "Q8_0")
    assert np.array_equal(tensor[::-2].dequantize(), tensor.dequantize()[::-2])
    with pytest.raises(IndexError, match="whole rows"):
        tensor[0, 1]


def test_the_layout_reference_agrees_with_the_formats():
    page = (Path(__file__).parent.parent / "docs" / "layouts.md").read_text(encoding="utf-8")
    for format in FORMATS.values():
        fields = ", ".join(f"{name} {format.dtype[name].itemsize}" for name in format.dtype.names)
        row = next(line for line in page.splitlines() if line.startswith(f"| {format.name} |"))
        assert f"| {format.block_bytes} | {format.bits_per_weight:g} | {fields} |" in row
    zeros = {name: any(qlab.quantize(np.zeros(256), name).tobytes()) for name in FORMATS}
    assert [name for name, has_bits in zeros.items() if has_bits] == ["Q4_0", "Q5_0"]


def test_tensors_are_equal_when_format_shape_and_bytes_are():
    w = qlab.quantize(RAMP, "Q4_0")
    assert {w} == {qlab.from_bytes(w.tobytes(), "Q4_0", 256)}
    assert w not in (qlab.quantize(-RAMP, "Q4_0"), qlab.from_bytes(w.tobytes(), "Q4_0", (2, 128)), None)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: qlab.quantize("Q4_0", RAMP), r"Unknown format <ndarray of shape \(256,\)>\. Choose"),
        (lambda: qlab.quantize(qlab.quantize(RAMP, "Q4_0"), "Q8_0"), r"Use its \.dequantize\(\)"),
        (lambda: qlab.quantize([Fraction(10**400, 3)] * 32, "Q8_0"), "beyond float32"),
        (lambda: qlab.quantize([10**40] * 32, "Q8_0"), "beyond float32"),
        (lambda: qlab.from_bytes(b"", "Q4_0", (0, 2**70)), "No array can have shape"),
        (lambda: qlab.QuantizedTensor("Q4_0", qlab.quantize(RAMP, "Q8_0").blocks), "not Q4_0 blocks"),
    ],
)
def test_odd_arguments_get_a_plain_message(mistake, message):
    with pytest.raises(qlab.QlabError, match=message):
        mistake()
