"""The HTTP routes. None of them changes anything."""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest

from streamtemp.errors import StreamtempError, UnknownNodeError
from streamtemp.service import questions
from streamtemp.service.access import ASSETS, Access
from streamtemp.service.monitoring import StatusCollector, service_status
from streamtemp.service.replica import Served

_QUESTIONS: dict[str, tuple[type[questions.Question], Any]] = {
    "recommend": (questions.Recommend, list[questions.Scored]),
    "similar": (questions.Similar, list[questions.Scored]),
    "rank": (questions.Rank, list[questions.Scored]),
    "vectors": (questions.Vectors, list[questions.Vector]),
}


def create_app(served: Served, token: str | None = None) -> FastAPI:
    """The application that answers from `served.engine`. With a token, every request for data must carry it."""
    registry = CollectorRegistry()
    registry.register(StatusCollector(served))
    ProcessCollector(registry=registry)
    seconds = Histogram("streamtemp_query_seconds", "Time to answer.", ["query"], registry=registry)
    # `Access` checks the token. This only gives the OpenAPI page a place to enter it.
    routes = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])
    for name in _QUESTIONS:
        _add_question(routes, name, served, seconds.labels(name))

    @routes.get("/status")
    def status() -> dict[str, Any]:
        """What became of the events, how each model scores, and how far behind the service is."""
        return service_status(served)

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """The status, for Prometheus."""
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    # The page's scripts come from this server: a third party's would see the token that is typed into it.
    app = FastAPIOffline(
        title="streamtemp",
        version=version("streamtemp"),
        redoc_url=None,
        static_url=ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        max_body_size=questions.MAX_BODY,
        exception_handlers={StreamtempError: _refused, RequestValidationError: _malformed},
    )
    app.include_router(routes)
    app.add_middleware(Access, token=token)

    @app.get("/healthz")
    async def healthz() -> dict[str, str]:
        """Answers as long as the process runs. It needs no token."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return app


def _add_question(routes: APIRouter, name: str, served: Served, seconds: Histogram) -> None:
    """GET takes the question as a query string, and POST as JSON, for lists too long for an address."""
    kind, answer = _QUESTIONS[name]
    for method, place in (("GET", Annotated[kind, Query()]), ("POST", kind)):

        def ask(question: questions.Question) -> Any:
            with seconds.time():
                return question.answer(served.engine)

        ask.__annotations__["question"] = place
        routes.add_api_route(
            f"/{name}",
            ask,
            methods=[method],
            name=name,
            description=kind.__doc__,
            response_model=answer,
            response_model_exclude_none=True,
        )


async def _refused(_: Request, error: StreamtempError) -> Response:
    return JSONResponse({"detail": str(error)}, 404 if isinstance(error, UnknownNodeError) else 400)


async def _malformed(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer repeats the input, which may be huge, or not even be text."""
    faults = [
        {"loc": [str(part)[:100] for part in fault["loc"]], "msg": fault["msg"], "type": fault["type"]}
        for fault in error.errors()[:10]
    ]
    return JSONResponse({"detail": faults}, 422)
