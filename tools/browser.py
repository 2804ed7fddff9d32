"""Drive real JupyterLab in Chromium, for `make verify`, `make bench` and screenshots.

with Lab() as lab:
    notebook = lab.open("02_blocks")          # or lab.scratch("code", "more code"); both run all cells
    editor = notebook.panel("BlockEditor")
    with editor.repainting():
        editor.pick("weight 3")
    assert "weight 3" in editor.summary
    notebook.assert_no_errors()
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import nbformat
from playwright.sync_api import Locator, Page, expect, sync_playwright

from tools.programs import program
from tools.store_outputs import KERNEL

LESSONS = Path(__file__).parent.parent / "notebooks"
PATIENCE = 240  # seconds; a first run compiles, and CI machines are slow
WINDOW = {"width": 1280, "height": 1000}
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},  # follow the browser's light or dark
    "docmanager-extension/plugin": {"autosave": False},
    "notebook-extension/tracker": {"windowingMode": "none", "scrollPastEnd": False},
}
expect.set_options(timeout=60_000)


class Panel:
    """A qlab panel on the page. `.root` is a Playwright locator for all of it, `.frame` for its picture."""

    def __init__(self, root: Locator) -> None:
        self.root = root
        self.frame = root.locator(":scope > .qlab-picture .qlab-frame")
        self.error = root.locator(":scope > .qlab-picture .qlab-error")
        self.frame.wait_for(state="attached")

    @property
    def summary(self) -> str:
        """The key under the keyboard's cursor, if any, then the drawing's summary."""
        return self.frame.get_attribute("aria-label") or ""

    @property
    def text(self) -> str:
        """All the words and numbers in the picture, joined by spaces."""
        return " ".join(self.frame.locator("text").all_text_contents())

    def panel(self, name: str, index: int = 0) -> "Panel":
        """A panel inside this one, by its class name."""
        return Panel(self.root.locator(f".qlab-{name}").nth(index))

    def target(self, key: str) -> Locator:
        """A pickable area of the picture."""
        return self.frame.locator(f"[data-pick={json.dumps(key, ensure_ascii=False)}]")

    def pick(self, key: str) -> None:
        self.target(key).click()

    def drag(self, key: str, level: float) -> None:
        """Drag from the middle of an area to `level`: -1 is its bottom, 1 its top."""
        self.target(key).hover()
        box, mouse = self.target(key).bounding_box(), self.root.page.mouse
        mouse.down()
        mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] * (1 - level) / 2, steps=8)
        mouse.up()

    def click(self, label: str) -> None:
        """Click the first button with this label."""
        self.root.locator("button").filter(has_text=label).first.click()

    def control(self, description: str) -> Locator:
        """The part that takes keys of the first slider, menu, box or checkbox with this description."""
        label = self.root.page.get_by_text(description, exact=True)
        widget = self.root.locator(".widget-inline-hbox").filter(has=label).first
        return widget.locator(".noUi-handle, select, input, textarea").first

    def choose(self, description: str, option: str) -> None:
        """Choose from a drop-down menu."""
        self.control(description).select_option(label=option)

    @contextmanager
    def repainting(self) -> Iterator[None]:
        """Wait, after the block, until the picture or its error differs from before."""
        read = (
            'frame => frame.parentNode.innerHTML.replace(/ ?(class="(cursor)?"|aria-label="[^"]*")/g, \'\')'
        )
        before = self.frame.evaluate(read)
        yield
        arguments = [self.frame.element_handle(), before]
        changed = f"([frame, before]) => ({read})(frame) !== before"
        self.root.page.wait_for_function(changed, arg=arguments, timeout=60_000)

    def wait_for(self, words: str) -> None:
        """Wait until the picture or its summary holds these words."""
        holds = "([frame, words]) => (frame.ariaLabel + frame.textContent).includes(words)"
        self.root.page.wait_for_function(holds, arg=[self.frame.element_handle(), words], timeout=60_000)

    def layout_faults(self) -> list[str]:
        """Texts that leave the picture or overlap another."""
        return self.frame.evaluate(
            """frame => {
              const edge = frame.firstChild.getBoundingClientRect();
              const texts = [...frame.querySelectorAll("text")]
                .map(t => [t.textContent, t.getBoundingClientRect()]);
              return texts.flatMap(([words, a], i) => [
                ...(a.width && (a.left < edge.left || a.right > edge.right) ? [`clipped: ${words}`] : []),
                ...texts.slice(0, i)
                  .filter(([, b]) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
                                  && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4)
                  .map(([other]) => `overlap: ${other} | ${words}`),
              ]);
            }"""
        )


class Notebook:
    """An open notebook. `.page` is its Playwright page."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.cells = page.locator(".jp-Notebook .jp-Cell")
        self.script_errors: list[str] = []
        page.on("pageerror", lambda error: self.script_errors.append(error.stack or error.message))

    def evaluate(self, body: str) -> Any:
        """Run JavaScript, with `app` and the notebook's `panel` at hand."""
        return self.page.evaluate(
            f"async () => {{ const app = jupyterapp, panel = app.shell.currentWidget; {body} }}"
        )

    def run_all(self) -> None:
        self.evaluate("await app.commands.execute('notebook:run-all-cells')")
        self._wait_for_widgets()

    def run_cell(self, index: int, source: str | None = None) -> str:
        """Run a cell, with new source if given, and return the text of its output."""
        edit = (
            ""
            if source is None
            else f"panel.content.activeCell.model.sharedModel.setSource({json.dumps(source)});"
        )
        select = f"panel.content.deselectAll(); panel.content.activeCellIndex = {index};"
        self.evaluate(f"{select} {edit} await app.commands.execute('notebook:run-cell')")
        self._wait_for_widgets()
        return "".join(self.cells.nth(index).locator(".jp-OutputArea-output").all_inner_texts()).strip()

    def python(self, expression: str) -> str:
        """The repr of an expression, from the notebook's kernel."""
        request = json.dumps({"code": "", "silent": True, "user_expressions": {"it": expression}})
        reply = self.evaluate(
            f"return (await panel.sessionContext.session.kernel.requestExecute({request}).done).content"
        )["user_expressions"]["it"]
        assert reply["status"] == "ok", reply
        return reply["data"]["text/plain"]

    def _wait_for_widgets(self) -> None:
        expect(self.page.get_by_text("Loading widget...")).to_have_count(0)
        expect(self.page.locator(".qlab-panel:not(:has(> .qlab-picture))")).to_have_count(0)

    def panel(self, name: str, index: int = 0) -> Panel:
        """A panel by its class name. Those inside other panels count too."""
        return Panel(self.page.locator(f".qlab-{name}").nth(index))

    def set_theme(self, dark: bool) -> None:
        self.page.emulate_media(color_scheme="dark" if dark else "light")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-light", str(not dark).lower())
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def assert_no_errors(self) -> None:
        """No traceback, warning, broken widget, message in a panel, or exception in qlab's JavaScript."""
        shown = self.page.locator(
            "[data-mime-type$='jupyter.stderr'], [data-mime-type$='jupyter.error'],"
            ".jupyter-widgets-error-widget, .qlab-error:not(:empty)"
        ).all_inner_texts()
        shown += self.page.get_by_text("Error displaying widget").all_inner_texts()
        shown += [stack for stack in self.script_errors if "blob:" in stack]
        assert not shown, shown

    def close(self) -> None:
        """Shut down the kernel and the tab."""
        if not self.page.is_closed():
            self.evaluate("await panel.sessionContext.shutdown()")
            self.page.close()


