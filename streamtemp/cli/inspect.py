"""`streamtemp inspect`: how a log will be read, what is odd about it, and a fitting window."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from streamtemp.cli import options, reading
from streamtemp.cli.terminal import out, printable

if TYPE_CHECKING:
    from streamtemp.ingest.times import TimeUnit
    from streamtemp_connectors.files.summary import LogSummary
    from streamtemp_connectors.replay import Replay

_LENGTHS = {"days": 86_400e6, "hours": 3600e6, "minutes": 60e6, "seconds": 1e6}
_EPOCHS = 1e14  # Microseconds. Numbers from 1973 on are taken for Unix times, and shown as dates too.


def inspect(
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help="Files, folders or globs.")],
    src: reading.Src = None,
    dst: reading.Dst = None,
    time: reading.Time = None,
    weight: reading.Weight = None,
    weights: reading.Weights = None,
    where: reading.Where = None,
    retract: reading.Retract = None,
    time_unit: reading.TimeUnit = None,
    time_format: reading.TimeFormat = None,
    encoding: reading.Encoding = None,
    decimal: reading.Decimal = None,
    explode: reading.Explode = None,
    missing: reading.Missing = None,
    bipartite: Annotated[
        bool | None, typer.Option(help="Whether sources and destinations are two kinds of thing.")
    ] = None,
    undirected: Annotated[
        bool, typer.Option("--undirected", help="Count a pair and its reverse as one.")
    ] = False,
    window: Annotated[
        str | None, typer.Option(help="Count the windows of this length that hold events.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Show how a log will be read or why it is refused, what is odd about it, and a fitting window."""
    how = reading.read_options(locals())
    from streamtemp_connectors.files.summary import LogSummary
    from streamtemp_connectors.replay import Replay

    with Replay(logs, how, strict=False) as replay:
        facts = [("refused", line) for line in (replay.refusal or "").splitlines()]
        facts += [("reading", note) for note in replay.notes]
        summary = LogSummary(replay.two_kinds if bipartite is None else bipartite, undirected)
        summary.take(iter(replay.read, None))
        facts += _rows(summary) if replay.scans else []
        if summary.events:
            late = replay.disordered
            order = f"{late:,} of the rows are earlier than the one above" if late else "sorted by time"
            facts += [*_network(summary), *_times(summary, replay.time_unit), ("order", order)]
            facts += [("window", f"--window {replay.suggested_window()}")]
            facts += _windows(replay, window) if window and not window.endswith("events") else []
        if replay.refusal:
            facts += [("start", line) for line in replay.preview()]
    for (label, text), (above, _) in zip(facts, [("", ""), *facts], strict=False):
        out.print(f"{label * (label != above):<9}{printable(text, keep='')}")


def _windows(replay: "Replay", window: str) -> Iterator[tuple[str, str]]:
    from streamtemp.ingest.times import parse_length
    from streamtemp_connectors.files.spans import distinct

    length = max(parse_length(window, replay.time_unit, "window"), 1)
    count = sum(map(len, distinct(times // length for times in replay.times())))
    yield "window", f"With --window {window}, {count:,} of the windows hold events."


def _rows(summary: "LogSummary") -> Iterator[tuple[str, str]]:
    counts = {"events": summary.events, "self-loops": summary.loops, "retractions": summary.retractions}
    counts["filtered out"] = summary.skipped - summary.retractions
    counts["rejected"] = summary.reasons.total()
    fates = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count)
    yield "rows", f"{sum(counts.values()):,}: {fates}"
    for reason, count in summary.reasons.most_common(10):
        file, line, _, text = summary.examples[reason]
        yield "rejected", f"{count:,} because {reason}, first at {file}:{line}: {text[:100]}"


def _network(summary: "LogSummary") -> Iterator[tuple[str, str]]:
    ends = f"{summary.sources:,} sources and {summary.destinations:,} destinations"
    yield "nodes", f"{summary.nodes:,}: {ends}" + (", bipartite" if summary.bipartite else "")
    if not summary.bipartite and summary.nodes == summary.sources + summary.destinations:
        yield "nodes", "No id is on both sides. If they are two kinds of thing, pass --bipartite."
    yield "pairs", f"{summary.pairs:,}; {1 - summary.pairs / summary.events:.0%} of the events repeat one"


def _times(summary: "LogSummary", unit: "TimeUnit | None") -> Iterator[tuple[str, str]]:
    from streamtemp.ingest.times import from_micros

    assert summary.span
    first, last = summary.span
    is_dated = unit is None or last > _EPOCHS

    def moment(micros: int) -> str:
        return (
            f"{from_micros(micros, None):%Y-%m-%d %H:%M:%S}" if is_dated else str(from_micros(micros, unit))
        )

    def length(micros: int) -> str:
        if not is_dated and last < 100_000e6:  # Such small numbers may be years or steps.
            return str(from_micros(micros, unit))
        name = next((name for name, size in _LENGTHS.items() if micros >= 2 * size), "seconds")
        return f"{round(micros / _LENGTHS[name], 1 if micros > 1e6 else 6):,g} {name}"

    yield "span", f"{moment(first)} to {moment(last)}{' UTC' * is_dated} ({length(last - first)})"
    yield "times", f"{summary.distinct_times:,} distinct"
    if summary.at_zero and last > _EPOCHS:
        yield "times", f"{summary.at_zero:,} events are at time 0, which often stands for unknown."
    if summary.gaps:
        yield "gaps", "; ".join(f"{length(size)} after {moment(start)}" for size, start in summary.gaps)
