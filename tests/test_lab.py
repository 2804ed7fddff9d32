"""`qlab lab` hands out the lessons and never loses a learner's work."""

import json
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

from qlab import lessons
from qlab.cli import main

NAMES = {"00": "00_start_here.ipynb", "04": "04_the_nan_bug.ipynb"}


def publish(edition):
    for path in lessons.LESSONS.values():
        cells = [
            v4.new_markdown_cell(f"# Edition {edition} · größer\ntext"),
            v4.new_code_cell("1 + 1", execution_count=1, outputs=[v4.new_output("stream", text="2")]),
        ]
        nbformat.write(v4.new_notebook(cells=cells), path)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder with the first edition of two lessons."""
    monkeypatch.setattr(lessons, "NOTEBOOKS", tmp_path)
    monkeypatch.setattr(lessons, "LESSONS", {number: tmp_path / name for number, name in NAMES.items()})
    monkeypatch.chdir(tmp_path)
    publish(1)
    assert lab() == 0
    return tmp_path / "my-lessons"


def lab(*arguments):
    return main(["lab", "--copy-only", *map(str, arguments)])


def save(path, change):
    notebook = nbformat.read(path, as_version=4)
    change(notebook)
    nbformat.write(notebook, path)


def test_copies_are_valid_and_have_no_outputs(folder):
    assert {path.name for path in folder.iterdir()} == {".qlab", *NAMES.values()}
    notebook = nbformat.read(folder / NAMES["04"], as_version=4)
    nbformat.validate(notebook)
    assert (notebook.cells[1].source, notebook.cells[1].outputs) == ("1 + 1", [])


WORK = {
    "code": lambda path: save(path, lambda n: n.cells[1].update(source="2 + 2")),
    "a note": lambda path: save(path, lambda n: n.cells.append(v4.new_markdown_cell("mine"))),
    "a run": lambda path: save(path, lambda n: n.cells[1].outputs.append(v4.new_output("stream", text="2"))),
    "a tag": lambda path: save(path, lambda n: n.cells[1].metadata.update(tags=["ask"])),
    "metadata": lambda path: save(path, lambda n: n.metadata.update(title="mine")),
    "a lost digest": lambda path: save(path, lambda n: n.metadata.clear()),
    "no notebook": lambda path: path.write_bytes(b"\xff my work"),
    "other JSON": lambda path: path.write_text("[1]"),
    "an empty file": lambda path: path.write_text(""),
}


@pytest.mark.parametrize("work", WORK)
def test_an_upgrade_refreshes_only_what_is_untouched(folder, work, capsys):
    mine = folder / NAMES["04"]
    WORK[work](mine)
    before = mine.read_bytes()
    for edition in (1, 2, 2, 3):
        publish(edition)
        assert lab() == 0
        assert mine.read_bytes() == before
        assert f"Edition {edition}" in (folder / NAMES["00"]).read_text(encoding="utf-8")
    assert "Kept your work in 04" in capsys.readouterr().out


def test_opening_a_lesson_is_not_touching_it(folder):
    save(
        folder / NAMES["04"], lambda n: n.metadata.update(language_info={"name": "python", "version": "3.13"})
    )
    publish(2)
    lab()
    assert "Edition 2" in (folder / NAMES["04"]).read_text(encoding="utf-8")


def test_a_fresh_copy_goes_beside_the_edited_one(folder, capsys):
    WORK["code"](folder / NAMES["04"])
    publish(2)
    lab()
    assert "--fresh" in capsys.readouterr().out
    lab("--fresh", "4")
    lab("--fresh", NAMES["04"])
    WORK["code"](folder / "04_the_nan_bug-fresh.ipynb")
    lab("--fresh", "04")
    sources = {path.stem: json.loads(path.read_bytes())["cells"][1]["source"] for path in folder.glob("04*")}
    assert sources == {
        "04_the_nan_bug": ["2 + 2"],
        "04_the_nan_bug-fresh": ["2 + 2"],
        "04_the_nan_bug-fresh-2": ["1 + 1"],
    }


def test_a_deleted_lesson_comes_back_and_a_link_stays(folder):
    (folder / NAMES["00"]).unlink()
    (folder / NAMES["04"]).unlink()
    (folder / NAMES["04"]).symlink_to("a drive that is not plugged in")
    lab()
    assert (folder / NAMES["00"]).is_file()
    assert (folder / NAMES["04"]).is_symlink()


def test_a_failed_write_leaves_the_old_lesson_whole(folder, monkeypatch, capsys):
    def disk_full(path, data):
        path.write_text("half")
        raise OSError("No space left on device")

    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    publish(2)
    monkeypatch.setattr(Path, "write_bytes", disk_full)
    assert lab() == 2
    assert "No space left" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["."], "originals"),
        ([NAMES["00"]], "is a file"),
        (["--fresh", "13"], "00, 04"),
        (["--port=-1"], "65535"),
    ],
)
def test_bad_arguments_get_one_line(folder, arguments, cause, capsys):
    assert lab(*arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
