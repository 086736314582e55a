import subprocess
import sys

import pytest

from streamtemp.cli import ahead
from streamtemp.numeric.jit import kernel

PROGRAM = """
import gc, sys
from streamtemp import Engine
from streamtemp.cli.ahead import PARTS
from streamtemp.numeric.compiler import Kernel
from streamtemp.sample import drifting_communities

def used():
    return {(own, kinds) for own in gc.get_objects() if type(own) is Kernel for kinds in own.signatures}

model = sys.argv[1]
engine = Engine("1d", model)
for events in drifting_communities(nodes=200, events=3000, days=4):
    engine.push(events.src, events.dst, events.time)
before = used()
for part in PARTS[model]:
    part(model)
print(len(before) > 20, [(own.__name__, kinds) for own, kinds in used() - before])
"""


@pytest.mark.parametrize("model", ahead.PARTS)
def test_the_parts_compile_only_what_a_real_run_needs(model):
    done = subprocess.run([sys.executable, "-c", PROGRAM, model], capture_output=True, text=True)
    assert done.stdout == "True []\n", done.stderr


@pytest.mark.parametrize(
    ("threads", "model", "compiles", "expected"),
    [
        (3, None, True, 2),
        (16, "retrofit", True, 2),
        (1, None, True, 0),
        (3, None, False, 0),
        (3, "dtine", True, 0),
    ],
)
def test_processes_start_only_for_spare_cores_and_end_with_the_command(
    monkeypatch, threads, model, compiles, expected
):
    started = []

    class Noted(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            started.append(self)

    monkeypatch.setenv("STREAMTEMP_THREADS", str(threads))
    monkeypatch.setattr(subprocess, "Popen", Noted)
    with ahead.compiling_ahead(model):
        for _ in range(2 * compiles):
            kernel(eval("lambda: 1"))()  # It has no file, so it is never in the cache.
    assert len(started) == expected and all(process.returncode is not None for process in started)
