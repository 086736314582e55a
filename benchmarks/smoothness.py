"""Table 2 and Figure 3 of Saha et al. (2018), with our models beside the paper's figures.

STREAMTEMP_DATA=FOLDER python -m benchmarks.smoothness [SET ...]
"""

import hashlib
import os
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from streamtemp.embedders import embedder_class
from streamtemp.embedders.embedder import Embedder
from streamtemp.evaluation.smoothness import Task, cut, hadamard, snapshots_of
from streamtemp.models.embedding import factorisation
from streamtemp.models.embedding.alignment import embed_next
from streamtemp.models.embedding.retrofit import retrofit
from streamtemp.models.embedding.transition import Heterogeneous, Homogeneous
from streamtemp.numeric.csr import Graph

# The file, and into how many snapshots it is cut unless it comes cut.
SETS = {
    "DBLP2": ("dblp2.csv", None),
    "NIPS": ("nips.csv", None),
    "Facebook2": ("facebook2.csv", None),
    "CollegeMsg": ("CollegeMsg.txt.gz", 10),
    "Email-EU": ("email-Eu-core-temporal.txt.gz", 30),
    "Facebook": ("facebook_friendships.txt.gz", 5),
}
# The paper's AUC, AUPRC and NDCG@50 for BCGD, RET, HomoLT and HeterLT.
PAPER = {
    "DBLP2": "0.793 0.802 0.869 | 0.836 0.857 0.932 | 0.742 0.769 0.850 | 0.741 0.780 0.866",
    "NIPS": "0.516 0.546 0.612 | 0.543 0.554 0.599 | 0.563 0.612 0.795 | 0.558 0.621 0.807",
    "Facebook2": "0.754 0.719 0.796 | 0.820 0.814 0.952 | 0.725 0.714 0.842 | 0.779 0.779 0.920",
    "CollegeMsg": "0.666 0.669 0.727 | 0.629 0.643 0.838 | 0.746 0.779 0.957 | 0.752 0.791 0.969",
    "Email-EU": "0.622 0.595 0.615 | 0.905 0.901 0.973 | 0.879 0.869 0.971 | 0.921 0.928 0.992",
    "Facebook": "0.643 0.658 0.369 | 0.859 0.859 0.982 | 0.606 0.614 0.711 | 0.626 0.698 0.982",
}
FIGURE_3 = "DBLP2", "CollegeMsg", "Facebook2"
PLAIN = [(name, {}) for name in ("deepwalk", "node2vec", "line", "pca", "tsvd", "lle", "isomap")]
TUNED = [
    *(("deepwalk", {"window": window}) for window in (8, 12, 15)),
    *(("node2vec", {"p": p, "q": q, "length": 40}) for p in (0.1, 0.5) for q in (0.1, 0.5)),
    *(("line", {"order": "second", "samples": samples}) for samples in (100, 400)),
]
LARGE = [("deepwalk", {}), ("line", {"samples": 25}), ("tsvd", {})]
CACHE = Path(tempfile.gettempdir(), f"streamtemp-smoothness-{os.getuid()}")


class Cached(Embedder):
    """Another base, whose results are kept on disk because most of the models searched share them."""

    method: str
    settings: dict

    def fit(self, graph, start=None, seed=0):
        start = start if start is not None and start.any() else None
        digest = hashlib.blake2b(repr(self).encode(), digest_size=7)
        for array in graph if start is None else (*graph, start):
            digest.update(array.tobytes())
        path = CACHE / f"{digest.hexdigest()}.npy"
        if not path.exists():
            base = embedder_class(self.method)(dim=self.dim, **self.settings)
            np.save(draft := path.with_name(f"{os.getpid()}.npy"), base.fit(graph, start, int(path.stem, 16)))
            draft.replace(path)
        return np.load(path)


def load(name):
    file, count = SETS[name]
    path = Path(os.environ["STREAMTEMP_DATA"], file)
    if count is None:
        src, dst, period = pd.read_csv(path).to_numpy().T
        return Task(max(src.max(), dst.max()), snapshots_of(src - 1, dst - 1, period))
    events = pd.read_csv(path, sep=" ", header=None, comment="%").to_numpy()
    ids, ends = np.unique(events[:, :2], return_inverse=True)
    return Task(len(ids), snapshots_of(*ends.T, cut(events[:, -1], count)))


def windows(task):
    """Each known snapshot's nodes, in the order in which they first appeared, and its graph."""
    arrivals = pd.Index(pd.unique(np.concatenate([pairs.T.ravel() for pairs in task.history])))
    for pairs in task.history:
        rows, ends = np.unique(arrivals.get_indexer(pairs.T.ravel()), return_inverse=True)
        yield arrivals.to_numpy()[rows], Graph.from_edges(len(rows), *ends.reshape(2, -1))


def bcgd(task, smoothness, dim):
    z = np.zeros((task.nodes, dim), np.float32)
    for seed, (nodes, graph) in enumerate(windows(task)):
        prior, z[nodes] = z[nodes], 0
        rows, known = factorisation.restart(graph, prior, seed), z.any(axis=1).sum() + len(nodes)
        factorisation.descend(graph, rows, prior, z.T.astype(float) @ z, known, smoothness, 300)
        z[nodes] = rows
    yield "BCGD", f"λ {smoothness}", z


