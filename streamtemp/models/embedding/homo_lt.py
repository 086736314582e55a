"""The homogeneous linear transformation of Saha et al. (2018).

One W minimises Σₜ ‖φₜ·W − φₜ₊₁‖² over all windows so far, and φ·W forecasts the next window's vectors.
"""

from streamtemp.models.embedding.linear import LinearTransformation
from streamtemp.models.embedding.transition import Homogeneous


class HomoLT(LinearTransformation):
    @property
    def estimator(self) -> Homogeneous:
        return Homogeneous(self.settings.ridge)
