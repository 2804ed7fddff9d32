"""The kernels against llama.cpp's own, as they ran on AArch64."""

from pathlib import Path

import numpy as np
import pytest

import qlab
from qlab.floats import bits

VECTORS = dict(np.load(Path(__file__).parent / "vectors" / "dot.npz"))
OPTIONS = {
    "scalar": {"kernel": "scalar"},
    "scalar_unfused": {"kernel": "scalar", "fused": False},
    "sve256": {"kernel": "sve256"},
    **{name: {"kernel": name} for name in ("neon", "neon_dotprod", "i8mm")},
    **{f"{name}_fused": {"kernel": name, "fused": True} for name in ("neon", "neon_dotprod", "i8mm")},
    **{f"sve256_at{vl}": {"kernel": "sve256", "vl": vl, "check": False} for vl in (128, 512, 1024, 2048)},
    **{f"sve_vla{vl}": {"kernel": "sve", "vl": vl} for vl in (128, 256, 512)},
}


def operands(case, format, rows=slice(None)):
    x, y = VECTORS[f"{case}/x_{format.lower()}"][rows], VECTORS[f"{case}/y_q8_0"][rows]
    shape = (*y.shape[:-1], y.shape[-1] // 34 * 32)
    return qlab.from_bytes(x.tobytes(), format, shape), qlab.from_bytes(y.tobytes(), "Q8_0", shape)


@pytest.mark.parametrize("key", [key for key in VECTORS if key.count("/") == 2])
def test_dot_matmul_and_trace_give_the_real_bits(key):
    case, format, name = key.split("/")
    expected, options = bits(VECTORS[key]), OPTIONS[name]
    w, a = operands(case, format)
    every_pair = bits(qlab.matmul(w, a, **options))
    np.testing.assert_array_equal(bits(qlab.dot(w, a, **options)), every_pair.diagonal())
    if name.startswith("i8mm"):
        tiles = [every_pair[r : r + 2, r : r + 2] for r in range(0, len(every_pair), 2)]
        np.testing.assert_array_equal(tiles, expected)
    else:
        np.testing.assert_array_equal(every_pair.diagonal(), expected)
    if not name.startswith("scalar"):
        first = operands(case, format, slice(2) if name.startswith("i8mm") else 0)
        np.testing.assert_array_equal(bits(qlab.trace(*first, **options).result), expected[0])


@pytest.mark.parametrize("vl", [384, 1024, 2048])
@pytest.mark.parametrize("format", ["q4_0", "q8_0"])
def test_sve_falls_back_to_the_scalar_bits(format, vl):
    result = qlab.dot(*operands("odd5", format), "sve", vl=vl)
    np.testing.assert_array_equal(bits(result), bits(VECTORS[f"odd5/{format}/scalar"]))
