"""The lessons with their solutions filled in and run: `python -m tools.instructor_copy FOLDER [NN ...]`."""

import argparse
import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import nbformat

from qlab.exercises import EXERCISES
from qlab.exercises.sources import defined_names, solution_source, statement_source
from qlab.lessons import NOTEBOOKS, SOLVED_FOLDER
from tools import store_outputs

HEADING = re.compile(r"^### Exercise: .+ \(([a-z ]+), (\d+) minutes?\)$", re.MULTILINE)
CHECK = re.compile(r'^qlab\.check\("(\w+)", (\w+)\)\s*\Z', re.MULTILINE)


@dataclass
class Stub:
    """An exercise as a notebook sets it."""

    name: str
    variable: str  # what the cell passes to qlab.check
    kind: str
    minutes: int
    index: int  # of the cell


def stubs(notebook: nbformat.NotebookNode) -> Iterator[Stub]:
    """Each cell tagged `exercise`, with what its heading says."""
    heading = None
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "markdown":
            heading = HEADING.search(cell.source) or heading
        elif "exercise" in cell.metadata.get("tags", []):
            check = CHECK.search(cell.source)
            if not (heading and check):
                raise ValueError(f"Cell {index} needs a heading and a last line as in docs/exercises.md.")
            yield Stub(check[1], check[2], heading[1], int(heading[2]), index)
            heading = None


def filled_in(source: str, stub: Stub) -> str:
    """A stub's cell with the solution in place of the answer."""
    *statements, check = ast.parse(source).body
    kept = [item for item in statements if stub.variable not in defined_names(item)]
    early = [
        item for item in kept if all(item.lineno < other.lineno for other in statements if other not in kept)
    ]
    return "\n\n\n".join(
        [
            *(statement_source(source, item) for item in early),
            solution_source(EXERCISES[stub.name], stub.variable),
            *(statement_source(source, item) for item in [*kept[len(early) :], check]),
        ]
    )


def solve(notebook: nbformat.NotebookNode, folder: Path) -> list[str]:
    """Fill in and run a lesson. Returns the exercises whose check did not pass."""
    found = list(stubs(notebook))
    cells = {stub.name: notebook.cells[stub.index] for stub in found}
    for stub in reversed(found):
        exercise = EXERCISES[stub.name]
        cells[stub.name].source = filled_in(cells[stub.name].source, stub)
        if exercise.kind != "predict":  # a right prediction shows its reasoning anyway
            why = nbformat.v4.new_markdown_cell(f"**Why.** {exercise.reasoning}", id=f"why-{stub.name}"[:64])
            notebook.cells.insert(stub.index + 1, why)
    store_outputs.run(notebook, folder)
    return [name for name, cell in cells.items() if not _passed(cell)]


def _passed(cell: nbformat.NotebookNode) -> bool:
    return any(output.get("data", {}).get("text/plain", "").startswith("Solved") for output in cell.outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("lessons", nargs="*", help="such as 04; by default all, which downloads the model")
    arguments = parser.parse_args()
    paths = [
        path for number in arguments.lessons or [""] for path in sorted(NOTEBOOKS.glob(f"{number}*.ipynb"))
    ]
    if not paths:
        parser.error("there is no such lesson")
    if arguments.folder.resolve() == NOTEBOOKS.resolve() or (arguments.folder / SOLVED_FOLDER).exists():
        parser.error("that folder holds lessons that would be overwritten; name another")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        print(path.name, flush=True)
        notebook = nbformat.read(path, as_version=4)
        failed = solve(notebook, arguments.folder)
        nbformat.write(notebook, arguments.folder / path.name)
        if failed:
            sys.exit(f"{path.name}: the solution did not pass for {', '.join(failed)}.")


if __name__ == "__main__":
    main()
