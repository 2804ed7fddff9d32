"""The outside programs that `make verify` and `make bench` compare qlab with."""

import os
import shutil
from pathlib import Path

CONDA_PREFIX = Path(__file__).parent.parent / ".programs"
_CONDA = "micromamba create -y -p .programs -c conda-forge 'llama.cpp=9222=cpu*' actionlint"
_HOW_TO_INSTALL = {
    "aarch64-linux-gnu-gcc": "apt-get install gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "actionlint": _CONDA,
    "chromium": "apt-get install chromium",
    "llama-perplexity": _CONDA,
    "llama-quantize": _CONDA,
    "llvm-mca-19": "apt-get install llvm-19",
    "qemu-aarch64": "apt-get install qemu-user",
}


def program(name: str) -> Path:
    """Find a program in .programs or on PATH, or say how to install it."""
    found = shutil.which(name, path=f"{CONDA_PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if found is None:
        raise FileNotFoundError(f"{name} is missing. Install it with: {_HOW_TO_INSTALL[name]}")
    return Path(found)
