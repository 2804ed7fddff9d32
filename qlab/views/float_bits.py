"""One float, bit by bit."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from qlab.floats import bits, to_float16
from qlab.views.palette import Role
from qlab.views.svg import WIDTH, Canvas, Drawing, number


@dataclass(frozen=True)
class Fields:
    """The three parts of a float's bits."""

    sign: int
    exponent: int
    fraction: int
    exponent_bits: int
    fraction_bits: int

    @classmethod
    def of(cls, value: Any) -> "Fields":
        info = ml_dtypes.finfo(value.dtype)  # type: ignore[no-untyped-call]
        upper, fraction = divmod(int(bits(value)), 2**info.nmant)
        sign, exponent = divmod(upper, 2**info.nexp)
        return cls(sign, exponent, fraction, info.nexp, info.nmant)

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def power(self) -> int:
        """The power of two. Subnormals share that of the smallest normal value."""
        return max(self.exponent, 1) - self.bias


def draw_float(value: Any) -> Drawing:
    """A NumPy float's bits, each of which can be picked, and how they make its value."""
    canvas, fields, width = Canvas(), Fields.of(value), 8 * value.itemsize
    pattern, pitch = int(bits(value)), WIDTH / width
    parts: list[tuple[str, Role, int]] = [
        ("sign", "ink", 1),
        (f"exponent = {fields.exponent}", "scales", fields.exponent_bits),
        (f"fraction = {fields.fraction}", "codes", fields.fraction_bits),
    ]
    place = 0
    for label, role, count in parts:
        canvas.text((place + count / 2) * pitch, 14, label, role, anchor="middle")
        for bit in range(width - 1 - place, width - 1 - place - count, -1):
            x, is_set = (width - 1 - bit) * pitch, pattern >> bit & 1
            canvas.rect(x + 1, 22, pitch - 2, 34, role, "solid" if is_set else "tint")
            canvas.text(
                x + pitch / 2, 45, is_set, "paper" if is_set else role, anchor="middle", bold=True, size=17
            )
            canvas.text(x + pitch / 2, 72, bit, "muted", anchor="middle", mono=True)
            canvas.pickable(f"bit {bit}", x, 22, pitch, 34)
        place += count
    with np.errstate(invalid="ignore"):  # some NaNs signal when they are converted
        exact = float(value)
    headline = f"{value.dtype.name} 0x{pattern:0{width // 4}x} = {number(exact, 9)}"
    canvas.text(0, 104, headline, "decoded" if math.isfinite(exact) else "fault", bold=True, size=18)
    story = _story(fields)
    if math.isfinite(exact) and value.dtype != np.float16:
        story += f"\nRounded to float16, it becomes {number(to_float16(exact).item(), 9)}."
    canvas.paragraph(0, 114, story)
    canvas.bottom = 176  # room for the longest story, so that the page holds still
    return canvas.drawing(f"{headline}. {story}")


def _story(fields: Fields) -> str:
    if fields.exponent == 2**fields.exponent_bits - 1:
        rest = "is not 0: this is NaN, not a number" if fields.fraction else "is 0: this is infinity"
        return f"Every exponent bit is set, and the fraction {rest}."
    leading, sign = int(fields.exponent > 0), "−" if fields.sign else "+"
    formula = f"{sign}({leading} + {fields.fraction} / 2^{fields.fraction_bits}) × 2^{fields.power}"
    if leading:
        kind = f"A normal value: {formula}, where {fields.power} is the exponent less {fields.bias}."
    else:
        name = "A subnormal value" if fields.fraction else "Zero"
        kind = f"{name}: {formula}. Exponent 0 drops the leading 1."
    return f"{kind}\nThe last bit is worth {number(2.0 ** (fields.power - fields.fraction_bits))}."
