"""What every exercise on a kernel shares: `Implement("name", ..., **as_a_kernel("Q4_0", "sve"))`."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from qlab.exercises import shrinking
from qlab.exercises.kinds import Case
from qlab.formats import QuantizedTensor, from_bytes, get_format, quantize
from qlab.kernels import matmul, trace
from qlab.kernels.suspects import allowed_error, find_suspect
from qlab.simd import VECTOR_LENGTHS, KernelError
from qlab.views.lanes import draw_step
from qlab.views.registers import Focus
from qlab.views.svg import Drawing


def as_a_kernel(
    format: str,
    family: str = "neon",
    *,
    lengths: Any = None,
    rows: tuple[int, int] = (1, 1),
    explain: bool = True,
) -> dict[str, Any]:
    """The fields of an exercise whose answer is a kernel `f(n, x, y)` for weights in `format`.

    family   "neon" or "sve": the intrinsics that must do the multiplying. To add a `judge` of your
             own, write `**as_a_kernel(...) | {"judge": yours}`.
    lengths  the vector lengths to try; for "sve", all of them if left out
    rows     the tile that the kernel must declare
    explain  False to mark the first wrong lane without saying what is wrong, as suits "find the bug"

    A result may be off by 1e-5 of the sum of the products' magnitudes: say so in the spec.
    """
    settings = [(vl,) for vl in lengths or VECTOR_LENGTHS] if family == "sve" else [()]

    def cases(rng: np.random.Generator) -> Iterator[Case]:
        pairs = list(operand_pairs(rng, format, rows))
        for place, setting in enumerate(settings):
            # Every length gets one, two and three blocks. The awkward rows go to the first few.
            yield from ((*pair, *setting) for pair in (pairs if place < 2 else pairs[:3]))

    def judge(kernel: Callable[..., Any]) -> str | None:
        w, a = list(operand_pairs(np.random.default_rng(0), format, rows))[1]
        for setting in settings[:4]:
            steps = trace(w, a, kernel, vl=next(iter(setting), None)).steps
            families = {step.intrinsic.family for step in steps} - {"scalar"}
            if families != {family} or any(step.name == "sum_products" for step in steps):
                return f"The results are right, but {family.upper()} intrinsics have to do the multiplying."
        return None

    return {
        "cases": cases,
        "run": run_kernel,
        "tolerance": lambda w, a, vl=None: allowed_error(w, a),
        "shrink": simpler_rows,
        "judge": judge,
        "picture": functools.partial(draw_failure, explain=explain),
    }


def operand_pairs(
    rng: np.random.Generator, format: str, rows: tuple[int, int] = (1, 1)
) -> Iterator[tuple[QuantizedTensor, QuantizedTensor]]:
    """Rows of one, two and three blocks in round numbers, which read well; then ordinary and awkward ones."""
    shapes = [(count,) * (rows != (1, 1)) for count in rows]

    def pair(w: Any, a: Any) -> tuple[QuantizedTensor, QuantizedTensor]:
        """From values by block, of which the first rows of a tile's worth are taken."""
        w, a = (
            values[: max(shape, default=1)].reshape(*shape, -1)
            for values, shape in zip((w, a), shapes, strict=True)
        )
        return quantize(w, format), quantize(a, "Q8_0")

    def whole(peak: int, scales: list[float]) -> Any:
        levels = rng.integers(-7, 8, (max(rows), len(scales), 32))
        levels[..., 5] = peak
        return levels * np.outer(1 + np.arange(max(rows)), scales)[..., None]  # each row has its own scales

    peak = -8 if format == "Q4_0" else -127
    for n in 1, 2, 3:
        yield pair(whole(peak, [0.5, 2, 1][:n]), whole(127, [4, 2, 0.5][:n]))
    for sizes in [1, 2, 1, 3, 2, 1, 2, 3], [0, 1, 2], [1, 0, 2], [2, 1, 0], [1e-3, 2e-3, 1e-3, 3e-3, 1e-3]:
        yield pair(*rng.normal(size=(2, max(rows), len(sizes), 32)) * np.array(sizes)[:, None])
    yield pair(*np.full((2, max(rows), 2, 32), -1.0))  # the largest products, which overflow a 16-bit sum


def simpler_rows(w: QuantizedTensor, a: QuantizedTensor, *setting: int) -> Iterator[Case]:
    """Fewer blocks, then more zeros, then scales of 1, so that the rows read as they do in the lanes."""
    yield from shrinking.simpler((w, a, *setting), 32)
    yield from ((simple, a, *setting) for simple in _plainer(w))
    yield from ((w, simple, *setting) for simple in _plainer(a))


def _plainer(tensor: QuantizedTensor) -> Iterator[QuantizedTensor]:
    """The blocks are edited, since quantizing again would change the scales and the other codes."""
    zero = get_format(tensor.format).zero_code
    levels = tensor.codes().astype(int).reshape(*tensor.blocks.shape, 32) - zero
    for (fewer,) in shrinking.simpler((levels,), None):
        blocks, codes = tensor.blocks.copy(), fewer + zero
        blocks["qs"] = codes[..., :16] | codes[..., 16:] << 4 if tensor.format == "Q4_0" else codes
        yield from_bytes(blocks.tobytes(), tensor.format, tensor.shape)
    for place in np.flatnonzero(tensor.blocks["d"] != 1):
        blocks = tensor.blocks.copy()
        blocks["d"].flat[place] = 1
        yield from_bytes(blocks.tobytes(), tensor.format, tensor.shape)


@contextmanager
def briefly() -> Iterator[None]:
    """Leave the lines out of a kernel's error: the check points to the learner's line by itself."""
    try:
        yield
    except KernelError as error:
        error.args = (error.reason,)
        raise


def run_kernel(
    kernel: Callable[..., Any], w: QuantizedTensor, a: QuantizedTensor, vl: int | None = None
) -> Any:
    with briefly():
        return matmul(w, a, kernel, vl=vl)


def draw_failure(
    kernel: Callable[..., Any],
    w: QuantizedTensor,
    a: QuantizedTensor,
    vl: int | None = None,
    explain: bool = True,
) -> Drawing:
    """The learner's own trace, open at its most telling step. A bad load is let through, to show it."""
    try:
        run = trace(w, a, kernel, vl=vl, check=False)
    except KernelError as error:
        if not error.trace:
            raise
        run = error.trace
    step, lane, reason = find_suspect(run)
    if overrun := next((each for each in run if each.past_end.any()), None):
        step, lane = overrun, int(overrun.past_end.argmax())
        reason = f"From lane {lane} on, this load reads past the end of the row."
    elif not explain:
        reason = (
            "Compare what reached the result with the rows."
            if lane is None
            else f"Lane {lane} is the first that is wrong."
        )
    heading = f"your own trace, at step {step.index}"
    return draw_step(
        run, step, Focus.on(step, lane), heading=heading, fault=reason, wrong_lane=lane is not None
    )
