"""A model of one's own: those who have written to you lately are those you will write to.

It works from the command line too:

    cd examples && streamtemp replay LOG --model custom_model:Reply --set fade=0.9
"""

import numpy as np

from streamtemp import Engine, Model, Settings
from streamtemp.sample import drifting_communities


class ReplySettings(Settings):
    fade: float = 0.8


class Reply(Model):
    schema = ReplySettings

    def __init__(self, network, settings=None, name="reply"):
        super().__init__(network, settings, name)
        self.last_wrote = self.table("last_wrote", (), np.int64)  # Tables are saved with the state.

    def learn(self, snapshot, train=True):
        self.last_wrote.values[snapshot.src] = snapshot.number

    def score(self, src, dst):
        silence = self.network.windows - self.last_wrote.read(dst)
        return self.network.seen.holds(dst, src) + 0.5 * self.settings.fade**silence

    def candidates(self, src, k):
        pool = self.network.pool
        return pool[np.argsort(-self.score(np.full(len(pool), src, np.int32), pool))[:k]]


if __name__ == "__main__":
    engine = Engine(window="1d", model=Reply)
    for day in drifting_communities(events=20_000, days=20):
        engine.push(day.src, day.dst, day.time)
    for name, scores in engine.status()["metrics"].items():
        print(f"{name}: AUC {scores['auc']:.3f}")
