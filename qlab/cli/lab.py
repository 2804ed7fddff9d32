"""`qlab lab [FOLDER]`: hand out the lessons, and open the first in this environment's JupyterLab."""

import argparse
import os
import sys
import sysconfig
from pathlib import Path

from qlab import lessons
from qlab.errors import QlabError, look_up

REPORTS = {
    "copied": "Copied {}.",
    "refreshed": "Refreshed {}, which you had not touched.",
    "kept": "Kept your work in {}.",
    "outdated": "Kept your work in {}. There is a newer version: `--fresh NN` puts it beside yours.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default="my-lessons", help="default: %(default)s")
    parser.add_argument(
        "--fresh", metavar="NN", help="put a new copy of this lesson beside yours, and open it"
    )
    parser.add_argument("--copy-only", action="store_true", help="start no server, as on a JupyterHub")
    parser.add_argument("--no-browser", action="store_true", help="print the address, but do not open it")
    parser.add_argument("--port", type=int, help="default: the first free one from 8888")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder.expanduser().resolve()
    if folder == lessons.NOTEBOOKS.resolve():
        raise QlabError(f"{folder} holds the originals. Name another folder for your copies.")
    if folder.exists() and not folder.is_dir():
        raise QlabError(f"{folder} is a file. Name a folder for your copies.")
    if arguments.port is not None and arguments.port not in range(65536):
        raise QlabError(f"--port must be from 0 to 65535; got {arguments.port}.")
    number = (arguments.fresh or "00").partition("_")[0].zfill(2)
    lesson = look_up("lesson", number, lessons.LESSONS)
    _hand_out_all(folder)
    first = lesson.name
    if arguments.fresh:
        first = lessons.fresh_copy(lesson, folder).name
        print(f"A fresh copy of lesson {number} is {first}.")
    if not arguments.copy_only:
        options = ["--no-browser"] if arguments.no_browser else []
        options += [] if arguments.port is None else [f"--port={arguments.port}"]
        _serve(folder, first, options)
    return 0


def _hand_out_all(folder: Path) -> None:
    (folder / lessons.SOLVED_FOLDER).mkdir(parents=True, exist_ok=True)
    fates = {number: lessons.hand_out(path, folder / path.name) for number, path in lessons.LESSONS.items()}
    print(f"Your lessons are in {folder}")
    for fate, report in REPORTS.items():
        if numbers := [number for number in fates if fates[number] == fate]:
            print(report.format(", ".join(numbers)))


def _serve(folder: Path, first: str, options: list[str]) -> None:
    # This environment's kernel and commands come before any of the same name that the user has.
    ours = {"JUPYTER_PATH": Path(sys.prefix, "share", "jupyter"), "PATH": sysconfig.get_path("scripts")}
    for variable, path in ours.items():
        os.environ[variable] = os.pathsep.join(filter(None, [str(path), os.environ.get(variable)]))
    sys.stdout.flush()

    from jupyterlab.labapp import LabApp

    # A container's only user is often root. The address and the token stay as Jupyter sets them.
    options = [*options, "--allow-root", f"--ServerApp.root_dir={folder}"]
    options.append(f"--LabApp.default_url=/lab/tree/{first}")
    LabApp.launch_instance(options)  # type: ignore[no-untyped-call]
