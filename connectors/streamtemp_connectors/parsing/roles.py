"""Which column is the source, the destination and the time. Where that is unclear, the user is asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from streamtemp.errors import InputError
from streamtemp.ingest.dates import DATE, HOUR
from streamtemp.ingest.id_parser import is_placeholder
from streamtemp.ingest.lists import list_separator
from streamtemp.ingest.numerals import number
from streamtemp.ingest.rows import end_roles
from streamtemp.numeric.jit import Array
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.filters import Condition, parse_weights
from streamtemp_connectors.parsing.path_columns import PATH
from streamtemp_connectors.parsing.removals import lists_changes

MANY = 20  # Fewer rows than this show a pattern by chance.


@dataclass(eq=False)
class Column:
    """A column's name, if it has one, and its first values. One from the file's path has the place -1."""

    place: int
    name: str
    values: Sequence[str]

    def __str__(self) -> str:
        return self.name or f"column {self.place + 1}"

    @cached_property
    def filled(self) -> int:
        return sum(map(bool, self.values))

    @cached_property
    def numbers(self) -> Array:
        """Empty unless most values are numbers."""
        numbers: Array = np.array([number(value) for value in self.values])
        numbers = numbers[np.isfinite(numbers)]
        return numbers if 2 * len(numbers) >= self.filled else numbers[:0]

    @cached_property
    def has_dates(self) -> bool:
        return 2 * sum(bool(DATE.match(value)) for value in self.values) > self.filled

    @property
    def has_hours(self) -> bool:
        return 2 * sum(bool(HOUR.match(value)) for value in self.values) > self.filled

    @property
    def has_epochs(self) -> bool:
        """Whether the numbers could be Unix times between 1973 and 2100, in some unit."""
        sizes = self.numbers[self.numbers > 0]
        return len(sizes) > 0 and any(1e8 <= np.median(sizes) / 1000**k < 4.1e9 for k in range(4))

    @cached_property
    def distinct(self) -> set[str]:
        return {value for value in self.values if not is_placeholder(value)}

    @property
    def could_be_instants(self) -> bool:
        """Whether it holds dates, or numbers that could be Unix times or dates such as 20240131 and are not ids."""
        are_compact = len(self.numbers) > 0 and 19_000_000 < np.median(self.numbers) < 21_000_000
        return self.has_dates or (
            (self.has_epochs or are_compact) and not names.squeezed(self.name).endswith("id")
        )

    @property
    def has_ratings(self) -> bool:
        """Whether it holds a few different numbers from 0 to 10."""
        return 2 < len(set(self.numbers)) <= 21 and 0 <= self.numbers.min() < self.numbers.max() <= 10

    @property
    def rises(self) -> bool:
        """Whether the numbers are nearly sorted."""
        steps = np.diff(self.numbers)
        return bool((steps < 0).sum() < 0.1 * (steps > 0).sum())

    @property
    def counts_rows(self) -> bool:
        return (
            len(self.numbers) > 2 and self.numbers[0] in (0, 1) and bool((np.diff(self.numbers) == 1).all())
        )

    @property
    def could_be_ratings(self) -> bool:
        numbers = self.numbers
        if self.rises or (len(numbers) < MANY and not np.diff(numbers).any()):
            return False
        repeats = len(numbers) >= MANY and 2 * len(set(numbers)) < len(numbers)
        return bool(np.median(np.abs(numbers)) <= (1000 if repeats else 10))


def choose(
    columns: Sequence[Column], in_path: Sequence[Column], options: ReadOptions, konect: str = ""
) -> dict[str, Column]:
    """The column for each role: src, dst, time, and perhaps src2, hour, weight, change, type and each condition."""
    roles: dict[str, Column] = {}
    for role in ("src", "dst", "time", "weight"):
        if name := getattr(options, role):
            is_one = role in ("time", "weight") or any(column.name == name for column in columns)
            parts = [name] if is_one else [part.strip() for part in name.split(",")]
            for each, part in zip(end_roles(role, len(parts)), parts, strict=True):
                roles[each] = _find(columns, in_path, part, f"--{role}")
    if "time" in roles and roles["time"] in in_path[:-1] and len(roles["time"].values[0]) <= 2:
        roles["time"] = (
            in_path[-1] if in_path[-1].name == PATH else roles["time"]
        )  # day=01 is of a month and year.
    if options.weights and "weight" not in roles:
        roles["weight"] = _kinds(columns, options.weights)

    def free() -> list[Column]:
        return [column for column in columns if column not in roles.values()]

    roles |= _named_ends(free(), roles)
    if "time" not in roles:
        timed = [
            column for column in in_path if column.name == PATH or names.time_rank(column.name) is not None
        ]
        dated = timed[-1] if timed else None
        if konect and not columns[0].name:
            time = columns[3] if len(columns) > 3 else dated
        elif any(column.name for column in columns):
            time = _named_time(free(), roles) or (None if any(map(_could_be_time, free())) else dated)
        else:
            time = _unnamed_time(free(), columns, dated)
        flag = "--time" + " path for the date in the file's name, or --time" * bool(dated)
        roles["time"] = time or _ask(columns, "which column holds the time", flag)
    if hour := _hour(roles["time"], free()):
        roles["hour"] = hour
    if missing := [role for role in ("src", "dst") if role not in roles]:
        ends = _other_ends(free(), len(missing), roles["time"], options)
        if not ends:
            _ask(columns, "which columns hold the two ends of an event", "--src and --dst")
        roles |= dict(zip(missing, ends, strict=True))
    if len({roles["src"], roles["dst"], roles["time"]}) < 3:
        _ask(columns, "what to read, as one column was given two roles", "--src, --dst and --time")
    _refuse_doubtful_ends(roles, free(), options)
    conditions = [Condition.parse(text) for text in options.where]
    tested = [_find(columns, in_path, condition.column, "--where") for condition in conditions]
    picked = [
        column for column, condition in zip(tested, conditions, strict=True) if condition.sign in ("=", "==")
    ]
    roles |= _removals([column for column in free() if column not in picked], roles, konect)
    return roles | dict(zip(options.where, tested, strict=True))


def _find(columns: Sequence[Column], in_path: Sequence[Column], name: str, flag: str) -> Column:
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    for among in (columns, in_path):
        found = [column for column in among if column.name == name]
        if found := found or [c for c in among if c.name and names.squeezed(c.name) == names.squeezed(name)]:
            break
    if len(found) != 1:
        _ask(columns, f"what {flag} means, as {len(found) or 'no'} columns are called {name!r}", flag)
    return found[0]


def _kinds(columns: Sequence[Column], weights: str) -> Column:
    kinds = parse_weights(weights).keys()
    holding = [column for column in columns if kinds & {value.lower() for value in column.values}]
    named = [column for column in holding or columns if names.squeezed(column.name) in names.KINDS]
    found = named or holding
    return found[0] if len(found) == 1 else _ask(columns, "which column --weights is about", "--weight")


def _named_ends(free: Sequence[Column], roles: dict[str, Column]) -> dict[str, Column]:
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


def _could_be_time(column: Column) -> bool:
    is_named = names.time_rank(column.name) is not None and not column.has_hours
    return (is_named or column.has_dates or column.has_epochs) and not names.is_birth_date(column.name)


def _named_time(free: Sequence[Column], roles: dict[str, Column]) -> Column | None:
    """The column whose name and values are most like a time's, if there is just one."""
    ranks = {}
    for column in (column for column in free if not names.is_birth_date(column.name)):
        rank, plain = names.time_rank(column.name), column.has_dates or column.has_epochs
        if rank is not None and plain:
            ranks[column] = rank
        elif rank == 0 and not column.has_hours:
            ranks[column] = 2
        elif column.has_dates or (plain and column.rises and not names.squeezed(column.name).endswith("id")):
            ranks[column] = 3
        elif rank == 1:
            ranks[column] = 4
    ends = [roles[end] for end in ("src", "dst") if end in roles]
    # A date that never changes for a user or an item is about that node, and not about the event.
    fixed = {column: _is_fixed(column, ends) for column in free}
    varies = any(not fixed[column] for column in free if column in ranks or column.could_be_instants)
    for column in [column for column in ranks if fixed[column] and names.dates_a_node(column.name)]:
        if varies or "signup" in names.squeezed(column.name):  # A paper's date is also that of its citations.
            del ranks[column]
    best = [column for column in ranks if ranks[column] == min(ranks.values())]
    if len(best) != 1:
        return None
    time = best[0]
    is_doubtful = (
        len(time.distinct) > 1 if fixed[time] else fixed[time] is None and names.dates_a_node(time.name)
    )
    rivals = [c for c in free if c is not time and c.could_be_instants and names.time_rank(c.name) is None]
    return None if is_doubtful and ranks[time] and not all(fixed[rival] for rival in rivals) else time


