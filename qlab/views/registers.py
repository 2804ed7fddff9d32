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

    def lane_at(self, byte: int) -> int:
        return min(byte // max(self.size, 1), len(self.texts) - 1)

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
        return Lanes(name, "number", 4, [str(value)], ["ink"], value)
    dtype, count = value.type.dtype, len(value.data)
    role = ROLES.get(mixes[value.origin.index], "decoded") if value.origin and value.runtime else "ink"
    texts = _texts(value)
    if not isinstance(value, Vector):
        return Lanes(name, dtype.name, 4, texts, [role], value)
    kind = f"{count} × {dtype.name}"
    if not value.runtime and value.length > 128 and len(set(texts)) == 1:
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
    """Mark the lanes that hold something other than codes: nothing, a scale, or no part of the row."""
    pointer: Any = load.pointer
    period = (getattr(load.intrinsic, "elements", 0) or len(texts)) * pointer.dtype.itemsize
    touched, beyond = set(load.addresses.tolist()), load.past_end
    for lane in range(len(texts)):
        address = pointer.address + lane * pointer.dtype.itemsize % period
        if address not in touched:
            roles[lane] = "muted"
        elif beyond[lane]:
            texts[lane], roles[lane] = "past", "fault"
        elif address % BLOCK_BYTES[pointer.memory.format] < SCALE_BYTES:
            roles[lane] = "scales"


def _predicate(name: str, predicate: Predicate, step: Step) -> Lanes:
    made_for = next((bits // 8 for bits in (16, 32) if f"_b{bits}" in step.name), 1)
    size = max(step.intrinsic.lane_bytes, made_for)
    active = predicate.active(size).tolist()
    if all(active) and name != "result":
        return Lanes(name, "predicate", 0, [f"all {len(active)} lanes on"], ["ink"], predicate)
    texts = ["on" if on else "·" for on in active]
    return Lanes(name, "predicate", size, texts, ["ink" if on else "muted" for on in active], predicate)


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


def height_of(registers: Sequence[Lanes]) -> float:
    """The room that `draw_registers` needs."""
    lines = sum(max(1, -(-min(each.bytes, WINDOW) // 16)) for each in registers)
    return lines * ROW + (len(registers) + 1) * GAP + ROW * any(each.bytes > WINDOW for each in registers)


def draw_registers(
    canvas: Canvas, y: float, step: Step, registers: Sequence[Lanes], focus: Focus | None,
    *, ring: Role = "highlight", prefix: str = "",
) -> float:  # fmt: skip
    """A step's operands over its result, with rings round the picked lane and those that it comes from."""
    picked, lane = focused(registers, focus or Focus())
    ringed = [[lane] * (each is picked and focus is not None) for each in registers]
    if focus and picked is registers[-1]:
        ringed[:-1] = operand_lanes(step, lane)
    byte = focus.byte if focus else 0
    if (longest := max(reversed(registers), key=lambda each: each.bytes)).bytes > WINDOW:
        y = _draw_overview(canvas, y, longest, byte, prefix)
    for each, marked in zip(registers, ringed, strict=True):
        if each is registers[-1]:
            canvas.line(0, y, WIDTH, y, "muted")
            y += GAP
        canvas.text(0, y + 16, each.name, mono=True, bold=True)
        canvas.text(LEFT - 6, y + 16, each.kind, "muted", anchor="end", size=13)
        y = draw_lanes(canvas, y, each, each.shown(byte), marked, ring, f"{prefix}{each.name} lane") + GAP
    return y


def draw_lanes(
    canvas: Canvas, y: float, lanes: Lanes, shown: range,
    marked: Collection[int] = (), ring: Role = "highlight", pick: str = "", labels: bool = True,
) -> float:  # fmt: skip
    """Some lanes of one register, 16 bytes to a line."""
    per_line, width = (16 // lanes.size, lanes.size * BYTE) if lanes.size else (1, 16 * BYTE)
    for start in shown[::per_line]:
        line = range(start, min(start + per_line, shown.stop))
        part = slice(line.start, line.stop)
        canvas.cells(LEFT, y, lanes.texts[part], lanes.roles[part], width=width, height=ROW)
        if labels and start > shown.start:
            canvas.text(LEFT - 6, y + 16, f"{line[0]}–{line[-1]}", "muted", anchor="end", size=13)
        for run in runs(lane for lane in line if lane in marked and lanes.size):
            canvas.rect(
                LEFT + (run[0] - start) * width + 1, y + 1, len(run) * width - 2, ROW - 2, ring, "ring"
            )
        for lane in line if pick and lanes.size else ():
            canvas.pickable(f"{pick} {lane}", LEFT + (lane - start) * width, y, width, ROW)
        y += ROW
    return y


def _draw_overview(canvas: Canvas, y: float, lanes: Lanes, byte: int, prefix: str) -> float:
    """The whole of a long register in miniature, in which to pick the part on show."""
    shown, pitch = lanes.shown(byte), 16 * BYTE / len(lanes.texts)
    canvas.text(LEFT - 6, y + 13, f"lanes {shown[0]}–{shown[-1]} shown", "muted", anchor="end", size=13)
    for role in dict.fromkeys(lanes.roles):
        alike = runs(lane for lane, own in enumerate(lanes.roles) if own == role)
        boxes = ((LEFT + run[0] * pitch, y + 3, len(run) * pitch, 11) for run in alike)
        canvas.boxes(boxes, role, "tint" if role == "muted" else "soft")
    for start in range(0, lanes.bytes, WINDOW):
        part = lanes.shown(start)
        box = LEFT + part[0] * pitch, y, len(part) * pitch, 17
        canvas.rect(*box, *(("highlight", "ring") if part == shown else ("muted", "outline")))
        canvas.pickable(f"{prefix}bytes from {start}", *box)
    return y + ROW
