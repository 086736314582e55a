"""Describes the requests in OpenAPI. The routes parse them with pydantic alone, so FastAPI cannot see their shape."""

from typing import Any

from pydantic import BaseModel

IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any text that is unique to this request. A retry with the same key gets the first reply, and "
    "changes nothing.",
    "schema": {"type": "string"},
}


def as_parameters(kind: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """The part of an operation that says how to give a model in a query string."""
    schema = _schema(kind)
    return {
        "parameters": [
            {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": own}
            | ({"description": own["description"]} if "description" in own else {})
            | ({"example": example[name]} if name in example else {})
            for name, own in _in_a_query(schema).items()
        ]
    }


def as_body(kind: type[BaseModel], example: Any) -> dict[str, Any]:
    """The part of an operation that says how to give a model as JSON."""
    content = {"application/json": {"schema": _schema(kind), "example": example}}
    return {"requestBody": {"required": True, "content": content}}


def list_fields(kind: type[BaseModel]) -> frozenset[str]:
    """The fields that a query string gives as repeated parameters."""
    return frozenset(name for name, own in _in_a_query(_schema(kind)).items() if own.get("type") == "array")


def _in_a_query(schema: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each field in the one form that a query string has for it: a list if it may be one, and never null."""
    fields = {}
    for name, own in schema.get("properties", {}).items():
        forms = [form for form in own.get("anyOf", [{}]) if form.get("type") not in ("null", "object")]
        form = next((form for form in forms if form.get("type") == "array"), forms[0])
        fields[name] = form | {
            key: value for key, value in own.items() if key != "anyOf" and value is not None
        }
    return fields


def _schema(kind: type[BaseModel]) -> dict[str, Any]:
    """A model's JSON schema, with its references written out."""
    whole = kind.model_json_schema()
    definitions = whole.pop("$defs", {})

    def inlined(part: Any) -> Any:
        if isinstance(part, dict):
            named = inlined(definitions[part["$ref"].rpartition("/")[2]]) if "$ref" in part else {}
            return named | {key: inlined(value) for key, value in part.items() if key != "$ref"}
        return list(map(inlined, part)) if isinstance(part, list) else part

    return dict(inlined(whole))
