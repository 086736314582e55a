"""DTINE: features that follow each node's neighbourhood, and an LSTM with attention over their history.

Gong, Ji, Xie, Gao and Qin, "Exploring Temporal Information for Dynamic Network Embedding" (IEEE TKDE, 2020).
The equations here are reconstructed from a prose summary of it; docs/dtine.md says how sure each one is.
"""

from streamtemp.models.dtine.dtine import DTINE
from streamtemp.models.dtine.settings import DTINESettings

__all__ = ["DTINE", "DTINESettings"]
