"""Compile all that the lessons need, ahead of time: `python -m qlab.warm_up`."""

import contextlib
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

import qlab
from qlab.cost.experiment import measure
from qlab.exercises import EXERCISES
from qlab.exercises.judging import judge
from qlab.formats import FORMATS
from qlab.kernels import KERNELS
from qlab.lessons import OFFLINE_LESSONS, clean_copy

ROWS = np.random.default_rng(0).normal(size=(3, 512)).astype(np.float32)


def _use_format(name: str) -> None:
    for rows in (ROWS, ROWS[0, :256]):
        qlab.quantize(rows, name).dequantize()


def _use_kernel(name: str) -> None:
    for format in ("Q4_0", "Q8_0"):
        for rows in (ROWS, ROWS[0, :96]):
            w, a = qlab.quantize(rows, format), qlab.quantize(rows, "Q8_0")
            qlab.dot(w, a, name)
            qlab.matmul(w, a, name)


def _run_lesson(lesson: Path) -> None:
    """Running a lesson is the one sure way to meet the argument types that it uses."""
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.utils.capture import capture_output

    shell = InteractiveShell.instance()
    with capture_output():
        for cell in clean_copy(lesson)["cells"]:
            if cell["cell_type"] == "code":
                shell.run_cell("".join(cell["source"])).raise_error()  # type: ignore[no-untyped-call]


def _solve_exercises() -> None:
    for exercise in EXERCISES.values():
        judge(exercise, exercise.solution)


def warm_up() -> None:
    import matplotlib

    matplotlib.use("agg")  # no windows
    jobs: dict[str, Callable[[], object]] = {
        **{name: partial(_use_format, name) for name in FORMATS},
        **{name: partial(_use_kernel, name) for name in KERNELS},
        "the audit": lambda: qlab.audit(ROWS * [[1], [1e-30], [np.nan]]),
        **{f"lesson {number}": partial(_run_lesson, path) for number, path in OFFLINE_LESSONS.items()},
        "the cache experiment": lambda: next(measure()),
        "the exercises": _solve_exercises,
    }
    line = "Compiling, once: {n}/{total} |{bar:20}| {elapsed} {desc}"
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        tqdm(jobs, bar_format=line) as names,
    ):
        for name in names:
            names.set_description_str(name)
            jobs[name]()


if __name__ == "__main__":
    warm_up()
