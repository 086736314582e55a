"""The marks of all the files that a stream has read: the part of a position that files share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from streamtemp.errors import InputError
from streamtemp_connectors.files.content import Content
from streamtemp_connectors.files.marks import Mark
from streamtemp_connectors.files.paths import REMEMBERED
from streamtemp_connectors.parsing.layout import Layout


class Ledger:
    def __init__(self, position: Mapping[str, Any] | None) -> None:
        self.marks = [Mark.from_plain(plain) for plain in (position or {}).get("files", ())]  # oldest first

    @staticmethod
    def for_live(position: Mapping[str, Any] | None) -> "Ledger":
        if position and "replay" in position:
            raise InputError("A replay into this state was interrupted. Run it again to its end first.")
        return Ledger(position)

    @property
    def saved(self) -> dict[str, Any]:
        return {"files": [mark.plain for mark in self.marks]}

    @property
    def two_kinds(self) -> bool | None:
        """Whether the columns' names tell sources from destinations, once any are known."""
        return any(mark.layout.two_kinds for mark in self.marks) if self.marks else None

    def put(self, old: Mark | None, new: Mark, latest: bool = True) -> Mark:
        if latest:
            self.marks = [*(mark for mark in self.marks if mark is not old), new]
        else:
            self.marks = [new if mark is old else mark for mark in self.marks]
        return new

    def prune(self) -> None:
        """Keep the latest marks, and for each file that still exists the latest that bears its name."""
        latest = {mark.path: mark for mark in self.marks}
        older = [m for m in self.marks[:-REMEMBERED] if latest[m.path] is m and Path(m.path).is_file()]
        self.marks = older + self.marks[-REMEMBERED:]

    def untouched(self, content: Content, stamp: tuple[int, int]) -> Mark | None:
        """The mark at this file's end, if the file has not changed since. That spares reading it through."""
        alike = (mark for mark in self.marks if tuple(mark.stamp) == stamp)
        return next((mark for mark in alike if mark.begins(content.head(mark.first))), None)

    def unclosed(self, log: Path) -> list[Mark]:
        return [mark for mark in self.marks if not mark.closed and mark.log == log]

    def layout_before(self, log: Path | None = None) -> Layout | None:
        """The layout that a file without a header inherits: its own log's if possible, else the latest."""
        marks = [mark for mark in self.marks if mark.log == log] or self.marks
        return marks[-1].layout if marks else None
