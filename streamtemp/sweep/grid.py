"""Expand the models, settings and grid that a user names into the variants to run."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Any

from streamtemp.errors import SettingsError
from streamtemp.graph.network import Network
from streamtemp.models.registry import model_class
from streamtemp.models.settings import Settings

MOST_RUNS = 20_000


@dataclass(frozen=True)
class Variant:
    """A model with one combination of settings."""

    model: str
    settings: dict[str, Any]  # As given.
    varied: dict[str, Any]  # Those of them that came from the grid.
    effective: dict[str, Any]  # Every setting that affects results, defaults included.

    def __str__(self) -> str:
        return " ".join([self.model, *(f"{name}={value}" for name, value in self.varied.items())])


def parse_grid(axes: Iterable[str]) -> dict[str, list[str]]:
    """Each axis is `alpha=0.1,1,10`, or `alpha=[0.1, 1, 10]` as a file of options gives it."""
    grid: dict[str, list[str]] = {}
    for axis in axes:
        name, _, listed = axis.partition("=")
        values = [value.strip(" '\"") for value in listed.strip(" []").split(",")]
        if not (name.strip() and all(values)):
            raise SettingsError(f"--grid takes NAME=VALUE,VALUE,..., as in alpha=0.1,1,10, not {axis!r}.")
        grid.setdefault(name.strip(), []).extend(values)
    return grid


def variants(
    models: Sequence[str], settings: Mapping[str, Any], grid: Mapping[str, Sequence[Any]], seeds: int = 1
) -> list[Variant]:
    """Every model with every combination of the values that it takes, checked, and each only once.

    `alpha` goes to the models that have it and `retrofit.alpha` to one. `base.p` goes to the bases that have it.
    """
    axes = {name: [value] for name, value in settings.items()} | dict(grid)
    axes_by_model = {model: _axes_of(model, models, axes) for model in models}
    count = seeds * sum(math.prod(len(axes[axis]) for axis in own.values()) for own in axes_by_model.values())
    if count > MOST_RUNS:
        raise SettingsError(f"That is {count:,} runs, and a sweep takes at most {MOST_RUNS:,}.")
    found: dict[tuple[str, str], Variant] = {}
    used = set()
    for model, own in axes_by_model.items():
        for values in product(*(axes[axis] for axis in own.values())):
            taken, effective = _checked(model, dict(zip(own, values, strict=True)))
            used |= {own[name] for name in taken}
            varied = {name: value for name, value in taken.items() if own[name] in grid}
            found.setdefault((model, json.dumps(effective)), Variant(model, taken, varied, effective))
    overridden = {name for own in axes_by_model.values() for name, axis in own.items() if axis in used}
    if unused := [axis for axis in axes if axis not in used | overridden]:
        known = dict.fromkeys(name for variant in found.values() for name in variant.effective)
        raise SettingsError(
            f"None of these models has the setting {unused[0]!r}. They have: {', '.join(known) or 'none'}."
        )
    return list(found.values())


def _axes_of(model: str, models: Sequence[str], axes: Iterable[str]) -> dict[str, str]:
    """Map each of a model's settings to the axis that gives it. `model.name` overrides a plain `name`."""
    owners, fields = tuple(f"{name}." for name in models), model_class(model).schema.model_fields
    plain = {axis: axis for axis in axes if not axis.startswith(owners)}
    own = {axis.removeprefix(f"{model}."): axis for axis in axes if axis.startswith(f"{model}.")}
    return {name: axis for name, axis in (plain | own).items() if name.partition(".")[0] in fields}


def _checked(model: str, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The given settings that apply, and all that are then in effect."""
    kind = model_class(model)
    try:
        taken = _applying(kind.schema, given)
        # A device is for the workers to find, and this machine may have none.
        settings = kind.schema.parse({name: taken[name] for name in taken.keys() - kind.schema.operational})
        return taken, kind(Network(), settings).settings.flat()
    except SettingsError as error:
        raise SettingsError(f"{model}: {error}") from error


def _applying(schema: type[Settings], given: Mapping[str, Any]) -> dict[str, Any]:
    """The given settings that exist. An outer one, such as `base`, decides which inner ones do."""
    taken: dict[str, Any] = {}
    for depth, names in groupby(sorted(given, key=_depth), _depth):
        known = schema.parse(taken).flat() if depth else given
        taken |= {name: given[name] for name in names if name in known}
    schema.parse(taken)
    return taken


def _depth(name: str) -> int:
    return name.count(".")
