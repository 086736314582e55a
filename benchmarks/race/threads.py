"""What a second thread gains in the large replay."""

import tempfile

from benchmarks.race.replay import TARGETS, large_log, replay
from benchmarks.race.timing import Row


def race(effort):
    with tempfile.TemporaryDirectory() as folder:
        log, _ = large_log(folder, effort)
        for model in TARGETS:
            one, two = (replay(log, model, threads=threads) for threads in (1, 2))
            work, same = f"`{model}` replays that log on two threads", one.auc == two.auc
            note = "the same AUC, to the last bit" if same else "the results differ"
            yield Row(work, "one thread", two.seconds, one.seconds, note, faster=1.6, sound=same)
