"""A model to which things happen part way through a log, once it has a checkpoint."""

import os
import signal
import time
from pathlib import Path

from streamtemp.models.embedding.retrofit import Retrofit, RetrofitSettings
from streamtemp.numeric.threads import thread_count


class UnluckySettings(RetrofitSettings):
    mishap: str = "none"
    marks: str = ""  # A folder, in which each mishap that happens only once leaves its process's id.


class Unlucky(Retrofit):
    schema = UnluckySettings

    def prepare(self, snapshot, train=True):
        mishap = self.settings.mishap
        mark = Path(self.settings.marks, mishap)
        if mishap == "raise":
            raise ZeroDivisionError("as planned")
        if mishap == "always-die":
            os.kill(os.getpid(), signal.SIGKILL)
        if mishap == "threads":
            mark.write_text(str(thread_count()))
        if mishap in ("die", "stall") and not mark.exists():
            if snapshot.number == 2:
                time.sleep(1)  # After so long, a checkpoint is due.
            if snapshot.number == 7:
                mark.write_text(str(os.getpid()))
                os.kill(os.getpid(), signal.SIGKILL) if mishap == "die" else time.sleep(100)
        return super().prepare(snapshot, train)
