"""`streamtemp follow` as a real process."""

import json
import os
import resource
import signal

import httpx
import pytest

from streamtemp import Engine
from streamtemp.store import policy
from streamtemp.store.manifest import arrays_name, generations
from tests.connectors.logs import append
from tests.service.forked import Command
from tests.service.traffic import HEADER, committed, result, traffic

NEW = ("--window", "1h", "--model", "retrofit")
LINES = list(traffic(2000))


@pytest.fixture
def log(tmp_path):
    return append(tmp_path / "log.csv", HEADER + "".join(LINES[:1000]))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def run(folder, *arguments, code=0, **more):
    with Command(folder, *arguments, **more) as command:
        assert command.wait() == code, command.err
    assert "Traceback" not in command.err
    return command


def promptly():
    policy.SHORTEST = 0


def follow(log, state, *options, rows, stop=signal.SIGTERM):
    with Command(log.parent, "follow", log, "--state", state, *options, before=promptly) as command:
        command.until(lambda: committed(state)["read"] == rows)
        assert command.stop(stop) == 0, command.err
    return command


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run(
        folder,
        "replay",
        append(folder / "log.csv", HEADER + "".join(LINES)),
        "--state",
        folder / "state",
        *NEW,
    )
    return result(folder / "state")


def test_history_and_then_live_equals_one_run(log, state, tmp_path, one_run):
    run(tmp_path, "replay", log, "--state", state, *NEW)
    append(log, "".join(LINES[1000:]))
    with Command(tmp_path, "follow", log, "--state", state, "--idle", "0.2s", before=promptly) as command:
        command.until(lambda: "Saved window 6" in command.err)
    assert result(state) == one_run


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_leaves_the_open_window_open(log, state, tmp_path, one_run, stop):
    status = json.loads(follow(log, state, *NEW, "--json", rows=1000, stop=stop).out)
    assert (status["windows"], status["events"]["pending"], committed(state)["pending"]) == (2, 280, 280)
    append(log, "".join(LINES[1000:]))
    run(tmp_path, "replay", log, "--state", state)
    assert result(state) == one_run


def never():
    policy.SHORTEST = 10**9


def test_stopping_commits_what_has_been_read(log, state, tmp_path):
    with Command(tmp_path, "follow", log, "--state", state, *NEW, "--listen", "0", before=never) as command:
        with httpx.Client(base_url=command.address(), trust_env=False) as client:
            command.until(lambda: client.get("/status").json()["events"]["read"] == 1000)
        assert not generations(state)
        assert command.stop(signal.SIGTERM) == 0
    assert committed(state)["read"] == 1000


def test_the_end_of_standard_input_is_like_the_end_of_a_replay(log, state, tmp_path, one_run):
    first = run(tmp_path, "follow", "-", "--state", state, *NEW, "--json", stdin=log)
    assert json.loads(first.out)["events"]["learned"] == committed(state)["learned"] == 1000
    run(
        tmp_path,
        "follow",
        "-",
        "--state",
        state,
        stdin=append(tmp_path / "rest", HEADER + "".join(LINES[1000:])),
    )
    assert result(state) == one_run


