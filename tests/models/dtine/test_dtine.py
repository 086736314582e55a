"""DTINE on a stream. The checks that it shares with every model are in test_contract.py."""

import sys

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.overrides import TorchFunctionMode

from streamtemp import Engine
from streamtemp.errors import MissingExtraError, SettingsError
from streamtemp.graph.network import Network
from streamtemp.ingest.events import EventBatch
from streamtemp.models.baselines import Popularity
from streamtemp.models.dtine import DTINE, DTINESettings, dtine, trainer
from streamtemp.models.dtine.device_history import DeviceHistory
from streamtemp.models.dtine.history import History
from streamtemp.models.dtine.recent_pairs import RecentPairs
from streamtemp.windows.windower import Window
from tests.streams import learned, outcome, planted, separation

SRC, DST, TIME, _ = planted()
SMALL = {"dim": 16, "base.length": 20}
WINDOWS = [(SRC[day], DST[day]) for day in np.array_split(np.arange(len(TIME)), 8)]


def snapshots(network, windows):
    for src, dst in windows:
        window = Window(0, 0, 1, 1, EventBatch(pa.array(src), pa.array(dst), np.zeros(len(src), np.int64)))
        snapshot = network.open(window, *network.find(window))
        yield snapshot
        network.absorb(snapshot)


def trained(windows=WINDOWS, kind=DTINE, **settings):
    model = kind(Network(), DTINESettings.parse(SMALL | settings))
    for snapshot in snapshots(model.network, windows):
        model.learn(snapshot)
    return model


def weights(model):
    return np.concatenate([array.ravel() for array in model.state()["encoder"]["weights"].values()])


def test_contacts_are_counted_over_the_last_snapshots_before_this_one():
    windows = [([0], [2]), ([0, 0], [1, 2]), ([1], [0]), ([0, 0, 0], [1, 2, 3])]
    network, contacts = Network(), RecentPairs(2)
    past = [contacts.add(snapshot) for snapshot in snapshots(network, windows)][-1]
    places = (
        network.nodes.find(pa.array([1, 2, 3]), 0) - 1
    )  # Node 0 has the first row, and so the first edges.
    assert past.share[places].tolist() == [1, 0.5, 0]
    assert past.new[places].tolist() == [False, True, True]


def test_a_dropped_row_passes_no_contacts_to_its_next_owner():
    contacts, snapshot = RecentPairs(2), next(snapshots(Network(), [([0, 0], [1, 2])]))
    contacts.add(snapshot)
    contacts.drop(np.array([False, True, False]))
    assert contacts.add(snapshot).share.tolist() == [0, 1, 0, 1]


def test_history_holds_the_last_steps_in_order_and_moves_with_the_base():
    network = Network()
    history, rows = History(Popularity(network), 3, 1), np.array([0, 1])
    for step in range(1, 6):
        history.append(rows if step == 2 else rows[:1], np.float32([[2 * step]]), anchor=0.5)
    history.base.write(rows, np.float32([[10], [20]]))
    features, lengths = DeviceHistory(history, torch.device("cpu")).sequences(torch.tensor(rows), 3)
    assert lengths.tolist() == [3, 1]
    assert features[0].ravel().tolist() == [13, 14, 15] and features[1, 0] == 22
    assert history.latest(rows).ravel().tolist() == [15, 22]


@pytest.mark.parametrize(("steps", "batch", "taken"), [(3, 4, 3), (3, 500, 1), (0, 4, 0)])
def test_a_window_takes_a_bounded_number_of_steps(steps, batch, taken):
    model = trained(WINDOWS[:1] * 5, steps=steps, batch=batch)
    assert model.state()["encoder"]["steps"] == 4 * taken  # The first window has no past to predict it from.


def test_without_train_the_vectors_move_and_the_weights_stay():
    model = trained(WINDOWS[:3], refit="never")
    before, vectors = weights(model), model.embedding.values.copy()
    for snapshot in snapshots(model.network, WINDOWS[3:4]):
        model.learn(snapshot, train=False)
    assert (weights(model) == before).all()
    assert (model.embedding.values[: len(vectors)] != vectors).any()


