"""Follow a Redis stream."""

import logging
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import numpy as np

from streamtemp.errors import InputError, require
from streamtemp.ingest.source import Source, SourceBatch
from streamtemp_connectors.brokers.address import Address, credentials, file_named_by, redact
from streamtemp_connectors.brokers.connection import ConnectionStatus
from streamtemp_connectors.files.offsets import FileOffsets
from streamtemp_connectors.messages import Messages
from streamtemp_connectors.options import ReadOptions

log = logging.getLogger(__name__)
BATCH = 5000  # entries in one batch; the server serves nobody else while it gathers them
TIMEOUT = 2.0  # seconds
CLOCK_IDS = 10**12  # From here on, the first part of an id is taken for the server's clock.
CERTIFICATE, KEY = "STREAMTEMP_REDIS_CERT_FILE", "STREAMTEMP_REDIS_KEY_FILE"
# Under TLS 1.3, a server that misses a client certificate hangs up only after the handshake.
_TLS_REFUSAL = re.compile(
    r"certificate|\[SSL\] PEM|KEY_VALUES|alert|while (reading|writing)|closed by server"
)


class RedisStream(Source):
    """A source that follows a Redis stream.

    Each entry is delivered exactly once and in order, across restarts and outages, provided that the stream
    still holds it. If not, the loss is logged, and counted under "lost" in the position. The last id is
    kept in the position alone: there is no consumer group, and nothing is written to the server.

    Parameters
    ----------
    url : str
        `redis://HOST[:PORT]/KEY[?db=N]`, or `rediss://` for TLS. Credentials come from STREAMTEMP_REDIS_* variables.
    options : ReadOptions
        The columns, and how to read them. What is left out is found from the first rows.
    position : mapping, optional
        The position of the last batch that was checkpointed, as `engine.position` gives it.

    Raises
    ------
    InputError
        If the address is malformed or holds credentials. From `read`, on an error that waiting cannot
        mend, such as a refused first login or a key that lives on another node of a cluster.
    MissingExtraError
        If the `redis` extra is not installed.
    """

    def __init__(self, url: str, options: ReadOptions, position: Mapping[str, Any] | None = None) -> None:
        address, position = Address.parse(url, "REDIS"), position or {}
        FileOffsets.for_live(position)  # It refuses the position of an interrupted replay.
        self._key, self._messages = unquote(address.name), Messages(options, position)
        self._name, self._streams = f"{address.db}/{self._key}", dict(position.get("redis", {}))
        self._lost = int(position.get("lost", 0))
        saved = self._streams.get(self._name, {})
        self._id: str | None = saved.get("id")  # of the last entry delivered
        self._passed: int | None = saved.get("passed")  # Entries ever added that are read or lost, if known.
        self._missing, self._tls = False, address.scheme == "rediss"
        for variable in (CERTIFICATE, KEY):
            file_named_by(variable)  # A file that cannot be read would pass for an outage.

        self._redis = require("redis", "redis")
        self._status = ConnectionStatus(f"{address.scheme}://{address.hosts}/{address.name}")
        (host, port), (username, self._password) = address.servers[0], credentials("REDIS")
        self._client = self._redis.Redis(
            host.strip("[]"),
            port,
            address.db,
            username=username,
            password=self._password,
            ssl=self._tls,
            ssl_certfile=os.environ.get(CERTIFICATE) or None,
            ssl_keyfile=os.environ.get(KEY) or None,
            ssl_check_hostname=True,
            socket_timeout=TIMEOUT,
            socket_connect_timeout=TIMEOUT,
            retry=self._redis.retry.Retry(self._redis.backoff.NoBackoff(), 0),  # The next read is the retry.
            protocol=2,
        )

    @property
    def two_kinds(self) -> bool | None:
        return self._messages.two_kinds

    @property
    def connected(self) -> bool:
        """If so, None from `read` means that the stream has been delivered to its end."""
        return self._status.is_up

    def read(self) -> SourceBatch | None:
        if not (answer := self._ask()):
            return None
        (info, entries), lost = answer, self._lost
        self._count_losses(info, len(entries))
        if not entries and lost == self._lost:
            return None
        if entries:
            self._id = entries[-1][0].decode()
        self._streams = self._streams | {self._name: {"id": self._id, "passed": self._passed}}
        position = {"redis": self._streams, "lost": self._lost}
        messages = [fields for _, fields in entries]
        batch = self._messages.deliver(messages, range(len(entries)), self._key, position)
        # An entry's place is the first part of its id, by which XRANGE finds it. Several can share one.
        places = np.array([min(_parts(name)[0], 2**63 - 1) for name, _ in entries], np.int64)
        return replace(
            batch,
            time_unit=batch.time_unit if len(batch.events) else None,
            rejects=[reject._replace(line=int(places[reject.line])) for reject in batch.rejects],
            lines=places[batch.lines],
        )

    def close(self) -> None:
        self._client.close()

    def _ask(self) -> tuple[dict[str, Any], list[Any]] | None:
        """The stream's counts, and its next entries among those that the counts cover.

        This is no transaction, since a server that is out of memory refuses those, but still answers reads.
        """
        try:
            info, entries = self._client.xinfo_stream(self._key), []
            if (newest := info["last-generated-id"].decode()) != self._id:
                entries = self._client.xrange(self._key, f"({self._id}" if self._id else "-", newest, BATCH)
        except self._redis.RedisError as error:
            if "no such key" in str(error):
                self._note_missing()
            else:
                self._fail(error)
            return None
        if "entries-added" not in info:
            raise InputError(f"{self._status.name} cannot tell when entries are lost. Use Redis 7 or later.")
        self._status.up()
        self._missing = False
        return info, entries

    def _note_missing(self) -> None:
        self._status.up()
        if not self._missing:
            gone = " any more. Entries that were not read are lost" if self._id else " yet"
            log.warning("Waiting for %s, which does not exist%s.", self._status.name, gone)
        self._passed, self._missing = None, True

    def _fail(self, error: Any) -> None:
        """Note an outage, or raise an InputError if waiting cannot help."""
        errors, name = self._redis.exceptions, self._status.name
        said, is_first = redact([self._password], str(error)).rstrip("."), not self._status.was_ever_up
        refused = errors.AuthenticationError | errors.NoPermissionError
        unreachable = errors.ConnectionError | errors.TimeoutError
        reconfiguring = errors.ClusterDownError | errors.TryAgainError | errors.AskError
        if is_first and isinstance(error, refused):
            raise InputError(
                f"{name} refused us: {said}. Check STREAMTEMP_REDIS_USERNAME and STREAMTEMP_REDIS_PASSWORD. "
                "The user needs XINFO and XRANGE."
            ) from None
        if is_first and self._tls and _TLS_REFUSAL.search(said):
            raise InputError(
                f"{name} failed over TLS: {said}. If the server wants a client certificate, set {CERTIFICATE} "
                f"and {KEY}. If its own comes from a private authority, set SSL_CERT_FILE."
            ) from None
        if isinstance(error, errors.MovedError):
            node = f"{error.host}:{error.port}"
            raise InputError(f"{name} is on another node of a Redis Cluster. Name {node} instead.") from None
        if not (isinstance(error, refused | unreachable | reconfiguring) or said.startswith("BUSY")):
            cause = "is not a stream" if said.startswith("WRONGTYPE") else "cannot be read"
            raise InputError(f"{name} {cause}. The server says: {said}.") from None
        self._status.down(said)

    def _count_losses(self, info: Mapping[str, Any], count: int) -> None:
        """Notice lost entries. Reading skips them without a word, so the stream's counts must tell."""
        added: int = info["entries-added"]
        before: int | None  # How many entries had been added before these.
        if count < BATCH:
            before = added - count
        elif not self._id or _parts(info["first-entry"][0]) > _parts(self._id):
            before = added - info["length"]
        else:  # Single entries that were deleted ahead of us show once the end is reached.
            before = self._passed

        went_back = self._id and _parts(info["last-generated-id"]) < _parts(self._id)
        if went_back and _parts(self._id or "")[0] < CLOCK_IDS:
            raise InputError(
                f"{self._status.name} was read up to id {self._id}, and its ids have started again below that. "
                "Go on under a new key, or start a new state directory."
            )
        if self._passed is not None and before is not None:
            if before < self._passed:
                log.error(
                    "%s was made anew, or restored from an older copy. Entries that were not read before "
                    "that are lost. It is read on after id %s.",
                    *(self._status.name, self._id),
                )
            elif before > self._passed:
                self._lost += before - self._passed
                log.error(
                    "%s: %s unread entries are lost: they were trimmed or deleted. Trim the stream less.",
                    *(self._status.name, f"{before - self._passed:,}"),
                )
        self._passed = None if before is None else before + count


def _parts(name: bytes | str) -> tuple[int, int]:
    clock, _, sequence = (name.decode() if isinstance(name, bytes) else name).partition("-")
    return int(clock), int(sequence)
