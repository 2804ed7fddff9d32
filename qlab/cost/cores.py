"""Three Neoverse cores, and the pipes on which each runs each instruction."""

from dataclasses import dataclass, field
from typing import NamedTuple

Pipes = frozenset[str]

# From LLVM 19's scheduling models, for 32-bit lanes; verify/test_llvm_mca.py compares every cell.
# V is a vector pipe, L a load pipe and I an integer pipe. "V02" is one micro-op that V0 or V2 can take,
# "2*V02" is two of them, and "-" means that the core lacks the instruction.
_TABLE = """
family  job       N1      V1                  V2            instructions
neon    load      L01     L012                L012          LDR
neon    unpack    V01     V0123               V0123         AND ORR EOR BSL SUB
neon    unpack    V1      V13                 V13           SSHR USHR SHL SXTL SXTL2
neon    unpack    V01     2*V01               V01           TBL
neon    multiply  V01     V0123               V0123         SDOT SADDLP ADD ADDP
neon    multiply  -       V0123               V0123         SMMLA
neon    multiply  V0      V02                 V02           SMULL SMULL2 SMLAL SMLAL2
neon    multiply  2*V0    V02                 V02           MUL MLA
neon    multiply  V1      V13                 V13           SADALP ADDV SADDLV
neon    scale     V01     V0123               V0123         FADD FSUB FMUL FMLA FADDP
neon    scale     2*V0    2*V02               2*V02         SCVTF
neon    move      V01     V0123               V0123         MOV DUP INS EXT ZIP1 ZIP2 UZP1 UZP2
neon    move      V1      V0123               2*V01         UMOV
sve     load      -       L01                 L012          LD1B LD1H LD1W LD1SB LD1RQB
sve     unpack    -       V01                 V0123         AND ORR EOR SUB SUNPKLO SUNPKHI
sve     unpack    -       V1                  V13           ASR LSR LSL
sve     multiply  -       V01                 V0123         SDOT SMMLA ADD
sve     multiply  -       V0                  V02           MUL
sve     multiply  -       V0                  2*V02         MLA
sve     multiply  -       2*V1+V01+V0123      2*V13+2*V0123 SADDV
sve     scale     -       V01                 V0123         FADD FSUB FMUL FMLA
sve     scale     -       2*V0                2*V02         SCVTF
sve     scale     -       5*V01+V0123         3*V0123       FADDV
sve     scale     -       10*V0               5*V1          FADDA
sve     move      -       V01                 V0123         MOVPRFX DUP CPY SEL EXT ZIP1 ZIP2 UZP1 UZP2
scalar  load      L01     L012                L012          LDR
scalar  multiply  I012    I0123               I012345       ADD SUB
scalar  multiply  3*I0    I01                 I01           MUL
scalar  scale     V01     V02                 V02           FCVT
scalar  scale     V01     V0123               V0123         FADD FSUB FMUL FMADD FMSUB FNMSUB
scalar  scale     V01     V0123               2*V02         SCVTF
scalar  scale     7*V0    7*V02               2*V02         FDIV
"""
_ROWS = [line.split() for line in _TABLE.strip().splitlines()[1:]]


class Instruction(NamedTuple):
    family: str  # "neon", "sve" or "scalar"
    name: str


# What each instruction usually does in a dot kernel. This sorts the counts, and has no effect on the cost.
JOBS = {Instruction(row[0], name): row[1] for row in _ROWS for name in row[5:]}


@dataclass(frozen=True, eq=False)
class Core:
    name: str
    chip: str  # the AWS processor that is built from it
    gigahertz: float  # in that processor
    vl: int  # in bits
    features: frozenset[str]
    micro_ops: dict[Instruction, list[Pipes]] = field(repr=False)  # for each, the pipes that can take it

    @property
    def pipes(self) -> list[str]:
        """Vector pipes first, then load pipes, then integer pipes."""
        names = {pipe for ops in self.micro_ops.values() for op in ops for pipe in op}
        return sorted(names, key=lambda pipe: ("VLI".index(pipe[0]), pipe))


def _micro_ops(cell: str) -> list[Pipes]:
    ops = []
    for term in cell.split("+"):
        count, _, pipes = term.rpartition("*")
        ops += [frozenset(pipes[0] + digit for digit in pipes[1:])] * int(count or 1)
    return ops


def _column(k: int) -> dict[Instruction, list[Pipes]]:
    rows = (row for row in _ROWS if row[k] != "-")
    return {Instruction(row[0], name): _micro_ops(row[k]) for row in rows for name in row[5:]}


_EVERY_FEATURE = frozenset({"dotprod", "i8mm", "sve"})
CORES = {
    core.name: core
    for core in (
        Core("neoverse-n1", "Graviton2", 2.5, 128, frozenset({"dotprod"}), _column(2)),
        Core("neoverse-v1", "Graviton3", 2.6, 256, _EVERY_FEATURE, _column(3)),
        Core("neoverse-v2", "Graviton4", 2.8, 128, _EVERY_FEATURE, _column(4)),
    )
}
