"""Results that can be had as a table in one call, and that a notebook shows as one."""

from html import escape
from typing import Any

import pyarrow as pa

_SHOWN = 50  # The most rows that a notebook shows.


class Tabular:
    """A result that is also a table."""

    def to_arrow(self) -> pa.Table:
        """The result as an Arrow table."""
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """The result as a pandas data frame."""
        return self.to_arrow().to_pandas()


def html_table(table: pa.Table, caption: str = "") -> str:
    """The first rows of a table, with all text escaped."""

    def row(tag: str, cells: Any) -> str:
        texts = (f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return "<tr>" + "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts) + "</tr>"

    rows = [row("td", cells.values()) for cells in table.slice(0, _SHOWN).to_pylist()]
    caption += f" The first {_SHOWN} of {len(table):,}." if len(table) > _SHOWN else ""
    head = f"<caption>{escape(caption)}</caption><thead>{row('th', table.column_names)}</thead>"
    return f'<table class="dataframe">{head}<tbody>{"".join(rows)}</tbody></table>'
