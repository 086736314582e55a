"""DTINE's settings."""

from typing import Literal

from pydantic import Field

from streamtemp.models.embedding.refit import RefitSettings


class DTINESettings(RefitSettings):
    """The settings of `DTINE`. The paper's equations are in `aggregation`, `encoder` and `loss`."""

    operational = frozenset({"device"})

    base: str = "node2vec"
    quick_refits: bool = Field(True, description="Refit a large base with less effort than its first fit.")

    beta0: float = Field(0.7, ge=0, le=1, description="The share of one hop against two.")
    eta: float = Field(0.5, ge=0, le=1, description="How far a window moves a node toward its neighbours.")
    anchor: float = Field(0.5, ge=0, le=1, description="How far it then returns to its base vector.")
    novelty: float = Field(0.5, ge=0, le=1, description="How strongly sampling favours new edges.")
    one_hop: int = Field(10, ge=1, le=1000, description="Neighbours sampled.")
    two_hop: int = Field(20, ge=1, le=1000, description="Nodes sampled at distance two.")

    temporal: bool = Field(True, description="Use the LSTM. Without it, the features are the vectors.")
    history: int = Field(12, ge=1, le=64, description="The snapshots of a node that the LSTM reads.")
    recency: float = Field(1, ge=0, le=100, description="What each snapshot of age costs in attention.")

    objective: Literal["forecast", "published"] = "forecast"
    steps: int = Field(32, ge=0, le=10_000, description="The most training steps that a window takes.")
    batch: int = Field(128, ge=1, le=4096, description="Walks in a step.")
    walk: int = Field(2, ge=1, le=40, description="Steps in a walk.")
    negatives: int = Field(5, ge=1, le=100, description="Q, the weight of noise against a walk's nodes.")
    rate: float = Field(0.001, gt=0, le=1, description="Adam's learning rate.")
    weight_decay: float = Field(0.001, ge=0, le=1000, description="ν.")
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:(0|[1-9][0-9]?))?)$")

    @property
    def forecasting(self) -> bool:
        """Whether a window's walks are predicted from the history before it, by cosine."""
        return self.objective == "forecast"
