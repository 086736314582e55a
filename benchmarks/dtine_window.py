"""Where a large window of dtine spends its time, and so how much faster a GPU could make it.

STREAMTEMP_THREADS=1 python -m benchmarks.dtine_window [--nodes 200000] [--events 200000] [--device cuda]
"""

import argparse
import time
from collections import Counter
from contextlib import ExitStack
from unittest import mock

from streamtemp import Engine
from streamtemp.models.dtine import dtine as model
from streamtemp.models.dtine import trainer
from streamtemp.sample import DAY, drifting_communities

HISTORY, TIMED = 12, 6  # Windows that fill the history, and those measured after them.
TORCH = "torch"
PARTS = [
    (model.DTINE, "_update_base", "pair memory, newcomers and refits"),
    (model.RecentPairs, "add", "past contacts"),
    (model, "advance", "sampling and features"),
    (trainer.Trainer, "advance", "sampling and features"),
    (model.History, "latest", "history"),
    (model.History, "append", "history"),
    (trainer.Trainer, "follow", "history"),
    (trainer.Trainer, "train", "walks and batches"),
    (trainer.Trainer, "_step", f"{TORCH}: training"),
    (trainer.Trainer, "encode", f"{TORCH}: encoding"),
]


class Stopwatch:
    """Charges time to the innermost part that is running."""

    def __init__(self, clock):
        self.seconds, self._clock, self._running, self._since = Counter(), clock, [], clock()

    def timed(self, function, part):
        def run(*arguments):
            self._charge()
            self._running.append(part)
            result = function(*arguments)
            self._charge()
            self._running.pop()
            return result

        return run

    def _charge(self):
        now = self._clock()
        for part in self._running[-1:]:
            self.seconds[part] += now - self._since
        self._since = now


def window(options, device, clock):
    """The seconds of each part of a window, and the AUC so far."""
    days = HISTORY + TIMED
    # Where no window that is timed refits, the first one's base only has to be quick.
    settings = {} if options.refits else {"base": "spectral", "refit": "never"}
    engine = Engine("1d", "dtine", settings=settings | {"device": device})
    watch = Stopwatch(clock)

    def close(day):
        engine.push(day.src, day.dst, day.time)
        engine.advance((day.time[0] // DAY + 1) * DAY)

    with ExitStack() as patches:
        for number, day in enumerate(drifting_communities(options.nodes, options.events * days, days)):
            if number == HISTORY:
                close = watch.timed(close, "the engine: ids, graph, scoring")
                for owner, name, part in PARTS:
                    patches.enter_context(
                        mock.patch.object(owner, name, watch.timed(getattr(owner, name), part))
                    )
            close(day)
    auc = engine.status()["metrics"]["dtine"]["auc"]
    return {part: seconds / TIMED for part, seconds in watch.seconds.most_common()}, auc


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=200_000)
    parser.add_argument("--events", type=int, default=200_000, help="In each window.")
    parser.add_argument("--device", help="Run on this device too, and compare by the wall clock.")
    parser.add_argument(
        "--refits", action="store_true", help="Keep the default base, and time its refits too."
    )
    options = parser.parse_args()

    clock = time.perf_counter if options.device else time.process_time
    parts, auc = window(options, "cpu", clock)
    total, host = sum(parts.values()), sum(t for part, t in parts.items() if not part.startswith(TORCH))
    for part, seconds in parts.items():
        print(f"{part:34} {seconds:7.3f} s {seconds / total:6.1%}")
    print(
        f"{total:.2f} s a window, AUC {auc:.4f}. Were torch free, it would be {total / host:.1f} times faster."
    )
    if options.device:
        parts, auc = window(options, options.device, clock)
        print(f"On {options.device}: {total / sum(parts.values()):.1f} times faster, AUC {auc:.4f}.")


if __name__ == "__main__":
    main()
