"""The real weights that the lessons use. README.md, beside this file, gives their sources and licence."""

from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from qlab.errors import look_up

FOLDER = Path(__file__).parent


def real_weights(name: str = "attention") -> NDArray[np.float32]:
    """A fresh float32 copy of some rows of a real model.

    attention  (48, 768)  distilgpt2, ordinary weights
    embedding  (48, 768)  distilgpt2, token embeddings
    position   (8, 768)   distilgpt2, position embeddings
    outlier    (8, 3072)  distilgpt2, with its largest outlier at [3, 666]
    smollm2    (32, 576)  SmolLM2-135M, from bfloat16; too short a row for the K formats
    """
    slices = dict(sorted(load_file(FOLDER / "weights.safetensors").items()))
    return look_up("slice of weights", name, slices).astype(np.float32)


def lesson_text() -> str:
    """The story on which lessons 10 and 11 score the model."""
    return (FOLDER / "text.txt").read_text(encoding="utf-8")
