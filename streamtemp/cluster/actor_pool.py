"""A Dask actor on each worker, and the calls to them. If one actor is lost, the whole pool is replaced."""

import asyncio
import gc
import pickle
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import wait
from typing import Any, NamedTuple

from streamtemp.cluster.calls import Call
from streamtemp.cluster.shard import Shard
from streamtemp.errors import ClusterError, require
from streamtemp.numeric.parts import Share

_POLL = 0.05
_START = 300  # Seconds for which a worker may be too busy to take an actor.


class WorkerLostError(ConnectionError):
    """A worker, or the way to it, is gone."""


class ActorAddress(NamedTuple):
    worker: str
    actor: str


class ShardActor:
    """Holds one shard. Its calls run concurrently, so it serves rows and queries during a refit."""

    def __init__(self) -> None:
        self._peers = _Peers(require("distributed", "dask").get_worker())
        self._shard: Shard | None = None

    def __del__(self) -> None:
        # A shard refers to itself, and would hold its memory while its successor fills.
        self._shard = None
        gc.collect()

    async def start(self, message: bytes) -> bytes:
        share, bipartite, self._peers.addresses = pickle.loads(message)
        self._shard = Shard(share, bipartite, self._peers.ask)
        return _packed(None)

    async def perform(self, message: bytes) -> bytes:
        if (shard := self._shard) is None:
            raise WorkerLostError("Dask has put a blank actor in the place of one that was lost.")
        return await asyncio.to_thread(lambda: _packed(shard.perform(pickle.loads(message))))

    async def moved(self, message: bytes) -> bytes:
        return _packed(self._peers.moved)


class _Peers:
    def __init__(self, worker: Any) -> None:
        self._worker, self.moved = worker, 0
        self.addresses: list[ActorAddress] = []

    def ask(self, calls: dict[int, Call]) -> dict[int, Any]:
        results, moved = _exchange(self._worker, self.addresses, "perform", calls, [])
        self.moved += moved
        return results


class ActorPool:
    """A shard on each worker that the cluster has now."""

    def __init__(self, client: Any, bipartite: bool) -> None:
        self._client, self._moved, name = client, 0, uuid.uuid4().hex
        self.addresses = [
            ActorAddress(worker, f"shard-{name}-{i}") for i, worker in enumerate(sorted(client.nthreads()))
        ]
        self.shares = [Share(shard, len(self.addresses)) for shard in range(len(self.addresses))]
        self._actors = [
            client.submit(ShardActor, actor=True, key=actor, workers=[worker])
            for worker, actor in self.addresses
        ]
        try:
            self._await_actors()
            self._tell("start", {share.shard: (share, bipartite, self.addresses) for share in self.shares})
        except BaseException:
            self.release()
            raise

    def perform(self, calls: dict[int, Call]) -> dict[int, Any]:
        """Have some shards, given by number, each perform a call."""
        return self._tell("perform", calls)

    def moved(self) -> tuple[int, int]:
        """The bytes that have passed between this process and the workers, and among the workers."""
        return self._moved, sum(self._tell("moved", dict.fromkeys(range(len(self.addresses)))).values())

    def release(self) -> None:
        for actor in self._actors:
            actor.release()
        self.addresses = []

    def _await_actors(self) -> None:
        deadline = time.monotonic() + _START
        while not all(actor.done() for actor in self._actors):
            if not {address.worker for address in self.addresses} <= set(self._client.nthreads()):
                raise WorkerLostError("A worker left before it had a shard.")
            if time.monotonic() > deadline:
                raise ClusterError(f"A worker has been too busy to take a shard for {_START} seconds.")
            time.sleep(_POLL)

    def _tell(self, method: str, messages: Mapping[int, Any]) -> dict[int, Any]:
        if not (addresses := self.addresses):
            raise WorkerLostError("The actors have been released.")
        results, moved = _exchange(self._client, addresses, method, messages, self._actors)
        self._moved += moved
        return results


def _packed(value: Any) -> bytes:
    return pickle.dumps(value, protocol=5)


def _exchange(
    node: Any, addresses: list[ActorAddress], method: str, messages: Mapping[int, Any], actors: list[Any]
) -> tuple[dict[int, Any], int]:
    """Call actors from a client or a worker, all at once. Returns their results, and the bytes moved.

    This is the request that `distributed.Actor` makes. That class may wait for ever on a lost worker.
    """
    to_serialize = require("distributed.protocol", "dask").to_serialize

    async def call(address: ActorAddress, message: bytes) -> Any:
        try:
            reply = await node.rpc(address.worker).actor_execute(
                actor=address.actor, function=method, args=[to_serialize(message)]
            )
        except (OSError, KeyError, RuntimeError):
            raise WorkerLostError(f"The worker {address.worker} does not answer.") from None
        if reply["status"] != "OK":
            raise reply["exception"]
        return reply["result"]

    def check() -> None:
        # A machine that loses its power closes no connection, but the scheduler misses its heartbeat.
        for address, actor in zip(addresses, actors, strict=False):
            if actor.status != "finished":
                raise WorkerLostError(f"The scheduler has lost the worker {address.worker}.")

    check()
    moved, pending = 0, {}
    try:
        for shard, content in messages.items():
            moved += len(message := _packed(content))
            pending[shard] = asyncio.run_coroutine_threadsafe(
                call(addresses[shard], message), node.loop.asyncio_loop
            )
        while (state := wait(pending.values(), _POLL, "FIRST_EXCEPTION")).not_done:
            for request in state.done:
                request.result()
            check()
        replies = {shard: request.result() for shard, request in pending.items()}
    finally:
        for request in pending.values():
            request.cancel()
    return {shard: pickle.loads(reply) for shard, reply in replies.items()}, moved + sum(
        map(len, replies.values())
    )
