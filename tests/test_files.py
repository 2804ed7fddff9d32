"""`qlab.load`: every file type against its own library, and the files that people really have."""

import json
import os
import pickle
import struct
import zipfile

import gguf
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlab
from qlab.models import conventions, stored
from tests.model_files import RAMP, write_gguf, write_safetensors

X = np.outer(np.arange(1, 7, dtype=np.float32), RAMP)


def write_npz(path, tensors):
    np.savez_compressed(path, **tensors)
    return path


def write_npy(path, tensors):
    np.save(path, *tensors.values())
    return path


WRITERS = {".gguf": write_gguf, ".safetensors": write_safetensors, ".npz": write_npz, ".npy": write_npy}


def sound(folder, suffix):
    return WRITERS[suffix](folder / f"w{suffix}", {"w": X})


def refused(path, *words, blamed=None):
    for read in qlab.load, qlab.audit:
        with pytest.raises(qlab.QlabError) as caught:
            read(path)
        message = str(caught.value)
        assert all(word in message for word in (blamed or path.name, *words)), message
        assert message.isprintable()


def same_bits(ours, theirs):
    assert ours.dtype == np.float32
    assert ours.shape == theirs.shape
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("suffix", WRITERS)
def test_reads_each_file_type_by_any_name(tmp_path, monkeypatch, suffix):
    path = sound(tmp_path, suffix)
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    for name in path, str(path), f"~/{path.name}", tmp_path:
        model = qlab.load(name)
        assert list(model) == ["w"]
        same_bits(model["w"], X)
    for name in f"W{suffix.upper()}", "sha256-0123":
        path = path.rename(tmp_path / name)
        same_bits(*qlab.load(path).values(), X)


def test_is_a_lazy_mapping_of_fresh_arrays(tmp_path):
    path = sound(tmp_path, ".safetensors")
    model = qlab.load(path)
    model["w"][:] = 0
    same_bits(model["w"], X)
    assert model.get("other") is None
    path.write_bytes(path.read_bytes()[:-4])
    assert "w" in model
    assert model.tensors["w"].shape == X.shape
    with pytest.raises(qlab.QlabError, match=r"w\.safetensors.*cut short"):
        model["w"]


