"""Q6_K's five revisions, replayed bugs and all, and what becomes of tiny and huge weights."""

from qlab.formats import QK_K
from qlab.guards.assertions import Assertion
from qlab.guards.pointers import ZERO_BLOCK, encode, fit_sub_blocks
from qlab.guards.replaying import Replay, replay
from qlab.guards.revisions import REVISIONS

__all__ = ["QK_K", "REVISIONS", "ZERO_BLOCK", "Assertion", "Replay", "encode", "fit_sub_blocks", "replay"]
