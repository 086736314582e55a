"""The questions that HTTP takes, their limits, and how an engine answers each."""

from abc import abstractmethod
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from streamtemp import Engine
from streamtemp.engine.queries import Filters, Ranking, Side, caps_of
from streamtemp.engine.recommending import weighed_basket
from streamtemp.errors import InputError

MAX_BODY = 1 << 20
MAX_K = MAX_BASKET = MAX_VECTORS = 1000
MAX_IDS = 20_000
MAX_OFFSET = 10_000
MAX_TESTS = 32
_FILTERS = frozenset(Filters._fields)

Id = Annotated[
    str, BeforeValidator(lambda value: str(value) if type(value) is int else value), Field(min_length=1)
]
K = Annotated[int, Field(ge=1, le=MAX_K, description="How many to give.")]
Tests = Annotated[list[str], Field(max_length=MAX_TESTS)]
OnSide = Annotated[Side, Field(description="Which is meant, if a source and a destination share the id.")]
At = Annotated[
    Annotated[str, Field(max_length=64)] | int | float | None,
    Field(
        description="The time of the question, as the log writes times. By default, just after the last event."
    ),
]


Rows = list[dict[str, Any]]


# These two only describe the answers. Those are plain dicts, which take a fraction of the time to make and encode.
class Scored(BaseModel):
    node: str | int
    score: float
    reason: str | None = None
    fallback: Annotated[
        bool | None, Field(description="True if nothing personal was known, so that this is only popular.")
    ] = None
    attributes: dict[str, str | None] | None = None


class Vector(BaseModel):
    node: str | int
    vector: list[float]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt filter must not pass for no filter.

    @abstractmethod
    def answer(self, engine: Engine) -> list[Any]: ...


class _Filtered(Question):
    exclude_seen: bool = Field(False, description="Leave out what the node has reached before.")
    allow: list[Id] | None = Field(None, max_length=MAX_IDS, description="Give only these.")
    exclude: list[Id] | None = Field(None, max_length=MAX_IDS, description="Never give these.")
    where: Tests | Annotated[dict[str, Any], Field(max_length=MAX_TESTS)] | None = Field(
        None,
        description="Conditions on attributes, such as `price<5` and `aisle=tea|jam`. JSON may also have "
        '`{"aisle": ["tea", "jam"], "price": {"<": 5}}`.',
    )
    max_per: Tests | dict[str, int] | None = Field(
        None,
        description='The most that may share a value of an attribute: `brand=2`, or in JSON `{"brand": 2}`.',
    )
    offset: int = Field(
        0, ge=0, le=MAX_OFFSET, description="Leave out this many from the start, for a later page."
    )
    attributes: Tests | None = Field(None, description="Columns of the catalog to give with each node.")

    def scored(self, engine: Engine, ranking: Ranking, fallback: bool = False, side: Side = "dst") -> Rows:
        results = [{"node": node, "score": score} for node, score in ranking]
        for result in results if fallback else ():
            result["fallback"] = True
        if self.attributes:
            rows = engine.catalog.lookup([node for node, _ in ranking], self.attributes, side)
            for result, row in zip(results, rows, strict=True):
                result["attributes"] = row
        return results

    def filters(self, engine: Engine) -> dict[str, Any]:
        """Those that were given, as the engine takes them."""
        given = {name: getattr(self, name) for name in self.model_fields_set & _FILTERS}
        for name, value in given.items():
            if name in ("allow", "exclude"):
                given[name] = _own(engine, value)
            elif name == "max_per" and isinstance(value, list):
                given[name] = caps_of(value)
        return given


class _Personal(_Filtered):
    max_repeats: float | None = Field(
        None, ge=0, le=1, description="The largest share of the list that may be pairs that have met before."
    )


class Recommend(_Personal):
    """A node's likeliest next destinations. An unknown node gets what is popular now."""

    node: Id | None = None
    basket: list[Id] | None = Field(
        None,
        max_length=MAX_BASKET,
        description="The destinations that the node, or an anonymous visitor, holds.",
    )
    basket_weights: list[float] | None = Field(
        None, max_length=MAX_BASKET, description="One for each of those."
    )
    at: At = None
    k: K = 10
    explain: bool = Field(False, description="Give each result's main reason.")
    label: str | None = Field(
        None, description="Explain, and call the nodes in the reasons by this attribute."
    )

    def answer(self, engine: Engine) -> Rows:
        if self.node is None and self.basket is None:
            raise InputError("Give a node, a basket, or both.")
        node, filters = None if self.node is None else engine.parse_id(self.node), self.filters(engine)
        basket = weighed_basket(_own(engine, self.basket), self.basket_weights)
        with engine.frozen():
            ranking = engine.recommend(node, self.k, basket=basket, at=self.at, **filters)
            results = self.scored(engine, ranking, ranking.fallback)
            if self.explain or self.label:
                reasons = engine.explain(
                    node, [item for item, _ in ranking], basket, at=self.at, label=self.label
                )
                for result, reason in zip(results, reasons, strict=True):
                    result["reason"] = reason
        return results


class Similar(_Filtered):
    """The nodes whose vectors are nearest to a node's, with their cosines."""

    node: Id
    k: K = 10
    side: OnSide = None

    def answer(self, engine: Engine) -> Rows:
        ranking = engine.similar(
            node := engine.parse_id(self.node), self.k, self.side, **self.filters(engine)
        )
        among_sources = self.attributes and not self.side and engine.knows(node, "src")
        return self.scored(engine, ranking, side="src" if among_sources else self.side)


class Rank(_Personal):
    """Given destinations in order for a node, best first. Unknown ones come last."""

    node: Id
    items: list[Id] = Field(max_length=MAX_IDS)
    at: At = None

    def answer(self, engine: Engine) -> Rows:
        items = list(map(engine.parse_id, self.items))
        ranking = engine.rank(engine.parse_id(self.node), items, at=self.at, **self.filters(engine))
        return self.scored(engine, ranking, ranking.fallback)


class Audience(_Personal):
    """The sources that are likeliest to reach an item soon. The filters apply to those sources."""

    item: Id
    k: int = Field(100, ge=1, le=MAX_IDS, description="How many to give.")

    def answer(self, engine: Engine) -> Rows:
        ranking = engine.audience(engine.parse_id(self.item), self.k, **self.filters(engine))
        return self.scored(engine, ranking, ranking.fallback, "src")


class Vectors(Question):
    """Each node's vector."""

    nodes: list[Id] = Field(min_length=1, max_length=MAX_VECTORS)
    side: OnSide = None
    forecast: bool = Field(False, description="Give those of the next window.")
    query: bool = Field(False, description="Give what each source searches with, by dot product.")

    def answer(self, engine: Engine) -> Rows:
        nodes = [engine.parse_id(node) for node in self.nodes]
        rows = engine.vectors(nodes, self.side, self.forecast, self.query).tolist()
        return [{"node": node, "vector": row} for node, row in zip(nodes, rows, strict=True)]


def _own(engine: Engine, texts: list[str] | None) -> list[str | int] | None:
    return None if texts is None else [engine.parse_id(text) for text in texts]
