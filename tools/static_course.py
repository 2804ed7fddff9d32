"""A static copy of the course that needs no network: `python -m tools.static_course FOLDER`.

The pages mirror the repository's layout. Any file that a page links to comes along.
"""

import argparse
import base64
import html
import io
import os
import re
import shutil
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from nbconvert import HTMLExporter
from nbconvert.filters import markdown2html
from pygments.formatters import HtmlFormatter

ROOT = Path(__file__).parent.parent
PICTURES = (".png", ".jpg", ".gif", ".svg")
FORMULA = re.compile(r"(\$\$?)([^$]+)\1")
GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"
STYLE = """
:root { color-scheme: only light }
body { font: 17px/1.55 system-ui, sans-serif; color: #1f2328; }
body { max-width: 880px; margin: 0 auto 4em; padding: 0 1em }
nav { padding: 1em 0; border-bottom: 1px solid #d0d5db }
a { color: #0b63ad }
img { max-width: 100%; height: auto }
pre, code { font: 14px/1.45 Menlo, Consolas, "DejaVu Sans Mono", monospace }
pre { overflow-x: auto; margin: 0; padding: .6em }
.highlight { margin: .8em 0 }
.output_area { margin: .8em 0 }
.output_html pre { white-space: pre-wrap }
.prompt, .anchor-link { display: none }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { border: 1px solid #d0d5db; padding: .3em .7em; text-align: left }
blockquote { border-left: 4px solid #d0d5db; margin-left: 0; padding-left: 1em }
"""
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="stylesheet" href="{top}style.css">
<nav><a href="{top}index.html">qlab: contents</a></nav>
<main>{body}</main>
</html>
"""


def page_of(source: Path) -> Path:
    """Where a file or folder of the repository goes."""
    if source.suffix in PICTURES:
        return source
    return source.with_name(f"{source.stem if source.suffix in ('.ipynb', '.md') else source.name}.html")


def render(source: Path) -> str:
    if source.suffix == ".ipynb":
        notebook = nbformat.read(source, as_version=4)
        return HTMLExporter(template_name="basic").from_notebook_node(notebook)[0]
    if source.suffix == ".md":
        return markdown2html(source.read_text(encoding="utf-8"))
    if source.is_dir():
        names = sorted(
            path.name for path in source.iterdir() if not path.name.startswith((".", "__pycache__"))
        )
        text = "\n".join(names)
    else:
        text = source.read_text(encoding="utf-8")
    return f"<h1>{html.escape(source.name)}</h1><pre>{html.escape(text)}</pre>"


def _add_anchors(page: BeautifulSoup) -> None:
    """Headings have Jupyter's anchors. Links written for GitHub need its form too."""
    for pilcrow in page.select("a.anchor-link"):
        pilcrow.decompose()
    for heading in page.find_all(re.compile("^h[1-6]$")):
        slug = re.sub(r"[^\w\- ]", "", heading.get_text().lower()).replace(" ", "-")
        heading.insert(0, page.new_tag("span", id=slug))


def _formula(match: re.Match[str]) -> str:
    """TeX as a picture, where Jupyter would load MathJax."""
    tex = " ".join(html.unescape(match[2]).split())
    # matplotlib has no underbrace, so the label goes under a rule.
    plain = re.sub(rf"\\underbrace({GROUP})_({GROUP})", r"\\underset\2{\\underline\1}", tex)
    picture = io.BytesIO()
    depth = math_to_image(f"${plain}$", picture, FontProperties(size=13), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    style = "display:block;margin:1em auto" if match[1] == "$$" else f"vertical-align:{-depth:.1f}pt"
    return f'<img src="{source}" alt="{html.escape(tex)}" style="{style}">'


def _draw_formulas(page: BeautifulSoup) -> None:
    for text in page.find_all(string=FORMULA):
        if text.find_parent(class_="text_cell_render") and not text.find_parent(["code", "pre"]):
            text.replace_with(BeautifulSoup(FORMULA.sub(_formula, html.escape(text)), "html.parser"))


def _relink(page: BeautifulSoup, source: Path, root: Path) -> list[Path]:
    """Point local links at their pages, and return what they lead to."""
    targets = []
    for tag in page.select("a[href], img[src]"):
        attribute = "href" if tag.name == "a" else "src"
        link = urlsplit(tag[attribute])
        if link.path and not link.scheme and not link.netloc:
            target = Path(os.path.normpath(source.parent / unquote(link.path)))
            if ".." in target.parts or target.is_absolute() or not (root / target).exists():
                raise FileNotFoundError(f"{source} links to {link.path}, which is not in the project.")
            relative = Path(os.path.relpath(page_of(target), source.parent))
            tag[attribute] = link._replace(path=quote(relative.as_posix())).geturl()
            targets.append(target)
    return targets


def _write(path: Path, folder: Path, title: str, body: object) -> None:
    top = "../" * (len(path.parts) - 1)
    (folder / path).write_text(PAGE.format(title=html.escape(title), top=top, body=body), encoding="utf-8")


def build(folder: Path, root: Path = ROOT) -> None:
    sections = {
        "Lessons": sorted(path.relative_to(root) for path in root.glob("notebooks/*.ipynb")),
        "Manual": [Path("README.md"), *sorted(path.relative_to(root) for path in root.glob("docs/*.md"))],
    }
    pending, titles = [source for sources in sections.values() for source in sources], {}
    while pending:
        if (source := pending.pop()) in titles:
            continue
        titles[source] = source.name
        (folder / source).parent.mkdir(parents=True, exist_ok=True)
        if source.suffix in PICTURES:
            shutil.copyfile(root / source, folder / source)
            continue
        page = BeautifulSoup(render(root / source), "html.parser")
        _add_anchors(page)
        _draw_formulas(page)
        pending += _relink(page, source, root)
        titles[source] = page.h1.get_text() if page.h1 else source.name
        _write(page_of(source), folder, titles[source], page)
    index = "<h1>qlab</h1><p>A copy for reading. For live widgets, run <code>qlab lab</code>.</p>"
    for section, sources in sections.items():
        links = (
            f'<a href="{quote(page_of(each).as_posix())}">{html.escape(titles[each])}</a>' for each in sources
        )
        index += f"<h2>{section}</h2><ul>{''.join(f'<li>{link}</li>' for link in links)}</ul>"
    _write(Path("index.html"), folder, "qlab", index)
    (folder / "style.css").write_text(HtmlFormatter().get_style_defs(".highlight") + STYLE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    build(folder)
    print(f"Open {folder / 'index.html'}")


if __name__ == "__main__":
    main()
