"""What a problem and its matrix work out once must not outlive a change."""

import numpy as np
import pytest

from lpdsl import Matrix, Problem


def test_a_changed_problem_has_its_own_features():
    problem = Problem.from_arrays([1, 2])
    assert problem.features == {"continuous"}
    assert problem.replace(integer=np.ones(2, bool)).features == {"integers"}
    with pytest.raises(TypeError, match="no field `uper`"):
        problem.replace(uper=problem.lower)


def test_the_sizes_and_rows_of_entries():
    matrix = Matrix.of([[0, 0], [-4, 3], [0, 0], [0, -0.5]])
    assert (matrix.least_size, matrix.greatest_size, matrix.is_finite) == (0.5, 4, True)
    assert matrix.rows_at(np.arange(3)).tolist() == [1, 1, 3]
    assert Matrix.empty(2, 2).is_finite
    for number in (np.nan, np.inf, -np.inf):
        assert not matrix.with_values(np.array([1, number, 1])).is_finite
