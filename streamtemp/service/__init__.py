"""Running for months: following a live source, and answering over HTTP."""

from typing import TYPE_CHECKING

from streamtemp.errors import require

if TYPE_CHECKING:
    from fastapi import APIRouter

    from streamtemp import Engine
    from streamtemp.ingest.kinds import Weights
    from streamtemp.service.replica import Replica


def router(
    engine: "Engine | Replica",
    *,
    accept_events: bool = False,
    token: str | None = None,
    weights: "Weights | None" = None,
) -> "APIRouter":
    """The HTTP routes, to include in an application's own FastAPI. It needs the `serve` extra.

    The application's dependencies, such as its own login, apply to them as to any route.

    Parameters
    ----------
    engine
        The engine that answers, or a `Replica` that the application refreshes.
    accept_events
        Add the routes that write, such as `POST /events`. Each request is committed before it is answered, together
        with whatever else has been pushed, and at the saved position. Without a token they answer only this machine.
    token
        Every request must then carry `Authorization: Bearer TOKEN`.
    weights
        For the events that have a `kind`, as in `Engine.push`.

    Returns
    -------
    fastapi.APIRouter

    Raises
    ------
    SettingsError
        If the token has under 16 characters, or `accept_events` is given for an engine with no state directory.
    StateError
        If `accept_events` is given for an engine that cannot write.

    Examples
    --------
    >>> from fastapi import FastAPI
    >>> from fastapi.testclient import TestClient
    >>> from streamtemp import Engine
    >>> engine, app = Engine("1h", "recency"), FastAPI()
    >>> _ = engine.push("ann", "tea", 60), engine.flush()
    >>> app.include_router(router(engine), prefix="/shop")
    >>> TestClient(app).get("/shop/recommend?node=ann").json()[0]["node"]
    'tea'
    """
    for name in ("fastapi", "prometheus_client"):
        require(name, "serve")
    from streamtemp.service.embedded import embedded_routes

    return embedded_routes(engine, accept_events, token, weights)
