"""Which feature is slowest, and does any grow faster than its job?

    python -m benchmarks.survey [WORD...] [--events 400000]

Runs each command whose name has one of the words, on a generated log and on one with ten times the events and nodes.
It prints the CPU time beyond starting up, as seconds and as a multiple of pyarrow reading the larger log.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.race.replay import read_with_arrow, write
from streamtemp.cli import main

REPLAY = "replay --window 1d"
FORMS = ["log.csv", "text-ids.csv", "dates.csv", "log.csv.gz", "log.jsonl", "log.parquet", "unsorted.csv"]
MODELS = ["retrofit", "factors", "static", "homo-lt", "heter-lt", "bcgd"]
COMMANDS = {
    **{f"read {form}": f"{REPLAY} {form} --model recency" for form in FORMS},
    "inspect": "inspect log.csv",
    **{f"learn {model}": f"{REPLAY} log.csv --model {model}" for model in MODELS},
    "learn blend": f"{REPLAY} log.csv",
    "learn blend, hubs": f"{REPLAY} hubs.csv",
    "learn blend, bipartite": f"{REPLAY} log.csv --bipartite",
    "learn blend, catalog": f"{REPLAY} log.csv --catalog catalog.csv",
    "learn blend, surprises": f"{REPLAY} log.csv --surprises out.parquet",
    **{
        f"export {table}": f"export {table} --state run -o out.parquet"
        for table in (
            "vectors",
            "vectors --query",
            "recommendations",
            "recommendations --exclude-seen",
            "movers",
        )
    },
    "status": "status --state run",
    "report": "report --state run -o out.html",
    "recommend": "recommend {node} --state run --explain",
    "similar": "similar {node} --state run",
    "audience": "audience {node} --state run",
    "forget": "forget {node} --state run",
}


def write_forms(events):
    """Write one log in every form, and return a busy node's id."""
    write(".", events, events // 20, 20).rename("log.csv")
    log = pd.read_csv("log.csv")
    log.to_csv("log.csv.gz", index=False)
    log.to_json("log.jsonl", orient="records", lines=True)
    log.to_parquet("log.parquet")
    log.sample(frac=1, random_state=0).to_csv("unsorted.csv", index=False)
    log.assign(time=pd.to_datetime(log.time, unit="s")).to_csv("dates.csv", index=False)
    texts = {end: "someone-" + log[end].astype(str) + "@example.com" for end in ("src", "dst")}
    log.assign(**texts).to_csv("text-ids.csv", index=False)
    hubs = {end: log[end].mask(log.index % 4 == hub, -hub) for hub, end in enumerate(("src", "dst"), 1)}
    log.assign(**hubs).to_csv("hubs.csv", index=False)
    nodes = log.dst.unique()
    pd.DataFrame({"id": nodes, "aisle": nodes % 50, "brand": nodes % 997}).to_csv("catalog.csv", index=False)
    return log.dst.mode()[0]


def seconds_for(command):
    said, began = io.StringIO(), time.process_time()
    try:
        with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
            main(command.split())
    except SystemExit as end:
        if end.code:
            raise RuntimeError(f"{command} failed: {said.getvalue()}") from None
    return time.process_time() - began


def survey(events, commands):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        node, seconds = write_forms(events), {"pyarrow": read_with_arrow("log.csv")}
        for name, command in commands.items():
            if "--state" in command and not Path("run").exists():
                seconds_for(f"{REPLAY} log.csv --state run")
            seconds[name] = seconds_for(command.format(node=node))
            print(f"{events:,} events, {name}: {seconds[name]:.2f} s", file=sys.stderr)
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--events", type=int, default=400_000)
    given = parser.parse_args()
    chosen = {
        name: own for name, own in COMMANDS.items() if any(word in name for word in given.words or [""])
    }
    _, small, large = (
        survey(given.events // share, chosen) for share in (100, 10, 1)
    )  # The first loads kernels.
    print("| work | a tenth | whole | growth | against reading |\n|---|---|---|---|---|")
    for name in chosen:
        ratios = f"{large[name] / small[name]:.1f}× | {large[name] / large['pyarrow']:.0f}×"
        print(f"| {name} | {small[name]:.2f} s | {large[name]:.2f} s | {ratios} |")
