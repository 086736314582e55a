"""Bring a state of an earlier format up to the present one."""

import numpy as np
import pyarrow as pa

from streamtemp.graph.recent import RecentEvents
from streamtemp.ingest.times import EARLIEST
from streamtemp.numeric.arrays import State
from streamtemp.windows import watermark
from streamtemp.windows.corrections import Corrections

_HALF_LIVES = np.array([1 / 4, 2, 16, 256])  # In windows, as they always were in format 1.
_RANKER_INPUTS = """
sent_slow sent_lasting sent_habit sent_recency received_slow received_lasting received_habit received_recency
seen two_steps two_steps_recent two_steps_number three_steps three_steps_recent three_steps_number cosine
long_taste short_taste vector_length links_in_instant links_in_fast links_in_slow links_in_lasting
new_in_instant new_in_fast new_in_slow new_in_lasting reached_recency links_out_instant links_out_fast
links_out_slow new_out_fast active_recency youth degree known source_contacts source_out_fast source_out_slow
source_new_slow source_in_fast source_active source_reached source_youth
"""  # In format 2, in the order of their columns.


def migrate(state: State, version: int, one_direction: bool) -> None:
    """Change, in place, a state that was saved in this format. Each change of format adds its steps here.

    `one_direction` says whether the network is bipartite or undirected.
    """
    if version < 2:
        for name, model in state["models"].items():
            _give_blend_ages(state["network"], name, model)
    if version < 3:
        _keep_pushed_spellings(state["inbox"]["intake"])
        _give_clock_votes(state["inbox"]["windower"])
        for name, model in state["models"].items():
            _shrink_blend(state["network"]["nodes"]["tables"], name, model, one_direction)
        state["memory"], state["totals"]["dropped_pairs"] = {"usage": 0, "events": 0}, 0
        state["outputs"] = state.pop("journal")  # The latest metrics and rejects.
        state["network"]["recent"], state["served"] = RecentEvents().state(), None
        state["network"]["catalog"] = state["network"]["aliases"] = None
        state["inbox"]["corrections"], state["network"]["blocklist"] = Corrections().state(), {}
        for model in state["models"].values():
            _shrink_ranker_buffer(model)


def _give_blend_ages(network: State, name: str, model: State) -> None:
    """Format 1 kept counts at four speeds and no times, so ages are read off how far the counts have faded.

    The ranker was trained on other features, so it is reset.
    """
    tables = network["nodes"]["tables"]
    if f"{name}.clocks" not in tables or not {"span", "contacts", "ranker"} <= model.keys():
        return

    window, now = model.pop("span") / 1e6, network["now"] / 1e6
    stamps = tables[f"{name}.stamps"] = tables.pop(f"{name}.clocks")
    last, first = stamps["values"].T
    stamps["values"] = np.column_stack(
        [last[:, None] / _HALF_LIVES, now - (network["clock"] - last) * window]
    )

    totals = tables[f"{name}.totals"]
    ages = _ages(totals["values"][:, :8].reshape(-1, 2, 4), window)
    totals["values"] = np.column_stack([totals["values"], ages, (last - first) * window]).astype(np.float32)

    contacts = model["contacts"]
    counts = contacts["lists"]["1"].reshape(-1, 2, 4)
    counts = np.dstack([counts[:, :, [2, 3, 1]], _ages(counts, window)])
    contacts["lists"]["1"] = counts.reshape(-1, 8).astype(np.float32, order="C")
    contacts["now"] = np.append(network["clock"] / _HALF_LIVES, now)
    model["ranker"] = None
    _give_blend_ages(network, f"{name}.embedding", model.get("embedding", {}))


def _ages(counts: np.ndarray, window: float) -> np.ndarray:
    """In seconds, from the fastest count that has not faded away, as a share of the slowest. Exact for one event."""
    shares = np.clip(counts[..., :3] / np.maximum(counts[..., 3:], 1e-30), 1e-30, 1)
    ages = -np.log2(shares) / (1 / _HALF_LIVES[:3] - 1 / _HALF_LIVES[3]) * window
    ages = np.select(
        [shares[..., 0] > 1e-6, shares[..., 1] > 1e-6], [ages[..., 0], ages[..., 1]], ages[..., 2]
    )
    return np.where(counts[..., 3] > 1e-12, ages, 1e18)


