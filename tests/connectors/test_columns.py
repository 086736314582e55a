import random

import pytest

from streamtemp.errors import InputError
from tests.connectors.logs import START, append, lines, replay

RATINGS = [(n // 5, random.Random(n).randrange(900), random.Random(-n).randint(1, 5)) for n in range(60)]


@pytest.mark.parametrize(
    ("header", "two_kinds"),
    [
        ("Source,Target,Timestamp", False),
        ("from_account,to_account,created_at", False),
        ("srcIP,dstIP,Event Time", False),
        ("node1,node2,t", False),
        ("u,i,ts", False),
        ("user_id,friend_id,date", False),
        ("userId,movieId,timestamp", True),
        ("Customer ID,StockCode,InvoiceDate", True),
        ("visitorid,itemid,time (s)", True),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_columns_are_found_by_their_usual_names_in_any_order(tmp_path, header, two_kinds, step):
    table = [["", *header.split(","), "rating"], [0, "a", "b", START, 5]]
    outcome = replay(append(tmp_path / "log", lines(row[::step] for row in table)))
    assert (outcome.events, outcome.two_kinds) == ([("a", "b", START)], two_kinds)


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (lines(RATINGS), "--time"),
        ("user,item,rating\n" + lines(RATINGS), "--time"),
        ("idx,src,dst\n" + lines((n, *row[:2]) for n, row in enumerate(RATINGS)), "--time"),
        (lines((n, *row[:2]) for n, row in enumerate(RATINGS)), "--time"),
        (lines((*row[:2], 1) for row in RATINGS), "--time"),
        ("% asym positive\n1 2 30\n2 3 40\n", "--time"),
        ("src,dst,response_time\na,b,30\nb,c,40\n", "--time"),
        ("src,dst,order_date,ship_date\na,b,2024-01-01,2024-01-05\n", "--time"),
        ("src,dst,ts,due_date\na,b,30,2024-01-01\n", "--time"),
        ("product,time,status\nmug,1,paid\n", "--src and --dst"),
        ("time,red,green,blue\n1,a,b,c\n", "--src and --dst"),
        ("time,from,to,user,item\n1,a,b,c,d\n", "--src and --dst"),
        (lines((n, *row[:2], START + n) for n, row in enumerate(RATINGS)), "--src and --dst"),
    ],
    ids=range(13),
)
def test_an_unclear_choice_shows_the_columns_and_the_flag(tmp_path, text, flag):
    with pytest.raises(InputError, match=rf"Pass {flag} with .*:\n +1 .*\n +2 .*\n +3 "):
        replay(append(tmp_path / "log", text))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (f"a,b,4,{START}\n", {}),
        (f"{START},a,b\n{START + 1},c,d\n", {}),
        (f"% sym unweighted\n% 1 2 2\na b 1 {START}\n", {}),
        (f"user_name,user_id,source,item_id,ts\nAnn,a,web,b,{START}\n", {}),
        (f"time,date,src,dst\n0.25,{START},a,b\n", {}),
        (f"{START}\ta\tb\tx\ty\n", {"time": "1"}),
        (f"Wer,Wen,Wann,Was\nb,a,{START},x\n", {"src": "wen", "dst": "1", "time": "WANN"}),
        ("Date,Time,From,To\n2023-11-14,22:13:20,a,b\n", {}),
        ("time src dst\n2023-11-14 22:13:20 a b\n", {}),
    ],
    ids=range(9),
)
def test_a_clear_choice_needs_no_more_flags(tmp_path, text, options):
    assert replay(append(tmp_path / "log", text), **options).events[0] == ("a", "b", START)


def test_konect_says_when_it_is_bipartite(tmp_path):
    assert replay(append(tmp_path / "log", "% bip unweighted\n1 1 1 5\n")).two_kinds


@pytest.mark.parametrize(
    "options", [{"src": "nobody"}, {"time": "9"}, {"where": ["size>1"]}, {"dst": "src", "src": "1"}]
)
def test_a_column_that_cannot_be_meant_is_refused(tmp_path, options):
    with pytest.raises(InputError, match=r"(?s)not clear.*3  time"):
        replay(append(tmp_path / "log", "src,dst,time\na,b,1\n"), **options)


def test_a_bad_first_row_is_not_taken_for_a_header(tmp_path):
    outcome = replay(append(tmp_path / "log", "ann,bob,oops\nann,cy,1\nbob,cy,2\n"))
    assert ([reject.line for reject in outcome.rejects], len(outcome.events)) == ([1], 2)
