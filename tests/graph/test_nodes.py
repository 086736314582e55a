import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from streamtemp.graph.nodes import SRC, Nodes
from streamtemp.graph.seen import SeenPairs

TEXTS = st.text("07é\0", min_size=1, max_size=12)


def admit(nodes, ids):
    nodes.window += 1
    rows = nodes.admit(ids, nodes.find(ids, SRC), SRC)
    nodes.mark_active(np.unique(rows))
    return rows


@given(st.lists(st.lists(TEXTS, min_size=1, max_size=40), min_size=1, max_size=5))
def test_ids_keep_their_rows_while_others_come_and_go(batches):
    nodes, expected = Nodes(bipartite=False), {}
    for batch in batches:
        for name, row in zip(batch, admit(nodes, pa.array(["cut off", *batch])[1:]).tolist(), strict=True):
            assert expected.setdefault(name, row) == row
        assert nodes.names(np.array(list(expected.values()))).to_pylist() == list(expected)
        nodes.drop(np.array([expected.pop(batch[0])]))
        assert nodes.find(pa.array([batch[0], *expected]), SRC).tolist() == [-1, *expected.values()]


def test_a_reused_row_starts_as_zeros():
    nodes = Nodes(bipartite=False)
    table = nodes.table("vectors", (4,))
    rows = admit(nodes, pa.array(range(200)))
    table.write(rows, np.ones((200, 4)))
    nodes.drop(rows[7:8])
    assert admit(nodes, pa.array([-(2**63)])).tolist() == [7]
    assert table.read(rows[6:9]).sum(axis=1).tolist() == [4, 0, 4]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=80), st.integers(0, 9))
def test_seen_pairs_are_an_exact_set(pairs, dropped):
    nodes = Nodes(bipartite=False)
    seen = SeenPairs(nodes)
    seen.add(*np.ascontiguousarray(np.array(pairs, np.int32).T), np.arange(len(pairs)))
    seen.drop(np.arange(10) == dropped)
    last = {pair: time for time, pair in enumerate(pairs) if dropped not in pair}
    src, dst = np.indices((10, 10), np.int32).reshape(2, -1)
    found = zip(src, dst, seen.last_contact(src, dst), seen.holds(src, dst), strict=True)
    assert {(u, v): time for u, v, time, held in found if held} == last
    offsets, rows = seen.destinations(np.arange(10, dtype=np.int32))
    assert sorted(zip(np.arange(10).repeat(np.diff(offsets)), rows, strict=True)) == sorted(last)
