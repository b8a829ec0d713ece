"""Which problems count as ill-conditioned, and so get a second search."""

import numpy as np
import pytest

from lpdsl import Problem
from lpdsl.numerics.scaling import is_ill_conditioned


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[1, 1, 0], [1, 1.000001, 0]], True),
        ([[1, 2, 3], [2, 4, 6]], False),
        # The two sides of an `or`, whose big-Ms differ a little.
        ([[1, -1, 1800], [-1, 1, -1825]], False),
    ],
)
def test_rows_are_nearly_parallel_in_their_columns_units(rows, expected):
    assert is_ill_conditioned(Problem.from_arrays(np.ones(3), rows, -np.inf, 1, 0, 9)) == expected
