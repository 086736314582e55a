"""The contract of a model that also reads the events of open windows."""

from abc import abstractmethod

import numpy as np

from streamtemp.graph.questions import Moment, Questions
from streamtemp.models.model import Model
from streamtemp.numeric.jit import Array
from streamtemp.retrieval.retriever import Retriever


class LiveModel(Model):
    """A `Model` whose answers take in every event at once, before its window closes.

    A subclass writes `learn`, `score_at` and `candidates_at`. The last two get a `Moment`, which lists any node's
    latest events. When past events are scored, it lists only those before the question, so nothing can look ahead.

    A node that only open windows hold has a provisional row, which may lie past the end of a table's `values`. Use a
    table's `read`, which gives zeros for it, and do not keep the row: it changes when the window closes.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> class Reply(LiveModel):
    ...     def learn(self, snapshot, train=True):
    ...         pass
    ...     def score_at(self, src, dst, moment):
    ...         return np.isin(dst, self.candidates_at(src, 1, moment)).astype(float)
    ...     def candidates_at(self, src, k, moment):
    ...         senders, times, weights = moment.received(src, k)
    ...         return senders
    >>> engine = Engine("1d", Reply)
    >>> _ = engine.push(["bob", "cy"], ["ann", "ann"], [0, 60])
    >>> engine.recommend("ann", k=1)
    [('cy', 1.0)]
    """

    @abstractmethod
    def score_at(self, src: int, dst: Array, moment: Moment) -> Array:
        """Return a finite number for each row in `dst`, higher where the source is likelier to reach it next."""

    @abstractmethod
    def candidates_at(self, src: int, k: int, moment: Moment) -> Array:
        """Return the rows of about `k` promising destinations for one source, in any order."""

    def score(self, src: Array, dst: Array) -> Array:
        """Score pairs as of the end of the last closed window."""
        return self.retriever().score(self.network.at_close(src), dst)

    def candidates(self, src: int, k: int) -> Array:
        """Return candidates as of the end of the last closed window."""
        return _LiveRetriever(self).candidates(self.network.at_close(np.array([src])), k)

    def retriever(self) -> Retriever:
        """Return what answers queries for this model."""
        return _LiveRetriever(self)


class _LiveRetriever(Retriever):
    live = True
    model: LiveModel

    def score(self, questions: Questions, dst: Array) -> Array:
        (order, starts), scores = questions.alike(), np.empty(len(dst))
        for places in np.split(order, starts[1:-1]) if len(dst) else ():
            source, moment = self._asked(questions, places[0])
            scores[places] = self.model.score_at(source, dst[places], moment)
        return scores

    def candidates(self, question: Questions, k: int) -> Array:
        source, moment = self._asked(question, 0)
        return self.model.candidates_at(source, k, moment)

    def _asked(self, questions: Questions, i: int) -> tuple[int, Moment]:
        log = self.model.network.recent.arrays
        return int(questions.sources[i]), Moment(int(questions.times[i]), log, int(questions.cuts[i]))
