"""Where does a model stand against the published records?

    STREAMTEMP_DATA=DIR python benchmarks/scoreboards.py [ROW...] [--split validation] [--seeds 0,1] [--set NAME=VALUE]

Prints the table of docs/protocols.md. Each run has one thread, and its figure goes to stderr as it ends.
The baselines get the model's window and negatives. The records are test figures, so validation leaves them out.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from streamtemp.evaluation.protocols import ROLAND, TGB, UTG, DyGLib, Log
from streamtemp.evaluation.spread import format_spread, over_seeds
from streamtemp.models.registry import model_class
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

LOGS = {  # The file, how to read it, and whether it is bipartite.
    "UCI": ("CollegeMsg.txt.gz", {}, False),
    "Bitcoin-OTC": ("soc-sign-bitcoinotc.csv.gz", {"time": "4"}, False),
    "Enron": ("ml_enron.csv.gz", {}, False),
    "Wikipedia": ("wikipedia.csv.gz", {"src": "1", "dst": "2", "time": "3"}, True),
}
PROTOCOLS = {  # The title, the metric, its digits and scale, and how our negatives compare with the record's.
    ROLAND: ("ROLAND live update, MRR", "mrr", 3, 1, "redrawn"),
    UTG: ("UTG, MRR", "mrr", 3, 1, "redrawn"),
    DyGLib: ("DyGLib, AP", "ap", 2, 100, "same"),
    TGB: ("TGB, MRR", "mrr", 3, 1, "all 999"),
}
BASELINES = ("recency", "edgebank")


class Row(NamedTuple):
    protocol: type
    log: str
    window: str | None
    record: str
    live: bool = False


ROWS = {
    "roland-uci": Row(ROLAND, "UCI", None, "0.112 ROLAND"),
    "roland-otc": Row(ROLAND, "Bitcoin-OTC", None, "0.194 ROLAND"),
    "utg-uci": Row(UTG, "UCI", "7d", "0.356 NAT"),
    "dyglib-wikipedia": Row(DyGLib, "Wikipedia", "200events", "99.32 TPNet"),
    "dyglib-uci": Row(DyGLib, "UCI", "200events", "97.35 TPNet"),
    "dyglib-enron": Row(DyGLib, "Enron", "200events", "92.90 TPNet"),
    "tgb-wikipedia": Row(TGB, "Wikipedia", "20events", "0.827 TPNet"),
    "tgb-wikipedia-live": Row(TGB, "Wikipedia", "20events", "0.827 TPNet", live=True),
}


@cache
def prepared(row, split):
    file, how, bipartite = LOGS[row.log]
    log = Log.read(Replay([Path(os.environ["STREAMTEMP_DATA"]) / file], ReadOptions(**how)), bipartite)
    return row.protocol(log, row.window, split, **({"live": True} if row.live else {}))


def run(row, split, model, settings, seed):
    protocol, start = prepared(row, split), time.process_time()
    figures = protocol.run(model_class(model), settings, seed)
    shown = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
    seconds = time.process_time() - start
    print(f"{protocol.name} {row.log} {model} seed {seed}: {shown} ({seconds:.0f} s)", file=sys.stderr)
    return figures


def submit(pool, row, arguments):
    """The runs of each column. A baseline draws nothing, so only a protocol that redraws needs it more than once."""
    columns = [(arguments.model, dict(arguments.set), arguments.seeds)]
    columns += [(name, {}, arguments.seeds if row.protocol.redraws else [0]) for name in BASELINES]
    return [
        [pool.submit(run, row, arguments.split, model, settings, seed) for seed in seeds]
        for model, settings, seeds in columns
    ]


def line(row, columns, split):
    title, metric, digits, scale, negatives = PROTOCOLS[row.protocol]
    figures = [
        format_spread(over_seeds([run.result() for run in runs])[metric], digits, scale) for runs in columns
    ]
    window = row.window or "week"
    return [
        title.replace(",", " `--live`,") if row.live else title,
        row.log,
        row.record if split == "test" else "-",
        *figures,
        window,
        negatives,
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--model", default="blend")
    parser.add_argument("--set", action="append", default=[], type=lambda text: text.split("=", 1))
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--seeds", default="0,1,2,3,4", type=lambda text: list(map(int, text.split(","))))
    parser.add_argument("--window", help="instead of each row's own")
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"There is no row {unknown.pop()}. Choose from {', '.join(ROWS)}.")
    rows = [
        ROWS[name]._replace(window=arguments.window or ROWS[name].window) for name in arguments.rows or ROWS
    ]
    os.environ["STREAMTEMP_THREADS"] = "1"
    header = [
        "protocol",
        "data",
        "record",
        f"`{arguments.model}`",
        "`recency`",
        "`edgebank`",
        "window",
        "negatives",
    ]
    with ProcessPoolExecutor(arguments.processes) as pool:
        runs = [submit(pool, row, arguments) for row in rows]
        lines = [line(row, columns, arguments.split) for row, columns in zip(rows, runs, strict=True)]
    for cells in [header, ["---"] * len(header), *lines]:
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
