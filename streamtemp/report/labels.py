"""The user's own names for groups of nodes."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from streamtemp.errors import InputError
from streamtemp.report.animation import Node


def read_labels(path: Path, nodes: Sequence[Node]) -> list[str | None]:
    """Each node's label, from rows of an id, a label and perhaps a side. A header matches no id, so is ignored."""
    places: dict[str, list[int]] = {}
    for place, node in enumerate(nodes):
        places.setdefault(node.id, []).append(place)
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [_rows(text, mark) for mark in "\t;, "]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a CSV file in UTF-8: {error}.") from error
    if any(table and not table[0][0] and any(table[0][2:]) for table in tables):
        raise InputError(
            f"The first column of {path} has no name, so it may hold row numbers and not ids. "
            "Remove it, or give it a name."
        )
    rows = max(([row for row in table if row[0] in places] for table in tables), key=len)
    if not rows:
        raise InputError(f"{path} labels no node in the picture. Give it rows such as: {nodes[0].id},sales")

    labels: list[str | None] = [None] * len(nodes)
    for name, label, *rest in rows:
        side = rest[0] if rest and rest[0] in ("src", "dst") else None
        meant = [place for place in places[name] if not side or nodes[place].side in (side, None)]
        if len(meant) > 1:
            raise InputError(f"{name!r} is on both sides, so {path} needs a third column with src or dst.")
        for place in meant:
            if labels[place] not in (None, label):
                raise InputError(f"{path} gives {name!r} two labels: {labels[place]!r} and {label!r}.")
            labels[place] = label
    return labels


def _rows(text: str, delimiter: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader if len(row) > 1 and row[1].strip()]
