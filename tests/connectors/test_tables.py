from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtemp.errors import InputError
from tests.connectors.logs import START, append, replay


def write_arrow(new):
    def write(table, path):
        with new(path, table.schema) as writer:
            writer.write(table)

    return write


@pytest.mark.parametrize(
    "write", [pq.write_table, write_arrow(pa.ipc.new_file), write_arrow(pa.ipc.new_stream)]
)
@pytest.mark.parametrize(
    ("ids", "time"),
    [
        (pa.array([7, None, 8]), pa.array([START * 1000] * 3)),
        (pa.array([7.0, float("nan"), 8.0]), pa.array([float(START)] * 3)),
        (pa.array(["7", None, "8"]).dictionary_encode(), pa.array(["2023-11-14T22:13:20"] * 3)),
        (pa.array([" 7", "", "8"], pa.large_string()), pa.array([START * 10**9] * 3, pa.timestamp("ns"))),
        (
            pa.array([{"id": b"7"}, None, {"id": b"8"}]),
            pa.array([datetime.fromtimestamp(START, UTC)] * 3, pa.timestamp("ms", "Asia/Tokyo")),
        ),
    ],
    ids=["integers", "floats", "dictionary", "large text", "nested bytes"],
)
def test_typed_columns_give_what_text_would(tmp_path, write, ids, time):
    write(
        pa.table({"tags": [[1], [], None], "time": time, "item": list("xyz"), "user": ids}), tmp_path / "log"
    )
    outcome = replay(tmp_path / "log")
    assert (outcome.events, outcome.two_kinds) == ([("7", "x", START), ("8", "z", START)], True)
    assert [(reject.line, reject.reason) for reject in outcome.rejects] == [(2, "the source is missing")]
    assert replay(tmp_path / "log", position=outcome.position).rows == 0


@pytest.mark.parametrize("kind", [pa.int64(), pa.timestamp("s"), pa.date32()])
def test_a_null_time_is_rejected(tmp_path, kind):
    times = pa.array([1, None, 2], kind)
    pq.write_table(pa.table({"src": [1] * 3, "dst": [2] * 3, "time": times}), tmp_path / "log")
    assert [reject.line for reject in replay(tmp_path / "log").rejects] == [2]


def test_a_rewritten_or_damaged_table_is_refused(tmp_path):
    pq.write_table(pa.table({"src": [1], "dst": [2], "time": [3]}), log := tmp_path / "log")
    position = replay(log).position
    pq.write_table(pa.table({"src": [1, 1], "dst": [2, 2], "time": [3, 4]}), log)
    with pytest.raises(InputError, match="not clear which rows are new"):
        replay(log, position=position)
    with pytest.raises(InputError, match="cut: It is damaged"):
        replay(append(tmp_path / "cut", log.read_bytes()[:-30]))


def test_a_name_that_two_columns_share_is_refused(tmp_path):
    pq.write_table(pa.table([["a"], ["b"], [START]], ["id", "id", "time"]), tmp_path / "log")
    with pytest.raises(InputError, match="2 columns are called 'id'"):
        replay(tmp_path / "log", src="1", dst="2")


def test_text_that_is_not_utf8_costs_only_its_row(tmp_path):
    src = pa.array([b"a", b"caf\xe9", b"c"]).view(pa.string())
    pq.write_table(pa.table({"src": src, "dst": ["b"] * 3, "time": [1, 2, 3]}), tmp_path / "log")
    outcome = replay(tmp_path / "log")
    assert ([reject.line for reject in outcome.rejects], len(outcome.events)) == ([2], 2)


def test_a_timestamp_too_large_for_microseconds_is_rejected_and_does_not_wrap(tmp_path):
    times = pa.array([START * 1000, 2**62, START * 1000], pa.timestamp("ms"))
    pq.write_table(pa.table({"src": [1] * 3, "dst": [2] * 3, "time": times}), tmp_path / "log")
    assert [reject.line for reject in replay(tmp_path / "log").rejects] == [2]
