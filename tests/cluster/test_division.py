from types import SimpleNamespace

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.cluster.division import central, divided, united
from streamtemp.graph.nodes import Nodes
from streamtemp.numeric.dense import BLOCK
from streamtemp.numeric.parts import Parts, Share
from streamtemp.store.arrow_files import copied
from tests.streams import outcome, planted


@pytest.mark.parametrize("size", [0, 1, BLOCK, 3 * BLOCK + 5, 7 * BLOCK - 1])
@pytest.mark.parametrize("shards", [1, 2, 3, 5])
def test_every_row_has_one_place_in_one_share(size, shards):
    rows, shares = np.arange(size), [Share(shard, shards) for shard in range(shards)]
    owned = [share.rows(np.arange(share.size(size))) for share in shares]
    blocks = Parts.in_order([[own[i : i + BLOCK] for i in range(0, len(own), BLOCK)] for own in owned])
    assert np.array_equal(np.concatenate([rows[:0], *blocks]), rows)
    for share, own in zip(shares, owned, strict=True):
        assert np.array_equal(np.flatnonzero(share.holds(rows)), own)
        assert np.array_equal(share.places(own), np.arange(len(own)))


def test_a_state_dealt_out_again_and_again_learns_on_as_before():
    src, dst, time, _ = planted(nodes=20_000, events=40_000, days=8)
    engine, other = (
        Engine("1d", "retrofit", bipartite=True, settings={"dim": 8, "refit": 0.6}) for _ in range(2)
    )
    engine.push(src[:31_000], dst[:31_000], time[:31_000])
    saved = engine.__getstate__()
    assert len(saved["state"]["models"]["retrofit"]["memory"]["links"]["src"]), (
        "Some links should be waiting."
    )
    pieces, network = [saved["state"]], other._learner.network
    for shards in (3, 3, 11, 2):  # Of eleven, some get nothing.
        pieces = [divided(pieces, Share(shard, shards), network.part_kinds) for shard in range(shards)]
    client = SimpleNamespace(nodes=Nodes(bipartite=True), part_kinds=network.part_kinds)
    other.__setstate__(saved | {"state": united(central(copied(saved["state"]), client), pieces, network)})
    for each in (engine, other):
        each.push(src[31_000:], dst[31_000:], time[31_000:])
        each.flush()
    assert outcome(other) == outcome(engine)
