"""What every panel owes to its base, in real JupyterLab."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

IMPORTS = (
    "import qlab\nfrom ipywidgets.widgets.widget import _instances\nfrom qlab.widgets import BlockEditor"
)
HOST = """
from qlab.views.svg import notice
from qlab.widgets.panel import Panel

class Host(Panel):
    def draw(self):
        return notice(f"1/x = {1 / float(editor.values[0])}")
"""


def test_fifty_runs_leave_no_pile_and_spare_other_cells(lab):
    notebook = lab.scratch(IMPORTS, "other = qlab.widgets.FloatBits()\nother", "qlab.widgets.ScaleSearch()")
    live = notebook.python("len(_instances)")
    for _ in range(50):
        notebook.run_cell(2)
    assert notebook.python("len(_instances)") == live
    expect(notebook.page.locator(".qlab-ScaleSearch")).to_have_count(1)
    notebook.panel("FloatBits").pick("bit 31")
    notebook.panel("FloatBits").wait_for("= -1.")
    notebook.panel("ScaleSearch").click("Forward")
    notebook.panel("ScaleSearch").wait_for("Trial 1 stretches")
    notebook.assert_no_errors()


def test_an_editor_from_another_cell_outlives_its_host_and_errors_show(lab):
    notebook = lab.scratch(IMPORTS + HOST, "editor = BlockEditor(compact=True)", "Host(editor)")
    live = notebook.python("len(_instances)")
    notebook.run_cell(2)
    assert notebook.python("len(_instances)") == live
    host = notebook.panel("Host")
    host.click("Zero")
    expect(host.error).to_contain_text("ZeroDivisionError")
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        notebook.assert_no_errors()
    host.control("Value").fill("4")
    host.control("Value").press("Enter")
    host.wait_for("1/x = 0.25")
    notebook.assert_no_errors()


def test_a_fast_drag_is_thinned_out_and_ends_where_the_mouse_does(lab):
    slow = "import time\nedits = []\neditor.observe(lambda _: edits.append(time.sleep(0.5)), 'values')"
    notebook = lab.scratch(IMPORTS, f"editor = BlockEditor([0.9] * 32, 'Q8_0')\n{slow}\neditor")
    editor = notebook.panel("BlockEditor")
    editor.drag("weight 2", -1.2)
    editor.wait_for("weight 2 = -1 ")
    assert int(notebook.python("len(edits)")) < 6  # of eight moves


def test_controls_keep_their_keys_but_shift_enter_is_jupyters(lab):
    notebook = lab.scratch(IMPORTS, "qlab.widgets.ScaleSearch()", "")
    search = notebook.panel("ScaleSearch")
    search.control("Preset").press("ArrowDown")
    search.wait_for("no search")
    search.root.get_by_role("button", name="Reset").press("Enter")
    search.wait_for("Trial 0")
    for key in ("x", "ArrowUp"):
        search.control("Trial").press(key)
    search.wait_for("Trial 1 stretches")
    expect(notebook.cells).to_have_count(3)
    search.control("Preset").press("Shift+Enter")  # runs the cell again
    expect(notebook.cells.nth(1).locator(".jp-InputPrompt")).to_have_text("[3]:")
    notebook.assert_no_errors()


def test_live_and_still_pictures_follow_the_theme(lab):
    notebook = lab.scratch(IMPORTS, "editor = BlockEditor(compact=True)\neditor", "editor.still()")
    pictures = notebook.panel("BlockEditor").frame, notebook.cells.nth(2).locator("img")
    for dark in (True, False):
        notebook.set_theme(dark)
        for picture in pictures:
            colours = Image.open(io.BytesIO(picture.screenshot())).convert("RGB").getcolors(10**6)
            assert max(colours)[1] == ((17, 17, 17) if dark else (255, 255, 255))
            assert ((108, 182, 255) if dark else (11, 99, 173)) in [colour for _, colour in colours]
            assert picture.bounding_box()["width"] >= 820


def test_no_format_or_preset_is_clipped_or_overlapping(lab):
    notebook = lab.scratch(IMPORTS, "editor = BlockEditor(None, 'Q4_0', formats=True)\neditor")
    editor = notebook.panel("BlockEditor")
    for name in ("Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "Q4_0"):
        with editor.repainting():
            editor.choose("Format", name)
        for preset in ("tiny", "small", "NaN", "outlier"):
            with editor.repainting():
                editor.choose("Preset", preset)
            assert editor.layout_faults() == []
        # Patching line by line leaves just what a fresh picture would hold.
        fresh = notebook.python("editor.drawing.live_svg.count('<text')")
        expect(editor.frame.locator("text")).to_have_count(int(fresh))
    notebook.assert_no_errors()
