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
    operand_lanes,
)
from qlab.simd import Element, Feed, Row, Step, Trace
from qlab.simd.loops import Array

# Of the sum of the products' magnitudes: far above float32's errors, far below a lost product.
ROUNDING = 1e-5

Meeting = tuple[Step, list[int]]
Input = tuple[float, Feed]  # a lane's value, and what fed it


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
    mixes = ingredients(trace)
    products = _meetings(trace, mixes, {WEIGHTS, ACTIVATIONS})
    scalings = _meetings(trace, mixes, {WEIGHTS | ACTIVATIONS, SCALES})
    suspects = itertools.chain(
        _unspecified(trace),
        _mispaired(trace, products),
        _misscaled(trace, scalings),
        _misread(trace, products),
        _left_out(trace),
    )
    return next(suspects, Suspect(trace[-1], None, "This is the last step that ran."))


def _meetings(trace: Trace, mixes: list[int], wanted: set[int]) -> list[Meeting]:
    """The steps that bring these two kinds of operand together, each with the places of those operands."""
    meetings = []
    for step in trace:
        kinds = [mixes[origin.index] if origin and origin.runtime else 0 for origin in step.inputs]
        if wanted <= set(kinds):
            meetings.append((step, [place for place, kind in enumerate(kinds) if kind in wanted]))
    return meetings


def _lanes_met(trace: Trace, meetings: list[Meeting]) -> Iterator[tuple[Step, int, list[Input]]]:
    """Each lane of each meeting, with the operands' lanes that meet in it."""
    for step, places in meetings:
        for lane in range(len(step.result.data)):
            lanes = operand_lanes(step, lane)
            inputs = [(step.operands[place], k) for place in places for k in lanes[place]]
            yield step, lane, [(operand.data[k].item(), trace.feed(operand, k)) for operand, k in inputs]


def _unspecified(trace: Trace) -> Iterator[Suspect]:
    last = trace[-1]
    if (cause := getattr(last.result, "open_lanes", None)) is not None:
        for step in trace:
            if (step.name, step.source) == cause[1:] and step.result.unspecified.any():
                lane = int(step.result.unspecified.argmax())
                yield Suspect(step, lane, f"Lane {lane} is left unspecified here, and is used later.")


def _places(elements: Sequence[Element]) -> set[tuple[int, int | None]]:
    return {(element.block, element.index) for element in elements}


def _mispaired(trace: Trace, products: list[Meeting]) -> Iterator[Suspect]:
    for step, lane, inputs in _lanes_met(trace, products):
        reached = trace.feed(step, lane)  # less than the inputs, where one meets an inactive lane's zero
        weights = sorted({each for _, feed in inputs for each in feed.weights} & set(reached.weights))
        met = sorted({each for _, feed in inputs for each in feed.activations} & set(reached.activations))
        if reached.past_end:
            yield Suspect(step, lane, f"Lane {lane} multiplies bytes from past the end of the row.")
        elif _places(weights) != _places(met):
            left = name_elements("weight", weights, trace.tile[0]) or "values that hold no weight"
            right = name_elements("activation", met, trace.tile[1]) or "values that hold no activation"
            scale = ", and takes a scale's bytes for codes" * any(
                feed.weight_scales + feed.activation_scales for _, feed in inputs
            )
            yield Suspect(step, lane, f"Lane {lane} multiplies {left} by {right}{scale}.")


def _misscaled(trace: Trace, scalings: list[Meeting]) -> Iterator[Suspect]:
    for step, lane, inputs in _lanes_met(trace, scalings):
        blocks = {each.block for _, feed in inputs for each in feed.weights}
        scaled = {each.block for _, feed in inputs for each in feed.weight_scales + feed.activation_scales}
        if blocks and scaled and blocks != scaled:
            sums, scales = counted("block", blocks), counted("block", scaled)
            yield Suspect(step, lane, f"In lane {lane}, products of {sums} meet scales of {scales}.")


def _levels(row: Row) -> Array:
    tensor = from_bytes(row.data.tobytes(), row.format, (len(row), 32))
    return np.asarray(tensor.codes().astype(int) - get_format(row.format).zero_code)


def _misread(trace: Trace, products: list[Meeting]) -> Iterator[Suspect]:
    levels = [_levels(row) for row in trace.x]
    for step, lane, inputs in _lanes_met(trace, products):
        for held, feed in inputs:
            if len(feed.weights) == 1:
                row, block, index = feed.weights[0]
                if held != (level := levels[row][block, index]):
                    weight = name_elements("weight", feed.weights, trace.tile[0])
                    yield Suspect(
                        step, lane, f"Lane {lane} takes {weight} as {held}, but its level is {level}."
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
                yield Suspect(output.origin or trace[-1], None, f"The result never gets {missing}.")
