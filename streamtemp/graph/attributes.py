"""Turns a catalog's text cells into tokens: the values that several nodes share, such as `brand=Acme`.

| a cell | its tokens |
|---|---|
| a category | the value |
| a list, such as a bar-separated text | each value |
| a number | the value, and its decile |
| short text | the value, and each word |

A token that only one node has, or that all have, tells nothing and is left out. So a unique code has no effect at all.
"""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.numeric.arrays import distinct_pairs
from streamtemp.numeric.jit import Array

MOST_TOKENS = 32  # Of one node. It keeps its rarest.
_VOCABULARY = 2**16  # Of one side. It keeps the commonest.
_NUMBER = r"^[+-]?\d{1,18}([.,]\d{1,18})?([eE][+-]?\d{1,2})?$"
_CODE = re.compile(r"(\b|_|(?-i:[a-z](?=[A-Z])))(id|code|key|no|sku|ean|upc|gtin|zip)$", re.IGNORECASE)
_FEW = 32  # A column with no more distinct values holds categories, whatever they look like.


def tokenise(columns: Mapping[str, pa.Array], size: int) -> tuple[Array, Array, Array]:
    """For this many nodes, pairs of a node's place and a token, by place and rarest first. Then each token's nodes."""
    keys, used = [np.empty(0, np.int64)], 0
    for name, cells in columns.items():
        for places, values in _readings(name, cells):
            coded = values.dictionary_encode()
            keys.append(distinct_pairs(places, coded.indices.to_numpy() + used))
            used += len(coded.dictionary)
    pairs = np.concatenate(keys)
    places, tokens = pairs >> 32, pairs.astype(np.int32)
    counts = np.bincount(tokens, minlength=used)
    useful = np.flatnonzero((counts > 1) & (counts < size))
    useful = useful[np.argsort(counts[useful], kind="stable")][-_VOCABULARY:]
    numbers = np.full(used, -1)
    numbers[useful] = np.arange(len(useful))
    kept = numbers[tokens] >= 0
    pairs = distinct_pairs(places[kept], numbers[tokens[kept]])
    pairs = pairs[np.arange(len(pairs)) - pairs.searchsorted(pairs >> 32 << 32) < MOST_TOKENS]
    return pairs >> 32, pairs.astype(np.int32), counts[useful]


def _readings(name: str, cells: pa.Array) -> Iterator[tuple[Array, pa.Array]]:
    """Each way to read one column: values, and the place of the node that has each."""
    places, values = _parts(np.arange(len(cells)), pc.split_pattern(pc.utf8_lower(cells), "|"))
    yield places, values
    if (kinds := len(values.unique())) <= _FEW:
        return
    numeric = pc.match_substring_regex(values, _NUMBER)
    if numeric.true_count > 0.9 * len(values):
        numbers = pc.replace_substring(values.filter(numeric), ",", ".").cast(pa.float64()).to_numpy()
        if not _CODE.search(name) and not (kinds > 0.9 * len(values) and (numbers % 1 == 0).all()):
            deciles = np.quantile(numbers, np.arange(1, 10) / 10).searchsorted(numbers)
            yield places[numeric.to_numpy(zero_copy_only=False)], pa.array(deciles)
    elif 4 * kinds > len(values) and 2 * pc.match_substring(values, " ").true_count > len(values):
        yield _parts(places, pc.split_pattern_regex(values, r"[^\p{L}\p{M}\p{N}]+"))


def _parts(places: Array, lists: pa.Array) -> tuple[Array, pa.Array]:
    """The elements of some lists that are not blank, each with its list's place."""
    values = pc.utf8_trim_whitespace(lists.flatten())
    filled = pc.binary_length(values).to_numpy() > 0
    return places[pc.list_parent_indices(lists).to_numpy()][filled], values.filter(filled)
