"""What do commits write, how long does a state take to open, and how far behind is `serve`?

    python benchmarks/journal.py [--nodes 1000000] [--model blend] [commit] [traffic] [opening] [serve] [rejects]

Each part runs on a state of a thousand nodes and on a large one, with the same events. It fails if a commit of
one event writes 100 KB or takes twice as long on the large state, if a full journal more than doubles the time to
open, if `serve` is a second behind between compactions, or if its memory grows.
"""

import argparse
import json
import logging
import re
import shutil
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from streamtemp import Engine
from streamtemp.store.manifest import generations

START, DAY = 1_700_006_400, 86_400
SMALL = 1000


def written():
    return psutil.Process().io_counters().write_chars


class Writer:
    """Continues a state with events among its first nodes, which a large state has too."""

    def __init__(self, state, among=SMALL):
        self.engine, self.state, self.among = Engine.open(state), state, among
        self.random, self.now = np.random.default_rng(1), START + 9 * DAY

    def commit(self, events, next_window=False):
        """The seconds and the bytes that the commit of some more events takes."""
        self.now += DAY * next_window
        src = self.random.integers(self.among, size=events)
        self.engine.push(src, (src + self.random.integers(1, 30, events)) % self.among, self.now)
        before, began = written(), time.perf_counter()
        self.engine.checkpoint()
        return time.perf_counter() - began, written() - before


def build(state, nodes, model):
    """Ten windows, in which every node has a few contacts. The last is open. Leaves a full checkpoint."""
    random = np.random.default_rng(0)
    with Engine("1d", model, state=state) as engine:
        for day in range(9):
            src = np.arange(day % 3, nodes, 3)
            engine.push(src, (src + random.integers(1, 30, len(src))) % nodes, START + day * DAY)
        engine.push(np.arange(200), np.arange(200) + 1, START + 9 * DAY)


def size(state, kind):
    return next(state.glob(f"{kind}-{generations(state)[0]:08}.*")).stat().st_size


def commit(states):
    writers = [Writer(state) for state in states]
    figures = np.array([[writer.commit(1) for writer in writers] for _ in range(1000)])
    for writer, own in zip(writers, figures.swapaxes(0, 1), strict=True):
        print(
            f"  {writer.state.name}: a commit of one event takes {1000 * np.median(own[:, 0]):.2f} ms, and writes "
            f"{own[:, 1].mean():,.0f} bytes on average and {own[:, 1].max():,.0f} at most"
        )
    small, large = np.median(figures[:, :, 0], axis=0)
    return figures[:, :, 1].max() < 100_000 and large < 2 * small


def traffic(states):
    for state in states:
        writer, first = Writer(state), generations(state)[0]
        figures = np.array([writer.commit(5, number % 100 == 99) for number in range(5000)])
        print(
            f"  {state.name}: 5,000 commits of 5 events, in 50 windows, write {figures[:, 1].sum() / 1e6:,.0f} MB "
            f"with {generations(state)[0] - first} compactions. One after a window takes "
            f"{1000 * np.median(figures[99::100, 0]):.0f} ms"
        )
    return True


def seconds_to_open(state):
    began = time.perf_counter()
    Engine.open(state).close()
    return time.perf_counter() - began


def opening(states):
    """The spare generation has a journal that is as full as it gets, and the newest nearly the same state."""
    ratios = []
    for state in states:
        nodes = Engine.open(state, read_only=True).status()["nodes"]
        loads = {"closed windows": (max(nodes // 200, 100), True), "one open window": (nodes // 2, False)}
        for name, load in loads.items():
            writer, first = Writer(state, nodes), generations(state)[0]
            writer.now += DAY * 1000 * (not load[1])
            commits = next(n for n in count(1) if writer.commit(*load) and generations(state)[0] > first)
            writer.engine.close()
            del writer
            spare = shutil.copytree(
                state, state.with_name("spare"), ignore=shutil.ignore_patterns(f"*{first + 1:08}*")
            )
            full, journaled = np.min(
                [[seconds_to_open(state), seconds_to_open(spare)] for _ in range(5)], axis=0
            )
            checkpoint, journal = size(spare, "checkpoint") / 1e6, size(spare, "journal") / 1e6
            print(
                f"  {state.name}, {name}: after {commits} commits, a checkpoint of {checkpoint:,.0f} MB and a "
                f"journal of {journal:,.0f} MB open in {journaled:.3f} s, "
                f"{journaled / full:.2f} times as long as a full checkpoint"
            )
            shutil.rmtree(spare)
            ratios.append(journaled / full)
    return max(ratios) <= 2


def get(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=600)
    connection.request("GET", path)
    return json.load(connection.getresponse())


def serve(states):
    """Every fifth commit follows a closed window, and every fiftieth is a full checkpoint."""
    sound = True
    for state in states:
        command = [sys.executable, "-m", "streamtemp", "serve", "--state", state, "--listen", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = int(re.search(r":(\d+) ", server.stderr.readline())[1])
                writer, lags, memory = Writer(state), {"events": [], "a window": [], "a compaction": []}, []
                for number in range(1, 251):
                    get(port, "/recommend?node=1")
                    memory.append(psutil.Process(server.pid).memory_info().rss / 1e6)
                    before = generations(state)
                    if number % 50 == 0:
                        writer.engine._writer.persistence.diverge()
                    writer.commit(100, number % 5 == 0)
                    began, read = time.perf_counter(), writer.engine.status()["events"]["read"]
                    while get(port, "/status")["events"]["read"] < read:
                        time.sleep(0.01)
                    kind = (
                        "a compaction"
                        if generations(state) != before
                        else "events"
                        if number % 5
                        else "a window"
                    )
                    lags[kind].append(time.perf_counter() - began)
            finally:
                server.terminate()
        fifths = np.median(np.reshape(memory, (5, -1)), axis=1)
        behind = ", ".join(f"{max(own):.2f} s after {kind}" for kind, own in lags.items())
        print(f"  {state.name}: at most {behind}. Resident MB in each fifth: {fifths.round().tolist()}")
        sound &= max(lags["events"] + lags["a window"]) < 1 and fifths[-1] < 1.1 * fifths[1]
    return sound


def rejects(states):
    logging.disable(logging.WARNING)
    engine, memory = Engine.open(states[0]), []
    for _ in range(200):
        engine.push([None] * 5000, 1, START)
        memory.append(psutil.Process().memory_info().rss / 1e6)
    engine.close(commit=False)
    print(f"  a million rejects without a commit add {memory[-1] - memory[3]:.0f} MB of resident memory")
    return memory[-1] - memory[3] < 20


def main():
    parts = {part.__name__: part for part in (rejects, commit, traffic, opening, serve)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--model", default="blend")
    arguments, missed = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        built = {nodes: Path(folder, f"{nodes:,} nodes") for nodes in (SMALL, arguments.nodes)}
        for nodes, state in built.items():
            build(state, nodes, arguments.model)
            print(f"{state.name}: a checkpoint is {size(state, 'checkpoint') / 1e6:,.0f} MB", flush=True)
        for name in arguments.parts:
            print(name, flush=True)
            with tempfile.TemporaryDirectory(dir=folder) as own:
                if not parts[name](
                    [shutil.copytree(state, Path(own, state.name)) for state in built.values()]
                ):
                    missed.append(name)
    sys.exit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
