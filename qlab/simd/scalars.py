"""The steps of a kernel that are plain C: scales, arithmetic on scalars, and the portable loop."""

from typing import Any

import numpy as np

from qlab.simd import arithmetic as lanes
from qlab.simd import flows
from qlab.simd.intrinsic import Intrinsic, Load
from qlab.simd.loops import Array
from qlab.simd.machine import current, mistake
from qlab.simd.registers import Scalar


def _binary(kind: str, name: str, instruction: str, symbol: str, compute: Any) -> Intrinsic:
    return Intrinsic("scalar", f"{kind} {name}({kind} u, {kind} v)", instruction, f"u {symbol} v.", compute)


def _fused(name: str, summary: str, compute: Any) -> Intrinsic:
    prototype = f"float32_t {name}(float32_t c, float32_t u, float32_t v)"
    return Intrinsic("scalar", prototype, name.upper(), f"{summary}, rounded once.", compute)


_OPERATIONS = {"+": ("add", lanes.add), "-": ("sub", lanes.subtract), "*": ("mul", lanes.multiply)}
ON_INTEGERS = {
    symbol: _binary("int64_t", name, name.upper(), symbol, compute)
    for symbol, (name, compute) in _OPERATIONS.items()
}
ON_FLOATS = {
    symbol: _binary("float32_t", f"f{name}", f"F{name.upper()}", symbol, compute)
    for symbol, (name, compute) in (_OPERATIONS | {"/": ("div", lanes.divide)}).items()
}
fmadd = _fused("fmadd", "c + u * v", lanes.multiply_add)
fmsub = _fused("fmsub", "c - u * v", lambda c, u, v: lanes.multiply_add(c, -u, v))
fnmsub = _fused("fnmsub", "u * v - c", lambda c, u, v: lanes.multiply_add(-c, u, v))
to_float = Intrinsic("scalar", "float32_t to_float(int64_t u)", "SCVTF", "u as a float.", lanes.to_float)
load_scale = Load(
    "scalar",
    "float32_t load_scale(float16_t* p)",
    "LDR FCVT",
    "Load a block's scale d, and widen it from float16.",
    lanes.from_float16,
)


def _is_float(value: object) -> bool:
    return (
        value.type.dtype.kind == "f" if isinstance(value, Scalar) else isinstance(value, float | np.floating)
    )


def as_float(value: Any) -> Any:
    return to_float(value) if isinstance(value, Scalar) and not _is_float(value) else value


def operate(symbol: str, u: Any, v: Any) -> Any:
    """u + v and the like, as a C compiler treats them: a product that feeds a sum is fused with it."""
    if not (_is_float(u) or _is_float(v)):
        if symbol == "/":
            raise mistake(
                "C would divide these two integers and drop the fraction. Write one as a float: 16.0."
            )
        return ON_INTEGERS[symbol](u, v)
    u, v = as_float(u), as_float(v)
    if symbol in "+-" and current().fused is not False:
        if hasattr(u, "factors"):
            return (fmadd if symbol == "+" else fnmsub)(v, *u.factors)
        if hasattr(v, "factors"):
            return (fmadd if symbol == "+" else fmsub)(u, *v.factors)
    result = ON_FLOATS[symbol](u, v)
    if symbol == "*":
        result.factors = u, v
    return result


# The portable loop is many scalar instructions. It is shown as three steps, and has no cost in pipes.
PORTABLE = "PORTABLE"


def _unpack(raw: Array) -> Array:
    return lanes.join(raw & 15, raw >> 4).view(np.int8) - 8


_dot, _ = flows.dot_product(lambda _: (range(0, 32, 4), range(0, 32, 4)))
_ZERO = np.zeros((1, 1, 1), np.int32)
CODES = {
    "Q4_0": Load(
        "scalar",
        "int8x32_t unpack_codes(uint8_t* p)",
        PORTABLE,
        "The portable loop takes the low nibbles, then the high ones, and subtracts 8.",
        _unpack,
        lambda _, raw: raw.marks.T.reshape(32, 1),
        elements=16,
    ),
    "Q8_0": Load(
        "scalar",
        "int8x32_t read_codes(int8_t* p)",
        PORTABLE,
        "The portable loop reads a block's 32 codes.",
        lambda raw: raw.view(np.int8),
    ),
}
sum_products = Intrinsic(
    "scalar",
    "int32_t sum_products(int8x32_t u, int8x32_t v)",
    PORTABLE,
    "The portable loop adds up the 32 products, one at a time.",
    lambda u, v: _dot(_ZERO, u, v),
)
