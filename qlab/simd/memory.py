"""Memory with bounds, and pointers into it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from qlab.simd import arithmetic
from qlab.simd.loops import Array
from qlab.simd.machine import current, mistake


class Memory:
    """Bytes, as `data[address, activation row, weight row]`."""

    def __init__(self, data: Array, name: str = "the array") -> None:
        self.data = data
        self.name = name

    @property
    def size(self) -> str:
        return f"{len(self.data)} bytes"


@dataclass(slots=True)
class Pointer:
    """An address. As in C, adding 1 moves it on by one element."""

    memory: Memory
    address: int  # in bytes
    dtype: np.dtype[Any]

    def __add__(self, elements: Any) -> "Pointer":
        if type(elements) is not int and not isinstance(elements, Integral):
            raise mistake(f"A pointer moves by a whole Python number of elements, not by {elements!r:.60}.")
        return Pointer(self.memory, self.address + int(elements) * self.dtype.itemsize, self.dtype)

    __radd__ = __add__

    def __sub__(self, elements: int) -> "Pointer":
        return self + -elements

    def __getitem__(self, index: Any) -> Any:
        raise mistake("qs is a pointer, not an array. Load from it, as in vld1q_s8(y[i].qs + 16).")

    def __repr__(self) -> str:
        return f"<{self.dtype} pointer to byte {self.address} of {self.memory.name}>"

    def read(self, intrinsic: str, size: int, active: Array | None) -> Array:
        """`size` bytes. Those that are not active are not touched, and read as zero."""
        data, start = self.memory.data, self.address
        if active is None and 0 <= start <= len(data) - size:
            return data[start : start + size]
        wanted = np.arange(size) if active is None else np.flatnonzero(active)
        if len(wanted) == 0:
            return np.zeros((size, 1, 1), np.uint8)
        first, last = start + int(wanted[0]), start + int(wanted[-1])
        if first < 0:
            raise mistake(f"{intrinsic} reads from byte {first}, before the start of {self.memory.name}.")
        if last >= len(data) and current().check:
            raise mistake(
                f"{intrinsic} reads bytes {first} to {last}, past the end of {self.memory.name}, "
                f"which has {self.memory.size}."
            )
        found = np.zeros((size, *data.shape[1:]), np.uint8)
        inside = data[first : last + 1]
        found[first - start :][: len(inside)] = inside
        return found if active is None or len(wanted) > last - first else arithmetic.select(active, found)


def point_to(values: object, dtype: np.dtype[Any]) -> Pointer | None:
    """A pointer to a copy of a list or an array, or None if its numbers do not fit the type."""
    try:
        given = np.asarray(values)
    except ValueError:
        return None
    if given.ndim != 1 or given.dtype.kind not in "iuf":
        return None
    with np.errstate(all="ignore"):
        elements = given.astype(dtype)
    if dtype.kind != "f" and not np.array_equal(elements, given):
        return None
    return Pointer(Memory(elements.view(np.uint8).reshape(-1, 1, 1)), 0, dtype)
