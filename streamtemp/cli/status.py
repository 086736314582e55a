"""`streamtemp status`, and the summary that other commands end with."""

from collections.abc import Iterable
from typing import Any

from streamtemp.cli import options
from streamtemp.cli.terminal import out, print_json, print_table, printable, say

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


def status(
    state: options.State,
    json: options.Json = False,
    cluster: options.Cluster = None,
    config: options.Config = None,
) -> None:
    """Show what became of the events, and how the model scores beside the baselines."""
    engine = options.reader(state, cluster)
    show_status(engine.status(), json)
    if isinstance(engine.position, dict) and (lost := engine.position.get("lost")):
        say(f"warning: The broker dropped {lost} messages before they could be read.")


def show_status(status: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(status)
        return
    events = status["events"]
    fates = ", ".join(f"{count:,} {fate}" for fate, count in events.items() if count and fate != "read")
    out.print(f"{events['read']:,} events" + (f": {fates}" if fates else ""))
    out.print(f"{status['nodes']:,} nodes, {status['windows']:,} windows of {printable(status['window'])}")
    notes = {
        "unknown": "Events not scored because a node was new: {:,}",
        "dropped_nodes": "Idle nodes dropped to keep to the limits on nodes and memory: {:,}",
        "dropped_pairs": "Old pairs dropped to keep to the memory limit: {:,}",
        "split_windows": "Times that a window was too large for the memory limit, and was learned in parts: {:,}",
        "drifts": "Drift alarms: {:,}",
        "effective_rank": "Effective rank of the last window's vectors: {:.1f}",
    }
    for name, note in notes.items():
        if status[name]:
            out.print(note.format(status[name]))
    show_served(status["metrics"])
    out.print("\nSampled: each link is ranked among 50 negatives, as of the start of its window")
    rows = [[model, *_cells(metrics, _COLUMNS.values())] for model, metrics in status["metrics"].items()]
    print_table(["model", *_COLUMNS], rows)


def show_served(metrics: dict[str, dict[str, Any]]) -> None:
    """The table of served scores, if there are any."""
    if judged := {model: own for model, own in metrics.items() if own["served_links"]}:
        first, names = (
            next(iter(judged.values())),
            [f"served_{name}" for name in (*_SERVED.values(), "coverage")],
        )
        rows = [[model, *_cells(own, names)] for model, own in judged.items()]
        rows.append(["live rule", *_cells(first, [f"rule_{name}" for name in _SERVED.values()]), "-"])
        out.print(
            f"\nServed: the top ten of all destinations, just before {first['served_links']:,} of the events"
        )
        print_table(["model", *_SERVED, "coverage"], rows)


def _cells(metrics: dict[str, Any], names: Iterable[str]) -> list[str]:
    return ["-" if metrics[name] is None else f"{metrics[name]:.3f}" for name in names]
