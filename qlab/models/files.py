"""`load`: from a path, as people have it, to the tensors of a model."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from qlab.errors import QlabError, brief
from qlab.floats import Floats
from qlab.models import headers
from qlab.models.stored import StoredTensor, blaming, printable, refusal

SUFFIXES = (".safetensors", ".gguf", ".npz", ".npy")  # in a folder, the first kind that is present is read
_PICKLE_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt", ".pkl", ".pickle")
_SHARD = re.compile(r"(?P<model>.*)-\d{5}-of-(?P<count>\d{5})(?P<suffix>\.\w+)")

# What a file is, going by its first bytes: a suffix that we read, or the reason why we cannot.
_CONTENTS = {
    rb"\Z": "the file is empty",
    rb"GGUF": ".gguf",
    rb"\x93NUMPY": ".npy",
    rb"PK(\x03\x04|\x05\x06)": ".npz",
    rb".{7}\0\s*\{": ".safetensors",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the weights. Run `git lfs pull` to fetch them",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)": "it is a web page, not weights. Download it again",
    rb"\x80[\x02-\x05]": headers.PICKLE_ADVICE,
    rb"lmgg|fmgg|tjgg": "it is in a GGML format from before GGUF. Convert the original model to GGUF",
    rb".{8}\{": "its header claims an absurd length",
}


class NoSuchTensorError(QlabError, KeyError):
    """A KeyError too, as a mapping must raise."""

    __str__ = ValueError.__str__  # KeyError's own would put the message in quotes


class WeightFile(Mapping[str, Floats]):
    """Tensor names to float32 arrays. Each look-up reads that tensor afresh, and no file stays open."""

    def __init__(self, path: Path, kind: str, tensors: Iterable[StoredTensor]) -> None:
        self.path, self.kind = path, kind  # kind is one of SUFFIXES
        self.tensors: dict[str, StoredTensor] = {}  # types and shapes, known without reading any weights
        for tensor in tensors:
            if (twin := self.tensors.setdefault(tensor.name, tensor)) is not tensor:
                places = f"{twin.path.name} and {tensor.path.name}"
                raise refusal(path, f"tensor {tensor.name} is in both {places}. Name the file to read")
        if not self.tensors:
            raise refusal(path, "it holds no tensors")

    def __getitem__(self, name: str) -> Floats:
        if name not in self.tensors:
            raise NoSuchTensorError(
                f"There is no tensor called {brief(name)} in {printable(self.path.name)}."
            )
        return self.tensors[name].read()

    def __contains__(self, name: object) -> bool:
        return name in self.tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self.tensors)

    def __len__(self) -> int:
        return len(self.tensors)

    def __repr__(self) -> str:
        return f"<{len(self):,} tensor{'s' * (len(self) != 1)} in {printable(self.path.name)}>"


def as_path(path: object, wanted: str) -> Path:
    """A path as a user typed it, with ~ expanded, or an error that says what was wanted."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fsdecode(path):
        raise QlabError(f"Expected the path of {wanted}; got {brief(path)}.")
    return Path(os.path.expanduser(os.fsdecode(path)))  # noqa: PTH111  (Path's own raises on "~nobody")


def load(path: str | os.PathLike[str]) -> WeightFile:
    """A lazy mapping from tensor name to float32 array.

    `path` is a GGUF file (any part of a split one), a safetensors file or index, an .npy or .npz file, or
    a folder that holds one model. Shapes and names are the file's own, with the row length last.
    """
    path = as_path(path, "a weight file or a folder")
    with blaming(path):
        if path.is_dir():
            return _load_folder(path)
        if path.name.lower().endswith(".index.json"):
            return _load_index(path)
        kind = _kind_of(path)
        return WeightFile(path, kind, _gguf_model(path) if kind == ".gguf" else _tensors_in(path))


