"""`streamtemp compare` with a grid, seeds or a cluster: a replay for each, and a table of them all."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from streamtemp.cli.terminal import out, print_json, print_table, printable, say
from streamtemp.engine.replaying import inferred_options
from streamtemp.errors import SettingsError, StreamtempError
from streamtemp.evaluation.spread import format_spread
from streamtemp.sweep.grid import Variant
from streamtemp.sweep.leaderboard import METRICS, leaderboard
from streamtemp.sweep.sweep import Sweep
from streamtemp_connectors.options import ReadOptions
from streamtemp_connectors.replay import Replay

_COLUMNS = {"auc": "AUC", "ap": "AP", "mrr": "MRR", "new_mrr": "new MRR"}


def run_sweep(
    given: dict[str, Any], how: ReadOptions, variants: Sequence[Variant], options: dict[str, Any]
) -> None:
    """Run a sweep and print its table. `given` holds the command's parameters, and `options` the engine's."""
    by, snapshots, first = given["sort"] or "mrr", given["snapshots"], options.pop("seed", 0)
    seeds = range(first, first + (given["seeds"] or 1))
    if by not in METRICS:
        raise SettingsError(f"--sort takes one of {', '.join(METRICS)}; not {by!r}.")
    if given["cluster"] and given["jobs"]:
        raise SettingsError("--jobs counts local processes. On a cluster, each worker thread takes a run.")
    if snapshots and "window" in options:
        raise SettingsError("Give --window or --snapshots, not both.")
    options |= {"window": f"{snapshots} snapshots"} if snapshots else {}
    with _stopped_by_sigterm(), Sweep(given["state"], given["cluster"], given["jobs"]) as sweep:
        with Replay(given["logs"], how) as source:
            for note in source.notes:
                say(note)
            events = sweep.plan(source, variants, seeds, inferred_options(source, options, snapshots, say))
        if events.rejected:
            say(f"warning: {events.rejected:,} rows cannot be used. `streamtemp inspect` says why.")
        _perform(sweep)
        result = _result(sweep, by)
        (print_json if given["json"] else _show)(result)
    if failures := result["failures"]:
        raise StreamtempError(f"{len(failures)} of {len(sweep.runs)} runs failed. Rerun to retry them.")


def _perform(sweep: Sweep) -> None:
    total, shown = len(sweep.runs), set()
    before = f", {sweep.succeeded:,} of them done before" if sweep.succeeded else ""
    say(f"Runs: {total:,}{before}. Progress is kept in {sweep.folder}.")
    try:
        for run, outcome in sweep.perform():
            if "error" in outcome:
                news = f"failed. {outcome['error']}"
                news += "" if outcome["error"] in shown else f"\n{outcome.get('traceback', '')}".rstrip()
                shown.add(outcome["error"])
            else:
                mrr, resumed = outcome["metrics"][run.variant.model]["mrr"], outcome["resumed_at"]
                news = "nothing to score" if mrr is None else f"MRR {mrr:.3f}"
                news += f" (resumed after {resumed:,} events)" if resumed else ""
            say(f"[{len(sweep.outcomes)}/{total}] {run}: {news}")
    except (KeyboardInterrupt, StreamtempError) as stop:
        say(f"Stopped with {sweep.succeeded:,} of {total:,} runs done. The same command goes on from here.")
        if isinstance(stop, KeyboardInterrupt):
            raise typer.Exit(130) from None
        raise


@contextmanager
def _stopped_by_sigterm() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that the worker processes are stopped too."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _result(sweep: Sweep, by: str) -> dict[str, Any]:
    ended, log = [(run, sweep.outcomes[run.folder]) for run in sweep.runs], sweep.runs[0].events
    failures = [
        {"model": run.variant.model, "grid": run.variant.varied, "seed": run.seed, "error": outcome["error"]}
        for run, outcome in ended
        if "error" in outcome
    ]
    result: dict[str, Any] = {}
    if status := next((outcome for _, outcome in ended if "error" not in outcome), None):
        unread = {"read": log.skipped + log.rejected, "skipped": log.skipped, "rejected": log.rejected}
        result["events"] = {fate: count + unread.get(fate, 0) for fate, count in status["events"].items()}
        result |= {name: status[name] for name in ("nodes", "windows", "window")}
    return result | {"sort": by, "results": leaderboard(ended, by), "failures": failures}


def _show(result: dict[str, Any]) -> None:
    if not (rows := result["results"]):
        return
    columns = _COLUMNS | {result["sort"]: _COLUMNS.get(result["sort"], result["sort"])}
    axes = list(dict.fromkeys(name for row in rows for name in row["grid"]))
    size = "{events[learned]:,} events, {nodes:,} nodes, {windows:,} windows of {window}".format(**result)
    out.print(printable(size))
    out.print(f"Mean ± standard deviation over the seeds, sorted by {columns[result['sort']]}\n")
    table = []
    for row in rows:
        values = [row["grid"].get(name, "") for name in axes]
        scores = [format_spread(row["metrics"][name]) for name in columns]
        seconds = f"{row['costs']['learn_seconds']['mean']:.2f}" if row["costs"] else ""
        table.append([row["model"], *values, *scores, len(row["seeds"]), seconds])
    header = ["model", *axes, *columns.values(), "seeds", "learn s"]
    print_table(header, table, numbers=range(1 + len(axes), len(header)))
