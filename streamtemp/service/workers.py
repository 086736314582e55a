"""`serve --workers`: processes that are forked from one replica, and so share its memory.

A worker that applied a closed window would make its own copy of nearly every page. So workers follow only small
commits. The parent applies the others, and forks new workers, while the old ones finish with their connections.
"""

import gc
import logging
import os
import select
import socket
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from streamtemp.errors import StreamtempError
from streamtemp.service.app import create_app
from streamtemp.service.monitoring import QueryTimes
from streamtemp.service.replica import POLL, Replica
from streamtemp.service.routes import QUESTIONS
from streamtemp.service.server import running

assert sys.platform != "win32"
_log = logging.getLogger(__name__)
FOLLOWED = (
    2 << 20
)  # Bytes of journal that a worker applies itself. A block of 128 can cost it a page of 4,096.
_HANDOVER = 2  # Seconds


class Workers:
    """Answers on one socket from `count` processes, until `stopping` says so. A worker that dies is replaced."""

    def __init__(
        self,
        replica: Replica,
        listener: socket.socket,
        token: str | None,
        count: int,
        stopping: Callable[[], bool],
    ) -> None:
        self._replica, self._listener, self._count, self._stopping = replica, listener, count, stopping
        self._times = QueryTimes(QUESTIONS, slots=2 * count)  # For the workers, and those that they replace.
        self._app = create_app(replica, token, times=self._times)
        self._pids: list[int] = []
        self._retiring: list[int] = []
        self._lifelines: list[
            int
        ] = []  # Workers stop when their pipe closes, so none outlives a killed parent.
        self._renewals = 0
        self._renew()

    def run(self) -> None:
        try:
            while not self._stopping():
                time.sleep(POLL)
                self._replica.refresh()
                self._pids, self._retiring = _alive(self._pids), _alive(self._retiring)
                if self._retiring or self._stopping():
                    continue
                if len(self._pids) < self._count:
                    _log.warning("A worker has died, so new ones are started.")
                    time.sleep(1)
                    self._renew()
                elif self._replica.written_since(self._mark) > FOLLOWED:
                    self._renew()
        finally:
            os.close(self._lifelines.pop())
            for pid in self._pids + self._retiring:
                os.waitpid(pid, 0)

    def _renew(self) -> None:
        self._mark = self._replica.mark()
        self._replica.refresh()
        with suppress(StreamtempError):  # What a first question loads and builds is then shared too.
            self._replica.engine.recommend_many([None, *self._replica.engine.nodes("src", 1)])
        (watched, lifeline), first = os.pipe(), self._renewals % 2 * self._count
        self._lifelines.append(lifeline)
        self._pids, self._retiring, self._renewals = [], self._pids, self._renewals + 1
        for slot in range(first, first + self._count):
            if not (pid := os.fork()):
                try:
                    self._work(slot, watched)
                except BaseException:
                    traceback.print_exc()
                finally:
                    os._exit(0)
            self._pids.append(pid)
        os.close(watched)
        if len(self._lifelines) > 1:
            os.close(self._lifelines.pop(0))

    def _work(self, slot: int, watched: int) -> None:
        gc.freeze()  # The collector would otherwise write to, and so copy, every page of the parent's objects.
        for lifeline in self._lifelines:
            os.close(lifeline)
        self._times.slot = slot
        with running(self._app, self._listener, _HANDOVER):
            while not (self._stopping() or select.select([watched], [], [], POLL)[0]):
                if self._replica.written_since(self._mark) <= FOLLOWED:
                    self._replica.refresh()


def _alive(pids: list[int]) -> list[int]:
    return [pid for pid in pids if not os.waitpid(pid, os.WNOHANG)[0]]
