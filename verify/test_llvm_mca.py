"""The pipe model against LLVM's: its table, cell by cell, and whole loops of our own C kernels."""

import json
import re
import subprocess
from collections import Counter

import pytest

import qlab
from qlab.cost import CORES
from tools.programs import program
from verify.arm import TWINS, assembly

# The operands with which each instruction is put to llvm-mca: those listed, or else its family's usual ones.
USUAL = {"neon": "v0.4s, v1.4s, v2.4s", "sve": "z0.s, z1.s, z2.s", "scalar": "s0, s1, s2"}
OPERANDS = {
    "neon": {
        "LDR": "q0, [x0]",
        "AND ORR EOR BSL": "v0.16b, v1.16b, v2.16b",
        "SSHR USHR SHL": "v0.4s, v1.4s, #4",
        "SXTL": "v0.4s, v1.4h",
        "SXTL2 SADDLP SADALP": "v0.4s, v1.8h",
        "TBL": "v0.16b, {v1.16b}, v2.16b",
        "SDOT SMMLA": "v0.4s, v1.16b, v2.16b",
        "SMULL SMLAL": "v0.4s, v1.4h, v2.4h",
        "SMULL2 SMLAL2": "v0.4s, v1.8h, v2.8h",
        "ADDV": "s0, v1.4s",
        "SADDLV": "d0, v1.4s",
        "SCVTF": "v0.4s, v1.4s",
        "MOV": "v0.16b, v1.16b",
        "DUP": "v0.4s, v1.s[0]",
        "INS": "v0.s[1], v1.s[0]",
        "EXT": "v0.16b, v1.16b, v2.16b, #4",
        "UMOV": "w0, v1.s[1]",
    },
    "sve": {
        "LD1B LD1H LD1W LD1SB": "z0.s, p0/z, [x0]",
        "LD1RQB": "z0.b, p0/z, [x0]",
        "AND ORR EOR MUL": "z0.s, p0/m, z0.s, z1.s",
        "SUNPKLO SUNPKHI": "z0.s, z1.h",
        "ASR LSR LSL": "z0.s, z1.s, #4",
        "SDOT SMMLA": "z0.s, z1.b, z2.b",
        "MLA FMLA": "z0.s, p0/m, z1.s, z2.s",
        "SADDV": "d0, p0, z1.s",
        "FADDV": "s0, p0, z1.s",
        "FADDA": "s0, p0, s0, z1.s",
        "SCVTF": "z0.s, p0/m, z1.s",
        "MOVPRFX": "z0, z1",
        "DUP": "z0.s, z1.s[0]",
        "CPY": "z0.s, p0/m, s1",
        "SEL": "z0.s, p0, z1.s, z2.s",
        "EXT": "z0.b, z0.b, z1.b, #4",
    },
    "scalar": {
        "LDR": "h0, [x0]",
        "ADD SUB MUL": "x0, x1, x2",
        "FCVT": "s0, h1",
        "FMADD FMSUB FNMSUB": "s0, s1, s2, s3",
        "SCVTF": "s0, s1",
    },
}
# The C file, its function, and the cores that run it.
LOOPS = [
    ("neon", "neon", "n1 v1 v2"),
    ("neon_dotprod", "neon_dotprod", "n1 v1 v2"),
    ("i8mm", "i8mm", "v1 v2"),
    ("sve256", "sve256", "v1"),
    ("sve", "sve_at256", "v1"),
    ("sve", "sve_at128", "v2"),
    ("two_rows", "two_rows", "n1 v1 v2"),
]


def llvm_mca(source, core, option):
    command = [program("llvm-mca-19"), "-mtriple=aarch64", f"-mcpu={core}", "-json", option]
    return json.loads(
        subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout
    )


def their_pressure(instruction, core):
    """The cycles that one instruction takes from each of LLVM's pipes."""
    family, name = instruction
    listed = (operands for names, operands in OPERANDS[family].items() if name in names.split())
    report = llvm_mca(f"{name} {next(listed, USUAL[family])}\n", core, "-instruction-tables")
    pipes = report["TargetInfo"]["Resources"]
    uses = report["CodeRegions"][0]["ResourcePressureView"]["ResourcePressureInfo"]
    return {pipes[use["ResourceIndex"]].partition("Unit")[2]: use["ResourceUsage"] for use in uses}


def by_kind(pressure, kinds):
    """Vector pipes by name. Load and integer pipes have other names in LLVM, so only their loads count."""
    vector = {pipe: round(load, 3) for pipe, load in pressure.items() if pipe[0] == "V"}
    return vector, sorted(round(load, 3) for pipe, load in pressure.items() if pipe[0] in kinds)


@pytest.mark.parametrize("core", CORES)
def test_every_cell_of_the_table_is_llvms(core):
    for instruction, micro_ops in CORES[core].micro_ops.items():
        ours = Counter()
        for pipes in micro_ops:
            ours.update(dict.fromkeys(pipes, 1 / len(pipes)))
        # On N1, LLVM also charges a load to an integer pipe, of which there are more than load pipes.
        kinds = "L" if instruction.name == "LDR" and core == "neoverse-n1" else "LMS"
        assert by_kind(ours, "LI") == by_kind(their_pressure(instruction, core), kinds), instruction


def main_loop(kernel, function):
    """The first stretch of the function that runs from a label to a branch back to it."""
    body = assembly(kernel).split(f"\n{function}:")[1].split(".size")[0]
    return re.search(r"^(\.L\d+):\n((?:\t.*\n)*?\tb\.?\w+\t\1\n)", body, re.MULTILINE)[2]


@pytest.mark.parametrize("format", ["Q4_0", "Q8_0"])
@pytest.mark.parametrize(
    ("kernel", "function", "core"),
    [(kernel, function, f"neoverse-{core}") for kernel, function, cores in LOOPS for core in cores.split()],
)
def test_cycles_are_within_a_tenth_of_llvm_mca(kernel, function, core, format):
    loop = main_loop(kernel, f"{function}_{format.lower()}")
    summary = llvm_mca(loop, core, "-iterations=1000")["CodeRegions"][0]["SummaryView"]
    pairs_per_pass = 4 if kernel == "i8mm" else 2
    theirs = summary["TotalCycles"] / 1000 / pairs_per_pass
    ours = qlab.cycles(TWINS[kernel], format, core)
    print(f"{function} {format} {core}: {ours:.2f} against {theirs:.2f}, {ours / theirs - 1:+.1%}")
    assert ours == pytest.approx(theirs, rel=0.1)
