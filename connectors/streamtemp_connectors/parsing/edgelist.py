"""The lines of networkx's `write_edgelist`, such as `8 2 {'time': 1709278758, 'weight': 1}`."""

import ast
import re
from datetime import datetime
from typing import Any

EDGE = re.compile(r"([^\s,;|{]+) ([^\s{]+) (\{['\"].*\})|([^\t,;|{]+)[\t,;|]([^\t,;|{]+)[\t,;|](\{'.*\})")


def edge_record(text: str) -> dict[str, Any] | None:
    """The ends as src and dst, beside the edge's attributes. None if the line is no such edge."""
    if not (match := EDGE.fullmatch(text)):
        return None
    src, dst, attributes = filter(None, match.groups())
    try:
        parsed = ast.parse(attributes, mode="eval").body
        if not isinstance(parsed, ast.Dict):
            return None
        found = {_text(key): _text(value) for key, value in zip(parsed.keys, parsed.values, strict=True)}
    except (SyntaxError, ValueError, TypeError, OverflowError, RecursionError, MemoryError):
        return None
    return {"src": src, "dst": dst} | {
        key: value for key, value in found.items() if key not in ("src", "dst")
    }


def _text(node: ast.expr | None) -> str:
    """A literal as text, also one that is written as np.int64(5), Timestamp('...') or datetime.date(2024, 3, 1).

    Nothing is evaluated, and anything else is empty.
    """
    if isinstance(node, ast.Call) and len(node.args) == 1:
        return _text(node.args[0])
    if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("datetime.date"):
        is_utc = all(ast.unparse(word.value).lower().endswith("utc") for word in node.keywords)
        return datetime(*(int(_text(part)) for part in node.args)).isoformat() if is_utc else ""  # type: ignore[arg-type]
    if isinstance(node, ast.Constant):
        return "" if node.value is None else str(node.value)
    return ast.unparse(node) if isinstance(node, ast.UnaryOp) else ""
