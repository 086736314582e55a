"""`report` and `compare`, as they are typed."""

import json

import pytest

from streamtemp import Engine
from streamtemp.cli import main
from streamtemp.sample import drifting_communities, write_log


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_log(tmp_path / "log.csv", drifting_communities(nodes=60, events=800, days=8))

    def run(command, code=0):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        assert stop.value.code == code
        return capsys.readouterr()[1 if code else 0]

    return run


def test_the_same_state_gives_the_same_report(run, tmp_path):
    run("replay log.csv --window 1d --model retrofit --state run")
    run("report --state run")
    run("report --state run -o again.html")
    assert "Nodes over time" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "report.html").read_bytes() == (tmp_path / "again.html").read_bytes()


def test_a_forgotten_node_is_not_in_the_next_report(run, tmp_path):
    (tmp_path / "log.csv").write_text("src,dst,time\nmallory,b,0\nb,c,0\nc,mallory,1\nb,c,2\n")
    run("replay log.csv --window 1 --model retrofit --state run")
    run("report --state run -o before.html")
    run("forget mallory --state run")
    run("report --state run -o after.html")
    assert ["mallory" in (tmp_path / f"{name}.html").read_text() for name in ("before", "after")] == [
        True,
        False,
    ]


def test_a_state_with_no_closed_window_is_refused(run, tmp_path):
    with Engine("1d", "recency", state=tmp_path / "run") as engine:
        engine.checkpoint()
    assert "No window has closed" in run("report --state run", code=1)


def test_a_model_scores_in_a_comparison_as_it_does_alone(run, tmp_path):
    models = "--models static,retrofit --set dim=8 --set retrofit.dim=16 --set sweeps=1"
    together = json.loads(run(f"compare log.csv --window 1d {models} --json -o page.html"))
    for model, settings in (("static", "--set dim=8"), ("retrofit", "--set dim=16 --set sweeps=1")):
        alone = json.loads(run(f"replay log.csv --window 1d --model {model} {settings} --json"))
        assert together["metrics"][model] == alone["metrics"][model]
        assert min(together["costs"][model].values()) > 0
    assert "Accuracy" in (tmp_path / "page.html").read_text()


def test_a_comparison_prints_a_row_for_each_model_and_the_lead(run):
    lines = run("compare log.csv --window 1d --models recency,retrofit").splitlines()
    assert [line.split()[0] for line in lines[3:8]] == ["Served:", "model", "recency", "retrofit", "live"]
    names = [line.split()[0] for line in lines[9:15]]
    assert names == ["Sampled", "model", "recency", "retrofit", "edgebank", "popularity"]
    assert lines[11].count("±") == 4
    assert "(baseline)" in lines[11] and "(baseline)" not in lines[12]
    assert "retrofit" in "".join(lines).partition("Sampled MRR")[2]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("report --state run -o log.csv", "must end in .html"),
        ("report --state run -o absent/page.html", "no folder absent"),
        ("report --state run", "no checkpoint"),
        ("compare log.csv --models ,", "takes names"),
        ("compare log.csv --models retrofit,oracle", "no model 'oracle'"),
        ("compare log.csv --models recency --set dim=8", "has the setting 'dim'"),
    ],
)
def test_a_mistake_is_named(run, command, cause):
    assert cause in run(command, code=1)
