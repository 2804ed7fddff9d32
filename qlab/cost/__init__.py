"""What a kernel costs: a model of a core's pipes, a model of decoding, and the published timings."""

from qlab.cost import published
from qlab.cost.cores import CORES, Core
from qlab.cost.pipes import Cost, cycles, kernel_cost
from qlab.cost.throughput import Fit, Work, fit, no_overlap, roofline, token_work

__all__ = [
    "CORES",
    "Core",
    "Cost",
    "Fit",
    "Work",
    "cycles",
    "fit",
    "kernel_cost",
    "no_overlap",
    "published",
    "roofline",
    "token_work",
]