@pytest.mark.parametrize("kind", gguf.quants._type_traits, ids=lambda kind: kind.name)
def test_decodes_every_gguf_type_as_the_gguf_package_does(tmp_path, rng, kind):
    block_size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    raw = rng.integers(0, 256, (2, 3, 512 // block_size * block_bytes), np.uint8)
    path = write_gguf(tmp_path / "m.gguf", {"w.weight": (kind.name, raw)})
    with np.errstate(all="ignore"):
        expected = gguf.dequantize(raw, kind)
    same_bits(qlab.load(path)["w.weight"], expected)
    report = qlab.audit(path)
    size = report.tensors["w.weight"].block_size
    same_bits(report.weights("w.weight", 4, 1), expected[1, 1, size : 2 * size])
    bad = ~np.isfinite(expected.reshape(-1, size)).all(axis=1)
    assert sum(f.count for f in report.findings if f.kind == "nonfinite") == bad.sum()


def test_a_gguf_type_that_cannot_be_decoded_gives_no_partial_report(tmp_path):
    path = write_gguf(tmp_path / "m.gguf", {"w": X, "odd": ("Q8_K", np.zeros((2, 292), np.uint8))})
    same_bits(qlab.load(path)["w"], X)
    for read in lambda: qlab.load(path)["odd"], lambda: qlab.audit(path):
        with pytest.raises(qlab.QlabError, match=r"m\.gguf.*odd is of type Q8_K"):
            read()


def test_safetensors_of_every_type_and_rank(tmp_path):
    types = np.float64, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
    tensors = {np.dtype(kind).name: X.astype(kind) for kind in (*types, np.int64, np.int8, np.bool_)}
    tensors |= {"scalar": np.float32(3), "row": RAMP, "experts": X.reshape(2, 3, 256), "empty": X[:0]}
    path = write_safetensors(tmp_path / "m.safetensors", tensors)
    model = qlab.load(path)
    for name, values in tensors.items():
        same_bits(model[name], np.asarray(values).astype(np.float32))
    apart = {name: tensor.set_apart for name, tensor in qlab.audit(path).tensors.items()}
    assert apart["int8"] == apart["bool"] == "not floating-point"
    assert apart["scalar"] == apart["row"] == "not a matrix"
    assert apart["float8_e5m2"] == "8-bit floats"
    assert apart["experts"] is apart["bfloat16"] is apart["float64"] is None


def test_a_file_with_nothing_to_search_is_not_called_clean(tmp_path):
    with pytest.raises(qlab.QlabError, match=r"no floating-point.*m\.safetensors"):
        qlab.audit(write_safetensors(tmp_path / "m.safetensors", {"w": X.astype(np.int32)}))
    refused(write_npz(tmp_path / "m.npz", {"x": X, "w": X.astype(ml_dtypes.float8_e4m3fn)}), "8-bit floats")


def test_field_case_5_bfloat16_keeps_its_range(tmp_path):
    values = np.array([1e5, 1e-10, 1, -2], ml_dtypes.bfloat16)
    loaded = qlab.load(write_safetensors(tmp_path / "m.safetensors", {"w": values}))["w"]
    assert loaded.tolist() == pytest.approx([99840, 1.0004e-10, 1, -2], rel=1e-4, abs=0)
    refused(write_npy(tmp_path / "m.npy", {"w": values}), "bfloat16")
    refused(write_npz(tmp_path / "m.npz", {"w": values}), "bfloat16")


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
@pytest.mark.parametrize("dtype", ["<f2", ">f2", ">f4", "<f8", ">i4"])
@pytest.mark.parametrize("order", "CF")
def test_numpy_files_in_any_order(tmp_path, rng, suffix, dtype, order):
    shape = 2, 3, stored.PIECE // 4
    values = np.asarray(rng.integers(1, 99, shape), dtype, order=order)
    values[1, 0, 512:768] = 0
    path = WRITERS[suffix](tmp_path / f"w{suffix}", {"w": values})
    same_bits(qlab.load(path)["w"], values.astype(np.float32))
    report = qlab.audit(path)
    assert [(f.kind, f.row, f.block) for f in report.findings] == [("zero", 3, 2)]
    same_bits(report.weights("w", 5, 7), values[1, 2, 7 * 256 : 8 * 256].astype(np.float32))


def test_big_endian_gguf(tmp_path):
    big = {"endianess": gguf.GGUFEndian.BIG, "metadata": lambda writer: writer.add_token_list(["a", "bc"])}
    model = qlab.load(write_gguf(tmp_path / "a.gguf", {"w": X, "h": X.astype(np.float16)}, **big))
    same_bits(model["w"], X)
    same_bits(model["h"], X.astype(np.float16).astype(np.float32))
    refused(write_gguf(tmp_path / "b.gguf", {"w": qlab.quantize(X, "Q8_0")}, **big), "big-endian")


def test_steps_over_a_vocabulary(tmp_path):
    def vocabulary(writer):
        writer.add_token_list([f"tøken{i}" for i in range(20_000)])
        writer.add_token_scores([0.5] * 20_000)
        writer.add_custom_alignment(128)

    same_bits(qlab.load(write_gguf(tmp_path / "m.gguf", {"w": X}, vocabulary))["w"], X)


def test_split_gguf_from_any_part(tmp_path):
    tensors = {f"t{i}": X * i for i in range(3)}
    write_gguf(tmp_path / "m {0}.gguf", tensors, split_max_tensors=1)
    parts = sorted(tmp_path.iterdir())
    assert len(parts) == 3
    for path in *parts, tmp_path:
        model = qlab.load(path)
        assert list(model) == list(tensors)
        same_bits(model["t2"], X * 2)
    refused(parts[1].rename(tmp_path / "renamed.gguf"), "one of 3 parts")
    refused(parts[0], "No such file", blamed=parts[1].name)
    refused(tmp_path, "2 models", "renamed.gguf")


@pytest.fixture
def sharded(tmp_path):
    """A model as Hugging Face's cache holds it: links to blobs, among other files."""
    snapshot = tmp_path / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    homes = {name: f"model-{n:05}-of-00002.safetensors" for n, name in enumerate("ab", 1)}
    for name, shard in homes.items():
        (snapshot / shard).symlink_to(write_safetensors(tmp_path / f"blob-{name}", {name: X}))
    (snapshot / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    for other in "config.json", "training_args.bin", "._model.safetensors":
        (snapshot / other).write_text("{}")
    return snapshot


def test_shards_by_index_folder_or_cache(sharded):
    index = sharded / "model.safetensors.index.json"
    twin = write_safetensors(sharded / "consolidated.safetensors", {"a": X})
    for path in index, sharded, sharded.parent.parent:
        assert list(qlab.load(path)) == ["a", "b"]
    index.unlink()
    refused(sharded, "tensor a is in both")
    twin.unlink()
    same_bits(qlab.load(sharded)["b"], X)


def test_a_missing_shard_or_tensor(sharded):
    index, shard = sharded / "model.safetensors.index.json", sharded / "model-00002-of-00002.safetensors"
    write_safetensors(shard, {"c": X})
    refused(index, "lists tensor b")
    shard.unlink()
    refused(index, "No such file", blamed=shard.name)
    index.unlink()
    refused(sharded, "No such file", blamed=shard.name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "weight_map"),
        ('{"weight_map": {"a": ', "damaged"),
        ('{"weight_map": {"a": 3}}', "damaged"),
        ('{"weight_map": {}}', "no tensors"),
        ('{"weight_map": {"a": "../m.safetensors"}}', "outside its folder"),
        ('{"weight_map": {"a": "pytorch_model-00001-of-00002.bin"}}', "pickle"),
    ],
)
def test_a_bad_index(tmp_path, text, cause):
    (path := tmp_path / "model.safetensors.index.json").write_text(text)
    refused(path, cause)


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>403</title>", "web page"),
        (b"Entry not found", "does not begin like"),
        (b'{"error": "Invalid username or password."}', "does not begin like"),
        (bytes(4096), "does not begin like"),
        (pickle.dumps([1.0]), "pickle"),
    ],
    ids=range(7),
)
def test_a_file_that_is_not_weights(tmp_path, suffix, content, cause):
    (path := tmp_path / f"model{suffix}").write_bytes(content)
    refused(path, cause)


