"""A model's settings: named, checked, and saved with its state."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from streamtemp.embedders import EMBEDDERS, embedder_class
from streamtemp.embedders.embedder import Embedder
from streamtemp.errors import SettingsError


class Settings(BaseModel):
    """A model's settings: a pydantic model with a field, and a default, for each.

    Name the subclass in the model's `schema`. The engine checks users' values against it, saves them with the
    state, and gives them to the model as `self.settings`. A dotted name such as `base.p` is collected in a dict
    field called `base_settings`, for a model that is built on another part.

    Examples
    --------
    >>> class ReplySettings(Settings):
    ...     fade: float = 0.8
    >>> ReplySettings.parse({"fade": "0.9"}).flat()
    {'fade': 0.9}
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    operational: ClassVar[frozenset[str]] = frozenset()  # These are not saved, and may differ between runs.

    @classmethod
    def parse(cls, given: Mapping[str, Any], prefix: str = "") -> Self:
        """Check settings that are given by name. Raises `SettingsError`, with `prefix` before the faulty name."""
        values: dict[str, Any] = {}
        for name, value in given.items():
            owner, dot, inner = name.partition(".")
            if dot and f"{owner}_settings" in cls.model_fields:
                values.setdefault(f"{owner}_settings", {})[inner] = value
            else:
                values[name] = value
        return checked(cls, values, prefix)  # type: ignore[no-any-return]

    def flat(self) -> dict[str, Any]:
        """Every setting that affects results, defaults included, under the name that `parse` takes."""
        inner = {name for name in type(self).model_fields if name.endswith("_settings")}
        return self.model_dump(mode="json", exclude=inner | self.operational)


class VectorSettings(Settings):
    """For models that keep a vector for each node."""

    dim: int = Field(64, ge=2, le=1024)
    scorer: str = Field("cosine", pattern="^(cosine|hadamard)$")


class BaseSettings(VectorSettings):
    """For models that start from a static method."""

    base: str = "spectral"
    base_settings: dict[str, Any] = Field(default_factory=dict)

    def embedder(self) -> Embedder:
        """The base method, with its own settings."""
        if self.base not in EMBEDDERS:
            raise SettingsError(f"There is no base {self.base!r}. Choose {', '.join(EMBEDDERS)}.")
        embedder: Embedder = checked(
            embedder_class(self.base), self.base_settings | {"dim": self.dim}, "base."
        )
        return embedder

    def flat(self) -> dict[str, Any]:
        inner = self.embedder().model_dump(mode="json", exclude={"dim"})
        return super().flat() | {f"base.{name}": value for name, value in inner.items()}


def checked(schema: type[BaseModel], values: Mapping[str, Any], prefix: str = "") -> Any:
    """Validate settings, with an error that names the first bad one."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        name = prefix + str(fault["loc"][0] if fault["loc"] else "")
        if fault["type"] != "extra_forbidden":
            raise SettingsError(f"The setting {name} cannot be {fault['input']!r}. {fault['msg']}.") from None
        known = ", ".join(prefix + re.sub("_settings$", ".NAME", field) for field in schema.model_fields)
        raise SettingsError(f"There is no setting {name!r}. This model has: {known or 'none'}.") from None
