"""Judge an answer by what it does, and work out what to say about it."""

import dis
import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from qlab.errors import QlabError
from qlab.exercises import shrinking
from qlab.exercises.comparing import conform, numbers, same
from qlab.exercises.kinds import BreakIt, Case, Exercise, Implement, Predict
from qlab.exercises.running import EndlessLoop, Outcome, attempt

SHRINK_TRIES = 150
SHRINK_SECONDS = 2.0  # of the learner's CPU time: only a very slow answer runs into this


@dataclass(frozen=True)
class Result:
    """The verdict on one answer. It draws itself."""

    name: str
    status: Literal["passed", "failed", "not started"]
    message: str
    case: Case | None = None  # the smallest failing input that was found
    labels: Sequence[str] = ()  # the names of its arguments
    got: Any = None
    expected: Any = None
    tolerance: tuple[float, Any] = (0.0, 0.0)
    printed: str = ""
    picture: Any = None

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        from qlab.exercises.feedback import result_card

        return repr(result_card(self))

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from qlab.exercises.feedback import result_card

        return result_card(self)._repr_mimebundle_()


def judge(exercise: Exercise, answer: Any) -> Result:
    """Any answer at all gets a Result, never an exception."""
    if _is_blank(answer):
        return _not_started(exercise)
    if isinstance(exercise, Implement):
        return _judge_function(exercise, answer)
    try:
        value = conform(answer, exercise.solution, isinstance(exercise, BreakIt) and exercise.any_shape)
    except QlabError as error:
        return Result(exercise.name, "failed", _known_value(exercise, answer) or str(error))
    if isinstance(exercise, BreakIt):
        return _judge_crafted(exercise, value)
    assert isinstance(exercise, Predict)
    return _judge_prediction(exercise, value)


def _instructions(function: Callable[..., Any]) -> set[tuple[str, str]]:
    return {(step.opname, step.argrepr) for step in dis.get_instructions(function) if step.opname != "NOP"}


# What this Python makes of a function that does nothing. Every release spells it differently.
_IDLE = _instructions(lambda: None) | _instructions(lambda: ...)


def _is_blank(answer: Any) -> bool:
    """`...`, a few items with `...` among them, or a function with nothing in it."""
    if callable(answer) and inspect.isfunction(function := inspect.unwrap(answer)):
        return _instructions(function) <= _IDLE
    if isinstance(answer, list | tuple | set):
        return any(item is ... for item in answer)
    return answer is ... or answer is None


def _not_started(
    exercise: Exercise, message: str = "Replace `...` with your answer, then run the cell again."
) -> Result:
    return Result(exercise.name, "not started", message)


def _tolerance(exercise: Exercise, case: Case = ()) -> tuple[float, Any]:
    allowed = exercise.tolerance
    return (0.0, allowed(*case)) if callable(allowed) else (allowed, 0.0)


def _picture(exercise: Exercise, *arguments: Any) -> Any:
    """The exercise's own picture, or None if the answer is too broken to draw."""
    return attempt(exercise.picture, *arguments).value if exercise.picture else None


def _explain(outcome: Outcome) -> str:
    """A sentence on why a call gave no result."""
    if outcome.error is EndlessLoop:
        return (
            "Your code was stopped: it took far more time or memory than this input needs. "
            "Does every path through each loop move its cursor on?"
        )
    assert outcome.error
    cause = (
        outcome.reason
        if issubclass(outcome.error, QlabError)
        else f"{outcome.error.__name__}: {outcome.reason}"
    )
    return f"Your code stopped at {outcome.where}\n{cause}" if outcome.where else cause


def _complaint(exercise: Exercise, answer: Any) -> str | None:
    if exercise.judge is None:
        return None
    outcome = attempt(exercise.judge, answer)
    return _explain(outcome) if outcome.error else outcome.value


def _known_value(exercise: Exercise, answer: Any) -> str | None:
    known = (each for each in exercise.mistakes if same(answer, each.answer, *_tolerance(exercise)))
    return next((mistake.message for mistake in known), None)


