"""Results that can be had as a table in one call, and that a notebook shows as one."""

from collections.abc import Iterable
from dataclasses import fields
from html import escape
from typing import Any, TypeVar

import pyarrow as pa

Record = TypeVar("Record")
_SHOWN = 50  # The most rows that a notebook shows.


class Tabular:
    """A result that is also a table."""

    def to_arrow(self) -> pa.Table:
        """The result as an Arrow table."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The result as a pandas data frame."""
        return self.to_arrow().to_pandas()


class Records(Tabular, list[Record]):
    """A list of one kind of dataclass. As a table, it has a column for each field."""

    def __init__(self, kind: Any, records: Iterable[Record]) -> None:
        super().__init__(records)
        self._names = [field.name for field in fields(kind)]

    def to_arrow(self) -> pa.Table:
        return pa.table({name: _column([getattr(record, name) for record in self]) for name in self._names})

    def _repr_html_(self) -> str:
        return html_table(self.to_arrow())


def _column(values: list[Any]) -> pa.Array:
    """Where one side's ids are integers and the other's text, a column that has both is text."""
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array([list(map(str, own)) if isinstance(own, list) else str(own) for own in values])


def html_table(table: pa.Table, caption: str = "") -> str:
    """The first rows of a table, with all text escaped."""

    def row(tag: str, cells: Any) -> str:
        texts = (f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    rows = [row("td", cells.values()) for cells in table.slice(0, _SHOWN).to_pylist()]
    caption += f" The first {_SHOWN} of {len(table):,}." if len(table) > _SHOWN else ""
    head = f"<caption>{escape(caption)}</caption><thead>{row('th', table.column_names)}</thead>"
    return f'<table class="dataframe">{head}<tbody>{"".join(rows)}</tbody></table>'
