"""Checkpoints: whatever fails, and whenever, what was committed stays."""

import json
import shutil
import stat
import zlib
from collections import Counter

import numpy as np
import pytest

from streamtemp import Engine, Settings
from streamtemp.errors import SettingsError, StateError
from streamtemp.models.baselines import EdgeBank
from streamtemp.store import disk
from streamtemp.store.directory import StateDirectory
from streamtemp.store.pieces import RECOVERY
from streamtemp.store.policy import CheckpointPolicy
from tests.store.failures import watched
from tests.streams import outcome, planted

SRC, DST, TIME, _ = planted()
PARTS = np.array_split(np.arange(len(TIME)), 3)


def push_part(engine, number):
    part = PARTS[number]
    engine.push(SRC[part], DST[part], TIME[part])
    engine.push(None, 1, 0)


def run(folder, until=3):
    with Engine("1d", "retrofit", state=folder) as engine:
        for number in range(engine.position or 0, until):
            push_part(engine, number)
            engine.checkpoint(number + 1)
        return outcome(engine)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return run(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="module")
def two_parts(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("state"), until=2)
    return folder


@pytest.fixture
def state(two_parts, tmp_path):
    return shutil.copytree(two_parts, tmp_path / "state")


def test_everything_is_on_the_disk_before_one_rename_commits_it(state, monkeypatch):
    monkeypatch.setattr(StateDirectory, "room", 0)
    with watched() as calls:
        synced = []
        monkeypatch.setattr(disk.os, "fsync", lambda _: synced.append(len(calls) - 1))
        run(state)
    assert calls[:-3] == [
        *[("write", suffix) for suffix in (".arrows", ".arrows", ".part", ".log", ".arrow", ".part")],
        *[("sync_folder", ""), ("rename", ".part"), ("sync_folder", "")],
    ]
    assert calls[-3] == ("remove", ".json") and sorted(set(synced)) == [0, 1, 2, 3, 4, 5, 6, 8]


def test_the_output_tables_are_on_the_disk_before_the_journal_counts_their_rows(state):
    with watched() as calls:
        run(state)
    assert calls == [("write", ".arrows"), ("write", ".arrows"), ("write", ".log")]


@pytest.mark.parametrize("pattern", ["checkpoint-*", "manifest-*"])
@pytest.mark.parametrize("generation", [0, 1])
@pytest.mark.parametrize("where", [0.005, 0.5, 0.99])
def test_a_flipped_bit_loses_nothing(state, undisturbed, pattern, generation, where, caplog):
    file = sorted(state.glob(pattern))[generation]
    content = bytearray(file.read_bytes())
    content[int(where * len(content))] ^= 1
    file.write_bytes(content)
    assert run(state) == undisturbed
    assert ("damaged" in caplog.text) == (generation == 1)


def test_even_the_first_checkpoint_has_a_spare(tmp_path):
    first = run(tmp_path, until=1)
    max(tmp_path.glob("checkpoint-*")).write_bytes(b"\0" * 100)
    assert outcome(Engine.open(tmp_path, read_only=True)) == first


def test_with_no_sound_checkpoint_it_stops_rather_than_start_empty(state):
    for file in state.glob("checkpoint-*"):
        file.write_bytes(b"")
    with pytest.raises(StateError, match="Every checkpoint"):
        run(state)


def test_a_damaged_output_file_is_reported_and_spares_the_model(state):
    (file,) = state.glob("rejects-*")
    file.write_bytes(file.read_bytes().replace(b"missing", b"mussing", 1))
    engine = Engine.open(state)
    assert engine.recommend(int(SRC[0]))
    with pytest.raises(StateError, match="damaged"):
        engine.rejects()


def test_two_generations_are_kept_and_other_files_left_alone(state):
    (state / "notes.txt").write_text("mine")
    run(state)
    for limit in (5000, 6000):  # New settings need a full checkpoint.
        with Engine.open(state, max_nodes=limit) as engine:
            engine.checkpoint()
    kinds = Counter(path.name.split("-")[0] for path in state.iterdir() if path.name != "lock")
    assert kinds == {"checkpoint": 2, "journal": 2, "manifest": 2, "metrics": 1, "rejects": 1, "notes.txt": 1}


