"""How far each file of a stream has been read: the part of a position that `Replay` and `Tail` share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from streamtemp.errors import InputError
from streamtemp_connectors.files.content import Content
from streamtemp_connectors.files.marks import Mark
from streamtemp_connectors.files.paths import REMEMBERED
from streamtemp_connectors.parsing.layout import Layout


class FileOffsets:
    """A `Mark` for each file that has been read, by the file's number."""

    def __init__(self, position: Mapping[str, Any] | None) -> None:
        self._marks = {plain["number"]: Mark.from_plain(plain) for plain in (position or {}).get("files", ())}
        self.born: int = max(self._marks, default=0)  # The number of the latest new file.

    @staticmethod
    def for_live(position: Mapping[str, Any] | None) -> "FileOffsets":
        if position and "replay" in position:
            raise InputError("A replay into this state was interrupted. Run it again to its end first.")
        return FileOffsets(position)

    @property
    def marks(self) -> Collection[Mark]:
        """In the order in which their files were begun."""
        return self._marks.values()

    @property
    def saved(self) -> dict[str, Any]:
        return {"files": [mark.plain for mark in self.marks]}

    @property
    def two_kinds(self) -> bool | None:
        """Whether the columns' names tell sources from destinations, once any are known."""
        return any(mark.layout.two_kinds for mark in self.marks) if self.marks else None

    def put(self, mark: Mark) -> Mark:
        """Record a mark, giving it a number if its file is new."""
        if not mark.number:
            self.born += 1
            mark = replace(mark, number=self.born)
            if self.born % 100 == 0:
                self._prune()
        self._marks[mark.number] = mark
        return mark

    def amend(self, mark: Mark, closed: bool, stamp: Sequence[int] = ()) -> None:
        now = self._marks.get(mark.number)
        if now and (now.closed, tuple(now.stamp)) != (closed, stamp):
            self._marks[mark.number] = replace(now, closed=closed, stamp=stamp)

    def is_at(self, mark: Mark) -> bool:
        now = self._marks.get(mark.number, mark)
        return (now.offset, now.reported) == (mark.offset, mark.reported)

    def has_begun(self, mark: Mark, since: int) -> bool:
        """Whether a file with the same first row was begun after the one numbered `since`."""
        later = takewhile(lambda other: other.number > since, reversed(self._marks.values()))
        return any(other.rungs[:1] == mark.rungs[:1] and other.may_be(mark.path) for other in later)

    def untouched(self, content: Content, name: str, stamp: tuple[int, int]) -> Mark | None:
        """The mark at this file's end, if the file has not changed since. That spares reading it through."""
        alike = (mark for mark in self.marks if tuple(mark.stamp) == stamp and mark.may_be(name))
        return next((mark for mark in alike if mark.begins(content.head(mark.first))), None)

    def unclosed(self, log: Path) -> list[Mark]:
        name = str(log)
        return [mark for mark in self.marks if mark.log == name and not mark.closed]

    def layout_before(self, log: Path | None = None) -> Layout | None:
        """The layout that a file without a header inherits: its own log's if possible, else the latest."""
        name = str(log)
        marks = [mark for mark in self.marks if mark.log == name] or list(self.marks)
        return marks[-1].layout if marks else None

    def _prune(self) -> None:
        """Keep the latest marks, and for each file that still exists the latest that bears its name."""
        latest = {mark.path: mark for mark in self.marks}
        for mark in list(self.marks)[:-REMEMBERED]:
            if latest[mark.path] is not mark or not any(
                Path(mark.path + end).is_file() for end in ("", ".gz")
            ):
                del self._marks[mark.number]
