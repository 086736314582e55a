"""Which column is the source, the destination and the time. Where that is unclear, the user is asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from streamtemp.errors import InputError
from streamtemp.ingest.dates import DATE, HOUR
from streamtemp.ingest.numerals import number
from streamtemp.numeric.jit import Array
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.filters import Condition, parse_weights

MANY = 20  # Fewer rows than this show a pattern by chance.


@dataclass(eq=False)
class Column:
    """A column's name, if it has one, and its first values."""

    place: int
    name: str
    values: Sequence[str]

    def __str__(self) -> str:
        return self.name or f"column {self.place + 1}"

    @cached_property
    def numbers(self) -> Array:
        """Empty unless most values are numbers."""
        numbers: Array = np.array([number(value) for value in self.values])
        numbers = numbers[np.isfinite(numbers)]
        return numbers if 2 * len(numbers) >= sum(map(bool, self.values)) else numbers[:0]

    @cached_property
    def has_dates(self) -> bool:
        return 2 * sum(bool(DATE.match(value)) for value in self.values) > sum(map(bool, self.values))

    @property
    def has_hours(self) -> bool:
        return 2 * sum(bool(HOUR.match(value)) for value in self.values) > len(self.values)

    @property
    def has_epochs(self) -> bool:
        """Whether the numbers could be Unix times between 1973 and 2100, in some unit."""
        sizes = self.numbers[self.numbers > 0]
        return len(sizes) > 0 and any(1e8 <= np.median(sizes) / 1000**k < 4.1e9 for k in range(4))

    @property
    def has_floated_ids(self) -> bool:
        """pandas writes 7 as 7.0 all down a column in which one value is missing."""
        return any(self.values) and all(re.fullmatch(r"(\d+\.0)?", value) for value in self.values)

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


def choose(columns: Sequence[Column], options: ReadOptions, konect: bool = False) -> dict[str, Column]:
    """The column for each role: src, dst, time, and perhaps hour, weight and the text of each condition."""
    given = {role: getattr(options, role) for role in ("src", "dst", "time", "weight")}
    roles = {role: _find(columns, str(name), f"--{role}") for role, name in given.items() if name}
    if options.weights and "weight" not in roles:
        roles["weight"] = _kinds(columns, options.weights)

    def free() -> list[Column]:
        return [column for column in columns if column not in roles.values()]

    roles |= _named_ends(free(), roles)
    if "time" not in roles:
        if konect:
            time = columns[3] if len(columns) > 3 else None
        else:
            time = _named_time(free()) if any(c.name for c in columns) else _unnamed_time(free(), columns)
        roles["time"] = time or _ask(columns, "which column holds the time", "--time")
    if hour := _hour(roles["time"], free()):
        roles["hour"] = hour
    if missing := [role for role in ("src", "dst") if role not in roles]:
        ends = _other_ends(free(), len(missing), roles["time"], options)
        if not ends:
            _ask(columns, "which columns hold the two ends of an event", "--src and --dst")
        roles |= dict(zip(missing, ends, strict=True))
    if len({roles["src"], roles["dst"], roles["time"]}) < 3:
        _ask(columns, "what to read, as one column was given two roles", "--src, --dst and --time")
    for text in options.where:
        roles[text] = _find(columns, Condition.parse(text).column, "--where")
    return roles


def _find(columns: Sequence[Column], name: str, flag: str) -> Column:
    found = [column for column in columns if column.name == name]
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= len(columns):
        return columns[int(name) - 1]
    found = found or [c for c in columns if c.name and names.squeezed(c.name) == names.squeezed(name)]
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


def _named_time(free: Sequence[Column]) -> Column | None:
    ranks = {}
    for column in free:
        rank, plain = names.time_rank(column.name), column.has_dates or column.has_epochs
        if rank is not None and plain:
            ranks[column] = rank
        elif rank == 0 and not column.has_hours:
            ranks[column] = 2
        elif column.has_dates or (plain and column.rises and not names.squeezed(column.name).endswith("id")):
            ranks[column] = 3
        elif rank == 1:
            ranks[column] = 4
    best = [column for column in ranks if ranks[column] == min(ranks.values())]
    return best[0] if len(best) == 1 else None


def _unnamed_time(free: Sequence[Column], columns: Sequence[Column]) -> Column | None:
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
    return third if third.rises or not rival else None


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
    if len(free) > count and (
        (time.place < 2 and not options.time) or (free[0].counts_rows and len(free[0].values) >= MANY)
    ):
        return ()
    return free[:count] if len(free) >= count else ()


def _ask(columns: Sequence[Column], what: str, flags: str) -> NoReturn:
    listing = [
        f"  {column.place + 1:>2}  {column.name[:40]:<{min(40, max(len(c.name) for c in columns))}}  "
        + ", ".join(value[:30] for value in column.values[:3])
        for column in columns[:40]
    ]
    raise InputError(
        "\n".join([f"It is not clear {what}. Pass {flags} with a name or a number from these:", *listing])
    )
