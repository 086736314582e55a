"""Each folder named format-N holds states that were written in that format, with what they then answered."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from streamtemp import Engine
from streamtemp.models.contacts.contact_lists import AGE, EVER


def saved(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / name, tmp_path / "state")
    return Engine.open(folder), json.loads((folder / "expected.json").read_text())


@pytest.mark.parametrize("name", ["format-1/retrofit", "format-2/blend", "format-3/blend"])
def test_a_saved_state_answers_as_it_did_and_goes_on(tmp_path, name):
    engine, expected = saved(name, tmp_path)
    with engine:
        assert engine.position == expected["position"] and engine.status()["events"] == expected["events"]
        assert dict(engine.recommend("n1")) == pytest.approx(dict(expected["recommended"]), abs=1e-4)
        assert [report.window for report in engine.flush()] == [expected["windows"] + 1]


def test_format_3_keeps_its_catalog_blocklist_aliases_and_retractions(tmp_path):
    engine, expected = saved("format-3/blend", tmp_path)
    with engine:
        assert engine.catalog.table().num_rows == 20 and engine.catalog.blocked() == ["n5"]
        assert engine.recommend("alias") == engine.recommend("n1")
        assert expected["retracted"] in dict(engine.recommend("n1", 20, exclude_seen=True))
        np.testing.assert_allclose(engine.vectors("n1", query=True), expected["query"], rtol=1e-3, atol=1e-4)


def test_blend_of_format_1_keeps_its_contacts_and_gains_their_ages(tmp_path):
    engine, expected = saved("format-1/blend", tmp_path)
    with engine:
        assert engine.position == expected["position"] and engine.status()["events"] == expected["events"]
        network, rows = engine._learner.network, engine._learner.network.nodes.known()
        offsets, contacts, counts = engine._learner.model._contacts.of(rows)
        sent = counts[:, EVER] > 1e-6
        last = network.seen.last_contact(rows.repeat(np.diff(offsets))[sent], contacts[sent])
        assert sent.sum() == network.seen.count
        assert np.median(np.abs(counts[sent, AGE] - (network.now - last) / 1e6)) < 60
        assert engine.recommend("n1")[0][0] == expected["recommended"][0][0]
        assert [report.window for report in engine.flush()] == [expected["windows"] + 1]
        engine.checkpoint()
    assert Engine.open(tmp_path / "state", read_only=True).recommend("n1") == engine.recommend("n1")


def test_a_state_that_was_pushed_text_ids_keeps_their_spelling(tmp_path):
    engine, _ = saved("format-2/blend", tmp_path)
    with engine:
        engine.push("14.0", "n1", 1_704_240_000)
        engine.flush()
        assert "14.0" in engine.nodes() and engine.knows("14.0")


def test_the_metrics_of_format_2_gain_the_served_scores(tmp_path):
    engine, expected = saved("format-2/blend", tmp_path)
    with engine:
        before = engine.metrics()
        engine.push(np.char.add("n", np.arange(5000).astype(str)), "n1", 1_704_240_000 + 86_400 * 9)
        engine.flush()
        engine.checkpoint()
    after = Engine.open(tmp_path / "state", read_only=True).metrics()
    assert len(before) == 4 * expected["windows"] and after[: len(before)] == before
    assert before["served_links"].null_count == len(before) and after["served_links"][-4].as_py() > 0
