"""Many nodes' recommendations as one table, for a notebook, a mail campaign or `streamtemp export`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.engine.queries import Id
from streamtemp.engine.rankings import id_array
from streamtemp.errors import InputError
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
    **filters: Any,
) -> Iterator[pa.Table]:
    """`Engine.recommendation_table` in parts, all with the same columns. There is at least one."""
    sources = _everyone(engine) if nodes is None else column(nodes, "ids").to_pylist()
    catalog, is_empty = _attributes(engine, [attributes] if isinstance(attributes, str) else attributes), True
    filters = {name: list(own) if isinstance(own, Iterator) else own for name, own in filters.items()}
    for start in range(0, max(len(sources), 1), _SOURCES):
        askers = sources[start : start + _SOURCES]
        with engine.frozen():
            rankings = engine.recommend_many(askers, k, **filters) if askers else []
            items = [[item for item, _ in ranking] for ranking in rankings]
            reasons = [
                reason
                for asker, own in zip(askers, items, strict=True)
                for reason in (engine.explain(asker, own, at=filters.get("at")) if explain and own else ())
            ]
        first, given = 1 + filters.get("offset", 0), id_array([item for own in items for item in own])
        columns = {
            "node": id_array([asker for asker, own in zip(askers, items, strict=True) for _ in own]),
            "rank": pa.array([first + place for own in items for place in range(len(own))], pa.int32()),
            "recommendation": given,
            "score": pa.array([score for ranking in rankings for _, score in ranking], pa.float64()),
        } | ({"reason": pa.array(reasons, pa.string())} if explain else {})
        table = pa.table(columns)
        if catalog:
            rows = pc.index_in(given.cast(pa.string()), catalog[0])
            for name, cells in zip(catalog.column_names[1:], catalog.columns[1:], strict=True):
                table = table.append_column(f"{name}_" if name in columns else name, cells.take(rows))
        if len(table) or (is_empty and start + _SOURCES >= len(sources)):
            is_empty = False
            yield table


def _everyone(engine: "Engine") -> list[Any]:
    """The sources, but for those who have opted out. In any other network, a block is about being recommended."""
    blocked = set(engine.catalog.blocked("src") if engine.config.bipartite else ())
    return [node for node in engine.nodes("src") if str(node) not in blocked]


def _attributes(engine: "Engine", names: Sequence[str]) -> pa.Table | None:
    """The catalog's ids, and then the named columns."""
    if not names:
        return None
    catalog = engine.catalog.table()
    known = catalog.column_names[1:]
    if absent := [name for name in names if name not in known]:
        raise InputError(f"The catalog has no attribute {absent[0]!r}. It has: {', '.join(known) or 'none'}.")
    return catalog.select([0, *(1 + known.index(name) for name in dict.fromkeys(names))])
