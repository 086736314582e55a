"""Cells that hold several values, such as the products of one basket."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.columns import decoded, is_list
from streamtemp.numeric.jit import Array

BRACKETS = "[](){} "
QUOTES = "'\" "
_PLURAL = re.compile(r"(items|products|skus|ids|codes|recipients|receivers|tags|list|basket|cart)\W*$", re.I)


def flatten(columns: dict[str, pa.Array]) -> tuple[dict[str, pa.Array], Array, Array, Array]:
    """Give each element of the list columns a row. Lists in one row go side by side, and single values repeat.

    Returns the new columns and, for each new row, its old row, whether a list there was empty, and whether the
    lists there differ in length. Either of the last two leaves one row.
    """
    lists = {role: values for role, values in columns.items() if is_list(values.type)}
    lengths = np.array([pc.list_value_length(values).fill_null(-1).to_numpy() for values in lists.values()])
    longest, empty = np.maximum(lengths.max(axis=0), 1), (lengths == 0).any(axis=0)
    uneven = ((lengths > 1) & (lengths != longest)).any(axis=0)
    counts = np.where(empty | uneven, 1, longest)
    rows = np.arange(len(counts)).repeat(counts)
    within = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    flat = {role: values.take(rows) for role, values in columns.items() if role not in lists}
    for (role, values), sizes in zip(lists.items(), np.maximum(lengths, 0), strict=True):
        places = (sizes.cumsum() - sizes)[rows] + np.minimum(within, sizes[rows] - 1)
        flat[role] = decoded(values.flatten()).take(pa.array(places, mask=sizes[rows] == 0))
    return flat, rows, empty[rows], uneven[rows]


def split(texts: pa.Array, separator: str) -> pa.Array:
    """Text such as `a,b` or `['a', 'b']` as lists. `[]` is an empty list, and an empty text is null."""
    bare = pc.replace_substring_regex(texts, r"^[\[{](.*)[\]}]$|^\((.*)\)$", r"\1\2")
    parts = pc.split_pattern(bare, separator)
    values = pc.utf8_trim(parts.values, QUOTES)
    filled = pc.binary_length(values).to_numpy() > 0
    offsets = np.append(0, filled.cumsum())[parts.offsets.to_numpy()].astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values.filter(filled), mask=pc.equal(texts, ""))


def list_separator(name: str, cells: Sequence[str]) -> str | None:
    """The mark between the values, if this sample of a column of ids holds lists and not names such as "Lee, Ann"."""
    cells = [cell for cell in dict.fromkeys(cells) if cell]
    if 2 * sum(
        cell[0] + cell[-1] in ("[]", "{}") and bool(re.search("[,'\"]", cell)) for cell in cells
    ) > len(cells):
        return ","
    is_plural = bool(_PLURAL.search(name))
    for separator in ",;| ":
        lists = [[part.strip(BRACKETS + QUOTES) for part in cell.split(separator)] for cell in cells]
        if not (several := [parts for parts in lists if len(parts) > 1]):
            continue
        # In a list, the values that follow the mark are of the same sort as those that start a cell.
        firsts = {parts[0] for parts in lists}
        later = {part for parts in several for part in parts[1:] if part}
        recur = 2 * len(later & firsts) > len(later)
        are_codes = all(re.fullmatch(r"\S*[\d@]\S*", part) for parts in several for part in parts if part)
        is_common = 10 * len(several) >= len(lists)
        vary = len({len(parts) for parts in lists}) > 2 and separator != " "
        if (recur and are_codes) or (is_common and recur + are_codes + is_plural + vary >= 2):
            return separator
    return None
