"""The d×d map W from one window's vectors to the next, estimated in memory that does not grow.

Each window brings the Gram matrices G = XᵀX and C = XᵀZ of its returning nodes' old vectors X and new vectors
Z. An estimator keeps no state: `empty` gives its first sums, `after` the sums with one more window, and `matrix`
the W that follows from them.
"""

from dataclasses import dataclass
from math import factorial
from typing import Literal

import numpy as np
from scipy.linalg import pinvh

from streamtemp.numeric.jit import Array

Smoothing = Literal["avg", "linear", "exp", "wct"]


def least_squares(gram: Array, cross: Array, ridge: float) -> Array:
    """The W that minimises ‖X·W − Z‖² + ridge·‖W − I‖².

    The ridge pulls toward I and not toward zero, so that W preserves the directions in which X has no data.
    """
    identity = np.eye(len(gram))
    matrix: Array = identity + pinvh(gram + ridge * identity, rtol=1e-8) @ (cross - gram)
    return matrix


@dataclass(frozen=True)
class Homogeneous:
    """One W for all steps: the least-squares solution of Σ G and Σ C."""

    ridge: float

    def empty(self, dim: int) -> Array:
        return np.zeros((2, dim, dim))

    def after(self, sums: Array, step: int, gram: Array, cross: Array) -> Array:
        added: Array = sums + np.stack([gram, cross])
        return added

    def matrix(self, sums: Array, steps: int) -> Array:
        return least_squares(sums[0], sums[1], self.ridge)


@dataclass(frozen=True)
class Heterogeneous:
    """A W_t for each of m steps, weighted by 1/m (avg), t/m (linear), e^(t/m) (exp) or (1 − θ)^(m − t) (wct).

    All weights change with m, so the sums are the moments M_k = Σ_t (t/m)^k·W_t, which have a recurrence.
    avg is M_0/m, linear is M_1, and exp is Σ_k M_k/k!, which 18 terms give to rounding.
    """

    ridge: float
    smoothing: Smoothing
    theta: float
    normalise: bool

    @property
    def _orders(self) -> Array:
        return np.arange(18) if self.smoothing == "exp" else np.array([int(self.smoothing == "linear")])

    def empty(self, dim: int) -> Array:
        return np.zeros((len(self._orders), dim, dim))

    def after(self, sums: Array, step: int, gram: Array, cross: Array) -> Array:
        kept = np.array([1 - self.theta]) if self.smoothing == "wct" else ((step - 1) / step) ** self._orders
        added: Array = kept[:, None, None] * sums + least_squares(gram, cross, self.ridge)
        return added

    def matrix(self, sums: Array, steps: int) -> Array:
        if not steps:
            return np.eye(sums.shape[1])
        total: Array = np.einsum("k,kij->ij", [1 / factorial(order) for order in self._orders], sums)
        return total / self._weight(steps) if self.normalise or self.smoothing == "avg" else total

    def _weight(self, steps: int) -> float:
        """The sum of the weights."""
        weights = {
            "avg": steps,
            "linear": (steps + 1) / 2,
            "exp": np.expm1(1) / -np.expm1(-1 / steps),
            "wct": (1 - (1 - self.theta) ** steps) / self.theta,
        }
        return float(weights[self.smoothing])
