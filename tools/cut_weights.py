"""Cut qlab/data/weights.safetensors from two public models: `python -m tools.cut_weights`."""

from pathlib import Path

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from safetensors.numpy import save_file

DISTILGPT2 = "distilbert/distilgpt2", "2290a62682d06624634c1f46a6ad5be0f47f38aa"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M", "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"


def tensor(model: tuple[str, str], name: str) -> np.ndarray:
    repository, revision = model
    with safe_open(hf_hub_download(repository, "model.safetensors", revision=revision), "np") as file:
        return file.get_tensor(name)


def main() -> None:
    # GPT-2 stores its linear layers as (in, out). llama.cpp's rows run along the input.
    slices = {
        "attention": tensor(DISTILGPT2, "transformer.h.2.attn.c_attn.weight").T[0:48],
        "embedding": tensor(DISTILGPT2, "transformer.wte.weight")[256:304],
        "position": tensor(DISTILGPT2, "transformer.wpe.weight")[0:8],
        "outlier": tensor(DISTILGPT2, "transformer.h.1.mlp.c_proj.weight").T[444:452],
        "smollm2": tensor(SMOLLM2, "model.layers.27.mlp.gate_proj.weight")[888:920],
    }
    target = Path(__file__).parent.parent / "qlab" / "data" / "weights.safetensors"
    save_file({name: np.ascontiguousarray(rows) for name, rows in slices.items()}, target)


if __name__ == "__main__":
    main()
