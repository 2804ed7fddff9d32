"""A tensor that is still in its file: where it lies, and how to read it whole or a piece at a time."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from qlab.errors import QlabError
from qlab.floats import Floats, every_float16, silently
from qlab.formats import FORMATS, QuantizedTensor
from qlab.models.loops import look_up_each

PIECE = 2**18  # weights read at a time: whole super-blocks, and few enough to stay in the CPU's cache

_NUMPY_NAMES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"{kind[0].upper()}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}


def number_type(name: str) -> np.dtype[Any] | None:
    """The NumPy type that holds a type of safetensors or GGUF. A bfloat16 is held as its bit pattern."""
    if name.startswith("F8"):
        import ml_dtypes  # noqa: F401  (teaches NumPy these types, and is slow to import)
    known = "uint16" if name == "BF16" else _NUMPY_NAMES.get(name)
    return np.dtype(known).newbyteorder("<") if known else None


def type_name(dtype: np.dtype[Any]) -> str:
    """What safetensors and GGUF call a NumPy type."""
    numpy_name = dtype.name
    return next((name for name, known in _NUMPY_NAMES.items() if known == numpy_name), numpy_name)


def printable(text: object, limit: int = 200) -> str:
    """Text from a file, safe for a terminal: control characters are spelt out, and a long middle is cut."""
    whole = str(text)
    short = whole if len(whole) <= limit else f"{whole[: limit // 2]}…{whole[-(limit // 2) + 1 :]}"
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in short)


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn whatever a library raises over a bad file into one line that names the file and the cause."""
    try:
        yield
    except QlabError:
        raise
    except OSError as error:
        raise refusal(path, error.strerror or error) from None
    except MemoryError:
        raise refusal(path, "it does not fit in memory") from None
    except Exception as error:  # zipfile, zlib, NumPy, gguf and safetensors each have their own kinds
        raise refusal(path, f"the file is damaged or cut short ({error})") from None


def refusal(path: Path, cause: object) -> QlabError:
    return QlabError(f"Cannot read {printable(path, 400)}: {printable(cause, 400)}.")


def _version_of(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


@dataclass
class StoredTensor:
    name: str
    type: str  # as the file calls it: "F32", "BF16", "Q6_K", "I64"
    shape: tuple[int, ...]  # in weights, with the row length last
    dtype: np.dtype[Any] | None  # one stored item: a number, or a block's bytes. None: we cannot decode it
    path: Path
    offset: int
    block_size: int = 1  # weights in an item
    member: str | None = None  # the .npy file that holds it, inside an .npz archive
    fortran_order: bool = False

    def __post_init__(self) -> None:
        self._file = self.path.absolute()  # whatever the working directory is later
        self._version = _version_of(self._file)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self) -> Floats:
        """The whole tensor, as a fresh float32 array."""
        with blaming(self.path):
            weights = np.empty(self.size, np.float32)
            for index, items in enumerate(self.pieces()):
                weights[index * PIECE : (index + 1) * PIECE] = decode(items, self.type)
            return weights.reshape(self.shape, order="F" if self.fortran_order else "C")

    def pieces(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        """The items that hold weights `start` to `stop`, in the file's order, PIECE weights at a time."""
        stop = self.size if stop is None else stop
        if self.dtype is None:
            raise refusal(self.path, f"tensor {self.name} is of type {self.type}, which qlab cannot decode")
        with blaming(self.path), self._open() as stream:
            if self.member is not None and start == 0:
                stream.read(self.offset)  # from Python 3.12, a seek turns off the archive's checksum
            else:
                stream.seek(self.offset + start // self.block_size * self.dtype.itemsize)
            for first in range(start, stop, PIECE):
                count = min(PIECE, stop - first) // self.block_size
                yield np.frombuffer(stream.read(count * self.dtype.itemsize), self.dtype, count)

    def mapped(self) -> "HeldTensor":
        """A tensor of plain numbers as an array, for reading across the file's order."""
        if self.member is not None or self.dtype is None:  # an archive cannot be mapped
            return HeldTensor.of(self.name, self.read())
        with blaming(self.path), self._open() as stream:
            order: Any = "F" if self.fortran_order else "C"
            items = np.memmap(stream, self.dtype, "r", self.offset, self.shape, order)
        return HeldTensor(self.name, self.type, np.asarray(items))

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if _version_of(self._file) != self._version:
            raise refusal(self.path, "it has changed, or been cut short, since it was loaded. Load it again")
        with self._file.open("rb") as stream:
            if self.member is None:
                yield stream
            else:
                with zipfile.ZipFile(stream) as archive, archive.open(self.member) as member:
                    yield member


@dataclass(frozen=True)
class HeldTensor:
    """The same for an array of numbers or of blocks, in memory or mapped. It is read in row order."""

    name: str
    type: str
    items: NDArray[Any]
    block_size: int = 1

    @classmethod
    def of(cls, name: str, values: NDArray[Any] | QuantizedTensor) -> "HeldTensor":
        if isinstance(values, QuantizedTensor):
            return cls(name, values.format, values.blocks, FORMATS[values.format].block_size)
        return cls(name, type_name(values.dtype), values)

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.items.shape[:-1], self.items.shape[-1] * self.block_size)

    def pieces(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        if stop is None:
            return _pieces_of(self.items, PIECE // self.block_size)
        return iter([self.items.flat[start // self.block_size : stop // self.block_size]])


def _pieces_of(array: NDArray[Any], most: int) -> Iterator[NDArray[Any]]:
    """Whole rows where they fit, so that an array with any strides is copied a little at a time."""
    if array.size == 0:
        return
    step = most // (array.size // len(array))
    for start in range(0, len(array), max(step, 1)):
        yield from [array[start : start + step].ravel()] if step else _pieces_of(array[start], most)


@silently
def decode(items: NDArray[Any], type: str) -> Floats:
    """Stored items as float32. A bfloat16 never passes through float16, which has less range."""
    if type in FORMATS:
        return QuantizedTensor(type, items.view(FORMATS[type].dtype)).dequantize()
    if type == "BF16":  # the top half of a float32
        return np.left_shift(items.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
    if type == "F16":
        return look_up_each(items.astype(np.float16, copy=False).view(np.uint16), every_float16())
    if np.can_cast(items.dtype, np.float32, "same_kind"):
        return items.astype(np.float32, copy=False)
    import gguf  # slow to import, and only needed for the types that qlab does not write

    return np.asarray(gguf.dequantize(items.view(np.uint8), gguf.GGMLQuantizationType[type]), np.float32)
