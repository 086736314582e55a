"""What the user can say about how a log is read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

from streamtemp.errors import SettingsError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a log. Whatever is left out is inferred from the log itself.

    Parameters
    ----------
    src, dst, time, weight : str, optional
        A column's name, or its number from 1 as text. A nested field is written "user.id". Of several
        columns for `src` or `dst`, as in "user_id,anonymous_id", the first that is not empty gives the id.
    weights : str or dict, optional
        A weight for each type of event, as in "view=1,buy=5,return=retract". Rows of other types are skipped.
    where : sequence of str
        Comparisons that a row must all meet, as in ["Quantity>0"].
    time_unit : {"s", "ms", "us", "ns"}, optional
        The unit of bare numbers, where their size would mislead.
    time_format : str, optional
        The `strptime` format of dates, or "excel" for a spreadsheet's count of days.
    encoding : str, optional
        The text's encoding, if it is not UTF-8.
    decimal : {".", ","}, optional
        The decimal mark, where a number such as 1.500 could be read in two ways.
    explode : str, optional
        The mark between several destinations in one cell, as in ",", or between sources, as in "src=;".
        "none" says that every cell is one id.
    missing : str, optional
        The texts that stand for a missing id, as in "NULL,0", in place of the usual ones. "none" says that only an
        empty cell does.
    retract : sequence of str
        Comparisons, as in ["Quantity<0"]. A row that meets any of them retracts its pair.

    Raises
    ------
    SettingsError
        If the unit, the encoding or the decimal mark is unknown, or both a unit and a format are given.

    Examples
    --------
    >>> ReadOptions(src="customer", dst="sku", where="Quantity>0").where
    ('Quantity>0',)
    """

    src: str | None = None
    dst: str | None = None
    time: str | None = None
    weight: str | None = None
    weights: str | None = None
    where: Sequence[str] = ()
    time_unit: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    explode: str | None = None
    missing: str | None = None
    retract: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(given := cast(object, self.weights), Mapping):
            object.__setattr__(
                self, "weights", ",".join(f"{kind}={weight}" for kind, weight in given.items())
            )
        for name, tests in (("where", self.where), ("retract", self.retract)):
            object.__setattr__(self, name, (tests,) if isinstance(tests, str) else tuple(tests))
        if self.time_unit not in (None, "s", "ms", "us", "ns"):
            raise SettingsError(f"--time-unit is s, ms, us or ns, not {self.time_unit!r}.")
        if self.decimal not in (None, ".", ","):
            raise SettingsError(f"--decimal is . or , and not {self.decimal!r}.")
        if self.time_unit and self.time_format:
            raise SettingsError("--time-unit is for bare numbers and --time-format for dates. Pass only one.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise SettingsError(f"--encoding {self.encoding!r} is unknown. Try cp1252 or utf-16.") from None

    @property
    def columns(self) -> list[str]:
        """The names or numbers of all the columns that the options mention."""
        ends = [name.strip() for end in (self.src, self.dst) if end for name in end.split(",")]
        tested = [re.split("[<>=!]", text)[0].strip() for text in (*self.where, *self.retract)]
        return [name for name in (*ends, self.time, self.weight, *tested) if name]

    @property
    def splits(self) -> dict[str, str]:
        """The mark at which to split the cells of an end, by its role."""
        end, mark = re.fullmatch(r"(?s)(?:(src|dst)=(?=.))?(.*)", self.explode or "none").groups("dst")  # type: ignore[union-attr]
        return {} if mark == "none" else {end: mark}

    @property
    def placeholders(self) -> list[str] | None:
        """The texts that stand for a missing id, or None for the usual ones."""
        if self.missing is None:
            return None
        return [] if self.missing == "none" else [text.strip() for text in self.missing.split(",")]

    @property
    def plain(self) -> dict[str, Any]:
        """The options as JSON values, for a position."""
        return asdict(self) | {"where": sorted(self.where), "retract": sorted(self.retract)}

    def check_same(self, saved: Mapping[str, Any]) -> None:
        """Refuse to continue from a position that was reached under other options."""
        for name, value in self.plain.items():
            before = saved.get(name) or None
            # These only settle what was in doubt, so a state may take them up later.
            if (value or None) != before and (before or name not in ("decimal", "explode", "missing")):
                was, now = (repr(given) if given else "not set" for given in (before, value))
                raise SettingsError(
                    f"--{name.replace('_', '-')} was {was} when this state was made and is {now} now. "
                    "Pass it as before, or start a new state directory."
                )
