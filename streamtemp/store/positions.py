"""A source's position, written as its difference from the position in the checkpoint.

A position has an entry for every file that was ever read, and a commit rarely changes more than one.
"""

import json
from typing import Any

_BETWEEN = "}, "  # Its JSON is cut after each object.


def difference(position: Any, base: Any) -> list[str | list[int]]:
    """The parts of a position's JSON: each as text, or as a range of the parts of the base's."""
    parts = _parts(base)
    places = {part: place for place, part in enumerate(parts)}
    result: list[str | list[int]] = []
    for part in _parts(position):
        if result and isinstance(last := result[-1], list) and parts[last[1] : last[1] + 1] == [part]:
            last[1] += 1
        else:
            result.append([places[part], places[part] + 1] if part in places else part)
    return result


def patched(base: Any, difference: list[str | list[int]]) -> Any:
    """The position from which `difference` was made."""
    parts = _parts(base)
    texts = (entry if isinstance(entry, str) else _BETWEEN.join(parts[slice(*entry)]) for entry in difference)
    return json.loads(_BETWEEN.join(texts))


def _parts(position: Any) -> list[str]:
    return json.dumps(position).split(_BETWEEN)
