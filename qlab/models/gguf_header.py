"""The list of tensors in a GGUF file, through the gguf package."""

import math
import struct
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from qlab.models.headers import check_count
from qlab.models.stored import StoredTensor, number_type, refusal

MOST_ENTRIES = 2**16  # tensors, or metadata keys
MOST_STRINGS = 2**22  # in all the metadata's lists; the largest vocabularies, with merges, have about 2^20
MOST_BYTES = 2**28
MOST_DIMENSIONS = 4


class _Reader(gguf.GGUFReader):
    """gguf's reader, made to step over lists and to check each size before it trusts it.

    The original makes two arrays for every token of a vocabulary, and reads on past the end of the file.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.strings = path, 0
        super().__init__(path)

    def _check_end(self, end: int) -> None:
        if end > self.data.size:
            raise ValueError(f"its header calls for {end:,} bytes or more, and it has {self.data.size:,}")

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        item = np.dtype(dtype).newbyteorder(override_order or self.byte_order)
        self._check_end(int(offset) + int(count) * item.itemsize)
        return np.frombuffer(self.data, item, int(count), int(offset))

    def _get_str(self, offset: int) -> Any:
        length, text = super()._get_str(offset)
        check_count(self.path, "bytes for itself", offset + text.size, MOST_BYTES)
        return length, text

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type != gguf.GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        kind = gguf.GGUFValueType(self._get(orig_offs, np.uint32)[0])
        count, end = int(self._get(orig_offs + 4, np.uint64)[0]), orig_offs + 12
        if kind == gguf.GGUFValueType.STRING:
            self.strings += count
            check_count(self.path, "strings", self.strings, MOST_STRINGS)
            length_at = struct.Struct(">Q" if self.endianess == gguf.GGUFEndian.BIG else "<Q").unpack_from
            data = self.data.data
            for _ in range(count):
                end += 8 + length_at(data, end)[0]
        elif kind == gguf.GGUFValueType.ARRAY:
            raise ValueError("its metadata has a list of lists, which llama.cpp does not read either")
        else:
            end += count * np.dtype(self.gguf_scalar_to_np[kind]).itemsize
        self._check_end(end)
        return end - orig_offs, [self.data[orig_offs:end]], [], [gguf.GGUFValueType.ARRAY]

    def _build_fields(self, offs: int, count: int) -> int:
        check_count(self.path, "metadata keys", int(count), MOST_ENTRIES)
        return super()._build_fields(offs, count)

    def _build_tensor_info(self, offs: int, count: int) -> Any:
        check_count(self.path, "tensors", int(count), MOST_ENTRIES)
        return super()._build_tensor_info(offs, count)

    def _build_tensors(self, start_offs: int, fields: list[gguf.ReaderField]) -> None:
        known = set(gguf.GGML_QUANT_SIZES)
        for field in fields:  # in Python's integers, which do not wrap round
            dimensions, (kind,), (offset,) = (part.tolist() for part in field.parts[3:])
            check_count(self.path, f"dimensions for {field.name}", len(dimensions), MOST_DIMENSIONS)
            if kind not in known:
                raise refusal(self.path, f"tensor {field.name} has type {kind}, unknown to the gguf package")
            block_size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
            self._check_end(int(start_offs) + offset + math.prod(dimensions) * block_bytes // block_size)
        super()._build_tensors(int(start_offs), fields)


def gguf_tensors(path: Path) -> tuple[list[StoredTensor], int]:
    """The file's tensors, and the number of files that its model is split over."""
    reader = _Reader(path)
    split = reader.get_field(gguf.Keys.Split.LLM_KV_SPLIT_COUNT)
    return [_stored(path, tensor) for tensor in reader.tensors], max(1, int(split.contents()) if split else 1)


def _stored(path: Path, tensor: gguf.ReaderTensor) -> StoredTensor:
    kind = tensor.tensor_type
    block_size, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    if tensor.data.dtype != np.uint8:  # plain numbers, in the file's byte order
        dtype: np.dtype[Any] | None = tensor.data.dtype
    elif not tensor.shape.dtype.isnative:
        raise refusal(path, f"its {kind.name} tensors are big-endian. Run gguf-convert-endian on a copy")
    elif block_size == 1:
        dtype = number_type(kind.name)
    else:
        dtype = np.dtype(f"V{block_bytes}") if kind in gguf.quants._type_traits else None
    shape = tuple(tensor.shape.tolist()[::-1])  # GGUF lists the row length first
    return StoredTensor(tensor.name, kind.name, shape, dtype, path, tensor.data_offset, block_size)
