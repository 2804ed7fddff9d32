"""`qlab doctor`: check what breaks workshops, and say how to mend it."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

import psutil  # type: ignore[import-untyped]

Finding = tuple[Literal["ok", "note", "PROBLEM"], str]
PYTHON = subprocess.list2cmdline([sys.executable])
# JupyterLab's name for each extension, and the package that brings it.
EXTENSIONS = {"@jupyter-widgets/jupyterlab-manager": "jupyterlab_widgets", "anywidget": "anywidget"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prepare", action="store_true", help="first compile everything and download the model"
    )


def run(arguments: argparse.Namespace) -> int:
    """Exits with 1 if there is a problem. A note is none."""
    if arguments.prepare:
        from qlab.models import gpt2
        from qlab.warm_up import warm_up

        warm_up()
        gpt2.download()
    findings = [check() for check in (kernel, server, widgets, compile_cache, model)]
    for verdict, text in findings:
        print(f"{verdict:8}" + text.replace("\n", "\n" + " " * 8))
    return int(any(verdict == "PROBLEM" for verdict, _ in findings))


def _is_ours(python: str) -> bool:
    """Whether this interpreter runs in the same environment as we do."""
    try:
        prefix = subprocess.run(
            [python, "-c", "import sys; print(sys.prefix)"], capture_output=True, timeout=30
        )
        return Path(os.fsdecode(prefix.stdout.strip())).samefile(sys.prefix)
    except (OSError, subprocess.TimeoutExpired):
        return False


def kernel() -> Finding:
    from jupyter_client.kernelspec import NoSuchKernel
    from jupyter_client.manager import KernelManager

    mend = f"Start with `qlab lab`, or run: {PYTHON} -m ipykernel install --sys-prefix"
    manager = KernelManager(kernel_name="python3")
    try:
        python = manager.format_kernel_cmd()[0]
    except (NoSuchKernel, ValueError, IndexError):
        return "PROBLEM", f"The python3 kernel is missing or damaged.\n{mend}"
    if _is_ours(python):
        return "ok", "The python3 kernel runs in qlab's environment."
    assert manager.kernel_spec
    folder = Path(manager.kernel_spec.resource_dir)
    if not folder.is_relative_to(sys.prefix):
        mend = f"Start with `qlab lab`, or remove {folder}"
    return "PROBLEM", f"The python3 kernel runs {python}, outside qlab's environment.\n{mend}"


def server() -> Finding:
    """In a notebook, the server that started its kernel. Elsewhere, the one that the PATH would start."""
    mend = f"Its widget extensions may be missing. Start with: {PYTHON} -m qlab lab"
    with contextlib.suppress(KeyError, ValueError, psutil.Error):
        command = psutil.Process(int(os.environ["JPY_PARENT_PID"])).cmdline()
        if any(Path(word).is_relative_to(sys.prefix) for word in command[:2]) or _is_ours(command[0]):
            return "ok", "This notebook's server runs in qlab's environment."
        return "PROBLEM", f"This notebook's server runs {command[0]}, outside qlab's environment.\n{mend}"
    found = shutil.which("jupyter-lab")
    if found and not Path(found).resolve().is_relative_to(Path(sys.prefix).resolve()):
        return "note", f"`jupyter lab` would start {found}, outside qlab's environment.\n{mend}"
    return "ok", "No other JupyterLab comes first on the PATH."


def widgets() -> Finding:
    from jupyter_core.paths import jupyter_path
    from jupyterlab.commands import get_app_dir
    from jupyterlab_server.config import get_page_config

    page = get_page_config(jupyter_path("labextensions"), str(Path(get_app_dir(), "settings")))
    installed = {extension["name"] for extension in page["federated_extensions"]}
    faults = []
    for name, package in EXTENSIONS.items():
        if name not in installed:
            faults.append(
                f"{name} is missing. Run: {PYTHON} -m pip install --force-reinstall --no-deps {package}"
            )
        elif name in page["disabledExtensions"]:
            faults.append(f"{name} is disabled. Run: {PYTHON} -m jupyter labextension enable {name}")
    if faults:
        return "PROBLEM", "\n".join(
            ["Widgets will not show until JupyterLab restarts with its extensions.", *faults]
        )
    return "ok", "JupyterLab has the widget extensions."


def compile_cache() -> Finding:
    from qlab.compiler import CACHE_FOLDERS

    for folder in CACHE_FOLDERS:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return "ok", f"Compiled code is kept in {folder}"
    mend = f"Make {CACHE_FOLDERS[-1]} writable. On Linux, XDG_CACHE_HOME moves it."
    return "PROBLEM", f"Compiled code cannot be kept, so each new kernel may compile again.\n{mend}"


def model() -> Finding:
    from qlab.models import gpt2

    if gpt2.is_downloaded():
        return "ok", "The model for lessons 10 and 11 is downloaded."
    return (
        "note",
        "The model for lessons 10 and 11 is not downloaded yet.\nWhile online, run: qlab doctor --prepare",
    )
