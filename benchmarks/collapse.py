"""Do the vectors keep their skill on a long stream?

    STREAMTEMP_DATA=DIR python benchmarks/collapse.py [LOG...] [--model retrofit] [--set NAME=VALUE]

Gives the AUC of the model's score on each window's distinct pairs of known nodes, after the first 30% of
the windows. A negative has the same source, and the destination of another pair of the same window, so
popularity earns nothing. "new" keeps the cases where neither pair has been seen before, in either direction.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from streamtemp import Engine

DAY = 86_400
LOGS = {  # The file, its separator, the columns of source, destination and time, and the window.
    "collegemsg": ("CollegeMsg.txt.gz", " ", [0, 1, 2], DAY),
    "email-eu": ("email-Eu-core-temporal.txt.gz", " ", [0, 1, 2], 2 * DAY),
    "bitcoin-otc": ("soc-sign-bitcoinotc.csv.gz", ",", [0, 1, 3], 14 * DAY),
}
NEGATIVES = 5  # For each link.


def skill(log, model, settings):
    file, separator, columns, width = LOGS[log]
    events = pd.read_csv(Path(os.environ["STREAMTEMP_DATA"]) / file, sep=separator, header=None)[columns]
    events = events.set_axis(["src", "dst", "time"], axis=1).astype(int).sort_values("time", kind="stable")
    windows = list(events.groupby(events.time // width))
    engine, random = Engine(f"{width}s", model, settings=settings), np.random.default_rng(0)
    known, seen, cases, seconds = set(), set(), [], 0.0
    for number, (index, window) in enumerate(windows):
        links = set(zip(window.src.tolist(), window.dst.tolist(), strict=True))
        pairs = sorted(pair for pair in links if known.issuperset(pair))
        links |= {(dst, src) for src, dst in links}
        if number >= 0.3 * len(windows) and pairs:
            others = random.choice([dst for _, dst in pairs], NEGATIVES * len(pairs)).tolist()
            triples = [(*pair, other) for pair, other in zip(pairs * NEGATIVES, others, strict=True)]
            if triples := [(u, v, w) for u, v, w in triples if u != w and (u, w) not in links]:
                src, dst, other = zip(*triples, strict=True)
                new = [(u, v) not in seen and (u, w) not in seen for u, v, w in triples]
                cases.append(np.array([engine.score(src, dst), engine.score(src, other), new]))
        start = time.perf_counter()
        engine.push_table(window)
        engine.advance((index + 1) * width)
        seconds += time.perf_counter() - start
        seen |= links
        known.update(window.src, window.dst)
    positive, negative, new = np.concatenate(cases, axis=1)
    ranks = engine.metrics().to_pandas().effective_rank.dropna()
    return {
        "all": auc(positive, negative),
        "new": auc(positive[new > 0], negative[new > 0]),
        "late effective rank": ranks.tail(len(ranks) // 10).median(),
        "seconds": seconds,
    }


def auc(positive, negative):
    return roc_auc_score(np.arange(2 * len(positive)) < len(positive), np.concatenate([positive, negative]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*", metavar="LOG", help=", ".join(LOGS))
    parser.add_argument("--model", default="retrofit")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    arguments = parser.parse_args()
    chosen = dict(setting.split("=", 1) for setting in arguments.set)
    for name in arguments.logs or LOGS:
        figures = skill(name, arguments.model, chosen)
        print(f"{name:12}", "  ".join(f"{label} {value:.3f}" for label, value in figures.items()), flush=True)
