"""The waits before anything happens: imports, the first result, each lesson, and `qlab lab`."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

from benchmarks.timing import best_seconds, print_table
from qlab.lessons import OFFLINE_LESSONS
from tools import store_outputs
from tools.browser import WINDOW
from tools.programs import program

# What to run in a new process, and a peer.
STARTS = {
    "`import qlab`": ("import qlab", "`import numpy`", "import numpy"),
    "First Q6_K block (target: about 1 s)": (
        "import qlab; qlab.quantize([1.0] * 256, 'Q6_K')",
        "`import numba`",
        "import numba",
    ),
}


def python(code: str) -> None:
    subprocess.run([sys.executable, "-c", code], check=True)


def starts() -> Iterator[list[str]]:
    for label, (code, peer, peer_code) in STARTS.items():
        ours, theirs = best_seconds(partial(python, code), partial(python, peer_code))
        yield [label, f"{ours:.2f}", peer, f"{theirs:.2f}"]


def lessons(folder: Path) -> Iterator[list[str]]:
    notebooks = {"An empty notebook": nbformat.v4.new_notebook()}
    notebooks |= {path.stem: nbformat.read(path, as_version=4) for path in OFFLINE_LESSONS.values()}
    for name, notebook in notebooks.items():
        (seconds,) = best_seconds(partial(store_outputs.run, notebook, folder), rounds=1)
        yield [name, f"{seconds:.1f}", "meets" if seconds < 15 else "MISSES"]


def first_widget(folder: Path) -> Iterator[list[str]]:
    """Start `qlab lab`, follow the address that it prints, and run lesson 00."""
    log = folder / "log"
    private = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    (folder / private[0]).mkdir()
    (folder / private[0] / "jupyter_lab_config.py").write_text(
        "c.LabApp.expose_app_in_browser = True\nc.LabApp.extension_manager = 'readonly'\n"
        "c.LabApp.news_url = None\n"
        "c.LabApp.check_for_updates_class = 'jupyterlab.NeverCheckForUpdate'"
    )
    environment = os.environ | {name: str(folder / name) for name in private}
    command = [sys.executable, "-m", "qlab", "lab", folder / "lessons", "--no-browser", "--port=0"]
    with sync_playwright() as playwright, log.open("wb") as output:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page(viewport=WINDOW)
        page.set_default_timeout(120_000)
        start = time.perf_counter()
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            while not (address := re.search(r"http://127\S+(?=\s)", log.read_text())):
                if server.poll() is not None:
                    raise RuntimeError(log.read_text())
                time.sleep(0.02)
            yield ["The server is up", f"{time.perf_counter() - start:.1f}"]
            page.goto(address[0])
            kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
            page.wait_for_function(f"{kernel}?.status === 'idle'")
            yield ["Lesson 00 is open, with its kernel", f"{time.perf_counter() - start:.1f}"]
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            page.locator(".qlab-frame svg").first.wait_for(state="attached")
            yield ["Run All has drawn the first live widget", f"{time.perf_counter() - start:.1f}"]
        finally:
            server.terminate()
            server.wait()


def main() -> None:
    subprocess.run([sys.executable, "-m", "qlab.warm_up"], check=True, capture_output=True)
    print_table("A new process, with a warm cache", ["Start", "Seconds", "Peer", "Seconds"], starts())
    with tempfile.TemporaryDirectory() as name:
        print_table(
            "Run All, with the kernel's start", ["Lesson", "Seconds", "Under 15 s"], lessons(Path(name))
        )
        print_table("From `qlab lab` to the first live widget", ["Step", "Seconds"], first_widget(Path(name)))