def test_training_brings_together_what_the_features_keep_apart():
    """The features stay those of a ring, and every later link joins opposite nodes."""
    nodes = np.arange(16)
    windows = [(nodes, (nodes + 1) % 16)] + [(nodes, (nodes + 8) % 16)] * 40

    def lead_of_opposites(**settings):
        model = trained(windows, refit="never", eta=0, walk=1, **settings)
        rows = model.network.nodes.find(pa.array(nodes), 0)
        return np.mean(model.score(rows, np.roll(rows, 8)) - model.score(rows, np.roll(rows, 2)))

    assert lead_of_opposites(steps=0) < 0 < lead_of_opposites(batch=4, rate=0.02)


def test_weight_decay_shrinks_the_weights():
    free, decayed = (np.square(weights(trained(rate=0.05, weight_decay=nu))).sum() for nu in (0, 1000))
    assert decayed < 0.6 * free


def test_an_absent_node_is_encoded_anew_as_the_weights_move():
    model = trained([([0, 1, 8], [1, 2, 9])], refit="never")
    absent = model.network.nodes.find(pa.array([9]), 0)
    vector, features = model.vectors(absent), model.history.latest(absent)
    for snapshot in snapshots(model.network, [([0, 1], [1, 2])]):
        model.learn(snapshot)
    assert (model.history.latest(absent) == features).all()
    assert (model.vectors(absent) != vector).any()


def test_without_the_temporal_part_the_features_are_the_vectors_and_torch_is_not_needed(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"\[torch\]"):
        Engine("1d", "dtine")
    model = trained(temporal=False)
    rows = model.network.pool
    np.testing.assert_array_equal(model.vectors(rows), model.history.latest(rows))


def test_a_subclass_can_replace_the_edge_strength():
    class Strongest(DTINE):
        def strength(self, edges):
            return 1e6 * edges.influence

    model = trained([([0, 0, 0], [1, 1, 2])], Strongest, temporal=False, beta0=1, eta=1, anchor=0)
    centre, often = model.network.nodes.find(pa.array([0, 1]), 0)[:, None]
    np.testing.assert_allclose(model.vectors(centre), model.history.base.read(often), atol=1e-6)


@pytest.mark.parametrize("base", ["spectral", "line", "tsvd"])
def test_other_bases_serve_too(base):
    engine = learned(SRC, DST, TIME, "dtine", settings={"base": base, "dim": 8})
    assert engine.status()["metrics"]["dtine"]["auc"] > 0.6


@pytest.mark.parametrize("settings", [{"objective": "published"}, {"temporal": False}, {"history": 2}])
def test_restarts_change_nothing_under_other_settings(settings, tmp_path):
    for part in np.array_split(np.arange(len(TIME)), 3):
        with Engine("1d", "dtine", settings=SMALL | settings, state=tmp_path) as engine:
            engine.push(SRC[part], DST[part], TIME[part])
            engine.checkpoint()
    with Engine.open(tmp_path) as engine:
        engine.flush()
        assert outcome(engine) == outcome(learned(SRC, DST, TIME, "dtine", settings=SMALL | settings))


def test_it_neither_changes_nor_heeds_the_global_state_of_torch():
    random, threads = torch.get_rng_state(), torch.get_num_threads()
    expected = trained().embedding.values
    torch.set_num_threads(3)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            np.testing.assert_array_equal(trained().embedding.values, expected)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), random)


def test_the_device_is_no_part_of_the_saved_settings():
    assert DTINESettings(device="cuda").flat() == DTINESettings().flat()


@pytest.mark.parametrize(("device", "message"), [("cuda:99", "Use --device cpu"), ("gpu", "cannot be 'gpu'")])
def test_a_device_that_is_not_there_is_refused(device, message):
    with pytest.raises(SettingsError, match=message):
        Engine("1d", "dtine", settings={"device": device})


