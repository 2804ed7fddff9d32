"""Writing a model as a GGUF file."""

import os
import uuid
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import gguf
import numpy as np

from qlab.errors import QlabError
from qlab.formats import QuantizedTensor
from qlab.models.stored import printable

if TYPE_CHECKING:
    from qlab.models.gpt2 import Model


def write_gguf(model: "Model", path: Path, overwrite: bool) -> Path:
    """The file is written under another name, and gets its own only when it is complete."""
    if not isinstance(overwrite, bool):
        raise QlabError(f"overwrite must be True or False; got {overwrite!r:.60}.")
    draft = path.parent / f".{uuid.uuid4().hex}.part"
    try:
        if path.is_dir():
            raise QlabError(f"{printable(path)} is a folder. Name a file, such as model.gguf.")
        if os.path.lexists(path) and not overwrite:
            raise FileExistsError
        draft.touch()
        try:
            _write(model, draft)
            if not overwrite:
                path.touch(exist_ok=False)  # fails if someone took the name while we wrote
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except FileExistsError:
        raise QlabError(f"{printable(path)} exists. Choose another name, or pass overwrite=True.") from None
    except OSError as error:
        raise QlabError(f"Cannot write {printable(path)}: {error.strerror or error}.") from None
    return path


def _write(model: "Model", path: Path) -> None:
    writer = gguf.GGUFWriter(path, "gpt2")
    _describe_network(model, writer)
    _describe_vocabulary(model, writer)
    arrays = []
    for name, tensor in model.tensors.items():
        packed = isinstance(tensor, QuantizedTensor)
        arrays.append(array := tensor.blocks.view(np.uint8) if packed else tensor)
        type = gguf.GGMLQuantizationType[tensor.format] if packed else None
        writer.add_tensor_info(name, array.shape, array.dtype, array.nbytes, type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for array in arrays:
            writer.write_tensor_data(np.ascontiguousarray(array))
    finally:
        writer.close()
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _describe_network(model: "Model", writer: gguf.GGUFWriter) -> None:
    config = model.config
    writer.add_name(printable(model.name))
    writer.add_block_count(config.layers)
    writer.add_context_length(config.context)
    writer.add_embedding_length(config.width)
    writer.add_feed_forward_length(config.inner_width)
    writer.add_head_count(config.heads)
    writer.add_layer_norm_eps(config.epsilon)
    # Only a label. GGUF has none for a pure Q3_K, Q4_K or Q5_K, and the small recipe is the nearest.
    usual = Counter(model.formats.values()).most_common(1)[0][0]
    labels = gguf.LlamaFileType.__members__
    writer.add_file_type(labels.get(f"MOSTLY_{usual}") or labels.get(f"MOSTLY_{usual}_S") or 0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)


def _describe_vocabulary(model: "Model", writer: gguf.GGUFWriter) -> None:
    vocabulary, config, kinds = model.vocabulary, model.config, gguf.TokenType
    numbers = range(config.vocabulary_size)
    types = dict.fromkeys(vocabulary.spellings, kinds.NORMAL)
    types |= dict.fromkeys(vocabulary.added, kinds.USER_DEFINED)
    types |= dict.fromkeys(vocabulary.special, kinds.CONTROL)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([vocabulary.spellings.get(n, f"[PAD{n}]") for n in numbers])
    writer.add_token_types([int(types.get(n, kinds.UNUSED)) for n in numbers])
    writer.add_token_merges(vocabulary.merges)
    writer.add_bos_token_id(config.start_token)
    writer.add_eos_token_id(config.end_token)
    writer.add_add_bos_token(False)
