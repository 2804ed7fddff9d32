"""A learner's mistake names its cause and their own line."""

import linecache
import re
import subprocess
import sys

import numpy as np
import pytest

import qlab
from qlab import QlabError
from qlab.kernels import KERNELS, kernel
from qlab.simd import KernelError, Machine, sve
from tests.simd_operands import random_rows

START = """\
import numpy as np
from qlab.simd import *
def mine(n, x, y):
    a, acc, half = vld1q_s8(y[0].qs), vdupq_n_f32(0), svwhilelt_b8(0, 16)
    {}
"""
with Machine(vl=512):
    MADE_AT_512 = {"wide": sve.svdup_n_s8(1), "wide_pg": sve.svptrue_b8()}


@pytest.fixture
def rows(rng):
    return random_rows(rng, "Q4_0", 1, 2), random_rows(rng, "Q8_0", 1, 2)


def written(line, monkeypatch):
    """A kernel whose fifth line is this one."""
    text, namespace = START.format(line), dict(MADE_AT_512)
    monkeypatch.setitem(
        linecache.cache, "<mine>", (len(text), None, text.splitlines(keepends=True), "<mine>")
    )
    exec(compile(text, "<mine>", "exec"), namespace)
    return namespace["mine"]


@pytest.mark.parametrize("run", [qlab.dot, qlab.trace])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "vsubq_s8(vld1q_u8(x[0].qs), a)",
            "vsubq_s8 needs int8x16_t as u, but got uint8x16_t. vreinterpretq_s8_u8",
        ),
        ("vaddq_f32(acc, vdupq_n_s32(0))", "Convert it with vcvtq_f32_s32"),
        ("vmull_s8(a, a)", "Take half of it with vget_low_s8"),
        ("svdot_s32(svdup_n_s32(0), a, a)", "NEON and SVE registers do not mix"),
        ("vld1q_s8(x[0].qs)", "Q4_0's qs is uint8"),
        ("vsubq_s8(a, y[0].qs)", "Load from it first"),
        ("vandq_s8(a, 15)", "vandq_s8 needs int8x16_t as v, but got 15. vdupq_n_s8"),
        ("vld1q_f32([x[0].d] * 4)", "use float32x4_t(a, b, c, d)"),
        ("vdupq_n_s8(300)", "one number that fits int8"),
        ("vdupq_n_s32(x[0].d)", "fits int32 as s, but got float32_t"),
        ("vshrq_n_s8(a, 9)", "from 1 to 8"),
        ("svptrue_pat_b8(16)", "such as SV_VL16"),
        ("svld1_s8(y[0].qs)", "svld1_s8 takes 2 operands, in order, but got 1"),
        (
            "svld1_s8(svptrue_b8, y[0].qs)",
            "needs a predicate (svbool_t) as pg, but got the intrinsic svptrue_b8",
        ),
        (
            "svadd_s8_m(half, wide, wide)",
            "svadd_s8_m runs at a vector length of 256 bits, but u was made at 512",
        ),
        ("svld1_s8(wide_pg, y[0].qs)", "pg was made at 512"),
        ("vld1q_s8(y[1].qs + 17)", "vld1q_s8 reads bytes 53 to 68, past the end of y, which has 68 bytes"),
        ("svld1_u8(svptrue_b8(), x[1].qs)", "svld1_u8 reads bytes 20 to 51, past the end of x"),
        ("x[n].d", "past the end of x, which has 36 bytes (n is 2)"),
        ("x[-1].d", "before the start of x"),
        ("y[0].qs[3]", "qs is a pointer"),
        ("y[0].qs + 0.5", "whole Python number"),
        ("x[n / 2]", "whole Python number"),
        ("x.qs", "Pick one first"),
        ("x[0][1]", "x is one row"),
        ("if x[0].d == 0: pass", "cannot branch"),
        ("if vaddvq_s8(a) > 0: pass", "cannot branch"),
        ("if a[0]: pass", "cannot branch"),
        ("max(x[0].d, y[0].d)", "cannot branch"),
        ("sum(acc)", "cannot branch"),
        ("np.sum(acc)", "cannot branch"),
        ("return float(vaddvq_f32(acc))", "return them as they are"),
        ("return np.float32(x[0].d)", "return them as they are"),
        ("return np.array([x[0].d, y[0].d])", "return them as they are"),
        ("while half: pass", "svptest_any"),
        ("acc * x[0].d", "Use an intrinsic"),
        ("x[0].d * acc", "Use an intrinsic"),
        ("x[0].d ** 2", "Scalars take + - * /"),
        ("vaddvq_s8(a) / 16", "Write one as a float"),
        ("while True: vdupq_n_s8(0)", "Does every loop advance?"),
        ("return acc", "returned float32x4_t, not one number"),
        ("vaddvq_f32(acc)", "returned None"),
        ("return x[0].d, y[0].d", "returned 2 results, but a 1x1 tile has 1"),
        ("return svaddv_s8(svptrue_b8(), svdup_n_s8_x(half, 1))", "svdup_n_s8_x left unspecified (line 5"),
    ],
)
def test_a_mistake_names_its_cause_and_line(rows, monkeypatch, run, line, message):
    with pytest.raises(KernelError, match=re.escape(message)) as caught:
        run(*rows, written(line, monkeypatch))
    assert str(caught.value).endswith(f"at line 5 of mine: {line}")


