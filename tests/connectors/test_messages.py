import pytest

from streamtemp_connectors.messages import Messages
from streamtemp_connectors.options import ReadOptions
from tests.connectors.logs import Outcome


def deliver(*batches, **options):
    """Each batch goes through a new parser, made from the position before it."""
    outcome, offset = Outcome(position={"other": 1}), 100
    for batch in batches:
        numbers = range(offset, offset := offset + len(batch))
        messages = Messages(ReadOptions(**options), outcome.position)
        outcome.add(messages.deliver(batch, numbers, "topic", {"offset": offset}))
    assert outcome.rows == offset - 100
    assert (outcome.position["other"], outcome.position["offset"]) == (1, offset)
    return outcome


@pytest.mark.parametrize(
    "message",
    [
        b"ann,7,5\n",
        b"ann 7 5",
        b'{\n "from": "ann",\n "to": 7,\n "ts": 5\n}',
        b'{"payload": {"src": "ann", "dst": 7, "time": 5}}',
        {b"src": b"ann", b"dst": b"7", b"time": b"5"},
        {"event": '{"src": "ann", "dst": 7, "time": 5}'},
        {"kind": "like", "data": '{"src": "ann", "dst": 7}', "time": 5},
    ],
)
def test_a_message_may_be_text_json_or_fields(message):
    assert deliver([message], [message]).events == [("ann", "7", 5)] * 2


def test_a_header_may_come_as_a_message_of_its_own():
    outcome = deliver([b"time,to,from"], [b"5,bob,ann"], [b"6,cy,bob"])
    assert (outcome.events, outcome.skipped) == ([("ann", "bob", 5), ("bob", "cy", 6)], 1)


def test_junk_before_the_first_event_decides_nothing():
    outcome = deliver([b"hello"], [None, b""], [b"ann,bob,5"])
    assert (outcome.events, outcome.lines, outcome.skipped) == ([("ann", "bob", 5)], [103], 2)
    assert [(reject.file, reject.line, reject.text) for reject in outcome.rejects] == [
        ("topic", 100, "hello")
    ]


def test_a_message_never_reaches_into_the_next():
    outcome = deliver([b"src,dst,time,note", b'a,b,1,"open', b'c,d,2,shut"', b"e,f,3,x\ng,h,4,y"])
    assert outcome.events == [("a", "b", 1), ("c", "d", 2)]
    assert [reject.line for reject in outcome.rejects] == [103]


def test_fields_that_are_longer_together_than_a_row_may_be_are_rejected():
    sound = {b"src": b"a", b"dst": b"b", b"time": b"5"}
    outcome = deliver([sound, sound | {b"src": b"a" * 600_000, b"dst": b"b" * 600_000}])
    assert outcome.events == [("a", "b", 5)]
    assert ["longer than" in reject.reason for reject in outcome.rejects] == [True]
