"""The changes that HTTP takes, and how an engine makes each."""

from abc import abstractmethod
from functools import partial
from itertools import groupby
from typing import Annotated, Any, ClassVar

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, RootModel, WithJsonSchema

from streamtemp import Engine
from streamtemp.ingest.kinds import Weights
from streamtemp.service.questions import MAX_IDS, Id, OnSide
from streamtemp.service.write_queue import Writing

_REASONS = 10  # The most rejects that a reply explains.
Ids = Id | Annotated[list[Id], Field(min_length=1, max_length=MAX_IDS)]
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
        "kind": {
            "type": "string",
            "description": "Such as view. `--weights` gives its weight. A return retracts.",
        },
    },
}


class Rejected(BaseModel):
    index: int = Field(description="The row's place in the list, from 0.")
    reason: str


class Counts(BaseModel):
    taken: int
    rejected: int
    skipped: int = Field(
        description="Self-loops, retractions, and events of weight 0 or of a kind that has none."
    )
    rejects: list[Rejected] = Field(description=f"The first {_REASONS} of the rejected.")


class Found(BaseModel):
    found: bool = Field(description="Whether there was anything to change.")


class Count(BaseModel):
    count: int


class Change(BaseModel):
    """A request's body. `apply` gives an instance of `reply`."""

    reply: ClassVar[type[BaseModel]]

    @abstractmethod
    def apply(self, writing: Writing) -> BaseModel: ...


class _Named(Change):
    model_config = ConfigDict(extra="forbid")


class Events(RootModel[list[Annotated[Any, WithJsonSchema(_EVENT)]]], Change):
    """Add events. An unusable row is rejected alone, and other fields of a row are ignored."""

    reply = Counts

    def apply(self, writing: Writing) -> Counts:
        engine, rows = writing.receipts.engine, [row if type(row) is dict else {} for row in self.root]
        src, dst = (_ids(engine, [row.get(end) for row in rows]) for end in ("src", "dst"))
        counts, start = Counts(taken=0, rejected=0, skipped=0, rejects=[]), 0
        for has_kind, group in groupby(rows, lambda row: row.get("kind") is not None):
            own = list(group)
            span, how = slice(start, start + len(own)), _weighing(own, has_kind, writing.weights)
            push = partial(
                engine.push, src[span], dst[span], _numbers([row.get("time") for row in own]), **how
            )
            reports, taken, skipped, rejects = writing.receipts.fates(push)
            writing.reports += reports
            counts.taken += taken
            counts.skipped += skipped
            counts.rejected += len(rejects)
            for index, reason in rejects[: _REASONS - len(counts.rejects)]:
                counts.rejects.append(Rejected(index=start + index, reason=reason))
            start = span.stop
        return counts


class Catalog(_Named):
    """List nodes, or change their attributes. A null clears a value, and a field that is left out keeps it."""

    reply = Count
    rows: list[dict[str, Any]] = Field(min_length=1, description="An object for each node.")
    id: str = Field("id", description="The field that holds the id.")
    side: OnSide = "dst"

    def apply(self, writing: Writing) -> Count:
        return Count(count=writing.receipts.engine.catalog.update(self.rows, self.id, self.side))


class Block(_Named):
    """Keep nodes out of every list. With `side` src, keep sources out of every audience."""

    reply = Count
    ids: list[Id] = Field(max_length=MAX_IDS)
    side: OnSide = "dst"

    def apply(self, writing: Writing) -> Count:
        writing.receipts.engine.catalog.block(self.ids, self.side)
        return Count(count=len(self.ids))


class Unblock(Block):
    """Undo `/block` for some nodes."""

    def apply(self, writing: Writing) -> Count:
        writing.receipts.engine.catalog.unblock(self.ids, self.side)
        return Count(count=len(self.ids))


class Retract(_Named):
    """Stop counting a pair as a liking, as after a return or an unfollow. Either end may be a list."""

    reply = Count
    src: Ids
    dst: Ids

    def apply(self, writing: Writing) -> Count:
        engine = writing.receipts.engine
        engine.retract(_parsed(engine, self.src), _parsed(engine, self.dst))
        return Count(count=_pairs(self.src, self.dst))


class Merge(_Named):
    """Give an alias's history and later events to another node, as when a visitor logs in. Either may be a list."""

    reply = Count
    alias: Ids
    into: Ids
    side: OnSide = "src"

    def apply(self, writing: Writing) -> Count:
        engine = writing.receipts.engine
        engine.merge(_parsed(engine, self.alias), _parsed(engine, self.into), self.side)
        return Count(count=_pairs(self.alias, self.into))


class Forget(_Named):
    """Remove a node from memory and from every file of the state, as an erasure request asks."""

    reply = Found
    node: Id
    side: OnSide = None

    def apply(self, writing: Writing) -> Found:
        engine = writing.receipts.engine
        return Found(found=engine.forget(engine.parse_id(self.node), self.side))


def _parsed(engine: Engine, ids: str | list[str]) -> Any:
    return engine.parse_id(ids) if isinstance(ids, str) else list(map(engine.parse_id, ids))


def _pairs(*ends: str | list[str]) -> int:
    return max(1 if isinstance(ids, str) else len(ids) for ids in ends)


def _weighing(rows: list[dict[str, Any]], has_kind: bool, weights: Weights | None) -> dict[str, Any]:
    """The arguments of `push` that weigh some rows: by their kinds if those have weights, or else by their own."""
    how: dict[str, Any] = {"kind": [str(row["kind"]) for row in rows], "weights": weights} if has_kind else {}
    if not how.get("weights") and any(row.get("weight") is not None for row in rows):
        how["weight"] = _numbers([1 if row.get("weight") is None else row["weight"] for row in rows])
    return how


def _ids(engine: Engine, values: list[Any]) -> list[Any]:
    """Ids in the stream's own type, which is text unless it has had integers. If one is a list, all become lists."""

    def own(value: Any) -> str | int | None:
        if type(value) is not str:
            is_whole = type(value) is float and abs(value) < 2**53 and value % 1 == 0
            value = str(int(value) if is_whole else value) if type(value) in (int, float) else ""
        return engine.parse_id(value) if value else None

    if list in set(map(type, values)):
        return [list(map(own, value if type(value) is list else [value])) for value in values]
    return list(map(own, values))


def _numbers(values: list[Any]) -> Any:
    """Times or weights. Any but plain numbers become bytes, as from a log, so that each row is judged alone."""
    if all(type(value) in (int, float) and not abs(value) >= 2**63 for value in values if value is not None):
        return values
    return pa.array(["" if value is None else str(value) for value in values], pa.binary())
