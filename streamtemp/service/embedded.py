"""The routes inside another application, where no `follow` loop makes the changes and no middleware guards them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Depends, Request

from streamtemp import Engine
from streamtemp.engine.receipts import Receipts
from streamtemp.ingest.kinds import Weights, parse_weights
from streamtemp.service.access import require_token
from streamtemp.service.endpoint import checked_token
from streamtemp.service.monitoring import QueryTimes
from streamtemp.service.replica import Replica
from streamtemp.service.routes import QUESTIONS, routes
from streamtemp.service.write_queue import WriteQueue, Writing


@dataclass
class _Own:
    engine: Engine

    def facts(self) -> dict[str, Any]:
        return {}


def embedded_routes(
    engine: Engine | Replica, accept_events: bool, token: str | None, weights: Weights | None
) -> APIRouter:
    """See `streamtemp.service.router`."""
    served, secret = engine if isinstance(engine, Replica) else _Own(engine), checked_token(token, "token=")
    parse_weights(weights)  # Refuse them now, and not with each request.
    writes = _queue_with_a_thread(Receipts(served.engine), weights) if accept_events else None

    async def holds_token(request: Request) -> None:
        require_token(request.headers, secret or "")

    router = APIRouter(dependencies=[Depends(holds_token)] if secret else [])
    router.include_router(routes(served, QueryTimes(QUESTIONS), writes, bool(secret)))
    return router


def _queue_with_a_thread(receipts: Receipts, weights: Weights | None) -> WriteQueue:
    writer = ThreadPoolExecutor(1, thread_name_prefix="streamtemp-writer")

    def drain() -> None:
        with receipts.exclusive():
            queue.drain(Writing(receipts, weights), receipts.commit)

    queue = WriteQueue(on_arrival=lambda: writer.submit(drain))
    return queue
