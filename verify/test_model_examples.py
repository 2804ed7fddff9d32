import runpy

import qlab
from tools.examples import NEEDS_THE_MODEL, program_of


def test_the_examples_that_need_the_model_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "examples.py").write_text(program_of(NEEDS_THE_MODEL), encoding="utf-8")
    runpy.run_path(script)
    assert qlab.load("distilgpt2-Q4_0.gguf").tensors["token_embd.weight"].type == "Q8_0"
