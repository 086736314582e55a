"""The nodes whose vectors are nearest to a query."""

from streamtemp.kernels.jit import Array
from streamtemp.kernels.parallel import over_blocks
from streamtemp.kernels.search import nearest
from streamtemp.models.sieve import Sieve, Top


def search(matrix: Array, queries: Array, k: int, sieve: Sieve, cosine: bool = True) -> Top:
    """For each query, the k rows of the matrix that pass the sieve with the highest cosine, or dot product."""
    top = Top.empty(len(queries), k)

    def scan(i: int, j: int) -> None:
        nearest(
            matrix,
            sieve.pool,
            queries[i:j],
            cosine,
            sieve.offsets[i:],
            sieve.bans,
            top.rows[i:j],
            top.scores[i:j],
        )

    over_blocks(scan, len(queries), 32)
    return top.ordered()
