"""DTINE beside its rivals and beside counting, on the snapshots and samples of benchmarks/dtine.py.

STREAMTEMP_DATA=FOLDER STREAMTEMP_THREADS=1 python -m benchmarks.rivals [SET ...] [--rows blend,sdne] [--validation]
"""

import argparse
import time

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.dtine import SETS, aucs, learn, load, tasks
from benchmarks.rivals.rival import Rival
from streamtemp.models.registry import model_class

ROWS = {
    "static": "static",
    "sdne": "benchmarks.rivals.sdne:SDNE",
    "ae": "benchmarks.rivals.dyngraph2vec:AE",
    "aernn": "benchmarks.rivals.dyngraph2vec:AERNN",
    "evolvegcn-o": "benchmarks.rivals.evolvegcn:EvolveGCNO",
    "evolvegcn-h": "benchmarks.rivals.evolvegcn:EvolveGCNH",
    "ctgcn": "benchmarks.rivals.ctgcn:CTGCN",
    "tnodeembed": "benchmarks.rivals.tnodeembed:TNodeEmbed",
    **{name: name for name in ("dtine", "retrofit", "blend", "recency")},
}

# Chosen with the last snapshot left out. Most of the steps on the two large logs are what a minute or two allow.
_SPARSE = {"batch": 1024, "beta": 20, "lookback": 3}
_LARGE = {
    "sdne": {"steps": 300, "batch": 1024},
    "ae": {"steps": 1200, **_SPARSE},
    "aernn": {"steps": 1000, **_SPARSE},
    "evolvegcn-o": {"steps": 1000, "batch": 1024},
    "evolvegcn-h": {"steps": 600, "batch": 1024},
    "ctgcn": {"steps": 70, "history": 3},
    "tnodeembed": {"steps": 3000, "history": 3, "walks": 5, "length": 40},
}
CHOSEN = {
    "Email-EU": {
        "sdne": {"steps": 300, "history": 3, "weight_decay": 10},
        "ae": {"steps": 450, "wide": 500, "narrow": 300, "rate": 0.001},
        "aernn": {"steps": 800},
        "evolvegcn-o": {"steps": 1200},
        "evolvegcn-h": {"steps": 1200},
        "ctgcn": {"steps": 160},
        "tnodeembed": {"steps": 2500, "history": 3},
    },
    "Facebook": _LARGE,
    "Digg": {
        row: given | {"steps": 300 if row == "sdne" else given["steps"] // 2} for row, given in _LARGE.items()
    },
}


def measure(name, row, snapshots, seed, given):
    """The AUC of the model's own score on each task, that of its vectors' cosine on one, and the CPU time."""
    kind = model_class(ROWS[row])
    settings, rival = {"base": "node2vec"} if row == "static" else {}, issubclass(kind, Rival)
    if rival:
        settings = CHOSEN[name][row] | {"nodes": len(np.unique(np.concatenate(snapshots[:-1])[:, :2]))}
    settings = kind.schema.parse(settings | given)

    # Imports and compilation are no part of training.
    brief = settings.model_copy(update={"steps": 1}) if rival else settings
    learn(kind, brief, [events[:20] for events in snapshots[:3]], seed, once=rival)
    start = time.process_time()
    model = learn(kind, settings, snapshots[:-1], seed, once=rival)
    seconds = time.process_time() - start

    samples, figures = tasks(model.network, snapshots), {}
    for task, (pairs, linked) in samples.items():
        src, dst = pairs.astype(np.int32)  # A link's lower row comes first, which must tell a model nothing.
        figures[task] = f"{roc_auc_score(linked, model.score(src, dst) + model.score(dst, src)):.3f}"
    vectors, task = model.vectors(np.arange(model.network.nodes.size, dtype=np.int32)), "changed at t+1"
    cosine = "" if vectors is None else f"{aucs(vectors, {task: samples[task]})[task]:.3f}"
    return figures | {f"{task}, by cosine": cosine, "CPU seconds": f"{seconds:.1f}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"Any of {', '.join(SETS)}. All by default.")
    parser.add_argument("--rows", default=",".join(ROWS), help="Any of %(default)s.")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="For every row run.")
    parser.add_argument("--validation", action="store_true", help="Leave out the last snapshot altogether.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows, given = options.rows.split(","), dict(setting.partition("=")[::2] for setting in options.set)
    if unknown := (set(rows) - set(ROWS)) | (set(options.sets) - set(SETS)):
        parser.error(f"There is no row or set {', '.join(sorted(unknown))}.")

    for name in options.sets or SETS:
        snapshots = load(name, 12)[: -1 if options.validation else None]
        for place, row in enumerate(rows):
            figures = measure(name, row, snapshots, options.seed, given)
            if not place:
                print(f"\n| {name} | {' | '.join(figures)} |\n{'|---' * (len(figures) + 1)}|")
            print(f"| {row} | {' | '.join(figures.values())} |", flush=True)


if __name__ == "__main__":
    main()
