"""Tell from the ids alone whether sources and destinations are numbered separately, as users and films are."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamtemp.ingest.columns import as_text, is_list, mask

FEWEST = 20  # rows


def are_two(columns: Mapping[str, pa.Array], has_ratings: bool, is_movielens: bool) -> bool:
    """Whether user 3 and film 3 share a number by mere chance.

    Among nodes of one kind, self-loops are absent or far commoner than chance would make them, links are often
    returned, and both ends cover the same range of numbers. The answer is yes only if none of that holds.
    """
    if any(is_list(columns[end].type) for end in ("src", "dst")) or len(columns["src"]) != len(
        columns["dst"]
    ):
        return False
    texts = [as_text(columns[end], {}) for end in ("src", "dst")]
    whole = np.all([mask(pc.match_substring_regex(ids, r"^\d{1,9}(\.0)?$")) for ids in texts], axis=0)
    if whole.sum() < max(FEWEST, len(whole) / 2):
        return False
    src, dst = (ids.filter(whole).cast(pa.float64()).to_numpy().astype(np.int64) for ids in texts)
    pairs = np.unique(src << 32 | dst)
    src, dst, is_rated = pairs >> 32, pairs & 0xFFFFFFFF, has_ratings and len(pairs) > 0.9 * len(src)

    # By chance, the pair (a, b) comes with a probability of out(a) · in(b) / pairs.
    nodes, ends = np.unique(np.concatenate([src, dst]), return_inverse=True)
    outs, ins = (np.bincount(end, minlength=len(nodes)) for end in np.split(ends, 2))
    chance = float(outs @ ins) / len(pairs)
    loops, returned = int((src == dst).sum()), int(np.isin(dst << 32 | src, pairs)[src != dst].sum())
    if loops > chance + 3 * np.sqrt(chance) + 2 or returned > 1.5 * chance**2 + 6 * chance + 2:
        return False
    if is_rated and is_movielens:
        return True
    ranges_differ = min(src.max(), dst.max()) < 0.85 * max(src.max(), dst.max())
    return bool(ranges_differ and loops >= max(chance / 4, 1 if is_rated else 2))
