"""The real logs of the races, and the generated ones."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from streamtemp import Engine
from streamtemp.sample import DAY, drifting_communities


class Log(NamedTuple):
    """Events in time order: text `src` and `dst`, their numbers `row` and `column`, and `time` in seconds."""

    name: str
    events: pd.DataFrame
    window: int
    bipartite: bool

    @property
    def shape(self):
        sizes = self.events.row.max() + 1, self.events.column.max() + 1
        return sizes if self.bipartite else (max(sizes),) * 2

    def windows(self):
        """Each window's events, and its end."""
        groups = self.events.groupby(self.events.time // self.window)
        return [(events, int(index + 1) * self.window) for index, events in groups]

    def engine(self, model):
        """A new engine, after another has loaded the kernels."""
        trial, engine = (Engine(f"{self.window}s", model, bipartite=self.bipartite) for _ in range(2))
        trial.push_table(self.events[:20_000])
        trial.flush()
        trial.recommend_many(self.events.src[:2], exclude_seen=True)
        return engine


def facebook_wall(small):
    path = Path(os.environ["STREAMTEMP_DATA"], "facebook-wosn-wall.txt.gz")
    events = pd.read_csv(
        path, comment="%", names=["src", "dst", "weight", "time"], dtype={"src": str, "dst": str}
    )
    events = _in_order(events[events.src != events.dst], small)
    numbers = pd.factorize(events[["src", "dst"]].to_numpy().ravel())[0]
    return Log("facebook-wall", events.assign(row=numbers[::2], column=numbers[1::2]), 14 * DAY, False)


def completejourney(small):
    path = Path(os.environ["STREAMTEMP_DATA"], "completejourney.csv.gz")
    events = pd.read_csv(path, header=0, names=["src", "dst", "time"], dtype=str)
    events = _in_order(events.assign(time=events.time.to_numpy("datetime64[s]").astype(np.int64)), small)
    events = events.assign(row=pd.factorize(events.src)[0], column=pd.factorize(events.dst)[0])
    return Log("completejourney", events, 7 * DAY, True)


def _in_order(events, small):
    events = events.sort_values("time", kind="stable", ignore_index=True)
    return events[: len(events) // 10] if small else events


def sampled(windows, stride):
    """Evenly spaced windows on which to time a peer that refits from nothing, and how many each stands for."""
    count = -(-len(windows) // stride)
    return {int((i + 0.5) * len(windows) / count) for i in range(count)}, len(windows) / count


def generated(events, nodes, days=100, communities=None):
    """Days of a stream with skewed degrees and drifting communities, by default of 5,000 nodes each."""
    return drifting_communities(nodes, events, days, communities or max(nodes // 5000, 6))


def learn(engine, day):
    engine.push(day.src, day.dst, day.time)
    return engine.advance((int(day.time[0]) // DAY + 1) * DAY)
