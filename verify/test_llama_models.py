"""Our model files and perplexities, checked by llama.cpp."""

import os
import platform
import re
import shlex
import subprocess
import sys

import nbformat
import pytest

import qlab
from benchmarks.perplexity import peak_megabytes
from qlab.data import FOLDER
from qlab.lessons import LESSONS
from tests.tiny_gpt2 import write_folder
from tools.llama import DOT_KERNELS, estimate, llama_perplexity, llama_quantize, run

TEXT = FOLDER / "text.txt"
FORMATS = ["Q8_0", "Q4_0", "Q4_K", "Q6_K"]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="ggml's own bytes differ on other CPUs")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    file = qlab.load_model().write_gguf(tmp_path_factory.mktemp("models") / "f32.gguf")
    yield file
    for each in file.parent.iterdir():
        each.unlink()


def written(model, beside):
    return model.write_gguf(beside.with_name("ours.gguf"), overwrite=True)


def assert_same_tensors(*files):
    ours, theirs = ({t.name: t for t in qlab.load(file).tensors.values()} for file in files)
    assert ours.keys() == theirs.keys()
    for name, tensor in ours.items():
        assert (tensor.type, tensor.shape) == (theirs[name].type, theirs[name].shape), name
        pieces = zip(tensor.pieces(), theirs[name].pieces(), strict=True)
        assert all(mine.tobytes() == other.tobytes() for mine, other in pieces), name


@on_x86
@pytest.mark.parametrize("format", FORMATS)
def test_tensor_bytes_equal_llama_quantizes(original, format):
    ours = qlab.load_model().quantized(format)
    assert set(ours.formats.values()) == {format}
    assert_same_tensors(written(ours, original), llama_quantize(original, format, "--pure"))


@on_x86
def test_the_rescued_model_is_llama_quantizes_usual_q4_0(original):
    ours = qlab.load_model().quantized("Q4_0", overrides={"token_embd.weight": "Q6_K"})
    assert_same_tensors(written(ours, original), llama_quantize(original, "Q4_0"))


@pytest.mark.parametrize("format", [None, *FORMATS])
def test_perplexity_with_float_activations(original, format):
    model = qlab.load_model().quantized(format)
    ours, theirs = qlab.perplexity(model=model), llama_perplexity(written(model, original), TEXT, 4)
    assert (ours.value, ours.error) == pytest.approx((theirs.value, theirs.error), rel=0.001)


@pytest.mark.parametrize(("format", "kernel"), [("Q8_0", "sve256"), ("Q4_0", "i8mm")])
def test_perplexity_with_8_bit_activations(original, format, kernel):
    model = qlab.load_model().quantized(format)
    theirs = llama_perplexity(written(model, original), TEXT, 4, *DOT_KERNELS)
    assert qlab.perplexity(model=model, kernel=kernel).value == pytest.approx(theirs.value, rel=0.03)


@pytest.mark.parametrize(
    "shape", [{"width": 256, "tied": False}, {"width": 64, "vocabulary": 288, "prefix": ""}, {"width": 48}]
)
def test_others_of_the_family_on_an_awkward_text(tmp_path, shape):
    model = qlab.load_model(write_folder(tmp_path, **shape))
    text = "naïve  \t“café” <|endoftext|> \\n 1,024 it's\n\n" * 20
    (tmp_path / "text").write_bytes(text.encode())
    for each in (model, model.quantized("Q4_K")):  # rows of 64 get Q5_0, and rows of 48 get F16
        theirs = llama_perplexity(written(each, tmp_path / "text"), tmp_path / "text", 3, "-t", "1")
        assert qlab.perplexity(text, model=each, chunks=3).value == pytest.approx(theirs.value, rel=0.001)


def test_lesson_11_tells_the_truth_about_llama_cpp(original, monkeypatch):
    prose = "\n".join(cell.source for cell in nbformat.read(LESSONS["11"], 4).cells)
    model = qlab.load_model().quantized("Q4_0", overrides={"token_embd.weight": "Q6_K"})
    file = model.write_gguf(original.with_name("model-Q4_0.gguf"))
    file.with_name("story.txt").write_text(qlab.data.lesson_text())
    monkeypatch.chdir(file.parent)
    scoring, completing = map(shlex.split, re.findall(r"^llama-.*", prose, re.MULTILINE))
    assert scoring[0] == "llama-perplexity"
    theirs = estimate(*scoring[1:]).value
    assert theirs == pytest.approx(float(re.search(r"a perplexity of \*\*([\d.]+)", prose)[1]), rel=0.001)
    assert theirs == pytest.approx(qlab.perplexity(model=model, chunks=8).value, rel=0.001)
    assert re.search(r"The ferry to the island\W+\w+", run(*completing, "-t", 1))
    assert 1.01 < llama_perplexity(file, TEXT, 8, *DOT_KERNELS).value / theirs < 1.1


@on_x86
def test_a_kernels_losses_do_not_depend_on_the_hosts_arithmetic():
    code = "import qlab; print(*qlab.perplexity(format='Q8_0', kernel='i8mm', chunks=1).losses)"
    plain = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4"}
    other = subprocess.check_output([sys.executable, "-c", code], env=os.environ | plain)
    ours = qlab.perplexity(format="Q8_0", kernel="i8mm", chunks=1)
    assert list(map(float, other.split())) == pytest.approx(ours.losses, abs=1e-9)


def test_memory_stays_under_2_gb_with_several_models():
    held = "models = [qlab.load_model().quantized(name) for name in ('Q4_0', 'Q4_K', 'Q5_0', 'Q6_K', 'Q8_0')]"
    runs = "qlab.perplexity(model=models[3], chunks=None); "
    runs += "qlab.perplexity(format='Q8_0', kernel='i8mm', chunks=1)"
    assert peak_megabytes(f"{held}; {runs}") < 2000
