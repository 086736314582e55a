"""The way of a window: score it, admit its new nodes, learn it, report."""

import logging
import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from streamtemp.cluster.sharded_network import ShardedNetwork
from streamtemp.cluster.shards import Shards
from streamtemp.engine.config import Config
from streamtemp.engine.correcting_observer import CorrectingObserver
from streamtemp.engine.costs import Metered
from streamtemp.engine.eligibility import Eligibility
from streamtemp.engine.listing import Listing
from streamtemp.engine.memory import MemoryBudget, most_open_events
from streamtemp.engine.reports import OutputRows, WindowReport
from streamtemp.engine.settling import settle
from streamtemp.engine.trajectories import Trajectories
from streamtemp.engine.watch import Watch
from streamtemp.evaluation.health import HealthCheck
from streamtemp.evaluation.metrics import Metrics, Scoreboard
from streamtemp.evaluation.prequential import score_window
from streamtemp.evaluation.served import ServedScores
from streamtemp.graph.catalog import Catalog
from streamtemp.graph.network import Network
from streamtemp.ingest.times import from_micros
from streamtemp.models.model import Apply, Model
from streamtemp.models.registry import BASELINES
from streamtemp.numeric.arrays import State
from streamtemp.numeric.jit import Array
from streamtemp.numeric.threads import is_worth_threads, serial_blas, side_by_side
from streamtemp.windows.buffer import EventBuffer
from streamtemp.windows.snapshot import Snapshot
from streamtemp.windows.windower import Window

_log = logging.getLogger(__name__)


