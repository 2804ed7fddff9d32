"""The four kinds of exercise, as a lesson declares them. docs/exercises.md has an example."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

Case = tuple[Any, ...]  # the arguments of one call


@dataclass(frozen=True)
class Mistake:
    """A typical wrong answer, and what to tell a learner whose answer behaves just like it."""

    answer: Any
    message: str


@dataclass(eq=False)
class Exercise:
    """What every kind has."""

    kind: ClassVar[str]
    name: str
    _: KW_ONLY
    minutes: int
    hints: Sequence[str]
    answer: Any  # the right function or value, or a function of no arguments that builds the value
    reasoning: str
    mistakes: Sequence[Mistake] = ()
    tolerance: float | Callable[..., Any] = 0.0  # relative; or, from the case, the absolute error allowed
    judge: Callable[[Any], str | None] | None = None  # a further condition: the complaint, if there is one
    picture: Callable[..., Any] | None = None  # from the learner's answer and the failing case
    lesson: str = field(default="", init=False)  # "04" for those in lesson_04.py

    @cached_property
    def solution(self) -> Any:
        """An answer that `check` accepts."""
        return self.answer() if callable(self.answer) else self.answer


@dataclass(eq=False, kw_only=True)
class Predict(Exercise):
    """Say what a value will be. A wrong prediction is never told the right one."""

    kind = "predict"
    choices: Sequence[str] = ()


@dataclass(eq=False, kw_only=True)
class BreakIt(Exercise):
    """Craft an input that satisfies the judge, which gets it in the solution's dtype and shape."""

    kind = "break it"
    judge: Callable[[Any], str | None] = field()
    any_shape: bool = False


@dataclass(eq=False, kw_only=True)
class Implement(Exercise):
    """Write a function that agrees with the solution on every case."""

    kind = "implement"
    cases: Callable[[np.random.Generator], Iterable[Any]]  # each is one argument, or a tuple of them
    run: Callable[..., Any] = field(default=lambda function, *case: function(*case))
    accept: Callable[..., bool] | None = None  # (got, expected, *case), where many results are right
    block: int | None = None  # shrinking may cut arrays to a multiple of this length
    valid: Callable[..., bool] | None = None  # shrinking stays among the cases that this allows
    shrink: Callable[..., Iterable[Case]] | None = None  # simpler cases, in place of the usual ones
    starter: Callable[..., Any] | None = None  # the notebook's code, if that is more than `...`

    @cached_property
    def solution(self) -> Any:
        """An answer that `check` accepts."""
        return self.answer


@dataclass(eq=False, kw_only=True)
class FindTheBug(Implement):
    """Mend `starter`. Its fault gets a counterexample but no diagnosis; `mistakes` are failed repairs."""

    kind = "find the bug"
    starter: Callable[..., Any] = field()
