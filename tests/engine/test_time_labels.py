from datetime import UTC, datetime

import pytest

from streamtemp.engine.time_labels import labels_for
from tests.streams import learned


@pytest.mark.parametrize(
    ("times", "options", "labels"),
    [
        ([1999, 2000], {"window": 1}, ["1999", "2000"]),
        ([0, 300], {"window": "5min"}, ["day 0 00:00", "day 0 00:05"]),
        ([0, 86_400], {"window": 86_400}, ["day 0", "day 1"]),
        ([0, 432_000_000], {"time_unit": "ms"}, ["day 0", "day 5"]),
        ([1_704_067_200, 1_704_153_600], {}, ["2024-01-01", "2024-01-02"]),
        ([1_704_067_200_000, 1_704_070_800_000], {}, ["2024-01-01 00:00", "2024-01-01 01:00"]),
        ([datetime(1066, 10, 14, 9, 0, 30, tzinfo=UTC)], {}, ["1066-10-14 09:00:30"]),
    ],
)
def test_times_are_shown_no_finer_than_they_are(times, options, labels):
    assert labels_for(learned("a", "b", times, "recency", **options), times) == labels
