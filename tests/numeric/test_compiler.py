import gc
import itertools
import pickle
import subprocess
import sys

import numba
import numpy as np
import pytest

from streamtemp.numeric.jit import inline, kernel
from streamtemp.numeric.primitives import holds

NUMBERS = [np.int32(-3), np.uint16(7), 2**40, np.float32(0.1), np.nan, True]


def extremes(first, second):
    return min(first, second), max(first, second), min(first, 2), max(first, second, 1)


def test_min_and_max_give_what_numba_itself_gives():
    ours, numbas = kernel(extremes), numba.njit(extremes)
    for pair in [*itertools.pairwise(NUMBERS), (NUMBERS[0], NUMBERS[3]), (1.0, np.nan), (False, True)]:
        np.testing.assert_equal(ours(*pair), numbas(*pair))
    assert [own.return_type for own in ours.nopython_signatures] == [
        own.return_type for own in numbas.nopython_signatures
    ]


@kernel
def made(rows, like):
    return np.zeros((rows, 3), np.int16), np.empty(rows, like.dtype), np.zeros(rows, like.dtype), np.zeros(2)


def test_new_arrays_have_their_shapes_and_zeros():
    like = np.zeros(1, [("a", np.float32), ("b", np.int64)])
    for rows in (0, 5, 5):
        zeros, empty, records, plain = made(rows, like)
        assert zeros.dtype == np.int16 and zeros.tolist() == [[0] * 3] * rows and plain.tolist() == [0, 0]
        assert (empty.dtype, empty.shape) == (like.dtype, (rows,)) and records.tolist() == [(0, 0)] * rows
        zeros[:], records[:] = 9, 9  # The next call may be given this memory.
    with pytest.raises(ValueError, match="negative"):
        made(-1, like)


@inline
def share(part, whole):
    if not whole:
        raise ValueError("There is no whole.")
    return part / whole


@kernel
def shares(whole):
    return share(1, whole) + share(2, whole)


def test_python_can_call_what_kernels_call_and_errors_reach_it():
    assert (share(1, 4), shares(4)) == (0.25, 0.75)
    with pytest.raises(ValueError, match="no whole"):
        shares(0)


def test_the_programs_own_numba_code_works_beside_kernels():
    assert kernel(lambda n: np.ones(n, np.int8).sum())(3) == 3

    @numba.njit
    def own(n):
        return np.ones(n, np.int8).sum() * share(1, 2)

    assert own(4) == 2 and gc.isenabled()


def test_a_kernel_keeps_its_options_when_it_is_sent_to_another_process():
    program = """
import pickle, sys, numpy as np
holds = pickle.load(sys.stdin.buffer)
pickle.dump((holds(np.arange(5), 0, 5, 3), holds.targetoptions), sys.stdout.buffer)
"""
    done = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(holds), capture_output=True)
    assert pickle.loads(done.stdout) == (True, holds.targetoptions)
