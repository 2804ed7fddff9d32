"""Our own C for AArch64: the kernels, one file each, and a harness for single intrinsics.

A kernel's functions are named `<kernel>_q4_0` and `<kernel>_q8_0`. The branches of `sve` are also functions
of their own, such as `sve_at128_q4_0`.
"""

import functools
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qlab.floats import Floats
from qlab.formats import QuantizedTensor
from qlab.kernels import KERNELS
from tests.simd_learner_kernels import any_length, two_rows
from tools.programs import program

FOLDER = Path(__file__).parent
EVERY_FEATURE = "armv8.6-a+sve"
MARCH = {
    "scalar": "armv8-a",
    "neon": "armv8-a",
    "neon_dotprod": "armv8.2-a+dotprod",
    "i8mm": "armv8.2-a+i8mm",
    "sve256": "armv8.2-a+sve",
    "sve": "armv8.2-a+sve",
    "two_rows": "armv8.2-a+dotprod",
    "any_length": "armv8.2-a+sve",
}
# The emulated kernel that each C file models. Two are of the kind that learners write.
TWINS = KERNELS | {each.name: each for each in (two_rows, any_length)}
CASES = [(name, format) for name, twin in TWINS.items() for format in twin.formats]
FLAGS = ("-std=gnu11", "-O3", "-DNDEBUG", "-fPIC", "-Wall")


@functools.cache
def build_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="qlab-arm-")


def cross_compiler() -> tuple[str, ...]:
    return str(program("aarch64-linux-gnu-gcc")), "-static"


def qemu(vl: int = 256, cpu: str = "max") -> tuple[str, ...]:
    """The command that runs an AArch64 program. Only the CPU `max` has a choice of vector length."""
    return (
        str(program("qemu-aarch64")),
        "-cpu",
        f"max,sve-default-vector-length={vl // 8}" if cpu == "max" else cpu,
    )


@functools.cache
def build(compiler: tuple[str, ...], *arguments: str | Path) -> Path:
    """Compile once for each set of arguments, into a folder that goes when Python exits."""
    output = Path(tempfile.mkdtemp(dir=build_folder().name)) / "output"
    subprocess.run([*compiler, *FLAGS, "-I", FOLDER, *arguments, "-o", output], check=True)
    return output


def assembly(kernel: str) -> str:
    """GCC's assembly for a kernel's file."""
    return build(cross_compiler(), "-S", f"-march={MARCH[kernel]}", FOLDER / f"{kernel}.c").read_text()


def kernel_program(kernel: str, format: str, *flags: str, compiler: tuple[str, ...] | None = None) -> Path:
    return build(
        compiler or cross_compiler(),
        f"-march={MARCH[kernel]}",
        f"-DFUNCTION={kernel}_{format.lower()}",
        f"-DX_TILE={TWINS[kernel].rows[0]}",
        f"-DY_TILE={TWINS[kernel].rows[1]}",
        *flags,
        FOLDER / "matmul.c",
        FOLDER / f"{kernel}.c",
    )


def run_matmul(
    command: Sequence[str | Path], w: QuantizedTensor, a: QuantizedTensor, padding: int = 0
) -> tuple[Floats, float]:
    """w @ a.T from a `kernel_program`, and its CPU seconds. `padding` zero bytes follow each row."""
    x, y = (np.pad(each.blocks.view(np.uint8), ((0, 0), (0, padding))) for each in (w, a))
    sizes = map(str, (w.blocks.shape[1], len(x), len(y), x.shape[1], y.shape[1]))
    done = subprocess.run(
        [*command, *sizes], input=x.tobytes() + y.tobytes(), capture_output=True, check=True
    )
    floats = np.frombuffer(done.stdout, np.float32)
    return floats[:-1].reshape(len(x), len(y)), float(floats[-1])
