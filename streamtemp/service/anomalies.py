"""The questions about what has been unusual."""

from pydantic import Field

from streamtemp import Alert, Engine, Mover
from streamtemp.errors import InputError
from streamtemp.service.questions import At, K, OnSide, Question


class Alerts(Question):
    """The latest incidents that raised an alert, oldest first."""

    k: K = 100

    def answer(self, engine: Engine) -> list[Alert]:
        if not engine.config.surprises:
            raise InputError(
                "This state keeps no alerts. Start its writer with --alerts FILE or --alerts-per-day N."
            )
        return engine.alerts(self.k)


class Movers(Question):
    """The nodes whose contacts have changed most. On a large state this takes seconds."""

    k: K = 10
    since: At = Field(
        None, description="Compare contacts before and after this time. By default it is sought."
    )
    side: OnSide = Field(None, description="One side only, in a bipartite network.")

    def answer(self, engine: Engine) -> list[Mover]:
        return engine.movers(self.k, self.since, self.side)
