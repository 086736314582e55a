"""Hints for an unknown id that is probably a known one, given in another form or at the wrong end."""

import logging

import pyarrow as pa

from streamtemp.engine.learner import Learner
from streamtemp.graph.nodes import DST, SRC
from streamtemp.numeric.jit import Array

_log = logging.getLogger(__name__)
_SAMPLE = 100  # Newcomers are common, so after this many misses only one in as many is looked into.
_WIDEST = 20  # Digits to which an id may have been padded with zeros.
_ROLES = {SRC: "source", DST: "destination"}


class IdHints:
    """Warns once of each kind of slip, at each end."""

    def __init__(self) -> None:
        self._misses, self._warned = 0, set[tuple[int, bool]]()

    def note(self, learner: Learner, ids: pa.Array, rows: Array, end: int) -> None:
        """Look into the first of some ids that has no row. Call it with the learner's lock held."""
        if (node := ids[int(rows.argmin())].as_py()) in ("", -(2**63), 2**64 - 1):  # These stand for None.
            return
        self._misses += 1
        if self._misses > _SAMPLE and self._misses % _SAMPLE:
            return
        own, other = pa.array([node], ids.type), SRC + DST - end
        if known := respelling(learner, node, [end]):
            hint = f"{known!r} is. Ids must match exactly."
        elif learner.network.bipartite and learner.observer.find(own, other)[0] >= 0:
            hint = f"it is a known {_ROLES[other]}."
        else:
            return
        if (slip := (end, known is None)) not in self._warned:
            learner.observer.catch_up()
            if learner.observer.find(own, end)[0] < 0:  # Or else only the model does not know it yet.
                self._warned.add(slip)
                _log.warning("%r is not a known %s, but %s", node, _ROLES[end], hint)


def respelling(learner: Learner, node: str | int, ends: list[int]) -> str | None:
    """A known id that differs from this one only in leading zeros, a trailing ".0" or case."""
    if not isinstance(node, str):
        return None
    forms = [node.lower(), node.upper(), node.title(), node.capitalize()]
    if node.isdecimal():
        digits = node.lstrip("0") or "0"
        forms = [f"{digits}.0", *(digits.zfill(width) for width in range(len(digits), _WIDEST + 1))]
    others = pa.array([form for form in forms if form != node], pa.string())
    for end in ends if len(others) else ():
        if (found := learner.observer.find(others, end) >= 0).any():
            return str(others[int(found.argmax())])
    return None
