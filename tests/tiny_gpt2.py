"""A GPT-2 folder with random weights, laid out as Hugging Face saves one."""

import json

import numpy as np

from tests.model_files import write_safetensors

# GPT-2 spells each byte as a printable character.
_PLAIN = [*range(33, 127), *range(161, 173), *range(174, 256)]
MERGES = ["Ġ t", "h e", "Ġt he", "i n", "Ġ a"]
TOKENS = [
    *map(chr, _PLAIN),
    *map(chr, range(256, 324)),
    *(m.replace(" ", "") for m in MERGES),
    "<|endoftext|>",
]


def weights(width=64, layers=2, vocabulary=None, tied=True):
    rng, rows = np.random.default_rng(0), vocabulary or len(TOKENS)
    shapes = {"wte.weight": (rows, width), "wpe.weight": (128, width)}
    shapes |= {} if tied else {"lm_head.weight": (rows, width)}
    parts = {"ln_1": (1,), "attn.c_attn": (1, 3), "attn.c_proj": (1, 1)}
    parts |= {"ln_2": (1,), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    named = {f"h.{n}.{part}": sizes for n in range(layers) for part, sizes in parts.items()} | {"ln_f": (1,)}
    for name, sizes in named.items():
        shapes[f"{name}.weight"] = tuple(width * size for size in sizes)
        shapes[f"{name}.bias"] = (width * sizes[-1],)
    return {
        name: (rng.normal(size=shape) / width**0.5 + ("ln_" in name and "weight" in name)).astype(np.float32)
        for name, shape in shapes.items()
    }


def write_folder(folder, width=64, vocabulary=None, tied=True, prefix="transformer.", **config):
    folder.mkdir(parents=True, exist_ok=True)
    tensors = weights(width, 2, vocabulary, tied) | {
        "h.0.attn.bias": np.tri(128, dtype=np.float32)[None, None]
    }
    write_safetensors(
        folder / "model.safetensors", {prefix * ("lm_" not in k) + k: v for k, v in tensors.items()}
    )
    sizes = {"n_embd": width, "n_layer": 2, "n_head": 4, "n_positions": 128}
    sizes |= {"vocab_size": vocabulary or len(TOKENS), "tie_word_embeddings": tied}
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"} | sizes | config))
    bytewise = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": len(TOKENS) - 1, "content": TOKENS[-1], "special": True} | flags],
        "pre_tokenizer": bytewise,
        "decoder": bytewise,
        "model": {"type": "BPE", "vocab": {token: n for n, token in enumerate(TOKENS)}, "merges": MERGES},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