def _judge_prediction(exercise: Predict, value: Any) -> Result:
    right = exercise.solution
    complaint = _complaint(exercise, value)
    if not complaint and (exercise.judge or same(value, right, *_tolerance(exercise))):
        return Result(exercise.name, "passed", exercise.reasoning, picture=_picture(exercise, value))
    chosen = value if isinstance(value, set | tuple) else [value]
    if exercise.choices and not all(
        any(same(word, choice) for choice in exercise.choices) for word in chosen
    ):
        complaint = f"Choose from: {', '.join(map(repr, exercise.choices))}."
    elif not complaint and (isinstance(value, tuple) or np.size(value) > 1):
        items = [each if isinstance(each, tuple) else numbers(each).ravel() for each in (value, right)]
        fits = [same(mine, true, *_tolerance(exercise)) for mine, true in zip(*items, strict=True)]
        complaint = (
            f"{sum(fits)} of {len(fits)} are right. The first wrong one is at index {fits.index(False)}."
        )
    return Result(exercise.name, "failed", _known_value(exercise, value) or complaint or "That is not it.")


def _judge_crafted(exercise: BreakIt, value: Any) -> Result:
    try:
        value = _cast(value, exercise.solution)
    except QlabError as error:
        return Result(exercise.name, "failed", str(error))
    picture = _picture(exercise, value)
    if complaint := _complaint(exercise, value):
        known = _known_value(exercise, value) or ""
        message = complaint if known in complaint else f"{complaint}\n{known}"
        return Result(exercise.name, "failed", message, picture=picture)
    return Result(
        exercise.name,
        "passed",
        f"Your input does it. Here is why ours does:\n{exercise.reasoning}",
        picture=picture,
    )


def _cast(value: Any, like: Any) -> Any:
    """Numbers in the dtype of `like`. Floats are rounded, but integers have to fit."""
    if isinstance(value, tuple):
        return tuple(map(_cast, value, like))
    if not isinstance(value, np.ndarray):
        return value
    with np.errstate(all="ignore"):
        cast = value.astype(numbers(like).dtype)
    if cast.dtype.kind != "f" and (cast != value).any():
        raise QlabError(f"Expected whole numbers that fit {cast.dtype}, but got {value[cast != value][0]}.")
    return cast[()]


@functools.cache
def _cases(exercise: Implement) -> list[tuple[Case, Any]]:
    """The seeded cases, smallest first, each with its right result."""
    cases = [
        case if isinstance(case, tuple) else (case,) for case in exercise.cases(np.random.default_rng(0))
    ]
    solved = [(case, _run(exercise, exercise.solution, case)) for case in sorted(cases, key=shrinking.size)]
    for _, outcome in solved:
        if outcome.error:
            raise RuntimeError(f"The solution of {exercise.name} fails a case. {_explain(outcome)}")
    return [(case, outcome.value) for case, outcome in solved]


def _run(exercise: Implement, function: Any, case: Case) -> Outcome:
    return attempt(exercise.run, function, *case)


@functools.cache
def _known_outcome(exercise: Implement, function: Any, index: int) -> Outcome:
    return _run(exercise, function, _cases(exercise)[index][0])


def _is_right(exercise: Implement, outcome: Outcome, case: Case, expected: Any) -> bool:
    if outcome.error:
        return False
    if exercise.accept:
        return bool(attempt(exercise.accept, outcome.value, expected, *case).value)
    return same(outcome.value, expected, *_tolerance(exercise, case))


def _alike(exercise: Implement, one: Outcome, other: Outcome, case: Case, expected: Any) -> bool:
    """Whether two calls were both right, or went wrong in the very same way."""
    if one.error or other.error:
        return (one.error, one.reason) == (other.error, other.reason)
    if _is_right(exercise, one, case, expected):
        return _is_right(exercise, other, case, expected)
    return same(one.value, other.value, *_tolerance(exercise, case))


def _judge_function(exercise: Implement, answer: Any) -> Result:
    if not callable(answer):
        message = "Pass the function itself: its name, with no brackets after it."
        return Result(exercise.name, "failed", message)
    outcomes, failures = [], []
    for case, expected in _cases(exercise):
        outcomes.append(outcome := _run(exercise, answer, case))
        if not _is_right(exercise, outcome, case, expected):
            failures.append((case, expected, outcome))
        if outcome.error is EndlessLoop:
            break
    if not failures:
        if complaint := _complaint(exercise, answer):
            return Result(
                exercise.name,
                "failed",
                complaint,
                picture=_picture(exercise, answer, *_cases(exercise)[0][0]),
            )
        return Result(exercise.name, "passed", f"Right on all {len(outcomes)} inputs.")
    if all(outcome.value is None and not outcome.error for outcome in outcomes):
        return _not_started(exercise, "Your function gives no result yet: it needs a `return`.")
    if all(_met_blank(outcome) for _, _, outcome in failures):
        return _not_started(exercise)
    return _diagnose(exercise, answer, outcomes, *failures[0])


