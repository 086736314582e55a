"""The HTTP routes: questions, changes and the status.

Each takes the bare request and gives bytes, because FastAPI's own parsing and encoding cost more than an answer.
"""

import asyncio
from collections.abc import Awaitable, Callable
from time import perf_counter
from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from streamtemp import Alert, Mover
from streamtemp.engine.receipts import KeyReusedError
from streamtemp.errors import StateError, StreamtempError, UnknownNodeError
from streamtemp.service import anomalies, changes, openapi, questions
from streamtemp.service.access import require_own_machine, require_own_page
from streamtemp.service.examples import Examples
from streamtemp.service.monitoring import QueryTimes, StatusCollector, service_status
from streamtemp.service.replica import Served
from streamtemp.service.write_queue import OverloadError, Write, WriteQueue

QUESTIONS: dict[str, tuple[type[questions.Question], Any]] = {
    "recommend": (questions.Recommend, list[questions.Scored]),
    "similar": (questions.Similar, list[questions.Scored]),
    "rank": (questions.Rank, list[questions.Scored]),
    "audience": (questions.Audience, list[questions.Scored]),
    "vectors": (questions.Vectors, list[questions.Vector]),
    "alerts": (anomalies.Alerts, list[Alert]),
    "movers": (anomalies.Movers, list[Mover]),
}
CHANGES: dict[str, type[changes.Change]] = {
    "events": changes.Events,
    "catalog": changes.Catalog,
    "block": changes.Block,
    "unblock": changes.Unblock,
    "retract": changes.Retract,
    "merge": changes.Merge,
    "forget": changes.Forget,
}
_CODES = {UnknownNodeError: 404, KeyReusedError: 422, OverloadError: 429, StateError: 503}  # Else it is 400.
_JSON = "application/json"
_QUICK = 0.005  # Seconds for which an answer may keep the event loop from other requests.


def routes(
    served: Served, times: QueryTimes, writes: WriteQueue | None, has_token: bool, real_examples: bool = False
) -> APIRouter:
    """All routes that tell of the data or change it. Checking the token, if there is one, is left to the caller."""
    examples = Examples(served.engine, real_examples)
    # This dependency checks nothing. It gives the OpenAPI page a place to enter the token.
    token_box = [Depends(HTTPBearer(auto_error=False))] if has_token else []
    router = APIRouter(dependencies=token_box, max_body_size=questions.MAX_BODY)

    def add(
        method: str, name: str, handle: Callable[[Request], Awaitable[bytes | str]], **details: Any
    ) -> None:
        router.add_api_route(f"/{name}", _endpoint(handle), methods=[method], name=name, **details)

    for name, (kind, answer) in QUESTIONS.items():
        asker, example = _Asker(served, kind, times.recorder(name)), examples.of(kind)
        about = {"description": kind.__doc__, "response_model": answer, "tags": ["ask"]}
        about["include_in_schema"] = examples.can_answer(name)
        add("GET", name, asker.get, openapi_extra=openapi.as_parameters(kind, example), **about)
        add("POST", name, asker.post, openapi_extra=openapi.as_body(kind, example), **about)
    for name, change in CHANGES.items() if writes is not None else ():
        assert writes is not None
        shape = openapi.as_body(change, examples.of(change)) | {"parameters": [openapi.IDEMPOTENCY_KEY]}
        about = {"description": change.__doc__, "response_model": change.reply, "tags": ["write"]}
        add("POST", name, _writer(change, writes, has_token), openapi_extra=shape, **about)

    registry = CollectorRegistry()
    for collector in (StatusCollector(served), times, ProcessCollector(registry=None)):
        registry.register(collector)

    @router.get("/status", tags=["watch"])
    def status() -> dict[str, Any]:
        """What became of the events, how each model scores, and how far behind the service is."""
        return service_status(served)

    @router.get("/metrics", response_class=Response, tags=["watch"])
    def metrics() -> Response:
        """The status, for Prometheus."""
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4")

    return router


class _Asker:
    """Answers one kind of question. GET takes it as a query string, and POST as JSON.

    Handing a question to a thread costs more than most answers do. So it is answered on the event loop if the
    engine is free, and the last questions with the same fields were quick. Its kernels are then compiled, too.
    """

    def __init__(
        self, served: Served, kind: type[questions.Question], record: Callable[[float], None]
    ) -> None:
        self._served, self._kind, self._record = served, kind, record
        self._lists = openapi.list_fields(kind)
        self._seconds: dict[frozenset[str], float] = {}

    async def get(self, request: Request) -> bytes:
        fields: dict[str, Any] = {}
        for name, value in parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True):
            if name in self._lists:
                fields.setdefault(name, []).append(value)
            else:
                fields[name] = value
        return await self._answer(self._kind.model_validate(fields))

    async def post(self, request: Request) -> bytes:
        return await self._answer(self._kind.model_validate_json(await request.body()))

    async def _answer(self, question: questions.Question) -> bytes:
        engine, fields, began = self._served.engine, frozenset(question.model_fields_set), perf_counter()
        answer = None
        if self._seconds.get(fields, _QUICK) < _QUICK:
            with engine.frozen(wait=False) as free:
                answer = question.answer(engine) if free else None
        if answer is None:
            answer, self._seconds[fields] = await run_in_threadpool(_timed, question.answer, engine)
        else:
            # A moving average, because any one answer may have been interrupted by the system.
            self._seconds[fields] += (perf_counter() - began - self._seconds[fields]) / 16
        self._record(perf_counter() - began)
        return to_json(answer, exclude_none=True, inf_nan_mode="null")


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = perf_counter()
    return call(*arguments), perf_counter() - began


def _writer(
    kind: type[changes.Change], writes: WriteQueue, has_token: bool
) -> Callable[[Request], Awaitable[str]]:
    async def write(request: Request) -> str:
        if not has_token:
            require_own_machine(request)
        require_own_page(request.headers)
        # A page can post a form or plain text anywhere. For JSON, the browser first asks the server's leave.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
            raise HTTPException(415, f"Send the header Content-Type: {_JSON}")
        writes.require_room()
        body, key = await request.body(), request.headers.get("idempotency-key") or None
        change = kind.model_validate_json(body)
        queued = Write(
            lambda writing: change.apply(writing).model_dump_json(), key, kind.__name__.encode() + body
        )
        return await asyncio.wrap_future(writes.submit(queued))

    return write


def _endpoint(
    handle: Callable[[Request], Awaitable[bytes | str]],
) -> Callable[[Request], Awaitable[Response]]:
    """A route that turns errors into replies itself, since an application's handlers know nothing of them."""

    async def endpoint(request: Request) -> Response:
        try:
            return Response(await handle(request), media_type=_JSON)
        except StreamtempError as error:
            code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), 400)
            return JSONResponse(
                {"detail": str(error)}, code, {"Retry-After": "1"} if code in (429, 503) else {}
            )
        except ClientDisconnect:
            return Response(status_code=400)
        except ValidationError as error:  # Its own text repeats the input, which may be huge.
            place = "query" if request.method == "GET" else "body"
            faults = [
                {
                    "loc": [place, *(str(part)[:100] for part in fault["loc"])],
                    "msg": fault["msg"],
                    "type": fault["type"],
                }
                for fault in error.errors()[:10]
            ]
            return JSONResponse({"detail": faults}, 422)

    return endpoint
