"""The report as an object, which a notebook shows inline."""

import os
from html import escape
from pathlib import Path

from streamtemp import Engine
from streamtemp.report.pages import check_destination, report_page, write_page


class Report:
    """The page that `streamtemp report` writes, as of now. End a notebook's cell with it to see it there.

    Parameters
    ----------
    engine
        An engine in which a window has closed.
    labels
        A CSV file of id and label, by which the nodes are coloured.
    title
        The page's heading.

    Attributes
    ----------
    html : str
        The whole page.

    Raises
    ------
    StateError
        If no window has closed.
    MissingExtraError
        Without the `report` extra.

    Examples
    --------
    >>> engine = Engine("1h", "recency")
    >>> _ = engine.push("ann", "bob", 60), engine.flush()
    >>> Report(engine, title="Calls")
    <Report 'Calls': save it with .save("report.html"), or show it in a notebook>
    """

    def __init__(
        self, engine: Engine, labels: str | os.PathLike[str] | None = None, title: str = "Report"
    ) -> None:
        self.html, self._title = report_page(engine, None if labels is None else Path(labels), title), title

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file whose name ends in .html."""
        check_destination(Path(path))
        write_page(Path(path), self.html)

    def __repr__(self) -> str:
        return f'<Report {self._title!r}: save it with .save("report.html"), or show it in a notebook>'

    def _repr_html_(self) -> str:
        """A sandboxed frame, so that the page and the notebook can neither restyle nor read each other."""
        frame = 'sandbox="allow-scripts" style="width: 100%; height: 900px; border: 0"'
        return f'<iframe {frame} title="{escape(self._title)}" srcdoc="{escape(self.html)}"></iframe>'
