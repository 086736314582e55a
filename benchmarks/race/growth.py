"""What ten times the events, or the nodes, cost a replay, beyond starting up."""

import tempfile

from benchmarks.race.replay import TARGETS, replay, write
from benchmarks.race.timing import Row, apart


def race(effort):
    events, nodes, days = (20_000, 4000, 4) if effort.small else (500_000, 100_000, 20)
    sizes = [(events, nodes), (10 * events, nodes), (10 * events, 10 * nodes)]
    with tempfile.TemporaryDirectory() as folder:
        logs, least = [apart(write, folder, *size, days) for size in sizes], write(folder, 1000, 100, 4)
        for model in TARGETS:
            _, start, *runs = (replay(log, model) for log in (least, least, *logs))
            short, long, wide = (
                run._replace(seconds=run.seconds - start.seconds, gigabytes=run.gigabytes - start.gigabytes)
                for run in runs
            )
            steps = {
                (f"{10 * events:,} events", f"{events:,} events"): (long, short),
                (f"{wide.nodes:,} nodes", f"{long.nodes:,} nodes"): (wide, long),
            }
            for (work, peer), (more, less) in steps.items():
                note = f"AUC {more.auc:.3f} against {less.auc:.3f}"
                yield Row(f"`{model}` on {work}", peer, more.seconds, less.seconds, note, within=12)
            yield Row(
                "its memory", peer, wide.gigabytes, long.gigabytes, within=wide.nodes / long.nodes, unit="GB"
            )
