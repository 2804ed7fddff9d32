"""Every exercise by name, and which of them the learner has solved."""

import contextlib
import importlib
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from qlab.exercises.kinds import Exercise
from qlab.lessons import SOLVED_FOLDER

_DECLARATION = re.compile(r'=\s*(?:Predict|Implement|FindTheBug|BreakIt)\(\s*"(\w+)"')
_solved_here: set[str] = set()


class Catalogue(Mapping[str, Exercise]):
    """Names are read from the text of the lesson_NN.py files, so only a lesson in use is imported."""

    @cached_property
    def lessons(self) -> dict[str, str]:
        """Each exercise's lesson, in the order of the course."""
        return {
            name: path.stem.removeprefix("lesson_")
            for path in sorted(Path(__file__).parent.glob("lesson_[0-9][0-9].py"))
            for name in _DECLARATION.findall(path.read_text(encoding="utf-8"))
        }

    def __getitem__(self, name: str) -> Exercise:
        lesson = self.lessons[name]
        declared = vars(importlib.import_module(f"qlab.exercises.lesson_{lesson}")).values()
        exercise = {item.name: item for item in declared if isinstance(item, Exercise)}[name]
        exercise.lesson = lesson
        return exercise

    def __iter__(self) -> Iterator[str]:
        return iter(self.lessons)

    def __len__(self) -> int:
        return len(self.lessons)


EXERCISES = Catalogue()


def mark_solved(name: str) -> None:
    _solved_here.add(name)
    with contextlib.suppress(OSError):  # outside a working folder, it lasts as long as the kernel
        (SOLVED_FOLDER / name).touch()


def is_solved(name: str) -> bool:
    return name in _solved_here or (SOLVED_FOLDER / name).exists()
