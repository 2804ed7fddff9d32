"""Exercises for 05 · The missing pointer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake, Predict, loop_cases
from qlab.guards import QK_K, ZERO_BLOCK, encode, fit_sub_blocks
from qlab.guards.revisions import loop_that_stalls, loop_without_guard

POINTER_POSITION = Predict(
    "pointer_position",
    minutes=2,
    answer=773,
    hints=["Each `x += QK_K` adds 256 to the position. Reading through `x` adds nothing."],
    reasoning="Three moves take `x` to weight 768, and `x[5]` is five further on. Reads never move it.",
    mistakes=[
        Mistake(768, "That is where `x` points. The index counts on from there."),
        Mistake(776, "Only `+=` moves `x`. Reading through it does not."),
        Mistake(5, "An index counts from where `x` points now, not from the start of the tensor."),
        Mistake(8, "`QK_K` is 256, and the pointer counts weights, not super-blocks."),
    ],
)


def quantize_row(x: Any, y: Any, nb: int) -> None:
    for i in range(nb):
        fit = fit_sub_blocks(x)
        if fit.max_scale == 0:
            y[i] = ZERO_BLOCK
            x += QK_K
            continue
        y[i] = encode(fit)
        x += QK_K


MISSING_POINTER = FindTheBug(
    "missing_pointer",
    minutes=5,
    answer=quantize_row,
    starter=loop_that_stalls,
    cases=loop_cases.with_zeros,
    run=loop_cases.output,
    picture=loop_cases.walk,
    shrink=loop_cases.one_super_block_fewer,
    hints=[
        "There are two ways through the body of the loop. Follow `x` along each.",
        "`continue` jumps straight to the next `i`. Which line does it jump over?",
    ],
    reasoning=(
        "Every way through the loop uses up one super-block, so every way must move `x`. "
        "Better still is a loop with one way out: choose the block with if and else, then move once."
    ),
    mistakes=[
        Mistake(
            loop_cases.variant(after_guard=1),
            "`x` counts weights. Adding 1 leaves it inside the super-block of zeros.",
        ),
        Mistake(
            loop_cases.variant(otherwise=0),
            "The guard moves `x` now, but the ordinary way through no longer does.",
        ),
        Mistake(
            loop_without_guard,
            "Nothing is lost, but the zeros reach `encode` again, and a debug build aborts as in lesson 04.",
        ),
    ],
)


def lost_blocks(zero: Any, chunk: int) -> Any:
    lost, stalled = [], False
    for i, is_zero in enumerate(zero):
        if i % chunk == 0:  # a new call gets a new pointer
            stalled = False
        stalled = stalled or is_zero
        lost.append(stalled and not is_zero)
    return np.array(lost)


def _patterns(rng: np.random.Generator) -> Iterator[tuple[Any, int]]:
    for count, chunk in (4, 2), (6, 6), (7, 3), (12, 4), (30, 8), (5, 64), (9, 1):
        yield from ((rng.random(count) < share, chunk) for share in (0.15, 0.4))


def _shorter(zero: Any, chunk: int) -> Iterator[tuple[Any, int]]:
    if len(zero) > 1:
        yield from ((zero[:-1], chunk), (zero[1:], chunk))
    if chunk > 1:
        yield zero, min(chunk - 1, len(zero))


LOST_BLOCKS = Implement(
    "lost_blocks",
    minutes=10,
    answer=lost_blocks,
    cases=_patterns,
    shrink=_shorter,
    hints=[
        "Keep one flag: is the pointer stuck?",
        "What sets the flag, and what is the only thing that clears it?",
    ],
    reasoning=(
        "The first zero super-block of a call stalls the pointer, and only the next call frees it. "
        "Zero super-blocks come out as zeros either way, so they are not lost."
    ),
    mistakes=[
        Mistake(
            lambda zero, chunk: lost_blocks(zero, len(zero)),
            "Your damage runs to the end of the tensor. Each call starts with a pointer of its own.",
        ),
        Mistake(
            lambda zero, chunk: lost_blocks(zero, chunk) | zero,
            "You count the zero super-blocks too. They go in as zeros and come out as zeros.",
        ),
        Mistake(
            lambda zero, chunk: lost_blocks(zero, chunk) & np.roll(zero, 1),
            "You lose only the super-block after a zero one. The pointer never gets unstuck within a call.",
        ),
        Mistake(
            lambda zero, chunk: np.flatnonzero(lost_blocks(zero, chunk)),
            "Those are the right indices. Return a True or False for every super-block instead.",
        ),
    ],
)


def _zeros_end_a_call() -> Any:
    weights = np.ones((8, QK_K), np.float32)
    weights[3] = 0
    return weights


def _why_threads_agree(weights: Any) -> str | None:
    one, many = (int(qlab.replay(weights, "zero_guard", chunk=chunk).lost.sum()) for chunk in (None, 4))
    if many:
        return f"Chunks of 4 lose {many} of your super-blocks: each follows zeros in its own call."
    return None if one else "One thread loses nothing either: no live super-block comes after one of zeros."


def _where_it_loses(weights: Any) -> Any:
    many = qlab.replay(weights, "zero_guard", chunk=4)
    return many if many.lost.any() else qlab.replay(weights, "zero_guard")


WORKS_ON_MY_MACHINE = BreakIt(
    "works_on_my_machine",
    minutes=5,
    answer=_zeros_end_a_call,
    judge=_why_threads_agree,
    picture=_where_it_loses,
    hints=["A stalled pointer harms only what comes later in the same call."],
    reasoning=(
        "A zero super-block at the very end of a call has nothing after it to harm. With one thread the "
        "same super-block is in the middle of the only call. So a test could pass or fail by core count."
    ),
)
