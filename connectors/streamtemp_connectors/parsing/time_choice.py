"""Choose the column that holds the time, by names and by values. None means that it is unclear."""

from collections.abc import Sequence

from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.column import MANY, Column


def named_time(free: Sequence[Column], roles: dict[str, Column]) -> Column | None:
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
    may_be_fixed = fixed[time] is None and names.dates_a_node(time.name)
    is_doubtful = may_be_fixed or (fixed[time] and len(time.distinct) > 1)
    rivals = [c for c in free if c is not time and c.could_be_instants and names.time_rank(c.name) is None]
    return None if is_doubtful and ranks[time] and not all(fixed[rival] for rival in rivals) else time


def unnamed_time(free: Sequence[Column], columns: Sequence[Column], in_path: Column | None) -> Column | None:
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


def hour_beside(day: Column, free: Sequence[Column]) -> Column | None:
    """The time of day, where it stands in a column of its own."""
    if not day.has_dates or any(":" in value for value in day.values):
        return None
    beside = [c for c in free if names.time_rank(c.name) == 0 or (not c.name and c.place == day.place + 1)]
    return next((column for column in beside if column.has_hours), None)


def could_be_time(column: Column) -> bool:
    is_named = names.time_rank(column.name) is not None and not column.has_hours
    return (is_named or column.has_dates or column.has_epochs) and not names.is_birth_date(column.name)


def _is_fixed(column: Column, ends: Sequence[Column]) -> bool | None:
    """Whether each source, or each destination, always has the same value. None if too few of them recur to tell."""
    steady = [
        end for end in ends if len(set(zip(end.values, column.values, strict=False))) == len(set(end.values))
    ]
    if any(len(set(end.values)) <= len(end.values) - 5 for end in steady):
        return True
    return None if steady or not ends else False
