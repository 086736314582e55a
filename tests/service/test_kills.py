"""A short version of `benchmarks/crashes.py`."""

import shutil

import pytest

from tests.service.kills import killed_and_calm


@pytest.mark.skipif(not shutil.which("logrotate"), reason="logrotate is not installed")
def test_random_kills_under_logrotate_equal_one_undisturbed_run(tmp_path):
    killed, calm, messages = killed_and_calm(tmp_path, kills=40, model="retrofit")
    assert killed == calm and "damaged" not in messages and "Gap" not in messages
    assert all(calm["status"]["events"].values()) and calm["status"]["dropped_nodes"]
    assert len(list((tmp_path / "logs").iterdir())) > 3
    assert len(list((tmp_path / "state").glob("checkpoint-*"))) <= 3
