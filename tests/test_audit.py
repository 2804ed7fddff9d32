"""`qlab.audit`: the field cases, and its findings against what the quantizers really do."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qlab
from qlab.formats import FORMATS
from qlab.models import auditing
from qlab.models.runs import merge_runs
from qlab.models.stored import PIECE
from tests.model_files import RAMP, places, troubled, write_gguf, write_safetensors


def hurts(report, kind):
    return {name for finding in report.findings if finding.kind == kind for name in finding.hurts}


@pytest.fixture
def audit_file(tmp_path):
    return lambda x: qlab.audit(
        write_safetensors(tmp_path / "m.safetensors", {"w": np.atleast_2d(x).repeat(2, 0)})
    )


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_field_case_1_zero_padding(tmp_path, zero):
    x = np.pad(np.tile(RAMP, (2, 1)), ((0, 0), (0, 256)), constant_values=zero)
    for stored in x, qlab.quantize(x, "Q6_K"):
        report = qlab.audit(write_gguf(tmp_path / "m.gguf", {"output.weight": stored}))
        (finding,) = report.findings
        assert (finding.kind, finding.tensor, finding.row, finding.block) == ("zero", "output.weight", 0, 1)
        assert (finding.rows, finding.blocks, finding.hurts, report.faulty) == (2, 1, (), False)
    report = qlab.audit(
        write_gguf(tmp_path / "m.gguf", {"output.weight": qlab.replay(x, "zero_guard").tensor})
    )
    assert places(report) == [("zero_run", 0, 1), ("zero_run", 1, 0)]
    assert report.faulty


def test_field_case_2_tiny_is_not_underflow(audit_file):
    assert places(audit_file(RAMP * 1e-25)) == places(qlab.audit(RAMP * 1e-25)) == [("tiny", 0, 0)]
    report = audit_file(RAMP * 1e-4)
    assert places(report) == [("scale_underflow", 0, 0)]
    assert hurts(report, "scale_underflow") == {"Q6_K"}
    assert places(qlab.audit(qlab.quantize(RAMP * 1e-25, "Q6_K"))) == [("zero", 0, 0)]
    assert places(qlab.audit(qlab.quantize(RAMP * 1e-4, "Q6_K"))) == [("scale_underflow", 0, 0)]
    assert places(qlab.audit(RAMP * 1e-2)) == []  # a subnormal scale is no fault


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_field_case_3_nonfinite(audit_file, value):
    x = RAMP.astype(np.float64)
    x[[5, 9]] = value
    report = audit_file(x)
    assert places(report) == [("nonfinite", 0, 0)]
    assert (report.findings[0].column, report.faulty, hurts(report, "nonfinite")) == (5, True, set(FORMATS))


@pytest.mark.parametrize(
    ("value", "hurt", "fine"),
    [(6e5, {"Q4_0"}, {"Q8_0", "Q4_K", "Q6_K"}), (1e7, {"Q8_0"}, {"Q6_K"}), (3e8, {"Q4_K", "Q6_K"}, set())],
)
def test_field_case_4_overflow_by_format(audit_file, value, hurt, fine):
    x = RAMP.copy()
    x[5] = value
    report = audit_file(x)
    assert report.faulty
    assert hurt <= hurts(report, "scale_overflow") <= FORMATS.keys() - fine
    for name in hurt:
        assert hurts(qlab.audit(qlab.quantize(x, name, check=False)), "nonfinite") == {name}


def test_field_case_6_row_length():
    report = qlab.audit(np.ones((256, 576), np.float32))
    (finding,) = report.findings
    assert (finding.kind, report.faulty) == ("row_length", False)
    assert set(finding.hurts) == {"Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K"}
    assert "Q4_K becomes Q5_0 (5.5 bits)" in finding.detail
    assert "Q6_K becomes Q8_0 (8.5 bits)" in finding.detail
    (finding,) = qlab.audit(np.ones((32, 33))).findings
    assert set(finding.hurts) == set(FORMATS)
    assert "F16 (16 bits)" in finding.detail


@st.composite
def super_blocks(draw):
    """Noise, one-sided noise or a constant, at a size near some format's limit, or with sizes mixed."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    x = rng.normal(draw(st.sampled_from([0, 0, 3, -3, -100])), 1, 256) * 0.3
    x = np.full(256, x[0]) if draw(st.integers(0, 9)) == 0 else x
    exponents = rng.uniform(
        *draw(st.sampled_from([(-8, -3), (4, 9), (-17, 14)])), draw(st.sampled_from([1, 1, 8]))
    )
    return (x * np.repeat(10**exponents, 256 // len(exponents))).astype(np.float32)


@settings(max_examples=300)
@given(super_blocks())
def test_hurt_formats_are_those_that_quantize_refuses_or_flattens(x):
    report = qlab.audit(x)
    for name, format in FORMATS.items():
        try:
            qlab.quantize(x, name)
        except qlab.QlabError:
            assert name in hurts(report, "scale_overflow")
        else:
            assert name not in hurts(report, "scale_overflow")
        blocks = x.reshape(-1, format.block_size)
        stored, peaks = qlab.quantize(blocks, name, check=False), np.abs(blocks).max(axis=1)
        lost = np.abs(stored.dequantize() - blocks).max(axis=1) > peaks / 4
        underflowed = lost & (stored.blocks["d"][:, 0] == 0) & (peaks >= 1e-15) & (peaks < 1)
        assert (name in hurts(report, "scale_underflow")) == underflowed.any()


@given(st.floats(-44, -15.01), st.integers(0, 15))
def test_one_tiny_sub_block_is_found_and_every_format_loses_it(exponent, index):
    x, part = RAMP.copy(), slice(16 * index, 16 * index + 16)
    x[part] = np.linspace(-1, 1, 16) * 10**exponent
    assert hurts(qlab.audit(x), "tiny") == set(FORMATS)
    for name in FORMATS:
        assert np.ptp(qlab.quantize(x, name).dequantize()[part]) == 0


@given(st.floats(1.2, 3), st.integers(0, 2**16))
def test_an_outlier_hurts_the_formats_that_round_its_neighbours_to_zero(exponent, seed):
    x = np.random.default_rng(seed).normal(0, 1, 256).astype(np.float32)
    x[70] = 3 * 10**exponent
    report = qlab.audit(x)
    assert (places(report), report.findings[0].column, report.faulty) == ([("outlier", 0, 0)], 70, False)
    for name in "Q4_0", "Q5_0", "Q8_0":
        zeroed = np.count_nonzero(qlab.quantize(x, name).dequantize()[64:96] == 0)
        assert zeroed >= 16 if name in hurts(report, "outlier") else zeroed <= 16
    for name in hurts(report, "outlier"):
        errors = np.abs(qlab.quantize(x, name).dequantize() - x)[64:80]
        assert np.median(errors) > np.median(np.abs(x[64:80])) / 4


def test_ordinary_and_pruned_weights_have_no_findings(rng):
    x = rng.normal(0, 0.02, (512, 1024))
    assert qlab.audit(x).findings == []
    assert qlab.audit(x * (np.arange(1024) % 32 < 2)).by_kind.keys() <= {"scale_underflow"}
    assert qlab.audit(qlab.data.real_weights("attention")).findings == []
    (finding,) = qlab.audit(qlab.data.real_weights("outlier")).findings
    assert (finding.kind, finding.row, finding.column) == ("outlier", 3, 666)


@pytest.mark.parametrize("name", FORMATS)
def test_a_quantized_tensor_tells_zeros_from_lost_weights(name):
    x = np.tile(RAMP, (4, 1))
    x[1], x[3] = 0, RAMP * 1e-9
    report = qlab.audit(qlab.quantize(x, name))
    assert places(report) == [("scale_underflow", 3, 0), ("zero", 1, 0)]
    assert {f.blocks * f.block_size for f in report.findings} == {256}


def padded(rows, live, padding, zero_rows=0, before=0):
    return np.pad(np.tile(RAMP, (rows, live)), ((0, zero_rows), (256 * before, 256 * padding)))


SHAPES = [(2, 1, 1), (3, 2, 1), (40, 1, 1), (8, 20, 6), (6, 12, 4), (5, 24, 8), (4, 60, 4), (3, 100, 12)]


@pytest.mark.parametrize(("shape", "zero_rows"), list(itertools.product(SHAPES, [0, 3])))
def test_zero_run_fires_exactly_when_the_stalled_pointer_lost_weights(shape, zero_rows):
    x = padded(*shape, zero_rows)
    correct = qlab.quantize(x, "Q6_K")
    for tensor in correct, qlab.replay(x, "unguarded").tensor, x:
        assert qlab.audit(tensor).by_kind.keys() == {"zero"}
    for chunk in {}, {"chunk": 64}:
        tensor = qlab.replay(x, "zero_guard", **chunk).tensor
        lost = tensor.tobytes() != correct.tobytes()
        assert lost or sum(shape[1:]) == 64  # each call is one row, which ends in its padding
        assert ("zero_run" in qlab.audit(tensor).by_kind) == lost


@given(st.integers(2, 9), st.integers(1, 70), st.integers(0, 70), st.integers(0, 70), st.integers(0, 2))
def test_zero_run_never_fires_for_padding_quantized_correctly(rows, live, padding, zero_rows, before):
    blocks = np.zeros((rows + zero_rows, before + live + padding), FORMATS["Q6_K"].dtype)
    blocks[:rows, before : before + live] = qlab.quantize(RAMP, "Q6_K").blocks
    assert "zero_run" not in qlab.audit(qlab.QuantizedTensor("Q6_K", blocks)).by_kind


def test_zero_run_after_one_zero_super_block_or_row():
    x = padded(12, 16, 0)
    x[4, 6 * 256 : 7 * 256] = 0
    report = qlab.audit(qlab.replay(x, "tiny_guard", chunk=64).tensor)
    assert places(report)[0] == ("zero_run", 4, 6)
    assert sum(finding.count for finding in report.findings) == 58
    x = padded(12, 26, 0)
    x[5] = 0
    assert qlab.audit(qlab.replay(x, "tiny_guard", chunk=64).tensor).faulty


def test_whole_zero_rows_that_the_bug_could_have_left_say_so():
    x = padded(12, 16, 0)
    x[5] = 0
    (finding,) = qlab.audit(qlab.replay(x, "tiny_guard", chunk=64).tensor).findings
    assert (finding.kind, finding.row, finding.rows) == ("zero", 5, 3)
    assert "stalled pointer" in finding.detail
    assert qlab.audit(qlab.quantize(x, "Q6_K")).findings[0].detail == ""


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 8), st.integers(1, 8)), elements=st.sampled_from([0, 1, 2])),
    st.integers(0, 40),
)
def test_runs_cover_each_marked_block_once(marks, most):
    runs, covered = merge_runs(marks, most), np.zeros(marks.shape, int)
    assert len(runs) <= most + 1
    assert sum(run.count for run in runs) == np.count_nonzero(marks)
    for run in runs[:most]:
        area = np.s_[run.row : run.row + run.rows, run.block : run.block + run.blocks]
        covered[area] += 1
        assert run.marks == np.bitwise_or.reduce(marks[area], axis=None)
    assert (covered <= (marks != 0)).all()
    assert all(marks[run.row, run.block] for run in runs)


