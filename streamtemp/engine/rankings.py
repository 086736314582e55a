"""The lists that queries return."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from streamtemp.engine.tabular import Tabular, html_table
from streamtemp.ingest.columns import column


class Ranked(Tabular, list[tuple[Any, float]]):
    """A list of `(id, score)`, best first. `to_pandas` and `to_arrow` give it as a table of `node` and `score`.

    Examples
    --------
    >>> Ranked([("tea", 0.5), ("jam", 0.25)]).to_arrow().to_pydict()
    {'node': ['tea', 'jam'], 'score': [0.5, 0.25]}
    """

    def to_arrow(self) -> pa.Table:
        """The list as an Arrow table."""
        scores = pa.array([score for _, score in self], pa.float64())
        return pa.table({"node": id_array([node for node, _ in self]), "score": scores})

    def _repr_html_(self) -> str:
        return html_table(self.to_arrow())


class Recommendations(Ranked):
    """A list of `(id, score)`, best first. `to_pandas` and `to_arrow` give it as a table.

    Attributes
    ----------
    fallback : bool
        True if nothing personal was known, so that the list only holds what is popular now.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> shop = Engine(model="recency", bipartite=True)
    >>> _ = shop.push("ann", "tea", 0), shop.flush()
    >>> shop.recommend("ann").fallback, shop.recommend("a stranger").fallback
    (False, True)
    """

    def __init__(self, ranking: Iterable[tuple[Any, float]], fallback: bool) -> None:
        super().__init__(ranking)
        self.fallback = fallback

    def _repr_html_(self) -> str:
        return html_table(
            self.to_arrow(), "Nothing personal is known, so this is what is popular now." * self.fallback
        )


def id_array(ids: list[Any]) -> pa.Array:
    """Ids as a column, which is text if there are none."""
    return column(ids, "ids") if ids else pa.array([], pa.string())
