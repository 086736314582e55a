"""Each test runs a copy of the package in a new process, with a home folder of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamtemp

PROGRAM = """
import numpy as np
from streamtemp.kernels.rows import normalise

vectors = np.array([[0, 2]], np.float32)
normalise(vectors)
print(vectors.tolist(), "loaded" if normalise.stats.cache_hits else "compiled")
"""


@pytest.fixture
def kernels(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return (
        shutil.copytree(Path(streamtemp.__file__).parent, tmp_path / "streamtemp", ignore=ignored) / "kernels"
    )


def run(folder):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["HOME"] = str(folder / "home")
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.stdout.startswith("[[0.0, 1.0]]") and not done.stderr
    return done.stdout.split()[-1]


def test_a_kernel_is_compiled_once_and_again_after_the_primitives_change(tmp_path, kernels):
    assert [run(tmp_path), run(tmp_path)] == ["compiled", "loaded"]
    with (kernels / "primitives.py").open("a") as file:
        file.write("# Changed.\n")
    assert run(tmp_path) == "compiled"


def test_kernels_of_an_unwritable_package_are_kept_at_home_or_else_nowhere(tmp_path, kernels):
    (kernels / "__pycache__").touch()  # A file in a folder's place stops root too, unlike permissions.
    assert [run(tmp_path), run(tmp_path)] == ["compiled", "loaded"]
    shutil.rmtree(tmp_path / "home")
    (tmp_path / "home").touch()
    assert run(tmp_path) == "compiled"
