"""Which feature is slowest, and does any grow faster than its job?

    python -m benchmarks.survey [WORD...] [--events 2000000] [--keep DIR]

Times each row whose interface or name has one of the words, on a generated log and on one with a tenth of the events
and nodes. It prints the table of docs/costs.md: CPU times, their growth, and the multiple of a floor on the larger log.
"""

import argparse
import gc
import tempfile
from functools import cache

from benchmarks.race.command import hardware
from benchmarks.race.timing import amount
from benchmarks.survey import calls, commands, routes
from benchmarks.survey.data import FEWEST, Data

INTERFACES = {"command": commands.WORKS, "Python": calls.WORKS, "HTTP": routes.WORKS}


def survey(words, events, folder):
    tiny, large = Data(folder, FEWEST), Data(folder, events)

    @cache
    def seconds(work, data):
        gc.collect()
        return work.seconds(data)

    print(f"{hardware()}\n\n| interface | work | a tenth | whole | growth | floor | against it |")
    print("|---" * 7 + "|")
    for interface, works in INTERFACES.items():
        for work in works:
            if any(word in f"{interface} {work.name}" for word in words or [""]):
                for own in (work.floor,) if interface == "HTTP" else (work, work.floor):
                    seconds(own, tiny)
                tenth, whole = seconds(work, large.tenth), seconds(work, large)
                cells = [interface, work.name, amount(tenth), amount(whole), f"{whole / tenth:.1f}×"]
                cells += [work.floor.name, f"{whole / seconds(work.floor, large):,.1f}×"]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m benchmarks.survey", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--events", type=int, default=2_000_000, help="in the larger log")
    parser.add_argument("--keep", metavar="DIR", help="keep the logs and states here, for the next run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        survey(given.words, given.events, given.keep or temporary)
