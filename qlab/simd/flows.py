"""Which lanes of its operands reach each lane of a result.

A flow carries marks, one for each nibble, as an array (lane, nibble) that is merged with `|`. With booleans
it follows unspecified lanes. With sets of places in the rows, as the bits of an int, it says what fed a lane.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qlab.simd import arithmetic, loops
from qlab.simd.loops import Array

Flow = Callable[..., Array]  # (lanes of the result, *operands) -> marks, which may still need broadcasting


class Marked(NamedTuple):
    marks: Array
    data: Array

    def part(self, pick: Callable[[Array], Array]) -> "Marked":
        return Marked(pick(self.marks), pick(self.data))


def _merge(marks: Array, lanes: int) -> Array:
    """One mark for each of `lanes` equal runs."""
    return np.bitwise_or.reduce(marks.reshape(min(lanes, len(marks)), -1), axis=1, keepdims=True)


def _union(*marks: Array) -> Array:
    return functools.reduce(operator.or_, marks)


def keep(where: ArrayLike, marks: Array) -> Array:
    return np.where(where, marks, np.zeros((), marks.dtype))


def lanewise(lanes: int, *operands: Any) -> Array:
    """Each lane comes from the lanes at the same place: one, or a run of narrower ones."""
    marks = [_merge(operand.marks, lanes) for operand in operands if isinstance(operand, Marked)]
    return _union(np.zeros((1, 1), bool), *marks)


def moved(move: Callable[..., Array]) -> Flow:
    """For an instruction that only moves lanes: the marks move in the same way."""
    return lambda _, *operands: move(*(each.marks if isinstance(each, Marked) else each for each in operands))


def reinterpreted(lanes: int, u: Marked) -> Array:
    return u.marks.reshape(lanes, -1)


def bitwise(_: int, *operands: Marked) -> Array:
    return _union(*(operand.marks for operand in operands))


def _may_be_set(u: Marked) -> Array:
    """False for the nibbles that are unmarked and zero."""
    set_bits = np.bitwise_or.reduce(u.data, axis=(1, 2))[:, None]
    return u.marks.astype(bool) | (set_bits >> 4 * np.arange(2 * u.data.itemsize) & 15 != 0)  # type: ignore[no-any-return]


def masked(_: int, u: Marked, v: Marked) -> Array:
    """AND: nothing gets past a nibble of zeros."""
    return keep(_may_be_set(u) & _may_be_set(v), u.marks | v.marks)


def selected(lanes: int, mask: Marked, u: Marked, v: Marked) -> Array:
    return _union(masked(lanes, mask, u), masked(lanes, Marked(mask.marks, ~mask.data), v))


def shifted_right(_: int, u: Marked, bits: int) -> Array:
    """A negative count shifts left."""
    nibbles = u.marks.shape[1]
    zeros = np.zeros((len(u.marks), 1), u.marks.dtype)
    padded = np.hstack([zeros, u.marks, u.marks[:, -1:] if u.data.dtype.kind == "i" else zeros])
    lowest_bit = 4 * np.arange(nibbles) + bits
    return _union(*(padded.take((lowest_bit + bit) // 4 + 1, axis=1, mode="clip") for bit in (0, 3)))


def shifted_left(lanes: int, u: Marked, bits: int) -> Array:
    return shifted_right(lanes, u, -bits)


def _product(u: Marked, v: Marked) -> Array:
    """An integer times a sure zero is zero, whatever it was. A float is not: it may be NaN."""
    marks = lanewise(max(len(u.marks), len(v.marks)), u, v)
    if u.data.dtype.kind == "f":
        return marks
    return keep(_may_be_set(u).any(axis=1, keepdims=True) & _may_be_set(v).any(axis=1, keepdims=True), marks)


def products(lanes: int, *operands: Marked) -> Array:
    """u*v or c + u*v."""
    *addend, u, v = operands
    return _union(lanewise(lanes, *addend), _product(u, v))


def dot_product(starts: Callable[..., tuple[Any, Any]]) -> tuple[Callable[..., Array], Flow]:
    """The computation and the flow of an instruction that sums products of bytes, four at a time.

    `starts(lane, ...)` says at which bytes of u and of v the lane's runs of four begin.
    """

    @functools.cache
    def tables(lanes: int, *options: int) -> list[Array]:
        rows = (starts(lane, *options) for lane in range(lanes))
        return [np.array(table).reshape(lanes, -1) for table in zip(*rows, strict=True)]

    def compute(c: Array, u: Array, v: Array, *options: int) -> Array:
        return loops.dot_products(c, u, v, *tables(len(c), *options))

    def flow(lanes: int, c: Marked, u: Marked, v: Marked, *options: int) -> Array:
        u_bytes, v_bytes = ((table[..., None] + np.arange(4)).ravel() for table in tables(lanes, *options))
        terms = _product(u.part(lambda each: each[u_bytes]), v.part(lambda each: each[v_bytes]))
        return _union(_merge(c.marks, lanes), _merge(terms, lanes))

    return compute, flow


SDOT = dot_product(lambda lane: (4 * lane, 4 * lane))
# In each 128 bits, lane 2i + j takes bytes 8i to 8i + 7 of u and 8j to 8j + 7 of v.
SMMLA = dot_product(
    lambda lane: (lane // 2 * 8 + np.array([0, 4]), lane // 4 * 16 + lane % 2 * 8 + np.array([0, 4]))
)


def on_half(half: Callable[[Array], Array], flow: Flow = lanewise) -> Flow:
    """For an instruction that widens one half of each of its narrow operands."""
    return lambda lanes, *operands: flow(
        lanes, *(each.part(half) if len(each.marks) > lanes else each for each in operands)
    )


def of_active(_: int, active: Array, *operands: Marked) -> Array:
    """A sum across the active lanes of the last operand."""
    *start, u = operands
    return _union(lanewise(1, *start), _merge(keep(active[:, None], u.marks), 1))


def pairs(lanes: int, u: Marked, v: Marked) -> Array:
    return _merge(arithmetic.join(u.marks, v.marks), lanes)


def looked_up(lanes: int, table: Marked, index: Marked) -> Array:
    """An unmarked index that is the same in every row picks one entry. Any other could pick them all."""
    first = index.data[:, 0, 0]
    fixed = ~index.marks.astype(bool).any(axis=1) & (index.data == index.data[:, :1, :1]).all(axis=(1, 2))
    picked = keep((first < len(table.marks))[:, None], table.marks.take(first, axis=0, mode="clip"))
    return arithmetic.select(fixed, picked, _union(lanewise(1, table), lanewise(lanes, index)))
