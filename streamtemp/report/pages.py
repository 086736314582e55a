"""The report on one engine, and the comparison of several models."""

import base64
import hashlib
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from streamtemp import Engine
from streamtemp.errors import InputError, StateError, require
from streamtemp.report.animation import frames_of, lay_out, movers
from streamtemp.report.labels import read_labels
from streamtemp.report.scores import curves, summary, time_labels


def report_page(engine: Engine, labels: Path | None = None, title: str = "Report") -> str:
    """The HTML of an engine's scores, volume and health, with the animation if its model has vectors."""
    with engine.frozen():
        status = engine.status()
        has_vectors = status["effective_rank"] is not None and status["nodes"] > 0
        trajectories = engine.trajectories() if has_vectors else None
    data = _scores(engine, status)
    if trajectories:
        nodes, frames = frames_of(trajectories)
        named = read_labels(labels, nodes) if labels else None
        places, groups = lay_out(frames, len(nodes))
        times = time_labels([frame.end for frame in frames], engine.config.time_unit)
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
        moved = movers(frames, len(nodes))
        data["scene"] = {"nodes": nodes, "labels": named, "frames": shown, "movers": moved}
    elif labels:
        raise InputError(f"There are no vectors to colour by labels: the model is {status['model']}.")
    scripts = ["charts", "scores", "facts", "stage", "animation"]
    return _render("report", scripts, data, status=status, title=title)


def comparison_page(engine: Engine, title: str = "Comparison") -> str:
    """The accuracy, time and memory of all the models that this engine has run."""
    status = engine.status()
    data = _scores(engine, status) | {"costs": [engine.costs()[model] for model in status["metrics"]]}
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


def _scores(engine: Engine, status: dict[str, Any]) -> dict[str, Any]:
    if not status["windows"]:
        raise StateError("No window has closed yet, so there is nothing to show.")
    metrics, models = engine.metrics(), list(status["metrics"])
    return {
        "models": models,
        "curves": curves(metrics, models, engine.config.time_unit),
        "summary": summary(metrics, status["metrics"]),
    }


def _render(name: str, scripts: list[str], data: dict[str, Any], **values: Any) -> str:
    jinja2, folder = require("jinja2", "report"), files(__package__) / "templates"
    script = "\n".join((folder / f"{script}.js").read_text(encoding="utf-8") for script in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    loader = jinja2.PackageLoader(__package__)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    template = environment.get_template(f"{name}.html")
    return str(template.render(values, data=data, script=script, digest=digest))
