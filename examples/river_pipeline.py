"""Link prediction inside a River pipeline, judged by River's own progressive validation."""

import random

from river import compose, evaluate, metrics

from streamtemp.integrations.river import LinkClassifier
from streamtemp.sample import drifting_communities


def messages():
    """Each message that was sent, and one that was not."""
    chance = random.Random(0)
    for day in drifting_communities(nodes=200, events=2000, days=20):
        for sender, receiver, time in zip(day.src.tolist(), day.dst.tolist(), day.time.tolist(), strict=True):
            pair = [(receiver, True), (chance.randrange(200), False)]
            for to, sent in chance.sample(pair, 2):
                yield {"from": sender, "to": to, "time": time}, sent


pipeline = compose.Renamer({"from": "src", "to": "dst"}) | LinkClassifier(window="1d")
print(evaluate.progressive_val_score(messages(), pipeline, metrics.ROCAUC()))
