"""Models by name. Each is imported only when it is asked for."""

import pkgutil

from streamtemp.errors import SettingsError, StreamtempError
from streamtemp.models.model import Model

MODELS = {
    "blend": "streamtemp.models.blend:Blend",
    "retrofit": "streamtemp.models.retrofit:Retrofit",
    "static": "streamtemp.models.static:Static",
    "homo-lt": "streamtemp.models.homo_lt:HomoLT",
    "heter-lt": "streamtemp.models.heter_lt:HeterLT",
    "bcgd": "streamtemp.models.bcgd:BCGD",
    "dtine": "streamtemp.models.dtine:DTINE",
    "edgebank": "streamtemp.models.baselines:EdgeBank",
    "recency": "streamtemp.models.baselines:Recency",
    "popularity": "streamtemp.models.baselines:Popularity",
}
BASELINES = ("edgebank", "recency", "popularity")


def model_class(name: str) -> type[Model]:
    """A built-in model, or the user's own, given as `package.module:Class`."""
    if name not in MODELS and ":" not in name:
        raise SettingsError(f"There is no model {name!r}. Choose {', '.join(MODELS)}, or give module:Class.")
    try:
        found = pkgutil.resolve_name(MODELS.get(name, name))
    except StreamtempError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingsError(f"The model {name!r} cannot be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise SettingsError(f"{name!r} is not a subclass of streamtemp.Model.")
    if lacking := sorted(found.__abstractmethods__):
        raise SettingsError(f"The model {name!r} lacks the methods {', '.join(lacking)}.")
    return found
