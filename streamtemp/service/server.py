"""uvicorn on a thread of its own, which leaves the main thread and the signals to the engine."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from streamtemp.errors import require
from streamtemp.service.endpoint import Endpoint
from streamtemp.service.replica import Served
from streamtemp.service.write_queue import WriteQueue

_SHUTDOWN_GRACE = 5  # Seconds that open requests get at shutdown.


@contextmanager
def serving(served: Served, endpoint: Endpoint, writes: WriteQueue | None = None) -> Iterator[str]:
    """Serve HTTP for the length of the block. Yields the address, with the port that was chosen if it was 0."""
    uvicorn, *_ = (require(name, "serve") for name in ("uvicorn", "fastapi_offline", "prometheus_client"))
    from streamtemp.service.app import create_app

    config = uvicorn.Config(
        create_app(served, endpoint.token, writes),
        ws="none",
        proxy_headers=False,
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_GRACE,
    )
    config.load()
    server = uvicorn.Server(config)
    with endpoint.bind() as listener:
        host = f"[{endpoint.host}]" if listener.family == socket.AF_INET6 else endpoint.host
        address = f"http://{host}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield address
        finally:
            if writes is not None:
                writes.close()
            server.should_exit = True
            thread.join()
