"""qlab installs from a wheel and from a git URL, outside the checkout, and starts from there."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import nbformat
import psutil
import pytest
import requests
import yaml

from qlab.lessons import LESSONS
from tools.programs import program

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def commit(project):
    run("git", "add", "--all", cwd=project)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "-m",
        "Test",
        cwd=project,
    )


@pytest.fixture
def project(tmp_path):
    """A repository that holds the work tree as it is now."""
    project = tmp_path / "project"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, project / name)
    run("git", "init", "--quiet", cwd=project)
    commit(project)
    return project


@pytest.fixture
def environment(tmp_path):
    """A new environment that borrows our libraries, but not our editable qlab."""
    folder = tmp_path / "environment"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("share", "etc"):
        (folder / name).symlink_to(Path(sys.prefix, name))
    return folder


def install(environment, project, way):
    pip, options = [environment / "bin/python", "-m", "pip", "--quiet"], ["--no-deps", "--no-build-isolation"]
    what = {"git": [f"git+{project.as_uri()}"], "editable": ["--editable", project]}.get(way)
    if way == "wheel":  # by way of the source archive, as a release is built
        run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", cwd=project)
        run(*pip, "wheel", *options, *project.glob("dist/*.tar.gz"), cwd=project / "dist")
        what = project.glob("dist/*.whl")
    run(*pip, "install", "--ignore-installed", *options, *what)


@pytest.mark.parametrize("way", ["wheel", "git", "editable"])
def test_install_edit_and_upgrade(project, environment, way, tmp_path):
    install(environment, project, way)
    where = run(
        environment / "bin/python", "-c", "import qlab.lessons as l; print(l.NOTEBOOKS)", cwd=tmp_path
    )
    assert Path(where.strip()).is_relative_to(project if way == "editable" else environment)
    run(environment / "bin/qlab", "lab", "my work", "--copy-only", cwd=tmp_path)
    copies = sorted((tmp_path / "my work").glob("*.ipynb"))
    assert [path.name for path in copies] == [path.name for path in LESSONS.values()]
    assert not any(cell.get("outputs") for path in copies for cell in nbformat.read(path, 4).cells)

    edited, untouched = copies[:2]
    for path, words in [
        (edited, "My note"),
        *((path, "New edition") for path in project.glob("notebooks/*.ipynb")),
    ]:
        notebook = nbformat.read(path, 4)
        notebook.cells.append(nbformat.v4.new_markdown_cell(words))
        nbformat.write(notebook, path)
    mine = edited.read_bytes()
    commit(project)
    install(environment, project, way)
    run(environment / "bin/qlab", "lab", "my work", "--copy-only", cwd=tmp_path)
    assert edited.read_bytes() == mine
    assert b"New edition" in untouched.read_bytes()


def test_the_server_opens_lesson_00_on_loopback_with_a_token(project, environment, tmp_path):
    install(environment, project, "wheel")
    home, log = tmp_path / "home", tmp_path / "log"
    stray = home / "data/kernels/python3/kernel.json"
    stray.parent.mkdir(parents=True)
    stray.write_text(json.dumps({"argv": ["/no/such/python"], "display_name": "Stray", "language": "python"}))
    variables = {"PATH": os.defpath, "HOME": str(home), "JUPYTER_DATA_DIR": str(home / "data")}
    variables["JUPYTER_PREFER_ENV_PATH"] = "0"
    command = [environment / "bin/qlab", "lab", "my work & more", "--no-browser", "--port=0"]
    with log.open("wb") as output:
        server = subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=output, stderr=output)
    try:
        while not (found := re.search(r"(http://127.0.0.1:\d+)(\S+)\?token=(\w{32,})", log.read_text())):
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        url, page, token = found.groups()
        assert page == "/lab/tree/00_start_here.ipynb"
        headers = {"Authorization": f"token {token}"}
        lesson = f"{url}/api/contents/00_start_here.ipynb"
        assert requests.get(lesson, headers=headers).ok
        assert requests.get(lesson).status_code == 403
        process = psutil.Process(server.pid)
        assert {each.laddr.ip for each in process.net_connections()} <= {"127.0.0.1", "::1"}
        assert requests.post(f"{url}/api/kernels", json={"name": "python3"}, headers=headers).ok
        kernels = [child.cmdline() for child in process.children() if "ipykernel_launcher" in child.cmdline()]
        assert [Path(words[0]).parent for words in kernels] == [environment / "bin"]
    finally:
        server.terminate()
        server.wait()


def test_the_conda_environment_has_the_pinned_versions():
    *_, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert set(from_pip["pip"]) - set((ROOT / "requirements.txt").read_text().split()) == {"."}


def test_the_workflows_pass_actionlint():
    workflows = list(ROOT.glob(".github/workflows/*.yml"))
    assert workflows
    result = subprocess.run([program("actionlint"), *workflows], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
