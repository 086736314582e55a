"""The heterogeneous linear transformation: a matrix for each step from window to window, and their mean."""

from pydantic import Field

from streamtemp.models.embedding.linear import LinearSettings, LinearTransformation
from streamtemp.models.embedding.transition import Heterogeneous, Smoothing


class HeterSettings(LinearSettings):
    """The settings that `HeterLT` describes."""

    smoothing: Smoothing = "avg"
    theta: float = Field(0.3, ge=0.001, le=1)
    normalise: bool = True


class HeterLT(LinearTransformation):
    """Forecasts the next window's vectors as φ·W, where W is a weighted mean of one matrix for each past step.

    The vectors φₜ are those of `Static`. Each Wₜ minimises::

        ‖φₜ·Wₜ − φₜ₊₁‖² + ridge·‖Wₜ − I‖²

    Settings
    --------
    dim, scorer, base, warm, unit, align, carry, ridge, identity
        As for `HomoLT`.
    smoothing : {"avg", "linear", "exp", "wct"}
        Step t of m weighs 1/m (the default), t/m, e^(t/m) or (1 − θ)^(m − t).
    theta : float
        θ (0.3).
    normalise : bool
        Make the weights sum to 1 (on).

    References
    ----------
    Saha, Williams, Hasan, Joty and Varberg, "Models for Capturing Temporal Smoothness in Evolving Networks for
    Learning Latent Representation of Nodes", 2018.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "heter-lt", settings={"dim": 4, "smoothing": "wct"})
    >>> _ = engine.push(list("abcabd"), list("bcacda"), [0, 1, 2, 3600, 3601, 3602]) + engine.flush()
    >>> engine.vectors(["a", "d"], forecast=True).shape
    (2, 4)
    """

    schema = HeterSettings

    @property
    def estimator(self) -> Heterogeneous:
        settings = self.settings
        return Heterogeneous(settings.ridge, settings.smoothing, settings.theta, settings.normalise)
