"""An emulator of Arm's NEON and SVE intrinsics, exact to the bit.

Import `neon` and `sve`, or any intrinsic by its ACLE name. `INTRINSICS` has them all.
To read the source, start with registers.py and intrinsic.py; neon.py and sve.py are tables of definitions.
"""

from qlab.simd import neon, scalars, sve
from qlab.simd.intrinsic import INTRINSICS, Intrinsic, explain_missing
from qlab.simd.machine import VECTOR_LENGTHS, Machine, note
from qlab.simd.memory import Pointer
from qlab.simd.provenance import Element, Feed
from qlab.simd.registers import Predicate, Register, Scalar, Vector
from qlab.simd.rows import Block, Row, Rows, block_sum
from qlab.simd.source import KernelError, Source
from qlab.simd.steps import Step
from qlab.simd.tracing import Trace

__all__ = [
    "INTRINSICS",
    "VECTOR_LENGTHS",
    "Block",
    "Element",
    "Feed",
    "Intrinsic",
    "KernelError",
    "Machine",
    "Pointer",
    "Predicate",
    "Register",
    "Row",
    "Rows",
    "Scalar",
    "Source",
    "Step",
    "Trace",
    "Vector",
    "block_sum",
    "neon",
    "note",
    "scalars",
    "sve",
]
for _family in vars(neon), vars(sve):
    globals().update({name: _family[name] for name in _family["__all__"]})
    globals()["__all__"] += _family["__all__"]
__getattr__ = explain_missing(__name__)
