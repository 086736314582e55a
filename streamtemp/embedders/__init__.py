"""Static embedding methods: the bases that the streaming models start from."""

import pkgutil

from streamtemp.embedders.embedder import Embedder

EMBEDDERS = {
    "spectral": "streamtemp.embedders.spectral:Spectral",
}


def embedder_class(name: str) -> type[Embedder]:
    """Import the method of that name."""
    found: type[Embedder] = pkgutil.resolve_name(EMBEDDERS[name])
    return found
