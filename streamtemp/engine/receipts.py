"""Changes that are made at most once for a key, so that a client can repeat a request whose reply was lost.

A receipt is a row of an output table, so it is committed together with its change. It holds a digest of the key, a
checksum of the request and the reply, and no id.
"""

import hashlib
import logging
import zlib
from collections import OrderedDict
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple

from streamtemp.engine.engine import Engine
from streamtemp.engine.reports import WindowReport
from streamtemp.errors import InputError, SettingsError, StateError
from streamtemp.ingest.validator import PUSHED
from streamtemp.store.manifest import DamageError

_log = logging.getLogger(__name__)
KEPT = 100_000  # Keys. The table's file is begun anew when it holds twice as many.


class KeyReusedError(InputError):
    """An idempotency key that came with another request before."""


class Fates(NamedTuple):
    """What became of the rows of one push. `rejects` has the place of each unusable row, from 0, and the reason."""

    reports: list[WindowReport]
    taken: int
    skipped: int
    rejects: list[tuple[int, str]]


class Receipts:
    """The replies to an engine's latest keyed requests. An engine needs one at most.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Engine("1h", "recency", state=folder) as engine:
    ...     receipts = Receipts(engine)
    ...     for _ in range(2):
    ...         reply = receipts.once("order-7", b"ann,tea", lambda: str(engine.push("ann", "tea", 60)))
    ...     engine.status()["events"]["read"]
    1
    """

    def __init__(self, engine: Engine) -> None:
        self.engine, self._writer = engine, engine._writer
        if self._writer.refusal:
            raise StateError(self._writer.refusal)
        if not self._writer.persistence:
            raise SettingsError("An engine needs a state directory to keep what it accepts over HTTP.")
        try:
            rows = list(zip(*engine._table("receipts").to_pydict().values(), strict=True))
        except DamageError as error:
            _log.warning("%s Earlier idempotency keys are forgotten.", error)
            self._writer.learner.output_rows.replace("receipts", rows := [])
        self._known = OrderedDict[bytes, tuple[int, str]](
            (key, (request, reply)) for key, request, reply in rows[-KEPT:]
        )
        self._rows = len(rows)

    def exclusive(self) -> AbstractContextManager[None]:
        """Keep other threads from writing, and so from committing a change without its receipt."""
        return self._writer.exclusive()

    def once(self, key: str | None, request: bytes, change: Callable[[], str]) -> str:
        """Make a change and return its reply, or only return the reply if the key is known. None is no key."""
        if key is None:
            return change()
        digest, checksum = hashlib.blake2b(key.encode(), digest_size=16).digest(), zlib.crc32(request)
        if digest not in self._known:
            with self.exclusive():
                self._add(digest, checksum, change())
        if self._known[digest][0] != checksum:
            raise KeyReusedError("This Idempotency-Key came with another request before. Give each its own.")
        return self._known[digest][1]

    def fates(self, push: Callable[[], list[WindowReport]]) -> Fates:
        """Make a call that pushes columns, and tell what became of its own rows."""
        buffer = self._writer.learner.buffer
        with self.exclusive():
            read, skipped = buffer.read, buffer.skipped
            reports = push()
            # An earlier event whose time was in doubt may have been rejected as well.
            own = [reject for reject in self._writer.rejected if reject.file == PUSHED and reject.line > read]
            skipped = buffer.skipped - skipped
            taken = buffer.read - read - skipped - len(own)
        return Fates(
            reports, taken, skipped, sorted((reject.line - read - 1, reject.reason) for reject in own)
        )

    def commit(self) -> None:
        """Commit at the saved position. Unlike `Engine.checkpoint`, this leaves `close` to commit what follows."""
        with self._writer.changing(), self._writer.step(StateError):
            assert self._writer.persistence
            self._writer.persistence.commit(None)

    def _add(self, digest: bytes, checksum: int, reply: str) -> None:
        learner, self._known[digest] = self._writer.learner, (checksum, reply)
        if len(self._known) > KEPT:
            self._known.popitem(last=False)
        with learner.lock:
            learner.output_rows.receipts.append((digest, checksum, reply))
            self._rows += 1
            if self._rows >= 2 * KEPT:
                learner.output_rows.replace("receipts", [(key, *rest) for key, rest in self._known.items()])
                self._rows = len(self._known)
        self._writer.log.changed = True  # Even if the change itself came to nothing.