def test_a_path_that_is_not_a_weight_file(tmp_path):
    refused(tmp_path / "missing.gguf", "No such file")
    refused(tmp_path, "no file that ends in")
    refused(tmp_path / "a\x1b[2J\n.gguf", blamed=r"a\x1b[2J\n.gguf")
    refused(sound(tmp_path, ".gguf").rename(tmp_path / "m.safetensors"), "it is a .gguf file")
    refused(write_safetensors(tmp_path / "none.safetensors", {}), "no tensors")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.gguf")
        refused(tmp_path / "pipe.gguf", "not a regular file")
    for wrong in None, "", X:
        with pytest.raises(qlab.QlabError, match="Expected the path"):
            qlab.load(wrong)


class Trap:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_never_unpickles(tmp_path):
    trap = Trap(tmp_path / "unpickled")
    refused(write_npy(tmp_path / "o.npy", {"w": np.array([trap])}), "never unpickles")
    refused(write_npz(tmp_path / "o.npz", {"x": X, "w": np.array([trap])}), "never unpickles")
    (folder := tmp_path / "old").mkdir()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(trap))
    refused(folder, "save_file", blamed="pytorch_model.bin")
    for name in "m.pt", "m.npz", "checkpoint":
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("m/data.pkl", pickle.dumps(trap))
        refused(tmp_path / name, "save_file")
    assert not trap.folder.exists()


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_download_cut_short_anywhere(tmp_path, suffix):
    path = sound(tmp_path, suffix)
    whole = path.read_bytes()
    for length in *range(0, 140, 3), len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        refused(path)


def test_damage_inside_an_archive(tmp_path):
    np.savez(path := tmp_path / "m.npz", w=np.tile(X, (9, 1)))
    damaged = bytearray(path.read_bytes())
    damaged[-2000] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(qlab.QlabError, match=r"m\.npz.*damaged.*CRC"):
        qlab.audit(path)


@pytest.mark.parametrize("suffix", WRITERS)
def test_any_damage_to_a_header_gives_a_report_or_a_message(tmp_path, suffix):
    path = sound(tmp_path, suffix)
    whole = path.read_bytes()

    @given(st.integers(0, 127), st.binary(min_size=1, max_size=8))
    def check(place, junk):
        path.write_bytes(whole[:place] + junk + whole[place + len(junk) :])
        try:
            outcome = repr(qlab.audit(path))
        except qlab.QlabError as error:
            outcome = str(error)
        assert path.name in outcome

    check()


