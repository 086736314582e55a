import numpy as np
import pytest

from streamtemp.numeric.primitives import sort


@pytest.mark.parametrize("size", [0, 1, 24, 25, 26, 1000, 70_000])
def test_sort_orders_a_run_and_leaves_the_rest(size):
    values = np.random.default_rng(size).integers(-size, size + 1, size + 6)
    expected = np.r_[values[:2], np.sort(values[2:-4]), values[-4:]]
    sort(values, 2, size + 2)
    np.testing.assert_array_equal(values, expected)
