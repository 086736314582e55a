"""How the records of one log are laid out, found from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zlib import crc32

from streamtemp.errors import InputError
from streamtemp.ingest.dates import DATE
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.roles import Column, choose

SEPARATORS = {"\t": "tabs", "::": "'::'", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
JSON = "json"
PREAMBLE = 50  # The most rows above the first event that can be titles.
COMMENT = re.compile(r"\s*([#%])(\s|$|\1)")
_NUMBER = re.compile(r"[+-]?\.?\d[\d.,\s]*([eE][+-]?\d+)?$")
_NULLS = {"NULL", "null", "NaN", "nan", "NA", "N/A", "None", "\\N", "n/a", "#N/A", "<NA>"}


@dataclass(frozen=True)
class Layout:
    """How to split a log's rows. It is saved in positions, so it holds JSON values and no row's text."""

    separator: str
    keys: dict[str, Any]  # For each role, a column from 0 or a path of JSON keys.
    least: int = 1  # A row has from `least` to `width` fields.
    width: int = 1
    two_kinds: bool = False
    floated: str = ""  # The ends whose ids all have a needless ".0".
    header: int = 0  # its checksum
    time_size: int = 0  # The digits in the shortest of the first times, where the time ends the row.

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


class _Row(NamedTuple):
    line: int
    cells: list[str]


def describe(roles: dict[str, Column]) -> list[str]:
    """What was chosen, and what is odd about the ids."""
    chosen = [f"{role} = {roles[role]}" for role in ("src", "dst", "time", "weight") if role in roles]
    notes = [", ".join(chosen)]
    for end in (roles["src"], roles["dst"]):
        if end.has_floated_ids:
            notes.append(f"the ids in {end} all end in .0, which is dropped")
        if mangled := [value for value in end.values if re.fullmatch(r"\d[.,]\d+E\+\d\d", value)]:
            notes.append(f"ids such as {mangled[0]} seem to have lost digits in a spreadsheet")
        for null in sorted(_NULLS.intersection(end.values)):
            where = f"{end.name or end.place + 1}!={null}"
            notes.append(f"{null} is read as an id; if it means none, pass --where '{where}'")
    return notes


def floated(roles: dict[str, Column]) -> str:
    return " ".join(end for end in ("src", "dst") if roles[end].has_floated_ids)


def time_size(text: str) -> int:
    return len(re.sub(r"(?<=\d{9})[.,].*|(?<=:\d\d:\d\d).*", "", text)) if text[:4].isdecimal() else 0


def find_layout(lines: Sequence[str], options: ReadOptions, earlier: Layout | None) -> Finding | None:
    """The layout of delimited lines, or None if they hold no row. Without a header, `earlier` may apply."""
    widths = {
        separator: Counter(len(row) for _, row in _split(lines, separator) if len(row) > 2 and _has_time(row))
        for separator in SEPARATORS
    }
    votes = {separator: max(counts.values(), default=0) for separator, counts in widths.items()}
    errors = []
    for separator in SEPARATORS:
        if votes[separator] and 2 * votes[separator] > max(votes.values()):
            width = widths[separator].most_common(1)[0][0]
            try:
                return _lay_out(lines, separator, width, options, earlier)
            except InputError as error:
                errors.append(error)
    if errors:
        raise errors[0]
    return None


def _split(lines: Sequence[str], separator: str) -> list[_Row]:
    """Split sample lines, to see how well a separator fits."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    mark = separator if len(separator) == 1 else "\x1f"
    kept = ("" if COMMENT.match(line) else line.replace(separator, mark)[:100_000] for line in lines)
    rows, reader = [], csv.reader(kept, delimiter=mark, skipinitialspace=True, strict=True)
    line = 0
    while line < len(lines):
        try:
            cells = next(reader)
        except csv.Error:  # A stray quote, which may have swallowed the lines after it.
            swallowed = range(line, reader.line_num)
            rows += [_Row(n, [cell.strip(' "') for cell in lines[n].split(separator)]) for n in swallowed]
        else:
            rows.append(_Row(line, [cell.strip() for cell in cells]))
        line = reader.line_num
    return [row for row in rows if any(row.cells)]


def _has_time(cells: Iterable[str]) -> bool:
    return any(_NUMBER.match(cell) or DATE.match(cell) or re.search(r"\d:\d\d", cell) for cell in cells)


def _filled(cells: Sequence[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell), default=0)


def _is_known(cell: str, options: ReadOptions) -> bool:
    asked = {names.squeezed(name) for name in (options.src, options.dst, options.time) if name}
    return names.is_known(cell) or (names.squeezed(cell) in asked and not cell.isdecimal())


