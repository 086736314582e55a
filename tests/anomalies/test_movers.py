"""Nodes whose contacts change."""

import numpy as np
import pytest

from streamtemp import Engine, InputError
from tests.streams import learned

DAY = 86_400
SWITCHERS = list(range(0, 240, 20))


def switching(seed=0, switchers=SWITCHERS):
    """Six communities. On day 12 some nodes switch; others fall idle, grow busy, or begin one long conversation."""
    random, size = np.random.default_rng(seed), 12_000
    time, src = np.sort(random.integers(20 * DAY, size=size)), random.integers(240, size=size)
    later = time >= 12 * DAY
    src = np.where(later & (src % 20 == 1), src + 1, src)
    community = (src // 40 + (later & np.isin(src, switchers))) % 6
    dst = np.where(
        random.random(size) < 0.9,
        community * 40 + random.integers(40, size=size),
        random.integers(240, size=size),
    )
    dst = np.where(later & (np.isin(dst, switchers) | (dst % 20 == 1)), dst + 3, dst)
    return src, np.where(later & (src == 5), 6, dst), time


@pytest.fixture(scope="module")
def engine():
    return learned(*switching(), "recency")


@pytest.mark.parametrize("options", [{}, {"undirected": True}, {"bipartite": True}])
def test_those_who_switched_community_lead_and_not_the_idle_or_the_busy(options):
    found = learned(*switching(1), "recency", **options).movers(side="src")
    assert sum(mover.node in SWITCHERS for mover in found) >= 9
    assert abs(np.median([mover.since for mover in found]) - 12 * DAY) < DAY
    assert found[0].side == ("src" if "bipartite" in options else None)


def test_where_nobody_switches_next_to_nobody_is_named():
    assert sum(len(learned(*switching(seed, []), "recency").movers()) for seed in range(4)) <= 4


def test_the_contacts_gained_and_lost_are_those_of_the_log(engine):
    src, dst, time = switching()
    for mover in engine.movers(3, since=12 * DAY):
        own = ((src == mover.node) | (dst == mover.node)) & (src != dst)
        before, after = (
            set((src + dst - mover.node)[own & side]) for side in (time < 12 * DAY, time >= 12 * DAY)
        )
        assert (mover.since, mover.gained_count, mover.lost_count) == (
            12 * DAY,
            len(after - before),
            len(before - after),
        )
        assert set(mover.gained) <= after - before and set(mover.lost) <= before - after
        assert len(mover.lost) == 10


def test_the_table_of_a_network_with_integer_users_and_text_items_has_both():
    src, dst, time = switching()
    found = learned(
        np.r_[src, dst],
        [f"item{node}" for node in np.r_[dst, src]],
        np.r_[time, time],
        "recency",
        bipartite=True,
        lateness="30d",
    ).movers(30)
    assert {(mover.side, type(mover.node)) for mover in found} == {("src", int), ("dst", str)}
    assert found.to_arrow()["node"].to_pylist() == [str(mover.node) for mover in found]


def test_an_empty_or_tiny_log_or_a_time_outside_it_has_no_movers(engine):
    assert Engine(model="recency").movers() == learned([1], [2], [0], "recency").movers() == []
    assert learned([1, 1, 2], [2, 3, 3], [5, 5, 5], "recency").movers() == []
    assert engine.movers(since=0) == engine.movers(since=99 * DAY) == engine.movers(0) == []
    with pytest.raises(InputError):
        engine.movers(since="soon")
