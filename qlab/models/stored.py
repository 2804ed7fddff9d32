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
from qlab.floats import Floats
from qlab.formats import FORMATS, from_bytes

PIECE = 2**18  # weights read at a time: whole super-blocks, and few enough to stay in the CPU's cache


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


@dataclass(frozen=True)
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

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def read(self) -> Floats:
        """The whole tensor, as a fresh float32 array."""
        with blaming(self.path):
            weights = np.empty(self.size, np.float32)
            for index, items in enumerate(self.pieces()):
                weights[index * PIECE : (index + 1) * PIECE] = self.decode(items)
            return weights.reshape(self.shape, order="F" if self.fortran_order else "C")

    def pieces(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        """The items that hold weights `start` to `stop`, in the file's order, PIECE weights at a time."""
        stop = self.size if stop is None else stop
        if self.dtype is None:
            raise refusal(self.path, f"tensor {self.name} is of type {self.type}, which qlab cannot decode")
        with blaming(self.path), self._open() as stream:
            stream.seek(self.offset + start // self.block_size * self.dtype.itemsize)
            for first in range(start, stop, PIECE):
                count = min(PIECE, stop - first) // self.block_size
                yield np.frombuffer(stream.read(count * self.dtype.itemsize), self.dtype, count)

    def mapped(self) -> NDArray[Any]:
        """An unquantized tensor as an array, for reading across the file's order."""
        if self.member is not None or self.size == 0:  # an archive cannot be mapped
            return self.read()
        with blaming(self.path):
            order: Any = "F" if self.fortran_order else "C"
            return np.memmap(self.path, self.dtype, "r", self.offset, self.shape, order)

    def decode(self, items: NDArray[Any]) -> Floats:
        """Stored items as float32 weights."""
        with np.errstate(all="ignore"):
            if self.block_size == 1:
                return widen(items)
            if self.type in FORMATS:
                return from_bytes(
                    items.view(np.uint8), self.type, (items.size * self.block_size,)
                ).dequantize()
            import gguf

            decoded = gguf.dequantize(items.view(np.uint8), gguf.GGMLQuantizationType[self.type])
            return np.asarray(decoded, np.float32)

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as stream:
            if self.member is None:
                yield stream
            else:
                with zipfile.ZipFile(stream) as archive, archive.open(self.member) as member:
                    yield member


def widen(numbers: NDArray[Any]) -> Floats:
    """Straight to float32. A bfloat16 never passes through float16, which has less range."""
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(numbers, np.float32)
