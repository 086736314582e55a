"""Scores the top ten that a model would have served just before some of a window's events, beside a live rule."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamtemp.evaluation.live_rules import RULES, rule_lists
from streamtemp.evaluation.metrics import CUTOFF, Metrics
from streamtemp.graph.network import Network
from streamtemp.graph.questions import Occasions, Questions, draw_occasions
from streamtemp.graph.recent import reached_since
from streamtemp.models.model import Model
from streamtemp.numeric.arrays import State, distinct, distinct_pairs, is_among, pair_keys
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.retriever import answer

_GAINS = 1 / np.log2(2 + np.arange(CUTOFF))
_LISTS = 1000  # The last ones, over which coverage is counted.


class ServedScores:
    """Each occasion is asked about twice: as it is, and with `exclude_seen` if a new link followed."""

    def __init__(self, network: Network, models: Mapping[str, Model], fallback: Model) -> None:
        self._network, self._models, self._fallback = network, models, fallback
        # Each rule's NDCG so far, on all links and on new ones. The second half leave out what has been seen.
        self._earned = np.zeros((2, 2 * RULES))
        self._served = {name: np.empty(0, np.int32) for name in models}  # The rows in the last lists.

    def score(self, start: int) -> dict[str, Metrics]:
        """Each model's served metrics in the window that has been admitted, which begins at `start`."""
        network, key = self._network, key_for(self._network.seed, self._network.windows + 1, "served")
        count = self._sample_size(key)
        if not count or not len(
            (occasions := draw_occasions(network.recent, start, count, key + 1)).previous
        ):
            return {}
        questions, is_new, truth, seen = self._tasks(occasions)
        filters, unseen = (
            CandidateFilter.build(network.pool, 0, questions.sources, None, network.pool[:0], bans)
            for bans in (seen[:1], seen)
        )
        tasks = {"": ~is_new, "new_": is_new}
        shared: Metrics = {}

        by_rules = rule_lists(network.recent.arrays, questions, (filters[2:], unseen[2:]), CUTOFF)
        hits, ndcg = _judged(np.concatenate(by_rules), truth)
        for (task, own), earned in zip(tasks.items(), self._earned, strict=True):
            if own.any():  # The rule that has been best so far is the one to beat.
                shared |= _means(f"rule_{task}", hits[earned.argmax(), own], ndcg[earned.argmax(), own])
                shared[f"served_{task}links"] = int(own.sum())
                earned += ndcg[:, own].sum(axis=1)

        results: dict[str, Metrics] = {}
        for name, model in self._models.items():
            lists = self._lists(model, questions, filters)
            (hits, ndcg), offered = _judged(lists, truth), lists[~is_new].ravel()
            served = self._served[name] = np.append(self._served[name], offered)[-_LISTS * CUTOFF :]
            results[name] = {
                **shared,
                "served_coverage": min(len(distinct(served[served >= 0])) / len(network.pool), 1),
            }
            for task, own in tasks.items():
                results[name] |= _means(f"served_{task}", hits[own], ndcg[own]) if own.any() else {}
        return results

    def drop(self, gone: Array) -> None:
        self._served = {name: np.where(gone[rows], -1, rows) for name, rows in self._served.items()}

    def state(self) -> State:
        return {"earned": self._earned, "served": self._served}

    def restore(self, state: State | None) -> None:
        if state:  # Earlier formats had none.
            self._earned, self._served = state["earned"], state["served"]

    def _sample_size(self, key: int) -> int:
        """One occasion for 24 events, and fewer in a large window, so that scoring costs a small part of learning."""
        recent, pool = self._network.recent, len(self._network.pool)
        events, rounding, luck = recent.learning - recent.closed, key % 2**30 / 2**30, key / 2**63
        count = int(min(events / 24, 32 + events / 4000) + rounding) if pool else 0
        if (
            count * pool * luck > 20 * events + 200_000
        ):  # A model that is not live may read its whole pool each time.
            return count if all(model.retriever().live for model in self._models.values()) else 0
        return count

    def _tasks(self, occasions: Occasions) -> tuple[Questions, Array, Array, list[tuple[Array, Array]]]:
        """The questions, which of them ask for new links, and the keys of their answers.

        Last come the places and rows of the pairs seen: for the questions about new links, and for the others.
        """
        network, (questions, _, offsets, reached) = self._network, occasions
        places, sources = np.arange(len(questions.sources)), network.as_of(questions.sources, questions.cuts)
        truth = distinct_pairs(places.repeat(np.diff(offsets)), reached)
        bounds, rows = network.seen.destinations(network.nodes.learned(sources))
        askers, lately = reached_since(network.recent.arrays, sources, network.recent.closed, questions.cuts)
        seen = np.append(pair_keys(places.repeat(np.diff(bounds)), rows), pair_keys(askers, lately))
        novel = truth[~is_among(truth, seen)]
        again = distinct(novel >> 32)

        def moved(keys: Array) -> tuple[Array, Array]:
            """The pairs of the questions that are asked again, at the places of those second questions."""
            keys = keys[np.isin(keys >> 32, again)]
            return len(places) + again.searchsorted(keys >> 32), keys.astype(np.int32)

        both = questions._replace(sources=sources).take(np.append(places, again))
        return (
            both,
            np.arange(len(both.sources)) >= len(places),
            np.append(truth, pair_keys(*moved(novel))),
            [moved(seen), (seen >> 32, seen.astype(np.int32))],
        )

    def _lists(self, model: Model, questions: Questions, filters: CandidateFilter) -> Array:
        retriever, fallback = model.retriever(), self._fallback.retriever()
        retriever.exact = fallback.exact = True
        if not retriever.live:
            questions = questions._replace(sources=self._network.nodes.learned(questions.sources))
        return answer(retriever, fallback, questions, CUTOFF, filters).rows


def _judged(lists: Array, truth: Array) -> tuple[Any, Array]:
    """Whether each list holds an answer, and its NDCG. `truth` has the keys of each question's place and answers."""
    places = np.arange(lists.shape[-2])
    found = np.isin(places[:, None] << 32 | lists, truth)
    return found.any(axis=-1), (found * _GAINS).sum(axis=-1) / _GAINS.cumsum()[
        np.bincount(truth >> 32).clip(max=CUTOFF) - 1
    ]


def _means(prefix: str, hits: Array, ndcg: Array) -> Metrics:
    return {f"{prefix}hits": float(hits.mean()), f"{prefix}ndcg": float(ndcg.mean())}
