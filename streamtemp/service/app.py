"""The application of `serve` and `follow --listen`: the routes, access control, and the OpenAPI page."""

from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.routing import Mount
from starlette.types import ASGIApp, Receive, Scope, Send

from streamtemp.service.access import ASSETS, Access, holds_token
from streamtemp.service.monitoring import QueryTimes
from streamtemp.service.questions import MAX_BODY
from streamtemp.service.replica import Served
from streamtemp.service.routes import QUESTIONS, routes
from streamtemp.service.write_queue import WriteQueue


def create_app(
    served: Served,
    token: str | None = None,
    writes: WriteQueue | None = None,
    times: QueryTimes | None = None,
) -> ASGIApp:
    """The application that answers from `served.engine`. With a token, every request for data must carry it.

    It has the routes that write only if it is given a queue for them, which the caller drains.
    """
    times = times or QueryTimes(QUESTIONS)
    # The page's scripts come from this server: a third party's would see the token that is typed into it.
    app = FastAPIOffline(docs_url=None, redoc_url=None, static_url=ASSETS)
    assets = [route for route in app.routes if isinstance(route, Mount)]  # And not FastAPI's own schema.
    app.router.routes[:] = routes(served, times, writes, bool(token)).routes + assets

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

    return Access(_with_shortcut(app), token)


def _with_shortcut(app: FastAPI) -> ASGIApp:
    """Call a question's endpoint directly, since the layers of FastAPI around it cost as much as the answer."""
    endpoints = {
        (method, route.path): route.endpoint
        for route in app.routes
        if isinstance(route, APIRoute) and route.name in QUESTIONS
        for method in route.methods or ()
    }

    async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
        request, endpoint = Request(scope, receive), endpoints.get((scope["method"], scope["path"]))
        # FastAPI limits a body that is too long, or of unstated length.
        if endpoint and (
            scope["method"] == "GET" or int(request.headers.get("content-length", MAX_BODY)) < MAX_BODY
        ):
            await (await endpoint(request))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return shortcut