def test_unchecked_an_unspecified_result_is_nan(rows, monkeypatch):
    mine = written("return svaddv_s8(svptrue_b8(), svdup_n_s8_x(half, 1))", monkeypatch)
    assert np.isnan(qlab.dot(*rows, mine, check=False))
    assert qlab.trace(*rows, mine, check=False).outputs[0].tolist() == [None]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda n, x, y: y[0].qs, "y[0] is a row of blocks"),
        (lambda n, x, y: y[2], "This tile has 2 rows"),
        (lambda n, x, y: x[0].d, "returned 1 result, but a 1x2 tile has 2"),
    ],
)
def test_mistakes_with_a_tile(rows, function, message):
    with pytest.raises(KernelError, match=re.escape(message)):
        qlab.dot(*rows, kernel(rows=(1, 2))(function))


def test_a_register_kept_from_other_rows_is_refused(rng):
    kept = []

    def hoards(n, x, y):
        kept.append(x[0].d)
        return kept[0] + x[0].d

    a = random_rows(rng, "Q8_0", 1, 1)
    qlab.dot(random_rows(rng, "Q4_0", 2, 1), a, hoards)
    with pytest.raises(QlabError, match="left over from other rows"):
        qlab.dot(random_rows(rng, "Q4_0", 5, 1), a, hoards)


def test_an_interrupted_kernel_leaves_nothing_behind(rows):
    def interrupted(n, x, y):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        qlab.matmul(*rows, interrupted, vl=1024)
    assert sve.svdup_n_s32(1).tolist() == [1] * 8


def test_calling_a_kernel_by_hand_says_how_to_run_it(rows):
    with pytest.raises(QlabError, match=r"qlab\.dot\(w, a, kernel=i8mm\)"):
        KERNELS["i8mm"](2, *rows)


IN_IPYTHON = """
from IPython.core.interactiveshell import InteractiveShell
run = InteractiveShell(ipython_dir=".").run_cell
run("from qlab.simd import neon\\n\\ndef load(b):\\n    return [neon.vld1q_s8(b.qs) for _ in 'ab']")
run("def mine(n, x, y):\\n    load(y[0])\\n    load(x[0])")
run('''import qlab
try:
    qlab.trace(qlab.quantize([1] * 32, "Q4_0"), qlab.quantize([1] * 32, "Q8_0"), mine)
except qlab.QlabError as error:
    print(error, error.trace[0].calls[-1].listing[2], sep=chr(10))''')
"""


def test_lines_are_found_in_notebook_cells(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", IN_IPYTHON], cwd=tmp_path, text=True)
    assert printed.splitlines()[1:] == [
        "  at line 4 of load: return [neon.vld1q_s8(b.qs) for _ in 'ab']",
        "  called from line 3 of mine: load(x[0])",
        "    load(y[0])",
    ]


def test_block_sum_refuses_pointers(rows):
    with pytest.raises(qlab.QlabError, match="two whole blocks"):
        qlab.dot(*rows, lambda n, x, y: qlab.simd.block_sum(x[0].qs, y[0].qs))
