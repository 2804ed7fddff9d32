"""Photograph a lesson in real JupyterLab, as numbered pages 1280 pixels wide."""

import argparse
from pathlib import Path

from tools.browser import WINDOW, Lab, Notebook

HEIGHT = 1600
OVERLAP = 60


def photograph(notebook: Notebook, folder: Path, name: str) -> list[Path]:
    """Scroll through an open notebook, and save each screenful as FOLDER/NAME-NN.png."""
    notebook.page.set_viewport_size(WINDOW | {"height": HEIGHT})
    notebook.page.wait_for_timeout(1000)
    scroller = notebook.page.locator(".jp-Notebook .jp-WindowedPanel-outer")
    total, visible = scroller.evaluate("node => [node.scrollHeight, node.clientHeight]")
    pages = []
    for top in range(0, total - OVERLAP, visible - OVERLAP):
        scroller.evaluate("(node, top) => node.scrollTop = top", top)
        pages.append(folder / f"{name}-{len(pages) + 1:02}.png")
        notebook.page.screenshot(path=pages[-1])
    return pages


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.screenshots", description=__doc__)
    parser.add_argument("notebook", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dark", action="store_true", help="use the dark theme")
    parser.add_argument("--both", action="store_true", help="use the light theme, then the dark")
    parser.add_argument("--stored", action="store_true", help="show the stored outputs, without running")
    arguments = parser.parse_args()
    with Lab() as lab:
        notebook = lab.open(arguments.notebook, run=not arguments.stored, dark=arguments.dark)
        for dark in (False, True) if arguments.both else (arguments.dark,):
            notebook.set_theme(dark)
            name = f"{arguments.notebook.stem}-{'dark' if dark else 'light'}"
            print(*photograph(notebook, arguments.folder, name), sep="\n")
        notebook.assert_no_errors()


if __name__ == "__main__":
    main()
