"""A JupyterHub for one class, from one read-only install of qlab. See docs/classroom.md."""

import sys
from pathlib import Path

c = get_config()  # noqa: F821
programs = Path(sys.prefix, "bin")

# Loopback only: put a web server with TLS in front.
c.JupyterHub.bind_url = "http://127.0.0.1:8000"
c.ConfigurableHTTPProxy.command = [str(programs / "configurable-http-proxy")]
c.LocalAuthenticator.allowed_groups = {"qlab"}

# At each login, and as the learner: copy or refresh the lessons, and then start their server.
c.Spawner.cmd = ["/bin/sh", "-c", 'qlab lab --copy-only; exec jupyterhub-singleuser "$@"', "sh"]
c.Spawner.default_url = "/lab/tree/my-lessons/00_start_here.ipynb"
c.Spawner.environment = {
    "PATH": f"{programs}:/usr/bin:/bin",
    "HF_HUB_CACHE": str(Path(sys.prefix, "models")),
    "OPENBLAS_NUM_THREADS": "1",
}
# A whole class logs in during the same minute.
c.Spawner.http_timeout = c.Spawner.start_timeout = 300
