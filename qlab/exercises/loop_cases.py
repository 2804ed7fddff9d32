"""What the exercises on super-block loops share: their tensors, and the picture of a learner's walk."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import qlab
from qlab.guards import QK_K, ZERO_BLOCK, encode, fit_sub_blocks
from qlab.views.pointer_walk import draw_walk


def tensor(*magnitudes: float) -> Any:
    """A super-block at each magnitude, each unlike the others, in runs that are short to print."""
    levels = [np.roll([1, -0.5, 0.25, -0.75], n) * magnitude + 0 for n, magnitude in enumerate(magnitudes)]
    return np.repeat(levels, QK_K // 4).astype(np.float32)


def with_zeros(_rng: np.random.Generator) -> Iterator[Any]:
    """A zero super-block nowhere, first, in the middle, last, and twice running."""
    for pattern in (1, 1), (0, 1, 1), (1, 0, -1, 1), (1, -1, 0), (1, 0, 0, 1, 0, -1):
        yield tensor(*pattern)


def variant(
    is_guarded: Callable[[float], bool] = lambda scale: scale == 0,
    after_guard: int = QK_K,
    otherwise: int = QK_K,
) -> Any:
    """The loop with another guard, or with other moves of x, as a learner might write it."""

    def loop(x: Any, y: Any, nb: int) -> None:
        for i in range(nb):
            fit = fit_sub_blocks(x)
            guarded = is_guarded(fit.max_scale)
            y[i] = ZERO_BLOCK if guarded else encode(fit)
            x += after_guard if guarded else otherwise

    return loop


def output(loop: Any, weights: Any) -> Any:
    return qlab.replay(weights, loop).tensor


def walk(loop: Any, weights: Any) -> Any:
    return draw_walk(qlab.replay(weights, loop), weights)


def one_super_block_fewer(weights: Any) -> Iterator[tuple[Any]]:
    blocks = weights.reshape(-1, QK_K)
    for block in range(len(blocks) if len(blocks) > 1 else 0):
        yield (np.delete(blocks, block, axis=0).ravel(),)
