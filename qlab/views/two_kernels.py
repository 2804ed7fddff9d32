"""Two kernels at work on the same blocks, and their results against the right one."""

from collections.abc import Sequence
from typing import NamedTuple

from qlab.simd import Step, Trace
from qlab.views.lanes import NO_SOURCE, clipped, draw_code, tell_lane, title_of
from qlab.views.palette import Role
from qlab.views.registers import GAP, Focus, draw_registers, step_lanes
from qlab.views.svg import CHAR, LINE, WIDTH, Canvas, Drawing, number

SECTION = 182  # the room for any NEON step, so that the SVE part stays put
CARD = (WIDTH - 2 * 10) / 3


class Side(NamedTuple):
    """One kernel's part of the picture. A kernel that has fewer steps at this stage waits for the other."""

    family: str
    trace: Trace
    mixes: Sequence[int]
    step: Step
    waiting: bool
    right: bool


def draw_two_kernels(sides: Sequence[Side], exact: float, focus: Focus, fault: str) -> Drawing:
    canvas = Canvas()
    summary = [_draw_card(canvas, 2, "In float64", number(exact, 7), "ink")]
    for place, side in enumerate(sides):
        result = "stopped" if side.trace.result is None else number(side.trace.result, 7)
        name = clipped(title_of(side.trace).rpartition(",")[0], CARD / CHAR - 2)
        verdict = f"{result} is {'right' if side.right else 'wrong'}"
        summary.insert(place, _draw_card(canvas, place, name, verdict, "sound" if side.right else "fault"))
    y = canvas.paragraph(0, 52, fault, "fault") + GAP
    for side in sides:
        top, registers = y, step_lanes(side.step, side.mixes)
        canvas.text(0, y + 14, side.family, bold=True)
        canvas.text(56, y + 14, side.step.name, mono=True, bold=True)
        canvas.text(WIDTH, y + 14, "waits for the other kernel" * side.waiting, "muted", anchor="end")
        y = draw_code(canvas, y + LINE, [side.step.source.text or NO_SOURCE], None if side.waiting else 0)
        y = draw_registers(canvas, y + GAP, side.step, registers, focus, prefix=f"{side.family} ")
        story = tell_lane(side.trace, side.step, registers, focus, working=False).replace("\n", " ")
        y = max(canvas.paragraph(0, y, story), top + SECTION) + 2 * GAP
        summary.append(f"{side.family} at {side.step.name}: {story}")
    return canvas.drawing(" ".join([*summary, fault]).strip())


def _draw_card(canvas: Canvas, place: int, name: str, value: str, role: Role) -> str:
    x = place * (CARD + 10)
    canvas.rect(x, 0, CARD, 46, "grid" if role == "ink" else role, "tint")
    canvas.text(x + 10, 17, name)
    canvas.text(x + 10, 38, value, role, bold=True, size=17)
    return f"{name}: {value}."
