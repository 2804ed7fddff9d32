"""The real ggml's quantizers and decoders, called through ctypes."""

import ctypes
import functools

import numpy as np

from qlab.formats import Format
from tools.programs import program


@functools.cache
def library() -> ctypes.CDLL:
    folder = program("llama-quantize").resolve().parent.parent / "lib"
    return ctypes.CDLL(str(min(folder.glob("libggml-base.*"))))


def address(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def quantize(x: np.ndarray, format: Format) -> np.ndarray:
    """ggml_quantize_chunk on float32 rows, with no importance matrix."""
    x = np.ascontiguousarray(x, np.float32)
    raw = np.empty(x.size // format.block_size * format.block_bytes, np.uint8)
    sizes = map(ctypes.c_int64, (0, x.size // x.shape[-1], x.shape[-1]))
    library().ggml_quantize_chunk(format.type_id, address(x), address(raw), *sizes, None)
    return raw


def dequantize(raw: np.ndarray, format: Format) -> np.ndarray:
    x = np.empty(raw.size // format.block_bytes * format.block_size, np.float32)
    decoder = getattr(library(), f"dequantize_row_q{format.name[1:]}")
    decoder(address(raw), address(x), ctypes.c_int64(x.size))
    return x
