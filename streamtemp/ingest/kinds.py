"""Kinds of event, such as view, cart and return: what each weighs, and which ones retract their pair."""

import re
import unicodedata
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from streamtemp.errors import SettingsError
from streamtemp.ingest.columns import as_text, text_buffers
from streamtemp.ingest.events import MAX_WEIGHT
from streamtemp.ingest.numerals import number
from streamtemp.ingest.rows import Fields
from streamtemp.numeric.jit import Array

Weights: TypeAlias = str | Mapping[str, float | str]
"""A weight, or "retract", for each kind: `view=1,buy=5,return=retract`, or the same as a dict."""

_RETRACT = -1.0
_VERBS = "unfollow", "unfriend", "unlike", "unsubscribe", "unlink", "unstar", "unwatch", "unfavorite"
UNDOING = {*_VERBS, *(verb.removesuffix("e") + "ed" for verb in _VERBS)}
RETURNING = {"return", "returned", "refund", "refunded", "orderrefunded", "productreturned"}
# Taking something out of a cart is no liking, but says nothing against the earlier purchases of it.
UNPICKING = {"removefromcart", "removefromwishlist", "productremoved"}
_WORDS = UNDOING | RETURNING | UNPICKING
_INITIALS, _SHORTEST = [ord(word[0]) for word in _WORDS], min(map(len, _WORDS))


def word_of(text: str) -> str:
    """A kind as the sets above spell it."""
    return re.sub(r"[\W_]", "", text.lower()) if text[:1].isalpha() else text.removesuffix(".0")


def parse_weights(given: Weights | None) -> dict[str, float]:
    """The weight of each kind, by its name in lower case. A kind that retracts gets -1."""
    if isinstance(given, str):
        items = [item.rpartition("=")[::2] for item in given.split(",") if given]
    elif isinstance(given, Mapping | None):
        items = [(str(kind), str(weight)) for kind, weight in (given or {}).items()]
    else:
        items = [("", "")]
    weights = {}
    for kind, weight in ((_plain(kind.strip()), weight.strip().lower()) for kind, weight in items):
        if not kind or not (weight == "retract" or 0 <= number(weight) <= MAX_WEIGHT):
            raise SettingsError(
                f"--weights {given!r} is not a list such as view=1,buy=5,return=retract, with none negative."
            )
        weights[kind] = _RETRACT if weight == "retract" else number(weight)
    return weights


def weighed(fields: Fields, kinds: pa.Array, weights: Mapping[str, float]) -> Fields:
    """Give each row the weight of its kind. A kind that has none weighs 0, so that its rows are skipped."""
    texts = as_text(kinds, {}).dictionary_encode()
    known = np.array([weights.get(_plain(text), 0.0) for text in texts.dictionary.to_pylist()], np.float64)
    values = known[texts.indices.to_numpy()]
    fields = replace(fields, columns=fields.columns | {"weight": pa.array(values)})
    return retracting(fields, values == _RETRACT)


def by_name(fields: Fields, kinds: pa.Array, retract: Set[str] = UNDOING | RETURNING) -> Fields:
    """For kinds that were given no weights: those in `retract` do so, and the others that are no liking are skipped."""
    if retract <= _WORDS and isinstance(kinds, pa.StringArray):  # Most logs have no such kind.
        offsets, data = text_buffers(kinds)
        initials = data[offsets[:-1][np.diff(offsets) >= _SHORTEST]] | 32  # in lower case
        if not np.isin(initials, _INITIALS, kind="table").any():
            return fields
    texts = as_text(kinds, {}).dictionary_encode()
    words, places = [word_of(text) for text in texts.dictionary.to_pylist()], texts.indices.to_numpy()
    skipped = np.array([word in _WORDS and word not in retract for word in words], bool)[places]
    fields = replace(fields, wanted=fields.wanted & ~skipped)
    return retracting(fields, np.array([word in retract for word in words], bool)[places])


def retracting(fields: Fields, rows: Array) -> Fields:
    """Mark some more rows as retracting their pair."""
    if not rows.any():
        return fields
    return replace(fields, retracts=rows if fields.retracts is None else rows | fields.retracts)


def _plain(kind: str) -> str:
    return unicodedata.normalize("NFKC", kind).lower()
