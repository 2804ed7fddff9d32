"""The static copy holds every lesson and picture, and needs nothing from outside its folder."""

import re
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup

from qlab.lessons import LESSONS
from tools.static_course import ROOT, build


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("html").resolve()
    build(folder)
    return folder, {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in folder.rglob("*.html")}


def test_the_index_leads_to_every_lesson_and_page(pages):
    folder, soups = pages
    links = {link["href"] for link in soups[folder / "index.html"].select("main a")}
    sources = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")]
    assert links == {path.relative_to(ROOT).with_suffix(".html").as_posix() for path in sources}


def test_every_local_link_and_anchor_exists(pages):
    _, soups = pages
    for path, soup in soups.items():
        for tag in soup.select("[href], [src]"):
            link = urlsplit(tag.get("href") or tag["src"])
            if link.scheme or link.netloc:
                assert tag.name == "a" or link.scheme == "data", f"{path.name} loads {link.geturl()}"
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            assert target.is_file(), (path.name, link)
            assert not link.fragment or soups[target].find(id=unquote(link.fragment)), (path.name, link)
        assert not soup.script


@pytest.mark.parametrize("number", LESSONS)
def test_every_picture_is_there_and_no_formula_needs_a_script(pages, number):
    folder, soups = pages
    cells = nbformat.read(LESSONS[number], as_version=4).cells
    stored = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    pictures = sum(data.get("text/html", "").count("<img") or "image/png" in data for data in stored)
    soup = soups[folder / "notebooks" / f"{LESSONS[number].stem}.html"]
    assert len(soup.select(".output_area img")) >= pictures > 0
    prose = [text for text in soup.select_one("main").strings if not text.find_parent(["code", "pre"])]
    assert not [text for text in prose if re.search(r"\$.+\$", text)]


def test_linked_files_come_along_as_text_and_a_dead_link_is_an_error(tmp_path):
    (tmp_path / "a b.py").write_text("x = '<script>'")
    (tmp_path / "README.md").write_text("# Title\n[code](a%20b.py)")
    build(tmp_path / "html", tmp_path)
    assert "&lt;script&gt;" in (tmp_path / "html" / "a b.py.html").read_text()
    (tmp_path / "a b.py").unlink()
    with pytest.raises(FileNotFoundError, match=r"README\.md links to"):
        build(tmp_path / "html", tmp_path)
