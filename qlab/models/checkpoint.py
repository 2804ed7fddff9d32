"""A GPT-2 folder as Hugging Face saves it, turned into tensors as llama.cpp names and shapes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from qlab.errors import QlabError, whole_number
from qlab.floats import Floats
from qlab.models.files import load
from qlab.models.stored import refusal
from qlab.models.vocabulary import read_json

ONLY_GPT2 = "qlab runs and exports only the GPT-2 family. qlab.audit and qlab.load take any model"
# Options that change the arithmetic, with the values that the forward pass and llama.cpp assume.
_ASSUMED: dict[str, tuple[object, ...]] = {
    "activation_function": ("gelu_new", "gelu_fast", "gelu_pytorch_tanh"),
    "scale_attn_weights": (True,),
    "scale_attn_by_inverse_layer_idx": (False,),
    "add_cross_attention": (False,),
}
_SIZES = {"n_layer": 12, "n_head": 12, "n_embd": 768, "n_positions": 1024, "vocab_size": 50257}  # GPT-2's


@dataclass(frozen=True)
class Config:
    layers: int
    heads: int
    width: int
    context: int
    vocabulary_size: int
    inner_width: int
    epsilon: float
    tied: bool  # whether the token embedding is also the output matrix
    start_token: int
    end_token: int


def read_config(folder: Path) -> Config:
    if not (folder / "config.json").is_file():
        cause = "it has no config.json" if folder.is_dir() else "it is not a folder"
        raise refusal(folder, f"{cause}. A model is a folder with config.json, a tokenizer and safetensors")
    given = read_json(folder / "config.json")
    if given.get("model_type") != "gpt2":
        raise refusal(folder, f"its model_type is {given.get('model_type')!r:.40}, and {ONLY_GPT2}")
    for option, values in _ASSUMED.items():
        if given.get(option, values[0]) not in values:
            raise refusal(folder, f"it sets {option} to {given[option]!r:.40}, unlike GPT-2. {ONLY_GPT2}")
    try:
        layers, heads, width, context, size = (whole_number(k, given.get(k, v)) for k, v in _SIZES.items())
        inner = whole_number("n_inner", given.get("n_inner") or 4 * width)
        epsilon = float(given.get("layer_norm_epsilon", 1e-5))
        if width % heads:
            raise QlabError(f"n_embd, {width}, is not a multiple of n_head, {heads}")
    except (TypeError, ValueError) as error:
        raise refusal(folder / "config.json", str(error).rstrip(".")) from None
    named = (given.get(f"{which}_token_id") for which in ("bos", "eos"))
    tokens = (token if isinstance(token, int) and 0 <= token < size else size - 1 for token in named)
    tied = bool(given.get("tie_word_embeddings", True))
    return Config(layers, heads, width, context, size, inner, epsilon, tied, *tokens)


def _expected(config: Config) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Each tensor's GGUF name, its name in the folder, and its shape there."""
    width, inner = config.width, config.inner_width

    def with_bias(name: str, key: str, *shape: int) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        yield f"{name}.weight", f"{key}.weight", shape
        yield f"{name}.bias", f"{key}.bias", shape[-1:]

    yield "token_embd.weight", "wte.weight", (config.vocabulary_size, width)
    yield "position_embd.weight", "wpe.weight", (config.context, width)
    for n in range(config.layers):
        yield from with_bias(f"blk.{n}.attn_norm", f"h.{n}.ln_1", width)
        yield from with_bias(f"blk.{n}.attn_qkv", f"h.{n}.attn.c_attn", width, 3 * width)
        yield from with_bias(f"blk.{n}.attn_output", f"h.{n}.attn.c_proj", width, width)
        yield from with_bias(f"blk.{n}.ffn_norm", f"h.{n}.ln_2", width)
        yield from with_bias(f"blk.{n}.ffn_up", f"h.{n}.mlp.c_fc", width, inner)
        yield from with_bias(f"blk.{n}.ffn_down", f"h.{n}.mlp.c_proj", inner, width)
    yield from with_bias("output_norm", "ln_f", width)
    if not config.tied:
        yield "output.weight", "lm_head.weight", (config.vocabulary_size, width)


def read_tensors(folder: Path, config: Config) -> dict[str, Floats]:
    """A layer's matrices are saved as (in, out), so they are transposed."""
    file = load(folder)
    stored = {key.removeprefix("transformer."): tensor for key, tensor in file.tensors.items()}
    if config.tied and "lm_head.weight" in stored:  # only one of two tied tensors need be saved
        stored.setdefault("wte.weight", stored["lm_head.weight"])
    if f"h.{config.layers}.ln_1.weight" in stored:
        raise refusal(folder, f"it holds more layers than the {config.layers} in config.json")
    tensors = {}
    for name, key, shape in _expected(config):
        if key not in stored or stored[key].shape != shape:
            found = f"has shape {stored[key].shape}" if key in stored else "is missing"
            raise refusal(folder, f"config.json calls for {key} of shape {shape}, which {found}")
        weights = stored[key].read()
        weights.flags.writeable = False  # models share them
        tensors[name] = weights.T if name.startswith("blk.") else weights
    return tensors
