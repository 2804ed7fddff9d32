"""What an instructor prepares: the solved lessons, the static copy, and a day without network."""

import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import qlab
from qlab.exercises import EXERCISES
from qlab.lessons import LESSONS, NOTEBOOKS, OFFLINE_LESSONS
from tools import instructor_copy, static_course, store_outputs


@pytest.mark.parametrize("number", sorted(set(EXERCISES.lessons.values())))
def test_the_instructors_copy_solves_every_exercise(number, tmp_path):
    subprocess.run([sys.executable, "-m", "tools.instructor_copy", tmp_path, number], check=True)
    notebook = nbformat.read(tmp_path / LESSONS[number].name, as_version=4)
    count = list(EXERCISES.lessons.values()).count(number)
    assert f"{count} of {count} solved" in nbformat.writes(notebook)
    assert not any("EXERCISES" in cell.source for cell in notebook.cells)


def test_a_solution_that_does_not_pass_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(instructor_copy, "filled_in", lambda source, stub: source)
    notebook = nbformat.read(LESSONS["01"], as_version=4)
    assert instructor_copy.solve(notebook, tmp_path) == [n for n in EXERCISES if EXERCISES.lessons[n] == "01"]


def test_the_static_copy_shows_every_picture_offline(lab, tmp_path):
    static_course.build(tmp_path)
    with lab.browser.new_page(offline=True) as page:
        failed = []
        page.on("requestfailed", lambda request: failed.append(request.url))
        for path in tmp_path.rglob("*.html"):
            page.goto(path.as_uri())
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)"), path.name
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path.name
        assert not failed


def test_after_prepare_no_lesson_compiles(tmp_path, monkeypatch):
    """On a copy of the package, whose cache starts empty."""
    package = tmp_path / "qlab"
    shutil.copytree(Path(qlab.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(NOTEBOOKS, package / "notebooks")
    (tmp_path / "cache").mkdir()
    if (Path.home() / ".cache/huggingface").exists():
        (tmp_path / "cache/huggingface").symlink_to(Path.home() / ".cache/huggingface")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    subprocess.run([sys.executable, "-m", "qlab", "doctor", "--prepare"], cwd=tmp_path, check=True)
    compiled = set(package.glob("__pycache__/compiled/*"))
    assert compiled
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for path in OFFLINE_LESSONS.values():
        store_outputs.run(nbformat.read(path, as_version=4), tmp_path)
    model = "import qlab; qlab.perplexity('One block of weights. ' * 80, 'Q4_0', kernel='neon', chunks=1)"
    subprocess.run([sys.executable, "-c", model], cwd=tmp_path, check=True)
    assert set(package.glob("__pycache__/compiled/*")) == compiled
