"""What the widgets that step through a kernel share."""

from typing import Any, Self

from ipywidgets import Dropdown

from qlab.errors import QlabError, look_up
from qlab.formats import QuantizedTensor
from qlab.kernels import Kernel, trace
from qlab.kernels.reading import ingredients, telling_steps
from qlab.simd import VECTOR_LENGTHS, KernelError, Machine, Step, Trace
from qlab.views.registers import Focus, step_lanes


class Walk:
    """A trace, with what every repaint needs to know about it."""

    def __init__(self, trace: Trace, mistake: str | None = None) -> None:
        if not trace.steps:
            raise QlabError(f"{trace.kernel} ran no intrinsic on these rows, so it has no steps to show.")
        self.trace, self.mistake = trace, mistake
        self.mixes, self.telling = ingredients(trace), telling_steps(trace)

    @classmethod
    def through(cls, kernel: Kernel, w: QuantizedTensor, a: QuantizedTensor, **options: Any) -> Self:
        """Trace a kernel, as far as it gets."""
        try:
            return cls(trace(w, a, kernel, **options))
        except KernelError as error:
            if not error.trace:
                raise
            return cls(error.trace, str(error))

    def find(self, step: int | str) -> Step:
        """A step by its place in the trace, or the first that calls an intrinsic of this name."""
        if isinstance(step, str):
            return look_up("step", step, {each.name: each for each in reversed(self.trace.steps)})
        if step not in range(-len(self.trace), len(self.trace)):
            raise QlabError(f"There is no step {step!r:.40}: this trace has {len(self.trace)}.")
        return self.trace.steps[int(step)]

    def focus(self, step: Step, key: str) -> Focus:
        """What a picked key, such as "u lane 3" or "bytes from 64", stands for."""
        name, _, place = key.split()
        sizes = {each.name: each.size for each in step_lanes(step, self.mixes)}
        if name == "bytes":
            return Focus(byte=int(place))
        return Focus(name, int(place) * sizes[name]) if name in sizes else Focus()


def length_menu(vl: int | None) -> Any:
    options = [(f"{bits} bits", bits) for bits in VECTOR_LENGTHS]
    return Dropdown(
        options=options, value=Machine(vl).vl, description="Vector length", layout={"width": "200px"}
    )
