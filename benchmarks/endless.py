"""Does `follow` keep to its memory on a stream of ever new ids, and answer all the while?

    python benchmarks/endless.py [--events 20000000] [--max-nodes 50000] [--model retrofit]

Pipes the stream into a real `streamtemp follow --listen` as fast as it takes it. Recommendations are asked
for on a fixed schedule, and each is timed from when it was due, so that a stall counts against every request
that it delays. The same is then done with the input at rest. Fails if a request does, or if memory grows.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv

WINDOW = 100_000  # Events.
PER_NODE = 10  # A new id appears with every so many events.
ACTIVE = 20_000  # The ids in use at one time.
RATE = 25  # Requests a second.
AT_REST = 1000  # Requests.
GROWTH = 1.1  # The most by which the last quarter's peak memory may exceed the second's.


def write_stream(pipe, events):
    random = np.random.default_rng(0)
    for first in range(0, events, WINDOW):
        numbers = np.arange(first, min(first + WINDOW, events))
        src = numbers // PER_NODE + random.integers(ACTIVE, size=len(numbers))
        dst = src + random.integers(1, 30, len(numbers))
        table = pa.table({"src": src, "dst": dst, "time": 1_699_999_200 + numbers * 3600 // WINDOW})
        text, options = pa.BufferOutputStream(), pyarrow.csv.WriteOptions(include_header=not first)
        pyarrow.csv.write_csv(table, text, options)
        pipe.write(text.getvalue())
    pipe.flush()
    return events


def get(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != 200:
            raise HTTPException(response.status)
        return json.load(response)
    finally:
        connection.close()


def recommend(port, node, due):
    """The milliseconds from when it was due, or NaN if it failed."""
    try:
        results = get(port, f"/recommend?node={node}&exclude_seen=true")
    except (OSError, HTTPException):
        return np.nan
    return 1000 * (time.monotonic() - due) if len(results) == 10 else np.nan


def load(port, going_on, learned):
    """Ask for recent nodes at a fixed rate, for as long as `going_on(requests so far)`."""
    random, requests, start = np.random.default_rng(1), [], time.monotonic()
    with ThreadPoolExecutor(64) as pool:
        while going_on(len(requests)):
            due = start + len(requests) / RATE
            time.sleep(max(due - time.monotonic(), 0))
            node = learned() // PER_NODE + random.integers(ACTIVE // 2)
            requests.append(pool.submit(recommend, port, node, due))
    return np.array([request.result() for request in requests])


def watch(port, process, writing, samples):
    """Note the events learned and the resident megabytes, until the whole stream has been taken in."""
    while True:
        status = get(port, "/status")
        samples.append((status["events"]["learned"], process.memory_info().rss / 2**20))
        if writing.done() and status["events"]["read"] == writing.result() and status["caught_up"]:
            return status
        time.sleep(0.2)


def measure(follow, port, events, state):
    process, samples, began = psutil.Process(follow.pid), [], time.monotonic()
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write_stream, follow.stdin, events)
        watching = pool.submit(watch, port, process, writing, samples)
        while not (watching.done() or (samples and samples[-1][0])):
            time.sleep(0.1)
        busy = load(port, lambda _: not watching.done(), lambda: samples[-1][0])
    status, seconds, cpu = watching.result(), time.monotonic() - began, sum(process.cpu_times()[:2])
    resting = load(port, lambda asked: asked < AT_REST, lambda: samples[-1][0])

    print(f"{events:,} events in {seconds:.0f} s ({cpu:.0f} s of CPU): {events / seconds:,.0f} a second")
    print(f"{status['nodes']:,} nodes kept, {status['dropped_nodes']:,} dropped")
    learned, memory = np.array(samples).T
    peaks = [memory[4 * learned // events == quarter].max() for quarter in range(4)]
    print("peak resident MB in each quarter:", *(f"{peak:.0f}" for peak in peaks))
    print(f"last quarter / second: {peaks[3] / peaks[1]:.2f}")
    files = list(state.iterdir())
    print(f"state: {len(files)} files, {sum(file.stat().st_size for file in files) / 2**20:.0f} MB")
    for name, times in (("ingesting", busy), ("at rest", resting)):
        p50, p99, worst = np.nanpercentile(times, [50, 99, 100])
        print(
            f"recommend, {name}: {len(times):,} requests, {np.isnan(times).sum()} failed; "
            f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, worst {worst:.0f} ms"
        )
    print(f"p99 ingesting / at rest: {np.nanpercentile(busy, 99) / np.nanpercentile(resting, 99):.1f}")
    answered = not (np.isnan(busy).any() or np.isnan(resting).any())
    return answered and peaks[3] <= GROWTH * peaks[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--max-nodes", default="50000")
    parser.add_argument("--model", default="retrofit")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "messages").open("w") as messages:
        state, said = Path(folder, "state"), Path(messages.name).read_text
        command = [sys.executable, "-m", "streamtemp", "follow", "-", "--state", state, "--window", "1h"]
        command += ["--model", given.model, "--max-nodes", given.max_nodes, "--listen", "0"]
        environment = {name: value for name, value in os.environ.items() if name != "STREAMTEMP_TOKEN"}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=messages, env=environment) as follow:
            try:
                while not (listening := re.search(r"Listening on \S+:(\d+) ", said())):
                    if follow.poll() is not None:
                        sys.exit(said())
                    time.sleep(0.1)
                sys.exit(not measure(follow, int(listening[1]), given.events, state))
            finally:
                follow.kill()


if __name__ == "__main__":
    main()
