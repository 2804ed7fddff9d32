"""`perplexity`: how surprised a model is by a text, scored as `llama-perplexity -c 128` scores it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qlab.data import lesson_text
from qlab.errors import QlabError, whole_number
from qlab.floats import silently
from qlab.formats import QuantizedTensor, quantize
from qlab.kernels import KernelChoice, find_kernel, matmul
from qlab.models.forward import as_floats, forward
from qlab.models.gpt2 import Array, Model, load_model
from qlab.models.waiting import progress_bar

CHUNK = 128  # tokens that the model reads together
FIRST = CHUNK // 2  # the first place whose prediction is scored: those before it have little to go on
SCORED = CHUNK - 1 - FIRST  # the last token has nothing to predict
BATCH = 8  # chunks that share one decoding of the weights
SLAB = 2**22  # weights multiplied at a time, so that no large matrix is ever decoded whole
LONGEST_TOKEN = 256  # characters; with room to spare


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """The losses of the scored tokens, 63 to a chunk, in the order of the text."""

    losses: Array  # -ln of the probability that the model gave each token
    tokens: Array  # the token numbers of the whole chunks, (chunks, 128)
    pieces: tuple[str, ...]  # the text of each scored token

    @property
    @silently
    def value(self) -> float:
        return float(np.exp(self.losses.mean()))

    @property
    @silently
    def error(self) -> float:
        """The standard error of the value, which llama-perplexity prints after "+/-"."""
        return float(self.value * self.losses.std(ddof=1) / np.sqrt(self.losses.size))

    def __repr__(self) -> str:
        style = ".2f" if self.value < 1e6 else ".2e"
        return f"perplexity {self.value:{style}} ± {self.error:{style}}, from {self.losses.size} tokens"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two scores of the same tokens."""

    before: Score
    after: Score

    def __post_init__(self) -> None:
        if not (isinstance(self.before, Score) and isinstance(self.after, Score)):
            raise QlabError("Compare two results of qlab.perplexity, not their values or losses.")
        if not np.array_equal(self.before.tokens, self.after.tokens):
            raise QlabError("To be compared, two scores need the same text and the same number of chunks.")

    @functools.cached_property
    @silently
    def differences(self) -> Array:
        return np.asarray(self.after.losses - self.before.losses)

    @property
    def typical(self) -> float:
        """How far a token's loss moves on average, up or down."""
        return float(np.abs(self.differences).mean())

    @property
    @silently
    def change(self) -> float:
        """The relative change in perplexity."""
        return float(np.expm1(self.differences.mean()))

    @property
    @silently
    def error(self) -> float:
        """The standard error of the change. Easy and hard tokens cancel, so it is far below a score's own."""
        return float((1 + self.change) * self.differences.std(ddof=1) / np.sqrt(self.differences.size))


def perplexity(
    text: str | None = None,
    format: str | None = None,
    kernel: KernelChoice | None = None,
    chunks: int | None = 4,
    *,
    model: Model | None = None,
    vl: int | None = None,
    fused: bool | None = None,
    check: bool = True,
) -> Score:
    """Score the first `chunks` chunks of 128 tokens, or with None all. Left out, the text is the lessons'.

    `model` is distilgpt2 if left out, and `format` quantizes it first. Without a kernel, decoded weights
    meet float activations. With one, every quantized matrix goes through it, on Q8_0 activations, and
    `vl`, `fused` and `check` are as in `dot`.
    """
    if not isinstance(text, str | None):
        raise QlabError(f"text must be a str, such as Path(name).read_text(); got {type(text).__name__}.")
    if not isinstance(model, Model | None):
        raise QlabError(f"model must come from qlab.load_model(folder); got {type(model).__name__}.")
    if kernel is None and (vl, fused, check) != (None, None, True):
        raise QlabError('vl, fused and check are options of a kernel. Name one, as in kernel="sve".')
    chunks = None if chunks is None else whole_number("chunks", chunks)
    kernel = None if kernel is None else find_kernel(kernel)
    model = model or load_model()
    tokens = _cut(model, lesson_text() if text is None else text, chunks)
    model = model if format is None else _quantized(model, str(format))
    if kernel is None:
        losses = _losses(model, tokens, float_product, np.float32)
    else:
        _check_formats(model, kernel.name, kernel.formats)
        product = functools.partial(kernel_product, kernel=kernel, vl=vl, fused=fused, check=check)
        # In float64, the steps between products round alike on every CPU, so only kernels can differ.
        losses = _losses(model, tokens, product, np.float64)
    scored = tokens[:, FIRST + 1 :].ravel().tolist()
    return Score(losses, tokens, tuple(model.vocabulary.decode([token]) for token in scored))


