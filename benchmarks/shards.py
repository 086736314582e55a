"""How much memory does each process need when a stream is spread over workers, and how much travels?

    python -m benchmarks.shards [--workers 4] [--events 20000000] [--nodes 6000000]

Generates a CSV of 40 daily windows, and replays it with `retrofit`, scoring and checkpoints on: in one process,
and on worker processes on loopback. Each peak is a whole process's resident memory. By default, just over five
million of the nodes occur.
"""

import argparse
import hashlib
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.race.timing import apart
from tests.clusters import local_cluster


def peak():
    """This process's, in gigabytes. It starts at the parent's, which therefore does no heavy work."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def write(path, events, nodes):
    from streamtemp.sample import drifting_communities, write_log

    write_log(path, drifting_communities(nodes, events, days=40, communities=max(nodes // 5000, 6)))


def replay(log, cluster):
    from streamtemp import Engine

    began, chosen = time.perf_counter(), {"window": "1d", "model": "retrofit", "cluster": cluster}
    with (
        tempfile.TemporaryDirectory() as state,
        Engine.replay(log, state=state, **chosen) as engine,
    ):
        figures = {"seconds": time.perf_counter() - began, "peak": peak(), "traffic": engine.traffic()}
        vectors = hashlib.sha256()
        for table in engine.vector_tables():
            vectors.update(table["vector"].combine_chunks().flatten().to_numpy())
        return figures | {"status": engine.status(), "vectors": vectors.hexdigest()}


def compare(log, workers):
    one = apart(replay, log, None)
    with local_cluster(workers) as cluster, cluster.get_client() as client:
        many = apart(replay, log, cluster.scheduler_address)
        peaks = {"client": many["peak"], "scheduler": peak()}
        peaks |= {f"worker {number}": size for number, size in enumerate(client.run(peak).values(), 1)}
    events, same = (
        one["status"]["events"]["read"],
        all(one[name] == many[name] for name in ("status", "vectors")),
    )
    print(f"{events:,} events, {one['status']['nodes']:,} nodes. Metrics and vectors are the same: {same}.")
    print(
        f"one process: {one['peak']:.2f} GB, {one['seconds']:.0f} s; {workers} workers: {many['seconds']:.0f} s"
    )
    for name, size in peaks.items():
        print(f"{name}: {size:.2f} GB, {size / one['peak']:.0%}")
    moved = {name: many["traffic"][name] / events for name in ("client", "workers")}
    print(
        f"bytes an event: {moved['client']:,.0f} to and from the client, {moved['workers']:,.0f} among workers"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--nodes", type=int, default=6_000_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        apart(write, Path(folder, "log.csv"), arguments.events, arguments.nodes)
        compare(Path(folder, "log.csv"), arguments.workers)
