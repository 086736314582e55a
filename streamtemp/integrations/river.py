"""An engine as a River estimator: a ranker of items, or a classifier of links."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from river import base, linear_model, preprocessing
from river.reco.base import Ranker

from streamtemp import Engine


class StreamRanker(Ranker):
    """A River ranker that orders items for a user by an engine's score.

    A positive `y` is an event of that weight, and any other is ignored. The event's time is `x["time"]`, or
    else its number in the stream. With `blend`, what has been learned shows at once. Users and items
    can be any hashable values: the engine knows those that are neither text nor integers by their text.

    Parameters
    ----------
    window : str
        How often the engine learns, such as "1000events" or "1h".
    model : str
        The engine's model.
    settings : dict, optional
        The model's settings.
    bipartite : bool
        Whether users and items are two kinds of node, even where their ids are equal.
    seed : int, optional

    Attributes
    ----------
    engine : streamtemp.Engine
        For everything else, such as `recommend` and `vectors`.

    Raises
    ------
    SettingsError
        If the window, the model or a setting is not understood.

    Examples
    --------
    >>> ranker = StreamRanker(window="2events", model="recency")
    >>> for user, item in [("ann", "tea"), ("bob", "jam"), ("ann", "tea")]:
    ...     ranker.learn_one(user, item, True)
    >>> ranker.rank("ann", {"jam", "tea"})
    ['tea', 'jam']
    """

    def __init__(
        self,
        window: str = "1000events",
        model: str = "blend",
        settings: dict[str, Any] | None = None,
        bipartite: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.window, self.model, self.settings, self.bipartite = window, model, settings, bipartite
        self.engine = Engine(window, model, settings=settings, bipartite=bipartite, seed=seed or 0)
        self._events = 0

    def learn_one(self, user: Any, item: Any, y: Any, x: dict[Hashable, Any] | None = None) -> None:
        """Record that a user had an item, with weight `y`, at `x["time"]`. Ignored unless `y` is positive."""
        if y > 0:
            self.engine.push(
                [_id(user)], [_id(item)], (x or {}).get("time", self._events), None if y == 1 else y
            )
            self._events += 1

    def predict_one(self, user: Any, item: Any, x: dict[Hashable, Any] | None = None) -> Any:
        """The engine's score for a user and an item. Higher is likelier, on the model's own scale."""
        return self.engine.rank(_id(user), [_id(item)])[0][1]

    def rank(self, user: Any, items: Iterable[Any], x: dict[Hashable, Any] | None = None) -> list[Hashable]:
        """The items in descending order of `predict_one`. Those with equal scores come in the order of their ids."""
        ids = {item: _id(item) for item in items}
        # An engine that has met both kinds of id answers with text.
        listed = {str(key): score for key, score in self.engine.rank(_id(user), list(ids.values()))}
        scores = {item: listed[str(key)] for item, key in ids.items()}
        # The engine gives an unknown item the lowest score of its list, so those scores are asked for again.
        lowest = min(scores.values(), default=None)
        scores |= {item: self.predict_one(user, item) for item, score in scores.items() if score == lowest}
        return sorted(ids, key=lambda item: (-scores[item], isinstance(ids[item], str), ids[item]))


class LinkClassifier(base.Classifier):
    """A River classifier that says whether `x["src"]` will reach `x["dst"]`.

    When `y` is true, it learns the link, at `x["time"]` or else at its number in the stream. A logistic
    regression, learned along the way from both classes, turns the engine's score into a probability.

    Parameters
    ----------
    window : str
        How often the engine learns, such as "1000events" or "1h".
    model : str
        The engine's model.
    settings : dict, optional
        The model's settings.
    bipartite : bool
        Whether sources and destinations are two kinds of node, even where their ids are equal.
    seed : int, optional

    Attributes
    ----------
    engine : streamtemp.Engine
        For everything else, such as `recommend` and `vectors`.

    Raises
    ------
    SettingsError
        If the window, the model or a setting is not understood.

    Examples
    --------
    >>> classifier = LinkClassifier(window="2events", model="edgebank")
    >>> for _ in range(20):
    ...     classifier.learn_one({"src": "ann", "dst": "bob"}, True)
    ...     classifier.learn_one({"src": "bob", "dst": "ann"}, False)
    >>> classifier.predict_one({"src": "ann", "dst": "bob"})
    True
    """

    def __init__(
        self,
        window: str = "1000events",
        model: str = "blend",
        settings: dict[str, Any] | None = None,
        bipartite: bool = False,
        seed: int | None = None,
    ) -> None:
        self.window, self.model, self.settings, self.bipartite = window, model, settings, bipartite
        self.seed = seed
        self.engine = Engine(window, model, settings=settings, bipartite=bipartite, seed=seed or 0)
        self._calibration = preprocessing.StandardScaler() | linear_model.LogisticRegression()
        self._events = 0

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        """Learn whether the link `x` occurred."""
        self._calibration.learn_one(self._score(x), bool(y))
        if y:
            self.engine.push([_id(x["src"])], [_id(x["dst"])], x.get("time", self._events))
            self._events += 1

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        """The probabilities of `False` and `True` for the link `x`."""
        probabilities: dict[Any, float] = self._calibration.predict_proba_one(self._score(x))
        return probabilities

    def _score(self, x: dict[Any, Any]) -> dict[str, float]:
        return {"score": float(self.engine.score([_id(x["src"])], [_id(x["dst"])])[0])}


def _id(key: Any) -> Any:
    """River takes any hashable as an id, and the engine takes text or an integer. Equal keys get equal ids."""
    key = key.item() if isinstance(key, np.generic) else key
    if isinstance(key, tuple):
        return repr(tuple(map(_id, key)))
    if isinstance(key, frozenset):  # Its own order changes from one process to the next.
        return repr(sorted(map(_id, key), key=repr))
    return int(key) if isinstance(key, int | float) and key % 1 == 0 else str(key)
