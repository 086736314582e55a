"""What the published protocols have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, TypeAlias

from streamtemp.errors import SettingsError
from streamtemp.evaluation.protocols.batches import Batch, Batching
from streamtemp.evaluation.protocols.log import Log
from streamtemp.evaluation.protocols.trial import Trial
from streamtemp.models.model import Model
from streamtemp.numeric.threads import serial_blas
from streamtemp.windows.snapshot import Asking

Figures: TypeAlias = dict[str, float]


class Protocol(ABC):
    """A published way to split a log and score link prediction on it.

    Attributes
    ----------
    scored : int
        The number of events that a run scores.
    notes : list of str
        Where this setup departs from the one that set the published records.
    """

    name: ClassVar[str]
    redraws: ClassVar[bool] = False  # Whether the seed also changes the split and the negatives.
    asking: Asking
    scored: int

    def __init__(self, log: Log, window: str, split: str) -> None:
        if split not in ("test", "validation"):
            raise SettingsError(f"The split is test or validation, not {split!r}.")
        self.log, self.window, self.split = log, window, split

    def run(self, model: type[Model], settings: Mapping[str, Any] | None = None, seed: int = 0) -> Figures:
        """Take a fresh model through the log, and return its figures.

        Parameters
        ----------
        model : subclass of `streamtemp.Model`
            The class, not an instance.
        settings : mapping, optional
            The model's settings, as for `streamtemp.Engine`.
        seed : int
            Seeds the model, and under ROLAND also the split and the negatives.

        Returns
        -------
        dict
            Each metric by name. The first is the one in which the protocol's records are stated.

        Raises
        ------
        SettingsError
            If a setting is unknown, or the model gives a score that is not finite.

        Examples
        --------
        >>> from streamtemp.evaluation.protocols import TGB
        >>> from streamtemp.evaluation.protocols import Log
        >>> from streamtemp.models.baselines import EdgeBank
        >>> from streamtemp.ingest.events import EventBatch
        >>> import numpy as np, pyarrow as pa
        >>> hour = np.arange(1000)  # Ten pairs take turns to meet.
        >>> log = Log.of(EventBatch(pa.array(hour % 10), pa.array(10 + hour % 10), hour * 3_600_000_000))
        >>> TGB(log).run(EdgeBank)
        {'mrr': 1.0, 'hits@10': 1.0}
        """
        with serial_blas():
            return self.measure(Trial(self.log, model, settings or {}, seed, self.asking))

    @abstractmethod
    def measure(self, trial: Trial) -> Figures:
        """Teach and score a fresh model as the protocol prescribes."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """Where this run departs from those that set the records."""


class TimeSplit(Protocol):
    """A protocol that splits the log by time into training, validation and test `parts`.

    Weights are learned from the training part alone. After it, the model only updates its memory.
    """

    parts: tuple[Log, Log, Log]
    batches: Batching

    @property
    def held_out(self) -> Log:
        """The part that is scored."""
        return self.parts[2 if self.split == "test" else 1]

    def stream(self, trial: Trial) -> Iterator[Batch]:
        """Yield each batch of the held-out part, once the model has learned exactly the batches before it."""
        training, validation, _ = self.parts
        trial.learn_all(training, self.batches(training), train=True)
        if self.split == "test":
            trial.learn_all(validation, self.batches(validation), train=False)
        for batch in self.batches(self.held_out):
            with trial.holding_out(self.held_out, batch):
                yield batch
