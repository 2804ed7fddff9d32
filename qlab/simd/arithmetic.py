"""What instructions do to lanes, on arrays of shape (lane, activation row, weight row)."""

from typing import Any

import numpy as np

from qlab.floats import bits, every_float16, silently
from qlab.simd import loops
from qlab.simd.loops import Array

_ONE, _MINUS_ONE, _MINUS_ZERO = (np.full((1, 1, 1), value, np.float32) for value in (1, -1, -0.0))
_DEFAULT_NAN, _QUIET = np.uint32(0x7FC00000), np.uint32(0x00400000)


def _arm_nans(result: Array, *operands: Array) -> Array:
    """Arm passes on the first signalling NaN, else the first quiet one, else makes a positive NaN."""
    nan: Any = _DEFAULT_NAN
    for quiet in (_QUIET, 0):
        for operand in reversed(operands):
            pattern = operand.view(np.uint32)
            nan = np.where(np.isnan(operand) & (pattern & _QUIET == quiet), pattern | _QUIET, nan)
    return np.where(np.isnan(result), nan, result.view(np.uint32)).view(np.float32)


def _exactly(c: Array, u: Array, v: Array, *operands: Array) -> Array:
    """A float sum, difference or product: c + u*v, where one of the three changes nothing."""
    result, any_nan = loops.multiply_add(c, u, v, False)
    return _arm_nans(result, *operands) if any_nan else result


def add(u: Array, v: Array) -> Array:
    return _exactly(u, v, _ONE, u, v) if u.dtype.kind == "f" else u + v


def subtract(u: Array, v: Array) -> Array:
    return _exactly(u, v, _MINUS_ONE, u, v) if u.dtype.kind == "f" else u - v


def multiply(u: Array, v: Array) -> Array:
    return _exactly(_MINUS_ZERO, u, v, u, v) if u.dtype.kind == "f" else u * v


@silently
def divide(u: Array, v: Array) -> Array:
    return _arm_nans(u / v, u, v)


def split_multiply_add(c: Array, u: Array, v: Array) -> Array:
    """c + u*v, rounded after the product and again after the sum."""
    result, any_nan = loops.multiply_add(c, u, v, False)
    return add(c, multiply(u, v)) if any_nan else result


def multiply_add(c: Array, u: Array, v: Array) -> Array:
    """c + u*v, rounded once."""
    if u.dtype.kind != "f":
        return add(c, multiply(u, v))
    result, any_nan = loops.multiply_add(c, u, v, True)
    if not any_nan:
        return result
    # Inf * 0 makes a fresh NaN even when c is already a quiet one.
    fresh = np.isnan(multiply(u, v)) & ~np.isnan(u) & ~np.isnan(v) & (c.view(np.uint32) & _QUIET != 0)
    return _arm_nans(result, np.where(fresh, _ONE, c), u, v)


def to_float(u: Array) -> Array:
    return u.astype(np.float32)


def from_float16(raw: Array) -> Array:
    return loops.look_up_halves(raw, every_float16())


def widen(u: Array) -> Array:
    return u.astype(f"i{2 * u.itemsize}")


def widening_multiply(u: Array, v: Array) -> Array:
    return loops.widening_multiply(u, v, np.dtype(f"i{2 * u.itemsize}"))


def widening_add_pairs(u: Array) -> Array:
    out = np.empty((len(u) // 2, *u.shape[1:]), f"i{2 * u.itemsize}")
    loops.add_pairs(u.reshape(len(u), -1), out.reshape(len(out), -1))
    return out


def add_pairs(u: Array) -> Array:
    return add(u[0::2].copy(), u[1::2].copy())


def add_across(u: Array) -> Array:
    """Add neighbours until one lane is left. Zeros first pad the lanes to a power of two."""
    if padding := 2 ** (len(u) - 1).bit_length() - len(u):
        u = join(u, np.zeros((padding, 1, 1), u.dtype))
    while len(u) > 1:
        u = add_pairs(u)
    return u


def reinterpret(u: Array, dtype: np.dtype[Any]) -> Array:
    """The same bytes as lanes of another type."""
    if u.itemsize == dtype.itemsize:
        return u.view(dtype)
    out = np.zeros((len(u) * u.itemsize // dtype.itemsize, *u.shape[1:]), dtype)
    loops.regroup(bits(u).reshape(len(u), -1), bits(out).reshape(len(out), -1))
    return out


# The functions below only move lanes, so they serve for the marks of qlab.simd.flows too.


def same(u: Array) -> Array:
    return u


def low(u: Array) -> Array:
    return u[: len(u) // 2]


def high(u: Array) -> Array:
    return u[len(u) // 2 :]


def lane(u: Array, index: int) -> Array:
    return u[index : index + 1]


def join(*parts: Array) -> Array:
    if len({part.shape[1:] for part in parts}) > 1:
        rows = np.broadcast_shapes(*(part.shape[1:] for part in parts))
        parts = tuple(np.broadcast_to(part, (len(part), *rows)) for part in parts)
    return np.concatenate(parts)


def _interleave(u: Array, v: Array) -> Array:
    both = join(u, v)
    return both.reshape(2, len(u), *both.shape[1:]).swapaxes(0, 1).reshape(both.shape)


def select(active: Array, u: Array, v: Array | None = None) -> Array:
    """u in the active lanes and v, or zero, in the rest."""
    v = np.zeros((1,) * u.ndim, u.dtype) if v is None else v
    out = np.empty(tuple(map(max, u.shape, v.shape)), np.promote_types(u.dtype, v.dtype))
    out[:] = v
    out[active] = u[active]
    return out


def insert(s: Array, u: Array, index: int) -> Array:
    return join(u[:index], s, u[index + 1 :])


def extract(u: Array, v: Array, start: int) -> Array:
    start = start if start < len(u) else 0  # as SVE's EXT does
    return join(u[start:], v[:start])


SHUFFLES = {
    "zip1": (lambda u, v: _interleave(low(u), low(v)), "The low halves, interleaved: u0, v0, u1, v1, ..."),
    "zip2": (lambda u, v: _interleave(high(u), high(v)), "The high halves of u and v, interleaved."),
    "uzp1": (lambda u, v: join(u[0::2], v[0::2]), "The even lanes of u, then those of v."),
    "uzp2": (lambda u, v: join(u[1::2], v[1::2]), "The odd lanes of u, then those of v."),
}