def _shrink_ranker_buffer(model: State) -> None:
    """Format 2 remembered groups of 64 pairs, in steps of 1/1024. Format 3 has groups of 32, in steps of 1/8.

    A group keeps its links and a random half or so of its other pairs, which then each stand for more.
    """
    if not (model.keys() >= {"contacts", "ranker", "watch"} and (ranker := model["ranker"])):
        return
    labels = ranker["marks"][:, 0]
    kept = np.argsort(np.random.default_rng(0).random(labels.shape) - 2 * labels)[:, :32]
    marks, links = np.take_along_axis(ranker["marks"], kept[:, None], 2), labels.sum(axis=1, keepdims=True)
    marks[:, 1] += (1 - marks[:, 0]) * np.log((64 - links) / (32 - links))
    features = np.take_along_axis(ranker["features"], kept[..., None], 1)
    ranker |= {"marks": marks, "features": np.rint(features / 128).astype(np.uint8), "groups": len(marks)}
    ranker |= {"names": _RANKER_INPUTS.split(), "moments": ranker.pop("powers")}
    _shrink_ranker_buffer(model.get("embedding", {}))


def _give_clock_votes(windower: State) -> None:
    """Format 2 kept no order of arrival across open windows, so their events are numbered window by window.

    Its clock had no history, so it starts without one. If it is stuck in the future, a short run of events from
    behind sets it back.
    """
    count, on_time, gate = 0, 0, windower.pop("gate")
    for index, window in windower["open"].items():
        time = window["events"]["time"]
        window |= {"index": int(index), "serials": count + np.arange(len(time))}
        count, on_time = count + len(time), on_time + int(np.count_nonzero(time >= window["floor"]))
    clock, recent, time = watermark.new_clock(), np.zeros(watermark.RECENT, np.int64), gate["held"]["time"]
    clock[[watermark.LATEST, watermark.SPAN, watermark.RELEASED]] = gate["clock"]
    clock[[watermark.ORIGIN, watermark.SUPPORT]] = gate["clock"][0], on_time
    clock[watermark.NEXT_REVIEW] = watermark.PATIENCE
    held = {
        "events": gate["held"],
        "serials": count + np.arange(len(time)),
        "hidden": np.zeros(len(time), bool),
        "files": pa.array([file for file, _ in gate["places"]], pa.string()),
        "lines": np.array([line for _, line in gate["places"]], np.int64),
    }
    windower["guard"] = {"held": held, "clock": clock, "recent": recent, "rejected": 0}
    windower |= {
        "closed": {},
        "most_open": 2**60,
        "splits": 0,
        "announced": EARLIEST,
        "next_serial": count + len(time),
    }


def _keep_pushed_spellings(validator: State) -> None:
    """A program that has pushed the id "14.0" goes on with that node, where a new stream would call it "14"."""
    styles = [["dst", "verbatim"], ["src", "verbatim"]] if validator["ids"] == "string" else []
    validator.update(styles=styles, integer_end=None)


def _shrink_blend(tables: State, name: str, model: State, one_direction: bool) -> None:
    """Format 2 kept a stamp of five numbers with each node, and both directions with each contact."""
    if f"{name}.stamps" not in tables or not {"contacts", "ranker"} <= model.keys():
        return
    contacts, stamps = model["contacts"], tables.pop(f"{name}.stamps")["values"]
    spans, totals = tables[f"{name}.spans"], tables[f"{name}.totals"]
    # Nodes have the same stamp if their last window is the same. A row that is not in use has window 0.
    windows = np.append(0, tables["last_active"]["values"])
    _, firsts, places = np.unique(windows, return_index=True, return_inverse=True)
    contacts["stamps"] = np.vstack([np.zeros((1, 5)), stamps[firsts[1:] - 1]])
    totals["values"] = np.column_stack([totals["values"], places[1:].astype(np.float32)])
    spans["values"], counts = spans["values"].astype(np.int32), contacts["lists"]["1"]
    contacts |= {"most_stamps": 1024, "holes": len(counts) - int(spans["values"][:, 2].sum())}
    if one_direction:  # The fourth number is the age, which is 1e18 in a direction without events.
        contacts["lists"]["1"] = np.where(counts[:, 3:4] < 1e17, counts[:, :4], counts[:, 4:])
    _shrink_blend(tables, f"{name}.embedding", model.get("embedding", {}), one_direction)
