"""Commands. They run in this process, so their times leave out starting Python and importing."""

import contextlib
import io
import sys
import tempfile
from functools import partial

from benchmarks.survey import floors
from benchmarks.survey.timing import Work, once
from streamtemp.cli import main


def run(command, data, copy=None):
    """The seconds for a command. In it a log's name stands for its file, and `{model}` for that model's state."""
    said = io.StringIO()
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        state = stack.enter_context(data.copy(copy)) if copy else None
        words = [str(_meaning(word, data, state)) for word in command.split()]
        stack.enter_context(contextlib.redirect_stdout(said))
        stack.enter_context(contextlib.redirect_stderr(said))
        return once(_main, words, said)


def _meaning(word, data, copy):
    if word in ("SRC", "DST"):
        return data.pairs[0][word == "DST"]
    if word.startswith("{"):
        return copy or data.state(word.strip("{}"))
    return data.word(word)


def _main(words, said):
    try:
        main(words)
    except SystemExit as end:
        if end.code:
            raise RuntimeError(f"{' '.join(words)} failed: {said.getvalue()}") from None


def _follow(data):
    with data.file("log.csv").open() as log:
        sys.stdin = log
        try:
            return run("follow - --window 1d --model recency --state run", data)
        finally:
            sys.stdin = sys.__stdin__


def command(name, text, floor, copy=None):
    return Work(name, partial(run, text, copy=copy), floor)


def replay(name, text, floor):
    return command(f"replay {name}", f"replay --window 1d {text}", floor)


def ask(text, floor, model="blend", output=""):
    name = text.replace(" SRC", "").replace(" DST", "")
    return command(f"{name}, {model}", f"{text} --state {{{model}}} {output}", floor)


def export(text, floor, model="blend", output="out.parquet"):
    work = ask(f"export {text}", floor, model, f"-o {output}")
    return work if output.endswith("parquet") else work._replace(name=f"{work.name}, as CSV")


def change(text):
    return command(text.split()[0], f"{text} --state {{blend}}", STATUS, copy="blend")


READ = floors.reading("log.csv")
PLAIN = replay("log.csv", "log.csv --model recency", READ)
HOURLY = replay("--window 1h", "log.csv --model recency --window 1h", PLAIN)
FORMS = "uuids.csv addresses.csv iso-dates.csv us-dates.csv log.csv.gz log.jsonl log.parquet unsorted.csv hubs.csv"
RETROFIT = replay("retrofit", "log.csv --model retrofit", READ)
BLEND = replay("blend", "log.csv", READ)
STATUS = ask("status", READ)
WORKS = [
    PLAIN,
    *(replay(name, f"{name} --model recency", floors.reading(name)) for name in FORMS.split()),
    replay("a folder of small files", "log.parts --model recency", PLAIN),
    replay("bad-rows.csv", "bad-rows.csv --model recency", PLAIN),
    replay("mixed-types.jsonl", "mixed-types.jsonl --model recency", PLAIN),
    replay("--weights", "kinds.csv --model recency --weights view=1,cart=3,buy=5", PLAIN),
    replay("returns.csv", "returns.csv --model recency", PLAIN),
    HOURLY,
    replay("returns.csv --window 1h", "returns.csv --model recency --window 1h", HOURLY).smaller(),
    replay("--bipartite", "log.csv --model recency --bipartite", PLAIN),
    replay("--state", "log.csv --model recency --state run", PLAIN),
    replay("--surprises", "log.csv --model recency --surprises out.parquet", PLAIN),
    Work("follow a pipe", _follow, PLAIN),
    command("inspect", "inspect log.csv", READ),
    RETROFIT,
    *(replay(model, f"log.csv --model {model}", RETROFIT) for model in ("factors", "buy-again")),
    *(
        replay(model, f"log.csv --model {model}", RETROFIT).smaller()
        for model in ("static", "homo-lt", "heter-lt", "bcgd")
    ),
    BLEND,
    replay("blend, hubs.csv", "hubs.csv", BLEND),
    replay("blend --bipartite", "log.csv --bipartite", BLEND),
    replay("blend --catalog", "log.csv --catalog catalog.csv", BLEND),
    STATUS,
    ask("recommend SRC --explain", STATUS),
    ask("similar SRC", STATUS),
    ask("audience DST", STATUS),
    ask("alerts", STATUS),
    ask("report", STATUS, output="-o out.html"),
    export("vectors", floors.WRITING),
    export("vectors", floors.WRITING, output="out.csv"),
    export("vectors --query", floors.WRITING),
    export("movers", STATUS),
    *(export("recommendations", floors.SEARCH_ALL, model) for model in ("retrofit", "factors", "blend")),
    change("catalog catalog.csv"),
    change("retract SRC DST"),
    change("merge SRC --into DST"),
    change("forget SRC"),
]
