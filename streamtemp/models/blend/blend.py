"""The model `blend`, which ties its parts together."""

from functools import partial
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from streamtemp.errors import SettingsError
from streamtemp.graph.network import Network
from streamtemp.models.blend.candidates import QUOTA
from streamtemp.models.blend.drift import DriftWatch
from streamtemp.models.blend.examples import Examples, draw_examples
from streamtemp.models.blend.lessons import draw_lessons, is_trained_on
from streamtemp.models.blend.pairs import PairBuilder
from streamtemp.models.blend.ranker import Ranker
from streamtemp.models.blend.retriever import BlendRetriever
from streamtemp.models.contacts.contacts import Contacts
from streamtemp.models.model import Apply, Model, StagedModel, prepared
from streamtemp.models.registry import model_class
from streamtemp.models.settings import Settings
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.numeric.random import key_for
from streamtemp.numeric.threads import side_by_side
from streamtemp.windows.snapshot import Snapshot


class BlendSettings(Settings):
    """The settings that `Blend` describes."""

    embedding: str = "factors"  # Any model with vectors, or "none".
    embedding_settings: dict[str, Any] = Field(default_factory=dict)
    memory: bool = True
    walks: bool = True
    device: str | None = None  # The embedding's.

    operational = frozenset({"device"})

    @model_validator(mode="before")
    @classmethod
    def _imply_retrofit(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A setting that only `retrofit` has, such as `embedding.alpha`, chooses it where no embedding is named."""
        own = (
            model_class("retrofit").schema.model_fields.keys()
            - model_class("factors").schema.model_fields.keys()
        )
        named = {name.partition(".")[0] for name in given.get("embedding_settings", ())}
        return {"embedding": "retrofit"} | given if named & own else given

    def inner(self) -> Settings:
        """The embedding's own settings."""
        schema = Settings if self.embedding == "none" else model_class(self.embedding).schema
        device = {"device": self.device} if self.device else {}
        return schema.parse(self.embedding_settings | device, "embedding.")

    def flat(self) -> dict[str, Any]:
        return super().flat() | {f"embedding.{name}": value for name, value in self.inner().flat().items()}


class Blend(StagedModel):
    """The default model. No one signal predicts best on every log, so it learns their mix from the stream.

    It retrieves and then ranks. A source's candidates are its contacts, what has come with or after its latest items,
    the ends of short random walks, and what is trending. Each pair is described by decayed counts, times since events,
    co-occurrences, walk probabilities and cosines, all as of the question: an event counts before its window closes.
    A small neural network scores the pair. It is trained on each window after predicting it, with questions like those
    that users ask. A score is roughly the log-probability of the source's next link.

    Settings
    --------
    embedding
        The model that supplies vectors, `factors` by default, or `none`. Its own settings are `embedding.NAME`.
    memory, walks
        Whether the pairs' counts, and walks, are used.
    device
        Where the embedding runs, if it can use a GPU.

    References
    ----------
    The two stages and the sampled softmax follow Covington, Adams and Sargin, "Deep Neural Networks for YouTube
    Recommendations" (2016). The mix of signals is this project's own, and is listed in docs/blend.md.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine(model="blend", settings={"embedding.dim": 16})
    >>> _ = engine.push(["ann", "ann", "bob"], ["bob", "bob", "cy"], [0, 60, 120]), engine.flush()
    >>> [node for node, score in engine.recommend("ann")]
    ['bob', 'cy']
    """

    schema = BlendSettings

    def __init__(self, network: Network, settings: Any = None, name: str = "blend") -> None:
        super().__init__(network, settings, name)
        self._contacts = Contacts(self)
        self._embedding: Model | None = None
        if (kind := self.settings.embedding) != "none":
            shared = {"contacts": self._contacts} if kind == "factors" else {}
            self._embedding = model_class(kind)(network, self.settings.inner(), f"{name}.embedding", **shared)
            if self._embedding.vectors(np.empty(0, np.int32)) is None:
                raise SettingsError(f"The model {kind} has no vectors, so it cannot be blend's embedding.")
        self._space = self._embedding.retriever().space if self._embedding else None
        self._ranker = Ranker(key_for(network.seed, "ranker"))
        self._watch = DriftWatch()
        self._builder = self._new_builder()

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        key = self.key(snapshot, "examples") >> 2
        examples = None
        if train and len(self.network.pool) and is_trained_on(snapshot, self._ranker.studied, key):
            lessons = draw_lessons(self.network, snapshot, self._ranker.studied, key)
            examples = draw_examples(lessons, self.network.listed_pool, self._builder, self._ranker, key)
        jobs = [partial(self._train, examples, snapshot), partial(self._contacts.prepare, snapshot)]
        if self._embedding:
            jobs.insert(0, partial(prepared, self._embedding, snapshot, train))
        changes = side_by_side(jobs, len(snapshot.src))

        def apply() -> None:
            for change in reversed(changes):  # The embedding may read the updated contacts.
                change()
            self._builder = self._new_builder()

        return apply

    def score(self, src: Array, dst: Array) -> Array:
        return self.retriever().score(self.network.at_close(src), dst)

    def candidates(self, src: int, k: int) -> Array:
        return self._builder.pairs(self.network.at_close(np.array([src])), quota=max(k, QUOTA)).dst

    def retriever(self) -> BlendRetriever:
        return BlendRetriever(self, self._space, self._builder, self._ranker)

    def vectors(self, nodes: Array) -> Array | None:
        return self._embedding.vectors(nodes) if self._embedding else None

    def drop(self, gone: Array) -> None:
        self._contacts.drop(gone)
        if self._embedding:
            self._embedding.drop(gone)
        self._builder = self._new_builder()

    def catalog_changed(self) -> None:
        if self._embedding:
            self._embedding.catalog_changed()

    def drop_pairs(self) -> None:
        self._contacts.drop_pairs()
        if self._embedding:
            self._embedding.drop_pairs()

    def retract_pairs(self, src: Array, dst: Array) -> None:
        self._contacts.retract_pairs(src, dst)
        if self._embedding:
            self._embedding.retract_pairs(src, dst)

    def merge_nodes(self, aliases: Array, into: Array) -> None:
        self._contacts.merge_nodes(aliases, into)
        if self._embedding:
            self._embedding.merge_nodes(aliases, into)

    def state(self) -> State:
        return {name: part.state() for name, part in self._parts.items()}

    def restore(self, state: State) -> None:
        for name, part in self._parts.items():
            part.restore(state[name])
        self._builder = self._new_builder()

    def _train(self, examples: Examples | None, snapshot: Snapshot) -> Apply:
        served, drifted = self._ranker.served, False
        if examples and len(examples.marks):
            served = self._ranker.train(examples.features, examples.marks, self.key(snapshot, "replay") >> 1)
        if examples:
            drifted = self._watch.update(examples.hits)

        def apply() -> None:
            self._ranker.served, self.drifted = served, drifted

        return apply

    @property
    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"contacts": self._contacts, "ranker": self._ranker, "watch": self._watch}
        return parts | {"embedding": self._embedding} if self._embedding else parts

    def _new_builder(self) -> PairBuilder:
        return PairBuilder(
            self.network, self._contacts, self._space, self.settings.memory, self.settings.walks
        )
