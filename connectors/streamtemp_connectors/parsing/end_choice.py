"""Choose the columns that hold the source and the destination, by names and by values."""

import re
from collections.abc import Sequence

from streamtemp.errors import InputError
from streamtemp.ingest.id_parser import is_placeholder
from streamtemp.ingest.lists import list_separator
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.column import MANY, Column


def named_ends(free: Sequence[Column], roles: dict[str, Column]) -> dict[str, Column]:
    """The ends that have no role yet, where just one column has a usual name for each."""

    def called(stems: frozenset[str]) -> list[Column]:
        found = [c for c in free if c.name and names.stem(c.name) in stems and not c.has_dates]
        if len({names.stem(column.name) for column in found}) == 1:  # user_id goes before user_name
            found = [column for column in found if column.filled >= 0.6 * max(c.filled for c in found)]
            return [column for column in found if names.squeezed(column.name).endswith("id")] or found
        return found

    missing = [(side, role) for side, role in enumerate(("src", "dst")) if role not in roles]
    choices = [{role: called(pair[side]) for side, role in missing} for pair in names.ENDS]
    whole = [choice for choice in choices if all(choice.values())]
    if not whole:  # Perhaps `user` and `target`, or one known name and one other.
        whole = [{role: choices[0][role] + choices[1][role] for _, role in missing}]
    if len(whole) > 1:
        return {}
    return {role: found[0] for role, found in whole[0].items() if len(found) == 1}


def other_ends(free: Sequence[Column], count: int, time: Column, options: ReadOptions) -> Sequence[Column]:
    """Ends with no known name: the only columns left, or the first ones of a log without a header."""
    free = [column for column in free if any(column.values) or not column.values]
    if any(column.name for column in free):
        free = [c for c in free if c.name and names.squeezed(c.name) not in names.MEASURES | names.KINDS]
        return free if len(free) == count else ()
    if len(free) > count and (0 <= time.place < 2 and not options.time):
        return ()
    ends, others = free[:count], free[count:]
    return ends if len(ends) == count and not any(_is_no_end(end, ends, others) for end in ends) else ()


def refuse_doubtful_ends(roles: dict[str, Column], free: Sequence[Column], options: ReadOptions) -> None:
    """Stop if another column names the visitors whose source is empty, or if an end's cells hold lists."""
    src = roles["src"]
    empty = [row for row, value in enumerate(src.values) if is_placeholder(value)]
    for other in free if not options.src and len(empty) > 0.05 * len(src.values) else ():
        is_filled = len(other.values) == len(src.values) and any(other.values[row] for row in empty)
        if is_filled and names.is_anonymous_id(other.name):
            raise InputError(
                f"{src} is empty in {len(empty)} of the first {len(src.values)} rows, where {other} names the visitor. "
                f"Pass --src '{src},{other}' for the first that is not empty, or name just one of them."
            )
    for end in () if options.explode else ("src", "dst"):
        if mark := list_separator(roles[end].name, roles[end].values):
            example = next((value for value in roles[end].values if mark in value), roles[end].values[0])
            raise InputError(
                f"{roles[end]} seems to hold several ids in a cell, as in {example[:60]!r}. Pass --explode "
                f"'{'src=' * (end == 'src')}{mark}' for an event with each, or --explode none if a cell is one id."
            )


def _is_no_end(column: Column, ends: Sequence[Column], others: Sequence[Column]) -> bool:
    """Whether an unnamed column holds a constant, a type or a row's own id, while a later one could hold ids."""
    values, size = column.distinct, len(column.values)
    if others and size >= MANY and column is ends[0] and column.counts_rows:
        return True
    are_words = not any(re.search(r"\d", value) for value in values)
    are_types = are_words and all(names.EVENT_TYPES & set(names.words(value)) for value in values)
    if others and values and are_types:
        return True
    rivals = [c for c in others if len(c.distinct) > 2 and not (c.has_dates or c.has_hours)]
    if not (
        are_words and len(values) == 1
    ):  # Small numbers, and those with fractions, are ratings or weights.
        rivals = [
            c for c in rivals if not len(c.numbers) or (c.numbers.max() > 10 and not (c.numbers % 1).any())
        ]
    if not rivals or size < MANY // 2:
        return False
    if len(values) == size:  # Event ids rise, or else are random beside two columns whose ids recur.
        recurring = [c for c in (*ends, *rivals) if len(c.distinct) < 0.9 * size]
        rises = column.rises or sorted(values) == column.values
        return size >= MANY and column is ends[0] and (rises or len(recurring) > 1)
    is_shared = are_words and any(values & end.distinct for end in ends if end is not column)
    is_few = len(values) == 1 or (are_words and len(values) <= min(8, size / 6))
    return is_few and not is_shared and any(len(rival.distinct) > len(values) for rival in rivals)
