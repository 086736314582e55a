import numpy as np

from streamtemp import Engine
from streamtemp.engine import costs
from streamtemp.models.baselines import EdgeBank


def test_each_model_is_charged_its_own_time_and_state(monkeypatch):
    clock = [0]
    monkeypatch.setattr(costs, "perf_counter", lambda: clock[0])

    class Slow(EdgeBank):
        def learn(self, snapshot, train=True):
            clock[0] += 5

        def score(self, src, dst):
            clock[0] += 1
            return super().score(src, dst)

        def state(self):
            return {"inner": {"weights": np.zeros(100, np.float32)}, "steps": 3}

    engine = Engine("1", Slow)
    engine.push(["a", "b", "a", "a"], ["b", "c", "b", "c"], [0, 0, 1, 2])
    engine.flush()
    slow, edgebank, recency, _ = engine.costs().values()
    assert slow == {"learn_seconds": 15, "score_seconds": 2, "state_bytes": 400}
    assert edgebank == {"learn_seconds": 0, "score_seconds": 0, "state_bytes": 0}
    assert recency["state_bytes"] > 0
