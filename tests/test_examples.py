import logging
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from streamtemp import Engine
from streamtemp.sample import drifting_communities, write_log

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(capsys, monkeypatch):
    def example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return example


def test_the_online_recommender_learns_and_resumes(run, tmp_path):
    first, second = (run("online_recommender.py", tmp_path) for _ in range(2))
    assert int(re.search(r"day 20: (\d+)%", first)[1]) > 30
    assert "day" not in second and second.count("new for customer 7") == 3 and first.endswith(second)


def test_a_vector_store_that_takes_a_delta_gives_the_engines_own_answers(run, tmp_path):
    printed = run("vector_store.py", tmp_path)
    delta, items = map(int, re.findall(r"loaded (\d+) of (\d+)", printed)[1])
    lists = re.findall(r"\[.*\]", printed)
    assert delta < items / 3 and len(lists) == 4 and lists[::2] == lists[1::2]


def test_the_river_classifier_runs_in_progressive_validation(run):
    assert float(re.search(r"ROCAUC: ([\d.]+)%", run("river_pipeline.py"))[1]) > 70


def test_the_custom_model_beats_chance(run):
    assert float(re.search(r"Reply: AUC ([\d.]+)", run("custom_model.py"))[1]) > 0.55


def test_the_custom_model_runs_from_the_command_line(tmp_path, monkeypatch):
    write_log(tmp_path / "log.csv", drifting_communities(events=2000, days=5))
    command = ["replay", tmp_path / "log.csv", "--model", "custom_model:Reply", "--set", "fade=0.9"]
    subprocess.run(
        [sys.executable, "-m", "streamtemp", *command, "--state", tmp_path], cwd=ROOT / "examples", check=True
    )
    monkeypatch.syspath_prepend(ROOT / "examples")
    assert len(Engine.open(tmp_path, read_only=True, settings={"fade": 0.9}).recommend("1")) == 10


def test_the_sample_command_refuses_a_bad_name_without_a_traceback(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-m", "streamtemp.sample", tmp_path / "log.txt"], capture_output=True, text=True
    )
    assert ended.returncode == 2 and ".csv" in ended.stderr and "Traceback" not in ended.stderr


def test_the_readmes_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1], {})
    assert "jam" in capsys.readouterr().out


def test_the_docker_images_last_step_runs(monkeypatch, capsys):
    module = re.search(r"RUN python -m streamtemp\.(\w+)", (ROOT / "Dockerfile").read_text())[1]
    monkeypatch.setattr(sys, "argv", [module, "recency"])
    monkeypatch.setattr(logging, "disable", lambda level: None)
    runpy.run_path(str(ROOT / "streamtemp" / f"{module}.py"), run_name="__main__")
    assert "are compiled" in capsys.readouterr().out
