"""`python -m streamtemp.precompile [MODEL...]` compiles kernels ahead of their first use, as when an image is built.

numba compiles a kernel for the types that it is called with, so this runs each kind of work once on generated data.
"""

import argparse
import logging
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from streamtemp import Engine, StreamtempError
from streamtemp.engine.config import DEFAULT_MODEL
from streamtemp.errors import InputError
from streamtemp.progress import Messages
from streamtemp.sample import DAY, drifting_communities
from streamtemp.sample_shop import grocery
from streamtemp.service.replica import Replica
from streamtemp.store.table_files import write_tables


def precompile(model: str, folder: Path) -> None:
    """Learn, change, follow and ask a small shop, and a network that is large enough for an index."""
    (orders, products), log, state = grocery(customers=60, days=30), folder / "orders.csv", folder / "state"
    write_tables(log, iter([orders]))
    Engine.replay(
        log, window="1d", model=model, catalog=products, alerts_per_day=10, state=state, progress=False
    )
    with Engine.open(state) as engine:
        engine.checkpoint()
        replica, (ann, bob, cy), items = Replica(state), engine.nodes("src", 3), engine.nodes("dst", 3)
        for day in range(1, 4):
            engine.push([ann, f"visitor {day}"], items[:2], f"2024-02-0{day}", [1, 2.5])
            engine.retract(ann, items[day - 1])
            engine.merge(f"visitor {day}" if day > 1 else cy, into=bob)
            engine.catalog.block(items[2])
            _ask(engine, ann, items, where={"price": {"<": 5}}, max_per={"brand": 1})
            engine.flush()
            engine.checkpoint()
            replica.refresh()
        engine.forget(bob)

    engine = Engine("1d", model, max_nodes=25_000, surprises=True)
    for events in drifting_communities(nodes=40_000, events=120_000, days=3, repeats=0.1):
        engine.push(events.src, events.dst, events.time)
        engine.advance((int(events.time[0]) // DAY + 1) * DAY)
    _ask(engine, engine.nodes("src", 1)[0], engine.nodes("dst", 3))
    engine.score(np.arange(20_000), np.arange(20_000))


def _ask(engine: Engine, node: str | int, items: list[str | int], **conditions: Any) -> None:
    for filters in (
        {},
        {"exclude_seen": True, "offset": 5},
        {"allow": items},
        {"exclude": items},
        conditions,
    ):
        engine.recommend_many([node, None], **filters)
        engine.recommend(node, basket=items[:1], max_repeats=0.5, **filters)
        engine.rank(node, items, **filters)
        with suppress(InputError):  # The model may have no vectors.
            engine.similar(items[0], side="dst", **filters)
            engine.vectors([node], side="src", query=True)
    engine.explain(node, items)
    engine.audience(items[0])
    engine.alerts()
    engine.movers()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m streamtemp.precompile", description="Compile the kernels now."
    )
    parser.add_argument(
        "models", nargs="*", default=[DEFAULT_MODEL], metavar="MODEL", help="blend by default"
    )
    logging.disable(logging.WARNING)  # They would be about the generated data.
    try:
        for name in parser.parse_args().models:
            with Messages().compiling(), tempfile.TemporaryDirectory() as scratch:
                precompile(name, Path(scratch))
            print(f"The kernels for {name} are compiled.")
    except StreamtempError as error:
        parser.error(str(error))
