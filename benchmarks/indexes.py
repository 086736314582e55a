"""Our nearest-vector index against faiss and usearch, at equal recall, with updates and filters. One thread.

    STREAMTEMP_THREADS=1 python -m benchmarks.indexes [--nodes 1000000] [--communities 200] [--rivals ivf,hnsw,usearch]

The vectors are `retrofit`'s. An index is built, then brought up to date with one more window of events, and then asked
for the nearest ten. Each rival's effort is doubled until it has our recall, or 0.99. "same" is the share of its answers
that stay the same after a restart, which builds the index anew from the vectors.
"""

import argparse
import time

import faiss
import numpy as np
import usearch.index
from sklearn.preprocessing import normalize

from benchmarks.race.logs import generated, learn
from streamtemp import Engine
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.index import Index

K, QUERIES, ALLOWED = 10, 200, 0.1


class Ours:
    efforts = (None,)

    def __init__(self, vectors):
        self.index, self.versions = Index(), np.ones(len(vectors), np.int32)
        self.pool = np.arange(len(vectors), dtype=np.int32)
        self.update(vectors, self.pool)

    def update(self, vectors, rows):
        self.vectors = vectors
        self.versions[rows] += 1
        self.index.expire()
        self.index._catch_up(vectors, self.versions, len(vectors))

    def ask(self, query, effort, allowed):
        pool = self.pool if allowed is None else allowed
        return self.index.by_sketch(
            self.vectors, self.versions, query, K, CandidateFilter.open(pool, 1)
        ).rows[0]


class InvertedLists:
    """faiss's IVF-Flat, with as many lists as the root of the number of vectors."""

    efforts = 2 ** np.arange(11)

    def __init__(self, vectors):
        self.index = faiss.index_factory(
            vectors.shape[1], f"IVF{int(len(vectors) ** 0.5)},Flat", faiss.METRIC_INNER_PRODUCT
        )
        self.index.cp.max_points_per_centroid = 64
        self.index.train(vectors)
        self.index.add(vectors)

    def update(self, vectors, rows):
        self.index.remove_ids(rows.astype(np.int64))
        self.index.add_with_ids(vectors[rows], rows.astype(np.int64))

    def parameters(self, effort, **filters):
        return faiss.SearchParametersIVF(nprobe=int(effort), **filters)

    def ask(self, query, effort, allowed):
        filters = {}
        if allowed is not None:
            bits = np.packbits(mask(allowed, self.index.ntotal), bitorder="little")
            filters = {"sel": faiss.IDSelectorBitmap(bits)}
        return self.index.search(query, K, params=self.parameters(effort, **filters))[1][0]


class Hierarchy(InvertedLists):
    """faiss's HNSW, which can neither change nor remove a vector."""

    efforts = 16 * 2 ** np.arange(8)

    def __init__(self, vectors):
        self.index = faiss.index_factory(vectors.shape[1], "HNSW16", faiss.METRIC_INNER_PRODUCT)
        self.index.add(vectors)

    def update(self, vectors, rows):
        self.__init__(vectors)

    def parameters(self, effort, **filters):
        return faiss.SearchParametersHNSW(efSearch=int(effort), **filters)


class USearch:
    """Its Python search takes no filter, so it fetches more and drops the rest."""

    efforts = Hierarchy.efforts

    def __init__(self, vectors):
        self.index = usearch.index.Index(ndim=vectors.shape[1], metric="ip", dtype="f32", expansion_add=64)
        self.index.add(np.arange(len(vectors)), vectors, threads=1)

    def update(self, vectors, rows):
        self.index.remove(rows.astype(np.uint64))
        self.index.add(rows, vectors[rows], threads=1)

    def ask(self, query, effort, allowed):
        self.index.expansion_search = int(effort)
        found = self.index.search(query[0], K if allowed is None else int(effort), threads=1).keys.astype(
            np.int64
        )
        return found if allowed is None else found[mask(allowed, len(self.index))[found]][:K]


RIVALS = {"ivf": InvertedLists, "hnsw": Hierarchy, "usearch": USearch}


def mask(rows, size):
    marks = np.zeros(size, bool)
    marks[rows] = True
    return marks


def timed(call, *arguments):
    began = time.process_time()
    return call(*arguments), time.process_time() - began


def learned_vectors(nodes, communities):
    """The unit vectors before and after a last window, which has one event for every ten nodes."""
    engine = Engine("1d", "retrofit")
    *days, last = generated(10 * nodes, nodes, 10, communities)
    for day in days:
        learn(engine, day)
    ids = engine.nodes()
    before = normalize(engine.vectors(ids))
    learn(engine, last._replace(src=last.src[::10], dst=last.dst[::10], time=last.time[::10]))
    return before, normalize(engine.vectors(ids))


def tenth_cosines(vectors, queries):
    blocks = (np.partition(block[:, 0] @ vectors.T, -K)[:, -K] for block in np.array_split(queries, 10))
    return np.concatenate(list(blocks)) - 1e-6


def tuned(index, vectors, queries, allowed, tenths, wanted):
    """The least effort that has the wanted recall, with its recall, mean seconds and answers."""
    for effort in index.efforts:
        answers, seconds = timed(
            lambda effort: [index.ask(query, effort, allowed) for query in queries], effort
        )
        # Many nodes share a vector, so any that is as near as the tenth counts.
        hits = (
            vectors[rows[rows >= 0]] @ query[0] >= tenth
            for rows, query, tenth in zip(answers, queries, tenths, strict=True)
        )
        if (recall := sum(map(np.sum, hits)) / K / len(queries)) >= wanted:
            break
    return effort, recall, seconds / len(queries), answers


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--communities", type=int, default=200)
    parser.add_argument("--rivals", default=",".join(RIVALS))
    options, random = parser.parse_args(), np.random.default_rng(0)
    faiss.omp_set_num_threads(1)
    before, after = learned_vectors(options.nodes, options.communities)
    changed = np.flatnonzero((before != after).any(axis=1)).astype(np.int32)
    queries = after[random.choice(len(after), QUERIES), None]
    allowed = np.flatnonzero(random.random(len(after)) < ALLOWED).astype(np.int32)
    print(f"{len(after):,} vectors, of which the window changed {len(changed):,}")
    print("| index | build, s | update, s | query, ms | recall | filtered, ms | recall | same |")
    Ours(before[:100]).ask(queries[0], None, None)  # Loads the kernels.
    truths, wanted = [tenth_cosines(own, queries) for own in (after, after[allowed])], [0.99, 0.99]
    for name, kind in {"ours": Ours, **{name: RIVALS[name] for name in options.rivals.split(",")}}.items():
        index, build = timed(kind, before)
        _, update = timed(index.update, after, changed)
        runs = [
            tuned(index, after, queries, *goal) for goal in zip((None, allowed), truths, wanted, strict=True)
        ]
        wanted = [min(run[1], 0.99) for run in runs] if kind is Ours else wanted
        restarted, (effort, *_, answers) = kind(after), runs[0]
        same = np.mean(
            [
                set(restarted.ask(query, effort, None)) == set(rows)
                for query, rows in zip(queries, answers, strict=True)
            ]
        )
        cells = " | ".join(f"{seconds * 1000:.2f} | {recall:.3f}" for _, recall, seconds, _ in runs)
        print(f"| {name} | {build:.2f} | {update:.2f} | {cells} | {same:.0%} |", flush=True)


if __name__ == "__main__":
    main()
