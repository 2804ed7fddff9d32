"""Exercises for 11 · Your own model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake
from qlab.floats import Floats


def _quiet_weight_on_the_loud_channel() -> Any:
    return np.r_[0.05, np.full(31, -1)].astype(np.float32)


def _why_it_is_not_misleading(w: Floats) -> str | None:
    if not 0 < np.abs(w).max() <= 1:
        return "The weights must lie from -1 to 1, and not all be zero."
    miss = qlab.quantize(w, "Q4_0").dequantize().astype(np.float64) - w
    error = np.linalg.norm(miss) / np.linalg.norm(w.astype(np.float64))
    moved = abs(miss @ np.r_[140, np.full(31, 0.3)])
    facts = f"The weights' error is {error:.2%}, and the dot product moves by {moved:.3g}."
    if moved <= 5:
        return f"{facts} It has to move by more than 5."
    return None if error < 0.01 else f"{facts} The error has to be under 1%."


MISLEADING_ERROR = BreakIt(
    "misleading_error",
    minutes=8,
    answer=_quiet_weight_on_the_loud_channel,
    judge=_why_it_is_not_misleading,
    picture=lambda w: qlab.quantize(w, "Q4_0"),
    hints=[
        "Spend all the error that you are allowed on one weight, and let the rest be stored exactly.",
        "The error is relative, so large exact weights buy you more. The extreme weight is always exact.",
    ],
    reasoning=(
        "Thirty-one weights of -1 are stored exactly, with a step of 0.125. The first, 0.05, rounds to zero. "
        "That is 0.9% of the block's size, but it meets the activation of 140, and the product moves by 7."
    ),
)


def upgrades(cost: Any, gain: Any, budget: Any) -> Any:
    chosen = np.zeros(len(cost), bool)
    for tensor in np.argsort(-gain / cost):
        if cost[tensor] <= budget:
            chosen[tensor] = True
            budget = budget - cost[tensor]
    return chosen


def _until_one_does_not_fit(cost: Any, gain: Any, budget: Any) -> Any:
    order = np.argsort(-gain / cost)
    return (np.cumsum(cost[order]) <= budget)[np.argsort(order)]


def _offers(rng: np.random.Generator) -> Iterator[Any]:
    yield np.array([4, 1]), np.array([8.0, 1.0]), 2
    yield np.array([4, 2, 2]), np.array([6.0, 5.0, 4.0]), 4
    yield np.array([3]), np.array([1.0]), 0
    for tensors in (4, 6, 9, 25):
        cost = rng.integers(1, 20, tensors)
        yield cost, rng.random(tensors) * 10, int(cost.sum() // 2)


def _one_tensor_fewer(cost: Any, gain: Any, budget: int) -> Iterator[Any]:
    for tensor in range(len(cost) if len(cost) > 1 else 0):
        yield np.delete(cost, tensor), np.delete(gain, tensor), budget


UPGRADES = Implement(
    "upgrades",
    minutes=10,
    answer=upgrades,
    cases=_offers,
    shrink=_one_tensor_fewer,
    hints=["`np.argsort` sorts upwards, so negate what you sort by.", "Keep count of what is left to spend."],
    reasoning=(
        "Gain for each byte puts small and large tensors on equal terms. The rule is not always the best "
        "possible, but it needs just one measurement for each tensor."
    ),
    mistakes=[
        Mistake(
            lambda cost, gain, budget: upgrades(cost, gain * cost, budget),
            "You take the largest gain first. Rank by gain for each byte.",
        ),
        Mistake(
            lambda cost, gain, budget: upgrades(cost, -gain, budget), "You start with the worst bargain."
        ),
        Mistake(_until_one_does_not_fit, "You stop at the first that does not fit. A later one still may."),
        Mistake(
            lambda cost, gain, budget: upgrades(cost, gain, budget - 0.5),
            "An upgrade that uses up exactly what is left does fit.",
        ),
        Mistake(lambda cost, gain, budget: cost <= budget, "Each upgrade has to come off the budget."),
    ],
)


def as_rows(saved: Any, outputs: Any) -> Any:
    return saved.T


def _only_if_the_shape_is_wrong(saved: Any, outputs: Any) -> Any:
    return saved if len(saved) == outputs else saved.T


def _saved_matrices(rng: np.random.Generator) -> Iterator[Any]:
    for inputs, outputs in ((2, 6), (2, 2), (2, 8), (8, 2), (3, 3)):
        yield rng.integers(-9, 10, (inputs, outputs)).astype(np.float32), outputs


AS_ROWS = FindTheBug(
    "as_rows",
    minutes=4,
    answer=as_rows,
    starter=_only_if_the_shape_is_wrong,
    cases=_saved_matrices,
    hints=["Look at the shapes of a layer's four matrices. For which does the test tell you nothing?"],
    reasoning=(
        "A square matrix has the right shape either way round, so no shape check can catch this, llama.cpp's "
        "included. How a matrix is saved is a fact about the architecture: GPT-2's always need transposing."
    ),
    mistakes=[
        Mistake(
            lambda saved, outputs: saved.reshape(outputs, -1),
            "`reshape` gives the right shape, but leaves the weights in their old order.",
        ),
        Mistake(
            lambda saved, outputs: saved, "Now nothing is turned round, and a row holds one input's weights."
        ),
        Mistake(
            lambda saved, outputs: saved.T if len(saved) == outputs else saved,
            "You turned the test round, which mends one case and breaks the rest.",
        ),
    ],
)
