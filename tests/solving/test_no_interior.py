import numpy as np
import pytest

import lpdsl


@pytest.mark.parametrize("seed", [9, 147, 195])
def test_rows_that_meet_in_one_point_are_not_called_infeasible(seed):
    """HiGHS alone calls these infeasible."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(60, 10)) * 10 ** rng.uniform(-2, 3, (60, 1)) * 10 ** rng.uniform(-1, 1, 10)
    point = rng.normal(size=10) * 1e3
    rows[:30] = rows[0] * rng.normal(size=(30, 1)) + 1e-6 * rows[:30]
    limits = rows @ point + np.where(np.arange(60) < 30, 0, rng.uniform(0, 100, 60))
    problem = lpdsl.Problem.from_arrays(rng.normal(size=10), rows, row_upper=limits, lower=-1e5, upper=1e5)
    assert lpdsl.solve(problem).status in ("optimal", "feasible")
