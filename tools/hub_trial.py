"""A class on one JupyterHub, tried on loopback: `sudo .venv/bin/python -m tools.hub_trial`.

It installs qlab as docs/classroom.md says, adds throwaway system users, has them all run lessons at
once, and removes the users again. It needs Linux, root and micromamba.
"""

import argparse
import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
import websocket

from benchmarks.timing import print_table
from qlab.lessons import LESSONS

ROOT = Path(__file__).parent.parent
MOST_MEGABYTES = 400
PATIENCE = 600  # seconds
# Asked of each kernel after its lesson. What a learner compiles can only land in their own cache.
PROBE = """
import json, os, pathlib, re, qlab.compiler
shared, own = qlab.compiler.CACHE_FOLDERS
peak = re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())
print(json.dumps({
    "megabytes": int(peak[1]) * 1024 / 1e6,
    "compiled": sorted(path.name for path in own.glob("*")),
    "privileged": os.getuid() == 0 or os.access(shared, os.W_OK) or os.access(qlab.__path__[0], os.W_OK),
}))
"""


def run(*command: object, **options: Any) -> None:
    subprocess.run(list(map(str, command)), check=True, **options)


def install(prefix: Path) -> None:
    """Build the environment, or bring the qlab in an existing one up to date."""
    if prefix.exists():
        run(prefix / "bin/python", "-m", "pip", "install", "-q", "--force-reinstall", "--no-deps", ROOT)
    else:
        run("micromamba", "create", "-qy", "-p", prefix, "-f", ROOT / "environment.yml")
    if not (prefix / "bin/jupyterhub").exists():
        run("micromamba", "install", "-qy", "-p", prefix, "-c", "conda-forge", "jupyterhub=5")
    run(prefix / "bin/python", "-I", "-m", "qlab.warm_up")


@contextmanager
def throwaway_users(count: int, homes: Path) -> Iterator[tuple[str, list[str]]]:
    group = f"qlab{secrets.token_hex(3)}"
    users = [f"{group}u{number}" for number in range(count)]
    with ExitStack() as stack:
        run("groupadd", group)
        stack.callback(run, "groupdel", group)
        for user in users:
            run("useradd", "--create-home", "--base-dir", homes, "--groups", group, user)
            stack.callback(run, "userdel", "--force", user)
            (homes / user).chmod(0o700)
        yield group, users


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Nothing happened for {PATIENCE} s.")
        time.sleep(0.3)


@dataclass
class Hub:
    address: str
    token: str

    def ask(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"token {self.token}"}
        reply = requests.request(
            method, f"http://{self.address}/{path}", json=body, headers=headers, timeout=PATIENCE
        )
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def start(self, user: str) -> None:
        self.ask("POST", f"hub/api/users/{user}/server")
        wait_until(lambda: self.ask("GET", f"hub/api/users/{user}")["servers"][""]["ready"])

    def stop(self, user: str) -> None:
        self.ask("DELETE", f"hub/api/users/{user}/server")
        wait_until(lambda: not self.ask("GET", f"hub/api/users/{user}")["servers"])


@contextmanager
def running_hub(prefix: Path, folder: Path, group: str) -> Iterator[Hub]:
    """The documented set-up, on free ports, with a token that lets the trial act for the learners."""
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        public, inner, proxy = (f"127.0.0.1:{each.getsockname()[1]}" for each in sockets)
    hub = Hub(public, secrets.token_hex(16))
    folder.mkdir(mode=0o700)
    (folder / "jupyterhub_config.py").write_text(f"""
{(ROOT / "tools/jupyterhub_config.py").read_text()}
c.JupyterHub.bind_url, c.JupyterHub.hub_bind_url = "http://{public}", "http://{inner}"
c.ConfigurableHTTPProxy.api_url = "http://{proxy}"
c.LocalAuthenticator.allowed_groups = {{"{group}"}}
c.JupyterHub.services = [{{"name": "trial", "api_token": "{hub.token}"}}]
scopes = ["admin:users", "admin:servers", "access:servers"]
c.JupyterHub.load_roles = [{{"name": "trial", "services": ["trial"], "scopes": scopes}}]
""")
    log, environment = folder / "log", {"PATH": f"{prefix / 'bin'}:/usr/bin:/bin", "HOME": str(folder)}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [prefix / "bin/jupyterhub"], cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        wait_until(lambda: "JupyterHub is now running" in log.read_text() or process.poll() is not None)
        yield hub
    except Exception:
        print(log.read_text()[-4000:], file=sys.stderr)
        raise
    finally:
        process.terminate()
        process.wait()


