"""Everything about an engine that affects its results."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ByteSize, ConfigDict, Field, field_validator

from streamtemp.embedders.free_memory import machine_bytes
from streamtemp.errors import SettingsError
from streamtemp.graph.network import Network
from streamtemp.ingest.times import TimeUnit, parse_length
from streamtemp.models.model import Model
from streamtemp.models.registry import BASELINES, model_class
from streamtemp.windows.rules import WindowRule, window_rule

DEFAULT_MODEL = "blend"
CHANGEABLE = "surprises", "alerts_per_day", "max_nodes", "max_memory"


class Config(BaseModel):
    """The arguments of `Engine` that are saved with its state, after validation. `Engine` describes each."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    window: str
    model: str = DEFAULT_MODEL
    settings: dict[str, Any] = Field(default_factory=dict)
    bipartite: bool = False
    undirected: bool = False
    lateness: str = "0"
    time_unit: TimeUnit | None = None
    seed: int = 0
    rivals: dict[str, dict[str, Any]] = Field(default_factory=dict)  # Further models, with their settings.
    cuts: list[int] | None = None
    surprises: bool = False  # This and the rest may change between runs.
    alerts_per_day: float = Field(10, ge=0.01, le=1000)
    max_nodes: int = Field(10_000_000, ge=100, lt=2**30)
    max_memory: ByteSize = Field(default_factory=lambda: ByteSize(machine_bytes() * 4 // 5), ge=2**20)

    @field_validator("max_memory", mode="before")
    @classmethod
    def _binary_units(cls, size: Any) -> Any:
        """8G is 8 GiB, as it is to Docker."""
        return re.sub(r"(?i)(?<=[\d\s][kmgt])$", "iB", size) if isinstance(size, str) else size

    def rule(self) -> WindowRule:
        return window_rule(self.window, self.lateness, self.cuts)

    def models(self, network: Network, classes: Mapping[str, type[Model]]) -> dict[str, Model]:
        """The engine's own model first, then its rivals and the baselines."""
        chosen = {self.model: self.settings}
        for name in (*self.rivals, *BASELINES):
            chosen.setdefault(name, self.rivals.get(name, {}))
        kinds = {name: classes.get(name) or model_class(name) for name in chosen}
        return {name: kind(network, kind.schema.parse(chosen[name]), name) for name, kind in kinds.items()}

    def saved(self, models: Mapping[str, Model]) -> dict[str, Any]:
        """What a checkpoint records. Every default is written out, so that a later release cannot change it."""
        rivals = {name: models[name].settings.flat() for name in self.rivals}
        return self.model_dump() | {"settings": models[self.model].settings.flat(), "rivals": rivals}


def with_changes(saved: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """The saved arguments with some changed. Replacing a part, such as `base`, drops that part's saved settings."""
    settings = dict(changes.get("settings") or {})
    replaced = tuple(f"{name}." for name, value in settings.items() if saved["settings"].get(name) != value)
    if changes.get("model", saved["model"]) == saved["model"]:
        kept = {name: value for name, value in saved["settings"].items() if not name.startswith(replaced)}
        settings = kept | settings
    return {**saved, **changes, "settings": settings}


def with_saved_embedding(config: Config, saved: Mapping[str, Any]) -> Config:
    """A state keeps its embedding model unless another is named, even if the default has changed since."""

    def kept(settings: dict[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
        return {"embedding": old["embedding"]} | settings if "embedding" in old else settings

    settings = kept(config.settings, saved["settings"] if saved["model"] == config.model else {})
    rivals = {name: kept(own, saved.get("rivals", {}).get(name, {})) for name, own in config.rivals.items()}
    return config.model_copy(update={"settings": settings, "rivals": rivals})


def refuse_differences(saved: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Stop if continuing a state with these settings would change its results."""
    fixed = [name for name in saved if name not in ("settings", "cuts", "time_unit", *CHANGEABLE)]
    fixed += ["cuts"] if saved["cuts"] and given["cuts"] else []
    pairs = [(name, saved[name], given[name]) for name in fixed]
    pairs = [(name, old, new) for name, old, new in pairs if _meaning(name, old) != _meaning(name, new)]
    # A setting that only one side has belongs to a part, such as the model, that is itself reported.
    pairs += [(name, old, given["settings"].get(name, old)) for name, old in saved["settings"].items()]
    differences = "; ".join(
        f"{name} is {old} in the state, but {new} here" for name, old, new in pairs if old != new
    )
    if differences:
        raise SettingsError(f"{differences}. Keep the saved settings, or use a new state directory.")


def _meaning(name: str, value: Any) -> Any:
    """An argument in a form in which equal lengths compare equal: 24h and 1d, or 0 and 0s."""
    if name in ("window", "lateness") and "event" not in value and "snap" not in value:
        return parse_length(value, "s", name), parse_length(value, "ms", name)
    return value


def refuse_unshardable(models: Mapping[str, Model]) -> None:
    for name, model in models.items():
        if not model.shardable:
            raise SettingsError(
                f"The model {name} cannot be spread over a cluster with these settings. "
                "Use --model retrofit with base=spectral, or run without --cluster."
            )
