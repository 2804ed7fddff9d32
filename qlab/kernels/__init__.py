"""llama.cpp's Q4_0 and Q8_0 dot kernels, written in the emulator's intrinsics, and ways to run them."""

from qlab.kernels.declaring import Kernel, kernel
from qlab.kernels.portable import odd_block, portable_loop
from qlab.kernels.running import KERNELS, KernelChoice, dot, find_kernel, matmul, trace

__all__ = [
    "KERNELS",
    "Kernel",
    "KernelChoice",
    "dot",
    "find_kernel",
    "kernel",
    "matmul",
    "odd_block",
    "portable_loop",
    "trace",
]
