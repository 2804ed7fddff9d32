"""The cache experiment's measurements, as far as they have come."""

from collections.abc import Sequence

from qlab.cost.experiment import FORMATS, SIZES, Timing
from qlab.views.palette import Role
from qlab.views.plot import Plot
from qlab.views.svg import Canvas, Drawing

ROLES: dict[str, Role] = {"float32": "weights", "Q8_0": "codes", "Q4_0": "codes"}
_TICKS = [first * 10.0**power for power in range(-4, 4) for first in (1, 2, 5)]


def _size(size: int) -> str:
    return f"{size >> 20} MiB" if size >> 20 else f"{size >> 10} KiB"


def draw_timings(timings: Sequence[Timing], threads: int) -> Drawing:
    """Time per weight against the size of the matrix, and the two ends of each curve in figures."""
    canvas, total = Canvas(), len(FORMATS) * len(SIZES)
    times = [0.02, 0.5, *(timing.nanoseconds for timing in timings)]
    ticks = {tick: f"{tick:g}" for tick in _TICKS if min(times) / 2.5 < tick < max(times) * 2.5}
    sizes = {float(size): _size(size) for size in SIZES}
    plot = Plot(canvas, (50, 30, 730, 220), "Nanoseconds per weight", "size of the matrix", sizes, ticks)
    rows = []
    for k, format in enumerate(FORMATS):
        own = [timing for timing in timings if timing.format == format]
        xs, ys = [timing.size for timing in own], [timing.nanoseconds for timing in own]
        plot.curve(xs, ys, ROLES[format], dashed=format == "Q4_0")
        plot.dots(xs, ys, ROLES[format])
        canvas.line(480 + 105 * k, 13, 508 + 105 * k, 13, ROLES[format], dashed=format == "Q4_0", bold=True)
        canvas.text(514 + 105 * k, 18, format, ROLES[format])
        if len(own) == len(SIZES):
            bandwidth = own[-1].gigabytes_per_second
            rows.append(
                [format, f"{ys[0]:.3f}", f"{ys[-1]:.3f}", f"{ys[-1] / ys[0]:.1f}×", f"{bandwidth:.1f}"]
            )
    if len(timings) == total:
        status = f"Measured on this machine, on {threads} thread{'s' * (threads > 1)}."
    else:
        status = (
            f"Measuring: {len(timings)} of {total} done."
            if threads
            else "Nothing measured yet: press Measure."
        )
    canvas.text(0, 312, status, bold=True)
    first, last = _size(SIZES[0]), _size(SIZES[-1])
    if rows:
        canvas.table(
            0, 322, ["format", f"ns at {first}", f"ns at {last}", "slowdown", f"GB/s at {last}"], rows
        )
    canvas.bottom = 410 if threads else 320
    return canvas.drawing(status + "".join(f" {row[0]}: {row[1]} to {row[2]} ns per weight." for row in rows))