def _met_blank(outcome: Outcome) -> bool:
    """Whether a call returned a `...`, or tripped over one."""
    if outcome.error:
        return outcome.error is NotImplementedError or "'ellipsis'" in outcome.reason
    return outcome.value is not None and _is_blank(outcome.value)


def _diagnose(
    exercise: Implement, answer: Any, outcomes: list[Outcome], case: Case, expected: Any, outcome: Outcome
) -> Result:
    """Name a known mistake only if it does what the answer does on every case."""

    def behaves_like(function: Any) -> bool:
        return all(
            _alike(exercise, outcome, _known_outcome(exercise, function, index), *_cases(exercise)[index])
            for index, outcome in enumerate(outcomes)
        )

    untouched = exercise.starter is not None and behaves_like(exercise.starter)
    mistake = (
        None if untouched else next((each for each in exercise.mistakes if behaves_like(each.answer)), None)
    )
    if outcome.error is not EndlessLoop:
        case, expected, outcome = _shrink(
            exercise, answer, getattr(mistake, "answer", None), case, expected, outcome
        )
    lines = ["This still behaves like the code that you were given."] if untouched else []
    lines += [mistake.message] if mistake else []
    result = Result(
        exercise.name,
        "not started" if untouched else "failed",
        "\n".join([*lines, _symptom(exercise, outcome, expected)]),
        case,
        _labels(exercise, len(case)),
        printed=outcome.printed,
        picture=None if outcome.error is EndlessLoop else _picture(exercise, answer, *case),
    )
    return replace(result, got=outcome.value, expected=expected, tolerance=_tolerance(exercise, case))


def _symptom(exercise: Implement, outcome: Outcome, expected: Any) -> str:
    if outcome.error:
        return _explain(outcome)
    try:
        conform(outcome.value, expected)
    except QlabError as error:
        if not exercise.accept:
            return str(error)
    return "Here is the smallest input found on which it goes wrong."


def _labels(exercise: Implement, count: int) -> list[str]:
    """The names of a case's arguments: those in `run`, or else the solution's."""
    own_names = list(inspect.signature(exercise.run).parameters)[1:]
    names = list(inspect.signature(exercise.solution).parameters) if own_names == ["case"] else own_names
    return [*names, *(f"argument {index + 1}" for index in range(len(names), count))][:count]


def _shrink(
    exercise: Implement,
    answer: Any,
    twin: Callable[..., Any] | None,
    case: Case,
    expected: Any,
    outcome: Outcome,
) -> tuple[Case, Any, Outcome]:
    """Simplify a case while it fails in the same manner, and still shows the mistake that is named."""
    tries, seconds, seen = itertools.count(), 0.0, {repr(_key(case))}
    while True:
        for simple in exercise.shrink(*case) if exercise.shrink else shrinking.simpler(case, exercise.block):
            if repr(_key(simple)) in seen:
                continue
            seen.add(repr(_key(simple)))
            if next(tries) == SHRINK_TRIES or seconds > SHRINK_SECONDS:
                return case, expected, outcome
            if exercise.valid and not attempt(exercise.valid, *simple).value:
                continue
            right, new = _run(exercise, exercise.solution, simple), _run(exercise, answer, simple)
            seconds += new.seconds
            if new.error is EndlessLoop:
                return case, expected, outcome
            if right.error or new.error != outcome.error or _is_right(exercise, new, simple, right.value):
                continue
            if twin is None or _alike(exercise, new, _run(exercise, twin, simple), simple, right.value):
                case, expected, outcome = simple, right.value, new
                break
        else:
            return case, expected, outcome


def _key(case: Case) -> list[Any]:
    return [item.tobytes() if hasattr(item, "tobytes") else item for item in case]
