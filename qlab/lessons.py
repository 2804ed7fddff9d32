"""The lessons as they are shipped, and a learner's working copies of them.

A copy's metadata holds a digest of it as it was handed out. Whatever no longer matches that digest, or
has lost it, is the learner's work and is never replaced.
"""

import hashlib
import itertools
import json
import uuid
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
# A wheel carries the notebooks inside the package. In a checkout they lie beside it.
NOTEBOOKS = _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
LESSONS = {path.name[:2]: path for path in sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))}
OFFLINE_LESSONS = {number: path for number, path in LESSONS.items() if number < "10"}
# In a working folder. Each solved exercise leaves an empty file here.
SOLVED_FOLDER = Path(".qlab", "solved")

_STAMP = "qlab_digest"
_SET_ON_OPENING = ("kernelspec", "language_info", _STAMP)

Notebook = dict[str, Any]


def _digest(notebook: Notebook) -> str:
    """Covers what a learner can put into a notebook, outputs too, but not what opening it changes."""
    cells = [
        [cell["cell_type"], "".join(cell["source"])]
        + [
            part or None
            for part in (cell.get("outputs"), cell.get("attachments"), cell["metadata"].get("tags"))
        ]
        for cell in notebook["cells"]
    ]
    metadata = {key: notebook["metadata"][key] for key in notebook["metadata"] if key not in _SET_ON_OPENING}
    return hashlib.sha256(json.dumps([cells, metadata], sort_keys=True).encode()).hexdigest()


def clean_copy(lesson: Path) -> Notebook:
    """A lesson without its outputs."""
    notebook: Notebook = json.loads(lesson.read_bytes())
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    notebook["metadata"][_STAMP] = _digest(notebook)
    return notebook


def _digests(path: Path) -> tuple[str | None, str | None]:
    """A copy's digest now, and as it was handed out. Neither, if it is a link or no notebook."""
    try:
        notebook = json.loads(path.read_bytes())
        return (None, None) if path.is_symlink() else (_digest(notebook), notebook["metadata"].get(_STAMP))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None, None


def _write(notebook: Notebook, path: Path) -> None:
    """Whole or not at all."""
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(json.dumps(notebook, indent=1, ensure_ascii=False).encode() + b"\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def hand_out(lesson: Path, path: Path) -> str:
    """Bring a copy up to date, if that loses nothing.

    Says what became of it: "copied", "refreshed", "current", "kept", or "outdated" if it was kept although
    the lesson has changed since.
    """
    notebook = clean_copy(lesson)
    if not (path.exists() or path.is_symlink()):
        _write(notebook, path)
        return "copied"
    (now, handed_out), newest = _digests(path), notebook["metadata"][_STAMP]
    if now == newest:
        return "current"
    if now and now == handed_out:
        _write(notebook, path)
        return "refreshed"
    return "kept" if handed_out in (None, newest) else "outdated"


def fresh_copy(lesson: Path, folder: Path) -> Path:
    """An untouched copy, under the first name that holds none of the learner's work."""
    endings = itertools.chain(["", "-fresh"], (f"-fresh-{number}" for number in itertools.count(2)))
    paths = (folder / f"{lesson.stem}{ending}.ipynb" for ending in endings)
    return next(path for path in paths if hand_out(lesson, path) not in ("kept", "outdated"))
