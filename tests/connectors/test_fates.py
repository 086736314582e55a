import json

import pytest

from streamtemp.errors import InputError, SettingsError
from streamtemp_connectors.parsing import jsonlines
from tests.connectors.logs import HEADER, append, events, lines, replay

SHOP = "user,item,ts,event,Quantity,day\n" + lines(
    [
        ("a", "x", 1, "view", 2, "2024-01-01"),
        ("b", "x", 2, "Buy", "1.0", "2024-01-02"),
        ("007", "x", 3, "buy", -1, "2024-01-03"),
        ("7", "x", 4, "share", "", "2024-01-04"),
    ]
)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (b",b,5", "the source is missing"),
        (b'a," ",5', "the destination is missing"),
        (b"a,b", "has 2 fields, not 3"),
        (b"a,b,c,5", "has 4 fields, not 3"),
        (b"a,b,", "not a number"),
        (b"a,b,nan", "not a number"),
        (b"a,b,1e30", "not in seconds"),
        (b'"a,b,5', "quote"),
        (b"\xe9,b,5", "not UTF-8"),
        (b"a" * 1_100_000 + b",b,5", "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_kept_with_its_place_and_spoils_no_other(tmp_path, row, reason):
    log = append(tmp_path / "log", "# note\n" + HEADER + lines(events(3)) + "\n")
    outcome = replay(append(append(log, row + b"\r\n"), lines(events(5, 3)) + '"u5",v5,1700000005\n'))
    (reject,) = outcome.rejects
    assert (outcome.events, outcome.lines) == (events(6), [3, 4, 5, 8, 9, 10])
    assert (reject.file, reject.line, reject.text) == (
        str(log),
        7,
        row[:2000].decode(errors="backslashreplace"),
    )
    assert reason in reject.reason


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ('{"src": 1, "dst": 2', "not valid JSON"),
        ('{"src": 1, "dst": "2", "time": 3} {"src": 1, "dst": "2", "time": 3}', "not one JSON object"),
        ('{"src": 1, "dst": "\\udc00", "time": 3}', "not UTF-8"),
        ('{"src": 1, "dst": "2"}', "time is not a number"),
        ("[1, 2, 3]", "not one JSON object"),
        ('{"src": null, "dst": 2, "time": 3}', "source is missing"),
        ('{"src": 1, "dst": {"id": 2}, "time": 3}', "destination is missing"),
        ('{"src": "\\ud800", "dst": 2, "time": 3}', "not UTF-8"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested more than 100 deep"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.parametrize(("src", "count"), [(12345678901234567890123, 1), (5, 200)])
def test_a_bad_json_line_is_rejected(tmp_path, row, reason, src, count):
    good = f'{{"src": {src}, "dst": "7", "time": 1}}\n' * count
    outcome = replay(append(tmp_path / "log", f"{good}{row}\n{good}"))
    assert outcome.events == [(str(src), "7", 1)] * 2 * count
    assert [(reject.line, reason in reject.reason) for reject in outcome.rejects] == [(count + 1, True)]


@pytest.mark.parametrize("time", [1.5, 1_700_000_000_000_001_999, 1_700_000_000.123456, "2024-01-31T10:00Z"])
def test_regular_json_reads_as_it_does_line_by_line(tmp_path, monkeypatch, time):
    records = [
        {"user": {"id": n}, "item": f" é{n}", "ts": time, "w": n / 3, "tags": [{}]} for n in range(200)
    ]
    records[5]["user"] = records[6]["item"] = records[7]["w"] = None
    log = append(tmp_path / "log", "".join(json.dumps(record) + "\n" for record in records))
    with monkeypatch.context() as patch:
        patch.delattr(jsonlines, "decode")
        by_arrow = replay(log, weight="w")
    monkeypatch.setattr(jsonlines, "FEW", 1000)
    assert (by_arrow, len(by_arrow.events)) == (replay(log, weight="w"), 196)


def test_a_file_of_mostly_bad_rows_stops_with_the_cause(tmp_path):
    with pytest.raises(InputError, match=r"log: 3 of 5 rows .* the destination is missing. Line 4 .*: a,,1"):
        replay(append(tmp_path / "log", HEADER + lines(events(2)) + "a,,1\n" * 3))


def test_each_kind_of_weight_has_its_fate(tmp_path):
    weights = ["2.5", "0", "-1", "nan", "inf", "1,234", "1,5", *["1"] * 4]
    log = append(tmp_path / "log", "src;dst;time;w\n" + lines((("a", "b", 1, w) for w in weights), ";"))
    outcome = replay(log, weight="w")
    assert (outcome.weights, outcome.skipped) == ([2.5, 1.5, 1, 1, 1, 1], 1)
    assert [reject.reason.split()[3] for reject in outcome.rejects] == ["negative", "not", "infinite", "as"]
    assert replay(log).weights == [1] * len(weights)


def test_types_of_event_are_weighed_and_the_rest_skipped(tmp_path):
    outcome = replay(append(tmp_path / "log", SHOP), weights="view=1, buy=5")
    assert (outcome.weights, outcome.skipped) == ([1, 5, 5], 1)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        (["Quantity>0"], ["a", "b"]),
        (["quantity = 1"], ["b"]),
        (["user=007"], ["007"]),
        (["user='7'"], ["7"]),
        (["event!=view", "5<=1"], ["b", "007"]),
        (["day>=2024-01-03"], ["007", "7"]),
        (["Quantity!="], ["a", "b", "007"]),
    ],
)
def test_where_keeps_the_rows_that_meet_every_comparison(tmp_path, where, kept):
    outcome = replay(append(tmp_path / "log", SHOP), where=where, time="ts")
    assert ([src for src, _, _ in outcome.events], outcome.skipped) == (kept, 4 - len(kept))


def test_a_value_that_cannot_be_compared_is_rejected(tmp_path):
    log = append(tmp_path / "log", SHOP + "c,x,5,buy,many,2024-01-05\n")
    assert "Quantity is not a number" in replay(log, where=["Quantity>0"], time="ts").rejects[0].reason


@pytest.mark.parametrize(
    "options",
    [{"where": ["__import__('os')"]}, {"where": ["a>1 and b<2"]}, {"where": ["a>b"]}, {"weights": "buy=-1"}],
)
def test_anything_but_a_simple_comparison_or_list_is_refused(tmp_path, options):
    with pytest.raises(SettingsError, match=f"--{next(iter(options))}"):
        replay(append(tmp_path / "log", SHOP), **options)


@pytest.mark.parametrize("rows", [5, 2 * jsonlines.FEW])
def test_a_bare_nan_in_json_is_a_missing_id_and_not_a_node(tmp_path, rows):
    items = [*range(rows), float("nan"), float("inf")]
    text = "".join(json.dumps({"user": "ann", "item": item, "ts": 5}) + "\n" for item in items)
    outcome = replay(append(tmp_path / "log", text))
    assert len(outcome.events) == rows
    assert [reject.reason for reject in outcome.rejects] == ["the destination is missing"] * 2
