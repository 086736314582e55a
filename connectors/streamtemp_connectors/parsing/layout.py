"""Where a log keeps the source, the destination and the time, whatever its format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pyarrow as pa

from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import kinds, names
from streamtemp_connectors.parsing.column import Column
from streamtemp_connectors.parsing.path_columns import path_columns
from streamtemp_connectors.parsing.roles import choose

JSON = "json"  # Stands for the separator of records with named fields.


@dataclass(frozen=True)
class Layout:
    """How to split a log's rows. It is saved in positions, so it holds JSON values and no row's text."""

    separator: str
    keys: dict[str, Any]  # For each role, a column from 0, a path of JSON keys, or a table's column name.
    least: int = 1  # A row has from `least` to `width` fields.
    width: int = 1
    two_kinds: bool = False
    header: int = 0  # its checksum
    time_size: int = 0  # The digits in the shortest of the first times, where the time ends the row.
    from_path: dict[str, list[str]] = field(
        default_factory=dict
    )  # For a role in the file's path: [name, value].

    @staticmethod
    def from_plain(plain: Mapping[str, Any]) -> "Layout":
        return Layout(**{part.name: plain[part.name] for part in fields(Layout) if part.name in plain})

    def at(self, path: str) -> "Layout":
        """The same layout for another file, whose path gives other values."""
        values = path_columns(path) if self.from_path else {}
        return replace(
            self, from_path={r: [name, values.get(name, "")] for r, (name, _) in self.from_path.items()}
        )

    @property
    def exposes_fragments(self) -> bool:
        """Whether a half-written row is either rejected, or already has the whole of every field that is used."""
        return self.separator == JSON or self.time_size > 8 or max(self.keys.values()) < self.least - 1

    def is_cut_short(self, time: str) -> bool:
        return time_size(time) < self.time_size


@dataclass
class Finding:
    """A layout as it was inferred, with notes for the user."""

    layout: Layout
    skip: int = 0  # lines before the first row
    notes: list[str] = field(default_factory=list)
    roles: dict[str, Column] = field(default_factory=dict)
    has_ratings: bool | None = None  # None where the names of the ends leave no doubt about their kinds.

    def weigh_kinds(self, columns: Mapping[str, pa.Array] | None = None) -> None:
        """Where the columns' names do not say whether the ends are two kinds of thing, let their ids say.

        `columns` holds more rows than the sample from which the layout was inferred.
        """
        columns = columns or {
            role: pa.array(column.values, pa.string()) for role, column in self.roles.items()
        }
        is_movielens = self.layout.separator == "::"
        if self.has_ratings is not None and kinds.are_two(columns, self.has_ratings, is_movielens):
            self.layout = replace(self.layout, two_kinds=True)
            self.notes.append(
                "its sources and destinations seem to be numbered separately (see --no-bipartite)"
            )


def lay_out(
    separator: str,
    columns: Sequence[Column],
    keys: Sequence[Any],
    options: ReadOptions,
    path: str,
    konect: str = "",
) -> Finding:
    """Choose among sampled columns, each of which is read by its key. `konect` is KONECT's first line, if any."""
    in_path = [Column(-1, name, [value]) for name, value in path_columns(path).items()]
    roles = choose(columns, in_path, options, konect)
    src, dst = roles["src"].name, roles["dst"].name
    layout = Layout(
        separator,
        {role: keys[column.place] for role, column in roles.items() if column.place >= 0},
        two_kinds=names.are_two_kinds(src, dst) or "bip" in konect.split(),
        from_path={role: [column.name, *column.values] for role, column in roles.items() if column.place < 0},
    )
    chosen = [f"{role} = {roles[role]}" for role in ("src", "dst", "time", "weight") if role in roles]
    notes = [", ".join(chosen)]
    notes += [
        f"rows that {roles[role]} marks as removing a link retract it" for role in roles.keys() & {"change"}
    ]
    finding = Finding(layout, 0, notes, roles)
    if not (
        layout.two_kinds or konect or names.are_one_kind(src, dst) or {"src", "dst"} & layout.from_path.keys()
    ):
        finding.has_ratings = any(column.has_ratings for column in columns if column not in roles.values())
    return finding


def time_size(text: str) -> int:
    """The length of a time without its fraction of a second, or 0 unless it starts with four digits."""
    return len(re.sub(r"(?<=\d{9})[.,].*|(?<=:\d\d:\d\d).*", "", text)) if text[:4].isdecimal() else 0
