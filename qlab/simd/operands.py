"""Checking what is passed to an intrinsic, and saying what is wrong with it."""

import functools
from numbers import Real
from typing import Any, NamedTuple, SupportsFloat

import numpy as np

from qlab.floats import silently
from qlab.simd.machine import current, mistake
from qlab.simd.memory import Pointer, point_to
from qlab.simd.registers import Predicate, Register, Scalar, Type, Vector, c_type


class Parameter(NamedTuple):
    name: str
    type: Type
    allowed: range | tuple[int, ...] | None = None  # for a number that is part of the instruction


def describe(value: Any) -> str:
    if isinstance(value, Register | Predicate):
        return value.type.name
    if isinstance(value, Pointer):
        return f"a pointer to {value.dtype} in {value.memory.name}"
    if hasattr(value, "prototype"):
        return f"the intrinsic {value.name} itself, with no () to call it"
    return f"{value!r:.60}"


def accept(intrinsic: str, parameter: Parameter, value: Any) -> Any:
    """The operand that `value` stands for: Python numbers become scalars, and lists become pointers."""
    wanted = parameter.type
    operand = _ACCEPT[wanted.kind](parameter, value)
    if operand is None:
        raise mistake(
            f"{intrinsic} needs {_needed(parameter)} as {parameter.name}, "
            f"but got {describe(value)}.{_advice(wanted, value)}"
        )
    if not wanted.lanes and wanted.kind != "plain" and operand.length != current().vl:
        raise mistake(
            f"{intrinsic} runs at a vector length of {current().vl} bits, but {parameter.name} was made "
            f"at {operand.length}. Make SVE registers and predicates inside the kernel."
        )
    return operand


def _register(parameter: Parameter, value: Any) -> Any:
    return value if getattr(value, "type", None) is parameter.type else None


@functools.lru_cache(1024)
def _integer(wanted: Type, value: int) -> Scalar | None:
    """C takes 0xF0 for an int8 and -8 for a uint8, so both readings of the bits are allowed."""
    bits = 8 * wanted.dtype.itemsize
    if not -(2 ** (bits - 1)) <= value < 2**bits:
        return None
    return Scalar(wanted, np.full((1, 1, 1), value % 2**bits, f"u{bits // 8}").view(wanted.dtype))


@silently
def literal(value: SupportsFloat) -> Scalar:
    """A Python number as a float32 scalar."""
    return Scalar(c_type("float32_t"), np.full((1, 1, 1), value, np.float32))


def _scalar(parameter: Parameter, value: Any) -> Scalar | None:
    wanted = parameter.type
    if isinstance(value, Scalar):
        return value if wanted.dtype.kind == "f" or value.type.dtype.kind != "f" else None
    if wanted.dtype.kind != "f":
        return _integer(wanted, int(value)) if isinstance(value, (int, np.integer)) else None
    return literal(value) if isinstance(value, Real) else None


def _pointer(parameter: Parameter, value: Any) -> Pointer | None:
    if isinstance(value, Pointer):
        return value if value.dtype == parameter.type.dtype else None
    if isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    if not isinstance(value, list | tuple | range | np.ndarray) or _holds_registers(value):
        return None
    return point_to(value, parameter.type.dtype)


def _holds_registers(value: object) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(item, Register) for item in value)


def _plain(parameter: Parameter, value: Any) -> int | None:
    if isinstance(value, (int, np.integer)) and (
        parameter.allowed is None or int(value) in parameter.allowed
    ):
        return int(value)
    return None


_ACCEPT = {
    "vector": _register,
    "predicate": _register,
    "scalar": _scalar,
    "pointer": _pointer,
    "plain": _plain,
}


def _needed(parameter: Parameter) -> str:
    wanted, allowed = parameter.type, parameter.allowed
    if wanted.kind == "pointer":
        return f"a pointer to {wanted.dtype} (or a list of numbers that fit {wanted.dtype})"
    if wanted.kind == "scalar":
        return f"one number that fits {wanted.dtype}"
    if wanted.name == "svpattern":
        return "a pattern, such as SV_VL16 or SV_ALL,"
    if wanted.kind == "plain":
        return "a whole Python number" + (f" from {allowed[0]} to {allowed[-1]}" if allowed else "")
    return "a predicate (svbool_t)" if wanted.kind == "predicate" else wanted.name


def _advice(wanted: Type, value: object) -> str:
    if isinstance(value, Vector) and wanted.kind == "vector":
        given, neon = value.type, bool(wanted.lanes)
        if neon != bool(given.lanes):
            return " NEON and SVE registers do not mix."
        if given.lanes * given.dtype.itemsize > wanted.lanes * wanted.dtype.itemsize:
            return f" Take half of it with vget_low_{given.suffix} or vget_high_{given.suffix}."
        if (given.suffix, wanted.suffix) == ("s32", "f32"):
            return f" Convert it with {'vcvtq_f32_s32' if neon else 'svcvt_f32_s32_x'}."
        if given.lanes == wanted.lanes and given.dtype.itemsize == wanted.dtype.itemsize == 1:
            name = {0: "svreinterpret", 8: "vreinterpret", 16: "vreinterpretq"}[given.lanes]
            return f" {name}_{wanted.suffix}_{given.suffix} relabels the same bits."
    if isinstance(value, Pointer):
        if wanted.kind == "pointer":
            return " Q4_0's qs is uint8, two codes to a byte; Q8_0's is int8."
        return " Load from it first."
    if isinstance(value, Real | Scalar) and wanted.kind == "vector":
        name = (
            "svdup" if not wanted.lanes else "vdupq" if wanted.lanes * wanted.dtype.itemsize == 16 else "vdup"
        )
        return f" {name}_n_{wanted.suffix} fills a register with one number."
    if _holds_registers(value):
        return " To put four scalars in a register, use float32x4_t(a, b, c, d)."
    return ""
