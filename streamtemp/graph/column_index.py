"""One column of the catalog in the form in which filters read it."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.dates import ISO, NO_TIME, instants
from streamtemp.ingest.numerals import NumberParser
from streamtemp.numeric.jit import Array, kernel

_TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}


class ColumnIndex:
    """Each entry has the code of its cell, and each distinct cell has values: the parts between its bars.

    A test is made on the distinct values alone, so it costs little more than reading the codes.
    """

    def __init__(self, cells: pa.Array) -> None:
        coded = cells.dictionary_encode()
        self.codes: Array = coded.indices.to_numpy().copy()
        self._cells: pa.Array = coded.dictionary
        self.version = 0  # Rises with every change.

    def set(self, entry: int, text: str) -> None:
        """Change one entry's cell."""
        if (code := self._known.setdefault(text, len(self._cells))) == len(self._cells):
            self._cells = pa.concat_arrays([self._cells, pa.array([text])])
            for name in ("_parts", "_places", "numbers", "truths", "times"):
                vars(self).pop(name, None)
        self.codes[entry], self.version = code, self.version + 1

    @property
    def values(self) -> pa.Array:
        """In lower case. An empty cell has one value, the empty text."""
        return self._parts[0]

    @cached_property
    def numbers(self) -> Array:
        """Each value as a number, as a log's weights are read but with any sign of a currency, or NaN."""
        return NumberParser().read(pc.replace_substring_regex(self.values, r"^\p{Sc}\s*|\s*\p{Sc}$", ""))[0]

    @cached_property
    def truths(self) -> Array:
        """1 for each value that says yes, 0 for one that says no, or NaN. Any number but 0 says yes."""
        words = np.array([*_TRUTHS.values(), np.nan])[
            pc.index_in(self.values, pa.array(list(_TRUTHS))).fill_null(-1).to_numpy()
        ]
        truths: Array = np.where(np.isnan(self.numbers), words, self.numbers != 0)
        return truths

    @cached_property
    def times(self) -> Array:
        """Each value as an ISO 8601 date in microseconds, or NaN."""
        micros = instants(pc.utf8_upper(self.values), ISO)
        times: Array = np.where(micros == NO_TIME, np.nan, micros)
        return times

    def equal_to(self, texts: Iterable[str]) -> Array:
        """Whether each value is one of some texts in lower case."""
        marked = np.zeros(len(self.values), bool)
        marked[[place for text in texts for place in self._places.get(text, ())]] = True
        return marked

    def having(self, marked: Array, among: Array | None = None, wanted: bool = True) -> Array:
        """The entries that have any of the marked values, or if not `wanted` none, ascending or `among` some."""
        cells = np.full(len(self._cells), not wanted)
        cells[self._parts[1][marked]] = wanted
        return _chosen(self.codes, cells) if among is None else among[cells[self.codes[among]]]

    def values_of(self, entry: int) -> list[str]:
        """One entry's values, without an empty one."""
        values, owners = self._parts
        start, stop = owners.searchsorted([self.codes[entry], self.codes[entry] + 1])
        return list(filter(None, values[start:stop].to_pylist()))

    @cached_property
    def _known(self) -> dict[str, int]:
        """The code of each distinct cell."""
        return {text: code for code, text in enumerate(self._cells.to_pylist())}

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, text in enumerate(self.values.to_pylist()):
            places.setdefault(text, []).append(place)
        return places

    @cached_property
    def _parts(self) -> tuple[pa.Array, Array]:
        """The values, and the code of the cell of each."""
        lists = pc.split_pattern(pc.utf8_lower(self._cells), "|")
        return pc.utf8_trim_whitespace(lists.flatten()), pc.list_parent_indices(lists).to_numpy()


@kernel
def _chosen(codes: Array, marked: Array) -> Array:
    """The places of the codes that are true in `marked`."""
    places, size = np.empty(len(codes) + 1, np.int32), 0
    for place in range(len(codes)):
        places[np.uint32(size)] = place
        size += marked[np.uint32(codes[place])]
    return places[:size]
