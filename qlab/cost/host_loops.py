"""Matrix times vector in the host's own SIMD instructions, for timing. The blocks are ggml's.

A compiler does not reliably vectorize a loop over 32 bytes, so one block's work is spelled out on LLVM's
portable vectors. LLVM turns those into AVX, NEON or whatever the host has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from qlab.compiler import compiled
from qlab.floats import Floats
from qlab.simd.loops import Array

BYTE, INT, FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()
BLOCK_BYTES = {"float32": 128, "Q8_0": 34, "Q4_0": 18}


def _load(code: Any, block: Any, offset: int, kind: Any) -> Any:
    return code.load(cgutils.pointer_add(code, block, offset, kind.as_pointer()), align=1)


def _lanes(code: Any, u: Any, picks: Any, v: Any = None) -> Any:
    picks = list(picks)
    return code.shuffle_vector(u, u if v is None else v, ir.Constant(ir.VectorType(INT, len(picks)), picks))


def _fold(code: Any, add: Any, u: Any) -> Any:
    """The lower half of the lanes plus the upper half."""
    half = u.type.count // 2
    return add(_lanes(code, u, range(half)), _lanes(code, u, range(half, 2 * half)))


def _block_sums(code: Any, format: str, x: Any, y: Any, halves: Any) -> Any:
    """One block pair's products, summed into 8 float lanes."""
    if format == "float32":
        products = code.fmul(*(_load(code, block, 0, ir.VectorType(FLOAT, 32)) for block in (x, y)))
        return _fold(code, code.fadd, _fold(code, code.fadd, products))
    w = _load(code, x, 2, ir.VectorType(BYTE, BLOCK_BYTES[format] - 2))
    if format == "Q4_0":
        # Flipping a nibble's top bit makes it signed. Left in the top of a byte, it is 16 * (code - 8).
        w = code.xor(w, w.type([0x88] * 16))
        w = _lanes(code, code.shl(w, w.type([4] * 16)), range(32), code.and_(w, w.type([0xF0] * 16)))
    a = _load(code, y, 2, w.type)
    products = code.mul(*(code.sext(each, ir.VectorType(INT, 32)) for each in (w, a)))
    pairs = code.add(_lanes(code, products, range(0, 32, 2)), _lanes(code, products, range(1, 32, 2)))
    sums = code.sitofp(_fold(code, code.add, pairs), ir.VectorType(FLOAT, 8))
    bits = (code.zext(_load(code, block, 0, ir.IntType(16)), INT) for block in (x, y))
    scale = code.fmul(*(code.load(code.gep(halves, [each])) for each in bits))
    return code.fmul(sums, _lanes(code, code.insert_element(sums, scale, INT(0)), [0] * 8))


def _row_product(format: str) -> Any:
    """A compiled function of two rows of bytes, every float16 widened, and an even count of blocks."""
    sizes = BLOCK_BYTES[format], BLOCK_BYTES["float32" if format == "float32" else "Q8_0"]

    def generate(context: Any, code: Any, signature: Any, values: Any) -> Any:
        x, y, halves = (
            context.make_array(signature.args[k])(context, code, values[k]).data for k in range(3)
        )
        totals = [cgutils.alloca_once_value(code, ir.VectorType(FLOAT, 8)(None)) for _ in ("even", "odd")]
        whole = values[3].type
        with cgutils.for_range_slice(code, whole(0), values[3], whole(2)) as (first, _):
            for k, total in enumerate(totals):
                i = code.add(first, whole(k))
                blocks = [
                    code.gep(row, [code.mul(i, whole(n))]) for row, n in zip((x, y), sizes, strict=True)
                ]
                sums = _block_sums(code, format, blocks[0], blocks[1], halves)
                code.store(code.fadd(code.load(total), sums), total)
        lanes = code.fadd(*map(code.load, totals))
        while lanes.type.count > 1:
            lanes = _fold(code, code.fadd, lanes)
        return code.fmul(code.extract_element(lanes, INT(0)), FLOAT(1 / 16 if format == "Q4_0" else 1))

    return intrinsic(lambda _context, x, y, halves, n: (types.float32(x, y, halves, types.intp), generate))


_float32, _q8_0, _q4_0 = map(_row_product, BLOCK_BYTES)


@compiled
def multiply(x: Array, y: Array, halves: Floats, passes: int, out: Floats) -> None:
    """out = x @ y, `passes` times over. x is bytes, (row, block, byte), and y is (block, byte)."""
    rows, blocks, size = x.shape
    if blocks % 2 or y.shape != (blocks, max(size, 34)) or size not in (128, 34, 18) or len(out) != rows:
        raise ValueError("the rows must match, and have an even count of blocks")
    for _ in range(passes):
        for r in range(rows):
            if size == 128:
                out[r] = _float32(x[r], y, halves, blocks)
            elif size == 34:
                out[r] = _q8_0(x[r], y, halves, blocks)
            else:
                out[r] = _q4_0(x[r], y, halves, blocks)
