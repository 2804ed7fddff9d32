"""Exercises for 09 · Speedups."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qlab.cost import Cost, kernel_cost
from qlab.cost.throughput import decoding_cycles
from qlab.errors import QlabError
from qlab.exercises import FindTheBug, Implement, Mistake, Predict
from qlab.exercises.kernel_checks import as_a_kernel, draw_failure, operand_pairs
from qlab.exercises.kinds import Case
from qlab.formats import QuantizedTensor
from qlab.kernels import find_kernel, kernel, matmul
from qlab.kernels.suspects import allowed_error
from qlab.kernels.with_neon import load_halves
from qlab.simd import KernelError, Row, Rows, Scalar, neon

EIGHT_MICRO_OPS = Predict(
    "eight_micro_ops",
    minutes=3,
    answer=2.5,
    hints=["Which micro-ops have the least choice?", "The flexible ones can go wherever there is room."],
    reasoning=(
        "The five need 2.5 cycles of pipes 0 and 2. In that time 1 and 3 have room for five, and get only "
        "three. So one more flexible micro-op would be free."
    ),
    mistakes=[
        Mistake(2, "That shares all eight among four pipes, but five of them cannot use pipes 1 and 3."),
        Mistake(3, "That is one block alone. In a loop, the next block fills the half-used cycle."),
        Mistake(3.5, "That runs the three kinds one after another. Different pipes work at the same time."),
        Mistake(8, "That is one micro-op a cycle. Each of the four pipes can start one."),
    ],
)


def pipe_bound(micro_ops: list[str]) -> float:
    groups = [set(group) for size in (1, 2, 3, 4) for group in itertools.combinations("0123", size)]
    return max(sum(set(op) <= group for op in micro_ops) / len(group) for group in groups)


def _bound_over(micro_ops: list[str], groups: list[str], counts: Any = set.issubset) -> float:
    return max(sum(counts(set(op), group) for op in micro_ops) / len(set(group)) for group in groups)


def _loops(rng: np.random.Generator) -> Iterator[Case]:
    yield from ((loop.split(),) for loop in ("0123", "02 02 02 13", "0 0 01 0123", "02 02 13 13 0123"))
    yield from ((loop.split(),) for loop in ("01 01 02 02", "01 01 13 13 0123", "01 01 02 02 03 03"))
    for length in (5, 9, 14):
        yield (rng.choice(["0", "1", "01", "02", "13"], length).tolist(),)


OPTIMISTIC_BOUND = FindTheBug(
    "optimistic_bound",
    minutes=8,
    answer=pipe_bound,
    starter=lambda micro_ops: _bound_over(micro_ops, micro_ops),
    cases=_loops,
    shrink=lambda ops: ((ops[:k] + ops[k + 1 :],) for k in range(len(ops)) if len(ops) > 1),
    tolerance=1e-6,
    hints=[
        "Try to place the counterexample by hand. How many pipes does it have to share?",
        "There are only 15 groups of four pipes. `itertools.combinations` lists them.",
    ],
    reasoning=(
        "Two kinds of micro-op that share a pipe crowd a group which neither of them names. Trying every "
        "group is enough: if none is overfull, the work can be placed."
    ),
    mistakes=[
        Mistake(
            lambda ops: _bound_over(ops, [*ops, "0123"]),
            "You now try all four pipes together, but the crowded group can also have three.",
        ),
        Mistake(
            lambda ops: _bound_over(ops, [one + other for one in ops for other in ops]),
            "You now join the pipes of two micro-ops, but it can take three kinds to crowd a group.",
        ),
        Mistake(
            lambda ops: _bound_over(ops, ops, lambda op, group: not op.isdisjoint(group)),
            "You count each micro-op that could use the group. Count only those that cannot go elsewhere.",
        ),
        Mistake(lambda ops: len(ops) / 4, "Sharing everything among four pipes ignores where each may run."),
    ],
)


def tokens_per_second(cycles: float, block_bytes: int, threads: int, bandwidth: float) -> float:
    blocks = 206_471_168
    arithmetic = blocks * cycles / (threads * 2.6e9)
    memory = blocks * block_bytes / (bandwidth * 1e9)
    return 1 / max(arithmetic, memory)


def _settings(_: np.random.Generator) -> Iterator[Case]:
    for (block_cycles, size), threads in itertools.product([(5.5, 18), (3.0, 34)], (1, 4, 64)):
        yield from ((block_cycles, size, threads, bandwidth) for bandwidth in (20.0, 300.0))


def _joined_by(join: Callable[[float, float], float]) -> Callable[..., float]:
    """The two speed limits, put together in some other way."""
    return lambda c, size, t, w: join(tokens_per_second(c, 0, t, w), tokens_per_second(0, size, t, w))


ROOFLINE = Implement(
    "roofline",
    minutes=5,
    answer=tokens_per_second,
    cases=_settings,
    tolerance=0.005,
    hints=["Work out two times for one token, in seconds.", "Threads divide only one of the two times."],
    reasoning=(
        "Each thread brings its own pipes, but all share one memory. So threads shorten the arithmetic "
        "until it hides behind the reading, and from then on neither threads nor a better kernel help."
    ),
    mistakes=[
        Mistake(
            _joined_by(max), "You let the quicker of the two decide. A token is done only when both are."
        ),
        Mistake(
            _joined_by(lambda a, b: 1 / (1 / a + 1 / b)),
            "You added the two times. In a roofline they overlap, but keep the idea: it comes back below.",
        ),
        Mistake(
            lambda c, size, t, w: tokens_per_second(c, size, t, w * t),
            "You gave each thread the whole bandwidth. They have to share it.",
        ),
        Mistake(
            lambda c, size, t, w: tokens_per_second(c, size, 1, w), "The threads share out the arithmetic."
        ),
        Mistake(lambda *case: 1 / tokens_per_second(*case), "That is seconds per token. Turn it over."),
    ],
)


@kernel(rows=(1, 2), formats="Q4_0")
def faster(n: int, x: Row, y: Rows) -> list[Scalar]:
    acc = [neon.vdupq_n_f32(0.0) for _ in y]
    for i in range(n):
        w_low, w_high = load_halves(x[i])
        for r, row in enumerate(y):
            a_low, a_high = load_halves(row[i])
            sums = neon.vdotq_s32(neon.vdupq_n_s32(0), w_low, a_low)
            sums = neon.vdotq_s32(sums, w_high, a_high)
            acc[r] = neon.vfmaq_n_f32(acc[r], neon.vcvtq_f32_s32(sums), x[i].d * row[i].d)
    return [neon.vaddvq_f32(each) for each in acc]


def _two_rows_with(scale: Callable[[Row, Rows, int, int], Any]) -> Any:
    """`faster`, with another idea of the scale for row r and block i."""

    @kernel(rows=(1, 2), formats="Q4_0")
    def mistaken(n: int, x: Row, y: Rows) -> list[Any]:
        totals: list[Any] = [0.0, 0.0]
        for i, r in itertools.product(range(n), (0, 1)):
            sums = neon.vdupq_n_s32(0)
            for w, a in zip(load_halves(x[i]), load_halves(y[r][i]), strict=True):
                sums = neon.vdotq_s32(sums, w, a)
            totals[r] += neon.vaddvq_s32(sums) * scale(x, y, r, i)
        return totals

    return mistaken


def _tiles(rng: np.random.Generator) -> Iterator[Case]:
    """`matmul` fits any tile to any rows, so the learner chooses the tile."""
    yield from operand_pairs(rng, "Q4_0", (1, 2))
    yield from itertools.islice(operand_pairs(rng, "Q4_0", (3, 5)), 3)


def _cost(answer: Any) -> Cost:
    if math.prod(find_kernel(answer).rows) > 16:
        raise QlabError("Keep the tile to 16 results. Many more would not fit in the core's 32 registers.")
    return kernel_cost(answer, "Q4_0")


def _too_slow(answer: Any) -> str | None:
    cost, rival = _cost(answer), decoding_cycles("neon_dotprod", "Q4_0")
    if not cost.right:
        return "The results are right on short rows, but not on the long ones that the model traces."
    if any(instruction.name == "SMMLA" for instruction in cost.instructions):
        return "The results are right, but this kernel uses SMMLA. Do it without."
    if rival / cost.cycles < 1.1:
        return (
            f"The results are right, but the model gives {cost.cycles:.2f} cycles per block pair, which is "
            f"{rival / cost.cycles:.2f}× the speed of neon_dotprod. You need {rival / 1.1:.2f} or fewer."
        )
    return None


def _pipes_or_trace(answer: Any, w: QuantizedTensor, a: QuantizedTensor) -> Any:
    """The pipes if these rows come out right, and otherwise the trace of their first tile."""
    try:
        if (abs(matmul(w, a, answer) - matmul(w, a)) <= allowed_error(w, a)).all():
            return _cost(answer)
    except KernelError:
        pass
    weight_rows, activation_rows = find_kernel(answer).rows
    return draw_failure(answer, w[:weight_rows], a[:activation_rows])


BEAT_DOTPROD = Implement(
    "beat_dotprod",
    minutes=30,
    answer=faster,
    **as_a_kernel("Q4_0") | dict[str, Any](cases=_tiles, judge=_too_slow, picture=_pipes_or_trace),
    hints=[
        "All four vector pipes are full, so you need fewer vector micro-ops: from 14 down to 12.",
        "`vfmaq_n_f32` does in one instruction what `vmlaq_n_f32` does in two. That alone is not enough.",
        "Unpacking and the weight's scale do not depend on the activations. Share them between two rows.",
    ],
    reasoning=(
        "Four micro-ops unpack a weight block and one widens its scale. With two activation rows each pair "
        "pays half of that, and the fused multiply-add saves one more: 10.5 micro-ops, not 14. Decoding has "
        "only one activation row, so there you would share its scale among weight rows, or unpack more "
        "cheaply. Try that next."
    ),
    mistakes=[
        Mistake(
            _two_rows_with(lambda x, y, r, i: x[i].d * y[0][i].d),
            "Both rows get the first row's scale. Each activation block has its own d.",
        ),
        Mistake(
            _two_rows_with(lambda x, y, r, i: x[i].d),
            "The activations' scale is missing. Only the weights' half of the product can be shared.",
        ),
        Mistake(
            kernel(rows=(1, 2))(lambda n, x, y: faster(n, x, y)[::-1]),
            "Your two results are swapped. Return the one for y[0] first.",
        ),
        Mistake(
            kernel(rows=(1, 2))(lambda n, x, y: faster(n - n % 2, x, y)),
            "When n is odd, the last block is left out.",
        ),
    ],
)
