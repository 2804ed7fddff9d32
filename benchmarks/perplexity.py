"""Perplexity beside llama-perplexity, each kernel's time for a chunk, and memory."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import qlab
from benchmarks.timing import against, best_seconds, print_table
from qlab.data import FOLDER
from qlab.kernels import KERNELS
from tools.llama import llama_perplexity

TEXT = FOLDER / "text.txt"


def peak_megabytes(code):
    """The most memory that a new Python holds while it runs `code`."""
    status = "open('/proc/self/status').read().split('VmHWM:')[1].split()[0]"
    usage = f"int({status}) / 1e3" if sys.platform == "linux" else "resource.getrusage(0).ru_maxrss / 1e6"
    return float(
        subprocess.check_output([sys.executable, "-c", f"import resource, qlab; {code}; print({usage})"])
    )


def float_row(folder, format, chunks):
    model = qlab.load_model().quantized(format)
    file, estimates, scores = model.write_gguf(folder / "m.gguf", overwrite=True), [], []
    ours, whole = best_seconds(
        lambda: scores.append(qlab.perplexity(model=model, chunks=chunks)),
        lambda: estimates.append(llama_perplexity(file, TEXT, chunks)),
        rounds=2,
    )
    scoring = min(estimate.pass_seconds for estimate in estimates)
    times = (f"{seconds:.2f}" for seconds in (ours, scoring, whole))
    gap = f"{scores[0].value / estimates[0].value - 1:+.3%}"
    return format or "F32", chunks, *times, against(scoring / ours, 1), gap


def kernel_row(kernel):
    runs = [partial(qlab.perplexity, format=format, kernel=kernel, chunks=1) for format in ("Q4_0", "Q8_0")]
    seconds = best_seconds(*runs, rounds=1)
    return (
        kernel,
        *(f"{each:.1f}" for each in seconds),
        "target 10 s" if max(seconds) <= 10 else "MISSES 10 s",
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Perplexity of distilgpt2 with float activations, in seconds",
            ["Format", "Chunks", "qlab", "llama.cpp, scoring", "with loading", "Speed, scoring", "Value"],
            (float_row(Path(folder), *job) for job in ((None, 4), ("Q4_0", 1), ("Q4_0", 4), ("Q6_K", 8))),
        )
    print_table(
        "One chunk through each kernel, quantizing included, in seconds",
        ["Kernel", "Q4_0", "Q8_0", "Verdict"],
        map(kernel_row, KERNELS),
    )
    jobs = {
        "float32, 9 chunks": "qlab.perplexity(chunks=None)",
        "Q8_0 through i8mm, 2 chunks": "qlab.perplexity(format='Q8_0', kernel='i8mm', chunks=2)",
        "all ten formats held, 9 chunks": (
            "held = [qlab.load_model().quantized(name) for name in qlab.formats.FORMATS]; "
            "qlab.perplexity(model=held[-1], chunks=None)"
        ),
    }
    rows = ((job, f"{peak_megabytes(code):.0f}") for job, code in jobs.items())
    print_table("Peak memory, with a target of 2000 MB", ["Work", "MB"], rows)


if __name__ == "__main__":
    main()
