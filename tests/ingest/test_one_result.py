"""One table gives the same events however it arrives, and in batches of any size."""

import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtemp.ingest.validator import Validator
from streamtemp_connectors.messages import Messages
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import START, Outcome, append, drain, lines, replay

DAY = 1_706_659_200  # 2024-01-31
NULLS = [
    "(not set)",
    "\\N",
    "NULL",
    "null",
    "NaN",
    "nan",
    "None",
    "N/A",
    "NA",
    "undefined",
    "-",
    "unknown",
    "",
]


def ids(given, read):
    """A case in which only the sources vary. None stands for a rejected row."""
    return [(src, "p", START) for src in given], [(src, "p", START) for src in read if src]


def times(given, read):
    return [("a", "b", time) for time in given], [("a", "b", time) for time in read if time is not None]


CASES = {
    "floats among integers": ids(["14", "14.0", "１４", "5.00", "-3.0"], ["14", "14", "14", "5", "-3"]),
    "integers among floats": ids(["14.0", "14", "A7", "7.0"], ["14", "14", "A7", "7"]),
    "exponents": ids(["1", "1.400000e+01", "1E+03", "1.23457E+15"], ["1", "14", "1000", None]),
    "floats past 2**53": ids(
        ["5", "9007199254740992.0", "9007199254740993"], ["5", None, "9007199254740993"]
    ),
    "versions": ids(["1.1", "1.0", "1"], ["1.1", "1.0", "1"]),
    "titles": ids(["Low", "2.0", "2", "Unknown", "Nan", "NULL"], ["Low", "2.0", "2", "Unknown", "Nan", None]),
    "placeholders": ids([*["u1"] * 20, *NULLS], ["u1"] * 20),
    "Namibia": ids(["ZA", "NA", "N/A"], ["ZA", "NA", None]),
    "spaces and accents": ids([" José ", unicodedata.normalize("NFD", "José")], ["José"] * 2),
    "compact dates": times(["20240131", "20240201.0", "20240231"], [DAY, DAY + 86_400, None]),
    "compact timestamps": times(["20240131000005", "20240131235959"], [DAY + 5, DAY + 86_399]),
    "seconds, then milliseconds": times([START, START, START * 1000 + 500], [START, START, START + 0.5]),
    "nanoseconds, then seconds": times(
        [START * 10**9] * 2 + [START + 1, 77], [START, START, START + 1, None]
    ),
    "ones before milliseconds": times([1, -1, START * 1000, START * 1000], [1, -1, START, START]),
    "steps before milliseconds": times([2, 3, START * 1000, 4], [2, 3, START, 4]),
    "dates, then numbers": times(["2024-01-31", "2024-01-31", DAY * 1000, 5], [DAY, DAY, DAY, None]),
    "numbers, then a date": times([DAY, DAY, "2024-01-31T00:00:05Z"], [DAY, DAY, DAY + 5]),
}


def pushed(rows, size):
    validator, outcome = Validator(None), Outcome()
    for start in range(0, len(rows), size):
        columns = zip(*rows[start : start + size], strict=True)
        batch = validator.batch(dict(zip(("src", "dst", "time"), columns, strict=True)), start)
        validator.adopt(batch)
        outcome.add(batch)
        saved, validator = json.loads(json.dumps(validator.state())), Validator(None)
        validator.restore(saved)
    return outcome


def from_broker(messages, size):
    outcome = Outcome()
    for start in range(0, len(messages), size):
        batch = messages[start : start + size]
        outcome.add(Messages(ReadOptions(), outcome.position).deliver(batch, range(len(batch)), "topic", {}))
    return outcome


@pytest.mark.parametrize("case", CASES)
def test_files_brokers_and_pushes_agree(tmp_path, case):
    rows, expected = CASES[case]
    records = [{"src": src, "dst": dst, "time": str(time)} for src, dst, time in rows]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "table")
    log = append(tmp_path / "log", "src,dst,time\n" + lines(rows))
    with Tail([log], ReadOptions()) as tail:
        in_order = [drain(tail)]
    for size in (1, 2, 100):
        in_order += [
            pushed(rows, size),
            from_broker([json.dumps(record).encode() for record in records], size),
        ]
    for outcome in in_order:
        assert (outcome.events, len(outcome.rejects)) == (expected, len(rows) - len(expected))
    assert len({outcome.time_unit for outcome in in_order}) == 1
    for outcome in (replay(log), replay(tmp_path / "table")):
        assert outcome.events == sorted(expected, key=lambda event: event[2])


@pytest.mark.parametrize("size", [7, 1000])
def test_a_counter_that_outgrows_its_size_is_not_taken_for_a_change_of_unit(size):
    counts = range(0, 2 * 10**12, 4 * 10**9)
    outcome = pushed([("a", "b", count) for count in counts], size)
    assert [time for _, _, time in outcome.events] == [count for count in counts if count < 10**11]
    assert all("--time-unit" in reject.reason for reject in outcome.rejects)
