"""Run lessons and store their outputs: `python -m tools.store_outputs [NOTEBOOK ...]`."""

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tools.programs import CONDA_PREFIX

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}


def run(notebook: nbformat.NotebookNode, folder: Path) -> None:
    """Run every cell in `folder`, keeping only what a reader without a kernel can see."""
    NotebookClient(
        notebook,
        kernel_name="python3",
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": folder}},
    ).execute()
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            # A stored widget shows "model not found". Without this entry, its still picture shows.
            output.get("data", {}).pop(WIDGET_VIEW, None)
            if output.get("data") == {}:  # a progress bar that was wiped
                cell.outputs.remove(output)


def main() -> None:
    os.environ["PATH"] += f"{os.pathsep}{CONDA_PREFIX / 'bin'}"  # lesson 11 runs llama.cpp if it finds it
    lessons = Path(__file__).parent.parent / "notebooks"
    for path in [Path(name) for name in sys.argv[1:]] or sorted(lessons.glob("*.ipynb")):
        print(path.name, flush=True)
        notebook = nbformat.read(path, as_version=4)
        run(notebook, path.parent)
        nbformat.write(notebook, path)


if __name__ == "__main__":
    main()
