"""Each test runs a copy of the package in a new process, with a home folder of its own."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import streamtemp

PROGRAM = """
import numpy as np
from streamtemp.numeric.dense import normalise

vectors = np.array([[0, 2]], np.float32)
normalise(vectors)
print(vectors.tolist(), "loaded" if normalise.stats.cache_hits else "compiled")
"""


@pytest.fixture
def numeric(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return (
        shutil.copytree(Path(streamtemp.__file__).parent, tmp_path / "streamtemp", ignore=ignored) / "numeric"
    )


def run(folder, program=PROGRAM):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["HOME"] = str(folder / "home")
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith("[[0.0, 1.0]]") and not done.stderr
    return done.stdout.split()[-1]


def test_a_kernel_is_compiled_once_and_again_after_the_primitives_change(tmp_path, numeric):
    assert [run(tmp_path), run(tmp_path)] == ["compiled", "loaded"]
    with (numeric / "primitives.py").open("a") as file:
        file.write("# Changed.\n")
    assert run(tmp_path) == "compiled"


@pytest.mark.parametrize(
    ("statement", "expression"),
    [
        ("from streamtemp.graph.step import step", "step()"),
        ("from .graph.step import step as other", "other()"),
        ("from streamtemp.graph import step", "step.step()"),
        ("from streamtemp.ingest.size import SIZE", "SIZE"),
    ],
)
def test_a_kernel_follows_a_change_in_any_folder_however_it_was_imported(
    tmp_path, numeric, statement, expression
):
    package, header = numeric.parent, "from streamtemp.numeric.jit import inline, kernel\n"
    (package / "graph" / "step.py").write_text(
        f"{header}from streamtemp.ingest.size import SIZE\n@inline\ndef step(): return SIZE"
    )
    (package / "user.py").write_text(f"{header}{statement}\n@kernel\ndef size(): return {expression}")
    for size in (1, 20):
        (package / "ingest" / "size.py").write_text(f"SIZE = {size}")
        assert run(tmp_path, "from streamtemp.user import size; print([[0.0, 1.0]], size())") == str(size)


def test_kernels_of_an_unwritable_package_are_kept_at_home_or_else_nowhere(tmp_path, numeric):
    (numeric / "__pycache__").touch()  # A file in a folder's place stops root too, unlike permissions.
    assert [run(tmp_path), run(tmp_path)] == ["compiled", "loaded"]
    shutil.rmtree(tmp_path / "home")
    (tmp_path / "home").touch()
    assert run(tmp_path) == "compiled"


def test_of_several_processes_one_compiles_and_the_others_load(tmp_path, numeric):
    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(run, [tmp_path] * 3)) == ["compiled", "loaded", "loaded"]


def test_a_cached_kernel_runs_without_the_rest_of_the_compiler(tmp_path, numeric):
    program = PROGRAM + "import sys; print('numba.np.arraymath' in sys.modules)"
    assert [run(tmp_path, program), run(tmp_path, program)] == ["True", "False"]
