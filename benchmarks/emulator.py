"""The emulator beside QEMU on the same kernels, and the C kernels on a real Arm CPU where there is one."""

import functools
import platform
import signal
import subprocess
import tracemalloc
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

import qlab
from benchmarks.timing import against, best_seconds, print_table
from qlab.formats import QuantizedTensor
from qlab.kernels import KERNELS
from tests.simd_operands import random_rows
from verify import arm

RNG = np.random.default_rng(0)
VECTOR_KERNELS = [name for name in KERNELS if name != "scalar"]


@functools.cache
def operands(format: str, rows: int, length: int, tokens: int) -> tuple[QuantizedTensor, QuantizedTensor]:
    return random_rows(RNG, format, rows, length // 32), random_rows(RNG, "Q8_0", tokens, length // 32)


def per_pair(seconds: float, w: QuantizedTensor, a: QuantizedTensor) -> float:
    """Nanoseconds for one weight block times one activation block."""
    return 1e9 * seconds / (w.blocks.size * len(a.blocks))


def c_time(command: Sequence[str | Path], w: QuantizedTensor, a: QuantizedTensor) -> float:
    return per_pair(min(arm.run_matmul(command, w, a)[1] for _ in range(3)), w, a)


def beside_qemu(name: str, format: str, vl: int) -> list[str]:
    row = [
        name if name in KERNELS else f"{name} (a learner's)",
        format,
        str(vl) if "sve" in arm.MARCH[name] else "",
    ]
    command = [*arm.qemu(vl), arm.kernel_program(name, format)]
    for run, shape, target in (qlab.matmul, (8192, 768, 128), 4), (qlab.dot, (4096, 4096, 1), 1):
        w, a = operands(format, *shape)
        [seconds] = best_seconds(functools.partial(run, w, a, arm.TWINS[name], vl=vl))
        # QEMU's time for a pair does not depend on the count of rows, so it gets fewer.
        ours, theirs = per_pair(seconds, w, a), c_time(command, w[: 200_000 // a.blocks.size], a)
        exempt = name == "scalar" or (name, run) == ("i8mm", qlab.dot)
        row += [
            f"{ours:.1f}",
            f"{theirs:.0f}",
            f"{theirs / ours:.1f}x" if exempt else against(theirs / ours, target),
        ]
    return row


def working_megabytes(name: str, rows: int) -> str:
    w, a = operands("Q4_0", rows, 768, 128)
    tracemalloc.start()
    result = qlab.matmul(w, a, name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{(peak - result.nbytes) / 1e6:.1f}"


def trace_times(name: str) -> list[str]:
    short, long = (
        functools.partial(qlab.trace, *operands("Q4_0", 1, length, 1), name) for length in (128, 4096)
    )
    seconds = best_seconds(short, lambda: short().feed(-1), long, rounds=5)
    verdict = "target" if seconds[2] < 0.5 else "MISSES"
    return [name, *(f"{1e3 * each:.1f}" for each in seconds[:2]), f"{1e3 * seconds[2]:.0f} ({verdict} 500)"]


def native_times(compiler: tuple[str, ...] = ("cc",), runner: Sequence[str] = ()) -> Iterator[list[str]]:
    """Each C kernel that this CPU can run, and that is right at its vector length."""
    for name, format in arm.CASES:
        w, a = operands(format, 1024, 768, 128)
        command = [*runner, arm.kernel_program(name, format, compiler=compiler)]
        try:
            few, _ = arm.run_matmul(command, w[:2], a, padding=256)
        except subprocess.CalledProcessError as error:
            if error.returncode != -signal.SIGILL:
                raise
            yield [name, format, "this CPU lacks its instructions"]
            continue
        right = np.allclose(few, qlab.matmul(w[:2], a), rtol=1e-3, atol=1e-3)
        yield [name, format, f"{c_time(command, w, a):.2f}" if right else "wrong at this CPU's vector length"]


def main() -> None:
    if platform.machine().lower() in ("aarch64", "arm64"):
        header = ["Kernel", "Format", "Nanoseconds per block pair"]
        print_table("The C kernels on this Arm CPU, measured", header, native_times())
    else:
        print(
            f"\nThis CPU is {platform.machine()}, not Arm, so it cannot time the C kernels on real hardware."
        )
    cases = [
        (name, format, vl) for name, format in arm.CASES for vl in ((128, 512) if name == "sve" else (256,))
    ]
    print_table(
        "Emulator beside QEMU: nanoseconds per block pair, one thread each (not the speed of Arm hardware)",
        [
            "Kernel",
            "Format",
            "Bits",
            "matmul, 8192x768, 128 rows",
            "QEMU",
            "Speed",
            "dot, 4096x4096",
            "QEMU",
            "Speed",
        ],
        (beside_qemu(*case) for case in cases),
    )
    print_table(
        "Working memory of matmul with 128 activation rows, beyond its operands and result (MB)",
        ["Kernel", "5,026 x 768", "50,257 x 768"],
        (
            [name, working_megabytes(name, 5026), working_megabytes(name, 50257)]
            for name in ("neon", "i8mm", "sve256")
        ),
    )
    print_table(
        "Tracing Q4_0 (ms)",
        ["Kernel", "4 blocks", "4 blocks, and what fed the result", "4,096 weights"],
        map(trace_times, VECTOR_KERNELS),
    )
