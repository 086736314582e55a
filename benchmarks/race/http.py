"""What HTTP adds to a recommendation, against an empty FastAPI route; and how `serve --workers` scales."""

import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice

import numpy as np
import psutil

from benchmarks.race.logs import generated, learn
from benchmarks.race.timing import Row, Stopwatch, amount
from streamtemp import Engine
from streamtemp.numeric.threads import thread_count

# The same server with the same settings, around a route that does nothing.
EMPTY = """
import sys, time, fastapi
from streamtemp.service.endpoint import Endpoint
from streamtemp.service.server import address_of, running
app = fastapi.FastAPI()
@app.get("/recommend")
async def empty():
    return []
with Endpoint.parse("0").bind() as listener, running(app, listener):
    print("Listening on", address_of(listener), "", file=sys.stderr, flush=True)
    time.sleep(3600)
"""


@contextmanager
def started(*arguments):
    """A server's process, and its port."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            port = next(found[1] for line in process.stderr if (found := re.search(r"on \S+:(\d+) ", line)))
            yield psutil.Process(process.pid), int(port)
        finally:
            process.terminate()


def serve(state, workers=1):
    return started("-m", "streamtemp", "serve", "--state", state, "--listen", 0, "--workers", workers)


def ask(port, nodes, count, connections=1):
    """Keep a request open on each connection. This client costs a small part of what the server does."""
    requests = (
        f"GET /recommend?node={node} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() for node in cycle(nodes)
    )
    sockets = [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]
    for _ in range(count // connections):
        for own, request in zip(sockets, requests, strict=False):
            own.sendall(request)
        for own in sockets:
            reply = own.recv(65_536)
            assert reply.startswith(b"HTTP/1.1 200"), reply
            while not reply.endswith(b"]"):
                reply = own.recv(65_536)
    for own in sockets:
        own.close()


def cpu_per_request(process, port, nodes, count):
    before = sum(process.cpu_times()[:2])
    ask(port, nodes, count)
    return (sum(process.cpu_times()[:2]) - before) / count


def overhead(state, model, count):
    engine = Engine.open(state, read_only=True)
    nodes, rounds = engine.nodes("src", 500), []
    with serve(state) as ours, started("-c", EMPTY) as empty:
        for _ in range(30):  # In short turns, so that a slow spell of the machine falls on all three alike.
            began = time.process_time()
            for node in islice(cycle(nodes), count):
                engine.recommend(node)
            call = (time.process_time() - began) / count
            rounds.append([call, *(cpu_per_request(*server, nodes, count) for server in (ours, empty))])
    call, whole, floor = np.mean(rounds[4:], axis=0)
    work, note = f"the CPU time that HTTP adds to `{model}`'s `recommend`", f"the call takes {amount(call)}"
    return Row(work, "an empty FastAPI route", whole - call, floor, note, within=1.25)


def scaling(state, count):
    """The seconds for a request, and the memory of all processes with shared pages counted once."""
    nodes, workers, runs = Engine.open(state, read_only=True).nodes("src", 5000), max(thread_count(), 2), []
    for own in (1, workers):
        with serve(state, own) as (process, port), ProcessPoolExecutor(2 * workers) as clients:
            for requests in (count // 4, count):
                with Stopwatch() as watch:
                    jobs = [clients.submit(ask, port, nodes, requests, 4) for _ in range(2 * workers)]
                    for job in jobs:
                        job.result()
            memory = sum(each.memory_full_info().pss for each in (process, *process.children()))
            runs.append((watch.seconds / count / len(jobs), memory / 1e9))
    (slow, small), (fast, large) = runs
    work = f"`serve --workers {workers}` answers a request, with the clients on the same cores"
    yield Row(work, "one process", fast if thread_count() > 1 else None, slow, faster=0.75 * workers)
    yield Row("its memory", "one process", large, small, within=1.5, unit="GB")


def race(effort):
    count = 200 if effort.small else 2000
    for model, nodes in (("retrofit", 2000), ("blend", 2000 if effort.small else 200_000)):
        with tempfile.TemporaryDirectory() as state:
            with Engine("1d", model, state=state) as engine:
                for day in generated(10 * nodes, nodes, days=10):
                    learn(engine, day)
            yield overhead(state, model, count // 4)
            if model == "blend":
                yield from scaling(state, count)
