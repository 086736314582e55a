"""Recognises a column that says which rows remove a link, such as KONECT's +1 and -1."""

from collections.abc import Sequence

from streamtemp.ingest.kinds import RETURNING, UNDOING, UNPICKING, word_of
from streamtemp_connectors.parsing import names

# These are removals only in a column that holds nothing but changes. Among "view" and "edit", "delete" is a deed.
_REMOVING = {"-", "-1", "d", "del", "delete", "deleted", "deletion", "remove", "removed", "removal"}
_ADDING = {"+", "+1", "1", "a", "c", "i", "r", "u", "add", "added", "addition", "create", "created", "insert"}
_ADDING |= {"inserted", "insertion", "update", "updated", "follow", "like", "subscribe", "link"}
_LENDING = {
    "borrow",
    "borrowed",
    "loan",
    "loaned",
    "lend",
    "lent",
    "rent",
    "rented",
    "rental",
    "hire",
    "hired",
}

RETRACTING = {"change": UNDOING | _REMOVING, "type": UNDOING | RETURNING, "loan": UNDOING}
"""By the role of a column, the values in it that retract their pair."""


def role_of_types(values: Sequence[str]) -> str:
    """Where things are lent, everything comes back, and a return says nothing against it."""
    return "loan" if _LENDING.intersection(map(word_of, values)) else "type"


def lists_changes(name: str, values: Sequence[str], pairs: Sequence[tuple[str, str]]) -> bool:
    """Whether a sample of a column says of each pair that it is added or removed.

    A -1 may as well be a vote against, and a "d" a grade, so most of them must follow an addition of their pair.
    """
    words = [word_of(value) for value in values]
    if not words or not (vocabulary := set(words)) <= _ADDING | _REMOVING | UNDOING | UNPICKING:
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
