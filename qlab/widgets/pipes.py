"""Lesson 09's picture of a core's pipes, for any kernel, format and core."""

import functools
from typing import Any

from ipywidgets import Dropdown

from qlab.cost import CORES, kernel_cost
from qlab.errors import QlabError, look_up
from qlab.kernels import KERNELS, Kernel, KernelChoice, find_kernel
from qlab.kernels.declaring import FORMATS
from qlab.simd import KernelError
from qlab.views.pipes import draw_pipes
from qlab.views.svg import Drawing, notice
from qlab.widgets.panel import Panel


def format_and_core(format: str, core: str) -> tuple[Any, Any]:
    """The two menus that both of the lesson's models have."""
    format = look_up("kernel format", format, {name: name for name in FORMATS})
    cores = [(f"{each.name} ({each.chip})", each.name) for each in CORES.values()]
    core = look_up("core", core, CORES).name
    return (
        Dropdown(options=FORMATS, value=format, description="Format", layout={"width": "150px"}),
        Dropdown(options=cores, value=core, description="Core", layout={"width": "250px"}),
    )


class Pipes(Panel):
    """The controls are `.kernel`, `.format` and `.core`. A kernel of your own joins the menu."""

    def __init__(
        self, kernel: KernelChoice = "neon", format: str = "Q4_0", core: str = "neoverse-v1"
    ) -> None:
        chosen = find_kernel(kernel)
        options = [(name, each) for name, each in KERNELS.items() if name != "scalar" or each is chosen]
        if chosen not in KERNELS.values():
            options.append((f"{chosen.name} (yours)", chosen))
        self.kernel = Dropdown(options=options, value=chosen, description="Kernel", layout={"width": "220px"})
        self.format, self.core = format_and_core(format, core)
        self._cached = functools.cache(_drawing)
        super().__init__([self.kernel, self.format, self.core])

    def draw(self) -> Drawing:
        return self._cached(self.kernel.value, self.format.value, self.core.value)


def _drawing(kernel: Kernel, format: str, core: str) -> Drawing:
    try:
        return draw_pipes(kernel_cost(kernel, format, core))
    except KernelError:
        raise
    except QlabError as refusal:  # an answer to the reader's question, not a fault
        return notice(str(refusal), "warning")
