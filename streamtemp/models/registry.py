"""Models by name. Each is imported only when it is asked for."""

import pkgutil

from streamtemp.errors import SettingsError, StreamtempError
from streamtemp.models.model import Model

MODELS = {
    "blend": "streamtemp.models.blend:Blend",
    "factors": "streamtemp.models.embedding.factors:Factors",
    "retrofit": "streamtemp.models.embedding.retrofit:Retrofit",
    "static": "streamtemp.models.embedding.static:Static",
    "homo-lt": "streamtemp.models.embedding.homo_lt:HomoLT",
    "heter-lt": "streamtemp.models.embedding.heter_lt:HeterLT",
    "bcgd": "streamtemp.models.embedding.bcgd:BCGD",
    "dtine": "streamtemp.models.dtine:DTINE",
    "buy-again": "streamtemp.models.buy_again:BuyAgain",
    "edgebank": "streamtemp.models.baselines:EdgeBank",
    "recency": "streamtemp.models.baselines:Recency",
    "popularity": "streamtemp.models.baselines:Popularity",
}
BASELINES = ("edgebank", "recency", "popularity")


def model_class(name: str) -> type[Model]:
    """A built-in model, or the user's own, given as `package.module:Class`."""
    if name not in MODELS and ":" not in name:
        raise SettingsError(f"There is no model {name!r}. Choose {', '.join(MODELS)}, or give module:Class.")
    # A state that was given a built-in class names the module in which that release kept it.
    built_in = {path.partition(":")[2]: path for path in MODELS.values()}
    moved = built_in.get(name.partition(":")[2]) if name.startswith("streamtemp.models.") else None
    try:
        found = pkgutil.resolve_name(moved or MODELS.get(name, name))
    except StreamtempError:
        raise
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingsError(f"The model {name!r} cannot be imported: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise SettingsError(f"{name!r} is not a subclass of streamtemp.Model.")
    if lacking := sorted(found.__abstractmethods__):
        raise SettingsError(f"The model {name!r} lacks the methods {', '.join(lacking)}.")
    return found
