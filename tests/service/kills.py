"""A writer, real logrotate, and SIGKILL at random moments."""

import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice
from threading import Event, Semaphore

from streamtemp.service import follower
from streamtemp.store import policy
from streamtemp.store.manifest import generations, journal_name
from tests.connectors.logs import append
from tests.service.forked import Command, until
from tests.service.traffic import HEADER, committed, result, traffic


def restlessly():
    """Commit all the time, so that many kills land in the middle of one."""
    policy.CheckpointPolicy.due, follower.POLL = lambda *_, **__: True, 0.005


def commits(state):
    """Something that grows with every commit."""
    with suppress(FileNotFoundError):
        return [(number, (state / journal_name(number)).stat().st_size) for number in generations(state)[:1]]
    return []


def write_and_rotate(log, state, turns, enough):
    """Write in pieces that end in the middle of lines, and rotate the log between bursts.

    Each burst waits for its turn, so that the log is not rotated away faster than the killed runs can read it.
    """
    draw, lines, written, folder = random.Random(1), traffic(rough=True), [], state.parent
    for style in cycle(["create", "copytruncate"]):
        burst = list(islice(lines, draw.randrange(100, 900)))
        written += burst
        text = HEADER + "".join(burst)
        for start in range(0, len(text), 997):
            append(log, text[start : start + 997])
            time.sleep(0.03)
        turns.acquire()
        if enough.is_set():
            return written
        until(lambda: generations(state), 600)  # What is rotated away before the first checkpoint is history.
        rules = folder / "rules"
        rules.write_text(f"{log} {{\nrotate 999\n{style}\ncompress\ndelaycompress\n}}\n")
        subprocess.run(["logrotate", "-f", "-s", folder / "rotations", rules], check=True)
    raise AssertionError


def killed_and_calm(folder, kills, model):
    """The results of a run that is killed so many times and of an undisturbed one, and the former's messages."""
    options = "--window", "1h", "--model", model, "--max-nodes", "200", "--idle", "never"
    (folder / "logs").mkdir()
    log, state, calm = folder / "logs" / "events.csv", folder / "state", folder / "calm"
    draw, turns, enough, messages = random.Random(0), Semaphore(0), Event(), ""
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write_and_rotate, log, state, turns, enough)
        try:
            for kill in range(kills):
                before = commits(state)
                with Command(folder, "follow", log, "--state", state, *options, before=restlessly) as command:
                    if kill % 3 == 0:  # However slow the machine, a third of the runs get somewhere.
                        turns.release()
                        command.until(lambda before=before: commits(state) > before or writing.done())
                    time.sleep(draw.uniform(0, 0.08))
                    assert command.stop(signal.SIGKILL) == -signal.SIGKILL, command.err
                messages += command.err
        finally:
            enough.set()
            turns.release()
    written = writing.result()

    whole = append(folder / "whole.csv", HEADER + "".join(written))
    for source, own in ((log, state), (whole, calm)):
        with Command(folder, "follow", source, "--state", own, *options) as command:
            command.until(lambda own=own: committed(own)["read"] >= len(written), 120 + kills)
            assert command.stop(signal.SIGTERM) == 0

    return result(state), result(calm), messages
