import shutil

import pytest

from streamtemp import Engine
from streamtemp.service.replica import Replica


def write(state, *destinations):
    with Engine("1d", "recency", state=state) as engine:
        engine.push(["ann"] * len(destinations), destinations, range(len(destinations)))
        engine.flush()
        engine.checkpoint()


@pytest.fixture
def state(tmp_path):
    write(tmp_path / "state", "bob")
    return tmp_path / "state"


def test_a_replica_follows_the_journal_and_reloads_only_after_a_full_checkpoint(state):
    replica = Replica(state)
    first = replica.engine
    replica.refresh()
    assert replica.engine is first
    write(state, "cy")
    replica.refresh()
    assert replica.engine is first and first.knows("cy")
    with Engine.open(state) as engine:
        engine.forget("cy")
    replica.refresh()
    assert (first.knows("cy"), replica.engine.knows("cy")) == (True, False)


def test_a_replica_outlasts_its_directory_and_takes_up_the_one_made_in_its_place(state, caplog):
    replica = Replica(state)
    shutil.rmtree(state)
    replica.refresh()
    replica.refresh()
    assert replica.engine.recommend("ann")[0][0] == "bob"
    assert caplog.text.count("Still answering") == 1
    write(state, "dee")
    replica.refresh()
    assert replica.engine.recommend("ann")[0][0] == "dee"
