"""How good is the top ten at the moment of use, beside the live rule, and what does each of blend's signals add?

    STREAMTEMP_DATA=DIR python -m benchmarks.live [LOG...] [--variants blend,no-walks]

The figures are the engine's own served scores, once 30% of a log has been learned.
"""

import argparse
import os
from pathlib import Path

import numpy as np

from benchmarks.recommendations import DAY, LOGS, VARIANTS
from streamtemp import Engine
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

LOGS = LOGS | {
    "tafeng": ("tafeng.csv.gz", {}, 7 * DAY, True),
    "globo": ("globo.parquet", {}, DAY // 24, True),
}


def play(log, model, settings):
    file, how, width, bipartite = LOGS[log]
    engine = Engine(f"{width}s", model, settings=settings, bipartite=bipartite)
    with Replay([Path(os.environ["STREAMTEMP_DATA"]) / file], ReadOptions(**how)) as replay:
        while batch := replay.read():
            engine.feed(batch)
    engine.flush()
    windows = engine.metrics().to_pandas().query("model == @model")
    windows = windows[windows.events.cumsum() - windows.events >= 0.3 * windows.events.sum()].fillna(0)
    for task in ("", "new_"):
        lists = windows[f"served_{task}links"]
        ours, rule = (np.average(windows[f"{own}_{task}ndcg"], weights=lists) for own in ("served", "rule"))
        yield f"{task.strip('_') or 'all'} {ours:.3f} against {rule:.3f} on {lists.sum():,}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*", metavar="LOG", help=", ".join(LOGS))
    parser.add_argument("--variants", default="blend", help=", ".join(VARIANTS))
    arguments = parser.parse_args()
    for log in arguments.logs or LOGS:
        for variant in arguments.variants.split(","):
            print(f"{log:16} {variant:11}", "; ".join(play(log, *VARIANTS[variant])), flush=True)
