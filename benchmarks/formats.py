"""Encoding and decoding through the public functions, beside ggml and the gguf package. One thread each."""

import timeit
from functools import partial

import gguf
import ml_dtypes
import numpy as np

import qlab
from benchmarks.timing import against, best_seconds, print_table
from qlab.formats import FORMATS, Format
from tools import ggml

ENCODE_TARGETS = {"Q2_K": 4, "Q4_K": 4, "Q5_K": 4, "Q6_K": 4, "Q3_K": 2, "Q8_0": 2}


def weights(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, np.float32) * np.float32(0.02)


def per_weight(seconds: float, x: np.ndarray) -> str:
    return f"{seconds / x.size * 1e9:.2f}"


def encode(x: np.ndarray, format: Format) -> list[str]:
    rivals = [partial(qlab.quantize, x, format.name), partial(ggml.quantize, x, format)]
    if format.sub_blocks == 1:  # the gguf package cannot encode K formats
        rivals.append(partial(gguf.quantize, x, gguf.GGMLQuantizationType(format.type_id)))
    ours, theirs, *package = best_seconds(*rivals, rounds=3 if format.sub_blocks > 1 else 7)
    one_block = partial(qlab.quantize, x[0, : format.block_size], format.name)
    return [
        format.name,
        per_weight(ours, x),
        per_weight(theirs, x),
        against(theirs / ours, ENCODE_TARGETS.get(format.name, 1)),
        against(package[0] / ours, 3) if package else "",
        f"{min(timeit.repeat(one_block, number=100)) * 1e4:.0f}",
    ]


def decode(x: np.ndarray, format: Format) -> list[str]:
    tensor = qlab.quantize(x, format.name)
    raw = tensor.blocks.view(np.uint8)
    ours, package, theirs = best_seconds(
        tensor.dequantize,
        partial(gguf.dequantize, raw, gguf.GGMLQuantizationType(format.type_id)),
        partial(ggml.dequantize, raw, format),
        rounds=7,
    )
    return [format.name, per_weight(ours, x), against(package / ours, 2), f"{theirs / ours:.2f}x"]


def other_input(label: str, x: np.ndarray) -> list[str]:
    """ggml takes only contiguous float32, so its time includes NumPy's conversion."""
    row = [label]
    for name in ("Q8_0", "Q4_K", "Q6_K"):
        ours, theirs = best_seconds(partial(qlab.quantize, x, name), partial(ggml.quantize, x, FORMATS[name]))
        row.append(f"{theirs / ours:.1f}x")
    return row


def main() -> None:
    x = weights(4096, 4096)
    print_table(
        "Encoding 4096 x 4096 weights",
        ["Format", "qlab, ns/weight", "ggml, ns/weight", "Against ggml", "Against gguf", "One block, µs"],
        (encode(x, format) for format in FORMATS.values()),
    )
    print_table(
        "Decoding 4096 x 4096 weights",
        ["Format", "qlab, ns/weight", "Against gguf", "Against ggml"],
        (decode(x, format) for format in FORMATS.values()),
    )
    inputs = {
        "48 x 768 real weights": qlab.data.real_weights(),
        "768 x 3072, transposed": weights(3072, 768).T,
        "1000 x 2304, bfloat16": weights(1000, 2304).astype(ml_dtypes.bfloat16),
        "1000 x 2304, float64": weights(1000, 2304).astype(np.float64),
    }
    print_table(
        "Encoding other inputs, against ggml",
        ["Input", "Q8_0", "Q4_K", "Q6_K"],
        (other_input(*item) for item in inputs.items()),
    )