class Lab:
    """A JupyterLab server on loopback, with its own settings and folder, and a browser."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._home = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            self.folder = self._home / "lessons"
            self.folder.mkdir()
            self.notebooks: list[Notebook] = []
            server = self._start_server()
            stack.callback(server.wait)
            stack.callback(server.terminate)
            self.browser = stack.enter_context(sync_playwright()).chromium.launch(
                executable_path=program("chromium"), args=["--disable-gpu", "--disable-quic"]
            )
            stack.callback(self.browser.close)
            self._context = self.browser.new_context(viewport=WINDOW)
            self._context.set_default_timeout(PATIENCE * 1000)
            self._address = self._wait_for_address(server)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start_server(self) -> subprocess.Popen[bytes]:
        for name, settings in SETTINGS.items():
            file = self._home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(settings))
        folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR"]
        environment = os.environ | {name: str(self._home / name) for name in folders}
        environment["JUPYTER_RUNTIME_DIR"] = str(self._home / "runtime")
        environment["JUPYTERLAB_SETTINGS_DIR"] = str(self._home / "settings")
        options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
        options += [
            "--LabApp.extension_manager=readonly",
            "--ServerApp.jpserver_extensions=jupyter_lsp=False",
        ]
        with (self._home / "log").open("wb") as log:
            command = [sys.executable, "-m", "jupyterlab", *options]
            return subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)

    def _wait_for_address(self, server: subprocess.Popen[bytes]) -> dict[str, Any]:
        deadline = time.monotonic() + PATIENCE
        while server.poll() is None and time.monotonic() < deadline:
            if "is running at" in (self._home / "log").read_text():
                return json.loads(next((self._home / "runtime").glob("jpserver-*.json")).read_text())
            time.sleep(0.1)
        raise RuntimeError(f"JupyterLab did not start:\n{(self._home / 'log').read_text()}")

    def open(self, lesson: str | Path, *, run: bool = True, dark: bool = False) -> Notebook:
        """Open a copy of a lesson, by name or path. With run=False it shows its stored outputs."""
        path = Path(lesson) if Path(lesson).suffix else LESSONS / f"{lesson}.ipynb"
        return self._open(path.name, nbformat.read(path, as_version=4), run, dark)

    def scratch(self, *sources: str, dark: bool = False) -> Notebook:
        """Run a new notebook that has these code cells."""
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        content = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
        return self._open(f"scratch{len(self.notebooks)}.ipynb", content, True, dark)

    def _open(self, name: str, content: nbformat.NotebookNode, run: bool, dark: bool) -> Notebook:
        nbformat.write(content, self.folder / name)
        notebook = Notebook(self._context.new_page())
        self.notebooks.append(notebook)
        notebook.page.emulate_media(color_scheme="dark" if dark else "light")
        url, token = self._address["url"], self._address["token"]
        notebook.page.goto(f"{url}lab/workspaces/w{len(self.notebooks)}/tree/{name}?token={token}")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        notebook.page.wait_for_function(f"{kernel}?.status === 'idle'")
        notebook.set_theme(dark)
        if run:
            notebook.run_all()
        return notebook
