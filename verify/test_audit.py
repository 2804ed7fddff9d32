"""The audit on real models, on files that llama.cpp wrote, on a file of 4 GB, and in a browser."""

import subprocess
import sys

import gguf
import ml_dtypes
import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import qlab
from benchmarks.audit import noise, report_and_peak_megabytes, write_one_tensor
from qlab.formats import FORMATS
from qlab.formats.checks import stored_type
from tests.model_files import RAMP, places, troubled, write_gguf, write_safetensors
from tools.programs import program


def test_distilgpt2_comes_out_calm():
    revision = "2290a62682d06624634c1f46a6ad5be0f47f38aa"
    report = qlab.audit(hf_hub_download("distilbert/distilgpt2", "model.safetensors", revision=revision))
    assert report.by_kind.keys() == {"outlier"}
    assert len(repr(report).splitlines()) < 20
    largest = report.findings[0]
    assert (largest.tensor, largest.row, largest.column) == ("transformer.h.1.mlp.c_proj.weight", 447, 666)
    masks = [tensor for tensor in report.tensors.values() if tensor.set_apart == "attention mask"]
    assert [mask.zero_blocks for mask in masks] == [1536] * 6
    assert sum(not tensor.set_apart for tensor in report.tensors.values()) == 25


def test_smollm2_comes_out_calm():
    revision = "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"
    report = qlab.audit(hf_hub_download("HuggingFaceTB/SmolLM2-135M", "model.safetensors", revision=revision))
    assert report.by_kind.keys() == {"row_length", "outlier"}
    assert len(report.by_kind["row_length"]) == 181
    assert len(repr(report).splitlines()) < 30


def write_model(folder, tensors):
    """Just enough of a model for llama.cpp's tools."""

    def metadata(writer):
        writer.add_block_count(1)
        writer.add_context_length(64)
        writer.add_embedding_length(256)
        writer.add_feed_forward_length(576)
        writer.add_head_count(4)
        writer.add_layer_norm_rms_eps(1e-5)

    return write_gguf(folder / "f32.gguf", tensors, metadata)


@pytest.fixture
def source(tmp_path):
    names = "attn_q.bias ffn_gate_inp.weight attn_q_norm.weight ssm_conv1d.weight ssm_a time_mix_w1.weight"
    names = ["token_embd.weight", "position_embd.weight", *(f"blk.0.{name}" for name in names.split())]
    tensors = dict.fromkeys(names, noise((8, 256)))
    tensors |= {"blk.0.ffn_gate_exps.weight": noise((2, 8, 256)), "cls.weight": noise((1, 256))}
    tensors["output.weight"] = np.pad(np.tile(RAMP, (8, 20)), ((0, 0), (0, 6 * 256)))
    return write_model(tmp_path, tensors)


def llama(name, *arguments):
    subprocess.run([program(name), *arguments], check=True, capture_output=True)


def quantized_as_foretold(source, format, *options):
    """Run llama-quantize, and compare its choice of types and our decoding of them."""
    llama("llama-quantize", *options, source, result := source.with_name("quantized.gguf"), format, "2")
    theirs, ours = {tensor.name: tensor for tensor in gguf.GGUFReader(result).tensors}, qlab.load(result)
    for name, tensor in qlab.audit(source).tensors.items():
        foretold = "F32" if tensor.set_apart else stored_type(format, tensor.row_length)
        assert (name, theirs[name].tensor_type.name) == (name, foretold)
        decoded = gguf.dequantize(theirs[name].data, theirs[name].tensor_type)
        np.testing.assert_array_equal(ours[name].ravel(), decoded.ravel())
    return result


@pytest.mark.parametrize("format", FORMATS)
def test_llama_quantize_leaves_alone_what_the_audit_sets_apart(source, format):
    report = qlab.audit(quantized_as_foretold(source, format, "--pure"))
    assert places(report) == [("zero", 0, 20 * 256 // FORMATS[format].block_size)]


@pytest.mark.parametrize("format", FORMATS)
def test_llama_quantize_treats_odd_rows_as_the_audit_says(tmp_path, format):
    def refuses(*options):
        with pytest.raises(subprocess.CalledProcessError):
            quantized_as_foretold(source, format, *options)

    tensors = {"blk.0.ffn_up.weight": noise((8, 576)), "blk.0.ffn_gate.weight": noise((8, 48))}
    source = write_model(tmp_path, tensors)
    refuses("--pure")
    if format.endswith("_K"):
        assert qlab.audit(quantized_as_foretold(source, format)).by_kind.keys() == {"row_length"}
    else:
        refuses()


def test_any_part_of_what_llama_gguf_split_wrote(source):
    options = "--split-max-tensors", "4", "--no-tensor-first-split"
    llama("llama-gguf-split", *options, source, source.with_name("part"))
    parts, whole = sorted(source.parent.glob("part-*")), qlab.load(source)
    assert len(parts) == 4
    for part in parts:
        assert qlab.audit(part).findings == qlab.audit(source).findings
        for name, weights in whole.items():  # the tool drops axes of length 1
            np.testing.assert_array_equal(qlab.load(part)[name].squeeze(), weights.squeeze())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_4_gb_tensor_full_of_findings_takes_under_500_mb(tmp_path):
    tile = noise((8192, 2016)).astype(ml_dtypes.bfloat16)  # blocks of 32, which need the most marks
    tile[::2, 64:96], tile[1::2, :32] = 0, 1e-20
    path = write_one_tensor(tmp_path / "big.safetensors", tile, 131)
    try:
        assert path.stat().st_size > 2**32
        output, megabytes = report_and_peak_megabytes(path)
    finally:
        path.unlink()
    assert f"zero (warning): {131 * 4096:,} blocks" in output
    assert megabytes < 500


def test_the_browser_by_mouse_and_keyboard(lab, tmp_path):
    name = "<img src=x onerror=alert(1)>" + "long" * 20
    path = write_safetensors(tmp_path / "m.safetensors", {name: troubled(), "other": troubled()})
    notebook = lab.scratch("import qlab\nqlab.widgets.AuditBrowser()")
    browser = notebook.panel("AuditBrowser")
    browser.control("Path").fill(str(path))
    browser.control("Path").press("Enter")
    browser.wait_for("1 of 12: nonfinite")
    editor = browser.panel("BlockEditor")
    editor.wait_for("NaN")
    browser.pick("finding 3")
    editor.wait_for("overflows Q4_0")
    for _ in range(2):
        browser.frame.press("ArrowDown")
    browser.wait_for("5 of 12: tiny")
    browser.choose("Kind", "zero")
    browser.wait_for("1 of 2: zero")
    browser.click("Forward")
    browser.wait_for("2 of 2: zero")
    assert (browser.layout_faults(), browser.root.locator("img").count()) == ([], 0)
    notebook.assert_no_errors()
    browser.control("Path").fill(str(tmp_path / "missing.gguf"))
    browser.click("Audit")
    browser.error.get_by_text("No such file").wait_for()
