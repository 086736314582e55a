"""A log gives the same events however it was saved."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtemp.errors import InputError
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.tail import Tail
from tests.connectors.logs import HEADER, START, append, backdate, drain, events, lines, replay

ROWS = events(30)
TEXT = HEADER + lines(ROWS)


def zipped(data, *others):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("logs/log.csv", *others):
            archive.writestr(name, data)
    return buffer.getvalue()


FORMS = {
    "no header": lines(ROWS),
    "semicolons": TEXT.replace(",", ";"),
    "tabs": TEXT.replace(",", "\t"),
    "bars": TEXT.replace(",", "|"),
    "double colons": TEXT.replace(",", "::"),
    "runs of blanks": "  " + TEXT.replace(",", "  \t ").replace("\n", " \n "),
    "spaces around values": TEXT.replace(",", " , "),
    "no-break spaces": TEXT.replace(",v", "\xa0,v"),
    "all quoted": "".join(f'"{line}"\n'.replace(",", '", "') for line in TEXT.splitlines()),
    "a BOM": "\ufeff" + TEXT,
    "a BOM and no header": "\ufeff" + lines(ROWS),
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "CR CR LF": TEXT.replace("\n", "\r\r\n"),
    "no last line end": TEXT.rstrip(),
    "blank rows": "\n" + TEXT.replace("\n", "\n\n  \n,,\n"),
    "comments": "# made by hand\n%\n" + TEXT.replace("\nu9", "\n# u9,v9,1700000000\n#note\nu9"),
    "a header in a comment": "# time dst src\n" + lines([row[::-1] for row in ROWS], "\t"),
    "titles": "Sales for 2023,,\nExported,2024-01-31,\n\n" + TEXT,
    "a line for Excel": "sep=;\n" + TEXT.replace(",", ";"),
    "trailing separators": TEXT.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + lines(ROWS).replace("\n", ",\n"),
    "row names from R": HEADER + lines((n + 1, *row) for n, row in enumerate(ROWS)),
    "numbered columns from pandas": "0,1,2\n" + lines(ROWS),
    "more fields than names": "src,dst,time,features\n" + lines(ROWS).replace("\n", ",0.1,0.2,0.3\n"),
    "line ends within a note": "src,dst,time,note\n" + lines(ROWS).replace("\n", ',"a, ""b""\r\nc,d,1"\n'),
    "odd quotes within a note": "src,dst,time,note\n" + lines(ROWS).replace("\n", ',"Hi" he said\n'),
    "another encoding within a note": ("src,dst,time,n\n" + lines(ROWS).replace("\n", ",é\n")).encode(
        "cp1252"
    ),
    "JSON Lines": "".join(json.dumps({"ts": t, "from": {"id": a}, "to": b}) + "\r\n" for a, b, t in ROWS),
    "gzip": gzip.compress(TEXT[:99].encode()) + gzip.compress(TEXT[99:].encode()),
    "bz2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "zstd": pa.compress(TEXT.encode(), "zstd", asbytes=True),
    "zip": zipped(TEXT, "README.txt", "__MACOSX/._log.csv"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events_replayed_or_followed(tmp_path, form):
    backdate(log := append(tmp_path / "log", FORMS[form]))
    with Tail([log], ReadOptions()) as tail:
        for outcome in (replay(log), drain(tail)):
            assert (outcome.events, outcome.rejects, outcome.skipped) == (ROWS, [], 0)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "cp1252", "shift_jis"])
def test_another_encoding_is_named_as_the_cause_and_read_when_given(tmp_path, encoding):
    name = "表ポ" if encoding == "shift_jis" else "zoë"
    log = append(tmp_path / "log", f"src|dst|time\n{name}|b|1\n".encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        replay(log)
    assert replay(log, encoding=encoding).events == [(name, "b", 1)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        (HEADER, "no rows"),
        ("a,b\nc,d\n", "No line has a source, a destination and a time"),
        (json.dumps([{"src": 1, "dst": 2, "time": 3}], indent=1), "one object a line"),
        pytest.param(
            json.dumps([{"src": 1, "dst": 2, "time": 3}] * 40_000), "one object a line", id="long array"
        ),
        (gzip.compress(TEXT.encode())[:-20], "damaged or incomplete"),
        (pa.compress(TEXT.encode(), "zstd", asbytes=True)[:-20], "damaged or incomplete"),
        (zipped(TEXT)[:-20], "damaged or incomplete"),
        (zipped(TEXT, "other.csv"), "holds 2 files"),
        (zipped(TEXT, "[Content_Types].xml"), "Save it as CSV"),
        ("x" * 5_000_000, "longer than the limit"),
        (HEADER + "9,a,b,1\n4,c,d,2\n7,e,f,3\n", "3 names but the rows have 4"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_cannot_be_read_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"odd.log: .*{cause}"):
        replay(append(tmp_path / "odd.log", content))


def test_ids_are_opaque(tmp_path):
    rows = [("007", "7", 1), ("Ann", "ann", 2), ("#tag", "1e3", 3), ("%41", '5"', 4)]
    assert replay(append(tmp_path / "log", HEADER + lines(rows))).events == rows


def test_an_id_may_hold_a_line_end_but_not_a_row(tmp_path):
    outcome = replay(append(tmp_path / "log", HEADER + '"two\nlines",b,1\n"stray,b,2\n5",b,3\n'))
    assert (outcome.events, outcome.lines) == ([("two\nlines", "b", 1), ('5"', "b", 3)], [2, 5])
    assert [reject.line for reject in outcome.rejects] == [4]


def test_a_folder_gives_its_logs_in_natural_order(tmp_path):
    for name in ("README.md", ".hidden", "_SUCCESS", "day10.csv", "day2.csv"):
        append(tmp_path / name, f"{HEADER}{name},b,1\n")
    assert [src for src, _, _ in replay(tmp_path).events] == ["day2.csv", "day10.csv"]


ids = st.text(
    st.characters(codec="utf-8", exclude_categories=["Cc", "Z", "Cf"]) | st.sampled_from(' ,;|:"\t')
)
ids = ids.map(lambda text: f"x{text}x")


@given(
    st.lists(st.tuples(ids, ids, st.text('ab,;"\r\n ')), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.permutations(range(4)),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, separator, end, quoting, order):
    rows = [(src, dst, START + n, note.replace("\r", "\r\n")) for n, (src, dst, note) in enumerate(rows)]
    with (log := tmp_path_factory.mktemp("csv") / "log").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=end, quoting=quoting)
        writer.writerows([row[place] for place in order] for row in [("src", "dst", "time", "note"), *rows])
    assert replay(log).events == [row[:3] for row in rows]
