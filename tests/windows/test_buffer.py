"""The accepted pending events, as a live model reads them."""

from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from streamtemp import Engine

HOUR = 3600


def rows(events):
    return list(zip(events.src.to_pylist(), events.dst.to_pylist(), events.time.tolist(), strict=True))


def test_accepted_events_keep_their_order_across_open_windows():
    engine = Engine("1h", "edgebank", lateness="30min")
    engine.push([1, 2, 3, 4], 9, [10, HOUR + 5, 20, HOUR + 6])
    engine.push(5, 9, 30)
    buffer = engine._learner.buffer
    assert buffer.accepted().src.to_pylist() == [1, 2, 3, 4, 5]
    assert buffer.accepted(3).src.to_pylist() == [4, 5]
    epoch = buffer.epoch
    engine.push(6, 9, HOUR + 1800)
    assert buffer.epoch != epoch and buffer.accepted(1).src.to_pylist() == [4, 6]


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 9 * HOUR)), max_size=40),
    st.sampled_from([{"window": "1h"}, {"window": "1h", "lateness": "3h"}, {"window": "9events"}]),
)
def test_reading_bit_by_bit_gives_what_one_batch_and_a_restart_give(events, options):
    single, batched = Engine(model="edgebank", **options), Engine(model="edgebank", **options)
    buffer, seen, epoch = single._learner.buffer, [], None
    for event in events:
        single.push(*event)
        if buffer.epoch != epoch:
            seen, epoch = [], buffer.epoch
        seen += rows(buffer.accepted(len(seen)))
        assert len(seen) == buffer.accepted_count
    batched.push(*([event[i] for event in events] for i in range(3)))
    assert (
        seen == rows(batched._learner.buffer.accepted()) == rows(deepcopy(single)._learner.buffer.accepted())
    )
