"""The options of every command that reads a log."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any

import typer

from streamtemp_connectors.options import ReadOptions


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading", show_default=False)


Src = Annotated[
    str | None,
    _option(
        "--src", "COLUMN", "The source's column: a name, or a number from 1. Of a,b the first not empty."
    ),
]
Dst = Annotated[str | None, _option("--dst", "COLUMN", "The destination's column.")]
Time = Annotated[str | None, _option("--time", "COLUMN", "The time's column.")]
Weight = Annotated[str | None, _option("--weight", "COLUMN", "The weight's column. Without it, all weigh 1.")]
Weights = Annotated[
    str | None,
    _option(
        "--weights", "LIST", "Weights by type, as in view=1,buy=5,return=retract. Other types are skipped."
    ),
]
Where = Annotated[
    list[str] | None,
    _option("--where", "TEST", "Keep the rows that meet it, as in 'Quantity>0'. Repeatable."),
]
Retract = Annotated[
    list[str] | None,
    _option("--retract", "TEST", "A row that meets it retracts its pair, as in 'Quantity<0'. Repeatable."),
]
TimeUnit = Annotated[
    str | None, _option("--time-unit", "UNIT", "s, ms, us or ns, where the size of the numbers misleads.")
]
TimeFormat = Annotated[
    str | None, _option("--time-format", "FORMAT", "How dates are written, as in '%d/%m/%Y %H:%M'.")
]
Encoding = Annotated[str | None, _option("--encoding", "NAME", "The text's encoding, if it is not UTF-8.")]
Decimal = Annotated[
    str | None, _option("--decimal", "MARK", "The decimal mark, . or , where 1.500 is ambiguous.")
]
Explode = Annotated[
    str | None, _option("--explode", "MARK", "What separates several destinations in a cell, or none.")
]
Missing = Annotated[
    str | None,
    _option("--missing", "LIST", "What stands for a missing id, in place of NULL and the like; or none."),
]


def read_options(parameters: Mapping[str, Any]) -> ReadOptions:
    """Pick the reading options out of a command's parameters, such as `context.params`."""
    given = {field.name: parameters.get(field.name) for field in fields(ReadOptions)}
    return ReadOptions(**{name: value for name, value in given.items() if value})