def retrofitted(task, base, dim):
    """The paper's equation 2, with 20 Jacobi sweeps, from an embedding of the first snapshot."""
    (first, graph), *later = windows(task)
    start = np.zeros((task.nodes, dim), np.float32)
    start[first] = Cached(method=base[0], settings=base[1], dim=dim).fit(graph)
    for alpha in 0.1, 1, 10:
        vectors = start.copy()
        for nodes, links in later:
            vectors[nodes] = retrofit(links, vectors[nodes], np.full(len(nodes), alpha), sweeps=20)
        yield "RET", f"{label(base)}, α {alpha}", vectors
        yield "RET", f"{label(base)}, α {alpha}, unit rows", normalize(vectors)


def transformed(task, base, streaming, dim):
    """Both LT models and their controls, as published or with the streaming defaults."""
    embedder, ridge = Cached(method=base[0], settings=base[1], dim=dim), float(streaming)
    vectors, steps = np.zeros((task.nodes, dim), np.float32), []
    for nodes, graph in windows(task):
        last = vectors[nodes]
        vectors *= streaming
        vectors[nodes] = embed_next(embedder, graph, last, 0, warm=streaming, unit=streaming, align=streaming)
        if last.any():
            steps.append((last.T.astype(float) @ last, last.T.astype(float) @ vectors[nodes]))

    def forecast(estimator):
        sums = estimator.empty(dim)
        for step, grams in enumerate(steps, 1):
            sums = estimator.after(sums, step, *grams)
        return vectors @ estimator.matrix(sums, len(steps))

    mode = ", streaming" if streaming else ""
    yield f"HomoLT{mode}", label(base), forecast(Homogeneous(ridge))
    for smoothing in "avg", "linear", "exp", "wct":
        estimator = Heterogeneous(ridge, smoothing, theta=0.3, normalise=streaming)
        yield f"HeterLT{mode}", f"{label(base)}, {smoothing}", forecast(estimator)
    yield f"W = I{mode}", label(base), vectors
    if not streaming:
        yield "random W", label(base), vectors @ np.random.default_rng(0).normal(size=(dim, dim))


def label(base):
    return " ".join([base[0], *(f"{name}={value}" for name, value in base[1].items())])


def search(name, task):
    """For each row of the table, the run and the choice within it that validate best."""
    large = name == "Facebook"
    published, streaming = (LARGE, LARGE[1:2]) if large else (PLAIN + TUNED, PLAIN)
    runs = [
        *(partial(bcgd, task, smoothness) for smoothness in ([1] if large else [0.01, 1, 10])),
        *(partial(retrofitted, task, base) for base in published),
        *(partial(transformed, task, base, False) for base in published),
        *(partial(transformed, task, base, True) for base in streaming),
    ]
    best = defaultdict(lambda: (-1,))
    for run in runs:
        for row, choice, vectors in run(64):
            if (auc := task.validate(hadamard(vectors))) > best[row][0]:
                best[row] = auc, run, choice, vectors
    return {row: found[1:] for row, found in best.items()}


def print_line(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_table(name, task, chosen):
    paper = dict(zip(("BCGD", "RET", "HomoLT", "HeterLT"), PAPER[name].split(" | "), strict=True))
    scorers = {row: (choice, hadamard(vectors)) for row, (_, choice, vectors) in chosen.items()}
    scorers |= {"degree product": ("", task.degree_product), "past count": ("", task.past_count)}
    print(f"\n### {name}\n")
    print_line("model", "chosen", "AUC", "AUPRC", "NDCG@50", "paper's AUC, AUPRC, NDCG@50")
    print_line(*["---"] * 6)
    for row, (choice, scorer) in scorers.items():
        draws = np.array(task.test(scorer))
        auc, auprc, ndcg = (f"{mean:.3f}" for mean in draws.mean(axis=0))
        print_line(
            row,
            choice,
            f"{auc} ± {draws[:, 0].std():.3f}",
            auprc,
            ndcg,
            paper.get(row, "").replace(" ", ", "),
        )


def print_dimensions(name, task, chosen):
    print(f"\n### {name}: NDCG@50 and AUC by dimension\n")
    print_line("model", "32", "64", "128")
    print_line(*["---"] * 4)
    for row in "BCGD", "RET", "HomoLT", "HeterLT":
        run, choice, _ = chosen[row]
        found = [
            next(vectors for *which, vectors in run(dim) if which == [row, choice]) for dim in (32, 64, 128)
        ]
        means = [np.mean(task.test(hadamard(vectors)), axis=0) for vectors in found]
        print_line(row, *(f"{ndcg:.3f}, {auc:.3f}" for auc, _, ndcg in means))


def main(names):
    if not set(names) <= set(SETS) or "STREAMTEMP_DATA" not in os.environ:
        sys.exit(f"{__doc__}\nThe sets are {', '.join(SETS)}.")
    CACHE.mkdir(mode=0o700, exist_ok=True)
    for name in names:
        task = load(name)
        chosen = search(name, task)
        print_table(name, task, chosen)
        if name in FIGURE_3:
            print_dimensions(name, task, chosen)


if __name__ == "__main__":
    main(sys.argv[1:] or SETS)
