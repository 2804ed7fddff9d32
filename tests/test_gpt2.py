"""Loading, quantizing and exporting a model, and its download."""

import errno
import json
import subprocess
import sys

import gguf
import huggingface_hub.constants
import numpy as np
import pytest

import qlab
from qlab.models import gpt2, hub
from tests.model_files import write_safetensors
from tests.tiny_gpt2 import MERGES, TOKENS, weights, write_folder

EMBEDDING, UP = "token_embd.weight", "blk.0.ffn_up.weight"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return qlab.load_model(write_folder(tmp_path_factory.mktemp("tiny")))


def refused(words):
    return pytest.raises(qlab.QlabError, match=words)


@pytest.mark.parametrize("prefix", ["transformer.", ""])
def test_names_are_ggufs_and_layer_matrices_are_transposed(tmp_path, prefix):
    model = qlab.load_model(str(write_folder(tmp_path, prefix=prefix)))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, 2)
    expected = {
        names.get_name(key, (".weight", ".bias")): w.T if key.startswith("h.") else w
        for key, w in weights().items()
    }
    assert model.tensors.keys() == expected.keys()
    assert all(np.array_equal(model.tensors[name], w) for name, w in expected.items())
    assert len(model.formats) == 9


def test_the_older_tokenizer_files_give_the_same_tokens(tmp_path, model):
    (write_folder(tmp_path) / "tokenizer.json").unlink()
    with refused("no tokenizer"):
        qlab.load_model(tmp_path)
    (tmp_path / "vocab.json").write_text(json.dumps({token: n for n, token in enumerate(TOKENS)}))
    (tmp_path / "merges.txt").write_text("\r\n".join(["#version: 0.2", *MERGES, ""]), encoding="utf-8")
    text = "in the café <|endoftext|>"
    assert qlab.load_model(tmp_path).vocabulary.encode(text) == model.vocabulary.encode(text)
    assert model.vocabulary.decode(model.vocabulary.encode(text)) == text


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"model_type": "llama"}, "'llama'.*only the GPT-2 family"),
        ({"activation_function": "relu"}, "activation_function to 'relu'"),
        ({"scale_attn_by_inverse_layer_idx": True}, "unlike GPT-2"),
        ({"n_layer": 10**9}, r"h\.2\.ln_1\.weight.*is missing"),
        ({"n_layer": 1}, "more layers"),
        ({"n_inner": 32}, r"c_fc\.weight.*has shape \(64, 256\)"),
        ({"n_head": 5}, "not a multiple"),
        ({"n_head": "4"}, "n_head must be a whole number"),
        ({"vocab_size": 100}, "tokenizer has 262 tokens"),
    ],
)
def test_a_folder_that_is_no_sound_gpt2_is_refused(tmp_path, config, words):
    with refused(words):
        qlab.load_model(write_folder(tmp_path, **config))


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    file = write_folder(tmp_path) / name
    file.write_bytes(file.read_bytes()[:-20])
    with refused(name):
        qlab.load_model(tmp_path)


def test_what_is_no_folder_is_refused(tmp_path):
    for path, words in (
        (tmp_path, "no config.json"),
        (tmp_path / "x", "not a folder"),
        ("", "path"),
        (3, "path"),
    ):
        with refused(words):
            qlab.load_model(path)


def test_a_model_is_read_once_unless_its_files_change(tmp_path):
    first = qlab.load_model(write_folder(tmp_path))
    assert qlab.load_model(tmp_path) is first
    write_safetensors(tmp_path / "model.safetensors", {k: w.astype("f2") for k, w in weights().items()})
    assert np.array_equal(qlab.load_model(tmp_path).tensors[EMBEDDING], first.tensors[EMBEDDING].astype("f2"))


def test_models_share_tensors_that_nobody_can_change(model):
    pure, mixed = model.quantized("q4_0"), model.quantized("Q4_0", {EMBEDDING: "Q8_0", UP: None})
    assert pure.tensors[UP].tobytes() == qlab.quantize(model.tensors[UP], "Q4_0").tobytes()
    assert mixed.tensors["blk.1.ffn_up.weight"] is pure.tensors["blk.1.ffn_up.weight"]
    assert (mixed.formats[EMBEDDING], mixed.formats[UP], model.formats[EMBEDDING]) == ("Q8_0", "F32", "F32")
    assert "1 in Q8_0, 7 in Q4_0, 1 in F32" in repr(mixed)
    for array in (model.tensors[UP], pure.tensors[UP].blocks):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = array[1]


def test_a_row_that_does_not_fit_gets_llama_cpps_substitute(model, tmp_path):
    formats = model.quantized("Q6_K").formats
    assert (formats[UP], formats["blk.0.ffn_down.weight"]) == ("Q8_0", "Q6_K")
    assert qlab.load_model(write_folder(tmp_path, width=48)).quantized("Q4_0").formats[UP] == "F16"


