"""Lesson 09's fitted models of decoding, with threads and bandwidth in the reader's hands."""

from ipywidgets import Dropdown, IntSlider

from qlab.cost import CORES, fit, no_overlap, published, roofline, token_work
from qlab.cost.throughput import decoding_cycles
from qlab.errors import QlabError, whole_number
from qlab.views.svg import Drawing
from qlab.views.throughput import ALL_THREADS, Curve, draw_throughput
from qlab.widgets.panel import Panel
from qlab.widgets.pipes import format_and_core


class Throughput(Panel):
    """The controls are `.format`, `.core`, `.model`, `.threads` and `.bandwidth`."""

    def __init__(self, format: str = "Q8_0", core: str = published.CORE, threads: int = 8) -> None:
        if whole_number("threads", threads) > len(ALL_THREADS):
            raise QlabError(f"threads runs from 1 to {len(ALL_THREADS)}; got {threads}.")
        self._fits = {model.__name__: fit(model) for model in (no_overlap, roofline)}
        self.format, self.core = format_and_core(format, core)
        self.model = Dropdown(options=list(self._fits), description="Model", layout={"width": "180px"})
        wide = {"flex": "1 1 300px"}
        self.threads = IntSlider(threads, min=1, max=len(ALL_THREADS), description="Threads", layout=wide)
        self.bandwidth = IntSlider(min=25, max=1000, step=5, description="Bandwidth, GB/s", layout=wide)
        self.refit()
        reset = self.button("Fitted bandwidth", self.refit)
        super().__init__([self.format, self.core, self.model, reset], [self.threads, self.bandwidth])
        self.when(self.model, self.refit)

    def refit(self) -> None:
        """Put the bandwidth back to the model's own, or as near as the slider goes."""
        fitted, step = self._fits[self.model.value].parameters["bandwidth"], self.bandwidth.step
        self.bandwidth.value = step * round(fitted / step)

    def draw(self) -> Drawing:
        core, format, fitted = CORES[self.core.value], self.format.value, self._fits[self.model.value]
        parameters = fitted.parameters | {"bandwidth": self.bandwidth.value}
        kernels = ["neon", "neon_dotprod"] + ["sve256" if core.vl == 256 else "sve"] * (
            "sve" in core.features
        )
        curves = []
        for kernel in kernels:
            cycles = decoding_cycles(kernel, format, core.name)
            work = token_work(cycles, format, ALL_THREADS, core.name)
            arithmetic = parameters["slowdown"] * work.compute
            curves.append(Curve(kernel, cycles, fitted.model(work, **parameters), arithmetic))
        remark = f"The lines for {core.name} borrow V1's fit, and no figure here tests them."
        remark += " This core has no SVE." * ("sve" not in core.features)
        return draw_throughput(curves, format, self.threads.value, remark * (core.name != published.CORE))
