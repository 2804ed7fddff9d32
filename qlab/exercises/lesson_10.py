"""Exercises for 10 · The same answer"""

from collections.abc import Iterator
from typing import Any

import numpy as np

import qlab
from qlab.exercises import BreakIt, FindTheBug, Implement, Mistake, Predict
from qlab.floats import Floats


def _just_under_a_half() -> Any:
    return np.r_[np.nextafter(np.float32(0.5), np.float32(0)), 127, np.zeros(30)].astype(np.float32)


def _why_nothing_tips(x: Floats) -> str | None:
    nudged = x.copy()
    nudged[0] = np.nextafter(x[0], np.float32(np.inf))
    codes = qlab.quantize([x, nudged], "Q8_0").codes()
    if (codes[0] != codes[1]).any():
        return None
    if not x.any():
        return "A block of zeros has no step. Give it a largest activation."
    steps = float(x[0]) * 127 / float(np.abs(x).max())
    return f"x[0] is {steps:.9g} steps, and has code {codes[0, 0]} both before and after the nudge."


TIPPING_POINT = BreakIt(
    "tipping_point",
    minutes=6,
    answer=_just_under_a_half,
    judge=_why_nothing_tips,
    picture=lambda x: qlab.quantize(x, "Q8_0"),
    hints=[
        "Choose another activation so that the step is exactly 1.",
        "Q8_0 rounds a tie away from zero. `np.nextafter` finds the float32 just short of a tie.",
    ],
    reasoning=(
        "With 127 in the block, the step is 1. A half rounds to 1, and the float32 below it rounds to 0. "
        "So a change of 3e-8 going in is a change of 1 coming out."
    ),
    mistakes=[
        Mistake(
            np.r_[0.5, 127, np.zeros(30)],
            "A tie has already rounded away from zero, and the nudge takes it further. Start before it.",
        )
    ],
)

CLUELESS_MODEL = Predict(
    "clueless_model",
    minutes=2,
    answer=50257,
    tolerance=1e-3,
    hints=["Equal logits mean equal probabilities. What is each token's loss then?"],
    reasoning=(
        "Every token has probability 1/50257, so every loss is ln 50257, and exp undoes the logarithm. "
        "A model can do worse still, by being sure of the wrong tokens."
    ),
    mistakes=[
        Mistake(float(np.log(50257)), "That is the mean loss. One more step makes it a perplexity."),
        Mistake(1, "That is a perfect score. A logit of 0 is not a loss of 0: work out the probability."),
        Mistake(np.inf, "A logit of 0 is not a probability of 0, since e to the power 0 is 1."),
        Mistake(1 / 50257, "That is each token's probability. A worse model has a larger perplexity."),
    ],
)


def losses_of(logits: Any, targets: Any) -> Any:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(targets)), targets]


def perplexity_of(logits: Any, targets: Any) -> Any:
    return np.exp(losses_of(logits, targets).mean())


def _unshifted(logits: Any, targets: Any, shift: Any = 0) -> Any:
    odds = np.exp(logits - shift)
    return np.exp(-np.log(odds[np.arange(len(targets)), targets] / odds.sum(axis=1)).mean())


def _unshifted_logs(logits: Any, targets: Any, shift: Any = 0) -> Any:
    """The same fault without a division, which gives 0 or Inf in place of NaN."""
    shifted = logits - shift
    return np.exp(np.mean(np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(targets)), targets]))


def _predictions(rng: np.random.Generator) -> Iterator[Any]:
    for places, levels in ((1, 0), (2, 0), (5, 0), (3, 1000), (3, -1000), (2, [[900], [-900]])):
        yield rng.normal(size=(places, 4)) * 2 + np.array(levels), rng.integers(4, size=places)


PERPLEXITY_OF = Implement(
    "perplexity_of",
    minutes=10,
    answer=perplexity_of,
    cases=_predictions,
    valid=lambda logits, targets: np.ptp(logits, axis=1).max() < 20,  # so that the right result is modest
    tolerance=1e-5,
    hints=[
        "`logits[np.arange(len(targets)), targets]` picks one logit from each row.",
        "Adding the same number to a whole row changes none of its probabilities. Which keeps exp safe?",
    ],
    reasoning=(
        "Take each row's largest logit off that row. Then no exp overflows, and at least one is 1, "
        "so the sum is never 0. Average the losses, and only then undo the logarithm."
    ),
    mistakes=[
        Mistake(
            _unshifted, "Your formula is right, but exp overflows or underflows. Shift the logits first."
        ),
        Mistake(
            lambda logits, targets: _unshifted(logits, targets, logits.max()),
            "You shift by the largest logit of all. Each row needs its own.",
        ),
        Mistake(
            _unshifted_logs, "exp overflows or underflows before the logarithm can undo it. Shift first."
        ),
        Mistake(
            lambda logits, targets: _unshifted_logs(logits, targets, logits.max()),
            "One shift for all rows leaves a low row's sum at 0. Each row needs its own.",
        ),
        Mistake(lambda *case: losses_of(*case).mean(), "That is the mean loss. Perplexity is exp of it."),
        Mistake(
            lambda *case: np.exp(losses_of(*case)).mean(), "You take exp before the mean. Take it afterwards."
        ),
        Mistake(lambda *case: np.exp(losses_of(*case).sum()), "You add up the losses. Take their mean."),
        Mistake(
            lambda *case: np.exp(-losses_of(*case).mean()), "A sign is lost: a loss is minus the logarithm."
        ),
    ],
)


def error_of_gap(before: Any, after: Any) -> Any:
    return (after - before).std(ddof=1) / np.sqrt(len(before))


def _as_if_unrelated(before: Any, after: Any) -> Any:
    return np.sqrt((before.var(ddof=1) + after.var(ddof=1)) / len(before))


def _two_runs(rng: np.random.Generator) -> Iterator[Any]:
    for tokens, noise, shift in ((3, 0.5, 0), (4, 0, 0), (4, 0, 0.25), (8, 0.05, 0), (63, 0.05, 0.1)):
        before = rng.integers(4, 40, tokens) / 4
        yield before, before + noise * rng.normal(size=tokens) + shift


ERROR_OF_GAP = FindTheBug(
    "error_of_gap",
    minutes=7,
    answer=error_of_gap,
    starter=_as_if_unrelated,
    cases=_two_runs,
    tolerance=lambda before, after: 1e-6,
    hints=[
        "What should the error be if the two runs agree on every token?",
        "The gap is itself the mean of one list of numbers. Which list?",
    ],
    reasoning=(
        "Adding variances suits unrelated samples. These runs read the same text, and a hard token is hard "
        "for both. Subtracting token by token removes all that they share, and leaves what the kernel did."
    ),
    mistakes=[
        Mistake(
            lambda before, after: np.sqrt(abs(after.var(ddof=1) - before.var(ddof=1)) / len(before)),
            "You subtract the variances, which forgets which loss belongs to which token.",
        ),
        Mistake(
            lambda before, after: np.abs(after - before).std(ddof=1) / np.sqrt(len(before)),
            "Keep the signs: in the gap, a token that gets better offsets one that gets worse.",
        ),
        Mistake(
            lambda before, after: (after - before).std(ddof=1),
            "That is the spread of single tokens. Their mean is steadier, by the root of their number.",
        ),
        Mistake(
            lambda before, after: (after - before).std() / np.sqrt(len(before)),
            "The idea is right. Keep `ddof=1`, as llama-perplexity does.",
        ),
    ],
)
