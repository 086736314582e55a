"""The published ways of scoring link prediction, under which any model can run."""

from streamtemp.evaluation.protocols.dyglib import DyGLib
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.protocol import Protocol
from streamtemp.evaluation.protocols.roland import ROLAND
from streamtemp.evaluation.protocols.tgb import TGB
from streamtemp.evaluation.protocols.utg import UTG

__all__ = ["PROTOCOLS", "ROLAND", "TGB", "UTG", "DyGLib", "Log", "Protocol"]

PROTOCOLS = (ROLAND, UTG, DyGLib, TGB)
