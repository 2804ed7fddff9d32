"""The same blocks through a NEON kernel and an SVE kernel, at any vector length."""

from ipywidgets import Dropdown

from qlab.errors import QlabError
from qlab.kernels import KERNELS, KernelChoice, find_kernel
from qlab.kernels.reading import side_by_side
from qlab.kernels.suspects import Suspect, allowed_error, exact_product, find_suspect
from qlab.simd import Step, Trace
from qlab.views.registers import Focus
from qlab.views.svg import Drawing
from qlab.views.two_kernels import Side, draw_two_kernels
from qlab.widgets.operands import Operands
from qlab.widgets.panel import Panel, Stepper
from qlab.widgets.walk import Walk, length_menu

FAMILIES = "NEON", "SVE"


class NeonBesideSve(Panel):
    """`neon_dotprod` and an SVE kernel, by name or your own, kept at the same stage of the same block.

    Kernels run with check=False, so that one which assumes a length shows what it does at another.
    The other arguments are those of `LaneStepper`. `.traces` and `.steps` are NEON's, then SVE's.
    """

    def __init__(
        self, kernel: KernelChoice = "sve", w: object = None, a: object = None, *,
        format: str | None = None, vl: int | None = None, step: int | str | None = None,
    ) -> None:  # fmt: skip
        chosen = find_kernel(kernel)
        if chosen.rows != (1, 1):
            raise QlabError(f"{chosen.name} takes a tile of rows. Step through it with LaneStepper.")
        self._operands = Operands(w, a, format, chosen)
        self.weights, self.activations = self._operands.editors
        self._kernels = {each.name: each for each in (KERNELS["sve256"], KERNELS["sve"], chosen)}
        self.kernel = Dropdown(
            options=list(self._kernels),
            value=chosen.name,
            description="SVE kernel",
            layout={"width": "195px"},
        )
        self.length, self.stepper = length_menu(vl), Stepper()
        self._wrong = self.button("Go to the fault", self.go_to_fault)
        self._focus = Focus()
        self._state: object = None
        self._run()
        if step is not None:
            self._seek(self._walks[1].find(step))
        menus = [self._operands.switch, self.kernel, self.length, self._wrong]
        super().__init__(menus, self.weights, self.activations, self.stepper)

    @property
    def traces(self) -> list[Trace]:
        return [walk.trace for walk in self._walks]

    @property
    def steps(self) -> list[Step]:
        """A kernel that has nothing to do at this stage stays at its last step."""
        so_far = self._pairs[self.stepper.value :: -1]
        return [
            next(filter(None, (pair[side] for pair in so_far)), walk.telling[0])
            for side, walk in enumerate(self._walks)
        ]

    def go_to_fault(self) -> None:
        """Show the SVE kernel's first wrong lane, or else its most telling step."""
        if self._suspect:
            with self.updating():
                self._seek(self._suspect.step)
                self._focus = Focus.on(self._suspect.step, self._suspect.lane)

    def _seek(self, step: Step) -> None:
        places = (place for place, (_, own) in enumerate(self._pairs) if own and own.index >= step.index)
        self.stepper.value = next(places, len(self._pairs) - 1)

    def _run(self) -> None:
        """Trace again after any change, and stay at the same call of the same intrinsic if there is one."""
        if (state := (self._operands.state, self.kernel.value, self.length.value)) == self._state:
            return
        w, a = self._operands.tensors()
        kernels = KERNELS["neon_dotprod"], self._kernels[self.kernel.value]
        walks = [Walk.through(each, w, a, vl=self.length.value, check=False) for each in kernels]
        before = self._pairs[: self.stepper.value + 1] if self._state else []
        self._walks, self._state = walks, state
        self._pairs: list[tuple[Step | None, Step | None]] = side_by_side(*self.traces)
        self._exact, allowed = exact_product(w, a).item(), allowed_error(w, a).item()
        results = [trace.result for trace in self.traces]
        self._right = [each is not None and abs(each.item() - self._exact) <= allowed for each in results]
        self._suspect: Suspect | None = None if self._right[1] else find_suspect(self.traces[1])
        self._wrong.disabled = self._suspect is None
        self.stepper.count = len(self._pairs)
        if before and (last := before[-1][1]):
            calls = sum(own is not None and own.name == last.name for _, own in before)
            if alike := [step for step in walks[1].telling if step.name == last.name][:calls]:
                self._seek(alike[-1])

    def still(self) -> Drawing:
        return self.drawing  # without the editors

    def on_pick(self, key: str) -> None:
        family, _, lane = key.partition(" ")
        side = FAMILIES.index(family)
        self._focus = self._walks[side].focus(self.steps[side], lane)

    def draw(self) -> Drawing:
        self._run()
        self.error = self.error or self._walks[1].mistake
        moving = self._pairs[self.stepper.value]
        sides = [
            Side(FAMILIES[k], walk.trace, walk.mixes, self.steps[k], not moving[k], self._right[k])
            for k, walk in enumerate(self._walks)
        ]
        fault = f"{self._suspect.step.name}: {self._suspect.reason}" if self._suspect else ""
        return draw_two_kernels(sides, self._exact, self._focus, fault)
