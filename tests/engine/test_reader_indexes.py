import pytest

from streamtemp import Engine
from streamtemp.engine import reader_indexes
from streamtemp.graph.ids import IdMap
from streamtemp.graph.recent import RecentEvents
from tests.store.failures import bits
from tests.streams import outcome, planted


@pytest.mark.parametrize("model", ["recency", "blend"])
def test_a_reader_takes_a_replays_indexes_and_answers_as_if_it_had_built_them(tmp_path, monkeypatch, model):
    monkeypatch.setattr(reader_indexes, "_LEAST", 0)
    src, dst, time, _ = planted()
    with Engine("1d", model, bipartite=True, state=tmp_path) as engine:
        engine.catalog.update({"id": [5, 900], "aisle": ["tea", "tea"]})
        engine.push(src, dst, time), engine.retract(src[0], dst[0]), engine.recommend(1)
        engine.finish()
    with monkeypatch.context() as patch:
        patch.setattr(RecentEvents, "append", None), patch.setattr(IdMap, "_refill", None)
        mapped = Engine.open(tmp_path, read_only=True)
    monkeypatch.setattr(reader_indexes, "_code", lambda: 0)
    built = Engine.open(tmp_path, read_only=True)
    assert outcome(mapped) == outcome(built) == outcome(engine) and bits(mapped) == bits(built)
    assert mapped.rank(1, [900, 5]) == built.rank(1, [900, 5])
