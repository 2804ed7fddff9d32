"""`replay`: run a past Q6_K quantizer, or your own loop, and keep a record of its walk."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qlab.errors import QlabError, look_up, whole_number
from qlab.floats import Floats
from qlab.formats import QK_K, QuantizedTensor, as_weights
from qlab.formats.catalogue import Q6_K
from qlab.formats.checks import as_real_array, check_row_length
from qlab.guards.assertions import Assertion
from qlab.guards.pointers import ENCODE, MOVE, READ, WRITE, InputPointer, OutputPointer, Walk
from qlab.guards.revisions import REVISIONS, Loop, Revision

MOST_WEIGHTS = 2**28  # the tensor of the first bug report had 213 million
Table = np.recarray[Any, np.dtype[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """What a release build made of some weights, and how."""

    name: str
    own_loop: Loop | None  # None for a past revision
    chunk: int  # super-blocks per call
    tensor: QuantizedTensor
    assertion: Assertion | None  # the first place where a debug build would have aborted
    events: Table  # in order: .action, its .line, .where (a weight; for a write, a block), .aborts
    live: NDArray[np.bool_]  # which input super-blocks hold a weight that is not zero

    @property
    def loop(self) -> Loop:
        return self.own_loop or REVISIONS[self.name].loop

    @cached_property
    def steps(self) -> Table:
        """One for each super-block written, in order.

        .output is its number, and .input the weight at which x last read (-1 if it never did).
        .guarded says that it was not encoded, .moved that x then went on, and .aborts that a debug
        build would have aborted on the way.
        """
        action, where = self.events.action, self.events.where
        reads, writes = action == READ, action == WRITE
        turn = np.cumsum(reads)  # each read begins a turn of the loop

        def in_same_turn(happened: NDArray[np.bool_]) -> NDArray[np.bool_]:
            return np.isin(turn[writes], turn[happened], kind="table")

        columns = {
            "output": where[writes],
            "input": np.append(-1, where[reads])[turn[writes]],
            "guarded": ~in_same_turn(action == ENCODE),
            "moved": in_same_turn(action == MOVE),
            "aborts": in_same_turn(self.events.aborts != 0),
        }
        return np.rec.fromarrays(columns.values(), [(name, each.dtype) for name, each in columns.items()])

    @cached_property
    def lost(self) -> NDArray[np.bool_]:
        """For each super-block, flattened: it had weights, and its output was not made from them."""
        own = np.zeros(len(self.live), bool)
        own[self.steps.output] = self.steps.input == self.steps.output * QK_K
        return self.live & ~own

    def __repr__(self) -> str:
        verdict = "a debug build aborts" if self.assertion else "no assertion fails"
        return f"{self.name}: {self.lost.sum():,} of {self.live.sum():,} live super-blocks lost; {verdict}"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from qlab.views.replay import draw_replay

        return draw_replay(self).bundle()


def replay(x: object, revision: str | Loop, *, chunk: int | None = None) -> Replay:
    """Quantize to Q6_K as a release build of that revision did, garbage included.

    `revision` may be your own `loop(x, y, nb)`, which gets the stages of PR #3010 as merged.
    `chunk` counts super-blocks per call: 64 imitates two or more threads, and left out there is one call.
    """
    name, (format, loop, two_sided) = _revision(revision)
    array = as_real_array(x)
    check_row_length(array.shape[-1], Q6_K)
    if array.size > MOST_WEIGHTS:
        raise QlabError(f"A replay takes up to {MOST_WEIGHTS:,} weights; got {array.size:,}. Pass some rows.")
    weights: Floats = as_weights(array).reshape(-1)
    weights.flags.writeable = False
    count = len(weights) // QK_K
    chunk = max(count, 1) if chunk is None else whole_number("chunk", chunk)

    walk = Walk(weights, format, two_sided)
    for first in range(0, count, chunk):
        nb = min(chunk, count - first)
        loop(InputPointer(walk, first * QK_K), OutputPointer(walk, first, nb), nb)

    blocks = walk.output.view(Q6_K.dtype).reshape(*array.shape[:-1], array.shape[-1] // QK_K)
    events = np.rec.array(
        np.array(walk.events).view([(f, "i") for f in ("action", "line", "where", "aborts")])
    )
    live = np.asarray(weights.reshape(-1, QK_K).any(axis=1))
    own_loop = loop if callable(revision) else None
    return Replay(name, own_loop, chunk, QuantizedTensor("Q6_K", blocks), walk.assertion, events, live)


def _revision(revision: str | Loop) -> tuple[str, Revision]:
    if not callable(revision):
        known = look_up("revision", revision, REVISIONS)
        return revision.strip().lower(), known
    try:
        inspect.signature(revision).bind("x", "y", "nb")
    except TypeError:
        raise QlabError(
            "A loop takes three arguments: the input x, the output y, and the count nb."
        ) from None
    return getattr(revision, "__name__", "your loop"), REVISIONS["tiny_guard"]._replace(loop=revision)
