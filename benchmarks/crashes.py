"""Does a run that is killed, or whose disk fails, end with the same bits as an undisturbed one?

    python -m benchmarks.crashes [--kills 1000] [--model retrofit] [failures] [kills]

`failures` makes each step on the disk of a run of commits and compactions fail in each of five ways. After an
error, it also tries going on in the same process. `kills` sends SIGKILL to a real `follow` at random moments,
while real logrotate rotates its log. Both use the helpers of the tests, so run this from the checkout.
"""

import argparse
import logging
import shutil
import sys
import tempfile
from pathlib import Path

from streamtemp import Engine
from streamtemp.store import directory
from streamtemp.store.manifest import generations
from tests.service.kills import killed_and_calm
from tests.store.failures import FAULTS, after_failure, in_parts, run, watched
from tests.streams import outcome, planted


def failures(folder, arguments):
    logging.disable(logging.WARNING)
    directory.SMALLEST = 600_000  # So that a small state is compacted several times.
    parts, model = in_parts(*planted()[:3], [400, *[1] * 20, *[150] * 13]), arguments.model
    with watched() as calls:
        run(folder / "calm", parts, model)
    expected, differing = outcome(Engine.open(folder / "calm", read_only=True)), 0
    ways = [(fault, retry) for fault in FAULTS for retry in (False, True)[: 1 + ("killed" not in fault)]]
    for step in range(len(calls)):
        for way in ways:
            if after_failure(folder / "state", parts, model, step, *way) != expected:
                print(f"  step {step}, {calls[step]}, {way}: differs")
                differing += 1
            shutil.rmtree(folder / "state")
    print(
        f"{len(calls) * len(ways):,} failures, at each of {len(calls)} steps of {len(parts)} commits and "
        f"{generations(folder / 'calm')[0]} full checkpoints: {differing} differ"
    )
    return not differing


def kills(folder, arguments):
    killed, calm, messages = killed_and_calm(folder, arguments.kills, arguments.model)
    sound = killed == calm and "damaged" not in messages and "Gap" not in messages
    print(
        f"{arguments.kills:,} kills, over {calm['status']['events']['read']:,} events, {calm['status']['windows']:,} "
        f"windows, {len(list((folder / 'logs').iterdir())) - 1} rotations and {generations(folder / 'state')[0]} "
        f"full checkpoints: {'the same bits' if sound else 'DIFFERENT'}"
    )
    return sound


def main():
    parts = {"failures": failures, "kills": kills}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--model", default="retrofit")
    arguments, sound = parser.parse_args(), True
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            sound &= parts[name](Path(folder), arguments)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
