"""Rows that remove a link, such as an unfollow or KONECT's -1, and so must not be learned as one."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamtemp.ingest.columns import as_text, text_buffers
from streamtemp.numeric.jit import Array
from streamtemp_connectors.parsing import names

_UNDOING = {"unfollow", "unfriend", "unlike", "unsubscribe", "unlink", "unstar", "unwatch", "unfavorite"}
_UNDOING |= {word + ("d" if word.endswith("e") else "ed") for word in _UNDOING}
_UNDOING |= {"removefromcart", "removefromwishlist", "productremoved"}
_INITIALS, _SHORTEST = [ord(word[0]) for word in _UNDOING], min(map(len, _UNDOING))
# These are removals only in a column that holds nothing but changes. Among "view" and "edit", "delete" is a deed.
_REMOVING = {"-", "-1", "d", "del", "delete", "deleted", "deletion", "remove", "removed", "removal"}
_ADDING = {"+", "+1", "1", "a", "c", "i", "r", "u", "add", "added", "addition", "create", "created", "insert"}
_ADDING |= {"inserted", "insertion", "update", "updated", "follow", "like", "subscribe", "link"}


def _word(text: str) -> str:
    return names.squeezed(text) if text[:1].isalpha() else text.removesuffix(".0")


def lists_changes(name: str, values: Sequence[str], pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether a sample of a column says of each pair that it is added or removed.

    A -1 may as well be a vote against, and a "d" a grade, so most of them must follow an addition of their pair.
    """
    words = [_word(value) for value in values]
    if not words or not (vocabulary := set(words)) <= _ADDING | _REMOVING | _UNDOING:
        return False
    is_named = names.squeezed(name) in names.CHANGES
    if is_named or vocabulary == {"+"} or any(len(word) > 2 for word in vocabulary):
        return True
    present, removals = set[frozenset[str]](), []
    for word, pair in zip(words, map(frozenset, pairs), strict=False):
        if word in _REMOVING:
            removals.append(pair in present)
        (present.discard if word in _REMOVING else present.add)(pair)
    return bool(removals) and sum(removals) >= 0.9 * len(removals) and len(words) == len(pairs)


def removes(column: pa.Array, only_changes: bool) -> Array:
    """Which rows remove a link, by a column of changes or else by a column of types of event."""
    if not only_changes and isinstance(column, pa.StringArray):
        offsets, data = text_buffers(column)
        initials = data[offsets[:-1][np.diff(offsets) >= _SHORTEST]] | 32  # in lower case
        if not np.isin(initials, _INITIALS, kind="table").any():
            return np.zeros(len(column), bool)
    texts, words = as_text(column, {}).dictionary_encode(), _UNDOING | _REMOVING if only_changes else _UNDOING
    known = np.array([_word(text) in words for text in texts.dictionary.to_pylist()], bool)
    return np.asarray(known[texts.indices.to_numpy()])
