"""GPT-2's tokenizer: from text to token numbers and back."""

import json
from pathlib import Path
from typing import Any

from qlab.models.stored import blaming, refusal

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


class Vocabulary:
    """Read from a folder's tokenizer.json, or else from its vocab.json and merges.txt."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        file = folder / "tokenizer.json"
        description = read_json(file) if file.exists() else _from_older_files(folder)
        with blaming(file):
            model, splitter = description["model"], description.get("pre_tokenizer") or {}
            if "merges" not in model or splitter.get("type") != "ByteLevel":
                raise refusal(file, "it is not a byte-level BPE tokenizer, as GPT-2's is")
            plain = description | {"truncation": None, "padding": None}
            self._tokenizer = Tokenizer.from_str(json.dumps(plain)).compile()
            added = {token["id"]: token for token in description.get("added_tokens", [])}
            self.spellings: dict[int, str] = {number: token for token, number in model["vocab"].items()}
            self.spellings |= {number: token["content"] for number, token in added.items()}
            self.special = {number for number, token in added.items() if token["special"]}
            self.added = set(added)
            self.merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in model["merges"]]

    def encode(self, text: str) -> list[int]:
        """As in llama-perplexity, no token is added, and "<|endoftext|>" in the text is only text."""
        return list(self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=False))


def read_json(file: Path) -> dict[str, Any]:
    with blaming(file):
        return dict(json.loads(file.read_bytes()))


def _from_older_files(folder: Path) -> dict[str, Any]:
    if not (folder / "vocab.json").exists():
        raise refusal(folder, "it has no tokenizer: neither tokenizer.json, nor vocab.json and merges.txt")
    with blaming(folder / "merges.txt"):
        lines = (folder / "merges.txt").read_text(encoding="utf-8").splitlines()
    merges = [line for line in lines if line and not line.startswith("#version")]
    model = {"type": "BPE", "vocab": read_json(folder / "vocab.json"), "merges": merges}
    return {"version": "1.0", "model": model, "pre_tokenizer": _BYTE_LEVEL, "decoder": _BYTE_LEVEL}
