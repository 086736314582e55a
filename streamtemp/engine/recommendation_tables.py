"""Many nodes' recommendations as one table, for a notebook, a mail campaign or `streamtemp export`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streamtemp.engine.queries import Id
from streamtemp.engine.rankings import id_array
from streamtemp.ingest.columns import column

if TYPE_CHECKING:
    from streamtemp.engine.engine import Engine

_SOURCES = 4096  # Recommendations are made for this many at a time.


def recommendation_tables(
    engine: "Engine",
    nodes: Iterable[Id] | None,
    k: int,
    explain: bool,
    attributes: Sequence[str],
    label: str | None,
    **filters: Any,
) -> Iterator[pa.Table]:
    """`Engine.recommendation_table` in parts, all with the same columns. There is at least one."""
    sources = _everyone(engine) if nodes is None else column(nodes, "ids").to_pylist()
    names, is_empty = dict.fromkeys([attributes] if isinstance(attributes, str) else attributes), True
    filters = {name: list(own) if isinstance(own, Iterator) else own for name, own in filters.items()}
    for start in range(0, max(len(sources), 1), _SOURCES):
        askers = sources[start : start + _SOURCES]
        with engine.frozen():
            rankings = engine.recommend_many(askers, k, **filters) if askers else []
            items = [[item for item, _ in ranking] for ranking in rankings]
            reasons = [
                reason
                for asker, own in zip(askers, items, strict=True)
                for reason in (
                    engine.explain(asker, own, at=filters.get("at"), label=label)
                    if (explain or label) and own
                    else ()
                )
            ]
        first, given = 1 + filters.get("offset", 0), id_array([item for own in items for item in own])
        columns = {
            "node": id_array([asker for asker, own in zip(askers, items, strict=True) for _ in own]),
            "rank": pa.array([first + place for own in items for place in range(len(own))], pa.int32()),
            "recommendation": given,
            "score": pa.array([score for ranking in rankings for _, score in ranking], pa.float64()),
        } | ({"reason": pa.array(reasons, pa.string())} if explain or label else {})
        table = pa.table(columns)
        rows = engine.catalog.lookup(given, list(names)) if names else []
        for name in names:
            cells = pa.array([row[name] for row in rows], pa.string())
            table = table.append_column(f"{name}_" if name in columns else name, cells)
        if len(table) or (is_empty and start + _SOURCES >= len(sources)):
            is_empty = False
            yield table


def _everyone(engine: "Engine") -> list[Any]:
    """The sources, but for those who have opted out. In any other network, a block is about being recommended."""
    blocked = set(engine.catalog.blocked("src") if engine.config.bipartite else ())
    return [node for node in engine.nodes("src") if str(node) not in blocked]
