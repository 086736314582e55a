"""A source's profiles: the vectors of which its query vector is a weighted sum.

Most profiles answer one question about each of the source's strongest contacts, such as how recently it wrote. With the
contacts' tastes as the rows of E, their answers r and their strengths W, the profile is the ridge regression

    p = (n·C + EᵀWE)⁻¹ EᵀW·r  =  (n·C)⁻¹Eᵀ · (E(n·C)⁻¹Eᵀ + W⁻¹)⁻¹ · r

so its product with a contact is near that contact's answer, and with the usual destination, whose covariance is C,
near zero. A negative weight thus pushes away what the source has had. Three more profiles are plain means, and the
last ones pick out the coordinates of doubt and popularity.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32

from streamtemp.models.contacts.contact_lists import AGE, BACK, HABIT, LATELY, NEVER
from streamtemp.models.embedding.factors.popularity import SCALE
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, prefetch_row

# fmt: off
PRIOR = {
    "sent": 0, "sent_count": 0.4, "sent_habit": 0.3, "sent_recency": 0.3,
    "received": 0, "received_count": 0, "received_habit": 0.2, "received_recency": 0.5,
    "unanswered": 0, "regular": 0, "source_size": 0, "near_long_taste": 0, "near_short_taste": 0, "near_own_taste": 0,
    "long_taste": 0.2, "short_taste": 0.2, "own_taste": 0, "doubt": 0,
}
"""The profiles before those of popularity, in order, with their weights before any are learned."""
# fmt: on

_NEAR, _LONG, _SHORT, _OWN, _TASTES = 11, 14, 15, 16, 17
_CONTACTS = 64
_RIDGE = 0.2  # Added to C's diagonal, as a share of its mean.


class Spread(NamedTuple):
    """C, and the inverse of n·C."""

    covariance: Array
    inverse: Array

    @staticmethod
    def of(moments: Array, pool: int) -> "Spread":
        """From a sum of the outer products of destinations' tastes. n is the root of their number, `pool`."""
        width, usual = len(moments), max(pool**0.5, 30)
        covariance = moments / (moments.trace() or 1) + np.eye(width) * _RIDGE / width
        return Spread(
            covariance.astype(float32), np.linalg.inv(usual * covariance).astype(float32, order="C")
        )


@inline
def _add(out: Array, weight: float32, vector: Array) -> None:
    for column in range(len(vector)):
        out[column] += weight * vector[column]


@inline
def _answer(counts: Array, size: float32, out: Array) -> None:
    """Write the answers that follow from one contact's counts, in the order of `PRIOR`."""
    for way in range(2):
        first = BACK * way
        out[4 * way] = counts[first + AGE] < NEVER / 2
        out[4 * way + 1] = np.log2(float32(1) + float32(4) * counts[first + LATELY])
        out[4 * way + 2] = np.log2(float32(1) + float32(4) * counts[first + HABIT])
        out[4 * way + 3] = np.log2(float32(1) + float32(1e8) / (abs(counts[first + AGE]) + float32(1))) / 8
    out[8], out[9], out[10] = out[4] > out[0], np.log2(max(counts[LATELY], float32(1))), size


@inline
def _eliminate(system: Array, right: Array, size: int) -> None:
    """Replace `right` by system⁻¹·right. Only the upper triangle of the positive definite `system` is read."""
    for i in range(size):
        for j in range(i + 1, size):
            factor = -system[i, j] / system[i, i]
            _add(system[j, j:size], factor, system[i, j:size])
            _add(right[j], factor, right[i])
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            _add(right[i], -system[i, j], right[j])
        scale = float32(1) / system[i, i]
        for column in range(right.shape[1]):
            right[i, column] *= scale


@kernel
def profiles_of(table: Array, sources: Array, lists: tuple[Array, Array, Array], spread: Spread) -> Array:
    """The profiles of some sources, as (sources, profiles, dim). `lists` is what `Contacts.of` gave for them."""
    (offsets, others, counts), width, dim = lists, len(spread.inverse), table.shape[1]
    profiles = np.zeros((len(sources), _TASTES + dim - width, dim), float32)
    units, solved = np.empty((_CONTACTS, width), float32), np.empty((_CONTACTS, width), float32)
    system, answers = np.empty((_CONTACTS, _CONTACTS), float32), np.empty(_LONG, float32)
    for i, source in enumerate(sources):
        first, own = offsets[i], profiles[i]
        size, events = min(offsets[i + 1] - first, _CONTACTS), float32(0)
        for j in range(size):
            prefetch_row(table, others[first + j])
        for j in range(size):
            contact = counts[first + j]
            slow, habit = contact[LATELY] + contact[BACK + LATELY], contact[HABIT] + contact[BACK + HABIT]
            events += slow
            for column in range(width):
                units[j, column] = table[others[first + j], column]
            _add(own[_LONG], np.sqrt(slow), units[j])
            _add(own[_SHORT], habit, units[j])
            for column in range(width):
                solved[j, column] = dot(spread.inverse, column, units, j)
            for k in range(j + 1):
                system[k, j] = dot(solved, k, units, j)
            system[j, j] += float32(1) / min(max(slow + habit, float32(1e-6)), float32(1e3))
        if source >= 0:  # One that is only in the catalog has nothing but its own taste.
            for k in range(_OWN if size else _LONG, _TASTES):
                _add(own[k], float32(1), table[source, :width])
        for k in range(_LONG, _TASTES):  # Each mean gets products of unit variance.
            variance = float32(1e-18)
            for column in range(width):
                variance += own[k, column] * dot(spread.covariance, column, own, k)
            for column in range(dim):
                own[k, column] /= np.sqrt(variance)
        _eliminate(system, solved, size)
        for j in range(size):
            _answer(counts[first + j], np.log2(float32(1) + events) / float32(2), answers)
            for k in range(_NEAR, _LONG):
                answers[k] = dot(units, j, own, k + _LONG - _NEAR)
            for k in range(_LONG):
                _add(own[k], answers[k], solved[j])
        for column in range(width, dim):
            own[_TASTES + column - width, column] = 1 / SCALE if column > width else 1
    return profiles


@kernel
def weighted(profiles: Array, weights: Array) -> Array:
    """Each source's query vector."""
    queries = np.zeros((len(profiles), profiles.shape[2]), float32)
    for i in range(len(profiles)):
        for k in range(len(weights)):
            _add(queries[i], float32(weights[k]), profiles[i, k])
    return queries


@kernel
def products(profiles: Array, owners: Array, table: Array, rows: Array) -> Array:
    """For each pair of a place in `profiles` and a row, the products of the profiles with the row's vector."""
    result = np.zeros((len(rows), profiles.shape[1]), float32)
    for i in range(len(rows)):
        prefetch_row(table, rows[min(i + 8, len(rows) - 1)])
        own = profiles[owners[i]]
        for k in range(len(own) if rows[i] >= 0 else 0):
            result[i, k] = dot(own, k, table, rows[i])
    return result
