"""A widget lives until it is closed, so running a cell again closes the panels of its last run."""

from typing import Any

from IPython.core.getipython import get_ipython
from ipywidgets import Widget

_panels: dict[str, list[Any]] = {}  # by the cell that made them


def adopt(panel: Any) -> None:
    """Tie a panel to the notebook cell that is running, if one is."""
    shell: Any = get_ipython()
    panel._cell = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")
    if panel._cell is not None:
        shell.events.register("pre_run_cell", _close_last_run)  # registering twice does nothing
        _panels.setdefault(panel._cell, []).append(panel)


def _close_last_run(info: Any) -> None:
    for panel in _panels.pop(info.cell_id, []):
        panel.close()


def close_parts(widget: Any, cell: str | None = None) -> None:
    """Close the children, layouts and styles of a widget, except panels that belong to another cell."""
    cell = getattr(widget, "_cell", cell)
    for part in (
        *getattr(widget, "children", ()),
        getattr(widget, "layout", None),
        getattr(widget, "style", None),
    ):
        if isinstance(part, Widget) and getattr(part, "_cell", None) in (None, cell):
            close_parts(part, cell)
            part.close()
