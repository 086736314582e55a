"""The homogeneous linear transformation: one matrix for all steps from window to window."""

from streamtemp.models.embedding.linear import LinearTransformation
from streamtemp.models.embedding.transition import Homogeneous


class HomoLT(LinearTransformation):
    """Forecasts the next window's vectors as φ·W, with one W for the whole stream.

    The vectors φₜ are those of `Static`. W minimises, over all windows so far::

        Σₜ ‖φₜ·W − φₜ₊₁‖² + ridge·‖W − I‖²

    Settings
    --------
    dim, scorer, base, warm, unit, align, carry
        As for `Static`.
    ridge : float
        The pull of W toward the identity (1).
    identity : bool
        Keep W = I, as a control (off).

    References
    ----------
    Saha, Williams, Hasan, Joty and Varberg, "Models for Capturing Temporal Smoothness in Evolving Networks for
    Learning Latent Representation of Nodes", 2018.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "homo-lt", settings={"dim": 4})
    >>> _ = engine.push(list("abcabd"), list("bcacda"), [0, 1, 2, 3600, 3601, 3602]) + engine.flush()
    >>> engine.vectors(["a", "d"], forecast=True).shape
    (2, 4)
    """

    @property
    def estimator(self) -> Homogeneous:
        return Homogeneous(self.settings.ridge)