def test_a_killed_follow_has_committed_every_read_from_its_pipe(state, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with (
        Command(tmp_path, "follow", "-", "--state", state, *NEW, stdin=pipe, before=never) as command,
        pipe.open("w") as file,
    ):
        for rows in (100, 101, 102):
            print(
                *[HEADER, *LINES[:100]] if rows == 100 else [LINES[rows - 1]],
                sep="",
                end="",
                file=file,
                flush=True,
            )
            command.until(lambda rows=rows: committed(state)["read"] == rows)


def test_empty_standard_input_leaves_no_checkpoint(state, tmp_path):
    assert run(tmp_path, "follow", "-", "--state", state, *NEW).out.startswith("0 events")
    assert not generations(state)


def test_the_reading_options_are_inherited(log, state, tmp_path):
    run(tmp_path, "replay", log, "--state", state, *NEW, "--where", "src!=n30", "--src", "src")
    append(log, "".join(LINES[1000:]))
    follow(log, state, rows=2000)
    assert committed(state)["skipped"] == sum(line.startswith("n30,") for line in LINES) > 0


@pytest.mark.parametrize(("options", "bipartite"), [((), True), (("--no-bipartite",), False)])
def test_columns_of_two_kinds_make_a_new_state_bipartite_even_if_the_log_comes_later(
    state, tmp_path, options, bipartite
):
    log = tmp_path / "later.csv"
    with Command(tmp_path, "follow", log, "--state", state, *NEW, *options, before=promptly) as command:
        command.until(lambda: "Waiting for" in command.err)
        append(log, "user,item,time\nann,ann,1\nbob,ann,2\n")
        command.until(lambda: committed(state)["read"] == 2)
    assert committed(state)["skipped"] == (0 if bipartite else 1)
    assert ("Using --bipartite" in command.err) == bipartite


@pytest.mark.parametrize(
    ("made", "options", "message"),
    [
        (None, (), "give a window"),
        (None, (*NEW, "--idle", "soon"), "'soon' is not a length"),
        (None, (*NEW, "--idle", "0"), "--idle never"),
        (None, (*NEW, "--listen", "http://x"), "--listen takes"),
        (("--snapshots", "3", "--model", "recency"), (), "cannot take further events"),
        (NEW, ("--window", "2h"), "window is 1h in the state, but 2h here"),
        (NEW, ("--where", "src!=n1"), "--where was not set"),
    ],
)
def test_a_mistaken_command_is_refused_and_changes_nothing(log, state, tmp_path, made, options, message):
    if made:
        run(tmp_path, "replay", log, "--state", state, *made)
    before = generations(state)
    assert message in run(tmp_path, "follow", log, "--state", state, *options, code=1).err
    assert generations(state) == before


@pytest.mark.parametrize("options", [("--where", "colour=red"), ("--set", "alfa=1")])
def test_a_follow_that_fails_at_its_start_leaves_no_folder(log, tmp_path, options):
    run(tmp_path, "follow", log, "--state", tmp_path / "new" / "state", *NEW, *options, code=1)
    assert not (tmp_path / "new").exists()


def test_an_embedded_engines_position_is_not_overwritten(log, state, tmp_path):
    with Engine("1h", "recency", state=state) as engine:
        engine.checkpoint(41)
    assert "its own position" in run(tmp_path, "follow", log, "--state", state, code=1).err


def test_a_second_follower_is_refused(log, state, tmp_path):
    with Command(tmp_path, "follow", log, "--state", state, *NEW, before=promptly) as first:
        first.until(lambda: generations(state))
        assert "Another writer" in run(tmp_path, "follow", log, "--state", state, code=1).err


def with_no_room():
    """The kernel refuses to let any file grow past 4 KB, as it would on a full disk."""
    promptly()
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


def test_a_full_disk_gives_a_clear_message_and_loses_nothing(log, state, tmp_path, one_run):
    follow(log, state, *NEW, rows=1000)
    files = set(state.iterdir())
    append(log, "".join(LINES[1000:]))
    message = run(tmp_path, "follow", log, "--state", state, before=with_no_room, code=1).err
    assert "could not be written" in message
    assert "The last one is intact" in message
    assert set(state.iterdir()) == files
    run(tmp_path, "replay", log, "--state", state)
    assert result(state) == one_run


def test_a_damaged_checkpoint_is_reported_and_the_log_read_again(log, state, tmp_path, one_run):
    follow(log, state, *NEW, rows=1000)
    append(log, "".join(LINES[1000:]))
    follow(log, state, rows=2000)
    (state / arrays_name(generations(state)[0])).write_bytes(bytes(1000))
    with Command(tmp_path, "follow", log, "--state", state, "--idle", "0.2s", before=promptly) as command:
        command.until(lambda: "Saved window 6" in command.err)
    assert "is damaged" in command.err
    assert result(state) == one_run
