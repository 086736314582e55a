"""No one signal predicts best on every log, so `blend` learns the mix from the stream itself.

A source's candidates are its remembered contacts, the ends of its short walks, what is trending, and the
popular nodes nearest to its taste. Each pair is described by decayed counts, walk probabilities, cosines and
the two nodes' activity. A small ranker scores it, and learns from every window after predicting it.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from streamtemp.errors import SettingsError
from streamtemp.graph.network import Network
from streamtemp.models.blend.contacts import Contacts
from streamtemp.models.blend.drift import DriftWatch
from streamtemp.models.blend.examples import Examples, draw_examples
from streamtemp.models.blend.features import POPULAR, TARGET, WALK
from streamtemp.models.blend.pairs import QUOTA, Surveyor
from streamtemp.models.blend.ranker import Ranker
from streamtemp.models.model import Apply, Model, StagedModel
from streamtemp.models.registry import model_class
from streamtemp.models.settings import Settings
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.numeric.threads import over_blocks, side_by_side
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top
from streamtemp.windows.snapshot import Snapshot

_FEW = 512  # If no more nodes than this are eligible, all are scored.
_PAIRS = 4096  # Described at a time.


class BlendSettings(Settings):
    embedding: str = "retrofit"  # Any model with vectors, or "none".
    embedding_settings: dict[str, Any] = Field(default_factory=dict)
    memory: bool = True
    walks: bool = True
    device: str | None = None  # The embedding's.

    operational = frozenset({"device"})

    def inner(self) -> Settings:
        schema = Settings if self.embedding == "none" else model_class(self.embedding).schema
        device = {"device": self.device} if self.device else {}
        return schema.parse(self.embedding_settings | device, "embedding.")

    def flat(self) -> dict[str, Any]:
        return super().flat() | {f"embedding.{name}": value for name, value in self.inner().flat().items()}


class Blend(StagedModel):
    schema = BlendSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "blend") -> None:
        super().__init__(network, settings, name)
        self._embedding: Model | None = None
        if self.settings.embedding != "none":
            self._embedding = model_class(self.settings.embedding)(
                network, self.settings.inner(), f"{name}.embedding"
            )
            if self._embedding.vectors(np.empty(0, np.int32)) is None:
                raise SettingsError(
                    f"The model {self.settings.embedding} has no vectors, so it is no embedding."
                )
        self._contacts = Contacts(self)
        self._ranker = Ranker(key_for(network.seed, "ranker"))
        self._watch, self._drifted = DriftWatch(), False
        self._cached: Surveyor | None = None

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        key = self.key(snapshot, "examples") >> 2
        examples = (
            draw_examples(snapshot, self.network.pool, self._surveyor, self._ranker, key) if train else None
        )
        jobs = [partial(self._study, examples, snapshot), partial(self._contacts.prepare, snapshot)]
        if self._embedding:
            jobs.insert(0, partial(self._embedding.prepare, snapshot, train))
        changes = side_by_side(jobs, len(snapshot.src))

        def apply() -> None:
            for change in changes:
                change()
            self._cached = None

        return apply

    def score(self, src: Array, dst: Array) -> Array:
        order, scores, surveyor = np.argsort(src, kind="stable"), np.empty(len(src)), self._surveyor

        def score_block(i: int, j: int) -> None:
            owners, first = src[order[i:j]], np.ones(j - i + 1, bool)
            np.not_equal(owners[1:], owners[:-1], out=first[1:-1])
            starts = np.flatnonzero(first)
            pairs = surveyor.pairs(owners[starts[:-1]], (starts, dst[order[i:j]]))
            scores[order[i:j]] = self._ranker.score(pairs.features)

        over_blocks(score_block, len(src), _PAIRS)
        return scores

    def candidates(self, src: int, k: int) -> Array:
        return self._surveyor.pairs(np.array([src], np.int32), quota=max(k, QUOTA)).dst

    def top(self, sources: Array, k: int, filters: CandidateFilter, basket: Array | None = None) -> Top:
        top, surveyor = Top.empty(len(sources), k), self._surveyor

        def retrieve(i: int, j: int) -> None:
            part = filters._replace(offsets=filters.offsets[i : j + 1])
            pairs = surveyor.pairs(
                sources[i:j], None, max(2 * k, QUOTA) * (len(filters.pool) > _FEW), part, basket
            )
            scores = self._ranker.score(pairs.features)
            for place, (start, stop) in enumerate(pairwise(pairs.starts.tolist()), i):
                if stop - start >= k:
                    top.fill(place, pairs.dst[start:stop], scores[start:stop])
                    continue
                rows = filters.passing(place, filters.pool)
                wide = surveyor.pairs(
                    sources[place : place + 1], (np.array([0, len(rows)]), rows), basket=basket
                )
                top.fill(place, rows, self._ranker.score(wide.features))

        over_blocks(retrieve, len(sources), 16)
        return top

    def for_basket(self, items: Array, k: int, filters: CandidateFilter) -> Top:
        return self.top(np.array([-1], np.int32), k, filters, items)

    def reasons(self, src: int, dst: Array) -> list[tuple[str, int]]:
        """An unseen node is trending if it stands out from the candidates more by popularity than by nearness."""
        source = np.array([src], np.int32)
        features = self._surveyor.pairs(source, (np.array([0, len(dst)]), dst)).features
        field = self._surveyor.pairs(source, quota=QUOTA).features
        usual = np.median(field, axis=0) if len(field) else np.zeros(features.shape[1])
        impersonal, unpopular = features.copy(), features.copy()
        impersonal[:, WALK:POPULAR], unpopular[:, POPULAR:TARGET] = usual[WALK:POPULAR], usual[POPULAR:TARGET]
        trending = self._ranker.score(unpopular) < self._ranker.score(impersonal)
        reasons = zip(super().reasons(src, dst), trending, strict=True)
        return [("trending", -1) if hot and reason[0] != "seen" else reason for reason, hot in reasons]

    def vectors(self, nodes: Array) -> Array | None:
        return self._embedding.vectors(nodes) if self._embedding else None

    def forecast(self, nodes: Array) -> Array | None:
        return self._embedding.forecast(nodes) if self._embedding else None

    @property
    def forecasts(self) -> bool:
        return bool(self._embedding and self._embedding.forecasts)

    def all_vectors(self) -> Array:
        return self._embedding.all_vectors() if self._embedding else super().all_vectors()

    def nearest(self, queries: Array, k: int, filters: CandidateFilter) -> Top:
        return (self._embedding.nearest if self._embedding else super().nearest)(queries, k, filters)

    def changed(self, nodes: Array) -> Array:
        return self._embedding.changed(nodes) if self._embedding else super().changed(nodes)

    def drifted(self) -> bool:
        return self._drifted

    def drop(self, gone: Array) -> None:
        self._contacts.drop(gone)
        self._cached = None
        if self._embedding:
            self._embedding.drop(gone)

    def state(self) -> State:
        return {name: part.state() for name, part in self._parts.items()}

    def restore(self, state: State) -> None:
        for name, part in self._parts.items():
            part.restore(state[name])
        self._cached = None

    def _study(self, examples: Examples | None, snapshot: Snapshot) -> Apply:
        served, drifted = self._ranker.served, False
        if examples:
            served = self._ranker.train(examples.features, examples.marks, self.key(snapshot, "replay") >> 1)
            drifted = self._watch.update(examples.hits)

        def apply() -> None:
            self._ranker.served, self._drifted = served, drifted

        return apply

    @property
    def _parts(self) -> dict[str, Contacts | Ranker | DriftWatch | Model]:
        parts = {
            "contacts": self._contacts,
            "ranker": self._ranker,
            "watch": self._watch,
            "embedding": self._embedding,
        }
        return {name: part for name, part in parts.items() if part}  # type: ignore[misc]

    @property
    def _surveyor(self) -> Surveyor:
        if self._cached is None:
            signals = self.settings.memory, self.settings.walks
            self._cached = Surveyor(self.network, self._contacts, self._embedding, *signals)
        return self._cached
