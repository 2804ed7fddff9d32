"""The list of tensors in a safetensors, .npy or .npz file. Nothing but headers is read, and no pickle."""

import json
import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import safetensors

from qlab.models.stored import StoredTensor, number_type, refusal, type_name

MOST_TENSORS = 2**18  # in one file
DEFLATE_LIMIT = 1032  # no deflated byte expands to more than this many
PICKLE_ADVICE = (
    "it is a pickle checkpoint, which qlab never opens because a pickle can run code. If you trust it, "
    "convert it: safetensors.torch.save_file(torch.load(path, weights_only=True), 'model.safetensors')"
)


def check_count(path: Path, what: str, count: int, most: int = MOST_TENSORS) -> None:
    if count > most:
        raise refusal(path, f"its header claims {count:,} {what}, and the limit is {most:,}")


def safetensors_tensors(path: Path) -> list[StoredTensor]:
    # The library checks every size and offset against the file, but does not hand the offsets over.
    with safetensors.safe_open(path, "numpy") as file, path.open("rb") as stream:
        names = file.offset_keys()
        check_count(path, "tensors", len(names))
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    entries = ((name, header[name]["dtype"], header[name]) for name in names)
    return [
        StoredTensor(name, kind, tuple(e["shape"]), number_type(kind), path, start + e["data_offsets"][0])
        for name, kind, e in entries
    ]


def npy_tensors(path: Path) -> list[StoredTensor]:
    with path.open("rb") as stream:
        return [_npy_tensor(path, path.stem, stream, path.stat().st_size, member=None)]


def npz_tensors(path: Path) -> list[StoredTensor]:
    tensors = []
    with zipfile.ZipFile(path) as archive:
        if any(name.endswith("data.pkl") for name in archive.namelist()):
            raise refusal(path, PICKLE_ADVICE)
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_count(path, "arrays", len(members))
        claimed = sum(member.file_size for member in members)
        check_count(path, "bytes", claimed, DEFLATE_LIMIT * path.stat().st_size)
        for member in members:
            with archive.open(member) as stream:
                name = member.filename.removesuffix(".npy")
                tensors.append(_npy_tensor(path, name, stream, member.file_size, member.filename))
    return tensors


def _npy_tensor(path: Path, name: str, stream: IO[bytes], length: int, member: str | None) -> StoredTensor:
    version = np.lib.format.read_magic(stream)
    read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, fortran_order, dtype = read(stream)
    if dtype.hasobject:
        raise refusal(
            path, f"{name} holds Python objects, and qlab never unpickles. Save an array of numbers"
        )
    if dtype == np.dtype("V2"):
        raise refusal(
            path,
            f"{name} holds 2-byte values of no stated type, which is how NumPy saves bfloat16. If that is "
            "what they are, save array.view(ml_dtypes.bfloat16).astype(np.float32), or use safetensors",
        )
    if dtype == np.dtype("V1"):
        raise refusal(path, f"{name} holds bytes of no stated type, as NumPy saves 8-bit floats. Use float32")
    needed, present = math.prod(shape) * dtype.itemsize, length - stream.tell()
    if min(shape, default=0) < 0 or needed > present:
        raise ValueError(f"{name}, of shape {shape}, needs {needed:,} bytes and has {present:,}")
    real = dtype if dtype.kind in "biuf" else None
    return StoredTensor(name, type_name(dtype), shape, real, path, stream.tell(), 1, member, fortran_order)
