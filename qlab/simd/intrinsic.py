"""What an intrinsic is: a C prototype, the instructions behind it, and what it does to lanes."""

import difflib
import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from qlab.simd import arithmetic, flows
from qlab.simd.loops import Array
from qlab.simd.machine import Machine, current, mistake
from qlab.simd.operands import Parameter, accept
from qlab.simd.registers import Predicate, Register, Scalar, Unspecified, Vector, c_type
from qlab.simd.source import calls
from qlab.simd.steps import Step

INTRINSICS: dict[str, "Intrinsic"] = {}
_DEFINED: dict[tuple[str, ...], "Intrinsic"] = {}  # scalar steps and fused variants too
_INACTIVE = {"m": "keep {}", "z": "are zero", "x": "are unspecified"}


def _every(active: Array) -> bool:
    return bool(np.count_nonzero(active) == len(active))  # several times quicker than .all()


def _defined_as(*prototype_and_instructions: str) -> "Intrinsic":
    return _DEFINED[prototype_and_instructions]


class Intrinsic:
    """A callable instruction.

    family        "neon", "sve" or "scalar"
    instructions  the Arm mnemonics that it stands for; none if it only relabels a register
    needs         the CPU features that it needs, of "dotprod", "i8mm" and "sve"
    overwrites    the position of the operand whose register the result replaces, or None
    inactive      "m", "z" or "x" if a predicate says which lanes it computes, else ""
    """

    def __init__(
        self,
        family: str,
        prototype: str,
        instructions: str,
        summary: str,
        compute: Callable[..., Any],
        flow: flows.Flow = flows.lanewise,
        *,
        needs: str = "",
        overwrites: str = "",
        inactive: str = "",
        allowed: range | tuple[int, ...] | None = None,
    ) -> None:
        returns, self.name, parameters = re.split(r" (\S+)\((.*)\)", prototype)[:3]
        declared = [(name, c_type(kind)) for kind, name in re.findall(r"([\w*]+) (\w+)", parameters)]
        names = [name for name, _ in declared]
        self.family, self.prototype, self.returns = family, prototype, c_type(returns)
        self.parameters = tuple(
            Parameter(*each, allowed if each[1].kind == "plain" else None) for each in declared
        )
        self.instructions = tuple(instructions.split())
        self.needs = frozenset(needs.split()) | ({"sve"} if family == "sve" else frozenset())
        self.overwrites = names.index(overwrites) if overwrites else None
        self.compute, self.flow, self.inactive = compute, flow, inactive
        self.when_fused: Intrinsic | None = None  # what `fused=True` turns it into
        # Under a predicate, `compute` sees neither it nor the operand that only fills inactive lanes.
        self._inputs = [k for k, name in enumerate(names) if not inactive or name not in ("pg", "inactive")]
        self.governing = names.index("pg") if "pg" in names else None
        if inactive:
            self._kept = names.index("inactive") if "inactive" in names else self._inputs[0]
            summary += f" Inactive lanes {_INACTIVE[inactive].format(f'the value of `{names[self._kept]}`')}."
        vectors = [kind for kind in (self.returns, *(kind for _, kind in declared)) if kind.kind == "vector"]
        self.lane_bytes = vectors[0].dtype.itemsize if vectors else 1  # of the lanes that a predicate governs
        self.summary = summary
        _DEFINED[prototype, *self.instructions] = self
        self.__name__, self.__doc__ = self.name, f"{prototype}\n\n{summary}"
        self.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
        )

    def __repr__(self) -> str:
        return f"<{self.prototype}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _defined_as, (self.prototype, *self.instructions)  # like a function, it is pickled by name

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        machine = current()
        if machine.fused and self.when_fused:
            return self.when_fused(*arguments, **keywords)
        if keywords or len(arguments) != len(self.parameters):
            count = f"{len(self.parameters)} operand{'s' * (len(self.parameters) != 1)}"
            got = "keywords" if keywords else len(arguments)
            raise mistake(f"{self.name} takes {count}, in order, but got {got}: {self.prototype}.")
        machine.step_count += 1
        if machine.step_count > machine.most_steps:
            raise mistake(
                f"Stopped at {self.name}, past the limit of {machine.most_steps:,} steps for these rows. "
                "Does every loop advance?"
            )
        operands = list(arguments)
        for k, parameter in enumerate(self.parameters):
            value, wanted = operands[k], parameter.type
            # Most operands are a register of the right type and length, and need no more thought.
            if (
                type(value) is not Vector
                or value.type is not wanted
                or not (wanted.lanes or value.length == machine.vl)
            ):
                operands[k] = accept(self.name, parameter, value)
        result = self._run(machine, operands)
        if machine.steps is not None:
            machine.steps.append(Step(self, tuple(operands), result, calls()))
        return result

    def _input(self, k: int, operand: Any) -> Any:
        if type(operand) is Vector:
            return operand.data
        if type(operand) is Scalar:
            return operand.data.astype(self.parameters[k].type.dtype, copy=False)
        return operand.active(self.lane_bytes) if type(operand) is Predicate else operand

    def _run(self, machine: Machine, operands: list[Any]) -> Any:
        data = self.compute(*[self._input(k, operands[k]) for k in self._inputs])
        if self.returns.kind == "plain":
            return data
        if self.returns.kind == "predicate":
            return Predicate(data)
        result = self._register(machine, data)
        leaves_lanes_open = False
        if self.inactive and not _every(active := self.active(operands)):
            leaves_lanes_open = self.inactive == "x"
            if not leaves_lanes_open:
                kept = operands[self._kept].data if self.inactive == "m" else None
                result.data = arithmetic.select(active, result.data, kept)
        for operand in operands:
            leaves_lanes_open = leaves_lanes_open or getattr(operand, "open_lanes", None) is not None
        if leaves_lanes_open:
            result.open_lanes = self._open_lanes(operands, result)
        return result

    def _register(self, machine: Machine, data: Array) -> Register:
        lanes = self.returns.lanes or self.returns.lanes_at(machine.vl)
        if len(data) < lanes:
            data = data[None].repeat(lanes // len(data), axis=0).reshape(lanes, *data.shape[1:])
        return (Vector if self.returns.kind == "vector" else Scalar)(self.returns, np.ascontiguousarray(data))

    def active(self, operands: Any) -> Array:
        """The lanes that the governing predicate switches on."""
        return operands[self.governing].active(self.lane_bytes)  # type: ignore[no-any-return]

    def spread(self, operands: Any, marks_of: Callable[[Any], Array], result: Register) -> Array:
        """The marks of the result, given those of the operands: see qlab.simd.flows."""
        inputs = [self._input(k, operands[k]) for k in self._inputs]
        for place, k in enumerate(self._inputs):
            if isinstance(operand := operands[k], Register):
                inputs[place] = flows.Marked(marks_of(operand), inputs[place])
                if operand.type.kind == "scalar":
                    inputs[place] = flows.Marked(flows.lanewise(1, inputs[place]), inputs[place].data)
        marks = np.broadcast_to(
            self.flow(len(result.data), *inputs), (len(result.data), 2 * result.data.itemsize)
        )
        if self.inactive == "m":
            return arithmetic.select(self.active(operands), marks, marks_of(operands[self._kept]))
        return flows.keep(self.active(operands)[:, None], marks) if self.inactive else marks

    def _open_lanes(self, operands: list[Any], result: Register) -> Unspecified | None:
        def marks_of(operand: Register) -> Array:
            if operand.open_lanes is None:
                return np.zeros((len(operand.data), 2 * operand.data.itemsize), bool)
            return operand.open_lanes.marks

        causes = [each.open_lanes for each in operands if getattr(each, "open_lanes", None) is not None]
        marks = self.spread(operands, marks_of, result) if causes else marks_of(result)
        inherited = marks.any()
        if self.inactive == "x":
            marks = marks | ~self.active(operands)[:, None]
        if inherited:
            return causes[0]._replace(marks=marks)  # type: ignore[no-any-return]
        return Unspecified(marks, self.name, calls(depth=1)[0]) if marks.any() else None


class Load(Intrinsic):
    """Reads through its last operand. `compute` gets the bytes; a short result repeats to fill the lanes."""

    def __init__(self, *definition: Any, elements: int = 0, **options: Any) -> None:
        super().__init__(*definition, **options)
        self.elements = elements  # how many it reads; 0 for one to each lane

    def extent(self, operands: Any, lanes: int) -> tuple[int, Array | None]:
        """How many bytes it spans, and which of them are active (None for all)."""
        elements, size = self.elements or lanes, operands[-1].dtype.itemsize
        if self.governing is None or _every(active := self.active(operands)[:elements]):
            return elements * size, None
        return elements * size, active.repeat(size)

    def _run(self, machine: Machine, operands: list[Any]) -> Register:
        raw = operands[-1].read(self.name, *self.extent(operands, self.returns.lanes_at(machine.vl)))
        return self._register(machine, self.compute(raw))


def spell(template: str, suffix: str) -> str:
    """Fill in a prototype for one lane type, such as s8.

    {t} is that suffix and {S} the scalar type. {Q}, {D} and {Z} are its 128-bit, 64-bit and SVE registers.
    {w}, {WS}, {WQ} and {WZ} are the same for lanes twice as wide.
    """
    kind, bits = {"s": "int", "u": "uint", "f": "float"}[suffix[0]], int(suffix[1:])
    fields = {"t": suffix, "w": f"{suffix[0]}{2 * bits}", "D": f"{kind}{bits}x{64 // bits}_t"}
    for prefix, width in ("", bits), ("W", 2 * bits):
        lane = f"{kind}{width}"
        fields |= {
            f"{prefix}S": f"{lane}_t",
            f"{prefix}Q": f"{lane}x{128 // width}_t",
            f"{prefix}Z": f"sv{lane}_t",
        }
    return template.format_map(fields)


class Family:
    """Defines intrinsics as names of a module, one for each lane type."""

    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        self.name, self.namespace = name, namespace
        namespace["__all__"] = []

    def define(self, template: str, suffixes: str, instructions: str, *rest: Any, **options: Any) -> None:
        """`instructions` may have three spellings, as in "ADD|ADD|FADD": signed, unsigned and float."""
        kind = Load if "*" in template.partition("(")[2] else Intrinsic
        for suffix in suffixes.split() or ["s8"]:
            spelled = instructions.split("|")["suf".index(suffix[0]) if "|" in instructions else 0]
            intrinsic = kind(self.name, spell(template, suffix), spelled, *rest, **options)
            self.namespace[intrinsic.name] = INTRINSICS[intrinsic.name] = intrinsic
            self.namespace["__all__"].append(intrinsic.name)

    def define_reinterprets(self, name: str, register: str, suffixes: str) -> None:
        for target in suffixes.split():
            returns = c_type(spell(register, target))
            self.define(
                f"{returns.name} {name}_{target}_{{t}}({register} u)",
                suffixes.replace(target, ""),
                "",
                "The same bits, read as lanes of another type.",
                lambda u, dtype=returns.dtype: arithmetic.reinterpret(u, dtype),
                flows.reinterpreted,
            )


def reading(dtype: str) -> Callable[[Array], Array]:
    """The `compute` of a plain load."""
    lane_type = c_type(spell("{S}", dtype)).dtype
    return lambda raw: arithmetic.reinterpret(raw, lane_type)


def explain_missing(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which points from a name that it lacks to the nearest intrinsics."""

    def refuse(name: str) -> Any:
        if name in INTRINSICS:
            raise AttributeError(f"{name} is in qlab.simd.{INTRINSICS[name].family}, not in {module}.")
        nearest = ", ".join([] if name.startswith("_") else difflib.get_close_matches(name, INTRINSICS))
        raise AttributeError(f"{module} has no {name}." + (f" Nearest: {nearest}." if nearest else ""))

    return refuse
