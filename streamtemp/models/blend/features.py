"""What the ranker is told about a pair. Each feature is log₂(1 + x) of something that is at least 0."""

import numpy as np
from numpy import float32

from streamtemp.models.blend.contact_lists import (
    AGE,
    BACK,
    BORN,
    DEGREE,
    EVER,
    FRESH_IN,
    FRESH_OUT,
    HABIT,
    IN,
    LATELY,
    NEVER,
    OUT,
    REACHED,
    SECONDS,
    SENT,
    SPEEDS,
    left,
    prefetch_node,
)
from streamtemp.models.blend.walks import OWN, THREE, TWO, Reach, entry_of
from streamtemp.numeric.jit import Array, inline, kernel
from streamtemp.numeric.primitives import dot, prefetch_row

# Where each group of columns starts.
PAIR, SEEN, WALK, VECTOR, POPULAR, TARGET, SOURCE, FEATURES = 0, 8, 9, 15, 19, 28, 36, 44


@kernel
def tastes_of(vectors: Array, source: int, others: Array, counts: Array) -> Array:
    """Unit vectors: the source's own, and the means of its contacts' by long and by short memory."""
    tastes = np.zeros((3, vectors.shape[1]), float32)
    slow, fast = tastes[1], tastes[2]
    for i in range(len(others) if vectors.shape[1] else 0):
        prefetch_row(vectors, others[min(i + 6, len(others) - 1)])
        other, strength, habit = (
            np.uint32(others[i]),
            np.sqrt(counts[i, LATELY] + counts[i, EVER]),
            counts[i, HABIT],
        )
        for column in range(vectors.shape[1]):
            slow[column] += strength * vectors[other, column]
        for column in range(vectors.shape[1] if habit > 1e-3 else 0):
            fast[column] += habit * vectors[other, column]
    for column in range(vectors.shape[1]):
        tastes[0, column] = vectors[source, column] if source >= 0 else slow[column]
    for taste in range(3):
        scale = float32(1) / np.sqrt(dot(tastes, taste, tastes, taste) + float32(1e-12))
        for column in range(vectors.shape[1]):
            tastes[taste, column] *= scale
    return tastes


@inline
def _recency(seconds: float32) -> float32:
    """Its logarithm falls by 1 whenever the age doubles, from a second to some years, and is 0 for never."""
    return float32(1e8) / (seconds + float32(1))


@inline
def _of_source(totals: Array, stamps: Array, now: Array, source: int, columns: Array) -> None:
    idle = float32(now[SECONDS] - stamps[source, SECONDS])
    fast, slow = left(stamps, source, now, 1), left(stamps, source, now, 2)
    columns[1], columns[2] = totals[source, OUT + 1] * fast, totals[source, OUT + 2] * slow
    columns[3], columns[4] = totals[source, FRESH_OUT + 2] * slow, totals[source, IN + 1] * fast
    for age in range(3):
        columns[5 + age] = _recency(totals[source, SENT + age] + idle)


@inline
def _of_target(totals: Array, stamps: Array, now: Array, target: np.uint32, features: Array, i: int) -> None:
    for speed in range(SPEEDS):
        share = left(stamps, target, now, speed) * float32(4 if speed < 2 else 1)
        features[i, POPULAR + speed] = totals[target, IN + speed] * share
        features[i, POPULAR + SPEEDS + speed] = totals[target, FRESH_IN + speed] * share
        if speed < 3:
            features[i, TARGET + speed] = totals[target, OUT + speed] * share
        if speed == 1:
            features[i, TARGET + 3] = totals[target, FRESH_OUT + speed] * share
    idle = float32(now[SECONDS] - stamps[target, SECONDS])
    features[i, POPULAR + 8] = _recency(totals[target, REACHED] + idle)
    features[i, TARGET + 4] = _recency(totals[target, SENT] + idle)
    features[i, TARGET + 5] = _recency(totals[target, BORN] + idle)
    features[i, TARGET + 6], features[i, TARGET + 7] = (
        totals[target, DEGREE],
        3,
    )  # The last says: it is known.


@inline
def _of_vectors(vectors: Array, tastes: Array, target: np.uint32, features: Array, i: int) -> None:
    square = own = slow = fast = float32(0)
    for column in range(vectors.shape[1]):
        value = vectors[target, column]
        square, own = square + value * value, own + value * tastes[0, column]
        slow, fast = slow + value * tastes[1, column], fast + value * tastes[2, column]
    length = np.sqrt(square + float32(1e-12))
    low, high = float32(1.02) * length, float32(1.05) * length  # These spread out the cosines near 1.
    features[i, VECTOR], features[i, VECTOR + 1] = (low + own) / (high - own), (low + slow) / (high - slow)
    features[i, VECTOR + 2], features[i, VECTOR + 3] = (low + fast) / (high - fast), length


@inline
def _take_logarithms(values: Array) -> None:
    """x ← log₂(1 + x), to within 0.008 and at most 31, read off the float's own bits."""
    for i in range(len(values)):
        bits = float32(values[i] + float32(1)).view(np.int32)
        whole = float32(np.int32(bits - 0x3F800000)) * float32(2**-23)
        part = float32(np.int32(bits & 0x7FFFFF)) * float32(2**-23)
        values[i] = min(whole + float32(0.3466) * part * (float32(1) - part), float32(31))


@kernel
def describe(
    memory: tuple[Array, ...],
    reach: Reach,
    now: Array,
    source: int,
    counts: Array,
    tastes: Array,
    targets: Array,
    features: Array,
) -> None:
    totals, stamps, vectors = memory[3], memory[4], memory[5]
    index, nodes, notes = reach
    shared, flat = np.zeros(FEATURES - SOURCE, float32), features.reshape(-1)
    shared[0], flat[:] = len(counts), 0
    if source >= 0:
        _of_source(totals, stamps, now, source, shared)
    for i in range(len(targets)):
        ahead = targets[min(i + 6, len(targets) - 1)]
        prefetch_node(totals, stamps, ahead)
        prefetch_row(vectors, ahead)
        for column in range(FEATURES - SOURCE):
            features[i, SOURCE + column] = shared[column]
        if targets[i] < 0:
            continue
        entry = entry_of(index, nodes, targets[i])
        if notes[OWN, entry]:
            contact = np.uint32(notes[OWN, entry] - 1)
            features[i, SEEN] = 3 if counts[contact, AGE] < NEVER / 2 else 0
            for way in (0, BACK):
                for count in (LATELY, EVER, HABIT):
                    features[i, PAIR + way + count] = float32(4) * counts[contact, way + count]
                features[i, PAIR + way + AGE] = _recency(counts[contact, way + AGE])
        for note in (TWO, THREE):
            features[i, WALK + note] = float32(500) * notes[note, entry]
            features[i, WALK + note + 1] = float32(500) * notes[note + 1, entry]
            features[i, WALK + note + 2] = notes[note + 2, entry]
        if vectors.shape[1]:
            _of_vectors(vectors, tastes, np.uint32(targets[i]), features, i)
        _of_target(totals, stamps, now, np.uint32(targets[i]), features, i)
    _take_logarithms(flat)
