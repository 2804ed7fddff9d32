"""Scoring, on a tiny model. verify/test_llama_models.py compares it with llama.cpp."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlab
from qlab.kernels import KERNELS
from qlab.models import scoring
from qlab.models.scoring import Comparison
from tests.tiny_gpt2 import TOKENS, weights, write_folder

TEXT = qlab.data.lesson_text()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return qlab.load_model(write_folder(tmp_path_factory.mktemp("tiny")))


def plain_loss(tokens, target):
    """One prediction, a head and a token at a time, from the weights as they are saved."""
    w = {name: values.astype(float) for name, values in weights().items()}

    def norm(x, name):
        return (x - x.mean()) / math.sqrt(x.var() + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]

    def linear(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    xs = [w["wte.weight"][token] + w["wpe.weight"][place] for place, token in enumerate(tokens)]
    for h in ("h.0", "h.1"):
        qkv = np.array([linear(norm(x, f"{h}.ln_1"), f"{h}.attn.c_attn") for x in xs]).reshape(-1, 3, 4, 16)
        for i in range(len(xs)):
            odds = [np.exp(qkv[: i + 1, 1, head] @ qkv[i, 0, head] / 4) for head in range(4)]
            mixed = [odds[head] @ qkv[: i + 1, 2, head] / odds[head].sum() for head in range(4)]
            xs[i] = xs[i] + linear(np.concatenate(mixed), f"{h}.attn.c_proj")
            u = linear(norm(xs[i], f"{h}.ln_2"), f"{h}.mlp.c_fc")
            xs[i] += linear(u / (1 + np.exp(-1.5957691216 * (u + 0.044715 * u**3))), f"{h}.mlp.c_proj")
    odds = np.exp(w["wte.weight"] @ norm(xs[-1], "ln_f"))
    return -math.log(odds[target] / odds.sum())


def test_the_last_63_tokens_of_each_chunk_are_scored(model):
    score, tokens = qlab.perplexity(TEXT, model=model, chunks=2), model.vocabulary.encode(TEXT)
    assert score.losses.shape == (126,)
    for index, start, place in ((0, 0, 65), (62, 0, 127), (63, 128, 193)):
        assert score.losses[index] == pytest.approx(plain_loss(tokens[start:place], tokens[place]), abs=1e-4)
    assert "".join(score.pieces[:63]) == model.vocabulary.decode(tokens[65:128])
    assert score.value == pytest.approx(math.exp(sum(score.losses) / 126))
    assert score.error == pytest.approx(score.value * math.sqrt(score.losses.var() / 125))


def test_batches_and_slabs_change_nothing(model, monkeypatch):
    whole = qlab.perplexity(TEXT, "Q4_0", "i8mm", 3, model=model)
    monkeypatch.setattr(scoring, "BATCH", 2)
    monkeypatch.setattr(scoring, "SLAB", 6400)
    assert qlab.perplexity(TEXT, "Q4_0", "i8mm", 3, model=model).losses == pytest.approx(
        whole.losses, abs=1e-12
    )


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_kernel_is_near_float_activations_but_not_the_same(model, kernel):
    pair = Comparison(*(qlab.perplexity(TEXT, "Q8_0", each, 1, model=model) for each in (None, kernel)))
    assert 1e-3 < pair.typical < 0.03


def test_every_product_goes_through_a_learners_kernel(model, monkeypatch):
    seen = []

    def spy(w, a, **options):
        seen.append((w.shape, a.format))
        return qlab.matmul(w, a, **options)

    monkeypatch.setattr(scoring, "matmul", spy)
    assert qlab.perplexity(TEXT, "Q4_0", lambda n, x, y: 0.0, 1, model=model).value == pytest.approx(
        len(TOKENS)
    )
    assert sorted(seen) == sorted((model.tensors[name].shape, "Q8_0") for name in model.formats)


def test_a_kernels_options_reach_it(model):
    def run(kernel, **options):
        return qlab.perplexity(TEXT, "Q8_0", kernel, 1, model=model, **options)

    assert np.array_equal(run("sve", vl=384).losses, run("scalar").losses)
    assert not np.array_equal(run("scalar", fused=True).losses, run("scalar", fused=False).losses)
    assert Comparison(run("sve256"), run("sve256", vl=128, check=False)).typical > 0.3
    with pytest.raises(qlab.QlabError, match="assumes a vector length"):
        run("sve256", vl=128)
    with pytest.raises(qlab.QlabError, match="activations have become NaN"):
        run(lambda n, x, y: math.nan)
    assert "nan" in repr(run(lambda n, x, y: math.nan, check=False))


def test_an_interrupted_run_can_be_run_again(model):
    calls = []

    def interrupted_once(n, x, y):
        calls.append(n)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return KERNELS["neon"](n, x, y)

    with pytest.raises(KeyboardInterrupt):
        qlab.perplexity(TEXT, "Q8_0", interrupted_once, 1, model=model)
    again, usual = (qlab.perplexity(TEXT, "Q8_0", k, 1, model=model) for k in (interrupted_once, "neon"))
    assert np.array_equal(again.losses, usual.losses)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"text": ""}, "too short: it has 0 tokens"),
        ({"text": "story.txt"}, "pass its contents"),
        ({"text": "x" * 300}, "needs 512.*pass chunks=2"),
        ({"text": "x", "chunks": None}, "too short"),
        ({"text": b"bytes"}, "must be a str"),
        ({"text": "ab\udc80"}, "character 2"),
        ({"chunks": 0}, "whole number"),
        ({"format": "Q4_K", "kernel": "neon"}, "neon takes Q4_0 or Q8_0, but token_embd.weight is Q5_0"),
        ({"kernel": "neon"}, "not quantized"),
        ({"kernel": "avx"}, "Unknown kernel"),
        ({"format": "Q9"}, "Unknown format"),
        ({"vl": 512}, "options of a kernel"),
        ({"model": "folder"}, "load_model"),
    ],
)
def test_bad_input_gets_one_clear_message(model, options, words):
    with pytest.raises(qlab.QlabError, match=words):
        qlab.perplexity(**{"model": model} | options)


def test_all_of_a_text_or_just_its_start(model):
    assert qlab.perplexity("x" * 1300, model=model, chunks=None).tokens.shape == (10, 128)
    long, short = (qlab.perplexity(text, model=model, chunks=1) for text in (TEXT * 5000, TEXT))
    assert np.array_equal(long.losses, short.losses)


@given(st.lists(st.floats(-50, 50), min_size=1, max_size=9), st.floats(-1e4, 1e4))
def test_losses_are_those_of_probabilities_at_any_level(logits, level):
    rows = np.tile(logits, (len(logits), 1)) + level
    assert np.exp(-scoring.token_losses(rows, np.arange(len(logits)))).sum() == pytest.approx(1)