def test_a_second_writer_is_refused_and_readers_are_not(state):
    with Engine.open(state):
        with pytest.raises(StateError, match="Another writer"):
            Engine.open(state)
        assert Engine.open(state, read_only=True).position == 2
    assert Engine.open(state).position == 2


@pytest.mark.parametrize("lost", ["manifest-*", "manifest-*2.json"])
def test_arrays_without_their_manifest_are_refused_or_reported_and_not_overwritten(state, lost, caplog):
    for file in state.glob(lost):
        file.unlink()
    before = {path: path.read_bytes() for path in state.glob("*-*")}
    if lost == "manifest-*":
        for opening in (run, Engine.open):
            with pytest.raises(StateError, match="no manifest"):
                opening(state)
    else:
        Engine.open(state).close()
        assert "manifest-00000002.json is missing" in caplog.text
    assert {path: path.read_bytes() for path in state.glob("*-*")} == before


def test_a_new_state_is_private_and_later_files_get_the_permissions_that_its_owner_chose(tmp_path):
    def modes():
        return {stat.S_IMODE(path.stat().st_mode) for path in (state, *state.glob("*-*"))}

    run(state := tmp_path / "state", until=1)
    assert modes() == {0o700, 0o600}
    for path in (state, *state.iterdir()):
        path.chmod(0o750 if path.is_dir() else 0o640)
    with Engine.open(state) as engine:
        engine.forget(int(SRC[0]))
    assert modes() == {0o750, 0o640}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"window": "2d"}, "window is 1d in the state, but 2d here"),
        ({"settings": {"alpha": 10}}, "alpha is auto in the state, but 10.0 here"),
        ({"settings": {"base.iterations": 5}}, "base.iterations is 3 in the state, but 5 here"),
        ({"model": "recency"}, "model is retrofit in the state, but recency here"),
        ({"seed": 1}, "seed is 0 in the state, but 1 here"),
        ({"undirected": True}, "undirected is False in the state, but True here"),
        ({"time_unit": "ms"}, "time_unit is s in the state, but ms here"),
    ],
)
def test_a_setting_that_would_change_results_is_refused_by_name(state, change, message):
    with pytest.raises(SettingsError, match=message):
        Engine.open(state, **change)
    assert Engine.open(state, window="24h", max_nodes=5000).position == 2


class Namesakes(Settings):
    window: str = "wide"
    seed: int = 7
    lateness: str = "none"
    max_nodes: int = 1


class Namesake(EdgeBank):
    schema = Namesakes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"window": "1h"}, "window is 1d in the state, but 1h here"),
        ({"seed": 7}, "seed is 0 in the state, but 7 here"),
        ({"lateness": "1h"}, "lateness is 0 in the state, but 1h here"),
        ({"settings": {"window": "narrow"}}, "window is wide in the state, but narrow here"),
        ({"settings": {"max_nodes": 2}}, "max_nodes is 1 in the state, but 2 here"),
    ],
)
def test_a_models_setting_and_the_engines_of_the_same_name_are_both_checked(tmp_path, change, message):
    with Engine("1d", Namesake, state=tmp_path) as engine:
        engine.checkpoint()
    with pytest.raises(SettingsError, match=message):
        Engine(**{"window": "1d"} | change, model=Namesake, state=tmp_path)


def test_a_newer_format_is_refused(state):
    file = max(state.glob("manifest-*"))
    content = json.loads(file.read_text())["content"] | {"format": 99}
    file.write_text(json.dumps({"checksum": zlib.crc32(json.dumps(content).encode()), "content": content}))
    with pytest.raises(StateError, match="format 99"):
        Engine.open(state)


def test_checkpoints_are_spaced_by_what_they_cost():
    now = [0.0]
    policy = CheckpointPolicy(lambda: now[0])
    with policy.timed():
        now[0] = 2
    now[0] = 61
    assert not policy.due() and policy.due(caught_up=True)
    now[0] = 62
    assert policy.due() and policy.due(left=5)
    assert not policy.due(left=0.9) and not policy.due(left=0)  # The last one is too near.


def test_a_writer_clears_what_killed_shards_left_and_no_folder_of_the_users(tmp_path):
    for name in ("recovery-2026-12", f"{RECOVERY}abcd1234"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
    Engine(model="recency", state=tmp_path).close()
    assert [path.parent.name for path in tmp_path.glob("*/file")] == ["recovery-2026-12"]
