"""HTTP routes. The time is the server's, for a client that waits for each reply."""

import http.client
import json
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle

from benchmarks.race.http import EMPTY, serve, started
from benchmarks.survey import calls, floors
from benchmarks.survey.timing import Work, each


@contextmanager
def _client(server):
    """A function that posts a body, or gets a path without one; and the server's clock."""
    with server as (process, port), closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:

        def send(path, body=None):
            connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            answer = reply.read()
            assert reply.status == 200, answer

        yield send, lambda: sum(process.cpu_times()[:2])


def _get(path, data, server=None):
    with _client(server or serve(data.state("blend"))) as (send, clock):
        return each(send, ((path.format(src=src, dst=dst),) for src, dst in cycle(data.pairs)), clock)


def _post(path, body, data):
    """`body` makes a request from some pairs, and the time of the log's last event."""
    now, pairs = int(data.log.time.max()), data.pairs
    with data.copy("blend") as state:
        follow = ["follow", "--state", state, "--listen", 0, "--accept-events", "--idle", "never"]
        with _client(started("-m", "streamtemp", *follow)) as (send, clock):
            bodies = (json.dumps(body(pairs[i:] + pairs[:i], now)) for i in range(len(pairs)))
            return each(partial(send, path), ((own,) for own in bodies), clock)


def _events(count, pairs, now):
    return [{"src": src, "dst": dst, "time": now} for src, dst in pairs[:count]]


def _ends(end, pairs):
    return [pair[end] for pair in pairs[: calls.BATCH]]


def get(name, path, floor):
    return Work(f"GET {name}", partial(_get, path), floor)


def post(path, name, body, floor):
    return Work(f"POST {path}{name}", partial(_post, path, body), floor)


NOTHING = Work("an empty FastAPI route", lambda data: _get("/recommend", data, started("-c", EMPTY)))
WORKS = [
    get("/recommend", "/recommend?node={src}", calls.RECOMMEND),
    get("/recommend explain", "/recommend?node={src}&explain=true&attributes=name", calls.RECOMMEND),
    get("/similar", "/similar?node={dst}", calls.SIMILAR),
    get("/status", "/status", NOTHING),
    get("/metrics", "/metrics", NOTHING),
    post(
        "/rank", ", 1,000 items", lambda pairs, _: {"node": pairs[0][0], "items": _ends(1, pairs)}, calls.RANK
    ),
    post("/vectors", ", 1,000 nodes", lambda pairs, _: {"nodes": _ends(0, pairs)}, floors.ENCODING),
    post("/events", ", one", partial(_events, 1), calls.COMMIT_ONE),
    post("/events", ", 1,000", partial(_events, calls.BATCH), calls.COMMIT_MANY),
    post(
        "/catalog",
        ", 100 rows",
        lambda pairs, _: {"rows": [{"id": dst, "price": src} for src, dst in pairs[:100]]},
        NOTHING,
    ),
    post("/retract", "", lambda pairs, _: {"src": pairs[0][0], "dst": pairs[0][1]}, NOTHING),
]
