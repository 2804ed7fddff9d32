"""From key press to painted frame, in real JupyterLab: each widget, the browser's floor, and `interact`.

The floor is a slider that updates one number. The peer is `interact` with matplotlib, drawing the very
shapes that the widget showed, with none of the widget's arithmetic to do.
"""

import random
import re
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple
from xml.etree import ElementTree

from playwright.sync_api import Locator

from benchmarks.timing import against, print_table
from qlab.views.palette import PALETTE
from qlab.views.svg import WIDTH, Drawing
from tools.browser import LESSONS, WINDOW, Lab, Notebook

PRESSES = 20


class Case(NamedTuple):
    title: str
    code: str  # what follows `qlab.widgets.`; it may use qlab and np
    control: str  # a control's description, or the key of an area in a picture
    keys: Sequence[str] = ("ArrowRight", "ArrowLeft")  # pressed in turn; each must change the picture
    repaints_editor: bool = False  # a control that is not the editor's changes its picture too


BACK = "ArrowLeft", "ArrowRight"
NUDGE = "Shift+ArrowUp", "Shift+ArrowDown"
CASES = [
    Case("Block editor, Q4_0: move the peak", "BlockEditor(None, 'Q4_0')", "weight 1", NUDGE),
    Case("Block editor, Q6_K: move the peak", "BlockEditor(None, 'Q6_K')", "weight 1", NUDGE),
    Case("Float bits: flip one", "FloatBits()", "bit 24", ["Space"]),
    Case("Scale search: next trial", "ScaleSearch()", "Trial"),
    Case("Scale search: edit a weight", "ScaleSearch()", "weight 1", NUDGE),
    Case("NaN's path: previous step", "NanPath(np.zeros(256), 'unguarded')", "Step", BACK),
    Case("NaN's path: edit a weight", "NanPath()", "weight 1", NUDGE),
    Case("Pointer walk: previous step", "PointerWalk()", "Step", BACK),
    Case("Pointer walk: edit a weight", "PointerWalk()", "weight 0", NUDGE),
    Case("Guard map: magnitude", "GuardMap()", "Magnitude"),
    Case("Guard map: edit a weight", "GuardMap(None, 1)", "weight 1", NUDGE),
    Case("Lane stepper: next step", "LaneStepper()", "Step"),
    Case("Lane stepper: edit a weight", "LaneStepper(step=-1)", "weight 1", NUDGE),
    Case("NEON beside SVE: next step", "NeonBesideSve()", "Step"),
    Case("Pipes: next kernel", "Pipes()", "Kernel", ["ArrowDown", "ArrowUp"]),
    Case("Throughput: threads", "Throughput()", "Threads"),
    Case(
        "Token differences: next token",
        "TokenDifferences({'': [qlab.perplexity(format=name) for name in (None, 'Q8_0')]})",
        "Token",
    ),
    Case(
        "Audit browser: next finding",
        "AuditBrowser(np.logspace(-20, 10, 2048))",
        "Finding",
        repaints_editor=True,
    ),
]

FLOOR = """
import ipywidgets
import numpy as np
import qlab
from benchmarks.repaint import plot

slider, number = ipywidgets.IntSlider(), ipywidgets.HTML("0")
slider.observe(lambda change: setattr(number, "value", str(change.new)), "value")
ipywidgets.HBox([slider, number])
"""
PEER = "ipywidgets.interact(lambda k: plot(views[k % 2]), k=ipywidgets.IntSlider());"

# Starts a clock at the next key, and stops it after the frame in which `output` shows something new.
STOPWATCH = """output => {
  const look = () => output.querySelector("img")?.src ?? (output.matches(".widget-output") ? null
    : output.innerHTML.replace(/ class="(cursor)?"/g, ""));
  const before = look();
  let start;
  const press = (event) => (start = event.key === "Shift" ? start : event.timeStamp);
  addEventListener("keydown", press, true);
  window.lap = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("The key changed nothing.")), 60000);
    const observer = new MutationObserver(async () => {
      if ([before, null].includes(look())) return;
      observer.disconnect();
      removeEventListener("keydown", press, true);
      await output.querySelector("img")?.decode();
      requestAnimationFrame(() => {
        const afterPaint = new MessageChannel();
        afterPaint.port1.onmessage = () => resolve(performance.now() - start);
        afterPaint.port2.postMessage(0);
      });
    });
    observer.observe(output, { subtree: true, childList: true, characterData: true });
  });
}"""


