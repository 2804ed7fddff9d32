"""Writes a C case for each intrinsic from its prototype, and runs the cases under QEMU."""

import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qlab.simd import Intrinsic, Pointer, Predicate
from verify import arm

SLOT = 256
# The steps that are no ACLE function.
EXPRESSIONS = {
    "float32x4_t": "((float32x4_t){{{0}, {1}, {2}, {3}}})",
    "vmlaq_f32_fused": "vfmaq_f32({0}, {1}, {2})",
    "vmlaq_n_f32_fused": "vfmaq_n_f32({0}, {1}, {2})",
    **{
        f"{f}{name}_step": f"{{0}} {sign} {{1}}"
        for name, sign in {"add": "+", "sub": "-", "mul": "*"}.items()
        for f in ("", "f")
    },
    "fdiv_step": "{0} / {1}",
    "fmadd_step": "{0} + {1} * {2}",
    "fmsub_step": "{0} - {1} * {2}",
    "fnmsub_step": "{1} * {2} - {0}",
    "to_float_step": "(float){0}",
    "load_scale_step": "(float)*{0}",
    "read_codes_step": "*(const int8x32_t *){0}",
    "unpack_codes_step": "unpack_codes({0})",
    "sum_products_step": "sum_products({0}, {1})",
}


def _case(name: str, intrinsic: Intrinsic) -> str:
    """A number that is part of the instruction must be a constant in C, so each value gets a branch."""
    operands = [
        {
            "predicate": f"GET_PREDICATE(in[{k}])",
            "pointer": f"(const {kind.name})in[{k}].bytes",
            "plain": "CONSTANT" if allowed else f"(int32_t)in[{k}].number",
        }.get(kind.kind, f"GET({kind.name}, in[{k}])")
        for k, (_, kind, allowed) in enumerate(intrinsic.parameters)
    ]
    call = EXPRESSIONS[name].format(*operands) if name in EXPRESSIONS else f"{name}({', '.join(operands)})"
    body = {"predicate": f"PUT_PREDICATE({call});", "plain": f"out->number = {call};"}.get(
        intrinsic.returns.kind, f"PUT({intrinsic.returns.name}, {call});"
    )
    for k, (_, _, allowed) in enumerate(intrinsic.parameters):
        if allowed:
            branches = (f"case {value}: {body.replace('CONSTANT', str(value))} break;" for value in allowed)
            body = f"switch (in[{k}].number) {{ {' '.join(branches)} }}"
    return f"void case_{name}(const slot *in, slot *out) {{ {body} }}"


def _slot(operand: Any) -> bytes:
    if isinstance(operand, int):
        data = np.array(operand, np.int64)
    elif isinstance(operand, Predicate):
        data = operand.bits
    else:
        data = (operand.memory if isinstance(operand, Pointer) else operand).data
    return data.tobytes().ljust(SLOT, b"\0")


class Harness:
    def __init__(self, intrinsics: Mapping[str, Intrinsic], folder: Path) -> None:
        self.numbers = {name: number for number, name in enumerate(intrinsics)}
        table = ", ".join(f"case_{name}" for name in intrinsics)
        cases = [_case(name, intrinsic) for name, intrinsic in intrinsics.items()]
        (folder / "cases.h").write_text(
            "\n".join([*cases, f"void (*CASES[])(const slot *, slot *) = {{{table}}};\n"])
        )
        options = f"-march={arm.EVERY_FEATURE}", "-O2", "-fno-strict-aliasing", "-fwrapv", "-fno-ipa-icf"
        source = arm.build(arm.cross_compiler(), *options, "-S", "-I", folder, arm.FOLDER / "harness.c")
        self.assembly = source.read_text()
        self.program = arm.build(arm.cross_compiler(), "-x", "assembler", source)

    def run(self, vl: int, requests: Iterable[tuple[str, Sequence[Any]]]) -> list[bytes]:
        """The bytes of each result, padded with zeros to a slot."""
        sent = b"".join(
            b"".join(map(_slot, [self.numbers[name], *operands])).ljust(5 * SLOT, b"\0")
            for name, operands in requests
        )
        got = subprocess.run(
            [*arm.qemu(vl), self.program], input=sent, capture_output=True, check=True
        ).stdout
        return [got[start : start + SLOT] for start in range(0, len(got), SLOT)]
