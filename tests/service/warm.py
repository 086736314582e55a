"""Importing this loads the modules and kernels that `follow` and `serve` use, for processes to fork from."""

import tempfile
from pathlib import Path

import httpx  # noqa: F401
import pytest  # noqa: F401

import streamtemp.cli
import streamtemp.engine.replaying
import streamtemp.service.app
import streamtemp.service.follower  # noqa: F401
import streamtemp_connectors.replay  # noqa: F401
from streamtemp import Engine
from streamtemp_connectors.live import open_live
from streamtemp_connectors.options import ReadOptions
from tests.service.traffic import HEADER, traffic

with tempfile.TemporaryDirectory() as folder:
    log, state = Path(folder, "log.csv"), Path(folder, "state")
    log.write_text(HEADER + "".join(traffic(3000)))
    with Engine("1h", "retrofit", state=state) as engine, open_live([str(log)], ReadOptions()) as source:
        while batch := source.read():
            engine.feed(batch)
        engine.checkpoint()
    Engine.open(state, read_only=True).recommend("n1", exclude_seen=True)