def test_an_override_can_bring_other_weights_or_blocks(model):
    name = "blk.0.ffn_down.weight"
    usual, planted = model.quantized("Q6_K"), model.tensors[name].copy()
    planted[5] = 0
    sound = model.quantized("Q6_K", {name: planted}).tensors[name]
    assert sound.tobytes() == qlab.quantize(planted, "Q6_K").tobytes()
    assert model.quantized("Q6_K").tensors[name].tobytes() == usual.tensors[name].tobytes() != sound.tobytes()
    damaged = qlab.replay(planted, "zero_guard").tensor
    assert not model.quantized("Q6_K", {name: damaged}).tensors[name].dequantize()[5:].any()
    assert planted.flags.writeable


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"token_embd": "Q8_0"}, "Did you mean 'token_embd.weight'"),
        ({7: "Q8_0"}, "names no tensor"),
        ({UP: "Q6_K"}, "blk.0.ffn_up.weight. A row of 64"),
        ({UP: "Q4_K_M"}, "Unknown format"),
        ({UP: np.zeros((64, 256))}, r"has shape \(256, 64\)"),
        ({UP: np.full((256, 64), np.nan)}, "blk.0.ffn_up.weight.*NaN"),
        ({"position_embd.weight": "Q8_0"}, "keeps position_embd.weight in float32"),
        ("Q6_K", "overrides is a dict"),
    ],
)
def test_an_override_that_does_not_fit_is_refused(model, overrides, words):
    with refused(words):
        model.quantized("Q4_0", overrides)


def test_a_model_is_not_quantized_twice(model):
    with refused("already quantized"):
        model.quantized("Q8_0").quantized("Q4_0")


@pytest.mark.parametrize("format", [None, "F16", *qlab.formats.FORMATS])
def test_the_gguf_package_reads_back_every_tensor(model, tmp_path, format):
    ours = model.quantized(format)
    reader = gguf.GGUFReader(ours.write_gguf(tmp_path / "m.gguf"))
    assert [tensor.name for tensor in reader.tensors] == list(ours.tensors)
    for tensor in reader.tensors:
        assert tensor.data.tobytes() == ours.tensors[tensor.name].tobytes()
        assert tuple(tensor.shape[::-1]) == ours.tensors[tensor.name].shape
        assert tensor.tensor_type.name == ours.formats.get(tensor.name, "F32")
    assert reader.fields["tokenizer.ggml.tokens"].contents() == TOKENS


def test_a_file_is_replaced_only_when_asked(model, tmp_path):
    (file := tmp_path / "m.gguf").write_text("mine")
    for path, overwrite, words in (
        (file, False, "overwrite=True"),
        (file, "no", "True or False"),
        (tmp_path, True, "is a folder"),
        (tmp_path / "missing" / "m.gguf", False, "Cannot write"),
    ):
        with refused(words):
            model.write_gguf(path, overwrite)
    assert file.read_text() == "mine"
    assert model.write_gguf(file, overwrite=True).read_bytes().startswith(b"GGUF")
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_folder_as_it_was(model, tmp_path, monkeypatch, mishap):
    def fail(*_):
        raise mishap

    (old := tmp_path / "old.gguf").write_text("mine")
    monkeypatch.setattr(gguf.GGUFWriter, "write_tensor_data", fail)
    for file in (old, tmp_path / "new.gguf"):
        with pytest.raises((KeyboardInterrupt, qlab.QlabError)):
            model.write_gguf(file, overwrite=file == old)
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {old: "mine"}


def test_a_file_that_appears_during_the_write_is_kept(model, tmp_path, monkeypatch):
    file = tmp_path / "m.gguf"
    monkeypatch.setattr(gguf.GGUFWriter, "write_tensor_data", lambda *_: file.write_text("theirs"))
    with refused("exists"):
        model.write_gguf(file)
    assert file.read_text() == "theirs"


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path


def test_no_network_gets_one_clear_message(empty_cache):
    assert not gpt2.is_downloaded()
    with refused(r"^Cannot download distilgpt2.*needs the network once.*load_model\(folder\)\.$"):
        qlab.perplexity()


def test_the_download_says_its_size_first_and_happens_once(empty_cache, monkeypatch, capsys):
    said = []

    def fetch(repository, name, revision, tqdm_class):
        said.append(capsys.readouterr().err)
        with tqdm_class(total=1, desc=name):
            return (
                write_folder(empty_cache / "models--distilbert--distilgpt2" / "snapshots" / revision) / name
            )

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    assert qlab.load_model().name == qlab.load_model().name == "distilgpt2"
    assert "354 MB" in said[0]
    assert len(said) == len(hub.FILES)
    assert gpt2.is_downloaded()


def test_importing_loads_no_hub_client():
    heavy = "{'huggingface_hub', 'gguf', 'tokenizers', 'IPython'}"
    code = f"import sys, qlab; qlab.load_model, qlab.perplexity; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
