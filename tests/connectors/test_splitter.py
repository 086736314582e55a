"""A bounded fuzz run of the reader on bytes that matter to it."""

import io

from hypothesis import given, settings
from hypothesis import strategies as st

from streamtemp.errors import InputError
from streamtemp_connectors.files.marks import Mark
from streamtemp_connectors.files.reader import Reader
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.parsing.layout import Layout
from streamtemp_connectors.parsing.parser import Parser
from tests.connectors.logs import append, replay

PIECES = [
    b",",
    b"::",
    b":",
    b" ",
    b"\t",
    b'"',
    b'""',
    b"\n",
    b"\r",
    b"\r\n",
    b"#",
    b"\0",
    b"\xff",
    b"a",
    b"1",
]
PIECES += [b"a,b,1,", b"a::b::1::", b"a b 1 ", b"\n", b'{"src":1,"dst":2,"time":3}', b"2024-01-01", b"time"]
noise = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join)


def read(data, separator, step):
    """The fates of the rows when the data arrives `step` bytes at a time."""
    arrived, fates = io.BytesIO(), []
    mark = Mark("log", Layout(separator, {"src": 0, "dst": 1, "time": 2}, 3, 4), first=1)
    reader = Reader(arrived.read, "log", Parser(ReadOptions(time_unit="s")), mark)
    for start in range(0, len(data), step):
        arrived.write(data[start : start + step])
        arrived.seek(start)
        while found := reader.peek(final=start + step >= len(data)):
            rows, mark = found
            reader.take(mark)
            fates += zip(
                rows.lines.tolist(), rows.events.src.to_pylist(), rows.events.time.tolist(), strict=True
            )
            fates += [(reject.line, reject.reason, reject.text) for reject in rows.rejects]
    assert mark.offset + mark.reported == len(data)
    return sorted(fates, key=lambda fate: fate[0])


@settings(max_examples=400)
@given(noise, st.sampled_from([",", "\t", " ", "::"]), st.integers(1, 9))
def test_no_result_depends_on_where_the_bytes_are_cut(data, separator, step):
    assert read(data, separator, step) == read(data, separator, len(data) + 1)


@settings(max_examples=200)
@given(noise)
def test_any_bytes_are_read_or_refused_with_a_message(tmp_path_factory, data):
    log = append(tmp_path_factory.mktemp("fuzz") / "log", data)
    try:
        position = replay(log).position
    except InputError as error:
        assert str(error).startswith(str(log))
    else:
        assert not position or replay(log, position=position).rows == 0
