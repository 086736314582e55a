"""A sample of one column, and what its values look like."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamtemp.ingest.dates import DATE, HOUR
from streamtemp.ingest.id_parser import is_placeholder
from streamtemp.ingest.numerals import number
from streamtemp.numeric.jit import Array
from streamtemp_connectors.parsing import names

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
