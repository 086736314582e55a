"""Removing a node from an engine, and from everything that it has stored."""

from collections.abc import Mapping
from contextlib import closing, nullcontext

import pyarrow as pa

from streamtemp.cluster.shards import Shards
from streamtemp.engine import persistence
from streamtemp.engine.learner import Learner
from streamtemp.engine.reports import SCHEMAS, redacted
from streamtemp.graph.nodes import DST, SRC
from streamtemp.ingest.events import Reject
from streamtemp.models.model import Model
from streamtemp.store.directory import StateDirectory


def sides_holding(learner: Learner, node: pa.Array, ends: list[int]) -> list[int]:
    """Which of these sides have the node, in a closed window or in an open one."""
    nodes, pending = learner.network.nodes, learner.buffer.windower.pending

    def waits(end: int) -> bool:
        return any((batch.dst if end == DST else batch.src).index(node[0]).as_py() >= 0 for batch in pending)

    return [
        end
        for end in ends
        if nodes.find(node, end)[0] >= 0 or waits(end) or (not nodes.bipartite and waits(DST))
    ]


def forget_in_memory(learner: Learner, node: pa.Array, end: int) -> None:
    """Remove a node's rows, pending events and rejects. Its pending events count as skipped from now on."""
    name, either = node[0].as_py(), not learner.network.bipartite
    learner.buffer.skipped += learner.buffer.windower.remove(name, either or end == SRC, either or end == DST)
    if (rows := learner.network.nodes.find(node, end))[0] >= 0:
        learner.drop(rows)
    if learner.shards:  # Their recovery log names the node, and the checkpoint that it starts from will go.
        learner.shards.settle(force=True)
    learner.output_rows.rejects[:] = [redacted(reject, name) for reject in learner.output_rows.rejects]


def forget_on_disk(
    live: Learner, classes: Mapping[str, type[Model]], directory: StateDirectory, node: pa.Array, end: int
) -> None:
    """Rewrite the last checkpoint without the node. Its position stays, so later events stay uncommitted."""
    shards = live.shards and Shards(live.shards.address, live.config.bipartite, directory.folder)
    with closing(shards) if shards else nullcontext():
        _rewrite(live, Learner(live.config, classes, shards), directory, node, end)


def _rewrite(live: Learner, saved: Learner, directory: StateDirectory, node: pa.Array, end: int) -> None:
    flushed, state = directory.ends_flushed, persistence.load(saved, directory)
    if state is None or directory.manifest is None:
        return
    position = directory.manifest.position
    persistence.restore(saved, state)
    forget_in_memory(saved, node, end)

    def redact(rejects: pa.Table) -> pa.Table:
        rows = [redacted(Reject(**row), node[0].as_py())._asdict() for row in rejects.to_pylist()]
        return pa.Table.from_pylist(rows, SCHEMAS["rejects"])

    directory.rewrite("rejects", redact)
    for _ in range(2):  # Both generations must be replaced.
        persistence.save(saved, directory, position)
    live.output_rows.stored = dict(directory.outputs)
    if flushed:
        saved.settled = saved.network.windows
        saved.buffer.windower.close_open()
        while window := saved.buffer.windower.next_closed():
            saved.learn(window)
        persistence.save(saved, directory, position, flushed=True)
