"""Static embedding methods: the bases that the streaming models start from."""

import pkgutil

from streamtemp.embedders.embedder import Embedder

EMBEDDERS = {
    "spectral": "streamtemp.embedders.spectral:Spectral",
    "deepwalk": "streamtemp.embedders.deepwalk:DeepWalk",
    "node2vec": "streamtemp.embedders.node2vec:Node2Vec",
    "line": "streamtemp.embedders.line:LINE",
    "pca": "streamtemp.embedders.pca:PCA",
    "tsvd": "streamtemp.embedders.tsvd:TruncatedSVD",
    "lle": "streamtemp.embedders.lle:LLE",
    "isomap": "streamtemp.embedders.isomap:Isomap",
}


def embedder_class(name: str) -> type[Embedder]:
    """Import the embedder that `EMBEDDERS` lists under a name."""
    found: type[Embedder] = pkgutil.resolve_name(EMBEDDERS[name])
    return found
