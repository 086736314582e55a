"""A Dask actor on each worker, and the calls to them. If one actor is lost, the whole pool is replaced.

The client calls the workers, and they call each other, without going through the scheduler. A call to a lost
actor may never return, so every wait also watches whether the scheduler still has the actors.
"""

import asyncio
import gc
import pickle
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from streamtemp.cluster import scheduler
from streamtemp.cluster.calls import Call
from streamtemp.cluster.shard import Shard
from streamtemp.errors import ClusterError, require
from streamtemp.numeric.parts import Share

_POLL = 0.2
_START = 300  # Seconds for which a worker may be too busy to take an actor.


class WorkerLostError(ConnectionError):
    """A worker, or the way to it, is gone."""


class ActorAddress(NamedTuple):
    worker: str
    key: str


class ShardActor:
    """Holds one shard. Its calls run concurrently, so it serves rows and queries during a refit."""

    def __init__(self) -> None:
        self._shard: Shard | None = None
        self._peers: _Caller | None = None

    def __del__(self) -> None:
        # A shard refers to itself, and would hold its memory while its successor fills.
        self._shard = None
        gc.collect()

    async def handle(self, message: bytes) -> bytes:
        """Run a method. Its exception is returned, so that one raised in the caller means a broken connection."""

        def run() -> bytes:
            try:
                method, argument = pickle.loads(message)
                return pickle.dumps((getattr(self, method)(argument), None), protocol=5)
            except Exception as error:
                return pickle.dumps((None, error), protocol=5)

        return await asyncio.to_thread(run)

    def start(self, arguments: tuple[Share, bool, list[ActorAddress], float]) -> None:
        share, bipartite, addresses, timeout = arguments
        distributed = require("distributed", "dask")
        client = distributed.get_client()
        futures = [distributed.Future(key, client) for _, key in addresses]

        def is_alive(shard: int) -> bool:
            return any(client.who_has([futures[shard]]).values())

        self._peers = peers = _Caller(client, addresses, is_alive)
        peers.check_routes(f"The worker {addresses[share.shard].worker}", timeout)
        self._shard = Shard(share, bipartite, lambda calls: peers.call("perform", calls))

    def perform(self, call: Call) -> Any:
        if self._shard is None:
            raise WorkerLostError("Dask has put a blank actor in the place of one that was lost.")
        return self._shard.perform(call)

    def bytes_moved(self, _: None) -> int:
        return self._peers.bytes_moved if self._peers else 0


class _Caller:
    """Calls the actors from the client, or from one of the workers."""

    def __init__(self, client: Any, addresses: list[ActorAddress], is_alive: Callable[[int], bool]) -> None:
        self.bytes_moved, self._addresses, self._is_alive = 0, addresses, is_alive
        with client.as_current():
            self._actors = [require("distributed", "dask").Actor(ShardActor, *where) for where in addresses]

    def call(self, method: str, arguments: Mapping[int, Any]) -> dict[int, Any]:
        """Call a method of some actors, given by shard, all at once."""
        requests, results = {shard: self._send(shard, method, own) for shard, own in arguments.items()}, {}
        for shard, request in requests.items():
            while (reply := self._reply(shard, request)) is None:
                self.check_alive()
            self.bytes_moved += len(reply)
            results[shard], error = pickle.loads(reply)
            if error:
                raise error
        return results

    def check_routes(self, origin: str, timeout: float) -> None:
        """Raise a ClusterError if a worker does not answer this process, though the scheduler still has it."""
        for shard, (worker, _) in enumerate(self._addresses):
            request, deadline = self._send(shard, "bytes_moved", None), time.monotonic() + timeout
            while not self._has_answered(shard, request):
                self.check_alive()
                if time.monotonic() > deadline:
                    raise ClusterError(
                        f"{origin} cannot reach the worker {worker}. --cluster needs a direct route to every "
                        "worker's port, from this machine and from the other workers. Open those ports, or run "
                        "this where the workers are."
                    )

    def check_alive(self) -> None:
        """A machine that loses its power closes no connection, but the scheduler misses its heartbeat."""
        for shard in range(len(self._addresses)):
            if not self._is_alive(shard):
                raise self._lost(shard)

    def _send(self, shard: int, method: str, argument: Any) -> Any:
        self.bytes_moved += len(message := pickle.dumps((method, argument), protocol=5))
        try:
            return self._actors[shard].handle(message)
        except RuntimeError:
            raise self._lost(shard) from None

    def _has_answered(self, shard: int, request: Any) -> bool:
        try:
            return self._reply(shard, request) is not None
        except WorkerLostError:  # If the worker has died, the scheduler will soon know.
            time.sleep(_POLL)
            return False

    def _reply(self, shard: int, request: Any) -> bytes | None:
        """A request's reply, or None if it does not come within a moment."""
        try:
            with suppress(TimeoutError):
                return bytes(request.result(_POLL))
        except OSError:
            raise self._lost(shard) from None
        return None

    def _lost(self, shard: int) -> WorkerLostError:
        return WorkerLostError(f"The worker {self._addresses[shard].worker} does not answer.")


class ActorPool:
    """A shard on each worker that the cluster has now."""

    def __init__(self, client: Any, bipartite: bool) -> None:
        name, workers = uuid.uuid4().hex, sorted(client.nthreads())
        addresses = [ActorAddress(worker, f"shard-{name}-{i}") for i, worker in enumerate(workers)]
        self.shares = [Share(shard, len(workers)) for shard in range(len(workers))]
        futures = [
            client.submit(ShardActor, actor=True, key=key, workers=[worker]) for worker, key in addresses
        ]
        self._client, self._futures = client, futures
        self._caller: _Caller | None = None
        try:
            self._await_actors(workers)
            self._caller = _Caller(client, addresses, lambda shard: futures[shard].status == "finished")
            self._caller.check_routes("This process", scheduler.TIMEOUT)
            starts = {share.shard: (share, bipartite, addresses, scheduler.TIMEOUT) for share in self.shares}
            self._caller.call("start", starts)
        except BaseException:
            self.release()
            raise

    def perform(self, calls: dict[int, Call]) -> dict[int, Any]:
        """Have some shards, given by number, each perform a call."""
        return self._live_caller().call("perform", calls)

    def moved(self) -> tuple[int, int]:
        """The bytes that have passed between this process and the workers, and among the workers."""
        caller = self._live_caller()
        among_workers = caller.call("bytes_moved", dict.fromkeys(range(len(self.shares))))
        return caller.bytes_moved, sum(among_workers.values())

    def release(self) -> None:
        """Let the workers free the shards."""
        self._caller = None
        # An actor's handle counts as a reference too, and may live on in a traceback or an unanswered call.
        with suppress(OSError):
            if self._client.status == "running":
                self._client.cancel(self._futures, force=True)

    def _live_caller(self) -> _Caller:
        if not (caller := self._caller):
            raise WorkerLostError("The actors have been released.")
        caller.check_alive()
        return caller

    def _await_actors(self, workers: list[str]) -> None:
        deadline = time.monotonic() + _START
        while not all(future.done() for future in self._futures):
            if not set(workers) <= set(self._client.nthreads()):
                raise WorkerLostError("A worker left before it had a shard.")
            if time.monotonic() > deadline:
                raise ClusterError(f"A worker has been too busy to take a shard for {_START} seconds.")
            time.sleep(0.05)
