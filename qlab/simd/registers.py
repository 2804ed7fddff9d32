"""Typed registers: vectors, scalars and predicates.

A register holds its lanes for many pairs of rows at once, as `data[lane, activation row, weight row]`.
That is how one kernel serves a single row and a whole matrix, and why it cannot branch on a value.
"""

import functools
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

import qlab
from qlab.simd.loops import Array
from qlab.simd.machine import current, mistake
from qlab.simd.source import Source

if TYPE_CHECKING:
    from qlab.simd.steps import Step


@dataclass(frozen=True, eq=False)
class Type:
    """A C type. `kind` is vector, scalar, predicate, pointer, or plain for a Python number."""

    name: str
    kind: str
    dtype: np.dtype[Any]
    lanes: int = 0  # 0 where the vector length decides

    def __reduce__(self) -> tuple[Any, ...]:
        return c_type, (self.name,)  # types are told apart by identity, so a copy is the original

    def lanes_at(self, vl: int) -> int:
        return self.lanes or vl // 8 // self.dtype.itemsize

    @property
    def suffix(self) -> str:
        """As in an intrinsic's name: s8, u8, f32."""
        return f"{self.dtype.kind.replace('i', 's')}{8 * self.dtype.itemsize}"


@functools.cache
def c_type(name: str) -> Type:
    if name == "svbool_t":
        return Type(name, "predicate", np.dtype(bool))
    if not (match := re.fullmatch(r"(sv)?([a-z]+\d+)(?:x(\d+))?_t(\*)?", name)):
        return Type(name, "plain", np.dtype(int))
    scalable, element, lanes, pointer = match.groups()
    kind = "pointer" if pointer else "vector" if scalable or lanes else "scalar"
    return Type(name, kind, np.dtype(element), 0 if scalable else int(lanes or 1))


class Unspecified(NamedTuple):
    """The nibbles whose value Arm leaves open, and the `_x` intrinsic that is the cause."""

    marks: Array
    intrinsic: str
    source: Source

    def __str__(self) -> str:
        return (
            f"depends on inactive lanes that {self.intrinsic} left unspecified ({self.source}). "
            "Use its _z or _m form, or leave those lanes out with a predicate."
        )


class Register:
    __slots__ = ("data", "open_lanes", "origin", "type")
    __array_priority__ = 100  # so that np.float32(2) * scalar comes to Scalar.__rmul__

    def __init__(self, type: Type, data: Array) -> None:
        self.type = type
        self.data = data
        self.open_lanes: Unspecified | None = None
        self.origin: Step | None = None  # in a trace, the step that made it; None for a literal

    @property
    def runtime(self) -> bool:
        """In a trace: does it depend on anything loaded from a row?"""
        return self.origin is not None and self.origin.runtime

    @property
    def unspecified(self) -> Array:
        """For each lane: does Arm leave its value open?"""
        if self.open_lanes is None:
            return np.zeros(len(self.data), bool)
        return np.asarray(self.open_lanes.marks.any(axis=1))

    def _shown(self) -> list[Any]:
        lanes = self.data[:, 0, 0].tolist()
        if self.open_lanes is None:
            return list(lanes)
        return [None if unknown else lane for lane, unknown in zip(lanes, self.unspecified, strict=True)]

    def tolist(self) -> list[Any]:
        """The lanes as Python numbers, with None for an unspecified one."""
        if current().in_kernel:
            raise mistake(
                f"A kernel cannot branch on a value ({self.type.name}) or turn it into a Python number: "
                "the same steps run on many rows at once. Scalars take + - * /; return them as they are."
            )
        return self._shown()

    @property
    def lanes(self) -> Array:
        """The lanes as a NumPy array. Refused if one is unspecified."""
        self.tolist()
        if self.open_lanes is not None:
            raise mistake(f"This {self.type.name} {self.open_lanes}")
        return self.data[:, 0, 0].copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.lanes, dtype)

    def __bool__(self) -> bool:
        return bool(self.lanes)

    def __eq__(self, other: object) -> Any:
        return self.lanes == np.asarray(other)

    def __ne__(self, other: object) -> Any:
        return self.lanes != np.asarray(other)

    def __lt__(self, other: Any) -> Any:
        return self.lanes < np.asarray(other)

    def __le__(self, other: Any) -> Any:
        return self.lanes <= np.asarray(other)

    def __gt__(self, other: Any) -> Any:
        return self.lanes > np.asarray(other)

    def __ge__(self, other: Any) -> Any:
        return self.lanes >= np.asarray(other)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        lanes = ("?" if lane is None else str(self.type.dtype.type(lane)) for lane in self._shown())
        return f"{self.type.name}({', '.join(lanes)})"


class Vector(Register):
    """A NEON or SVE register."""

    __slots__ = ()

    def __len__(self) -> int:
        return len(self.data)

    @property
    def length(self) -> int:
        """In bits."""
        return 8 * self.data.itemsize * len(self.data)

    def __getitem__(self, index: int | slice) -> Any:
        return self.tolist()[index]

    def _no_operators(self, *_: object) -> NoReturn:
        example = f"vaddq_{self.type.suffix}" if self.type.lanes else f"svadd_{self.type.suffix}_x"
        raise mistake(
            f"Python's operators do not work on {self.type.name}. Use an intrinsic, like {example}."
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __neg__ = _no_operators
    __and__ = __rand__ = __or__ = __xor__ = __lshift__ = __rshift__ = __setitem__ = _no_operators


def _operator(symbol: str, reflected: bool = False) -> Any:
    def method(self: "Scalar", other: Any) -> Any:
        if isinstance(other, Vector):
            return NotImplemented
        return qlab.simd.scalars.operate(symbol, *((other, self) if reflected else (self, other)))

    return method


class Scalar(Register):
    """One float32 or integer, such as a scale or a sum across lanes. It takes + - * / as in C."""

    __slots__ = ("factors",)
    factors: tuple[Any, Any]  # set on a float product, which a later sum may fuse

    __add__, __sub__, __mul__, __truediv__ = (_operator(symbol) for symbol in "+-*/")
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(symbol, reflected=True) for symbol in "+-*/")

    def __neg__(self) -> Any:
        return self * -1

    def _unsupported(self, *_: object) -> NoReturn:
        raise mistake("Scalars take + - * / and no other operator.")

    __pow__ = __floordiv__ = __mod__ = __lshift__ = __rshift__ = __and__ = __abs__ = _unsupported

    def __float__(self) -> float:
        return float(self.lanes[0])

    def __int__(self) -> int:
        return int(self.lanes[0])

    __index__ = __int__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.lanes[0], dtype)


class Predicate:
    """An SVE predicate: one bit for each byte of a register. It never depends on the rows' values."""

    __slots__ = ("bits", "origin")
    type = c_type("svbool_t")
    runtime = False

    def __init__(self, bits: Array) -> None:
        self.bits = bits
        self.origin: Step | None = None

    @property
    def length(self) -> int:
        """The vector length that it was made for, in bits."""
        return 8 * len(self.bits)

    def active(self, lane_bytes: int) -> Array:
        """Which lanes of this size are active. The bit of a lane's first byte decides."""
        return self.bits[::lane_bytes]

    def __bool__(self) -> NoReturn:
        raise mistake("A predicate is not true or false. Ask svptest_any(svptrue_b8(), pg).")

    def __repr__(self) -> str:
        return f"svbool_t({''.join('01'[bit] for bit in self.bits.tolist())})"