def float_product(weights: Array | QuantizedTensor, x: Array) -> Array:
    return np.asarray(x.astype(np.float32, copy=False) @ as_floats(weights).T)


def kernel_product(weights: Array | QuantizedTensor, x: Array, check: bool = True, **options: Any) -> Array:
    """As in llama.cpp, the activations are rounded to Q8_0, unless the weights were left in floats."""
    if not isinstance(weights, QuantizedTensor):
        return float_product(weights, x)
    try:
        activations = quantize(x, "Q8_0", check=check)
    except QlabError:
        raise QlabError(
            "The activations have become NaN, Inf or too large for Q8_0, so the kernel or the model is "
            "faulty. Try the kernel with qlab.dot, audit model.tensors, or pass check=False to carry on."
        ) from None
    return matmul(weights, activations, check=check, **options).T


def token_losses(logits: Array, targets: Array) -> Array:
    """-ln of each target's probability. Taking off the largest logit keeps exp from overflowing."""
    rows = (row - row.max() for row in logits)  # one at a time, while it is in cache
    return np.array(
        [np.log(np.exp(row).sum()) - row[target] for row, target in zip(rows, targets, strict=True)]
    )


@silently
def _losses(model: Model, tokens: Array, product: Callable[..., Array], precision: type) -> Array:
    def multiply(name: str, x: Array) -> Array:
        weights, rows = model.tensors[name], x.reshape(-1, x.shape[-1])
        step, slabs = max(2, SLAB // rows.shape[1] // 16 * 16), []
        for start in range(0, weights.shape[0], step):
            slabs.append(product(weights[start : start + step], rows))
            bar.update(slabs[-1].size * rows.shape[1])
        return np.ascontiguousarray(slabs[0] if len(slabs) == 1 else np.hstack(slabs)).reshape(
            *x.shape[:-1], -1
        )

    sizes = {name: int(np.prod(model.tensors[name].shape)) for name in model.formats}
    work = (CHUNK - 1) * sum(size for name, size in sizes.items() if name.startswith("blk."))
    losses: list[Array] = []
    with progress_bar("Scoring", len(tokens) * (work + SCORED * sizes[model.output])) as bar:
        for batch in np.split(tokens, range(BATCH, len(tokens), BATCH)):
            logits = forward(model, batch[:, :-1], multiply, FIRST, precision)
            for chunk, own in zip(batch, logits, strict=True):
                losses.append(token_losses(own.astype(precision, copy=False), chunk[FIRST + 1 :]))
    return np.concatenate(losses, dtype=np.float64)


@functools.lru_cache(maxsize=1)
def _quantized(model: Model, format: str) -> Model:
    """Kept, so that trying one kernel after another quantizes once."""
    return model.quantized(format)


def _cut(model: Model, text: str, chunks: int | None) -> Array:
    """The text's tokens, as whole chunks."""
    if model.config.context < CHUNK:
        raise QlabError(f"A chunk has {CHUNK} tokens, but this model reads at most {model.config.context}.")
    text = text[: None if chunks is None else (chunks + 1) * CHUNK * LONGEST_TOKEN]
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise QlabError(f"The text is not valid Unicode at character {error.start}.") from None
    tokens = model.vocabulary.encode(text.removesuffix("\n"))  # llama.cpp drops a file's last newline
    whole = len(tokens) // CHUNK
    if whole < (wanted := chunks or max(whole, 1)):
        advice = f"pass chunks={whole}" if whole else "if that was a file's name, pass its contents"
        raise QlabError(
            f"The text is too short: it has {len(tokens)} tokens, and chunks={wanted} needs "
            f"{wanted * CHUNK}, or about {wanted * 100} words. Give more text, or {advice}."
        )
    return np.array(tokens[: wanted * CHUNK]).reshape(wanted, CHUNK)


def _check_formats(model: Model, kernel: str, formats: tuple[str, ...]) -> None:
    packed = {
        name: f for name, f in model.formats.items() if isinstance(model.tensors[name], QuantizedTensor)
    }
    takes = f"The kernel {kernel} takes {' or '.join(formats)}"
    if not packed:
        raise QlabError(f'{takes}, but this model is not quantized. Pass format="{formats[-1]}".')
    for name, format in packed.items():
        if format not in formats:
            raise QlabError(
                f"{takes}, but {name} is {format}. Choose one of those, or leave the kernel out to "
                "multiply decoded weights by float activations."
            )
