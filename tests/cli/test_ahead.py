import subprocess
import sys

import pytest

from streamtemp import Engine
from streamtemp.cli import ahead
from streamtemp.models.blend import pairs
from streamtemp.numeric.compiler import awaits_cache
from streamtemp.numeric.jit import kernel

PROGRAM = """
import gc
from streamtemp import Engine
from streamtemp.cli import ahead
from streamtemp.numeric.compiler import Kernel
from streamtemp.sample import drifting_communities

def used():
    return {(own, kinds) for own in gc.get_objects() if type(own) is Kernel for kinds in own.signatures}

engine = Engine("1d")
for events in drifting_communities(nodes=200, events=3000, days=4):
    engine.push(events.src, events.dst, events.time)
before = used()
ahead.compile_pairs()
print(len(before) > 20, [(own.__name__, kinds) for own, kinds in used() - before])
"""


def test_the_second_process_compiles_what_a_real_run_needs():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.stdout == "True []\n", done.stderr


def test_a_kernel_awaits_the_cache_until_it_is_compiled():
    ahead.compile_pairs()
    assert not awaits_cache(pairs.build_pairs)
    assert awaits_cache(kernel(lambda: "never called"))
    assert not awaits_cache(kernel(eval("lambda: 'it has no file, and so no cache'")))


@pytest.mark.parametrize(
    ("threads", "model", "saved", "missing", "expected"),
    [
        (2, None, None, True, 1),
        (2, None, None, False, 0),
        (1, "blend", None, True, 0),
        (2, "retrofit", None, True, 0),
        (2, None, "recency", True, 0),
    ],
)
def test_it_starts_only_where_it_helps_and_ends_with_the_command(
    monkeypatch, tmp_path, threads, model, saved, missing, expected
):
    started = []

    class Noted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    if saved:
        with Engine("1h", saved, state=tmp_path) as engine:
            engine.push("ann", "bob", 0)
    monkeypatch.setenv("STREAMTEMP_THREADS", str(threads))
    monkeypatch.setattr(subprocess, "Popen", Noted)
    monkeypatch.setattr(ahead, "awaits_cache", lambda _: missing)
    with ahead.compiling_ahead(model, tmp_path) as meanwhile:
        meanwhile()
    assert len(started) == expected and all(process.returncode is not None for process in started)
