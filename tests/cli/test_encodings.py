import io
import json
import sys

import pytest

from streamtemp.cli import main

ITEMS = ["緑茶", "żurek", "crème"]


@pytest.fixture(params=["cp1252", "ascii"])
def run(request, monkeypatch, tmp_path):
    """Runs a command whose output is not UTF-8, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    rows = [f"u{n % 4},{ITEMS[n % 3]},2024-03-0{1 + n // 6}\n" for n in range(24)]
    (tmp_path / "orders.csv").write_text("user,item,date\n" + "".join(rows), encoding="utf-8")

    def run(command):
        monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), request.param))
        with pytest.raises(SystemExit) as stopped:
            main(command.split())
        assert not stopped.value.code
        stdout.seek(0)
        return stdout.read()

    run("replay orders.csv --window 1d --model recency --state run")
    return run


def test_an_id_that_the_output_cannot_encode_is_escaped_and_its_column_stays_aligned(run):
    table = run("recommend u1 --state run")
    assert "\\u7dd1\\u8336" in table and "\\u017curek" in table
    assert len({line.index(".") for line in table.splitlines() if "." in line}) == 1


def test_json_keeps_every_id_exact(run):
    printed = json.dumps(json.loads(run("recommend u1 --state run --json")), ensure_ascii=False)
    assert all(item in printed for item in ITEMS)


@pytest.mark.parametrize(
    "command", ["inspect orders.csv", "compare orders.csv --window 1d --models recency", "evaluate --help"]
)
def test_other_commands_print_too(run, command):
    assert len(run(command).splitlines()) > 3
