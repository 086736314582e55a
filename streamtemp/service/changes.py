"""The changes that HTTP takes, and how an engine makes each."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, RootModel, WithJsonSchema

from streamtemp import Engine
from streamtemp.engine.receipts import Receipts
from streamtemp.engine.reports import WindowReport
from streamtemp.service.questions import Id, OnSide

_REASONS = 10  # The most rejects that a reply explains.
_ID = {"type": ["string", "integer"]}
_EVENT = {
    "type": "object",
    "required": ["src", "dst", "time"],
    "properties": {
        "src": _ID,
        "dst": {
            "anyOf": [_ID, {"type": "array", "items": _ID}],
            "description": "A list gives an event for each.",
        },
        "time": {"type": ["string", "number"], "description": "As the log writes times, or in ISO 8601."},
        "weight": {"type": "number", "default": 1},
    },
}


class Rejected(BaseModel):
    index: int = Field(description="The row's place in the list, from 0.")
    reason: str


class Counts(BaseModel):
    taken: int
    rejected: int
    skipped: int = Field(description="Self-loops, and events of weight 0.")
    rejects: list[Rejected] = Field(description=f"The first {_REASONS} of the rejected.")


class Found(BaseModel):
    found: bool = Field(description="Whether there was anything to change.")


class Count(BaseModel):
    count: int


class Change(BaseModel):
    """A request's body. `apply` gives an instance of `reply`, and adds any closed windows to `reports`."""

    reply: ClassVar[type[BaseModel]]

    @abstractmethod
    def apply(self, receipts: Receipts, reports: list[WindowReport]) -> BaseModel: ...


class _Named(Change):
    model_config = ConfigDict(extra="forbid")


class Events(RootModel[list[Annotated[Any, WithJsonSchema(_EVENT)]]], Change):
    """Add events. An unusable row is rejected alone, and other fields of a row are ignored."""

    reply = Counts

    def apply(self, receipts: Receipts, reports: list[WindowReport]) -> Counts:
        engine, rows = receipts.engine, [row if type(row) is dict else {} for row in self.root]
        if not rows:
            return Counts(taken=0, rejected=0, skipped=0, rejects=[])
        src, dst = (_ids(engine, [row.get(end) for row in rows]) for end in ("src", "dst"))
        times, weights = _numbers([row.get("time") for row in rows]), None
        if any(row.get("weight") is not None for row in rows):
            weights = _numbers([1 if row.get("weight") is None else row["weight"] for row in rows])
        taken, skipped, rejects = receipts.fates(
            lambda: reports.extend(engine.push(src, dst, times, weights))
        )
        first = [Rejected(index=index, reason=reason) for index, reason in rejects[:_REASONS]]
        return Counts(taken=taken, rejected=len(rejects), skipped=skipped, rejects=first)


class Catalog(_Named):
    """List nodes, or change their attributes. A null clears a value."""

    reply = Count
    rows: list[dict[str, Any]] = Field(min_length=1, description="An object for each node.")
    id: str = Field("id", description="The field that holds the id.")
    side: OnSide = "dst"

    def apply(self, receipts: Receipts, reports: list[WindowReport]) -> Count:
        return Count(count=receipts.engine.catalog.update(self.rows, self.id, self.side))


class Forget(_Named):
    """Remove a node from memory and from every file of the state, as an erasure request asks."""

    reply = Found
    node: Id
    side: OnSide = None

    def apply(self, receipts: Receipts, reports: list[WindowReport]) -> Found:
        engine = receipts.engine
        return Found(found=engine.forget(engine.parse_id(self.node), self.side))


def _ids(engine: Engine, values: list[Any]) -> list[Any]:
    """Ids in the stream's own type, which is text unless it has had integers. If one is a list, all become lists."""

    def own(value: Any) -> str | int | None:
        text = str(int(value) if type(value) is float and abs(value) < 2**53 and value % 1 == 0 else value)
        return engine.parse_id(text) if text and type(value) in (str, int, float) else None

    if list in set(map(type, values)):
        return [list(map(own, value if type(value) is list else [value])) for value in values]
    return list(map(own, values))


def _numbers(values: list[Any]) -> Any:
    """Times or weights. Any but plain numbers become bytes, as from a log, so that each row is judged alone."""
    if all(type(value) in (int, float) and not abs(value) >= 2**63 for value in values if value is not None):
        return values
    return pa.array(["" if value is None else str(value) for value in values], pa.binary())