def _kind_of(path: Path) -> str:
    """The suffix that fits the file's contents. A name that says otherwise is refused."""
    if path.exists() and not path.is_file():
        raise refusal(path, "it is not a regular file")
    with path.open("rb") as stream:
        start = stream.read(256)
    suffix = path.suffix.lower()
    found = next((what for pattern, what in _CONTENTS.items() if re.match(pattern, start, re.DOTALL)), None)
    if suffix in _PICKLE_SUFFIXES and found in (None, ".npz"):
        raise refusal(path, headers.PICKLE_ADVICE)
    if found is None:
        expected = suffix if suffix in SUFFIXES else ", ".join(SUFFIXES[:-1]) + f" or {SUFFIXES[-1]}"
        raise refusal(path, f"it does not begin like a {expected} file")
    if found not in SUFFIXES:
        raise refusal(path, found)
    if suffix in SUFFIXES and suffix != found:
        actual = (
            "a zip archive, such as .npz or a PyTorch checkpoint" if found == ".npz" else f"a {found} file"
        )
        raise refusal(path, f"its name says {suffix}, but it is {actual}")
    return found


def _tensors_in(path: Path) -> list[StoredTensor]:
    with blaming(path):
        readers = {".npy": headers.npy_tensors, ".npz": headers.npz_tensors}
        return readers.get(_kind_of(path), headers.safetensors_tensors)(path)


def _all_shards(path: Path) -> list[Path]:
    """Every part of the model that `name-00002-of-00003.suffix` belongs to."""
    name = _SHARD.fullmatch(path.name)
    if name is None or int(name["count"]) == 0:
        return [path]
    pattern = "{model}-{0:05}-of-{count}{suffix}"
    return [path.with_name(pattern.format(n + 1, **name.groupdict())) for n in range(int(name["count"]))]


def _gguf_model(path: Path) -> Iterator[StoredTensor]:
    from qlab.models.gguf_header import gguf_tensors  # the gguf package is slow to import

    shards = _all_shards(path)
    for shard in shards:
        with blaming(shard):
            _kind_of(shard)
            tensors, parts = gguf_tensors(shard)
        if parts > len(shards):
            wanted = f"NAME-00001-of-{parts:05}.gguf"
            raise refusal(shard, f"it is one of {parts} parts, which must be named {wanted} and so on")
        yield from tensors


def _load_index(path: Path) -> WeightFile:
    with blaming(path):
        headers.check_count(path, "bytes", path.stat().st_size, 10**8)
        index = json.loads(path.read_bytes())
        homes = index.get("weight_map") if isinstance(index, dict) else None
        if not isinstance(homes, dict):
            raise refusal(path, 'it has no "weight_map"')
        shards = sorted(set(homes.values()))
        if any(shard.lower().endswith(_PICKLE_SUFFIXES) for shard in shards):
            raise refusal(path, headers.PICKLE_ADVICE)
        if any(Path(shard).anchor or ".." in Path(shard).parts for shard in shards):
            raise refusal(path, "it names files outside its folder")
    tensors = (tensor for shard in shards for tensor in _tensors_in(path.parent / shard))
    model = WeightFile(path, ".safetensors", tensors)
    for name in homes:
        if name not in model:
            raise refusal(path, f"it lists tensor {name}, which is not in {homes[name]}")
    return model


def _load_folder(folder: Path) -> WeightFile:
    files = sorted(file for file in folder.iterdir() if not file.name.startswith(".") and not file.is_dir())

    def named(*endings: str) -> list[Path]:
        return [file for file in files if file.name.lower().endswith(endings)]

    if indexes := named(".safetensors.index.json"):
        return _load_index(_only(folder, indexes))
    kind = next((suffix for suffix in SUFFIXES if named(suffix)), None)
    if kind is None and (folder / "snapshots").is_dir():  # a model in Hugging Face's cache
        main, snapshots = folder / "refs" / "main", folder / "snapshots"
        latest = [snapshots / main.read_text().strip()] if main.is_file() else sorted(snapshots.glob("[!.]*"))
        return load(_only(snapshots, latest))
    if kind is None:
        if pickles := named(*_PICKLE_SUFFIXES):
            return load(pickles[0])
        raise refusal(folder, f"the folder has no file that ends in {', '.join(SUFFIXES)}")
    if kind == ".gguf":
        return load(_only(folder, sorted({_all_shards(file)[0] for file in named(kind)})))
    shards = sorted({shard for file in named(kind) for shard in _all_shards(file)})
    return WeightFile(folder, kind, (tensor for shard in shards for tensor in _tensors_in(shard)))


def _only(folder: Path, models: list[Path]) -> Path:
    if len(models) != 1:
        names = ", ".join(model.name for model in models)
        raise refusal(folder, f"it holds {len(models)} models, so name the one to read: {names}")
    return models[0]