def _is_fixed(column: Column, ends: Sequence[Column]) -> bool | None:
    """Whether each source, or each destination, always has the same value. None if too few of them recur to tell."""
    steady = [
        end for end in ends if len(set(zip(end.values, column.values, strict=False))) == len(set(end.values))
    ]
    if any(len(set(end.values)) <= len(end.values) - 5 for end in steady):
        return True
    return None if steady or not ends else False


def _unnamed_time(free: Sequence[Column], columns: Sequence[Column], in_path: Column | None) -> Column | None:
    """The column of dates or Unix times, or else the third of three, or else the date in the file's path."""
    if in_path and not any(column.has_dates for column in free):
        others = [column for column in columns[2:] if len(column.numbers)]
        is_weights = all(column.could_be_ratings or len(column.distinct) == 1 for column in others)
        if len(columns) == 2 or (is_weights and not any(column.has_epochs for column in free)):
            return in_path
    if dated := [column for column in free if column.has_dates]:
        return dated[0] if len(dated) == 1 else None
    epochs = [column for column in free if column.has_epochs]
    if len(columns) > 3:
        later = [column for column in epochs if column.place >= 2 or column.rises]
        return later[0] if len(later) == 1 else None
    third = columns[-1]
    if third in epochs and (third.rises or not any(column.rises for column in epochs)):
        return third
    if rising := [column for column in epochs if column.rises]:
        return rising[0] if len(rising) == 1 and third not in epochs else None
    if third not in free or not len(third.numbers) or third.could_be_ratings:
        return None
    rival = epochs or any(column.rises and len(column.numbers) >= MANY for column in free)
    return third if third.rises or not (rival or in_path) else None


