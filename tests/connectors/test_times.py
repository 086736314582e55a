import numpy as np
import pytest

from streamtemp.errors import InputError, SettingsError
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay
from tests.connectors.logs import HEADER, START, append, lines, replay


@pytest.fixture
def log_of(tmp_path):
    return lambda times: append(
        tmp_path / "log", "src;dst;time\n" + lines((("a", "b", t) for t in times), ";")
    )


def seconds(outcome):
    return [time for _, _, time in outcome.events]


@pytest.mark.parametrize(
    ("text", "time", "unit"),
    [
        (START, START, "s"),
        (f"{START}.25", START + 0.25, "s"),
        (f"{START},25", START + 0.25, "s"),
        ("1,700,000,000", START, "s"),
        ("1.7e9", START, "s"),
        ("-5", -5, "s"),
        (f"{START}250", START + 0.25, "ms"),
        (f"{START}000001", START + 1e-6, "us"),
        (f"{START}000001999", START + 1e-6, "ns"),
        ("2023-11-14T22:13:20Z", START, None),
        ("2023-11-14 22:13:20 UTC", START, None),
        ("2023-11-15T03:43:20.25+05:30", START + 0.25, None),
        ("2023-11-14T17:13:20.000001999-0500", START + 1e-6, None),
        ("2023/11/14 22:13:20", START, None),
        ("14/Nov/2023:23:13:20 +0100", START, None),
        ("Tue, 14 Nov 2023 22:13:20 GMT", START, None),
        ("11/14/2023 10:13:20 PM", START, None),
        ("14.11.2023 22:13:20", START, None),
        ("20231114221320", START, None),
        ("20231114", START - 80_000, None),
    ],
)
def test_a_time_reads_the_same_beside_a_bad_one(log_of, text, time, unit):
    assert seconds(replay(log_of([text] * 2))) == [time] * 2
    log = log_of([text])
    outcome = replay(append(log, "a;b;0x10\n"))
    assert (seconds(outcome), outcome.time_unit) == ([time] * 3, unit)
    assert [reject.line for reject in outcome.rejects] == [4, 6]


def test_neither_zeros_nor_one_odd_row_decide_the_unit(log_of):
    outcome = replay(log_of([START, *[0] * 9000, *[START * 1000] * 3]))
    assert (outcome.time_unit, seconds(outcome)[-5:]) == ("ms", [0, START, START, START, START])


def test_a_given_unit_overrides_the_size(log_of):
    assert seconds(replay(log_of([1500, START * 1000]), time_unit="ms")) == [1.5, START]


@pytest.mark.parametrize("days", [["01/02/2024", "03/02/2024"], ["01/02/2024", "03/02/2024", "13/02/2024"]])
def test_day_and_month_are_never_guessed(log_of, days):
    with pytest.raises(InputError, match="--time-format '%d/%m/%Y' or --time-format '%m/%d/%Y'"):
        replay(log := log_of(days))
    assert seconds(replay(log, time_format="%d/%m/%Y"))[0] == np.datetime64("2024-02-01", "s").astype(int)


def test_a_day_that_does_not_exist_is_rejected(log_of):
    outcome = replay(log_of(["02/28/2023", "02/30/2023", "03/01/2023", "03/09/23"]), time_format="%m/%d/%Y")
    assert [reject.line for reject in outcome.rejects] == [3, 5]


@pytest.mark.parametrize("header", ["src,dst,date\n", "src,dst,Timestamp\n", "src,dst,time\n", ""])
def test_a_spreadsheets_count_of_days_is_not_taken_for_seconds(tmp_path, header):
    log = append(tmp_path / "log", header + "a,b,45244.5\n")
    with pytest.raises(InputError, match="--time-format excel"):
        replay(log)
    assert seconds(replay(log, time_format="excel")) == [START - 36_800]


@pytest.mark.parametrize("strays", [[], [0, 4512, "#VALUE!"]])
def test_whole_days_from_a_spreadsheet_are_not_taken_for_seconds(log_of, strays):
    log = log_of([*range(45_244, 45_300), *strays])
    with pytest.raises(InputError, match=r"45244 may be .* 2023-11-14.* excel.* --time-unit s"):
        replay(log)
    assert START - 80_000 in seconds(replay(log, time_format="excel"))
    assert 45_244 in seconds(replay(log, time_unit="s"))


@pytest.mark.parametrize(
    "times",
    [range(0, 50_000, 20), range(50_000, 0, -20), range(31_220, 99_000, 20), [0, 43_200], range(1990, 2030)],
    ids=["seconds from zero", "latest first", "seconds from midnight", "two rows", "years"],
)
@pytest.mark.parametrize("name", ["time", "timestamp"])
def test_small_whole_times_are_read_as_they_are(tmp_path, times, name):
    log = append(tmp_path / "log", f"src,dst,{name}\n" + lines(("a", "b", time) for time in times))
    assert seconds(replay(log)) == sorted(times)


def test_times_that_a_spreadsheet_has_rounded_are_not_read_unasked(log_of):
    log = log_of(["1.7E+12", "1.70001E+12"])
    with pytest.raises(InputError, match=r"7E\+12 has lost digits in a spreadsheet.* --time-unit ms"):
        replay(log)
    assert seconds(replay(log, time_unit="ms")) == [START, START + 10_000]


@pytest.mark.parametrize(
    "options",
    [{"time_unit": "days"}, {"time_format": "dd/mm/yyyy"}, {"time_format": "%Q"}, {"encoding": "rot13"}],
)
def test_a_senseless_option_is_refused(log_of, options):
    with pytest.raises(SettingsError, match=next(iter(options)).replace("_", "-")):
        replay(log_of([1]), **options)


@pytest.mark.parametrize(
    ("times", "window"),
    [
        (range(START, START + 100 * 86_400, 1000), "1d"),
        ([0, *range(START, START + 100 * 3600, 60), 2 * START], "1h"),
        (sorted([*range(1990, 2020)] * 200), "1"),
    ],
)
def test_the_suggested_window_fits_where_the_events_are(log_of, times, window):
    with Replay([log_of(times)], ReadOptions()) as source:
        assert source.suggested_window() == window


def test_snapshots_share_the_distinct_times_equally(tmp_path):
    log = append(
        tmp_path / "log", HEADER + lines(("a", "b", t) for t in [70, 10, 10, 20, 30, 30, 40, 50, 60])
    )
    with Replay([log], ReadOptions()) as source:
        assert source.snapshot_cuts(3).tolist() == [30_000_000, 50_000_000]
        with pytest.raises(InputError, match="7 distinct times"):
            source.snapshot_cuts(8)


def test_a_field_of_very_many_digits_is_rejected_like_any_other(log_of):
    outcome = replay(log_of([1, 2, "9" * 500_000 + "x"]))
    assert [reject.reason for reject in outcome.rejects] == ["the time is not a number"]
