"""What each model costs. Timings differ from run to run, so they reach neither status nor checkpoint."""

from time import perf_counter
from typing import Any

from streamtemp.models.model import Apply, Model, StagedModel, prepared
from streamtemp.numeric.jit import Array
from streamtemp.windows.snapshot import Snapshot


class Metered(StagedModel):
    """Stands in for a model while a window is scored and learned, and adds up the time that this takes."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.network, model.settings, model.name)
        self._model = model
        self._scoring = self._learning = 0.0

    def score(self, src: Array, dst: Array) -> Array:
        began = perf_counter()
        scores = self._model.score(src, dst)
        self._scoring += perf_counter() - began
        return scores

    def candidates(self, src: int, k: int) -> Array:
        return self._model.candidates(src, k)

    def prepare(self, snapshot: Snapshot, train: bool = True) -> Apply:
        began = perf_counter()
        change = prepared(self._model, snapshot, train)
        self._learning += perf_counter() - began

        def apply() -> None:
            began = perf_counter()
            change()
            self._learning += perf_counter() - began

        return apply

    def costs(self) -> dict[str, float]:
        tables = self.network.nodes.state()["tables"]
        own = {name: table for name, table in tables.items() if name.startswith(f"{self.name}.")}
        size = bytes_in(own) + bytes_in(self._model.state())
        return {"learn_seconds": self._learning, "score_seconds": self._scoring, "state_bytes": size}


def bytes_in(state: Any) -> int:
    """The size of all the arrays in a state."""
    return sum(map(bytes_in, state.values())) if isinstance(state, dict) else getattr(state, "nbytes", 0)
