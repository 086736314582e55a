"""An engine's calls that correct what it knows: `retract` and `merge`."""

from typing import Any

import pyarrow as pa

from streamtemp.engine.queries import Queries, Side, ends_of
from streamtemp.engine.writer import Writer
from streamtemp.errors import InputError
from streamtemp.ingest.columns import is_scalar
from streamtemp.ingest.id_parser import IdParser, are_clean, id_column, is_missing
from streamtemp.windows.corrections import MERGE, RETRACT


class CorrectingCalls(Queries):
    """The part of `Engine` that takes back events and unites nodes."""

    _writer: Writer

    def retract(self, src: Any, dst: Any) -> None:
        """Stop counting a pair as a liking, as after a return or an unfollow.

        All the pair's events so far leave its history, from the very next answer on, and it is no longer seen. A later
        event counts again. Like an event, the call is saved at the next commit.

        Parameters
        ----------
        src, dst
            Equally long columns of ids, or a single id for either. A pair that has never met is allowed.

        Raises
        ------
        InputError
            If the columns differ in length, or an id is missing or of the wrong kind. Nothing has then changed.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["ann", "bob"], ["tea", "jam"], [0, 1]), shop.flush()
        >>> shop.retract("ann", "tea")
        >>> [item for item, score in shop.recommend("ann", exclude_seen=True)]
        ['jam', 'tea']
        """
        with self._writer.changing():
            self._writer.correct(RETRACT, self._paired(src, dst))

    def merge(self, alias: Any, into: Any, side: Side = "src") -> None:
        """Give one node's history to another, as when a visitor logs in.

        From the very next answer on, the alias stands for that node, in queries and in later events. If an alias is
        merged again, as on a shared device, only its later events go to the new node. Like an event, the call is saved
        at the next commit.

        Parameters
        ----------
        alias, into
            Equally long columns of ids, or a single id for either. Neither need have had an event yet.
        side
            `"src"` or `"dst"`, in a bipartite network.

        Raises
        ------
        InputError
            If the columns differ in length, or an id is missing or of the wrong kind. Nothing has then changed.

        Examples
        --------
        >>> from streamtemp import Engine
        >>> shop = Engine(model="recency", bipartite=True)
        >>> _ = shop.push(["cookie 7", "bob"], ["tea", "jam"], [0, 1]), shop.flush()
        >>> shop.merge("cookie 7", into="ann")
        >>> shop.recommend("ann", k=1)[0][0], shop.nodes("src")
        ('tea', ['ann', 'bob'])
        """
        (end,) = ends_of(side or "src", self._learner.network.bipartite)
        with self._writer.changing():
            self._writer.correct(MERGE, [(*pair, end) for pair in self._paired(alias, into)])

    def _paired(self, left: Any, right: Any) -> list[tuple[Any, Any]]:
        """Two columns of ids as pairs."""
        columns = []
        for values in (left, right):
            given = id_column(values, self._learner.buffer.validator.id_type)
            ids = self._ids(given)
            # Merging "NULL" would give every guest's history to one customer.
            if given.null_count or (ids.type == pa.string() and self._lacks_any(ids)):
                raise InputError("An id is missing, or is a placeholder such as NULL.")
            columns.append(ids.to_pylist())
        lengths = {
            len(ids) for ids, values in zip(columns, (left, right), strict=True) if not is_scalar(values)
        }
        if len(lengths) > 1:
            raise InputError(f"The columns must be equally long, not {sorted(lengths)}.")
        size = lengths.pop() if lengths else 1
        return list(zip(*(ids if len(ids) == size else ids * size for ids in columns), strict=True))

    def _lacks_any(self, ids: pa.Array) -> bool:
        """Whether any id is empty, or a placeholder that no event has had as its id."""
        if are_clean(ids):
            return False
        suspects = ids.filter(is_missing(IdParser().read(ids, "id", {})))
        return any(not self.knows(text, pending=True) for text in suspects.to_pylist())
