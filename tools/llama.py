"""Running llama.cpp's own programs on our files, for `make verify` and `make bench`."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from tools.programs import program

# Batches this small never reach BLAS, so llama.cpp uses its dot kernels, on 8-bit activations.
# Its threads spin while they wait for each other, so on a busy machine one is far quicker than two.
DOT_KERNELS = ("-b", "128", "-ub", "16", "-t", "1")


class Estimate(NamedTuple):
    value: float
    error: float
    pass_seconds: float  # its own timing of the first batch, without loading


def run(name: str, *arguments: object) -> str:
    """All that the program prints."""
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, input=b"", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    log = done.stdout.decode(errors="replace")
    if done.returncode:
        raise RuntimeError(f"{name} failed:\n{log}")
    return log


def estimate(*arguments: object) -> Estimate:
    """Run llama-perplexity. It exits with 0 even when it has scored nothing."""
    for _ in range(6):  # on a busy machine it can exit before its logging thread has printed the result
        log = run("llama-perplexity", *arguments)
        if found := re.search(r"([\d.]+) seconds per pass.*PPL = (\S+) \+/- (\S+)", log, re.DOTALL):
            return Estimate(float(found[2]), float(found[3]), float(found[1]))
    raise RuntimeError(f"llama-perplexity gave no estimate:\n{log}")


def llama_perplexity(model: Path, text: Path, chunks: int, *options: str) -> Estimate:
    return estimate("-m", model, "-f", text, "-c", 128, "--chunks", chunks, *options)


def llama_quantize(source: Path, format: str, *options: str) -> Path:
    result = source.with_name("theirs.gguf")
    run("llama-quantize", *options, source, result, format, 2)
    return result
