"""The report on one engine, and the comparison of several models."""

import base64
import hashlib
import os
import zlib
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from streamtemp import Engine
from streamtemp.engine.time_labels import labels_for
from streamtemp.errors import InputError, StateError, require
from streamtemp.graph.recent import KEPT
from streamtemp.report import anomalies
from streamtemp.report.animation import frames_of, lay_out
from streamtemp.report.labels import read_labels
from streamtemp.report.scores import curves, summary, verdict

_SEARCHABLE = 300_000  # With more nodes than this, their checksums would make the page too large.


def report_page(engine: Engine, labels: Path | None = None, title: str = "Report") -> str:
    """The HTML of an engine's scores, incidents, movers and health, with the animation if its model has vectors."""
    with engine.frozen():
        status = engine.status()
        has_vectors = status["effective_rank"] is not None and status["nodes"] > 0
        trajectories = engine.trajectories() if has_vectors else None
    data, bounds = _scores(engine, status)
    data |= {"incidents": anomalies.incidents(engine, bounds), "movers": anomalies.movers(engine)}
    if trajectories:
        nodes, frames = frames_of(trajectories)
        named = read_labels(labels, nodes) if labels else None
        places, groups = lay_out(frames, len(nodes))
        times = labels_for(engine, [frame.end for frame in frames])
        shown = [
            {
                "window": frame.window,
                "time": time,
                "nodes": frame.nodes.tolist(),
                "active": frame.active.astype(int).tolist(),
                "places": layout.ravel().tolist(),
                "groups": members.tolist(),
            }
            for frame, time, layout, members in zip(frames, times, places, groups, strict=True)
        ]
        others = _checksums(engine, {node.id for node in nodes}) if status["nodes"] <= _SEARCHABLE else None
        data["scene"] = {"nodes": nodes, "labels": named, "frames": shown, "others": others}
    elif labels:
        raise InputError(f"There are no vectors to colour by labels: the model is {status['model']}.")
    scripts = ["charts", "scores", "facts", "incidents", "movers", "stage", "search", "animation"]
    partial = not engine.config.surprises and status["events"]["learned"] > KEPT
    return _render("report", scripts, data, status=status, title=title, partial=partial)


def comparison_page(engine: Engine, title: str = "Comparison") -> str:
    """The accuracy, time and memory of all the models that this engine has run."""
    status = engine.status()
    data = _scores(engine, status)[0] | {"costs": [engine.costs()[model] for model in status["metrics"]]}
    return _render("compare", ["charts", "scores", "costs"], data, status=status, title=title)


def check_destination(path: Path) -> None:
    """Refuse a bad output path before the work. Requiring .html keeps a slip from overwriting a log."""
    require("jinja2", "report")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} to write {path.name} in.")


def write_page(path: Path, page: str) -> None:
    """Write a page atomically, since a web server may be showing the last one."""
    part = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        part.write_bytes(page.encode(errors="replace"))
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _scores(engine: Engine, status: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """What both pages show, and the times at which the charts' points start and end."""
    if not status["windows"]:
        raise StateError("No window has closed yet, so there is nothing to show.")
    metrics, models = engine.metrics(), list(status["metrics"])
    lines, standings = curves(metrics, models), summary(metrics, status["metrics"])
    bounds, asked = lines.pop("bounds"), [engine.config.model, *engine.config.rivals]
    return {
        "models": models,
        "curves": lines | {"times": labels_for(engine, bounds[:-1])},
        "summary": standings,
        "verdicts": {metric: verdict(own, asked) for metric, own in standings.items()},
    }, bounds


def _checksums(engine: Engine, drawn: set[str]) -> str:
    """The CRC-32 of each id that is not drawn, so that the search can tell those from ids that do not exist."""
    ids = (name for name in map(str, engine.nodes()) if name not in drawn)
    return base64.b64encode(
        np.sort(np.fromiter((zlib.crc32(name.encode()) for name in ids), "<u4")).astype("<u4").tobytes()
    ).decode()


def _render(name: str, scripts: list[str], data: dict[str, Any], **values: Any) -> str:
    jinja2, folder = require("jinja2", "report"), files(__package__) / "templates"
    script = "\n".join((folder / f"{script}.js").read_text(encoding="utf-8") for script in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    template = environment.get_template(f"{name}.html")
    return str(template.render(values, data=data, script=script, digest=digest))