@pytest.mark.parametrize("own_strength", [False, True])
@pytest.mark.parametrize("objective", ["forecast", "published"])
def test_a_copy_of_the_history_keeps_up_with_growth_refits_and_forgetting(
    objective, own_strength, monkeypatch
):
    """The samples are so large that they hold everyone, so the device's must be the host's."""

    class Copied(DeviceHistory):
        def __init__(self, history, device):
            super().__init__(history, device)
            self.is_copy = True

    class Overridden(DTINE):
        def strength(self, edges):
            return super().strength(edges)

    def run():
        settings = {"dim": 8, "base": "spectral", "history": 3, "refit": 1, "one_hop": 200, "two_hop": 400}
        engine = Engine(
            "1", Overridden if own_strength else DTINE, settings=settings | {"objective": objective}
        )
        for step, (src, dst) in enumerate(WINDOWS):
            engine.push(src[: 10 * 2**step], dst[: 10 * 2**step], step)
            engine.advance(step + 1)
            if step == 5:
                assert engine.forget(int(src[0]))
        return engine.vectors(engine.nodes()), engine._learner.model.history.offsets.values

    expected = run()
    monkeypatch.setattr(trainer, "DeviceHistory", Copied)
    for own, other in zip(run(), expected, strict=True):
        np.testing.assert_allclose(own, other, atol=1e-3)


def test_quick_refits_forecast_as_well_as_full_ones(monkeypatch):
    monkeypatch.setattr(dtine, "_FEW_NODES", 0)
    full, quick = (
        learned(
            SRC, DST, TIME, "dtine", settings={"dim": 16, "temporal": False, "quick_refits": own}
        ).status()
        for own in (False, True)
    )
    assert quick != full and quick["metrics"]["dtine"]["auc"] > full["metrics"]["dtine"]["auc"] - 0.01


@pytest.mark.parametrize(("refit", "most"), [("never", 8), (0, 8 + 4 + 2 * 10)])
def test_on_another_device_a_window_makes_a_few_copies_however_many_steps_it_takes(monkeypatch, refit, most):
    """A tensor on `meta` has no values, so anything that would wait for one fails.

    A refit adds four copies, and two for each of its ten rounds of walks.
    """
    copies = []

    class Traffic(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            given = [*arguments, *(keywords or {}).values()]
            given += [item for items in given if isinstance(items, list | tuple) for item in items]
            devices = {item.device.type for item in given if torch.is_tensor(item) and item.ndim}
            if function in (torch.Tensor.cpu, torch.Tensor.to, torch.Tensor.copy_):
                copies.append(function)
            else:
                assert len(devices) < 2, function
            if function is torch.Tensor.cpu:
                return torch.ones(arguments[0].shape)
            return function(*arguments, **keywords or {})

    monkeypatch.setattr(trainer, "_available", lambda name: torch.device("meta"))
    model = trained(WINDOWS[:0], steps=8, batch=4, history=2, refit=refit)
    with Traffic():
        for snapshot in snapshots(model.network, WINDOWS[:1] * 2):
            copies.clear()
            model.learn(snapshot)
        assert len(copies) == most
        assert model.state()["encoder"]["steps"] == 8


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    src, dst = np.random.default_rng(0).integers(20_000, size=(2, 40_000))

    def vectors(threads):
        monkeypatch.setenv("STREAMTEMP_THREADS", threads)
        return trained(
            [(src, dst + (src == dst))] * 2, refit="never", steps=2, **{"base.length": 2}
        ).embedding.values

    np.testing.assert_array_equal(vectors("1"), vectors("3"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu():
    cpu, gpu = (
        learned(SRC, DST, TIME, "dtine", settings=SMALL | {"device": device}).status()["metrics"]["dtine"][
            "auc"
        ]
        for device in ("cpu", "cuda")
    )
    assert gpu == pytest.approx(cpu, abs=0.02)


def test_it_stays_finite_and_uncollapsed_over_500_windows():
    src, dst, time, community = planted(days=500, events=50_000, communities=8)
    engine = learned(src, dst, time, "dtine", settings=SMALL)
    vectors = engine.vectors(list(range(len(community))))
    assert engine.status()["windows"] == 500 and np.isfinite(vectors).all()
    assert engine.status()["effective_rank"] > 4
    assert separation(vectors, community) > 0.8
