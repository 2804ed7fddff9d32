"""A core's pipes, filled by one kernel."""

import math

from qlab.cost.cores import JOBS
from qlab.cost.pipes import Cost
from qlab.views.palette import Role
from qlab.views.svg import CHAR, LINE, WIDTH, Canvas, Drawing, number

ROLES: dict[str, Role] = {
    "load": "weights", "unpack": "codes", "multiply": "decoded", "scale": "scales", "move": "muted",
}  # fmt: skip
KINDS = {"V": "vector", "L": "load", "I": "integer"}
FAMILIES = {"neon": "", "sve": "SVE ", "scalar": "scalar "}
LEFT, RIGHT, ROW = 84, WIDTH - 130, 27


def draw_pipes(cost: Cost) -> Drawing:
    """A bar for each pipe, with the bottleneck marked, over the instructions that fill them."""
    canvas, busiest = Canvas(), [_name(pipe) for pipe in cost.core.pipes if pipe in cost.bottleneck]
    heading = f"{cost.kernel[:30]}, {cost.format}, {cost.core.name}: {cost.cycles:.2f} cycles per block pair"
    canvas.text(0, 14, f"{heading} (modelled)", bold=True)
    y = _instructions(canvas, cost, _bars(canvas, cost, 50) + 14)
    summary = f"{heading} (modelled). Bottleneck: {', '.join(busiest)}."
    if not cost.right:
        warning = f"At this core's {cost.core.vl} bits, the kernel gives wrong results."
        canvas.paragraph(0, y + 6, warning, "fault", bold=True)
        summary += f" {warning}"
    return canvas.drawing(summary)


def _name(pipe: str) -> str:
    return f"{KINDS[pipe[0]]} {pipe[1]}"


def _bars(canvas: Canvas, cost: Cost, top: float) -> float:
    loads = {pipe: jobs for pipe, jobs in cost.loads.items() if pipe[0] != "I" or any(jobs.values())}
    # Every built-in kernel fits the first axis, so bars can be compared as the controls change.
    tick = 2 ** max(0, math.ceil(math.log2(cost.cycles / 12)))
    per_cycle, bottom = (RIGHT - LEFT) / (12 * tick), top + ROW * len(loads)
    canvas.text(LEFT - 14, top - 8, "cycles", "muted", anchor="end")
    for count in range(0, 13 * tick, tick):
        canvas.line(LEFT + count * per_cycle, top - 3, LEFT + count * per_cycle, bottom)
        canvas.text(LEFT + count * per_cycle, top - 8, count, "muted", anchor="middle")
    for row, (pipe, jobs) in enumerate(loads.items()):
        x, y, limiting = float(LEFT), top + row * ROW, pipe in cost.bottleneck
        canvas.text(LEFT - 8, y + 18, _name(pipe), "ink", anchor="end", bold=limiting)
        for job, share in jobs.items():
            if (width := share * per_cycle) >= 0.5:
                canvas.rect(x, y + 2, width, ROW - 4, ROLES[job], "soft")
                if width > CHAR * len(job):
                    canvas.text(x + width / 2, y + 18, job, anchor="middle")
            x += width
        label = f"{round(sum(jobs.values()), 3):.2f}" + " bottleneck" * limiting
        canvas.rect(x, y + 4, CHAR * len(label) + 8, ROW - 8, "paper")  # hides the grid
        if limiting:
            canvas.rect(LEFT, y + 2, x - LEFT, ROW - 4, "highlight", "outline")
        canvas.text(x + 6, y + 18, label, "ink" if limiting else "muted", bold=limiting)
    return bottom


def _instructions(canvas: Canvas, cost: Cost, y: float) -> float:
    canvas.text(0, y + 14, "Instructions per block pair", "muted")
    y += LINE + 2
    for job, total in cost.jobs.items():
        names = [
            f"{number(count, 3)} {FAMILIES[each.family]}{each.name}"
            for each, count in cost.instructions.items()
            if JOBS[each] == job
        ]
        canvas.rect(0, y + 3, 13, 13, ROLES[job], "soft")
        canvas.text(20, y + 14, job, ROLES[job])
        canvas.text(122, y + 14, number(total, 3), anchor="end", mono=True, bold=True)
        y = canvas.paragraph(140, y, ", ".join(names) or "none", ROLES[job], mono=True)
    return y
