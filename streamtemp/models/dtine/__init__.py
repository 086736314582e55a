"""DTINE: features that follow each node's neighbourhood, and an LSTM with attention over their history."""

from streamtemp.models.dtine.dtine import DTINE
from streamtemp.models.dtine.settings import DTINESettings

__all__ = ["DTINE", "DTINESettings"]
