"""The compile cache, on a copy of the compiler with three small modules of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from qlab.compiler import PACKAGE

HEADER = "from qlab.compiler import compiled\n"
MODULES = {
    "__init__": "",
    "constants": "STEP = 1\n",
    "inner": HEADER + "from qlab.constants import STEP\n@compiled\ndef add(n): return n + STEP\n",
    "outer": HEADER + "from qlab.inner import add\n@compiled\ndef twice(n): return add(add(n))\n",
}
PROGRAM = "from qlab.outer import twice; print(twice(0), 'cached' if twice.stats.cache_hits else 'compiled')"


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "qlab").mkdir()
    shutil.copy(PACKAGE / "compiler.py", folder)
    for name, source in MODULES.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def run(package):
    home = str(package.parent / "home")
    environment = {**os.environ, "HOME": home, "XDG_CACHE_HOME": home}
    command = [sys.executable, "-B", "-c", PROGRAM]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).strip()


def test_code_is_cached_until_an_edit_in_any_file_behind_it(package):
    assert [run(package), run(package)] == ["2 compiled", "2 cached"]
    (package / "constants.py").write_text("STEP = 5\n")
    assert run(package) == "10 compiled"


def test_a_damaged_entry_is_compiled_again(package):
    run(package)
    for entry in (package / "__pycache__" / "compiled").iterdir():
        entry.write_bytes(entry.read_bytes()[:100])
    assert run(package) == "2 compiled"


def test_an_install_that_cannot_be_written_uses_the_users_cache(package):
    (package / "__pycache__").write_text("a file, so that not even root can write below it")
    assert [run(package), run(package)] == ["2 compiled", "2 cached"]


def test_cached_code_runs_without_the_rest_of_the_compiler(package):
    with (package / "outer.py").open("a") as source:
        source.write("twice(0); import sys; print('numba.np.linalg' in sys.modules)\n")
    assert [run(package).split()[0], run(package).split()[0]] == ["True", "False"]
