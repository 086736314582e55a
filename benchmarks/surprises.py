"""Surprise beside MIDAS: the AUC of each event's score in one pass, the CPU time, and the alerts.

    python benchmarks/surprises.py DATA_FOLDER

The folder holds darpa_original.zip, slade_bitcoinotc.csv.gz and email-Eu-core-temporal.txt.gz. MIDAS-R and MIDAS-F
follow Bhatia et al., "Real-Time Anomaly Detection in Edge Streams", with 2 × 1,024 counters, a decay of 0.5 and a
threshold of 1,000. They count time in ticks, so each is given the tick that does best on that log's labels.
"""

import sys
import time
import zipfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import rankdata

from streamtemp.anomalies.detector import Detector
from streamtemp.graph.network import Network
from streamtemp.ingest.times import SECOND

WIDTH, DECAY, THRESHOLD = 1024, 0.5, 1000
TICKS = 60, 3600, 86_400


@numba.njit(cache=True, fastmath=True)
def midas(src, dst, ticks, filtering, salts):
    """Each event's χ² of its pair, source or destination: the count in this tick against the mean of all ticks."""
    size = 6 * WIDTH
    now, totals, last = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    scores, tick = np.zeros(len(src), np.float32), 1
    for event in range(len(src)):
        if ticks[event] > tick:
            share = np.float32(1 / max(tick - 1, 1))
            for cell in range(size if filtering else 0):  # An anomalous count gives way to the mean.
                totals[cell] += now[cell] if last[cell] < THRESHOLD else totals[cell] * share
            now *= np.float32(DECAY)
            tick = ticks[event]
        for part, key in enumerate(
            (np.int64(src[event]) << 32 | dst[event], np.int64(src[event]), np.int64(dst[event]))
        ):
            one = 2 * part * WIDTH + ((key + 1) * salts[2 * part] >> 54 & WIDTH - 1)
            two = (2 * part + 1) * WIDTH + ((key + 1) * salts[2 * part + 1] >> 54 & WIDTH - 1)
            for cell in (one, two):
                now[cell] += 1
                totals[cell] += not filtering
            count, total = min(now[one], now[two]), min(totals[one], totals[two])
            excess = count * (tick - filtering) - total
            last[one] = last[two] = score = excess**2 / (total * (tick - 1)) if total and tick > 1 else 0
            scores[event] = max(scores[event], score)
    return scores


def darpa(folder):
    with zipfile.ZipFile(folder / "darpa_original.zip").open("darpa_original.csv") as file:
        rows = pd.read_csv(file, names=["src", "dst", "time", "label"], dtype="category")
    stamps = pd.to_datetime(rows.time.cat.categories, format="%m/%d/%Y-%H:%M", errors="coerce")
    seconds = stamps.to_numpy("datetime64[s]").astype(np.int64)[rows.time.cat.codes]
    ids = pd.api.types.union_categoricals([rows.src, rows.dst]).codes.reshape(2, -1)
    return [column[seconds > 0] for column in (*ids, seconds, (rows.label != "-").to_numpy())]


def bitcoin(folder):
    return list(pd.read_csv(folder / "slade_bitcoinotc.csv.gz").to_numpy().T)


def mail(folder, kind):
    """Twenty attacks by or on members, of 30 to 300 mails within a minute to an hour. Each has its own label."""
    src, dst, seconds = (
        pd.read_csv(folder / "email-Eu-core-temporal.txt.gz", sep=" ", header=None).to_numpy().T
    )
    random, parts = np.random.default_rng(0), [(src, dst, seconds, np.zeros(len(src), int))]
    for number in range(1, 21):
        size, start = random.choice([30, 100, 300]), random.choice(np.sort(seconds)[len(src) // 5 :])
        sender, victim, many = (
            random.choice(src),
            random.choice(dst),
            random.choice(np.unique(dst), size, False),
        )
        ends = {"scans": (sender, many), "floods by one": (sender, victim), "floods by many": (many, victim)}[
            kind
        ]
        parts.append(
            np.broadcast_arrays(
                *ends, start + random.integers(random.choice([60, 600, 3600]), size=size), number
            )
        )
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def auc(labels, scores):
    positives = np.count_nonzero(labels)
    return (rankdata(scores)[labels > 0].mean() - (positives + 1) / 2) / (len(labels) - positives)


def timed(call, *arguments):
    began = time.process_time()
    return call(*arguments), time.process_time() - began


def ours(src, dst, seconds):
    detector = Detector(Network(), budget=10)
    detector.make_room(max(src.max(), dst.max()) + 1)
    return detector.scan(
        src, dst, seconds * SECOND, np.zeros(len(src), bool), pa.array
    ), detector.incidents.alerts


def judge(name, src, dst, seconds, labels):
    kept = np.flatnonzero(src != dst)
    kept = kept[np.argsort(seconds[kept], kind="stable")]
    src, dst, seconds, labels = np.int32(src[kept]), np.int32(dst[kept]), seconds[kept], labels[kept]
    ours(src[:20_000], dst[:20_000], seconds[:20_000])
    (scores, alerts), cost = timed(ours, src, dst, seconds)
    results, salts = (
        {"surprise": (auc(labels, scores), cost)},
        np.random.default_rng(0).integers(2**62, size=6) * 2 + 1,
    )
    for rival, filtering in (("MIDAS-R", False), ("MIDAS-F", True)):
        for length in TICKS:
            ticks = np.cumsum(np.diff(seconds // length, prepend=-1) > 0)
            midas(src[:1], dst[:1], ticks[:1], filtering, salts)
            scores, cost = timed(midas, src, dst, ticks, filtering, salts)
            if (own := auc(labels, scores)) > results.get(rival, [0])[0]:
                results[rival] = own, cost
    print(f"{name}: {len(src):,} events")
    for method, (own, cost) in results.items():
        print(f"  {method:9} AUC {own:.3f}, {cost / len(src) * 1e9:4.0f} ns an event")
    hits, days = labels[alerts["event"]], len(np.unique(seconds // 86_400))
    found = f", of {len(set(hits) - {0})} different attacks" if labels.max() > 1 else ""
    print(
        f"  {len(alerts)} alerts in {days} days; {np.count_nonzero(hits)} were raised by a labelled event{found}"
    )


if __name__ == "__main__":
    data = Path(sys.argv[1])
    judge("DARPA", *darpa(data))
    judge("Bitcoin-OTC", *bitcoin(data))
    for kind in ("scans", "floods by one", "floods by many"):
        judge(f"email-Eu with {kind}", *mail(data, kind))
