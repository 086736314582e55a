"""`streamtemp serve` and `follow --listen` as real processes."""

import re
import signal
import sys
from pathlib import Path

import httpx

from tests.connectors.logs import append
from tests.service.forked import Command
from tests.service.traffic import HEADER, traffic

TOKEN = "open-sesame-0123456789"


def test_serve_picks_up_what_follow_commits_and_gives_the_same_answers(tmp_path):
    lines, state = list(traffic(2000)), tmp_path / "state"
    log, token = (
        append(tmp_path / "log.csv", HEADER + "".join(lines[:1000])),
        append(tmp_path / "token", TOKEN),
    )
    http = "--state", state, "--listen", "0", "--token-file", token
    with (
        Command(tmp_path, "follow", log, "--window", "1h", "--model", "retrofit", *http) as follow,
        httpx.Client(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=120) as client,
    ):
        follow.until(lambda: "Saved" in follow.err)
        with Command(tmp_path, "serve", *http) as serve:
            live, mirror = follow.address(), serve.address()
            assert client.get(f"{mirror}/status").json()["events"]["read"] == 1000
            append(log, "".join(lines[1000:]))
            serve.until(lambda: client.get(f"{mirror}/status").json()["events"]["read"] == 2000)

            answers = [client.get(f"{address}/recommend?node=n50").json() for address in (live, mirror)]
            assert answers[0] == answers[1] != []
            metrics = client.get(f"{live}/metrics").text
            for line in (
                "caught_up 1.0",
                "messages_lost_total 0.0",
                "checkpoint_age_seconds ",
                "window_score{",
            ):
                assert f"\nstreamtemp_{line}" in metrics
            assert client.get(f"{mirror}/status", headers={"Authorization": ""}).status_code == 401
            assert (serve.stop(signal.SIGTERM), follow.stop(signal.SIGTERM)) == (0, 0)
    written = follow.err + serve.err + "".join(path.read_text("latin-1") for path in state.iterdir())
    assert TOKEN not in written


def test_the_systemd_units_command_runs(tmp_path):
    unit = (Path(__file__).parents[2] / "examples" / "streamtemp.service").read_text().replace("\\\n", " ")
    line = re.search(r"^ExecStart=\S+ (.*)", unit, re.MULTILINE)[1].replace(":8080", ":0")
    arguments = [re.sub("^(/var/log/app|%S|%d)", str(tmp_path), word) for word in line.split()]
    append(tmp_path / "events.csv", HEADER + "".join(traffic(400)))
    append(tmp_path / "token", TOKEN)
    with Command(tmp_path, *arguments, "--model", "recency") as follow:
        follow.until(lambda: "Saved window 1" in follow.err)
        assert httpx.get(f"{follow.address()}/status", trust_env=False).status_code == 401
        assert follow.stop(signal.SIGTERM) == 0


def test_serve_needs_a_checkpoint(tmp_path):
    with Command(tmp_path, "serve", "--state", tmp_path / "nothing", "--listen", "0") as serve:
        assert serve.wait() == 1
    assert "There is no checkpoint" in serve.err
    assert not (tmp_path / "nothing").exists()


def without_the_extra():
    sys.modules["uvicorn"] = None


def test_a_missing_extra_is_named(tmp_path):
    options = "--state", tmp_path / "state", "--window", "1h", "--model", "recency", "--listen", "0"
    with Command(tmp_path, "follow", "-", *options, before=without_the_extra) as follow:
        assert follow.wait() == 1
    assert "[serve]" in follow.err
