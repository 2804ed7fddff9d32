"""Where a kernel went wrong, worked out from its own trace. No other kernel is needed to compare with."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qlab.formats import QuantizedTensor, from_bytes, get_format
from qlab.kernels.reading import (
    ACTIVATIONS,
    SCALES,
    WEIGHTS,
    counted,
    ingredients,
    name_elements,
    name_feed,
    operand_lanes,
)
from qlab.simd import Element, Register, Row, Step, Trace
from qlab.simd.loops import Array

ROUNDING = (
    1e-5  # of the sum of the products' magnitudes: far above float32's errors, far below a lost product
)


class Suspect(NamedTuple):
    """A step, the first wrong lane of its result if that can be known, and what is odd about it."""

    step: Step
    lane: int | None
    reason: str


def _decoded(tensor: QuantizedTensor) -> Array:
    return tensor.dequantize().astype(np.float64)


def exact_product(w: QuantizedTensor, a: QuantizedTensor) -> Array:
    """What `matmul` would give if it worked in float64."""
    return np.asarray(np.inner(_decoded(w), _decoded(a)))


def allowed_error(w: QuantizedTensor, a: QuantizedTensor) -> Array:
    """How far from the exact product a correct kernel may be."""
    return np.asarray(ROUNDING * np.inner(np.abs(_decoded(w)), np.abs(_decoded(a))))


def find_suspect(trace: Trace) -> Suspect:
    """The most telling step of a kernel whose result is known to be wrong."""
    mixes = dict(zip(trace, ingredients(trace), strict=True))

    def meetings(wanted: int) -> list[Step]:
        """The steps at which these ingredients first come together."""
        has = {step for step, mix in mixes.items() if mix & wanted == wanted}
        return [step for step in trace if step in has and has.isdisjoint(step.inputs)]

    products = meetings(WEIGHTS | ACTIVATIONS)
    suspects = itertools.chain(
        _unspecified(trace),
        _mispaired(trace, products),
        _misscaled(trace, meetings(WEIGHTS | ACTIVATIONS | SCALES)),
        _misread(trace, products),
        _left_out(trace),
    )
    return next(suspects, Suspect(trace[-1], None, "This is the last step that ran."))


def _unspecified(trace: Trace) -> Iterator[Suspect]:
    last = trace[-1]
    if (cause := getattr(last.result, "open_lanes", None)) is not None:
        for step in trace:
            if (step.name, step.source) == cause[1:] and step.result.unspecified.any():
                lane = int(step.result.unspecified.argmax())
                yield Suspect(step, lane, f"Lane {lane} is left unspecified here, and is used later.")


def _places(elements: Sequence[Element]) -> set[tuple[int, int | None]]:
    return {(element.block, element.index) for element in elements}


def _mispaired(trace: Trace, products: list[Step]) -> Iterator[Suspect]:
    for step in products:
        for lane in range(len(step.result.data)):
            feed = trace.feed(step, lane)
            if feed.past_end or _places(feed.weights) != _places(feed.activations):
                yield Suspect(step, lane, f"Lane {lane} mixes what does not match: {name_feed(trace, feed)}.")


def _misscaled(trace: Trace, scalings: list[Step]) -> Iterator[Suspect]:
    for step in scalings:
        for lane in range(len(step.result.data)):
            feed = trace.feed(step, lane)
            blocks = {element.block for element in feed.weights}
            scaled = {element.block for element in feed.weight_scales + feed.activation_scales}
            if blocks and scaled and blocks != scaled:
                sums, scales = counted("block", blocks), counted("block", scaled)
                yield Suspect(step, lane, f"In lane {lane}, products of {sums} meet scales of {scales}.")


def _levels(row: Row) -> Array:
    tensor = from_bytes(row.data.tobytes(), row.format, (len(row), 32))
    return tensor.codes().astype(int) - get_format(row.format).zero_code


def _misread(trace: Trace, products: list[Step]) -> Iterator[Suspect]:
    levels = [_levels(row) for row in trace.x]
    for step in products:
        for lane in range(len(step.result.data)):
            for operand, lanes in zip(step.operands, operand_lanes(step, lane), strict=True):
                for k in lanes:
                    feed = trace.feed(operand, k)
                    if len(feed.weights) == 1 and not (feed.activations or feed.weight_scales):
                        row, block, index = feed.weights[0]
                        if (held := operand.data[k].item()) != (level := levels[row][block, index]):
                            weight = name_elements("weight", feed.weights, trace.tile[0])
                            yield Suspect(
                                step, lane, f"Lane {lane} takes {weight} as {held}, not as {level}."
                            )


def _left_out(trace: Trace) -> Iterator[Suspect]:
    for place, output in enumerate(trace.outputs):
        feed, (x_row, y_row) = trace.feed(output), divmod(place, trace.tile[1])
        for noun, row, indices, reached, rows in (
            ("weight", x_row, range(32), feed.weights, trace.tile[0]),
            ("activation", y_row, range(32), feed.activations, trace.tile[1]),
            ("weight", x_row, [None], feed.weight_scales, trace.tile[0]),
            ("activation", y_row, [None], feed.activation_scales, trace.tile[1]),
        ):
            needed = {Element(row, block, index) for block in range(trace.blocks) for index in indices}
            if missing := name_elements(noun, sorted(needed - set(reached)), rows):
                yield Suspect(_maker(trace, output), None, f"The result never gets {missing}.")


def _maker(trace: Trace, output: Register) -> Step:
    return output.origin if output.origin in trace.steps else trace.steps[-1]  # type: ignore[return-value]
