"""Infer the separator and the header of delimited text from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

from streamtemp.errors import InputError
from streamtemp.ingest.dates import DATE
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.column import Column
from streamtemp_connectors.parsing.layout import Finding, Layout, lay_out, time_size
from streamtemp_connectors.parsing.path_columns import path_columns

SEPARATORS = {"\t": "tabs", "::": "'::'", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
PREAMBLE = 50  # The most rows above the first event that can be titles.
COMMENT = re.compile(r"\s*([#%])(\s|$|\1)")
_NUMBER = re.compile(r"[+-]?\.?\d[\d.,\s]*([eE][+-]?\d+)?$")
_FIELDS = re.compile(r"#\s?fields:?\s", re.IGNORECASE)
_LIST = re.compile(r"feat|list|vector|embedding|attr|\.\.\.", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]


class _Sample(NamedTuple):
    """The first lines, as one separator splits them."""

    lines: Sequence[str]
    rows: list[_Row]
    separator: str
    width: int  # of most rows
    timed: bool  # If not, the rows are taken to have their time in the file's path.


def find_layout(
    lines: Sequence[str], options: ReadOptions, earlier: Layout | None, path: str = ""
) -> Finding | None:
    """The layout of delimited lines, or None if they hold no row. Without a header, `earlier` may apply."""
    # Zeek and W3C logs name their columns in one of several lines such as `#fields`.
    if any(_FIELDS.match(line) for line in lines[:PREAMBLE]):
        lines = [f"# {line[1:]}" if line.startswith("#") else line for line in lines]
    # Each of a log's many files comes here, and most have only one of the separators.
    text = "\n".join(lines)
    splits = {
        mark: _split(lines, mark) for mark in SEPARATORS if mark in text or (mark == " " and "\t" in text)
    }
    errors = []
    for timed in (True, False) if path_columns(path) else (True,):
        widths = {
            separator: Counter(len(cells) for _, cells in rows if _is_event(cells, timed))
            for separator, rows in splits.items()
        }
        votes = {separator: max(counts.values(), default=0) for separator, counts in widths.items()}
        for separator, rows in splits.items():
            if votes[separator] and 2 * votes[separator] > max(votes.values()):
                table = _Sample(lines, rows, separator, widths[separator].most_common(1)[0][0], timed)
                try:
                    if finding := _lay_out(table, options, earlier, path):
                        return finding
                except InputError as error:
                    errors.append(error)
    if errors:
        raise errors[0]
    return None


def find_header(lines: Sequence[str]) -> tuple[str, int, list[str]]:
    """For a table that need not hold events: its separator, the lines up to its first row, and its column names.

    The header is the first row with two names, and the separator is that which gives most rows as many fields.
    """

    def fit(separator: str) -> tuple[float, _Row]:
        rows = _split(lines, separator)
        width = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
        full = [row for row in rows[:PREAMBLE] if sum(map(bool, row.cells)) > 1]
        header = next((row for row in full if len(row.cells) >= width), _Row(-1, []))
        same = sum(len(row.cells) == len(header.cells) for row in rows if row.line >= header.line)
        return same / 2 ** (separator in " |"), header  # Bars and spaces also stand within cells.

    separator = max(SEPARATORS, key=lambda mark: fit(mark)[0])
    if not (header := fit(separator)[1]).cells:
        raise InputError("It needs a header that names the column of ids and at least one attribute.")
    if _NUMBER.match(header.cells[0]):
        raise InputError(f"Its first line must name the columns, but begins with {header.cells[0]!r}.")
    return separator, header.line + 1, header.cells


def _is_event(cells: Sequence[str], timed: bool) -> bool:
    return len(cells) > 2 and _has_time(cells) if timed else len(cells) > 1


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
    asked = {names.squeezed(name) for name in options.columns}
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


def _untimed_header(rows: Sequence[_Row], options: ReadOptions) -> _Row | None:
    """The first row, if it has a known name or is the only one without digits."""
    digits = [any(map(str.isdigit, "".join(row.cells))) for row in rows]
    is_known = any(_is_known(cell, options) for cell in rows[0].cells)
    return rows[0] if is_known or (len(rows) > 1 and not digits[0] and all(digits[1:])) else None


def _commented_header(sample: _Sample, options: ReadOptions) -> list[str]:
    """The names in a comment above the first row."""
    for line in reversed(sample.lines[: sample.rows[0].line]):
        text, declared = _FIELDS.subn("", line)
        for _, cells in (
            row for mark in (sample.separator, " ") for row in _split([text.lstrip("#% ")], mark)
        ):
            known = sum(_is_known(cell, options) for cell in cells)
            if len(cells) == sample.width and (declared or known > 1 + sample.timed):
                return cells
    return []


def _lay_out(sample: _Sample, options: ReadOptions, earlier: Layout | None, path: str) -> Finding | None:
    lines, rows, separator, width, timed = sample
    header = _header(rows, width, options) if timed else _untimed_header(rows, options)
    titles = header.cells if header else _commented_header(sample, options)
    skip = header.line + 1 if header else 0
    konect = lines[0].lstrip("% ") if re.match(r"%\s*(a?sym|bip|(un)?directed)\b", lines[0]) else ""
    checksum = crc32(repr(titles).encode())
    if earlier and earlier.separator == separator and earlier.least <= width <= earlier.width:
        if titles and checksum == earlier.header:
            return Finding(earlier, skip)
        # A rotated log, or one part of a split file, may not repeat the header.
        if not konect and not any(_is_known(title, options) for title in titles):
            return Finding(earlier)
    body = [row.cells for row in rows if row.line >= skip and len(row.cells) == width]
    if not (body or timed):
        return None
    filled = max(map(_filled, body), default=0)
    values = [[cells[place] for cells in body] for place in range(width)]
    if any(titles):
        titles = _aligned(titles[: _filled(titles)], [Column(0, "", column) for column in values], separator)
    least = max(_filled(titles), 2 + timed if titles else filled, min(filled, width))
    columns = [
        Column(place, titles[place] if place < len(titles) else "", values[place] if place < width else [])
        for place in range(least)
    ]
    finding = lay_out(separator, columns, range(least), options, path, konect)
    time = finding.roles["time"]
    if not (timed or finding.layout.from_path):
        return None
    shortest = min(map(time_size, time.values[:-1]), default=0) if time.place == least - 1 else 0
    finding.layout = replace(
        finding.layout, least=least, width=max(least, width), header=checksum, time_size=shortest
    )
    above = f"a header on line {skip}" if header else "KONECT's layout" if konect else "no header"
    above = "names in a comment" if titles and not header else above
    finding.skip = skip
    finding.notes[0] = f"separated by {SEPARATORS[separator]}, with {above}; {finding.notes[0]}"
    if konect.startswith(("sym", "undirected")):
        finding.notes.append("its first line says that it is undirected (see --undirected)")
    if any(cells[0].startswith(("#", "%")) for cells in body):
        finding.notes.append("rows that begin with # or % and no space are read as events")
    return finding


def _aligned(titles: list[str], columns: Sequence[Column], separator: str) -> list[str]:
    """Put each name over its own column, where most rows have one field more than the header.

    Either a time takes two fields, or R has written a row name first, or the last name stands for several fields.
    """
    used = [place for place, c in enumerate(columns) if 2 * c.filled > len(c.values)]
    extra = used[-1] + 1 - len(titles) if used else 0
    has_row_names = len(columns[0].distinct) == len(columns[0].values) and not columns[0].has_dates
    for place in range(1, len(columns)) if separator == " " and extra in (1, 1 + has_row_names) else ():
        if columns[place].has_hours and columns[place - 1].has_dates:
            titles = [""] * (extra - 1) + titles
            return [*titles[:place], "", *titles[place:]]
    if extra != 1:
        return titles
    timed = [place for place, title in enumerate(titles) if names.time_rank(title) is not None]
    are_times = [column.has_dates or column.has_epochs for column in columns]
    as_is, shifted = any(are_times[n] for n in timed), any(are_times[n + 1] for n in timed)
    if as_is != shifted and (as_is or has_row_names):
        return titles if as_is else ["", *titles]
    if _LIST.search(titles[-1]) or (not has_row_names and (as_is or not shifted)):
        return titles
    if has_row_names and len(columns[0].values) > 2 and columns[0].rises:
        return ["", *titles]
    raise InputError(
        f"The header has {len(titles)} names but the rows have {len(titles) + 1} fields. Add the missing name."
    )
