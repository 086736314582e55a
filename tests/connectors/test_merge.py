import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtemp.ingest.events import EventBatch
from streamtemp_connectors.merge import WILD_RUN, Waiting, interleave, releasable
from streamtemp_connectors.parsing.parser import Rows

FUTURE, PAST = 10**15, -(10**15)


def released(*partitions):
    due, parts = releasable(partitions), []
    for number, waiting in enumerate(partitions):
        times = waiting.times[: len(due[number])]
        parts.append(Rows(EventBatch(pa.array(times), pa.array(times), times), np.full(len(times), number)))
    rows = interleave(parts, due)
    return list(zip(rows.lines.tolist(), rows.events.time.tolist(), strict=True))


def ended(times, overdue=None):
    return Waiting(np.array(times, np.int64), True, True, len(times) if overdue is None else overdue)


def fetching(times):
    return Waiting(np.array(times, np.int64), False)


def times_of(events):
    return [time for _, time in events]


@given(
    st.lists(
        st.lists(st.integers(0, 30) | st.sampled_from([FUTURE, PAST]), min_size=10, max_size=80),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
    st.randoms(use_true_random=True),
)
def test_the_order_does_not_depend_on_how_a_backlog_is_fetched(logs, is_sorted, random):
    logs = [sorted(log) for log in logs] if is_sorted else logs
    whole, pieces, rest = released(*map(ended, logs)), [], [list(log) for log in logs]
    while any(rest):
        sizes = [random.randrange(60) for _ in rest]
        views = [
            ended(log) if size >= len(log) else fetching(log[:size])
            for log, size in zip(rest, sizes, strict=True)
        ]
        for number, time in released(*views):
            assert rest[number].pop(0) == time
            pieces.append((number, time))
    assert pieces == whole
    assert not is_sorted or times_of(whole) == sorted(times_of(whole))


def test_nothing_passes_a_partition_whose_messages_are_still_on_their_way():
    assert released(ended(range(100)), fetching([])) == []
    assert max(times_of(released(ended(range(1000)), fetching(range(50))))) < 50


def test_a_quiet_partition_holds_back_only_what_is_not_overdue():
    assert times_of(released(ended(range(10), overdue=4), ended([]))) == [0, 1, 2, 3]


def test_a_lone_partition_waits_for_nothing():
    assert times_of(released(ended([3, 1, 2], overdue=0))) == [3, 1, 2]


@pytest.mark.parametrize("wild", [FUTURE, PAST])
@pytest.mark.parametrize("run", [1, WILD_RUN])
@pytest.mark.parametrize("place", [0, 5])
def test_wild_times_leave_the_others_in_order(wild, run, place):
    sparse, dense = list(range(0, 1000, 25)), list(range(1000))
    events = released(ended(sparse[:place] + [wild] * run + sparse[place:]), ended(dense))
    assert [time for time in times_of(events) if time != wild] == sorted(sparse + dense)
