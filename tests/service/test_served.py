import shutil

import pytest

from streamtemp import Engine
from streamtemp.service.served import Mirror


def write(state, *destinations):
    with Engine("1d", "recency", state=state) as engine:
        engine.push(["ann"] * len(destinations), destinations, range(len(destinations)))
        engine.flush()
        engine.checkpoint()


@pytest.fixture
def state(tmp_path):
    write(tmp_path / "state", "bob")
    return tmp_path / "state"


def test_a_mirror_loads_each_checkpoint_once(state):
    mirror = Mirror(state)
    first = mirror.engine
    mirror.refresh()
    assert mirror.engine is first
    write(state, "cy")
    mirror.refresh()
    assert (first.knows("cy"), mirror.engine.knows("cy")) == (False, True)


def test_a_mirror_outlasts_its_directory_and_takes_up_the_one_made_in_its_place(state, caplog):
    mirror = Mirror(state)
    shutil.rmtree(state)
    mirror.refresh()
    mirror.refresh()
    assert mirror.engine.recommend("ann")[0][0] == "bob"
    assert caplog.text.count("Still answering") == 1
    write(state, "dee")
    mirror.refresh()
    assert mirror.engine.recommend("ann")[0][0] == "dee"
