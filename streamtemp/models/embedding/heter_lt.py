"""The heterogeneous linear transformation of Saha et al. (2018).

Each Wₜ minimises ‖φₜ·Wₜ − φₜ₊₁‖². W is their weighted mean, and φ·W forecasts the next window's vectors.
"""

from pydantic import Field

from streamtemp.models.embedding.linear import LinearSettings, LinearTransformation
from streamtemp.models.embedding.transition import Heterogeneous, Smoothing


class HeterSettings(LinearSettings):
    smoothing: Smoothing = "avg"
    theta: float = Field(0.3, ge=0.001, le=1)
    normalise: bool = True


class HeterLT(LinearTransformation):
    schema = HeterSettings

    @property
    def estimator(self) -> Heterogeneous:
        settings = self.settings
        return Heterogeneous(settings.ridge, settings.smoothing, settings.theta, settings.normalise)