def execute(channel: websocket.WebSocket, code: str) -> str:
    """Run code in a kernel, and return what it printed."""
    header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": "trial", "version": "5.3"}
    request = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
    channel.send(json.dumps(request | {"content": {"code": code, "silent": False}}))
    printed = ""
    while True:
        with suppress(UnicodeDecodeError, json.JSONDecodeError):  # a widget's binary message
            message = json.loads(channel.recv())
            if message["parent_header"].get("msg_id") != header["msg_id"]:
                continue
            content = message["content"]
            if message["msg_type"] == "error":
                raise RuntimeError("\n".join(content["traceback"]))
            printed += content["text"] if content.get("name") == "stdout" else ""
            if content.get("execution_state") == "idle":
                return printed


def take_lesson(hub: Hub, user: str, number: str) -> dict[str, Any]:
    """Run a lesson as this user, leave its kernel running, and save the lesson with their name in it."""
    path, api = f"my-lessons/{LESSONS[number].name}", f"user/{user}/api"
    notebook = hub.ask("GET", f"{api}/contents/{path}")["content"]
    start = time.perf_counter()
    session = hub.ask(
        "POST", f"{api}/sessions", {"path": path, "type": "notebook", "kernel": {"name": "python3"}}
    )
    url = f"ws://{hub.address}/{api}/kernels/{session['kernel']['id']}/channels"
    with closing(
        websocket.create_connection(url, PATIENCE, header=[f"Authorization: token {hub.token}"])
    ) as channel:
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                execute(channel, cell["source"])
        record = {"user": user, "lesson": number, "seconds": time.perf_counter() - start}
        record |= json.loads(execute(channel, PROBE))
    notebook["cells"][0]["source"] += f"\nNotes of {user}"
    hub.ask("PUT", f"{api}/contents/{path}", {"type": "notebook", "content": notebook})
    return record


def work_is_kept(hub: Hub, user: str, number: str) -> bool:
    saved = hub.ask("GET", f"user/{user}/api/contents/my-lessons/{LESSONS[number].name}")["content"]
    return saved["cells"][0]["source"].split("\nNotes of ")[1:] == [user]


def hold_class(hub: Hub, users: list[str], lessons: list[str]) -> list[dict[str, Any]]:
    hub.ask("POST", "hub/api/users", {"usernames": users})
    with ThreadPoolExecutor(len(users) * len(lessons)) as pool:
        list(pool.map(hub.start, users))
        taken = [pool.submit(take_lesson, hub, user, number) for user in users for number in lessons]
        records = [each.result() for each in taken]
        list(pool.map(hub.stop, users))
        list(pool.map(hub.start, users))  # the next day
    return [record | {"kept": work_is_kept(hub, record["user"], record["lesson"])} for record in records]


def report(records: list[dict[str, Any]]) -> bool:
    """Print a row for each kernel, and say whether all went well."""
    rows = (
        (
            r["user"],
            r["lesson"],
            f"{r['seconds']:.1f}",
            f"{r['megabytes']:.0f}",
            len(r["compiled"]),
            r["kept"],
        )
        for r in records
    )
    header = [
        "User",
        "Lesson",
        "Seconds",
        f"Peak MB (under {MOST_MEGABYTES})",
        "Compiled (none)",
        "Work kept",
    ]
    print_table(f"{len(records)} kernels at once on {os.cpu_count()} cores", header, rows)
    faults = {f"A learner had to compile {name}." for record in records for name in record["compiled"]}
    faults |= {"A learner can write to the install." for record in records if record["privileged"]}
    faults |= {
        "A kernel took too much memory." for record in records if record["megabytes"] >= MOST_MEGABYTES
    }
    faults |= {"A learner's work was not kept." for record in records if not record["kept"]}
    print("\n" + ("\n".join(sorted(faults)) or "Passed."))
    return not faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=10)
    parser.add_argument("--lessons", nargs="+", choices=LESSONS, default=["04", "07"])
    parser.add_argument(
        "--prefix", type=Path, help="keep the install here, for the next trial; all must be able to read it"
    )
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("adding users needs root")
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        prefix = (arguments.prefix or folder / "install").resolve()
        install(prefix)
        with (
            throwaway_users(arguments.users, folder) as (group, users),
            running_hub(prefix, folder / "hub", group) as hub,
        ):
            records = hold_class(hub, users, arguments.lessons)
    sys.exit(not report(records))


if __name__ == "__main__":
    main()
