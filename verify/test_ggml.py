"""Fresh weights through qlab and through the real ggml. Other CPUs' builds fuse, and give other bytes."""

import platform

import gguf
import ml_dtypes
import numpy as np
import pytest

import qlab
from qlab.formats import FORMATS
from tools import ggml


@pytest.fixture(scope="module")
def weights():
    """Over a million, none of them among the stored vectors."""
    rng = np.random.default_rng(7433)
    shape = 512, 256
    real = [
        qlab.data.real_weights(name) for name in ("attention", "embedding", "position", "outlier", "smollm2")
    ]
    made_up = [
        rng.normal(0, 0.02, shape),
        rng.normal(0, 0.02, shape).astype(ml_dtypes.bfloat16),
        rng.standard_t(2, shape).astype(np.float16),
        rng.uniform(0, 1, shape) * rng.choice([-1, 1], (512, 1)),
        rng.normal(size=shape) * (rng.random(shape) < 0.1),
        rng.integers(-8, 9, shape) / 2,
        rng.normal(size=shape) * 10.0 ** rng.uniform(-30, 4, (512, 1)),
        rng.normal(size=shape) * (10.0 ** rng.uniform(-20, 2, (512, 16))).repeat(16, axis=1),
    ]
    x = np.concatenate([part.astype(np.float32).reshape(-1, 256) for part in real + made_up])
    assert x.size > 10**6
    return x


@pytest.mark.parametrize("name", FORMATS)
def test_encoders_equal_ggml_and_decoders_the_gguf_package(name, weights):
    ours, theirs = qlab.quantize(weights, name), ggml.quantize(weights, FORMATS[name])
    if platform.machine().lower() in ("x86_64", "amd64"):
        wrong = np.flatnonzero(np.frombuffer(ours.tobytes(), np.uint8) != theirs)
        assert not len(wrong), f"block {wrong[0] // FORMATS[name].block_bytes} differs"
    decoded = gguf.dequantize(theirs, gguf.GGMLQuantizationType[name]).reshape(weights.shape)
    assert qlab.from_bytes(theirs, name, weights.shape).dequantize().tobytes() == decoded.tobytes()
    errors = [np.linalg.norm((each - weights).astype(np.float64)) for each in (ours.dequantize(), decoded)]
    assert errors[0] == pytest.approx(errors[1], rel=0.01)