def shapes(
    node: Any, dx: float = 0, dy: float = 0
) -> Iterator[tuple[str, str, list[tuple[float, float]], str]]:
    """Each shape of an SVG as (tag, colour, points, text)."""
    for child in node:
        tag = child.tag.partition("}")[2]
        role = child.get("class", "ink").split()[0]
        geometry = " ".join(
            child.get(name, "") for name in ("transform", "x", "y", "cx", "cy", "points", "d")
        )
        numbers = [float(word) for word in re.findall(r"-?[\d.]+(?:e[-+]\d+)?", geometry)]
        if tag == "g":
            yield from shapes(child, dx + numbers[0], dy + numbers[1])
        elif tag in ("rect", "path") and role != "paper":
            numbers += [float(child.get(name, 0)) for name in ("width", "height", "none") if tag == "rect"]
            for x, y, width, height, _ in zip(*[iter(numbers)] * 5, strict=False):
                corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
                yield "box", PALETTE[role][0], [(x + dx, y + dy) for x, y in corners], ""
        elif tag in ("text", "polyline", "circle"):
            points = (
                zip(numbers[::2], numbers[1::2], strict=False)
                if tag != "text"
                else [(numbers[0], numbers[-1])]
            )
            yield tag, PALETTE[role][0], [(x + dx, y + dy) for x, y in points], child.text or ""


def plot(drawing: Drawing) -> None:
    """The same picture by matplotlib, with boxes and lines in one collection each."""
    import matplotlib.pyplot as plt
    from matplotlib.collections import LineCollection, PolyCollection

    figure = plt.figure(figsize=(WIDTH / 72, drawing.height / 72), dpi=72)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(drawing.height, 0))
    axes.set_axis_off()
    points, colours = defaultdict(list), defaultdict(list)
    for tag, colour, outline, text in shapes(ElementTree.fromstring(drawing.svg)):
        points[tag].append(outline)
        colours[tag].append(colour)
        if tag == "text":
            axes.text(*outline[0], text, color=colour, size=13, clip_on=True, parse_math=False)
    axes.add_collection(PolyCollection(points["box"], color=colours["box"], alpha=0.2))
    axes.add_collection(LineCollection(points["polyline"], color=colours["polyline"]))
    if points["circle"]:
        axes.scatter(*zip(*(centre for (centre,) in points["circle"]), strict=True), c=colours["circle"])
    plt.show()


def milliseconds(control: Locator, key: str, output: Locator) -> float:
    control.focus()
    output.scroll_into_view_if_needed()
    output.evaluate(STOPWATCH)
    control.page.wait_for_timeout(random.uniform(60, 77))  # let the page settle, out of step with its frames
    control.page.keyboard.press(key)
    return control.page.evaluate("window.lap")


def measure(notebook: Notebook, case: Case) -> list[str]:
    notebook.run_cell(2, "views = []")
    notebook.run_cell(1, f"panel = qlab.widgets.{case.code}\npanel")
    panel = notebook.panel("panel")
    control = panel.control(case.control)
    if (area := panel.root.locator(f'[data-pick="{case.control}"]').first).count():
        area.click()
        control = area.locator("xpath=ancestor::div[@class='qlab-frame']")
    keys, arrows = cycle(case.keys), cycle(["ArrowRight", "ArrowLeft"])
    for _ in range(2):  # warm up, and give the peer its two pictures
        milliseconds(control, next(keys), panel.frame)
        notebook.python(f"views.append(panel.{'still()' if case.repaints_editor else 'drawing'})")
    notebook.run_cell(2, PEER)
    sliders = [notebook.cells.nth(index).locator(".noUi-handle") for index in (0, 2)]
    number, figure = (
        notebook.cells.nth(0).locator(".widget-html-content"),
        notebook.page.locator(".widget-output"),
    )
    figure.locator("img").wait_for()

    floor, widget, peer = [], [], []
    for press in range(PRESSES):  # in turns, so that a busy moment costs all alike
        floor.append(milliseconds(sliders[0], next(arrows), number))
        widget.append(milliseconds(control, next(keys), panel.frame))
        if press % 4 == 0:
            peer.append(milliseconds(sliders[1], "ArrowRight", figure))
    notebook.assert_no_errors()
    low, ours, theirs = map(statistics.median, (floor, widget, peer))
    over_floor = f"{ours / low:.2f}x ({'target' if ours <= 2 * low else 'MISSES'} at most 2x)"
    return [case.title, f"{low:.0f}", f"{ours:.0f}", f"{theirs:.0f}", over_floor, against(theirs / ours, 5)]


def main(only: str = "") -> None:
    with Lab() as lab:
        notebook = lab.scratch(f"import sys; sys.path.insert(0, {str(LESSONS.parent)!r})" + FLOOR, "", "")
        notebook.page.set_viewport_size(WINDOW | {"height": 1400})
        print_table(
            "Key press to painted frame (median ms)",
            ["Widget", "Floor", "qlab", "interact", "Time over the floor's", "Speed over interact's"],
            (measure(notebook, case) for case in CASES if only in case.title),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
