"""A live log's lines, and a way to tell what a state directory made of them."""

import random
from itertools import count, islice

from streamtemp import Engine
from streamtemp.store.manifest import generations
from tests.streams import outcome

HEADER = "src,dst,time\n"
START = 1_699_999_200  # On the hour.


def traffic(lines=None, rough=False):
    """360 events an hour among slowly changing nodes. If rough, with stragglers, wild times and bad rows."""
    draw = random.Random(0)

    def line(number):
        src, time = number // 40 + draw.randrange(50), START + 10 * number
        dst, chance = src + 3 * draw.randrange(1, 6), draw.random() if rough and number > 50 else 1
        if chance < 0.025:
            dst, time = draw.choice(
                [(src, time), (dst, "soon"), (dst, time - 5000), (dst, time + 10**7 * src)]
            )
        return f"n{src},n{dst},{time}\n"

    return islice(map(line, count()), lines)


def committed(state):
    """The counts of events in the last checkpoint."""
    return Engine.open(state, read_only=True).status()["events"] if generations(state) else {"read": 0}


def result(state):
    """All that a user can see of a state, but for the names of the files in which rejected rows stood."""
    seen = outcome(Engine.open(state, read_only=True))
    return seen | {"rejects": sorted((reject["text"], reject["reason"]) for reject in seen["rejects"])}
