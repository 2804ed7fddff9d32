"""What must hold for every exercise of the course. `-k lesson04` picks one lesson."""

import ast
import functools
import importlib
import inspect
import json
from collections import Counter
from pathlib import Path

import nbformat
import numpy as np
import pytest

import qlab
from qlab.exercises import EXERCISES, BreakIt, Exercise, Implement
from qlab.exercises.comparing import is_packed, numbers
from qlab.exercises.sources import needed_source, solution_source, used_names, without_annotations
from qlab.lessons import NOTEBOOKS
from tools.instructor_copy import filled_in, stubs

LESSONS = sorted({*EXERCISES.lessons.values(), *(path.name[:2] for path in NOTEBOOKS.glob("*.ipynb"))})
every_lesson = pytest.mark.parametrize("lesson", LESSONS, ids="lesson{}".format)
every_exercise = pytest.mark.parametrize(
    "name", EXERCISES, ids=lambda name: f"lesson{EXERCISES.lessons[name]}-{name}"
)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@functools.cache
def notebook_of(lesson):
    (path,) = NOTEBOOKS.glob(f"{lesson}_*.ipynb")
    return nbformat.read(path, as_version=4)


def stub_of(name):
    notebook = notebook_of(EXERCISES.lessons[name])
    (stub,) = [stub for stub in stubs(notebook) if stub.name == name]
    return stub, notebook.cells[stub.index]


def run_cell(name, source):
    """Run an exercise's cell after just those statements of earlier cells that it needs."""
    earlier = notebook_of(EXERCISES.lessons[name]).cells[: stub_of(name)[0].index]
    code = "\n".join(cell.source for cell in earlier if cell.cell_type == "code")
    *body, check = (tree := ast.parse(source)).body
    namespace = {"__name__": "__main__"}
    exec(needed_source(code, set().union(*map(used_names, tree.body))), namespace)
    exec(compile(ast.Module(body, []), "<cell>", "exec"), namespace)
    return eval(ast.unparse(check), namespace)


def shown(cells):
    """All that a reader of these cells sees, with white space evened out."""
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    texts = [output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs]
    return " ".join(" ".join([*(cell.source for cell in cells), *texts]).split())


@every_exercise
def test_the_solution_passes(name):
    result = qlab.check(name, EXERCISES[name].solution)
    assert result.passed, result
    assert json.dumps(result._repr_mimebundle_())


@every_exercise
def test_the_solution_passes_as_it_is_shown(name):
    namespace = {"__name__": "__main__"}
    exec(solution_source(EXERCISES[name], "answer"), namespace)
    assert qlab.check(name, namespace["answer"]).passed
    assert "qlab.exercises" not in solution_source(EXERCISES[name])


@every_exercise
def test_the_solution_passes_in_the_notebook(name):
    stub, cell = stub_of(name)
    assert run_cell(name, filled_in(cell.source, stub)).passed


@every_exercise
def test_the_stub_fails_calmly(name):
    _, cell = stub_of(name)
    result = run_cell(name, cell.source)
    assert result.status == "not started", result
    assert not result.passed
    assert cell.outputs[-1].data["text/plain"].startswith("Not solved yet")


@every_exercise
def test_each_known_mistake_fails_with_its_own_message(name):
    exercise = EXERCISES[name]
    messages = [mistake.message for mistake in exercise.mistakes]
    assert len(set(messages)) >= 2 or not isinstance(exercise, Implement)
    for mistake in exercise.mistakes:
        result = qlab.check(name, mistake.answer)
        assert result.status == "failed", mistake.message
        assert {message for message in messages if message in result.message} == {mistake.message}, result
        assert json.dumps(result._repr_mimebundle_())


def filled(like, fill):
    if isinstance(like, tuple):
        return tuple(filled(item, fill) for item in like)
    if isinstance(like, str | set | frozenset):
        return fill
    return bytes([fill]) * numbers(like).size if is_packed(like) else np.full_like(like, fill)


@every_exercise
def test_a_constant_answer_fails(name):
    exercise = EXERCISES[name]
    if isinstance(exercise, Implement):
        # Zeros, and whatever the solution returns on its first call.
        results = []

        @functools.wraps(exercise.solution)
        def parrot(*arguments):
            results.append(results[0] if results else exercise.solution(*arguments))
            return results[0]

        constants = [lambda *_: 0, lambda *_: np.zeros(32), parrot]
        if inspect.isgeneratorfunction(exercise.solution):
            constants.append(lambda *_: iter([0]))
    else:
        constants = [filled(exercise.solution, fill) for fill in (0, 1)]
        if not isinstance(exercise, BreakIt):  # a prediction may happen to be 0 or 1, but never both
            constants = [other for other in constants if not np.array_equal(other, exercise.solution)]
            constants += [choice for choice in exercise.choices if choice != exercise.solution]
    assert constants
    assert not any(qlab.check(name, constant).passed for constant in constants)


@every_exercise
def test_the_notebook_states_its_kind_and_time(name):
    stub, _ = stub_of(name)
    assert (stub.kind, stub.minutes) == (EXERCISES[name].kind, EXERCISES[name].minutes)
    assert 2 <= stub.minutes <= 30


@every_exercise
def test_the_notebook_gives_nothing_away(name):
    exercise = EXERCISES[name]
    cells = notebook_of(exercise.lesson).cells
    assert exercise.hints
    for secret in [*exercise.hints, exercise.reasoning, *(mistake.message for mistake in exercise.mistakes)]:
        assert " ".join(secret.split()) not in shown(cells)
    if isinstance(exercise, Implement):
        source = " ".join(without_annotations(inspect.getsource(exercise.solution)).split())
        assert source not in shown(cells[: stub_of(name)[0].index + 1])


@every_lesson
def test_the_notebook_sets_the_declared_exercises(lesson):
    notebook = notebook_of(lesson)
    names = [name for name in EXERCISES if EXERCISES.lessons[name] == lesson]
    assert [stub.name for stub in stubs(notebook)] == names
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    calls = [ast.unparse(node) for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    assert not [call for call in calls if call.startswith(("qlab.hint(", "qlab.solution("))]
    if names:
        assert f"qlab.progress('{lesson}')" in calls


@every_lesson
def test_every_declaration_is_found(lesson):
    declared = []
    if Path(qlab.exercises.__file__).with_name(f"lesson_{lesson}.py").exists():
        declared = vars(importlib.import_module(f"qlab.exercises.lesson_{lesson}")).values()
    names = [item.name for item in declared if isinstance(item, Exercise)]
    assert names == [name for name in EXERCISES if EXERCISES.lessons[name] == lesson]


def test_the_course_has_enough_of_each():
    kinds = Counter(exercise.kind for exercise in EXERCISES.values())
    per_lesson = Counter(EXERCISES.lessons.values())
    assert len(EXERCISES) >= 30
    assert kinds >= Counter({"predict": 1, "implement": 12, "find the bug": 6, "break it": 4})
    assert per_lesson >= Counter({f"{number:02}": 2 if number < 10 else 3 for number in range(1, 12)})
    minutes = [exercise.minutes for exercise in EXERCISES.values()]
    assert (min(minutes), max(minutes)) == (2, 30)
