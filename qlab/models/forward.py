"""GPT-2's forward pass. Tensors have their GGUF names, and a matrix has one row for each output."""

from collections.abc import Callable

import numpy as np

from qlab.formats import QuantizedTensor
from qlab.models.gpt2 import Array, Model

Multiply = Callable[[str, Array], Array]  # (a matrix's name, activations) -> activations @ matrix.T


def forward(
    model: Model, tokens: Array, multiply: Multiply, first: int = 0, precision: type = np.float64
) -> Array:
    """For tokens of shape (chunks, length): the logits of the next token, at each place from `first` on."""

    def linear(name: str, x: Array) -> Array:
        return np.asarray(multiply(f"{name}.weight", x), precision) + as_floats(model.tensors[f"{name}.bias"])

    def norm(name: str, x: Array) -> Array:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + model.config.epsilon)
        return np.asarray(x * model.tensors[f"{name}.weight"] + model.tensors[f"{name}.bias"])

    x: Array = as_floats(model.tensors["token_embd.weight"][tokens]).astype(precision)
    x += model.tensors["position_embd.weight"][: tokens.shape[1]]
    for layer in (f"blk.{n}" for n in range(model.config.layers)):
        mixed = attention(linear(f"{layer}.attn_qkv", norm(f"{layer}.attn_norm", x)), model.config.heads)
        x += linear(f"{layer}.attn_output", mixed)
        wide = gelu(linear(f"{layer}.ffn_up", norm(f"{layer}.ffn_norm", x)))
        x += linear(f"{layer}.ffn_down", wide)
    return multiply(model.output, norm("output_norm", x[:, first:]))


def attention(qkv: Array, heads: int) -> Array:
    """Each token takes a weighted mean of the values of the tokens up to itself. No weights take part."""
    chunks, length, _ = qkv.shape
    queries, keys, values = qkv.reshape(chunks, length, 3, heads, -1).transpose(2, 0, 3, 1, 4)
    scores = queries @ keys.swapaxes(-1, -2) / queries.shape[-1] ** 0.5
    scores += np.triu(np.full((length, length), -np.inf, qkv.dtype), 1)  # no looking ahead
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    mixed: Array = shares @ values / shares.sum(-1, keepdims=True)
    return mixed.swapaxes(1, 2).reshape(chunks, length, -1)


def gelu(x: Array) -> Array:
    """A smooth max(x, 0)."""
    return np.asarray(0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x))))


def as_floats(tensor: Array | QuantizedTensor) -> Array:
    """A tensor's weights in float32."""
    return tensor.dequantize() if isinstance(tensor, QuantizedTensor) else np.asarray(tensor, np.float32)