def _hour(day: Column, free: Sequence[Column]) -> Column | None:
    """The time of day, where it stands in a column of its own."""
    if not day.has_dates or any(":" in value for value in day.values):
        return None
    beside = [c for c in free if names.time_rank(c.name) == 0 or (not c.name and c.place == day.place + 1)]
    return next((column for column in beside if column.has_hours), None)


def _other_ends(free: Sequence[Column], count: int, time: Column, options: ReadOptions) -> Sequence[Column]:
    """Ends with no known name: the only columns left, or the first ones of a log without a header."""
    free = [column for column in free if any(column.values) or not column.values]
    if any(column.name for column in free):
        free = [c for c in free if c.name and names.squeezed(c.name) not in names.MEASURES | names.KINDS]
        return free if len(free) == count else ()
    if len(free) > count and (0 <= time.place < 2 and not options.time):
        return ()
    ends, others = free[:count], free[count:]
    return ends if len(ends) == count and not any(_is_no_end(end, ends, others) for end in ends) else ()


def _is_no_end(column: Column, ends: Sequence[Column], others: Sequence[Column]) -> bool:
    """Whether an unnamed column holds a constant, a type or a row's own id, while a later one could hold ids."""
    values, size = column.distinct, len(column.values)
    if others and size >= MANY and column is ends[0] and column.counts_rows:
        return True
    are_words = not any(re.search(r"\d", value) for value in values)
    if (
        others
        and values
        and are_words
        and all(names.EVENT_TYPES & set(names.words(value)) for value in values)
    ):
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
        return (
            size >= MANY
            and column is ends[0]
            and (column.rises or sorted(values) == column.values or len(recurring) > 1)
        )
    is_shared = are_words and any(values & end.distinct for end in ends if end is not column)
    is_few = len(values) == 1 or (are_words and len(values) <= min(8, size / 6))
    return is_few and not is_shared and any(len(rival.distinct) > len(values) for rival in rivals)


def _refuse_doubtful_ends(roles: dict[str, Column], free: Sequence[Column], options: ReadOptions) -> None:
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


def _removals(free: Sequence[Column], roles: dict[str, Column], konect: str) -> dict[str, Column]:
    """The column that says which rows remove a link: one of additions and removals, or else one of types."""
    if konect:  # Its third column is -1 for a removal, except where links have signs or ratings.
        third = [c for c in free if c.place == 2 and {"dynamic", "unweighted"} & set(konect.split())]
        return (
            {"change": third[0]}
            if third and ("dynamic" in konect or {"+1", "-1"} & third[0].distinct)
            else {}
        )
    pairs = list(zip(roles["src"].values, roles["dst"].values, strict=False))
    types = [column for column in free if names.squeezed(column.name) in names.KINDS]
    for column in (*types, *free):
        if lists_changes(column.name, column.values, pairs):
            return {"change": column}
    return {"type": types[0]} if types else {}


def _ask(columns: Sequence[Column], what: str, flags: str) -> NoReturn:
    listing = [
        f"  {column.place + 1:>2}  {column.name[:40]:<{min(40, max(len(c.name) for c in columns))}}  "
        + ", ".join(value[:30] for value in [value for value in column.values if value][:3])
        for column in columns[:40]
    ]
    raise InputError(
        "\n".join([f"It is not clear {what}. Pass {flags} with a name or a number from these:", *listing])
    )
