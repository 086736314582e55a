"""Removing a node from an engine, and from everything that it has stored."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from decimal import Decimal

import pyarrow as pa

from streamtemp.cluster.shards import Shards
from streamtemp.engine.buffer_log import BufferLog
from streamtemp.engine.learner import Learner
from streamtemp.engine.persistence import Persistence
from streamtemp.engine.reports import SCHEMAS
from streamtemp.errors import StateError
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.events import Reject
from streamtemp.ingest.validator import PUSHED
from streamtemp.models.model import Model
from streamtemp.store import outputs
from streamtemp.store.manifest import DamageError

_log = logging.getLogger(__name__)
_FIELD = r"(?<![\w.@-])(?:{})(?![\w.@-])"
_FRACTION = re.compile(_FIELD.format(r"-?\d+(?:\.\d+|(?:\.\d+)?[eE][+-]?\d{1,3})"))
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))


def sides_holding(learner: Learner, node: pa.Array, ends: list[int]) -> list[int]:
    """Which of these sides have the node, in a closed window, in an open one or in the catalog."""
    nodes, catalog, pending = learner.network.nodes, learner.network.catalog, learner.buffer.windower.pending

    def waits(end: int) -> bool:
        return any((batch.dst if end == DST else batch.src).index(node[0]).as_py() >= 0 for batch in pending)

    return [
        end
        for end in ends
        if max(nodes.find(node, end)[0], catalog.entries(node, end)[0]) >= 0
        or waits(end)
        or (not nodes.bipartite and waits(DST))
    ]


def forget_in_memory(learner: Learner, node: pa.Array, ends: list[int]) -> None:
    """Remove a node's rows, attributes, pending events and rejects. Its pending events count as skipped from now on."""
    name, either, buffer = node[0].as_py(), not learner.network.bipartite, learner.buffer
    for end in ends:
        buffer.skipped += buffer.windower.remove(name, either or end == SRC, either or end == DST)
        rows, listed = learner.network.catalog.find(node, end), learner.network.catalog.remove(node, end)
        learner.watch.forget(node, end)
        if rows[0] >= 0:
            learner.drop(rows)
        elif listed:
            learner.catalog_changed()
    if learner.shards:  # Their recovery log names the node.
        learner.shards.settle(force=True)
    learner.output_rows.rejects[:] = [redacted(reject, name) for reject in learner.output_rows.rejects]


def forget_on_disk(
    live: Persistence, classes: Mapping[str, type[Model]], node: pa.Array, ends: list[int]
) -> None:
    """Replace every generation by the last commit without the node. Later events stay uncommitted.

    Nothing is deleted, and `live` is not changed, before the new checkpoint is on the disk.
    """
    config, shards, directory = live.learner.config, live.learner.shards, live.directory
    if shards:  # The checkpoint from which they would recover is about to go.
        shards.settle(force=True)
        shards = Shards(shards.address, config.bipartite, directory.folder)
    with closing(shards) if shards else nullcontext():
        learner, flushed = Learner(config, classes, shards), directory.ends_flushed
        saved = Persistence(learner, directory, BufferLog(learner.buffer))
        live.diverge()
        exists = saved.resume(config.model_dump(exclude={"time_unit"}))
        forget_in_memory(learner, node, ends)
        committed, rejects = _redact_file(
            live, learner.output_rows.stored.pop("rejects", None), node[0].as_py()
        )
        learner.output_rows.stored |= committed
        if exists:
            saved.checkpoint(saved.position, alone=True)
        stored = live.learner.output_rows.stored
        live.learner.output_rows.stored = {
            name: stored[name] for name in stored if name != "rejects"
        } | rejects
        directory.prune(strictly=True)
        try:
            if exists:
                _write_the_other_generations(saved, flushed)
        except StateError as error:
            _log.warning("The node is forgotten, but there is no spare checkpoint for now. %s", error)


def _write_the_other_generations(saved: Persistence, flushed: bool) -> None:
    learner = saved.learner
    saved.checkpoint(saved.position)
    if flushed:
        learner.settled = learner.network.windows
        learner.buffer.windower.close_open()
        while window := learner.buffer.windower.next_closed():
            learner.learn(window)
        saved.checkpoint(saved.position, flushed=True)


def _redact_file(
    live: Persistence, committed: outputs.Entry | None, node: str | int
) -> tuple[dict[str, outputs.Entry], dict[str, outputs.Entry]]:
    """Copy the rejects file with the node's rows blanked. Returns its entries as committed, and as it is now."""
    directory, written = live.directory, live.learner.output_rows.stored.get("rejects")
    try:
        rows = outputs.read(directory.folder, written) if written else SCHEMAS["rejects"].empty_table()
        count = len(outputs.read(directory.folder, committed)) if committed else 0
    except DamageError as error:
        _log.warning("%s It is replaced by an empty table.", error)
        empty = {"rejects": directory.append_rows("rejects", None, SCHEMAS["rejects"].empty_table())}
        return empty, empty
    entry, entries = None, []
    for part in (rows[:count], rows[count:]):
        for table in _redacted_tables(part, node):
            entry = directory.append_rows("rejects", entry, table)
        entries.append({"rejects": entry} if entry else {})
    return entries[0], entries[1]


def _redacted_tables(rejects: pa.Table, node: str | int) -> Iterator[pa.Table]:
    for start in range(0, len(rejects), 50_000):
        rows = [redacted(Reject(**row), node)._asdict() for row in rejects.slice(start, 50_000).to_pylist()]
        yield pa.Table.from_pylist(rows, SCHEMAS["rejects"])


def redacted(reject: Reject, node: str | int) -> Reject:
    """A reject without its text and reason, if it names the node."""
    if _names(reject, node):
        return reject._replace(reason="the row named a node that has been forgotten", text="")
    return reject


def _names(reject: Reject, node: str | int) -> bool:
    """A pushed row has its ids first, as they were given. In a log's row, any field may be an id in any spelling."""
    text, name = reject.text, str(node)
    if reject.file == PUSHED:
        if isinstance(node, str) and f",{name}," in f",{text}":
            return True
        text = ",".join(text.split(",")[:2])
    once = _unescaped(text)  # Twice, for JSON inside a JSON string.
    field = re.compile(_FIELD.format(re.escape(name)))
    if any(map(field.search, {text, text.replace('""', '"'), once, _unescaped(once)})):
        return True
    with suppress(ArithmeticError):
        return Decimal(name) in map(Decimal, _FRACTION.findall(text))
    return False


def _unescaped(text: str) -> str:
    """The text with JSON's escapes decoded, even if it is not whole JSON."""
    if "\\" not in text:
        return text

    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _CONTROLS.get(escape[1], escape[1])

    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
