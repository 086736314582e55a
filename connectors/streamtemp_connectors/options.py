"""What the user can say about how a log is read."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from streamtemp.errors import SettingsError


@dataclass(frozen=True)
class ReadOptions:
    """How to read a log. Whatever is left out is inferred from the log itself.

    Parameters
    ----------
    src, dst, time, weight : str, optional
        A column's name, or its number from 1 as text. A nested field is written "user.id".
    weights : str, optional
        A weight for each type of event, as in "view=1,buy=5". Rows of other types are skipped.
    where : sequence of str
        Comparisons that a row must all meet, as in ["Quantity>0"].
    time_unit : {"s", "ms", "us", "ns"}, optional
        The unit of bare numbers, where their size would mislead.
    time_format : str, optional
        The `strptime` format of dates, or "excel" for a spreadsheet's count of days.
    encoding : str, optional
        The text's encoding, if it is not UTF-8.

    Raises
    ------
    SettingsError
        If the unit or the encoding is unknown, or both a unit and a format are given.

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

    def __post_init__(self) -> None:
        object.__setattr__(self, "where", (self.where,) if isinstance(self.where, str) else tuple(self.where))
        if self.time_unit not in (None, "s", "ms", "us", "ns"):
            raise SettingsError(f"--time-unit is s, ms, us or ns, not {self.time_unit!r}.")
        if self.time_unit and self.time_format:
            raise SettingsError("--time-unit is for bare numbers and --time-format for dates. Pass only one.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise SettingsError(f"--encoding {self.encoding!r} is unknown. Try cp1252 or utf-16.") from None

    @property
    def plain(self) -> dict[str, Any]:
        """The options as JSON values, for a position."""
        return asdict(self) | {"where": sorted(self.where)}

    def check_same(self, saved: Mapping[str, Any]) -> None:
        """Refuse to continue from a position that was reached under other options."""
        for name, value in self.plain.items():
            if (value or None) != (saved[name] or None):
                was, now = (repr(given) if given else "not set" for given in (saved[name], value))
                raise SettingsError(
                    f"--{name.replace('_', '-')} was {was} when this state was made and is {now} now. "
                    "Pass it as before, or start a new state directory."
                )
