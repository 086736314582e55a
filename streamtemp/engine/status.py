"""An engine's counts and scores, and the summary that the commands and a notebook show of them."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from streamtemp.engine.tabular import Tabular
from streamtemp.progress import printable, text_table

_SERVED = {"Hit@10": "hits", "NDCG@10": "ndcg", "new Hit@10": "new_hits", "new NDCG@10": "new_ndcg"}
_COLUMNS = {
    "AUC": "auc",
    "AP": "ap",
    "MRR": "mrr",
    "Hits@10": "hits",
    "NDCG@10": "ndcg",
    "new AUC": "new_auc",
    "new MRR": "new_mrr",
    "hist. AUC": "hist_auc",
}
_NOTES = {
    "unknown": "Events not scored because a node was new: {:,}",
    "dropped_nodes": "Idle nodes dropped to keep to the limits on nodes and memory: {:,}",
    "dropped_pairs": "Old pairs dropped to keep to the memory limit: {:,}",
    "split_windows": "Times that a window was too large for the memory limit, and was learned in parts: {:,}",
    "retractions": "Retractions, such as returns: {:,}",
    "merges": "Aliases merged into other nodes: {:,}",
    "drifts": "Drift alarms: {:,}",
    "effective_rank": "Effective rank of the last window's vectors: {:.1f}",
}


class Status(Tabular, dict[str, Any]):
    """What `Engine.status` returns: a dict that prints as `streamtemp status` does. As a table, it is the scores.

    Examples
    --------
    >>> from streamtemp import Engine
    >>> engine = Engine("1h", "recency")
    >>> _ = engine.push("ann", ["bob", None], 60), engine.flush()
    >>> engine.status()
    2 events: 1 learned, 1 rejected
    2 nodes, 1 windows of 1h
    ...
    >>> engine.status()["nodes"], engine.status().to_arrow()["model"].to_pylist()
    (2, ['recency', 'edgebank', 'popularity'])
    """

    def __repr__(self) -> str:
        notes = [note.format(self[name]) for name, note in _NOTES.items() if self.get(name)]
        return "\n\n".join(filter(None, ["\n".join([self.counts(), *notes]), self.served(), self.sampled()]))

    def to_arrow(self) -> pa.Table:
        """A row for each model, with its mean scores."""
        return pa.Table.from_pylist([{"model": model} | own for model, own in self["metrics"].items()])

    def counts(self) -> str:
        """Two lines: what became of the events, and the size of the network."""
        events = self["events"]
        fates = ", ".join(f"{count:,} {fate}" for fate, count in events.items() if count and fate != "read")
        size = f"{self['nodes']:,} nodes, {self['windows']:,} windows of {printable(self['window'])}"
        return f"{events['read']:,} events{': ' if fates else ''}{fates}\n{size}"

    def served(self) -> str:
        """The table of served scores as text, which is empty if there are none."""
        if not (judged := {model: own for model, own in self["metrics"].items() if own["served_links"]}):
            return ""
        first, names = (
            next(iter(judged.values())),
            [f"served_{name}" for name in (*_SERVED.values(), "coverage")],
        )
        rows = [[model, *_cells(own, names)] for model, own in judged.items()]
        rows.append(["live rule", *_cells(first, [f"rule_{name}" for name in _SERVED.values()]), "-"])
        title = (
            f"Served: the top ten of all destinations, just before {first['served_links']:,} of the events"
        )
        return f"{title}\n{text_table(['model', *_SERVED, 'coverage'], rows)}"

    def sampled(self) -> str:
        """The table of sampled scores as text."""
        rows = [[model, *_cells(metrics, _COLUMNS.values())] for model, metrics in self["metrics"].items()]
        title = "Sampled: each link is ranked among 50 negatives, as of the start of its window"
        return f"{title}\n{text_table(['model', *_COLUMNS], rows)}"


def _cells(metrics: dict[str, Any], names: Iterable[str]) -> list[str]:
    return ["-" if metrics[name] is None else f"{metrics[name]:.3f}" for name in names]