def gguf_header(tensors, keys, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + rest + bytes(256)


NAME, HUGE = struct.pack("<Q", 1) + b"k", 2**62


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tensors.gguf", gguf_header(HUGE, 0), "limit is 65,536"),
        ("keys.gguf", gguf_header(0, HUGE), "limit is 65,536"),
        ("key.gguf", gguf_header(0, 1, struct.pack("<Q", HUGE)), "calls for"),
        ("strings.gguf", gguf_header(0, 1, NAME + struct.pack("<IIQ", 9, 8, HUGE)), "limit is 4,194,304"),
        ("numbers.gguf", gguf_header(0, 1, NAME + struct.pack("<IIQ", 9, 6, HUGE)), "calls for"),
        ("nested.gguf", gguf_header(0, 1, NAME + struct.pack("<IIQ", 9, 9, HUGE)), "list of lists"),
        ("wraps.gguf", gguf_header(1, 0, NAME + struct.pack("<IQQIQ", 2, 2**32, 2**32, 0, 0)), "calls for"),
        ("type.gguf", gguf_header(1, 0, NAME + struct.pack("<IQIQ", 1, 32, 999, 0)), "type 999"),
        ("header.safetensors", struct.pack("<Q", HUGE) + b"{}", "absurd length"),
        ("long.safetensors", struct.pack("<Q", 2**40) + b"{}", "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_absurd_headers(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    refused(tmp_path / name, cause)


@pytest.mark.parametrize("shape", [(2**40, 2**40), (-1, -1)])
def test_absurd_npy_shapes(tmp_path, shape):
    with (path := tmp_path / "m.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        file.write(bytes(64))
    refused(path, str(shape))


@pytest.mark.parametrize(
    ("name", "shape", "kept"),
    [
        ("token_embd.weight", (9, 32), False),
        ("blk.0.ffn_up_exps.weight", (4, 9, 32), False),
        ("blk.0.ffn_gate.weight", (9, 32), False),
        ("model.layers.0.mlp.gate_proj.weight", (9, 32), False),
        ("position_embd.weight", (9, 32), True),
        ("transformer.wpe.weight", (9, 32), True),
        ("blk.0.ffn_gate_inp.weight", (9, 32), True),
        ("model.layers.0.mlp.gate.weight", (9, 32), True),
        ("blk.0.attn_q_norm.weight", (9, 32), True),
        ("blk.0.ssm_a", (9, 32), True),
        ("h.0.attn.bias", (1, 1, 32, 32), True),
        ("cls.weight", (1, 32), True),
    ],
)
def test_which_tensors_stay_in_floats(name, shape, kept):
    assert bool(conventions.never_quantized(name, shape, gguf_name=True)) == kept


def test_only_gpt2s_layout_is_transposed():
    gpt2 = {
        "h.0.attn.c_attn.weight": (8, 24),
        "h.0.attn.c_proj.weight": (8, 8),
        "h.0.mlp.c_proj.weight": (32, 8),
    }
    assert conventions.stored_transposed(gpt2 | {"wte.weight": (99, 8)}) == set(gpt2)
    assert conventions.stored_transposed({name: shape[::-1] for name, shape in gpt2.items()}) == set()


@pytest.mark.parametrize("order", "CF")
def test_a_file_that_was_rewritten_is_not_read_by_its_old_header(tmp_path, order):
    np.save(path := tmp_path / "w.npy", X.copy(order))
    model, report = qlab.load(path), qlab.audit(path)
    np.save(path, X.astype(np.float64))
    for read in (lambda: model["w"], lambda: report.weights("w", 0, 0)):
        with pytest.raises(qlab.QlabError, match=r"w\.npy: it has changed"):
            read()


def test_a_relative_path_outlives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("w.npy", X)
    model = qlab.load("w.npy")
    monkeypatch.chdir(tmp_path.parent)
    np.testing.assert_array_equal(model["w"], X)


def test_an_unknown_tensor_is_refused_as_a_mapping_would(tmp_path):
    model = qlab.load(write_npy(tmp_path / "w.npy", {"w": X}))
    assert model.get("v") is None
    with pytest.raises(qlab.QlabError, match=r"^There is no tensor called 'v' in w\.npy"):
        model["v"]