class Learner:
    """All of an engine's state. One thread changes it, and holds `lock` only while readers could notice."""

    def __init__(
        self, config: Config, classes: Mapping[str, type[Model]], shards: Shards | None = None
    ) -> None:
        self.config, self.shards = config, shards
        self.lock = threading.RLock()
        self.output_rows = OutputRows()
        self.buffer = EventBuffer(config.rule(), config.time_unit, config.bipartite, self.output_rows.rejects)
        self._classes = classes
        self.buffer.windower.most_open = most_open_events(config)
        self.reset_learned()

    def reset_learned(self) -> None:
        """Make a new network and new models, which know nothing. The buffer and the output rows stay."""
        config, classes, shards = self.config, self._classes, self.shards
        kind = config.bipartite, config.undirected, config.seed
        self.network = ShardedNetwork(*kind, shards) if shards else Network(*kind)
        self.observer = CorrectingObserver(self.network, self.buffer)
        self.listing = Listing(self.network, self.buffer.corrections)
        self.models = config.models(self.network, classes)
        self.model = self.models[config.model]
        self.fallback = self.models["popularity"]  # Answers for nodes that the model does not know.
        self.eligibility = Eligibility(
            self.network, self.observer, self.listing, self.buffer.validator, self.fallback
        )
        self.metered = {name: Metered(model) for name, model in self.models.items()}
        self.history = Trajectories(self.network, self.model)
        self.watch = Watch(self.network, self.buffer, config)
        self.memory = MemoryBudget(self.network, self.models, self.watch.row_bytes)
        judged = {
            name: model for name, model in self.models.items() if model is self.model or name not in BASELINES
        }
        self.served = ServedScores(self.network, judged, self.fallback)
        self.scoreboard = Scoreboard(list(self.models))
        self.totals = {"edges": 0, "unknown": 0, "dropped_nodes": 0, "dropped_pairs": 0, "drifts": 0}
        self.health: dict[str, float | None] = {"effective_rank": None, "moved": None}
        self.sealed = False  # A log that was cut into snapshots has been read to its end.
        self.settled: int | None = None  # At the end of a replay: the windows that were closed before it.
        if shards:
            shards.begin()

    def learn(self, closed: Window) -> WindowReport | None:
        """Learn the earliest closed window. There is no report if retractions have left nothing of it."""
        with serial_blas():
            window = settle(self, closed)
            if not len(window.events):
                with self.lock:
                    self.buffer.done(0, closed)
                    self.observer.resume()
                return None
            network, late = self.network, window.late
            known_src, known_dst = network.find(window)
            unknown = int(np.count_nonzero((known_src | known_dst) < 0))
            # Copying the tables would keep queries waiting. Many events may share a newcomer, hence the cap.
            network.nodes.reserve(min(2 * unknown, network.nodes.size))
            snapshot, edges = self._admit(window, known_src, known_dst)
            health = HealthCheck(self.model, snapshot)
            new = int(np.count_nonzero(snapshot.new))
            scoring = partial(self._score, known_src[late:], known_dst[late:], window.start)
            metrics, changes, counting = self._prepare(snapshot, scoring)
            with self.lock:
                for apply in changes:
                    apply()
                surprises = self.watch.learn(window.events, snapshot.src, snapshot.dst)
                self._side_by_side([*counting, partial(network.absorb, snapshot)], len(snapshot.src))
                if network.catalog.absorb(snapshot):
                    self.catalog_changed()
                self.history.record(snapshot)
                self.buffer.done(len(snapshot.src), closed)
                start, end = (
                    from_micros(time, self.buffer.validator.own_unit) for time in (window.start, window.end)
                )
                figures = health.figures()
                counts = len(snapshot.src), edges, late, unknown, new, self._keep_to_budget()
                report = WindowReport(
                    snapshot.number, start, end, *counts, *figures, self.model.drifted, metrics, surprises
                )
                self._record(report, window)
                if self.buffer.windower.has_closed:
                    self.observer.pause()
                else:
                    self.observer.resume()
        if self.shards:
            self.shards.settle()
        return report

    def drop(self, rows: Array, merged: bool = False) -> None:
        """Remove some nodes from the network and from every model, and their aliases unless they were `merged`."""
        if not merged:
            self.network.drop_aliases(rows)
        gone = np.zeros(self.network.nodes.size, bool)
        gone[rows] = True
        for model in self.models.values():
            model.drop(gone)
        self.history.drop(gone)
        self.served.drop(gone)
        self.watch.drop(gone)
        self.network.drop(gone)
        self.catalog_changed()

    def take_catalog(self, draft: Catalog) -> None:
        """Make a draft the catalog. Queries wait only while rows are given out, and while the models take note."""
        with self.lock:
            draft.find_rows(admit=True)
            self.observer.renew()
        draft.refresh()
        with self.lock:
            self.network.catalog.become(draft)
            self.catalog_changed()

    def catalog_changed(self) -> None:
        """Tell the models of the catalog's new tokens, and let the observer number its provisional rows anew."""
        for model in self.models.values():
            model.catalog_changed()
        self.observer.resume()

    def state(self) -> State:
        return self.learned_state() | {"inbox": self.buffer.state(), "outputs": self.output_rows.state()}

    def restore(self, state: State) -> None:
        self.buffer.restore(state["inbox"])
        self.output_rows.restore(state["outputs"])
        self.restore_learned(state)

    def learned_state(self) -> State:
        """The part of the state that changes only when a window is learned. The journal saves what differs in it."""
        return {
            "network": self.network.state(),
            "models": {name: model.state() for name, model in self.models.items()},
            "history": self.history.state(),
            "served": self.served.state(),
            "detector": self.watch.state(),
            "scoreboard": self.scoreboard.state(),
            "memory": self.memory.state(),
            "totals": self.totals,
            "settled": self.settled,
            "sealed": self.sealed,
            "health": self.health,
        }

    def restore_learned(self, state: State) -> None:
        self.network.restore(state["network"])
        self.observer.resume()
        for name, model in self.models.items():
            model.restore(state["models"][name])
        self.history.restore(state["history"])
        self.watch.restore(state.get("detector"), self.config)
        self.memory.restore(state["memory"])
        self.sealed = state["sealed"]
        self.served.restore(state["served"])
        self.scoreboard.restore(state["scoreboard"])
        self.totals, self.health, self.settled = state["totals"], state["health"], state["settled"]

    def _admit(self, window: Window, known_src: Array, known_dst: Array) -> tuple[Snapshot, int]:
        """Give the new nodes rows and log the events, as one change. Returns the snapshot and its distinct pairs."""
        network = self.network

        def log() -> None:
            network.log(window, src, dst)
            self.observer.pause(np.concatenate([src[known_src < 0], dst[known_dst < 0]]))

        def describe() -> tuple[Snapshot, int]:
            snapshot = network.snapshot(window, src, dst)
            if is_worth_threads(len(src)):
                _ = snapshot.graph  # Nearly every model needs it, and logging takes longer anyway.
            return snapshot, snapshot.edges

        with self.lock:
            src, dst = network.admit(window, known_src, known_dst)
            described: tuple[Snapshot, int] = self._side_by_side([log, describe], len(src))[1]
        return described

    def _side_by_side(self, jobs: list[Callable[[], Any]], events: int) -> list[Any]:
        return side_by_side(jobs, 0 if self.shards else events)  # Shards take one call at a time.

    def _score(self, src: Array, dst: Array, start: int) -> dict[str, Metrics]:
        metrics = score_window(self.network, self.metered, src, dst)
        for name, served in self.served.score(start).items():
            metrics[name].update(served)
        return metrics

    def _prepare(
        self, snapshot: Snapshot, scoring: Callable[[], dict[str, Metrics]]
    ) -> tuple[dict[str, Metrics], list[Apply], list[Apply]]:
        """The window's scores, the models' changes, and those of the baselines, which only count.

        Preparing changes nothing that a query reads, so other threads score and count meanwhile.
        """

        def prepared(counting: bool) -> list[Apply]:
            return [
                model.prepare(snapshot)
                for name, model in self.metered.items()
                if (name in BASELINES) == counting
            ]

        first = scoring() if self.shards or not is_worth_threads(len(snapshot.src)) else None
        jobs: list[Callable[[], Any]] = [
            partial(prepared, False),
            self.network.recent.prepare_to_close,
            lambda: first or scoring(),
            partial(self.network.seen.reserve, len(snapshot.src) * (1 + snapshot.undirected)),
            partial(prepared, True),
        ]
        models, _, metrics, _, baselines = side_by_side(jobs, len(snapshot.src))
        return metrics, models, baselines

    def _keep_to_budget(self) -> int:
        """Keep to the limits on nodes and memory. Returns the number of nodes dropped."""
        nodes, budget, before = self.network.nodes, self.config.max_nodes, self.network.nodes.count
        if (
            before > budget
        ):  # Dropping costs a pass over everything, so a tenth of the budget is freed at once.
            self.drop(nodes.longest_idle(before - budget * 9 // 10))
            _log.warning(
                "Past the budget of %s nodes: dropped the %s longest idle.", budget, before - nodes.count
            )
        if not self.shards:
            self.totals["dropped_pairs"] += self.memory.shed(self.config, self.buffer.learned, self.drop)
        return before - nodes.count

    def _record(self, report: WindowReport, window: Window) -> None:
        self.output_rows.add(report, window.start, window.end)
        self.scoreboard.add(report.metrics)
        self.health = {name: getattr(report, name) for name in self.health}
        for name in ("edges", "unknown", "dropped_nodes"):
            self.totals[name] += getattr(report, name)
        self.totals["drifts"] += report.drift
        if report.drift:
            _log.info("Drift in window %s: the model's hit rate has changed.", report.window)
