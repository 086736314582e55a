"""The application of `serve` and `follow --listen`: the routes, access control, and the OpenAPI page."""

from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from starlette.routing import Mount

from streamtemp.service.access import ASSETS, Access, holds_token
from streamtemp.service.monitoring import QueryTimes
from streamtemp.service.replica import Served
from streamtemp.service.routes import QUESTIONS, routes
from streamtemp.service.write_queue import WriteQueue


def create_app(
    served: Served,
    token: str | None = None,
    writes: WriteQueue | None = None,
    times: QueryTimes | None = None,
) -> FastAPI:
    """The application that answers from `served.engine`. With a token, every request for data must carry it.

    It has the routes that write only if it is given a queue for them, which the caller drains.
    """
    times = times or QueryTimes(QUESTIONS)
    # The page's scripts come from this server: a third party's would see the token that is typed into it.
    app = FastAPIOffline(docs_url=None, redoc_url=None, static_url=ASSETS)
    app.router.routes[:] = [route for route in app.routes if isinstance(route, Mount)]  # Not its own schema.
    app.router.routes[:0] = routes(served, times, writes, bool(token)).routes  # `include_router` is slower.
    app.add_middleware(Access, token=token)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """Answers as long as the process runs. It needs no token."""
        return {"status": "ok"}

    @app.get("/openapi.json", include_in_schema=False)
    def schema(request: Request) -> dict[str, Any]:
        """Its examples name real nodes only for a client that could ask about them anyway."""
        trusted = token is None or holds_token(request.headers, token)
        described = routes(served, times, writes, bool(token), trusted)
        described.add_api_route("/healthz", healthz, tags=["watch"])
        beside_this = [{"url": "."}]  # A proxy may have put a prefix before the paths.
        return get_openapi(
            title="streamtemp", version=version("streamtemp"), routes=described.routes, servers=beside_this
        )

    @app.get("/docs", include_in_schema=False)
    def docs() -> Response:
        return HTMLResponse((files(__package__) / "docs.html").read_bytes())

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return app
