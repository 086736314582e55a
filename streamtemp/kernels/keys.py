"""Keys for random draws, derived from the seed and whatever names the occasion."""

import hashlib


def key_for(*parts: int | str) -> int:
    """A 63-bit key, as in `key_for(seed, window, "negatives")`. It also seeds numpy and torch."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1
