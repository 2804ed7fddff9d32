"""A tensor as llama.cpp sees it: whether it is quantized, and which way round.

The rules are those of llama.cpp b9222. They take GGUF's tensor names and the usual Hugging Face ones.
"""

import re
from collections.abc import Mapping, Sequence

_KEPT_AS_FLOATS = {
    "attention mask": r"(^|\.)(attn|attention)\.(bias|masked_bias|causal_mask)$",
    "bias": r"(^|[._])bias$|attn_rel_b\.weight|relative_attention_bias",
    "norm": r"(norm|\bln_\w+)\.weight",
    "position or token-type table": (
        r"(^|\.)(position_embd|wpe\.weight|position_embeddings?\.|token_types\.|token_type_embeddings\.|rel_pos)"
    ),
    "expert router": r"ffn_gate_inp\.weight|(mlp|moe)\.(gate|router)\.weight",
    "llama.cpp's other exceptions": (
        r"altup|laurel|per_layer_model_proj|conv1d|shortconv\.conv\.weight|\.patch_(embd|merger)"
        r"|sam\.(pos_embd|neck\.|net_)|time_mix_(first|[wva][012]|g[12]|decay_w[12]|lerp_fused)\.weight"
    ),
}
_GPT2_MATRIX = re.compile(r"(?:^|\.)h\.\d+\.(attn\.c_attn|attn\.c_proj|mlp\.c_fc|mlp\.c_proj)\.weight$")


def never_quantized(name: str, shape: Sequence[int] | None, *, gguf_name: bool = False) -> str | None:
    """Why llama.cpp leaves this tensor in floats even with --pure, or None if it quantizes it."""
    for reason, pattern in _KEPT_AS_FLOATS.items():
        if re.search(pattern, name):
            return reason
    if shape is not None and all(size == 1 for size in shape[:-1]):
        return "not a matrix"
    # Conversion adds the ending where it is missing, so only a GGUF name can be judged by it.
    return "not named as a weight" if gguf_name and not name.endswith("weight") else None


def stored_transposed(shapes: Mapping[str, Sequence[int]]) -> set[str]:
    """The names of the matrices that GPT-2 stores as (in, out), and that conversion transposes.

    StarCoder, Qwen and nanoGPT use the same names the usual way round. The oblong matrices give that away.
    """
    roles = {
        name: found[1] for name in shapes if (found := _GPT2_MATRIX.search(name)) and len(shapes[name]) == 2
    }
    for name, role in roles.items():
        rows, columns = shapes[name]
        if (rows < columns) if role == "mlp.c_proj" else (rows > columns):
            return set()
    return set(roles)
