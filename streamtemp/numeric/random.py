"""Repeatable random numbers.

A *key* is derived from the seed and from whatever names the occasion. A draw is a pure function of a key and a
counter, so it depends on neither the order of the draws nor the thread that makes it.
"""

import hashlib
from typing import Any

import numpy as np

from streamtemp.numeric.jit import inline


def key_for(*parts: int | str) -> int:
    """A 63-bit key, as in `key_for(seed, window, "negatives")`. It also seeds numpy and torch."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


@inline
def mix(value: Any) -> np.uint64:
    """SplitMix64's finaliser: every bit of the result depends on every bit of the value."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def draw(key: Any, counter: Any) -> int:
    """The `counter`-th 63 random bits of a key. The result can serve as a key itself."""
    step = (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64(mix(np.uint64(key) + step) >> np.uint64(1))  # type: ignore[return-value]


@inline
def below(key: Any, counter: Any, limit: Any) -> int:
    """A random integer in [0, limit), for limits up to 2³¹."""
    return ((draw(key, counter) >> 31) * np.int64(limit)) >> 32  # type: ignore[return-value]


@inline
def uniform(key: Any, counter: Any) -> float:
    """A random number in [0, 1)."""
    return (draw(key, counter) >> 10) * 2.0**-53
