"""The served scores are those of the lists that a user would have got."""

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.evaluation import served
from streamtemp.sample import DAY
from tests.streams import learned, planted


@pytest.mark.parametrize("model", ["blend", "retrofit", "recency"])
def test_they_are_what_asking_before_every_event_gives(model, monkeypatch):
    src, dst, time, _ = planted(nodes=700, events=1800, days=6)
    engine, gains = Engine("1d", model), {"": [], "new_": []}
    engine.push(src[:1500], dst[:1500], time[:1500])
    time[1500:] = time[1500] // DAY * DAY + 200 * np.arange(300)
    engine.advance(time[1500])
    for event in range(1500, 1800):
        is_new = not ((src[:event] == src[event]) & (dst[:event] == dst[event])).any()
        for task in ["", "new_"][: 1 + is_new]:
            top = [node for node, _ in engine.recommend(src[event], exclude_seen=bool(task), at=time[event])]
            gains[task].append(1 / np.log2(2 + top.index(dst[event])) if dst[event] in top else 0)
        engine.push(src[event], dst[event], time[event])
    monkeypatch.setattr(served.ServedScores, "_sample_size", lambda *_: 300)
    metrics = engine.flush()[0].metrics[model]
    for task, own in gains.items():
        assert metrics[f"served_{task}links"] == len(own)
        assert metrics[f"served_{task}hits"] == pytest.approx(np.mean(np.array(own) > 0), abs=0.004)
        assert metrics[f"served_{task}ndcg"] == pytest.approx(np.mean(own), abs=0.002) != 0


def test_the_live_rule_finds_the_rule_behind_a_log():
    """Visitors come once and click on an item, then on the next one. Only the second click can be foreseen."""
    visitor, first = np.arange(3000).repeat(2), np.random.default_rng(0).integers(100, size=3000).repeat(2)
    clicks = visitor, first + np.arange(6000) % 2, np.arange(6000) * 100
    metrics = (
        learned(*clicks, "popularity", bipartite=True)
        .metrics()
        .to_pandas()
        .query("window > 2 and served_links > 0")
    )
    assert set(metrics.model) == {"popularity"}
    assert 0.4 < metrics.rule_ndcg.mean() < 0.65 and metrics.served_ndcg.mean() < 0.1


def test_the_live_rule_leaves_out_what_was_seen_where_no_pair_repeats():
    """Forty viewers see the same sixty films in turn, each film once."""
    turn = np.arange(2400)
    metrics = learned(turn % 40, turn // 40, turn * 300, "recency", bipartite=True).metrics().to_pandas()
    later = metrics.query("window > 3 and served_links > 0")
    assert later.rule_ndcg.mean() > 0.9 and (later.rule_ndcg == later.rule_new_ndcg).all()


def test_coverage_is_the_share_of_the_destinations_that_were_served():
    items = np.append(np.arange(100), np.arange(2000) % 10)
    engine = learned(np.arange(2100), items, np.arange(2100) * 200, "popularity", bipartite=True)
    assert engine.status()["metrics"]["popularity"]["served_coverage"] == 0.1
