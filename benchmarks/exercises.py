"""How long each exercise's check takes, passing and failing, with its feedback drawn."""

import contextlib
import tempfile
import time

import qlab
from benchmarks.timing import print_table
from qlab.exercises import EXERCISES


def milliseconds(name: str, answer: object) -> tuple[float, bool]:
    """The time of one check, and whether it had to stop an endless loop."""
    start = time.perf_counter()
    result = qlab.check(name, answer)
    result._repr_mimebundle_()
    return 1000 * (time.perf_counter() - start), "was stopped" in result.message


def row(name: str) -> list[object]:
    exercise = EXERCISES[name]
    first, again = (milliseconds(name, exercise.solution)[0] for _ in range(2))
    wrong = [mistake.answer for mistake in exercise.mistakes] + [getattr(exercise, "starter", None) or ...]
    times = [milliseconds(name, answer) for answer in wrong]
    failing = max((ms for ms, stopped in times if not stopped), default=0)
    endless = max((f"{ms:.0f}" for ms, stopped in times if stopped), key=float, default="")
    verdict = "meets" if max(again, failing) < 1000 else "MISSES"
    return [f"{exercise.lesson} {name}", f"{first:.0f}", f"{again:.0f}", f"{failing:.0f}", endless, verdict]


def main() -> None:
    header = [
        "Exercise",
        "First pass, with loading",
        "Passing",
        "Slowest failure",
        "Endless loop",
        "Under 1 s",
    ]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print_table("Checking an answer (ms)", header, map(row, EXERCISES))
