"""t-SNE's affinities between the nodes of one frame, from which both the layout and the communities follow."""

import numpy as np
from scipy import sparse

from streamtemp.numeric.jit import Array

_PERPLEXITY = 20


def unit_rows(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: Array = vectors / np.where(lengths > 0, lengths, 1)
    return scaled


def affinities(vectors: Array) -> sparse.csr_array:
    """Symmetric affinities between each node and its nearest by cosine. A row sums to 1 on average."""
    size = len(vectors)
    if size < 2:
        return sparse.csr_array((size, size), dtype=np.float32)
    k, directions = min(size - 1, 3 * _PERPLEXITY), unit_rows(vectors)
    distances = 1 - directions @ directions.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
    distances = np.take_along_axis(distances, nearest, axis=1)
    distances -= distances.min(axis=1, keepdims=True)

    # Bisect for the sharpness at which each node has about as many neighbours as the perplexity says.
    power, entropy = np.full((size, 1), 8, np.float32), np.log(max(k / 3, 1))
    for step in 8 * 0.5 ** np.arange(12, dtype=np.float32):
        energies = np.minimum(distances * np.exp2(power), 40)
        weights = np.exp(-energies)
        total = weights.sum(axis=1, keepdims=True)
        weights /= total
        too_flat = np.log(total) + (weights * energies).sum(axis=1, keepdims=True) > entropy
        power += np.where(too_flat, step, -step)
    chosen = sparse.csr_array((weights.ravel(), nearest.ravel(), np.arange(size + 1) * k), (size, size))
    return (chosen + chosen.T) / 2
