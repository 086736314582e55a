"""Each public log reads with its known counts, given no more than these flags."""

import pytest
import typer
from typer.testing import CliRunner

from streamtemp.cli.inspect import inspect

LOGS = [  # name, flags, rows, self-loops, rejects, nodes
    ("CollegeMsg.txt.gz", "", 59_835, 0, 0, 1899),
    ("OCnodeslinks_chars.txt.gz", "--time 1", 61_734, 1899, 0, 1899),
    ("ml_uci.csv.gz", "", 59_835, 0, 0, 1899),
    ("email-Eu-core-temporal.txt.gz", "", 332_334, 0, 0, 986),
    ("dblp2.csv", "", 2552, 0, 0, 303),
    ("facebook2.csv", "", 11_697, 0, 0, 659),
    ("nips.csv", "", 5461, 0, 0, 2715),
    ("facebook_friendships.txt.gz", "", 817_035, 0, 0, 63_731),
    ("facebook-wosn-wall.txt.gz", "", 876_993, 21_451, 0, 45_813),
    ("out.munmun_digg_reply.gz", "", 87_627, 1424, 0, 30_360),
    ("ml_enron.csv.gz", "", 125_235, 16_410, 0, 182),
    ("soc-sign-bitcoinotc.csv.gz", "", 35_592, 0, 0, 5881),
    ("wikipedia.csv.gz", "--bipartite", 157_474, 0, 0, 8227 + 1000),
    ("movietweetings.dat.gz", "", 100_000, 0, 0, 16_554 + 10_506),
    ("completejourney.csv.gz", "", 1_469_307, 0, 0, 2469 + 68_509),
    ("tafeng.csv.gz", "", 817_741, 0, 0, 32_266 + 23_812),
    ("globo.parquet", "--src user_id --dst click_article_id", 1_085_501, 0, 0, 195_433 + 19_518),
    ("primary_school.csv.gz", "--time 1", 125_773, 0, 0, 242),
    ("darpa_original.zip", "--time-format %m/%d/%Y-%H:%M", 4_554_344, 51, 10, 25_525),
]


@pytest.mark.parametrize(
    ("name", "flags", "rows", "loops", "rejects", "nodes"), LOGS, ids=[log[0] for log in LOGS]
)
def test_a_real_log_has_its_known_counts(data, name, flags, rows, loops, rejects, nodes):
    (app := typer.Typer()).command()(inspect)
    output = CliRunner().invoke(app, [str(data / name), *flags.split()], catch_exceptions=False).stdout
    fates = {"events": rows - loops - rejects, "self-loops": loops, "rejected": rejects}
    assert (
        f"rows     {rows:,}: " + ", ".join(f"{n:,} {fate}" for fate, n in fates.items() if n) + "\n" in output
    )
    assert f"nodes    {nodes:,}: " in output
