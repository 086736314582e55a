import subprocess
import sys

import pytest
from typer.testing import CliRunner

from streamtemp.cli import app

LOG = """\
from,to,date,amount
ann,bob,2024-01-02,1
ann,bob,2024-01-01,2
bob,cy,2024-01-12,3
cy,cy,2024-01-12,4
cy,ann,2024-01-13,0
[red]\x1b[2J,bob,soon,6
"""


@pytest.fixture
def run(tmp_path):
    def run(text, *flags):
        (tmp_path / "log").write_text(text)
        return (
            CliRunner().invoke(app, ["inspect", str(tmp_path / "log"), *flags], catch_exceptions=False).stdout
        )

    return run


@pytest.mark.parametrize(
    "fact",
    [
        "separated by commas, with a header on line 1; src = from, dst = to, time = date.",
        "rows     6: 3 events, 1 self-loops, 1 filtered out, 1 rejected",
        "1 because the time is not a date in the format ISO 8601, first at ",
        "nodes    3: 2 sources and 2 destinations",
        "pairs    2; 33% of the events repeat one",
        "span     2024-01-01 00:00:00 to 2024-01-12 00:00:00 UTC (11 days)",
        "gaps     10 days after 2024-01-02 00:00:00; 24 hours after 2024-01-01",
        "order    1 of the rows are earlier than the one above",
        "window   --window 1d",
    ],
)
def test_it_tells_how_a_log_is_read_and_what_it_holds(run, fact):
    assert fact in run(LOG, "--where", "amount>0")


def test_a_rows_text_stays_text(run):
    output = run(LOG)
    assert "log:7: [red]" in output
    assert "\x1b" not in output
    assert '"a\\nwindow",b,soon' in run(LOG.replace("[red]\x1b[2J,bob", '"a\nwindow",b'))


def test_it_reads_as_the_config_file_of_a_replay_says(tmp_path):
    (tmp_path / "log").write_text(LOG)
    (tmp_path / "run.toml").write_text('window = "1d"\nwhere = ["amount>0"]')
    result = CliRunner().invoke(app, ["inspect", f"{tmp_path}/log", "--config", f"{tmp_path}/run.toml"])
    assert "1 filtered out" in result.stdout


def test_two_kinds_of_thing_are_counted_apart_unless_told_otherwise(run):
    log = "user,item,year\n7,7,2001\n7,8,2004\n"
    assert "3: 1 sources and 2 destinations, bipartite" in run(log)
    assert "2001 to 2004 (3)" in run(log)
    assert "1 self-loops" in run(log, "--no-bipartite")


def test_importing_the_command_loads_nothing_heavy():
    code = "import sys, streamtemp.cli.inspect; print({'numpy', 'pyarrow', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("log", "facts"),
    [
        ("user,item,rating\n1,2,5\n", ["refused  ", "Pass --time", "start    ", "1,2,5"]),
        ("src,dst,date\na,b,01/02/2024\n", ["--time-format", "a,b,01/02/2024"]),
        (
            "src,dst,time\na,b,1\na,b,x\na,b,y\n",
            ["2 of 3 rows cannot be read", "3: 1 events, 2 rejected", "nodes"],
        ),
        ("", ["no rows", "0 bytes"]),
    ],
)
def test_it_describes_a_log_that_replay_refuses(run, log, facts):
    output = " ".join(run(log).split())
    assert all(" ".join(fact.split()) in output for fact in facts)


def test_it_takes_a_replays_window_and_direction(run):
    output = run("src,dst,time\na,b,1\nb,a,2\na,c,7200\n", "--window", "1h", "--undirected")
    assert "pairs    2;" in output and "2 of the windows hold events" in output
