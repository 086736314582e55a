"""Real `streamtemp` processes that start in milliseconds, because they are forked from a warm one."""

import multiprocessing
import os
import re
import sys
import time
from itertools import count

_numbers = count()


def until(condition, seconds=120):
    """Wait for something to become true, and return it."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
        pause = min(1.2 * pause, 0.5)
    return result


class Command:
    """A running command. `before` is a function that the child calls first."""

    def __init__(self, folder, *arguments, stdin=os.devnull, before=None):
        self._out, self._err = (folder / f"{name}-{next(_numbers)}" for name in ("out", "err"))
        self._out.touch()
        self._err.touch()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.service.warm"])
        given = [str(argument) for argument in arguments], stdin, self._out, self._err, before
        self._process = context.Process(target=_run, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    def until(self, condition, seconds=120):
        def holds():
            assert self._process.is_alive(), self.err
            return condition()

        return until(holds, seconds)

    def address(self):
        return self.until(lambda: re.search(r"Listening on (\S+) ", self.err))[1]

    def wait(self):
        self._process.join(120)
        return self._process.exitcode

    def send(self, signal):
        os.kill(self._process.pid, signal)

    def stop(self, signal):
        self.send(signal)
        return self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()


def _run(arguments, stdin, out, err, before):
    from streamtemp.cli import main

    os.environ.pop("STREAMTEMP_TOKEN", None)
    os.dup2(os.open(stdin, os.O_RDONLY), sys.stdin.fileno())
    os.dup2(os.open(out, os.O_WRONLY), 1)
    os.dup2(os.open(err, os.O_WRONLY), 2)
    if before:
        before()
    main(arguments)