def test_a_flood_of_findings_is_counted_but_not_listed(rng, monkeypatch):
    live = rng.random((4096, 9)) < 0.5
    x = live.repeat(32, axis=1).astype(np.float32)
    monkeypatch.setattr(auditing, "MOST_FINDINGS", 40)
    report = qlab.audit(dict.fromkeys("abcd", x))
    assert len(report.by_kind["zero"]) == 2 * (auditing.MOST_RUNS + 1) + 2
    assert sum(finding.count for finding in report.by_kind["zero"]) == 4 * np.count_nonzero(~live)
    assert len(repr(report).splitlines()) < 30


@pytest.mark.parametrize("shape", [(3 * PIECE,), (1000, 800), (3, 40, 7 * 1024), (2, PIECE + 7), (20011, 33)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_positions_hold_across_pieces(tmp_path, shape, dtype):
    x = np.ones(shape, dtype)
    spots = PIECE - 1, PIECE + 300, x.size - 1
    x.flat[list(spots)] = np.nan
    path = write_safetensors(tmp_path / "m.safetensors", {"w": x})
    for source in x, np.asfortranarray(x), path:
        report = qlab.audit(source)
        findings = report.by_kind["nonfinite"]
        assert [(f.row, f.column) for f in findings] == [divmod(spot, shape[-1]) for spot in spots]
        for f in findings:
            assert f.block == f.column // f.block_size
            assert np.isnan(report.weights(f.tensor, f.row, f.block)[f.column % f.block_size])


def test_gpt2_is_transposed_and_its_masks_are_set_apart(tmp_path):
    matrix = np.tile(RAMP, (768, 1))
    matrix[700] = 0
    bias = np.zeros(768, np.float32)
    tensors = {"h.0.attn.c_attn.weight": matrix.T, "h.0.attn.bias": np.tri(512, dtype=np.float32)[None, None]}
    tensors["h.0.attn.c_attn.bias"] = bias
    for source in tensors, write_safetensors(tmp_path / "m.safetensors", tensors):
        report = qlab.audit(source)
        assert places(report) == [("zero", 700, 0)]
        assert "attention mask (1, with 256 zero blocks)" in " ".join(repr(report).split())
        np.testing.assert_array_equal(report.weights("h.0.attn.c_attn.weight", 3, 0), RAMP)
    bias[9] = np.nan
    assert qlab.audit(tensors).faulty


def test_takes_any_array_and_leaves_it_alone():
    x = troubled()
    kinds = ["nonfinite", "scale_overflow", "tiny", "scale_underflow", "zero", "outlier"]
    for values in x, x.tolist(), x.astype(">f8"), np.repeat(x, 2, axis=1)[:, ::2]:
        assert [finding.kind for finding in qlab.audit(values).findings] == kinds
    assert x.flags.writeable
    np.testing.assert_array_equal(x, troubled())


@pytest.mark.parametrize("source", [None, [], {}, [[1], [1, 2]], ["a"], RAMP * 1j, {"w": "text"}, b"m.gguf"])
def test_refuses_what_is_not_weights(source):
    with pytest.raises(qlab.QlabError):
        qlab.audit(source)


@pytest.mark.parametrize("place", [("other", 0, 0), ("array", 8, 0), ("array", 0, 2), ("array", -1, 0)])
def test_refuses_a_block_that_is_not_there(place):
    with pytest.raises(qlab.QlabError):
        qlab.audit(troubled()).weights(*place)


def test_progress_reaches_the_total():
    calls = []
    qlab.audit({"a": np.ones((3, PIECE)), "b": RAMP}, progress=lambda *counts: calls.append(counts))
    assert calls == [(done, 3 * PIECE + 256) for done in (PIECE, 2 * PIECE, 3 * PIECE, 3 * PIECE + 256)]


def test_a_block_can_be_named_by_small_numpy_integers():
    x = np.arange(1024, dtype=np.float32).reshape(2, 512)
    np.testing.assert_array_equal(qlab.audit(x).weights("array", np.int8(1), np.uint8(1)), x[1, 256:])
