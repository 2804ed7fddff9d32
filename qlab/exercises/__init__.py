"""Exercises that explain your mistake. Each lesson's are declared in lesson_NN.py."""

from collections import Counter
from typing import Any

from qlab.errors import look_up
from qlab.exercises import feedback
from qlab.exercises.catalogue import EXERCISES, is_solved, mark_solved
from qlab.exercises.judging import Result, judge
from qlab.exercises.kinds import BreakIt, Exercise, FindTheBug, Implement, Mistake, Predict
from qlab.exercises.sources import solution_source

__all__ = [
    "EXERCISES",
    "BreakIt",
    "Exercise",
    "FindTheBug",
    "Implement",
    "Mistake",
    "Predict",
    "Result",
    "check",
    "hint",
    "progress",
    "solution",
]

_hints_asked: Counter[str] = Counter()


def _find(name: str) -> Exercise:
    return EXERCISES[look_up("exercise", name, {known: known for known in EXERCISES})]


def check(name: str, answer: Any) -> Result:
    """Judge an answer. The result has `.passed`, and explains itself when it ends a cell."""
    result = judge(_find(name), answer)
    if result.passed:
        mark_solved(result.name)
    return result


def hint(name: str) -> feedback.Card:
    """Open one more hint each time."""
    exercise = _find(name)
    _hints_asked[exercise.name] += 1
    return feedback.hint_card(exercise, _hints_asked[exercise.name])


def solution(name: str) -> feedback.Card:
    """The worked solution, with its reasoning."""
    exercise = _find(name)
    return feedback.solution_card(exercise, solution_source(exercise))


def progress(lesson: str | int | None = None) -> feedback.Card:
    """What is solved in one lesson, such as "04", or in the whole course."""
    lessons: dict[str, dict[str, bool]] = {}
    for name, number in EXERCISES.lessons.items():
        lessons.setdefault(number, {})[name] = is_solved(name)
    if lesson is None:
        return feedback.course_card(lessons)
    solved = look_up("lesson", str(lesson).zfill(2), {"00": {}} | lessons)
    return feedback.lesson_card({EXERCISES[name]: done for name, done in solved.items()})
