"""Registers as rows of lanes. A line holds 16 bytes, so a wide lane stands under the bytes that make it."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from qlab.kernels.reading import ACTIVATIONS, SCALES, WEIGHTS, operand_lanes, runs
from qlab.simd import Pointer, Predicate, Register, Step, Vector
from qlab.simd.rows import BLOCK_BYTES, SCALE_BYTES
from qlab.views.palette import Role
from qlab.views.svg import WIDTH, Canvas, number

LEFT = 132  # names and types stand left of this
BYTE = (WIDTH - LEFT) / 16
ROW, GAP = 22, 5
WINDOW = 64  # how many bytes of a register are on show at once
ROLES: dict[int, Role] = {0: "ink", WEIGHTS: "weights", ACTIVATIONS: "activations", SCALES: "scales"}


class Focus(NamedTuple):
    """The picked lane. It is kept as a byte, so that it stays in place when the lanes change width."""

    register: str = "result"
    byte: int = 0

    @classmethod
    def on(cls, step: Step, lane: int | None) -> "Focus":
        """A lane of this step's result."""
        return cls(byte=lane * step.result.data.itemsize if lane else 0)


class Lanes(NamedTuple):
    """An operand or a result, ready to paint. With a size of 0, it is one bar of text."""

    name: str
    kind: str
    size: int  # of a lane, in bytes
    texts: Sequence[str]
    roles: Sequence[Role]
    value: Any

    @property
    def bytes(self) -> int:
        return self.size * len(self.texts)

    @property
    def per_line(self) -> int:
        return 16 // self.size if self.size else 1

    def box(self, y: float, shown: range, lane: int) -> tuple[float, float, float, float]:
        """Where a lane is painted, if the first one on show is at height y."""
        line, column = divmod(lane - shown.start, self.per_line)
        width = 16 * BYTE / self.per_line
        return LEFT + column * width + 1, y + line * ROW + 1, width - 2, ROW - 2

    def lane_at(self, byte: int) -> int:
        return byte // max(self.size, 1) % len(self.texts)

    def shown(self, byte: int, window: int = WINDOW) -> range:
        """The lanes of the window that holds this byte."""
        count = window // self.size if self.size else 1
        return range(len(self.texts))[self.lane_at(byte) // count * count :][:count]


def step_lanes(step: Step, mixes: Sequence[int]) -> list[Lanes]:
    """The operands, then the result. `mixes` are the trace's ingredients."""
    names = [parameter.name for parameter in step.intrinsic.parameters]
    return [
        *(_lanes(name, value, step, mixes) for name, value in zip(names, step.operands, strict=True)),
        result_lanes(step, mixes),
    ]


def result_lanes(step: Step, mixes: Sequence[int]) -> Lanes:
    lanes = _lanes("result", step.result, step, mixes)
    if isinstance(step.result, Vector) and step.intrinsic.inactive and lanes.size:
        resting = ~(step.intrinsic.active(step.operands) | step.result.unspecified)
        return lanes._replace(roles=np.where(resting, "muted", lanes.roles).tolist())
    return lanes


def _lanes(name: str, value: Any, step: Step, mixes: Sequence[int]) -> Lanes:
    if isinstance(value, Predicate):
        return _predicate(name, value, step)
    if isinstance(value, Pointer):
        return Lanes(name, "pointer", 0, [_address(value)], ["muted"], value)
    if not isinstance(value, Register):
        return Lanes(name, "number", 4, [str(value)], ["muted"], value)
    dtype, count = value.type.dtype, len(value.data)
    role = ROLES.get(mixes[value.origin.index], "decoded") if value.origin and value.runtime else "muted"
    texts = _texts(value)
    if not isinstance(value, Vector):
        return Lanes(name, dtype.name, 4, texts, [role], value)
    kind = f"{count} × {dtype.name}"
    if value.length > 128 and not value.runtime and len(set(texts)) == 1:
        return Lanes(name, kind, 0, [f"{texts[0]} in every lane"], [role], value)
    roles: list[Role] = ["warning" if text == "?" else role for text in texts]
    if value.origin and value.origin.pointer and value.runtime:
        _mark_load(value.origin, texts, roles)
    return Lanes(name, kind, dtype.itemsize, texts, roles, value)


def _texts(register: Register) -> list[str]:
    def text(lane: Any) -> str:
        if lane is None:
            return "?"
        if register.type.dtype == np.uint8:
            return f"0x{lane:02X}"  # one digit to a nibble
        if register.type.dtype == np.int64 and isinstance(register, Vector):  # only ever a bundle of bytes
            return "".join(f"{byte:^5}" for byte in np.array([lane]).view(np.int8).tolist())
        return number(lane, 7)

    return [text(lane) for lane in register.tolist()]


def _mark_load(load: Step, texts: list[str], roles: list[Role]) -> None:
    """Mark the lanes that hold no codes of the block: inactive ones, and all that an overrun brings in."""
    pointer: Any = load.pointer
    period = (getattr(load.intrinsic, "elements", 0) or len(texts)) * pointer.dtype.itemsize
    touched, beyond, overrun = set(load.addresses.tolist()), load.past_end, False
    for lane in range(len(texts)):
        address = pointer.address + lane * pointer.dtype.itemsize % period
        if address not in touched:
            roles[lane] = "muted"
        elif beyond[lane]:
            texts[lane], roles[lane] = "past", "fault"
        elif address % BLOCK_BYTES[pointer.memory.format] < SCALE_BYTES:
            roles[lane], overrun = "scales", True
        elif overrun:
            roles[lane] = "fault"


def _predicate(name: str, predicate: Predicate, step: Step) -> Lanes:
    made_for = next((bits // 8 for bits in (16, 32) if f"_b{bits}" in step.name), 1)
    size = max(step.intrinsic.lane_bytes, made_for)
    active = predicate.active(size).tolist()
    if all(active) and name != "result":
        return Lanes(name, "predicate", 0, [f"all {len(active)} lanes on"], ["ink"], predicate)
    texts = ["on" if on else "off" for on in active]
    return Lanes(name, "predicate", size, texts, ["muted"] * len(active), predicate)


def _address(pointer: Pointer) -> str:
    if (format := getattr(pointer.memory, "format", None)) is None:
        return "an array of constants"
    block, byte = divmod(pointer.address, BLOCK_BYTES[format])
    field = "d" if byte < SCALE_BYTES else "qs" + f" + {byte - SCALE_BYTES}" * (byte > SCALE_BYTES)
    return f"{pointer.memory.name}[{block}].{field}, which is byte {pointer.address} of the row"


def focused(registers: Sequence[Lanes], focus: Focus) -> tuple[Lanes, int]:
    """The picked register and lane. A step that has no such operand offers its result."""
    picked = next((each for each in registers if each.name == focus.register and each.size), registers[-1])
    return picked, picked.lane_at(focus.byte)


def draw_registers(
    canvas: Canvas, y: float, step: Step, registers: Sequence[Lanes], focus: Focus,
    *, wrong: bool = False, prefix: str = "",
) -> float:  # fmt: skip
    """A step's operands over its result, with the picked lane lit, and those that it comes from."""
    picked, lane = focused(registers, focus)
    lit = [[lane] * (each is picked) for each in registers]
    if picked is registers[-1]:
        lit[:-1] = operand_lanes(step, lane)
    if (longest := max(reversed(registers), key=lambda each: each.bytes)).bytes > WINDOW:
        y = _draw_overview(canvas, y, longest, focus.byte, prefix)
    for each, marked in zip(registers, lit, strict=True):
        if each is registers[-1] and len(registers) > 1:
            canvas.line(0, y, WIDTH, y, "muted")
            y += GAP
        shown = each.shown(focus.byte)
        _draw_labels(canvas, y, each, shown)
        for k in shown if each.size else ():
            canvas.pickable(f"{prefix}{each.name} lane {k}", *each.box(y, shown, k))
        if each is picked and wrong:
            each = each._replace(roles=["fault" if k == lane else own for k, own in enumerate(each.roles)])
        bottom = draw_lanes(canvas, y, each, shown, marked)
        if each.name == picked.name and each.size:
            left, top, width, height = each.box(y, shown, lane)
            canvas.rect(left - 1.5, top - 1.5, width + 3, height + 3, "highlight", "ring")
        y = bottom + GAP
    return y


def _draw_labels(canvas: Canvas, y: float, lanes: Lanes, shown: range) -> None:
    canvas.text(0, y + 16, lanes.name, mono=True, bold=True)
    canvas.text(LEFT - 6, y + 16, lanes.kind, "muted", anchor="end", size=13)
    for line, first in enumerate(shown[:: lanes.per_line][1:], 1):
        stop, baseline = min(first + lanes.per_line, shown.stop), y + line * ROW + 16
        canvas.text(LEFT - 6, baseline, f"{first}–{stop - 1}", "muted", anchor="end", size=13)
        if "fault" in lanes.roles[first:stop]:
            canvas.text(0, baseline, "overrun", "fault")


def draw_lanes(canvas: Canvas, y: float, lanes: Lanes, shown: range, lit: Collection[int] = ()) -> float:
    """Some lanes of one register. Those that are lit are filled in, and so are a predicate's active ones."""
    if isinstance(lanes.value, Predicate):
        lit = [k for k in shown if lanes.texts[k] == "on"]
    looks = {k: (lanes.roles[k], k in lit and lanes.size > 0) for k in shown}
    for role, filled in dict.fromkeys(looks.values()):
        boxes = (lanes.box(y, shown, k) for k in shown if looks[k] == (role, filled))
        canvas.boxes(boxes, role, "solid" if filled else "tint")
    for k, (role, filled) in looks.items():
        left, top, width, _ = lanes.box(y, shown, k)
        canvas.text(
            left + width / 2,
            top + 14.5,
            lanes.texts[k],
            "paper" if filled else role,
            anchor="middle",
            mono=True,
        )
    return y + -(-len(shown) // lanes.per_line) * ROW


def _draw_overview(canvas: Canvas, y: float, lanes: Lanes, byte: int, prefix: str) -> float:
    """The whole of a long register in miniature, in which to pick the part on show."""
    shown, pitch = lanes.shown(byte), 16 * BYTE / len(lanes.texts)
    canvas.text(LEFT - 6, y + 13, f"lanes {shown[0]}–{shown[-1]} shown", "muted", anchor="end", size=13)
    roles: list[Role] = [
        "ink" if text == "on" else role for text, role in zip(lanes.texts, lanes.roles, strict=True)
    ]
    for role in dict.fromkeys(roles):
        alike = runs(lane for lane, own in enumerate(roles) if own == role)
        boxes = ((LEFT + run[0] * pitch, y + 3, len(run) * pitch, 11) for run in alike)
        canvas.boxes(boxes, role, "tint" if role == "muted" else "soft")
    for start in range(0, lanes.bytes, WINDOW):
        part = lanes.shown(start)
        box = LEFT + part[0] * pitch, y, len(part) * pitch, 17
        canvas.rect(*box, *(("highlight", "ring") if part == shown else ("muted", "outline")))
        canvas.pickable(f"{prefix}bytes from {start}", *box)
    return y + ROW
