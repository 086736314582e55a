"""Logs as well-known programs write them, and the traps in each."""

import json
import random
from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamtemp.errors import InputError
from streamtemp_connectors.files import reader
from streamtemp_connectors.messages import Messages
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import HEADER, START, Outcome, append, drain, events, lines, replay

ROWS = [(f"u{n * n % 7}", f"p{n * 5 % 11}", START + 40_000 * n) for n in range(40)]


@pytest.fixture
def read(tmp_path):
    """Replay a text, and check that following it gives the same."""

    def read(text, **options):
        (log := tmp_path / "log").write_text(text)
        outcome = replay(log, **options)
        with Tail([log], ReadOptions(**options)) as tail:
            assert sorted(drain(tail).events) == sorted(outcome.events)
        return outcome

    return read


def date(time, form="%Y-%m-%d %H:%M:%S"):
    return datetime.fromtimestamp(time, UTC).strftime(form)


ZEEK = "#separator \\x09\n#path\tconn\n#fields\tts\tuid\tid.orig_h\tid.resp_h\n#types\ttime\tstring\taddr\taddr\n"
FORMS = {
    "Zeek": ZEEK + lines(((t, f"C{t}", a, b) for a, b, t in ROWS), "\t") + "#close\t2024-03-07-00-00-00\n",
    "W3C": "#Version: 1.0\n#Fields: date time user page\n"
    + lines(((date(t), a, b) for a, b, t in ROWS), " "),
    "RecBole": "item_id:token,timestamp:float,user_id:token\n" + lines((b, t, a) for a, b, t in ROWS),
    "a last name for two fields": "user\titem\tts\textra\n" + lines(((*row, 0, 1) for row in ROWS), "\t"),
    "R's row names": '"ts";"from";"to"\n' + lines(((f'"r{t % 997}"', t, a, b) for a, b, t in ROWS), ";"),
    "a sign-up date": "user,signup_date,item,bought\n"
    + lines((a, "2020-01-01", b, date(t)) for a, b, t in ROWS),
    "a release time": "user,item,release_time,seen\n" + lines((a, b, START - 9, t) for a, b, t in ROWS),
    "a birth date": "dob|user|item|lent\n" + lines((("1984-01-01", a, b, date(t)) for a, b, t in ROWS), "|"),
    "an account's age": "user_created_at,user,item,created_at\n" + lines((date(START), *row) for row in ROWS),
    "R's row names and times": '"from" "to" "time"\n'
    + lines(((f'"{t}"', a, b, date(t)) for a, b, t in ROWS), " "),
    "networkx": "".join(f"{a} {b} {{'weight': np.float64(1.0), 'time': {t}}}\n" for a, b, t in ROWS),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_known_form_needs_no_flags(read, form):
    outcome = read(FORMS[form])
    assert (outcome.events, outcome.rejects, outcome.skipped) == (ROWS, [], 0)


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("time", [int, np.int64, date, lambda t: datetime.fromtimestamp(t, UTC)])
def test_what_networkx_writes_comes_back(read, delimiter, time):
    graph = nx.MultiDiGraph([(a, b, {"note": "it's, {odd}", "when": time(t)}) for a, b, t in ROWS])
    assert read("\n".join(nx.generate_edgelist(graph, delimiter)) + "\n").events == ROWS


@pytest.mark.parametrize("separator", "\t;|,")
@pytest.mark.parametrize("place", [0, 2, 3])
def test_stray_quotes_in_a_note_swallow_no_row(read, separator, place):
    notes = ['"curved', "mat", 'screen 27"', '"oak', '30"', '"Hi" he said', '"', "x", '"'] + ["y"] * 31
    table = [("user", "item", "time", "note"), *((*row, note) for row, note in zip(ROWS, notes, strict=True))]
    outcome = read(lines(([*row[:place], row[3], *row[place:3]] for row in table), separator))
    assert (outcome.events, outcome.rejects) == (ROWS, [])


@pytest.mark.parametrize("separator", "\t|")
def test_a_quote_in_an_unquoted_id_is_text(read, separator):
    rows = [('"Weird Al', '12"', 1), ("a", '"Amber" (Live)', 2), ("a", '"Open', 3), ("b", 'Shut"', 4)]
    assert read(lines([("user", "track", "time"), *rows], separator)).events == rows


def test_a_quoted_separator_is_kept_beside_a_note_that_spans_lines(read):
    text = 'time;src;note;dst\n1;"a;b";"two\nlines";"c;d"\n2;e;x;f\n3;g;x;h\n'
    assert read(text).events == [("a;b", "c;d", 1), ("e", "f", 2), ("g", "h", 3)]


def test_a_quoted_address_may_still_span_lines(read):
    text = lines((*row, '"Flat 2\n12, High St, 3rd floor, Leeds"') for row in ROWS)
    outcome = read("user,item,time,address\n" + text)
    assert (outcome.events, outcome.rejects) == (ROWS, [])


@pytest.mark.parametrize(
    "first", [["star"], ["shop1"], [42], ["seen", "kept"], [f"e{n:03}" for n in range(40)]], ids=str
)
def test_an_unnamed_constant_type_or_event_id_is_not_taken_for_the_source(read, first):
    text = lines((first[n % len(first)], *row) for n, row in enumerate(ROWS))
    with pytest.raises(InputError, match="Pass --src and --dst"):
        read(text)
    assert read(text, src="2", dst="3").events == ROWS


@pytest.mark.parametrize("first", [["acme"], [7], ["page_view", "add_to_cart"]], ids=str)
def test_that_holds_beside_ids_that_are_small_numbers(read, first):
    with pytest.raises(InputError, match="Pass --src and --dst"):
        read(lines((first[n % len(first)], n % 9, n % 13, START + n) for n in range(40)))


def test_a_log_that_begins_with_one_busy_user_is_read(read):
    assert len(read(lines((1, 100 + n, n % 5 + 1, START + n) for n in range(40))).events) == 40


@pytest.mark.parametrize("name", ["kunde_date", "date", "hire_date"])
@pytest.mark.parametrize("other", [date, lambda t: date(t, "%Y%m%d"), lambda t: 2 * START - t])
def test_a_date_that_never_changes_for_a_user_is_not_taken_for_the_time(read, name, other):
    text = f"user,item,{name},gekauft\n" + lines((a, b, f"2020-01-1{a[1]}", other(t)) for a, b, t in ROWS)
    if name == "hire_date" and other is date:
        assert read(text).events == ROWS
    else:
        with pytest.raises(InputError, match="Pass --time"):
            read(text)


def test_a_nodes_date_is_the_time_where_it_changes_or_there_is_no_other(read):
    papers = [(a, b, START + int(a[1])) for a, b, _ in ROWS]
    assert sorted(read("citing,cited,published_at\n" + lines(papers)).events) == sorted(papers)
    assert read("user,course,registered_at\n" + lines(ROWS)).events == ROWS


def test_hours_written_as_ten_digits_are_dates(read):
    hours = [("a", "b", 1_709_251_200 + 3600 * n) for n in range(30)]
    assert read(HEADER + lines((a, b, date(t, "%Y%m%d%H")) for a, b, t in hours)).events == hours


@pytest.mark.parametrize(
    ("header", "add", "remove", "row"),
    [
        ("% sym dynamic\n", "1", "-1", "{a} {b} {change} {t}"),
        ("% asym unweighted\n", "+1", "-1", "{a} {b} {change} {t}"),
        ("", "+1", "-1", "{a},{b},{change},{t}"),
        ("", "+", "-", "{a} {b} {change} {t}"),
        ("op;from;to;time\n", "c", "d", "{change};{a};{b};{t}"),
        ("src,dst,time,what\n", "ADD", "REMOVE", "{a},{b},{t},{change}"),
        ("user,item,time,event_type\n", "view", "remove_from_cart", "{a},{b},{t},{change}"),
        ("", "follow", "unfollow", '{{"from": "{a}", "to": "{b}", "ts": {t}, "action": "{change}"}}'),
    ],
)
def test_a_row_that_removes_a_link_retracts_it(read, header, add, remove, row):
    changes = [(*event, add) for event in ROWS] + [(a, b, ROWS[-1][2], remove) for a, b, _ in ROWS[:3]]
    outcome = read(header + "".join(row.format(a=a, b=b, t=t, change=c) + "\n" for a, b, t, c in changes))
    assert (outcome.events, outcome.skipped) == (ROWS, 3)
    assert outcome.retracted == [(a, b, len(ROWS)) for a, b, _ in ROWS[:3] if "cart" not in remove]


ORDERS = (
    "user,item,time,type,quantity\n"
    + "ann,jam,9,buy,2\nann,tea,7,Return,-1\nann,tea,5,buy,1\nbo,tea,6,gift,0\n"
)


@pytest.mark.parametrize(
    "options",
    [
        {"where": "quantity!=0"},
        {"weights": "buy=5,return=retract"},
        {"weight": "quantity", "retract": "quantity<0", "where": "type!=gift"},
        {"retract": ["quantity<0", "user=cy"], "where": "quantity>0"},
    ],
)
def test_a_return_retracts_in_its_place_in_time(read, options):
    outcome = read(ORDERS, **options)
    assert outcome.events == [("ann", "tea", 5), ("ann", "jam", 9)] and not outcome.rejects
    assert (outcome.retracted, outcome.skipped) == ([("ann", "tea", 1)], 2)


@pytest.mark.parametrize("owed", ["(1)", "1-", "−1"])
def test_a_negative_quantity_may_be_written_as_in_accounts(read, owed):
    outcome = read(ORDERS.replace("Return,-1", f"buy,{owed}"), retract="quantity<0")
    assert (outcome.retracted, outcome.rejects) == ([("ann", "tea", 2)], [])


def test_the_return_of_a_loan_retracts_nothing(read):
    outcome = read(ORDERS.replace("buy", "borrow"))
    assert (len(outcome.events), outcome.retracted, outcome.skipped) == (3, [], 1)


@pytest.mark.parametrize(
    ("header", "values", "options"),
    [
        ("% asym signed\n", ["+1", "-1"], {}),
        ("src dst vote time\n", ["1", "-1"], {}),
        ("user page action time\n", ["edit", "delete"], {}),
        ("src dst action time\n", ["follow", "unfollow"], {"weights": "follow=2,unfollow=1"}),
    ],
)
def test_a_vote_against_or_a_weighed_type_is_an_event(read, header, values, options):
    text = header + lines(((a, b, values[n % 2], t) for n, (a, b, t) in enumerate(ROWS)), " ")
    assert read(text, **options).events == ROWS


@pytest.mark.parametrize(
    ("cell", "mark"), [("|".join, "|"), (" ".join, " "), (", ".join, ","), (json.dumps, ","), (str, ",")]
)
def test_a_basket_in_one_cell_is_refused_until_it_is_split(read, cell, mark):
    baskets = [[f"p{(n + k) % 9}" for k in range(1 + n % 3)] for n in range(30)]
    text = "user\tproduct\ttime\n" + lines((("a", cell(basket), n) for n, basket in enumerate(baskets)), "\t")
    with pytest.raises(InputError, match=f"product seems to hold several ids.*--explode '[{mark}]'"):
        read(text)
    assert read(text, explode=mark).events == [
        ("a", p, n) for n, basket in enumerate(baskets) for p in basket
    ]
    assert len(read(text, explode="none").events) == 30


@pytest.mark.parametrize("cells", [["p1|p2", "p2|p3", "p3|p1"], [*(f"p{n}" for n in range(30)), "p3;p4"]])
def test_baskets_are_found_when_all_are_of_one_size_or_few_have_several(read, cells):
    with pytest.raises(InputError, match="--explode"):
        read("user,sku,time\n" + lines(("a", cell, 1) for cell in cells))
    assert len(read("user,sku,time\n" + lines(("a", f"p{n}|size{n % 3}", 1) for n in range(30))).events) == 30


def test_names_and_titles_with_commas_are_not_baskets(read):
    titles = ["Lee, Ann", "Good, the Bad, and the Ugly", "Se7en", "Blade Runner 2049", "Matrix, The (1999)"]
    assert len(read("user;movie;time\n" + lines((("a", title, 1) for title in titles), ";")).events) == 5


VISITS = [
    {
        "user": "a",
        "events": [{"ts": 1, "items": [{"id": "x"}, {"id": "y"}]}, {"ts": 2, "items": [{"id": "z"}]}],
    },
    {"user": "b", "events": []},
    {"user": "c", "events": [{"ts": 3, "items": [{"id": None}, {"id": "x"}]}]},
]


def test_lists_give_an_event_for_each_element_in_json_parquet_and_messages(read, tmp_path):
    options = {"src": "user", "dst": "events.items.id", "time": "events.ts"}
    pq.write_table(pa.Table.from_pylist(VISITS), tmp_path / "table")
    texts, messages = [json.dumps(visit) for visit in VISITS], Outcome()
    messages.add(Messages(ReadOptions(**options)).deliver([*map(str.encode, texts)], range(3), "topic", {}))
    for outcome in (
        read("\n".join(texts) + "\n", **options),
        replay(tmp_path / "table", **options),
        messages,
    ):
        assert outcome.events == [("a", "x", 1), ("a", "y", 1), ("a", "z", 2), ("c", "x", 3)]
        assert (outcome.skipped, len(outcome.rejects)) == (1, 1)


def test_lists_in_one_record_go_side_by_side(read):
    records = [(["x", "y"], [1, 2]), ("z", 3), (["x", "y"], 4), (["x", "y"], [5, 6, 7])]
    outcome = read("".join(json.dumps({"from": "a", "to": to, "ts": ts}) + "\n" for to, ts in records))
    assert [event[1:] for event in outcome.events] == [("x", 1), ("y", 2), ("z", 3), ("x", 4), ("y", 4)]
    assert [reject.reason for reject in outcome.rejects] == ["the row's lists differ in length"]


def test_the_first_id_that_is_not_missing_is_taken(read):
    text = "anonymousId,userId,item,ts\nc1,,x,1\nc1,u1,x,2\nc2,NULL,y,3\n"
    with pytest.raises(InputError, match="--src 'userId,anonymousId'"):
        read(text)
    outcome = read(text, src="user_id,anonymous_id")
    assert ([src for src, _, _ in outcome.events], outcome.two_kinds) == (["c1", "u1", "c2"], True)
    assert len(read(text, src="userId").events) == 1


def test_the_placeholders_can_be_replaced(read):
    text = HEADER + "null,b,1\n0,b,2\n5,b,3\n"
    assert [src for src, _, _ in read(text, missing="0").events] == ["null", "5"]
    assert len(read(text, missing="none").events) == 3


def test_guests_stop_a_replay_only_if_nearly_all_rows_are_theirs(tmp_path):
    guests = append(tmp_path / "day2", HEADER + ",x,5\n" * 50)
    with pytest.raises(InputError, match="the source is missing"):
        replay(guests)
    first = append(tmp_path / "day1", HEADER + lines(events(20)))
    assert replay(tmp_path).events == events(20)
    assert len(replay(guests, position=replay(first).position).rejects) == 50


@pytest.mark.parametrize(
    ("separator", "amounts", "weights"),
    [
        (";", ["1.500", "12,5", "1.250,50"], [1500, 12.5, 1250.5]),
        ("\t", ["1.500", "2.000.000", "1,250"], [1500, 2e6, 1.25]),
        ("|", ["1,500", "12.5", "1.250"], [1500, 12.5, 1.25]),
        (";", ["1.500", "0.250"], [1.5, 0.25]),
        (",", ["1.500", "2.125"], [1.5, 2.125]),
        (",", ["1.125", "3"], [1.125, 3]),
    ],
)
def test_other_numbers_show_how_to_read_one_such_as_1500(read, separator, amounts, weights):
    text = lines([("src", "dst", "time", "sum"), *(("a", "b", 1, amount) for amount in amounts)], separator)
    assert read(text, weight="sum").weights == weights
    assert len(read(text, where=[f"sum={weights[0]}"]).events) == 1
    assert len(read(text, where=["sum>100"]).events) == sum(weight > 100 for weight in weights)


@pytest.mark.parametrize(("separator", "amount"), [(";", "1.125"), (",", "1.500"), ("\t", "1,500")])
def test_a_number_that_nothing_explains_stops_the_replay(read, separator, amount):
    text = lines([("src", "dst", "time", "sum"), ("a", "b", 1, amount), ("a", "b", 1, 750)], separator)
    with pytest.raises(InputError, match="--decimal"):
        read(text, weight="sum")
    assert {read(text, weight="sum", decimal=mark).weights[0] < 2 for mark in ".,"} == {True, False}


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S", "%d.%m.%Y %H:%M:%S"])
def test_the_order_of_day_and_month_may_be_proved_in_a_later_file(tmp_path, monkeypatch, form):
    monkeypatch.setattr(reader, "BLOCK", 300)
    monkeypatch.setattr(reader, "HEAD", 300)
    rows = [(f"u{n}", "v", 1_709_251_200 + 20_000 * n) for n in range(60)]
    for part in range(3):
        append(
            tmp_path / f"log{part}",
            HEADER + lines((a, b, date(t, form)) for a, b, t in rows[20 * part :][:20]),
        )
    with Tail([tmp_path], ReadOptions()) as tail:
        assert replay(tmp_path).events == drain(tail).events == rows
    with pytest.raises(InputError, match="day or the month first"):
        replay(tmp_path / "log0", tmp_path / "log1")


@pytest.mark.parametrize(
    ("ends", "two_kinds"),
    [
        ("user_pseudo_id,click_article_id", True),
        ("actor.id,repo.id", True),
        ("session,aid", True),
        ("customer_sk,store_sk", True),
        ("user_id,post_author_id", False),
        ("user_id,item_owner", False),
        ("source_page,target_page", False),
        ("customer_id,referred_customer_id", False),
    ],
)
def test_names_tell_two_kinds_of_thing_from_one(read, ends, two_kinds):
    assert read(f"{ends},time\n1,2,3\n", src="1", dst="2").two_kinds == two_kinds


def ratings(users, items, seed=0):
    draw = random.Random(seed)
    pairs = draw.sample([(a, b) for a in range(1, users) for b in range(1, items)], 12 * users)
    return [(a, b, draw.randint(1, 5), START + n) for n, (a, b) in enumerate(pairs)]


@pytest.mark.parametrize("separator", ["\t", ",", "::"])
def test_unnamed_users_and_films_are_two_kinds_and_people_who_rate_people_are_not(read, separator):
    films = ratings(60, 100)
    assert read(lines(films, separator)).two_kinds
    returned = [(b, a, *rest) for a, b, *rest in films[:300]]
    assert not read(lines(films + returned, separator)).two_kinds
    assert not read(lines([("src", "dst", "rating", "time"), *films], separator)).two_kinds


def test_a_network_without_self_loops_or_with_one_range_of_ids_is_of_one_kind(read):
    assert not read(lines(row for row in ratings(60, 100) if row[0] != row[1])).two_kinds
    assert not read(lines(ratings(60, 60))).two_kinds
