"""A shop's loop: recommend to each day's visitors, learn what they did, and commit with the feed's position.

Run it twice with one directory, and the second run has nothing left to learn:

    python examples/online_recommender.py run/online
"""

import sys

from streamtemp import Engine
from streamtemp.sample import DAY, drifting_communities

if len(sys.argv) != 2:
    sys.exit(__doc__)

in_stock = [item for item in range(600) if item % 10]

with Engine(window="1d", bipartite=True, state=sys.argv[1]) as engine:
    for number, day in enumerate(drifting_communities(events=20_000, days=20), 1):
        if number <= (engine.position or 0):
            continue
        offers = engine.recommend_many(day.src, k=10, allow=in_stock)
        hits = sum(item in dict(offer) for item, offer in zip(day.dst, offers, strict=True))
        print(f"day {number}: {hits / len(offers):.0%} of purchases had been offered")

        engine.push(day.src, day.dst, day.time)
        engine.advance((day.time[0] // DAY + 1) * DAY)
        engine.checkpoint(position=number)

    novelties = [item for item, _ in engine.recommend(7, k=3, exclude_seen=True, allow=in_stock)]
    for item, reason in zip(novelties, engine.explain(7, novelties), strict=True):
        print(f"new for customer 7: item {item}, {reason}")
