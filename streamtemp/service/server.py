"""uvicorn on a thread of its own, which leaves the main thread and the signals to the engine."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamtemp.errors import require
from streamtemp.service.endpoint import Endpoint
from streamtemp.service.replica import Served
from streamtemp.service.write_queue import WriteQueue

_SHUTDOWN_GRACE = 5  # Seconds that open requests get at shutdown.


def require_extra() -> None:
    for name in ("uvicorn", "fastapi_offline", "prometheus_client"):
        require(name, "serve")


@contextmanager
def serving(served: Served, endpoint: Endpoint, writes: WriteQueue | None = None) -> Iterator[str]:
    """Serve HTTP for the length of the block. Yields the address, with the port that was chosen if it was 0."""
    require_extra()
    from streamtemp.service.app import create_app

    with endpoint.bind() as listener, running(create_app(served, endpoint.token, writes), listener):
        try:
            yield address_of(listener)
        finally:
            if writes is not None:
                writes.close()


@contextmanager
def running(app: Any, listener: socket.socket, handover: int = 0) -> Iterator[None]:
    """Answer on a socket for the length of the block.

    For `handover` seconds after it, open connections get one more answer each, which tells the client to reconnect.
    """
    import uvicorn

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            for acceptor in self.servers:  # Others accept on the same socket, and have a newer state.
                acceptor.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        app,
        ws="none",
        proxy_headers=False,
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_GRACE,
        timeout_lame_duck=handover,
    )
    config.load()
    server = Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"
