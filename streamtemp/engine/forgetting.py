"""Removing a node from an engine, and from everything that it has stored."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from decimal import Decimal
from functools import partial

import pyarrow as pa

from streamtemp.cluster.shards import Shards
from streamtemp.engine.buffer_log import BufferLog
from streamtemp.engine.learner import Learner
from streamtemp.engine.persistence import Persistence
from streamtemp.engine.reports import SCHEMAS
from streamtemp.errors import StateError
from streamtemp.graph.aliases import Merges
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.events import Reject
from streamtemp.ingest.validator import PUSHED
from streamtemp.models.model import Model
from streamtemp.store import outputs
from streamtemp.store.manifest import DamageError
from streamtemp.windows.corrections import MERGE, RETRACT, Correction

_log = logging.getLogger(__name__)
_FIELD = r"(?<![\w.@-])(?:{})(?![\w.@-])"
_FRACTION = re.compile(_FIELD.format(r"-?\d+(?:\.\d+|(?:\.\d+)?[eE][+-]?\d{1,3})"))
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))


def sides_holding(learner: Learner, node: pa.Array, ends: list[int]) -> list[int]:
    """Which of these sides have the node, in a closed window, in an open one, in the catalog or in a merge."""
    nodes, catalog, pending = learner.network.nodes, learner.network.catalog, learner.buffer.windower.pending

    def waits(end: int) -> bool:
        return any((batch.dst if end == DST else batch.src).index(node[0]).as_py() >= 0 for batch in pending)

    return [
        end
        for end in ends
        if max(nodes.find(node, end)[0], catalog.entries(node, end)[0]) >= 0
        or waits(end)
        or len(identities(learner, node, end)) > 1
        or (not nodes.bipartite and waits(DST))
    ]


def identities(learner: Learner, node: pa.Array, end: int) -> pa.Array:
    """An id, the node that it stands for, and all of that node's aliases. Their histories cannot be told apart."""
    aliases, side, corrections = (
        learner.network.aliases,
        learner.network.nodes.side(end),
        learner.buffer.corrections,
    )
    pending = [item.terms for item in corrections.items[corrections.settled :] if item.kind == MERGE]
    if pending and learner.buffer.validator.id_type is None:  # No event has fixed the type of the ids yet.
        node = node.cast(pa.string())
    merges, spelled = Merges(aliases, side, node.type), str if node.type == pa.string() else int
    pairs = [(spelled(alias), spelled(into)) for alias, into, own in pending if own == side]
    merges.add([(alias, into, 0) for alias, into in pairs])
    found, size = dict.fromkeys([*node.to_pylist(), *merges.resolve(node).to_pylist()]), 0
    while size < (size := len(found)):
        found |= dict.fromkeys(aliases.of(merges.column(list(found)), side))
        found |= dict.fromkeys(alias for alias, into in pairs if into in found)
    return merges.column(list(found))


def forget_in_memory(learner: Learner, names: Mapping[int, pa.Array]) -> None:
    """Remove the rows, attributes, aliases, pending events, corrections and rejects of some ids, by side.

    Their pending events count as skipped from now on.
    """
    network, buffer = learner.network, learner.buffer
    for end, ids in names.items():
        as_src, as_dst = not network.bipartite or end == SRC, not network.bipartite or end == DST
        for name in ids.to_pylist():
            buffer.skipped += buffer.windower.remove(name, as_src, as_dst)
        texts, side = set(ids.cast(pa.string()).to_pylist()), network.nodes.side(end)
        buffer.corrections.keep(
            partial(_spares, texts, side, network.nodes.side(DST)), buffer.windower.place[1]
        )
        network.blocklist.change((text, side, False) for text in texts)
        network.aliases.forget(ids, side)
        rows, listed = network.catalog.find(ids, end), network.catalog.remove(ids, end)
        for place in range(len(ids)):
            learner.watch.forget(ids[place : place + 1], end)
        if (rows >= 0).any():
            learner.drop(rows[rows >= 0])
        elif listed:
            learner.catalog_changed()
    learner.observer.renew()
    if learner.shards:  # Their recovery log names the node.
        learner.shards.settle(force=True)
    learner.output_rows.rejects[:] = [
        redacted(reject, *_all(names)) for reject in learner.output_rows.rejects
    ]


def _spares(texts: set[str], side: int, dst_side: int, item: Correction) -> bool:
    """Whether a correction names none of some ids of one side."""
    if item.kind == RETRACT:
        named = list(zip(item.terms, (SRC, dst_side), strict=True))
    elif item.kind == MERGE:
        named = [(name, item.terms[2]) for name in item.terms[:2]]
    else:
        named = [(item.terms[0], item.terms[1])]
    return not any(own == side and str(name) in texts for name, own in named)


def _all(names: Mapping[int, pa.Array]) -> set[str | int]:
    return {name for ids in names.values() for name in ids.to_pylist()}


def forget_on_disk(
    live: Persistence, classes: Mapping[str, type[Model]], names: Mapping[int, pa.Array]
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
        forget_in_memory(learner, names)
        committed, rejects = _redact_file(live, learner.output_rows.stored.pop("rejects", None), _all(names))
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
    live: Persistence, committed: outputs.Entry | None, nodes: Collection[str | int]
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
        for table in _redacted_tables(part, nodes):
            entry = directory.append_rows("rejects", entry, table)
        entries.append({"rejects": entry} if entry else {})
    return entries[0], entries[1]


def _redacted_tables(rejects: pa.Table, nodes: Collection[str | int]) -> Iterator[pa.Table]:
    for start in range(0, len(rejects), 50_000):
        rows = [redacted(Reject(**row), *nodes)._asdict() for row in rejects.slice(start, 50_000).to_pylist()]
        yield pa.Table.from_pylist(rows, SCHEMAS["rejects"])


def redacted(reject: Reject, *nodes: str | int) -> Reject:
    """A reject without its text and reason, if it names one of the nodes."""
    if any(_names(reject, node) for node in nodes):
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
