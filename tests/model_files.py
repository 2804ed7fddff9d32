"""Small weight files for tests, written by the formats' own libraries."""

import gguf
import numpy as np
from safetensors.numpy import save_file

import qlab

RAMP = np.linspace(-1, 1, 256, dtype=np.float32)


def write_safetensors(path, tensors):
    save_file({name: np.array(values, order="C") for name, values in tensors.items()}, path)
    return path


def write_gguf(path, tensors, metadata=lambda writer: None, **options):
    """A tensor is an array, a QuantizedTensor, or a pair of a type's name and rows of bytes."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    metadata(writer)
    for name, values in tensors.items():
        if isinstance(values, qlab.QuantizedTensor):
            values = values.format, values.blocks.view(np.uint8)
        kind, data = values if isinstance(values, tuple) else (None, values)
        writer.add_tensor(name, data, raw_dtype=kind and gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def troubled():
    """Rows of two super-blocks, with one finding of each kind that floats can have but row_length."""
    x = np.tile(RAMP, (8, 2))
    x[1, 261] = np.nan
    x[2:4, 256:] = 0
    x[4, :256] *= 1e-25
    x[5, 256:] *= 1e-4
    x[6, 300] = 6e5
    return x


def places(report, kind=None):
    return [(f.kind, f.row, f.block) for f in report.findings if kind in (None, f.kind)]
