"""What the published protocols have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, TypeAlias

from streamtemp.errors import SettingsError
from streamtemp.evaluation.protocols.batches import Batch
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.models.model import Model
from streamtemp.numeric.threads import serial_blas

Figures: TypeAlias = dict[str, float]


class Protocol(ABC):
    """A log, split and cut as a paper prescribes. Under `validation`, no test event is scored or learned."""

    name: ClassVar[str]
    redraws: ClassVar[bool] = False  # Whether a run's seed changes the questions, and not just the model.

    scored: int  # The number of events that are put to the model.

    def __init__(self, log: Log, window: str, split: str) -> None:
        if split not in ("test", "validation"):
            raise SettingsError(f"The split is test or validation, not {split!r}.")
        self.log, self.window, self.split = log, window, split

    def run(self, model: type[Model], settings: Mapping[str, Any] | None = None, seed: int = 0) -> Figures:
        """A fresh model's figures. The first is the one that the protocol's records are stated in."""
        with serial_blas():
            return self.measure(Trial(self.log, model, settings or {}, seed))

    @abstractmethod
    def measure(self, trial: Trial) -> Figures:
        """Take a fresh model through the log."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """Where this run departs from those that set the records."""


class TimeSplit(Protocol):
    """Weights are learned from the first part of the log. In the two that follow, only memory goes on."""

    parts: tuple[Log, Log, Log]
    batches: Callable[[Log], Iterable[Batch]]

    @property
    def asked(self) -> Log:
        return self.parts[2 if self.split == "test" else 1]

    def stream(self, trial: Trial) -> Iterator[Batch]:
        """Each batch of the `asked` part, when the model has learned all that comes before it and no more."""
        training, validation, _ = self.parts
        trial.learn_all(training, self.batches(training), train=True)
        if self.split == "test":
            trial.learn_all(validation, self.batches(validation), train=False)
        for batch in self.batches(self.asked):
            yield batch
            trial.learn(self.asked, batch, train=False)
