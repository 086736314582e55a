"""The shards of one engine, and their recovery from a lost worker.

Every call that changes the shards is logged, from the last time that they were saved. When a worker is lost, a
new pool of actors loads that save and replays the log, in the middle of a refit if need be. The caller only waits.
"""

import logging
import pickle
import shutil
import tempfile
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from streamtemp.cluster import scheduler
from streamtemp.cluster.actor_pool import ActorPool, WorkerLostError
from streamtemp.cluster.calls import Call, Ref
from streamtemp.cluster.shard import Shard
from streamtemp.errors import ClusterError, require
from streamtemp.numeric.jit import Array
from streamtemp.numeric.parts import Result
from streamtemp.store.pieces import RECOVERY, Piece

_log = logging.getLogger(__name__)
SHARD = Ref(0)
WAIT = 60  # Seconds for which a cluster may have no worker.
_GRACE = 5  # Seconds in which a lost worker is usually restarted.
_ATTEMPTS = 4
LOG_BYTES, _LOG_CALLS = 2**28, 20_000  # Past either, and past their own size, the shards are saved.


class Shards:
    """The client's handle on the shards. `ask` reads, `change` writes and logs, and both survive a lost worker."""

    def __init__(self, address: str, bipartite: bool, state: Path | None, read_only: bool = False) -> None:
        self.address, self._bipartite = address, bipartite
        self.window: Callable[[], int] = lambda: 0
        self.keys = count(1)
        self.released: deque[int] = deque()
        self._changing = threading.RLock()  # Held for a call and its entry in the log, or for a recovery.
        self._failure = ""
        self._setup: list[Call] = []
        self._saved: tuple[Path, list[Piece]] | None = None
        self._client = scheduler.connect(address, direct=True)
        self._folder = tempfile.TemporaryDirectory(prefix=RECOVERY, dir=None if read_only else state)
        self._log_file, self._logged = tempfile.TemporaryFile(dir=self._folder.name), 0  # noqa: SIM115
        try:
            self._pool = self._new_pool(1, None)
            if not read_only:
                if state:  # The workers may run as another user.
                    shutil.copymode(state, self._folder.name)
                scheduler.check_shared(self._client, Path(self._folder.name))
        except BaseException:
            self.close()
            raise

    def traffic(self) -> dict[str, int]:
        """The number of shards, and the bytes moved by the client and among the workers since the last recovery."""
        client, workers = self._with_recovery(ActorPool.moved)
        return {"shards": len(self._pool.shares), "client": client, "workers": workers}

    def ask(self, call: Call) -> list[tuple[Array, Any]]:
        """Perform a call that changes nothing. Gives each shard's entries of the columns, and its result."""
        return self._with_recovery(lambda pool: _perform(pool, call))

    def change(self, call: Call) -> list[Any]:
        """Perform a call that changes the shards, and log it for recovery."""
        with self._changing:
            released = tuple(self.released.popleft() for _ in range(len(self.released)))
            call = call._replace(window=self.window(), released=released)
            try:
                results = self.ask(call)
                pickle.dump(call, self._log_file, protocol=5)
            except BaseException:
                self._failure = self._failure or "A change failed half way. Open the last checkpoint again."
                raise
            self._logged += 1
        return [result for _, result in results]

    def begin(self) -> None:
        """Mark the calls so far as the setup, which makes the tables. A new pool repeats it before loading."""
        self._setup = list(self._calls())
        self._start_log(None)

    def load(self, folder: Path, pieces: list[Piece]) -> None:
        """Have each shard read its share from a checkpoint's files."""
        try:
            for step in (Shard.verify, Shard.load):
                self.ask(Call(step, (SHARD, folder.absolute(), pieces)))
        except FileNotFoundError:
            if all((folder / piece.file).exists() for piece in pieces):
                raise ClusterError(
                    f"A worker cannot see {folder.absolute()}. All machines must share it, under the same path."
                ) from None
            raise
        self.saved(folder, pieces)

    def save(self, folder: Path, name: str) -> list[Piece]:
        """Have each shard write its own file."""
        call = Call(_save, (SHARD, folder.absolute(), name))
        return [piece for _, piece in self.ask(call)]

    def saved(self, folder: Path, pieces: list[Piece]) -> None:
        """Start the log anew from these files, which must stay until this is called again."""
        with self._changing:
            self._start_log((folder.absolute(), pieces))
            for path in Path(self._folder.name).glob("*.arrow"):
                if path.name not in {piece.file for piece in pieces}:
                    path.unlink(missing_ok=True)

    def settle(self, force: bool = False) -> None:
        """Between windows, save the shards if the log has grown long, or if `force` is set."""
        size = sum(piece.size for piece in self._saved[1]) if self._saved else 0
        if (
            force
            or self._log_file.tell() > max(LOG_BYTES, size)
            or self._logged > max(_LOG_CALLS, size >> 14)
        ):
            folder = Path(self._folder.name)
            self.saved(folder, self.save(folder, "checkpoint-00000000"))

    def close(self) -> None:
        with self._changing:
            self._failure = "This engine is closed, and has let go of its shards."
            # A client whose scheduler is gone would log a traceback beside our own message.
            with require("distributed.utils", "dask").silence_logging_cmgr(logging.CRITICAL):
                self._client.close()
            self._log_file.close()
            self._folder.cleanup()

    def _start_log(self, saved: tuple[Path, list[Piece]] | None) -> None:
        self._saved, self._logged = saved, 0
        self._log_file.seek(0)
        self._log_file.truncate()

    def _calls(self) -> Iterator[Call]:
        self._log_file.seek(0)
        return (pickle.load(self._log_file) for _ in range(self._logged))

    def _with_recovery(self, work: Callable[[ActorPool], Result], attempt: int = 1) -> Result:
        if self._failure:
            raise ClusterError(self._failure)
        pool = self._pool
        try:
            return work(pool)
        except WorkerLostError as error:
            cause = str(error)
        self._recover(pool, cause, attempt)
        return self._with_recovery(work, attempt + 1)

    def _recover(self, lost: ActorPool, cause: str, attempt: int) -> None:
        with self._changing:
            if self._pool is not lost or self._failure:  # Another thread has seen to it.
                return
            if attempt > _ATTEMPTS:
                raise ClusterError(f"Workers keep failing, perhaps for want of memory. {cause}")
            _log.warning("%s Rebuilding the shards.", cause)
            lost.release()
            try:
                self._pool = self._new_pool(len(lost.shares), self._rebuild)
            finally:
                self._log_file.seek(0, 2)
            _log.warning("Going on with %s of the workers.", len(self._pool.shares))

    def _rebuild(self, pool: ActorPool) -> None:
        for call in self._setup:
            _perform(pool, call)
        try:
            if self._saved:
                _perform(pool, Call(Shard.load, (SHARD, *self._saved)))
        except FileNotFoundError:
            raise ClusterError("A worker was lost, and the checkpoint is gone. Reopen the state.") from None
        for call in self._calls():
            _perform(pool, call)

    def _new_pool(self, usual: int, prepare: Callable[[ActorPool], None] | None) -> ActorPool:
        """Start actors on the workers that are up, waiting briefly for the `usual` number of them."""
        cause = ""
        for _ in range(_ATTEMPTS):
            pool = None
            try:
                self._await_workers(usual, patient=prepare is not None)
                pool = ActorPool(self._client, self._bipartite)
                if prepare:
                    prepare(pool)
                return pool
            except WorkerLostError as error:
                cause = str(error)
                if pool:
                    pool.release()
        raise ClusterError(f"Workers keep failing, perhaps for want of memory. {cause}")

    def _await_workers(self, usual: int, patient: bool) -> None:
        began = time.monotonic()
        time.sleep(0.2 * patient)  # The scheduler may not know of the loss yet.
        while True:
            try:
                present = len(self._client.nthreads()) if self._client.status == "running" else None
            except OSError:
                present = None
            waited = time.monotonic() - began
            if present is None:
                raise ClusterError(f"The Dask scheduler at {self.address} is gone. Rerun once it is back.")
            if present >= usual or (present and waited > _GRACE):
                return
            if waited > (WAIT if patient else scheduler.TIMEOUT):
                raise ClusterError(f"The cluster at {self.address} has no worker. Run `dask worker`.")
            time.sleep(0.1)


def _perform(pool: ActorPool, call: Call) -> list[tuple[Array, Any]]:
    parts = {share.shard: call.for_share(share) for share in pool.shares}
    # Only a change carries the window and the released keys, which concern every shard.
    calls = {
        shard: own for shard, (own, picked) in parts.items() if len(picked) or not call.ends or call.window
    }
    return [(parts[shard][1], result) for shard, result in pool.perform(calls).items()]


def _save(shard: Shard, folder: Path, name: str) -> Piece:
    """Each attempt gets a name of its own, since a worker that is given up for lost may still be writing."""
    return shard.save(folder, f"{name}-{uuid.uuid4().hex[:8]}")
