import re
import runpy

import pytest

from tools.examples import NEEDS_THE_MODEL, PAGES, ROOT, program_of

# tests/test_checking.py runs the examples of exercises.md, and verify/ those that need the model.
OFFLINE = [
    page for page in PAGES if program_of(page) and page.name not in (NEEDS_THE_MODEL.name, "exercises.md")
]


@pytest.mark.parametrize("page", OFFLINE, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    (script := tmp_path / "examples.py").write_text(program_of(page), encoding="utf-8")
    assert "qlab" in runpy.run_path(script)


def test_the_readme_links_every_page_and_names_only_real_make_targets():
    readme, makefile = ((ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "Makefile"))
    assert all(f"(docs/{page.name})" in readme for page in PAGES[1:])
    for page in PAGES:
        for target in re.findall(r"(?:`|^)make (\w+)", page.read_text(encoding="utf-8"), re.M):
            assert f"\n{target}:" in makefile, f"{page.name}: make {target}"
