"""The lesson model: `load_model`, and the `Model` that it returns."""

import functools
import os
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from types import MappingProxyType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from qlab.errors import QlabError, look_up
from qlab.floats import to_float16
from qlab.formats import FORMATS, QuantizedTensor, as_weights, quantize
from qlab.formats.checks import stored_type
from qlab.models.checkpoint import Config, read_config, read_tensors
from qlab.models.conventions import never_quantized
from qlab.models.files import as_path
from qlab.models.hub import download, is_downloaded
from qlab.models.stored import blaming, type_name
from qlab.models.vocabulary import Vocabulary
from qlab.models.waiting import progress_bar

__all__ = ["Model", "download", "is_downloaded", "load_model"]

Array = NDArray[Any]
Tensor = Array | QuantizedTensor
_TYPES = {name: name for name in (*FORMATS, "F16", "F32")}


class Model:
    """A GPT-2. `.tensors` maps GGUF names to read-only arrays and quantized tensors."""

    def __init__(self, name: str, config: Config, vocabulary: Vocabulary, tensors: Mapping[str, Tensor]):
        self.name, self.config, self.vocabulary = name, config, vocabulary
        self.tensors: Mapping[str, Any] = MappingProxyType(tensors)
        self.output = "token_embd.weight" if config.tied else "output.weight"
        # The type of each matrix that llama.cpp would quantize.
        self.formats = {
            name: tensor.format if isinstance(tensor, QuantizedTensor) else type_name(tensor.dtype)
            for name, tensor in tensors.items()
            if not never_quantized(name, tensor.shape, gguf_name=True)
        }
        # Models made from this one share their tensors, for as long as any of them needs one.
        self._converted: WeakValueDictionary[tuple[str, str], Tensor] = WeakValueDictionary()

    @property
    def nbytes(self) -> int:
        """The size of the tensors. A GGUF file adds the vocabulary."""
        return sum(tensor.nbytes for tensor in self.tensors.values())

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} in {format}" for format, count in Counter(self.formats.values()).items())
        return f"<{self.name}: {self.config.layers} layers, {self.nbytes / 1e6:.1f} MB; matrices: {counts}>"

    def quantized(self, format: str | None, overrides: Mapping[str, Any] | None = None) -> "Model":
        """A new model with every matrix in `format`, as `llama-quantize --pure` makes it. None is float32.

        `overrides` maps a tensor's name to another format, to a `QuantizedTensor` that takes its place,
        or to an array of other weights, which is then treated as the original would have been.
        """
        if set(self.formats.values()) != {"F32"}:
            raise QlabError("This model is already quantized. Start from the float32 one, from load_model.")
        if not isinstance(overrides, Mapping | None):
            raise QlabError('overrides is a dict, such as {"token_embd.weight": "Q6_K"}.')
        format = _type_called(format)
        choices = {name: self._checked(name, choice) for name, choice in (overrides or {}).items()}
        tensors: dict[str, Any] = dict(self.tensors)
        tensors |= {name: choice for name, choice in choices.items() if not isinstance(choice, str)}
        pending = [name for name in self.formats if not isinstance(tensors[name], QuantizedTensor)]
        with progress_bar("Quantizing", sum(tensors[name].size for name in pending)) as bar:
            for name in pending:
                weights, choice = tensors[name], choices.get(name)
                usual = stored_type(format, weights.shape[-1]) if format in FORMATS else format
                key = name, choice if isinstance(choice, str) else usual
                known = self._converted if weights is self.tensors[name] else {}
                tensors[name] = known[key] = known[key] if key in known else _convert(*key, weights)
                bar.update(weights.size)
        return Model(self.name, self.config, self.vocabulary, tensors)

    def _checked(self, name: str, choice: Any) -> str | Tensor:
        """An override as a type's name, or as a tensor of our own."""
        if name not in self.tensors:
            near = get_close_matches(str(name), self.tensors, 1)
            advice = f"Did you mean {near[0]!r}?" if near else "The names are GGUF's: see model.tensors."
            raise QlabError(f"The override {name!r:.80} names no tensor of this model. {advice}")
        shape = self.tensors[name].shape
        if choice is None or isinstance(choice, str):
            choice = _type_called(choice)
            packed = choice != "F32"
        else:
            packed = isinstance(choice, QuantizedTensor)
            choice = (
                QuantizedTensor(choice.format, choice.blocks.copy()) if packed else as_weights(choice).copy()
            )
            if choice.shape != shape:
                raise QlabError(f"{name} has shape {shape}, but its override has {choice.shape}.")
            _freeze(choice)
        if packed and name not in self.formats:
            raise QlabError(f"llama.cpp keeps {name} in float32 ({never_quantized(name, shape)}).")
        return choice  # type: ignore[no-any-return]

    def write_gguf(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write a file that llama.cpp loads: whole or not at all, and over another only if asked."""
        from qlab.models.export import write_gguf  # the gguf package is slow to import

        return write_gguf(self, as_path(path, "a file to write"), overwrite)


def _type_called(format: str | None) -> str:
    return look_up("format", "F32" if format is None else format, _TYPES)


def _freeze(tensor: Tensor) -> Tensor:
    (tensor.blocks if isinstance(tensor, QuantizedTensor) else tensor).flags.writeable = False
    return tensor


def _convert(name: str, format: str, weights: Array) -> Tensor:
    if format == "F32":
        return weights
    if format == "F16":
        if not np.isfinite(halves := to_float16(weights)).all():
            raise QlabError(f"Cannot store {name} in F16: it has a weight that is NaN or beyond 65504.")
        return _freeze(halves)
    try:
        return _freeze(quantize(weights, format))
    except QlabError as error:
        raise QlabError(f"Cannot quantize {name}. {error}") from None


def load_model(folder: str | os.PathLike[str] | None = None) -> Model:
    """distilgpt2, downloaded on first use (354 MB), or the GPT-2-family model in `folder`."""
    path = download() if folder is None else as_path(folder, "a model's folder")
    with blaming(path):
        config = read_config(path)
        files = [(file.name, file.stat()) for file in sorted(path.iterdir()) if file.is_file()]
    versions = tuple((name, facts.st_size, facts.st_mtime_ns) for name, facts in files)
    return _read("distilgpt2" if folder is None else path.resolve().name, path.resolve(), config, versions)


@functools.lru_cache(maxsize=1)
def _read(name: str, folder: Path, config: Config, _versions: object) -> Model:
    """Loading the same files again gives the same model, and takes no more memory."""
    vocabulary = Vocabulary(folder)
    if (needed := max(vocabulary.spellings) + 1) > config.vocabulary_size:
        raise QlabError(f"The tokenizer has {needed} tokens, but the model only {config.vocabulary_size}.")
    return Model(name, config, vocabulary, read_tensors(folder, config))
