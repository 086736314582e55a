"""`evaluate`, as it is typed."""

import json
import statistics

import pytest

from streamtemp.cli import main
from streamtemp.sample import drifting_communities, write_log


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "log.csv", drifting_communities(nodes=60, events=1500, days=30))

    def command(line, fails=False):
        with pytest.raises(SystemExit) as ended:
            main(["evaluate", *line.split()])
        printed = capsys.readouterr()
        assert bool(ended.value.code) == fails, printed.err
        return printed.err if fails else json.loads(printed.out) if "--json" in line else printed.out

    return command


@pytest.mark.parametrize(
    ("protocol", "metric"),
    [("roland", "mrr"), ("utg --window 2d", "mrr"), ("dyglib", "ap"), ("tgb --negatives 20", "mrr")],
)
def test_a_model_gets_a_mean_and_a_spread_beside_the_baselines(run, protocol, metric):
    result = run(f"{protocol} log.csv --model retrofit --set dim=8 --seeds 3 --json")
    assert list(result["metrics"]) == ["retrofit", "edgebank", "recency", "popularity"]
    figure = result["metrics"]["retrofit"][metric]
    assert (len(figure["runs"]), result["settings"]["dim"]) == (3, 8)
    assert figure["mean"] == pytest.approx(statistics.mean(figure["runs"]))
    assert figure["spread"] == pytest.approx(statistics.stdev(figure["runs"]))


def test_the_output_says_how_the_run_departs_from_the_records(run):
    shown = run("tgb log.csv --model recency --window 20events --negatives 10 --split validation --seeds 1")
    for words in ("validation split", "redrawn", "every 20events, where TGB's examples use 200", "edgebank"):
        assert words in shown
    assert "are hidden" in shown and "also sees" in run("tgb log.csv --model recency --live --seeds 1")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tgb absent.csv --model retrofit --set dim=0", "dim cannot be"),
        ("tgb log.csv --model recency --negatives historical", "a number such as 100"),
        ("tgb log.csv --model recency --negatives 0", "at least one negative"),
        ("dyglib log.csv --model recency --negatives 5", "random, historical or inductive"),
        ("roland log.csv --model recency --negatives 5", "fixes its own negatives"),
        ("utg log.csv --model recency --live", "--live is for tgb"),
        ("utg log.csv --model recency --window 20events", "length of a snapshot"),
        ("utg log.csv --model recency --window 52w", "too few distinct times"),
        ("dyglib log.csv --model recency --window soon", "not a length"),
        ("ogb log.csv", "roland"),
    ],
)
def test_a_mistake_is_named(run, line, cause):
    assert cause in run(line, fails=True)
