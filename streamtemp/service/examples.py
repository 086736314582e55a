"""An example of each request that works when it is run, for the OpenAPI page."""

import time
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from streamtemp import Engine
from streamtemp.errors import InputError
from streamtemp.ingest.times import from_micros
from streamtemp.service import changes

_MADE_UP = "example-visitor", "example-customer", "example-item"
_OPTIONAL = "node", "side"  # Without these, some questions would be incomplete or ambiguous.


class Examples:
    """Examples that suit one engine. Questions name its own nodes if `real`, and changes never do."""

    def __init__(self, engine: Engine, real: bool) -> None:
        try:
            visitor, customer, item = map(engine.parse_id, _MADE_UP)
        except InputError:
            visitor, customer, item = range(2**53 - 3, 2**53)
        source, *_ = (real and engine.nodes("src", 1)) or [customer]
        items = (real and engine.nodes("dst", 3)) or [item]
        self._asked = {"node": source, "nodes": [source], "side": "src", "item": items[0], "items": items}
        self._changed: dict[str, Any] = {
            "node": visitor,
            "src": visitor,
            "dst": item,
            "alias": visitor,
            "into": customer,
        }
        self._changed |= {"ids": [item], "rows": [{"id": item}]}
        self._has_alerts = engine.config.surprises
        self._event = {"src": visitor, "dst": item, "time": _latest(engine)}

    def can_answer(self, question: str) -> bool:
        """Whether a question is worth showing."""
        return question != "alerts" or self._has_alerts

    def of(self, kind: type[BaseModel]) -> Any:
        """An example of a question or a change, as JSON values."""
        if kind is changes.Events:
            return [self._event]
        values = self._changed if issubclass(kind, changes.Change) else self._asked
        wanted = [
            name for name, field in kind.model_fields.items() if field.is_required() or name in _OPTIONAL
        ]
        return {name: values[name] for name in wanted if name in values}


def _latest(engine: Engine) -> str | float:
    """The stream's latest time in its own form, so that the example moves no clock."""
    clock = engine.clock
    micros = min(clock.doubtful, default=time.time_ns() // 1000) if clock.latest is None else clock.latest
    latest = from_micros(micros, engine.time_unit)
    return latest.isoformat() if isinstance(latest, datetime) else latest
