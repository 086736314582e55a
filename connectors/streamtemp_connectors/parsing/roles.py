"""Which column is the source, the destination and the time. Where that is unclear, the user is asked."""

from collections.abc import Sequence
from typing import NoReturn

from streamtemp.errors import InputError
from streamtemp.ingest.kinds import parse_weights
from streamtemp.ingest.rows import end_roles
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing import names
from streamtemp_connectors.parsing.column import Column
from streamtemp_connectors.parsing.end_choice import named_ends, other_ends, refuse_doubtful_ends
from streamtemp_connectors.parsing.filters import conditions_of
from streamtemp_connectors.parsing.path_columns import PATH
from streamtemp_connectors.parsing.removals import lists_changes, role_of_types
from streamtemp_connectors.parsing.time_choice import could_be_time, hour_beside, named_time, unnamed_time


def choose(
    columns: Sequence[Column], in_path: Sequence[Column], options: ReadOptions, konect: str = ""
) -> dict[str, Column]:
    """The column for each role: src, dst, time, and perhaps src2, hour, weight, a kind of row and each condition."""
    roles: dict[str, Column] = {}
    for role in ("src", "dst", "time", "weight"):
        if name := getattr(options, role):
            is_one = role in ("time", "weight") or any(column.name == name for column in columns)
            parts = [name] if is_one else [part.strip() for part in name.split(",")]
            for each, part in zip(end_roles(role, len(parts)), parts, strict=True):
                roles[each] = _find(columns, in_path, part, f"--{role}")
    timed = [column for column in in_path if column.name == PATH or names.time_rank(column.name) is not None]
    dated = timed[-1] if timed else None
    if dated and roles.get("time") in timed and len(roles["time"].values[0]) <= 2:
        roles["time"] = dated  # day=01 is a day of some month and year.
    if options.weights and "weight" not in roles:
        roles["weight"] = _kinds(columns, options.weights)

    def free() -> list[Column]:
        return [column for column in columns if column not in roles.values()]

    roles |= named_ends(free(), roles)
    if "time" not in roles:
        if konect and not columns[0].name:
            time = columns[3] if len(columns) > 3 else dated
        elif any(column.name for column in columns):
            time = named_time(free(), roles) or (None if any(map(could_be_time, free())) else dated)
        else:
            time = unnamed_time(free(), columns, dated)
        flag = "--time" + " path for the date in the file's name, or --time" * bool(dated)
        roles["time"] = time or _ask(columns, "which column holds the time", flag)
    if hour := hour_beside(roles["time"], free()):
        roles["hour"] = hour
    if missing := [role for role in ("src", "dst") if role not in roles]:
        ends = other_ends(free(), len(missing), roles["time"], options)
        if not ends:
            _ask(columns, "which columns hold the two ends of an event", "--src and --dst")
        roles |= dict(zip(missing, ends, strict=True))
    if len({roles["src"], roles["dst"], roles["time"]}) < 3:
        _ask(columns, "what to read, as one column was given two roles", "--src, --dst and --time")
    refuse_doubtful_ends(roles, free(), options)
    conditions = conditions_of(options)
    tested = {text: _find(columns, in_path, test.column, test.flag) for text, test in conditions.items()}
    picked = [tested[text] for text in options.where if conditions[text].sign in ("=", "==")]
    roles |= _removals([column for column in free() if column not in picked], roles, konect)
    return roles | tested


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


def _removals(free: Sequence[Column], roles: dict[str, Column], konect: str) -> dict[str, Column]:
    """The column that says which rows remove a link: one of additions and removals, or else one of types."""
    if konect:  # Its third column is -1 for a removal, except where links have signs or ratings.
        third = [c for c in free if c.place == 2 and {"dynamic", "unweighted"} & set(konect.split())]
        has_signs = third and {"+1", "-1"} & third[0].distinct
        return {"change": third[0]} if has_signs or (third and "dynamic" in konect) else {}
    pairs = list(zip(roles["src"].values, roles["dst"].values, strict=False))
    types = [column for column in free if names.squeezed(column.name) in names.KINDS]
    for column in (*types, *free):
        if lists_changes(column.name, column.values, pairs):
            return {"change": column}
    return {role_of_types(types[0].values): types[0]} if types else {}


def _ask(columns: Sequence[Column], what: str, flags: str) -> NoReturn:
    listing = [
        f"  {column.place + 1:>2}  {column.name[:40]:<{min(40, max(len(c.name) for c in columns))}}  "
        + ", ".join(value[:30] for value in [value for value in column.values if value][:3])
        for column in columns[:40]
    ]
    raise InputError(
        "\n".join([f"It is not clear {what}. Pass {flags} with a name or a number from these:", *listing])
    )
