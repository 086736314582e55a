"""Nearest-vector search in a node table, exact or by the index. On a cluster, each shard searches its own rows."""

import numpy as np

from streamtemp.graph.node_table import NodeTable
from streamtemp.numeric.jit import Array
from streamtemp.retrieval import index
from streamtemp.retrieval.exact import search
from streamtemp.retrieval.filters import CandidateFilter
from streamtemp.retrieval.top import Top


class VectorSearch:
    """Searches one table, and keeps its index."""

    def __init__(self, table: NodeTable) -> None:
        self.table, self._parts = table, table.parts.make(_Part)

    def expire(self) -> None:
        """Say that the table has been written to."""
        self._parts.each(_Part.expire)

    def reset(self) -> None:
        """Say that the table has been restored."""
        self._parts.each(_Part.reset)

    def top(
        self, queries: Array, k: int, filters: CandidateFilter, cosine: bool = True, exact: bool = False
    ) -> Top:
        """For each query, the k eligible rows with the highest cosine, or dot product."""
        # The whole pool decides this, so that the number of shards changes no answer.
        indexed = cosine and not exact and len(filters.pool) > index.EXACT
        tops = self._parts.ask(_Part.top, queries, k, filters, cosine, indexed)
        return tops[0] if len(tops) == 1 else Top.merged(tops)


class _Part:
    def __init__(self, table: NodeTable) -> None:
        self._table, self._index = table, index.Index()

    def expire(self) -> None:
        self._index.expire()

    def reset(self) -> None:
        self._index = index.Index()

    def top(self, queries: Array, k: int, filters: CandidateFilter, cosine: bool, indexed: bool) -> Top:
        table, share = self._table, self._table.nodes.share
        if indexed and len(filters.pool):
            top = self._index.by_sketch(table.values, table.changed, queries, k, filters)
        else:
            top = search(table.values, queries, k, filters, cosine)
        return top if share.shards == 1 else Top(np.where(top.rows < 0, -1, share.rows(top.rows)), top.scores)