def _header(rows: Sequence[_Row], width: int, options: ReadOptions) -> _Row | None:
    """The row above the data that has the most known names, or else the last that could be a header."""
    body = [row.cells for row in rows if len(row.cells) == width and _has_time(row.cells)]
    usual = Counter(map(_filled, body)).most_common(1)[0][0]
    found: dict[tuple[int, int], _Row] = {}
    events = 0
    for row in rows[:PREAMBLE]:
        events += _has_time(row.cells) and sum(map(bool, row.cells)) >= max(usual, 3)
        known = sum(_is_known(cell, options) for cell in row.cells)
        timed = any(names.time_rank(cell) is not None for cell in row.cells)
        if events > 2 or (events and found):
            break
        if sum(map(bool, row.cells)) < 3 or (_has_time(row.cells) and not (timed and known > 2)):
            continue
        recurs = any(a == b != "" for cells in body for a, b in zip(row.cells[:2], cells, strict=False))
        if (timed and known > 1) or (not events and (timed or (_filled(row.cells) == usual and not recurs))):
            found[known, row.line] = row
    # pandas numbers the columns of a frame that has no names.
    is_numbered = rows[0].cells == [str(place) for place in range(width)]
    if is_numbered and len(body) > 1 and len(max(body[1], key=len)) > 8:
        return _Row(rows[0].line, [""] * width)
    return found[max(found)] if found else None


def _commented_header(lines: Sequence[str], separator: str, width: int) -> list[str]:
    for line in reversed(lines):
        for cells in (row.cells for mark in (separator, " ") for row in _split([line.lstrip("#% ")], mark)):
            if len(cells) == width and sum(map(names.is_known, cells)) > 2:
                return cells
    return []


def _lay_out(
    lines: Sequence[str], separator: str, width: int, options: ReadOptions, earlier: Layout | None
) -> Finding:
    rows = _split(lines, separator)
    header = _header(rows, width, options)
    titles = header.cells if header else _commented_header(lines[: rows[0].line], separator, width)
    skip = header.line + 1 if header else 0
    konect = match[1] if (match := re.match(r"%\s*(a?sym|bip|(un)?directed)\b", lines[0])) else ""
    checksum = crc32(repr(titles).encode())
    if earlier and earlier.separator == separator and earlier.least <= width <= earlier.width:
        if titles and checksum == earlier.header:
            return Finding(earlier, skip)
        # A rotated log, or one part of a split file, may not repeat the header.
        if not konect and not any(_is_known(title, options) for title in titles):
            return Finding(earlier)
    body = [row.cells for row in rows if row.line >= skip and len(row.cells) == width]
    filled = max(map(_filled, body), default=0)
    values = [[cells[place] for cells in body] for place in range(width)]
    if any(titles):
        titles = _aligned(titles[: _filled(titles)], [Column(0, "", column) for column in values], separator)
    least = max(_filled(titles), 3 if titles else filled, min(filled, width))
    columns = [
        Column(place, titles[place] if place < len(titles) else "", values[place] if place < width else [])
        for place in range(least)
    ]
    roles = choose(columns, options, konect=bool(konect and not titles))
    two_kinds = names.are_two_kinds(roles["src"].name, roles["dst"].name) or konect == "bip"
    last = roles["time"].values[:-1] if roles["time"].place == least - 1 else []
    keys = {role: column.place for role, column in roles.items()}
    shortest = min(map(time_size, last), default=0)
    layout = Layout(separator, keys, least, max(least, width), two_kinds, floated(roles), checksum, shortest)
    notes = describe(roles)
    above = f"a header on line {skip}" if header else "KONECT's layout" if konect else "no header"
    notes[0] = f"separated by {SEPARATORS[separator]}, with {above}; {notes[0]}"
    if konect in ("sym", "undirected"):
        notes.append("its first line says that it is undirected (see --undirected)")
    if any(cells[0].startswith(("#", "%")) for cells in body):
        notes.append("rows that begin with # or % and no space are read as events")
    return Finding(layout, skip, notes)


def _aligned(titles: list[str], columns: Sequence[Column], separator: str) -> list[str]:
    """Put each name over its own column, where most rows have one field more than the header."""
    used = [place for place, c in enumerate(columns) if 2 * sum(map(bool, c.values)) > len(c.values)]
    if not used or used[-1] != len(titles):
        return titles
    for place in range(1, len(columns)):
        if separator == " " and columns[place].has_hours and columns[place - 1].has_dates:
            return [*titles[:place], "", *titles[place:]]
    if columns[0].counts_rows and not any(c.has_dates or c.has_epochs for c in columns[len(titles) - 1 : -1]):
        return ["", *titles]  # R writes row numbers under no name.
    for title, column in zip(titles, columns, strict=False):
        if names.time_rank(title) is not None and (column.has_dates or column.has_epochs):
            return titles
    raise InputError(
        f"The header has {len(titles)} names but the rows have {len(titles) + 1} fields. Mend it."
    )
