"""What lessons 10 and 11 may store, and which of their cells nbval does not compare."""

import nbformat
import pytest

from qlab.lessons import LESSONS

# Their figures pass through float32 BLAS, so each asserts its claim within a tolerance instead.
VARY_WITH_BLAS = {"10": ["l10-26"], "11": ["l11-01", "l11-07", "l11-09", "l11-11", "l11-15", "l11-24"]}


@pytest.mark.parametrize("lesson", VARY_WITH_BLAS)
def test_only_the_listed_cells_skip_the_comparison_and_each_asserts(lesson):
    cells = [cell for cell in nbformat.read(LESSONS[lesson], 4).cells if cell.cell_type == "code"]
    skipping = [cell for cell in cells if "nbval" in f"{cell.metadata}{cell.source}".lower()]
    assert [cell.id for cell in skipping] == VARY_WITH_BLAS[lesson]
    for cell in skipping:
        assert cell.metadata.tags == ["nbval-ignore-output"]
        assert "\nassert " in cell.source


@pytest.mark.parametrize("lesson", VARY_WITH_BLAS)
def test_no_progress_bar_or_temporary_path_is_stored(lesson):
    outputs = [
        output for cell in nbformat.read(LESSONS[lesson], 4).cells for output in cell.get("outputs", [])
    ]
    shown = "".join(output.get("text") or output.data.get("text/plain", "") for output in outputs)
    assert "perplexity" in shown
    assert not [sign for sign in ("% |", "Downloading", "/tmp", ".cache") if sign in shown]
