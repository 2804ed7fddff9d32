"""`qlab doctor` notices each fault, on set-ups that are broken for the purpose."""

import json
import os
import sys
import venv

import pytest

from qlab import compiler
from qlab.cli import doctor, main
from qlab.models import gpt2


@pytest.fixture(autouse=True)
def healthy(tmp_path, monkeypatch):
    for name in ("JUPYTER_PATH", "JUPYTER_CONFIG_PATH", "JUPYTER_DATA_DIR", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("JPY_PARENT_PID", raising=False)
    monkeypatch.setattr(gpt2, "is_downloaded", lambda: True)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


@pytest.fixture
def other_python(tmp_path):
    venv.create(tmp_path / "other", symlinks=True)
    return str(tmp_path / "other" / "bin" / "python")


def test_a_healthy_install_is_all_ok(capsys):
    assert main(["doctor"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["ok"] * 5


@pytest.mark.parametrize("ending", ["", "-since-deleted"])
def test_a_kernel_from_another_environment(tmp_path, other_python, ending, capsys):
    write(
        tmp_path / "kernels/python3/kernel.json", {"argv": [other_python + ending], "display_name": "Other"}
    )
    assert main(["doctor"]) == 1
    assert f"remove {tmp_path / 'kernels' / 'python3'}" in capsys.readouterr().out


def test_a_server_from_another_environment(tmp_path, other_python, monkeypatch):
    (tmp_path / "jupyter-lab").touch(0o755)
    assert doctor.server()[0] == "note"
    monkeypatch.setenv("JPY_PARENT_PID", str(os.getpid()))
    for python, verdict in ((other_python, "PROBLEM"), (sys.executable, "ok")):
        monkeypatch.setattr(
            doctor.psutil.Process, "cmdline", lambda _, python=python: [python, "-m", "jupyterlab"]
        )
        assert doctor.server()[0] == verdict


def test_a_disabled_or_missing_extension(tmp_path, monkeypatch):
    write(tmp_path / "labconfig/page_config.json", {"disabledExtensions": {"anywidget": True}})
    assert "labextension enable anywidget" in doctor.widgets()[1]
    monkeypatch.setattr("jupyter_core.paths.jupyter_path", lambda _: [str(tmp_path)])
    verdict, text = doctor.widgets()
    assert verdict == "PROBLEM"
    assert "--no-deps jupyterlab_widgets" in text


def test_a_cache_that_cannot_be_written(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # even root cannot make a folder in a file
    monkeypatch.setattr(compiler, "CACHE_FOLDERS", (tmp_path / "file/shared", tmp_path / "own"))
    assert doctor.compile_cache() == ("ok", f"Compiled code is kept in {tmp_path / 'own'}")
    monkeypatch.setattr(compiler, "CACHE_FOLDERS", (tmp_path / "file/shared", tmp_path / "file/own"))
    assert doctor.compile_cache()[0] == "PROBLEM"


def test_a_missing_model_is_only_a_note(monkeypatch, capsys):
    monkeypatch.setattr(gpt2, "is_downloaded", lambda: False)
    assert main(["doctor"]) == 0
    assert "qlab doctor --prepare" in capsys.readouterr().out
