"""One generated log in every form, and the states learned from it. Each is made when it is first needed."""

import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.race.logs import generated

ENDS = "src", "dst"
DAYS = 20
PART = 2000  # Rows in each file of a folder.
FEWEST = 2000  # Events in the smallest log, which serves to load the kernels.
HUB_SOURCE, HUB_DESTINATION = "-1", "-2"


def _renamed(log, name):
    names = pd.Series({node: name(int(node)) for node in np.union1d(log.src, log.dst)})
    return log.assign(**{end: log[end].map(names) for end in ENDS})


def _with_hubs(log):
    """One source makes a quarter of the events, and one destination gets another quarter."""
    turn = log.index % 4
    return log.assign(
        src=log.src.mask(turn == 1, int(HUB_SOURCE)), dst=log.dst.mask(turn == 2, int(HUB_DESTINATION))
    )


def _catalog(log):
    ids = log.dst.unique()
    names = [f"word{node % 311} word{node % 4999} pack of {node % 12}" for node in ids]
    return pd.DataFrame(
        {"id": ids, "aisle": ids % 50, "brand": ids % 997, "price": ids % 9973 / 100, "name": names}
    )


def _dated(log, form):
    seconds, places = np.unique(log.time, return_inverse=True)
    return log.assign(time=pd.to_datetime(seconds, unit="s").strftime(form)[places])


# How each file's table is made from the log. Its ending says how it is written.
TABLES = {
    "log": lambda log: log,
    "uuids": lambda log: _renamed(log, lambda node: str(uuid.uuid5(uuid.NAMESPACE_OID, str(node)))),
    "addresses": lambda log: _renamed(log, "someone-{}@example.com".format),
    "iso-dates": lambda log: _dated(log, "%Y-%m-%dT%H:%M:%SZ"),
    "us-dates": lambda log: _dated(log, "%m/%d/%Y %I:%M:%S %p"),
    "bad-rows": lambda log: log.assign(src=log.src.astype(str).mask(log.index % 10 == 0, "")),
    "mixed-types": lambda log: log.assign(
        src=log.src.astype(object).mask(log.src % 2 == 0, log.src.astype(str))
    ),
    "unsorted": lambda log: log.sample(frac=1, random_state=0),
    "hubs": _with_hubs,
    "kinds": lambda log: log.assign(event=np.array(["view", "cart", "buy"])[log.index % 3]),
    "returns": lambda log: log.assign(event=np.where(log.index % 100, "buy", "return")),
    "catalog": _catalog,
}
STATES = {  # What `replay` is given for each.
    "retrofit": "log.csv --model retrofit",
    "factors": "log.csv --model factors",
    "blend": "log.csv --catalog catalog.csv",
    "blend with hubs": "hubs.csv",
}


class Data:
    """A log with twenty events for each node, in twenty days. Its files and states are kept in a folder."""

    def __init__(self, folder, events):
        self.folder, self.events = Path(folder, str(events)).absolute(), events
        self.folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def log(self):
        days = generated(self.events, self.events // 20, DAYS)
        return pd.concat(
            [pd.DataFrame({"src": day.src, "dst": day.dst, "time": day.time}) for day in days],
            ignore_index=True,
        )

    @cached_property
    def tenth(self):
        return Data(self.folder.parent, max(self.events // 10, FEWEST))

    @cached_property
    def pairs(self):
        """Sources and destinations to ask about, as text. They are drawn by event, so the busy ones come often."""
        drawn = self.log.sample(FEWEST, random_state=0)
        return list(zip(drawn.src.astype(str), drawn.dst.astype(str), strict=True))

    def file(self, name):
        path = self.folder / name
        if not path.exists():
            table = TABLES[name.partition(".")[0]](self.log)
            if path.suffix == ".parquet":
                table.to_parquet(path)
            elif path.suffix == ".jsonl":
                table.to_json(path, orient="records", lines=True)
            elif path.suffix == ".parts":
                path.mkdir()
                for number, part in table.groupby(table.index // PART):
                    part.to_csv(path / f"{number:06}.csv", index=False)
            else:
                table.to_csv(path, index=False)
        return path

    def word(self, word):
        """A word of a command, with the path in place of the name of one of the files."""
        return self.file(word) if "." in word and word.partition(".")[0] in TABLES else word

    def state(self, name):
        path = self.folder / name
        if not path.exists():
            new = Path(tempfile.mkdtemp(dir=self.folder))
            replay = ["replay", *map(self.word, STATES[name].split()), "--window", "1d", "--state", new]
            subprocess.run([sys.executable, "-m", "streamtemp", *replay], check=True, capture_output=True)
            new.rename(path)
        return path

    @contextmanager
    def copy(self, name):
        """A state that may be changed."""
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            yield shutil.copytree(self.state(name), Path(folder, "state"))
