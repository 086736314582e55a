"""The whole way to a vector store: export, load into faiss, learn more, apply the delta, and search.

pip install faiss-cpu
python examples/vector_store.py run/store
"""

import subprocess
import sys
from pathlib import Path

import faiss
import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streamtemp import Engine
from streamtemp.sample import DAY, drifting_communities

if len(sys.argv) != 2:
    sys.exit(__doc__)

folder = Path(sys.argv[1])
store = faiss.IndexIDMap2(faiss.IndexFlatIP(64))  # By inner product, and in float32.


def learn(engine, days):
    for day in days:
        engine.push(day.src, day.dst, day.time)
        engine.advance((day.time[0] // DAY + 1) * DAY)
    engine.checkpoint()


def synchronise(since):
    """Bring the store up to date with the items whose vectors moved after a window."""
    export = ["export", "vectors", "--state", folder / "state", "--changed-since", str(since)]
    subprocess.run([sys.executable, "-m", "streamtemp", *export, "-o", folder / "delta.parquet"], check=True)
    items = pq.read_table(folder / "delta.parquet").filter(pc.field("side") == "dst")
    ids = items["node"].to_numpy()
    store.remove_ids(ids)
    store.add_with_ids(np.stack(items["vector"].to_numpy()), ids)
    print(f"loaded {len(ids)} of {store.ntotal} items")


def search(vector, k):
    return store.search(vector[None], k)[1][0].tolist()


days = list(drifting_communities(nodes=3000, events=20_000, days=20))
with Engine("1d", "factors", bipartite=True, state=folder / "state") as engine:
    learn(engine, days[:-1])
    synchronise(since=0)
    loaded = engine.settled_windows

    learn(engine, days[-1:])
    synchronise(since=loaded)

    customer, item = int(days[-1].src[0]), int(days[-1].dst[0])
    print("for a customer, the store:", search(engine.vectors(customer, query=True), 5))
    print("for a customer, the engine:", [node for node, _ in engine.recommend(customer, 5)])
    print("like an item, the store:", search(store.reconstruct(item), 6)[1:])
    print("like an item, the engine:", [node for node, _ in engine.similar(item, 5, side="dst")])
