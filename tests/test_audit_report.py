"""The ways to read an audit: the command, the picture and the browser."""

import argparse
import io
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import qlab
from qlab.cli import audit as command
from qlab.models.findings import KINDS
from qlab.views.report import draw_report
from qlab.widgets import AuditBrowser
from tests.model_files import RAMP, troubled, write_gguf, write_safetensors

HOSTILE = "<img src=x onerror=alert(1)>\x1b[2J\n\u202e&重み"
HEALTHY = np.tile(RAMP, (2, 2))


@pytest.fixture
def run(tmp_path):
    def run(tensors, *options):
        path = write_safetensors(tmp_path / "m.safetensors", tensors) if tensors else tmp_path / "none.gguf"
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        return command.run(parser.parse_args([str(path), *options]))

    return run


def test_exit_codes(run):
    assert run({"w": HEALTHY}) == run({"w": HEALTHY[:, :33]}, "--strict") == command.CLEAN == 0
    assert run({"w": troubled()}) == run({"w": troubled()}, "--json") == command.FAULTY == 1
    assert (run({"w": HEALTHY * 1e-20}), run({"w": HEALTHY * 1e-20}, "--strict")) == (0, 1)
    assert run(None) == command.UNREADABLE == 3


@pytest.mark.parametrize("options", [(), ("--json",)])
def test_an_unreadable_file_gets_one_line_and_no_report(run, capsys, options):
    run(None, *options)
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "none.gguf: No such file" in err


def test_the_text_says_where_what_and_what_to_do(run, capsys):
    run({"w": troubled()})
    out, err = capsys.readouterr()
    assert err == ""
    assert out.startswith("m.safetensors: FAULTY (2 faults, 3 warnings, 1 note)\n")
    for words in "w: row 1, super-block 1 (column 261)", "w: rows 2-3, super-block 1", "Hurts: Q4_0.":
        assert words in out
    assert out.count("What to do:") == out.count("Explained in lesson") == 6


def test_all_lists_every_finding(run, capsys):
    tensors = {f"t{i}": HEALTHY * 0 for i in range(9)}
    for options, listed in ((), 4), (("--all",), 9):
        run(tensors, *options)
        assert capsys.readouterr().out.count("rows 0-1, super-blocks 0-1") == listed


def test_json(run, capsys):
    run({HOSTILE: troubled()}, "--json")
    out = capsys.readouterr().out
    result = json.loads(out, parse_constant=pytest.fail)
    assert out.isascii()
    assert result["faulty"] is True
    assert result["findings"][1] == {
        "kind": "scale_overflow", "severity": "fault", "tensor": HOSTILE, "row": 6, "block": 1,
        "block_size": 256, "rows": 1, "blocks": 1, "count": 1, "hurts": ["Q4_0"], "column": None,
        "detail": "",
    }  # fmt: skip
    assert result["kinds"]["scale_overflow"]["lesson"] == "06_guards"
    assert result["tensors"][0]["shape"] == [8, 512]


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    run({"w": HEALTHY})
    assert "Auditing" in sys.stderr.getvalue()


def test_names_stay_text(run, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    run({HOSTILE: troubled()})
    sys.stdout.seek(0)
    assert r"alert(1)>\x1b[2J\n\u202e&\u91cd\u307f: row 1" in sys.stdout.read()
    report = qlab.audit({HOSTILE: troubled(), "x" * 10**5: troubled()})
    assert report._repr_mimebundle_()["text/html"].count("<img") == 1
    for drawing in draw_report(report), AuditBrowser(report).drawing:
        picture = ElementTree.fromstring(drawing.svg)
        assert "<img src=x onerror=alert(1)>" in "".join(picture.itertext())
        assert len(drawing.svg) < 30_000


def test_each_kind_points_to_a_lesson():
    lessons = Path(__file__).parent.parent / "notebooks"
    assert [kind.lesson for kind in KINDS.values() if not (lessons / f"{kind.lesson}.ipynb").exists()] == []


def test_the_browser_leads_from_each_finding_to_its_block():
    x = troubled()
    browser = AuditBrowser(x)
    for number, format in enumerate(["Q6_K", "Q4_0", "Q6_K", "Q6_K", "Q6_K", "Q4_0"], 1):
        browser.pick(f"finding {number}")
        finding = browser.finding
        assert (browser.error, finding, browser.editor.format) == (
            None,
            browser.report.findings[number - 1],
            format,
        )
        np.testing.assert_array_equal(browser.editor.values, x[finding.row].reshape(2, 256)[finding.block])
        assert f"{number} of 6: {finding.kind}" in browser.drawing.summary
    assert browser.editor.values[browser.editor.index] == 6e5
    browser.editor.zero()
    assert not browser.editor.values.any()
    np.testing.assert_array_equal(x, troubled())


def test_the_browser_filters_and_pages():
    browser = AuditBrowser({f"t{i}": troubled() for i in range(20)})
    browser.stepper.value = 10**6
    assert "120 of 120" in browser.drawing.summary
    browser.kind.value = "tiny"
    assert "1 of 20: tiny" in browser.drawing.summary
    browser.stepper.value = 17
    assert (browser.finding.tensor, browser.drawing.targets.count("data-pick")) == ("t17", 4)


def test_the_browser_takes_typed_paths(tmp_path):
    uneven = np.ones((2, 33), np.float32)
    uneven[1, 32] = np.inf
    tensors = {"a.weight": uneven, "b.weight": qlab.quantize(HEALTHY * 0, "Q5_1")}
    browser = AuditBrowser()
    assert "Type the path" in browser.still().summary
    browser.path.value = f' "{write_gguf(tmp_path / "a b.gguf", tensors)}" '
    assert (browser.error, browser.editor.values.tolist()) == (None, [np.inf] + [0] * 31)
    browser.kind.value = "zero"
    assert browser.editor.format == "Q5_1"
    browser.path.value = str(tmp_path / "missing.gguf")
    assert "No such file" in browser.error
    browser.path.value = str(write_gguf(tmp_path / "fine.gguf", {"a.weight": HEALTHY}))
    assert (browser.error, browser.finding, browser.editor.layout.display) == (None, None, "none")
    assert browser.still().summary == "fine.gguf: clean (0 faults, 0 warnings, 0 notes)"
