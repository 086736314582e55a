"""Retrofit's sweeps over a window's graph on one thread, against the same in scipy.sparse."""

import os
from itertools import islice

import numpy as np
import scipy.sparse as sp

from benchmarks.race.logs import generated
from benchmarks.race.timing import Row, latencies
from streamtemp.models.embedding.retrofit import retrofit
from streamtemp.numeric.arrays import aligned_zeros
from streamtemp.numeric.csr import Graph

SWEEPS = 3


def with_scipy(matrix, prior, alpha):
    own = alpha / (alpha + 1)
    shares, held = sp.diags_array((1 - own) / matrix.sum(axis=1)) @ matrix, own[:, None] * prior
    vectors = prior
    for _ in range(SWEEPS):
        vectors = shares @ vectors
        vectors += held
    return vectors


def over(days):
    ends = np.concatenate([np.column_stack([day.src, day.dst]) for day in days])
    nodes, places = np.unique(ends, return_inverse=True)
    graph, random = Graph.from_edges(len(nodes), *places.T), np.random.default_rng(0)
    matrix, prior = sp.csr_array(graph.to_scipy()), random.standard_normal((len(nodes), 64), np.float32)
    alpha = random.uniform(0.1, 10, len(nodes)).astype(np.float32)
    # The model keeps these from window to window, and gathers the prior into the last.
    room = aligned_zeros((3, *prior.shape), prior.dtype)
    room[2], prior = prior, room[2]
    difference = np.abs(retrofit(graph, prior, alpha, SWEEPS) - with_scipy(matrix, prior, alpha)).max()
    ours, theirs = (
        np.median(latencies(sweeps, range(5))[0]) / SWEEPS
        for sweeps in (
            lambda _: len(retrofit(graph, prior, alpha, SWEEPS, room=room)),
            lambda _: len(with_scipy(matrix, prior, alpha)),
        )
    )
    work, note = f"a sweep over {graph.edges:,} edges, one thread", f"vectors differ by {difference:.0e}"
    return Row(work, "scipy.sparse", ours, theirs, note, faster=3, sound=difference < 1e-4)


def race(effort):
    os.environ["STREAMTEMP_THREADS"] = "1"
    days = list(islice(generated(*((200_000, 20_000) if effort.small else (10_000_000, 1_000_000))), 30))
    yield over(days[:1])
    yield over(days)
