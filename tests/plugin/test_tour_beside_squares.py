from itertools import permutations

import numpy as np
import pytest

import lpdsl


def test_a_tour_under_a_quadratic_objective_is_proved():
    points = np.random.default_rng(1).random((8, 2)) * 1000
    tours = np.array([(0, *rest) for rest in permutations(range(1, 8))])
    lengths = np.linalg.norm(points[tours] - points[np.roll(tours, 1, axis=1)], axis=2).sum(axis=1)
    joined = (tours[:, 1] == 1) | (tours[:, -1] == 1)
    # The square of a binary would be made linear, so `z` is continuous.
    text = """
        table t  use trip = tsp(t)  var z
        subject to same: z == trip.edge[1, 2]
        minimize cost: trip.length + 3000 * (z - 0.6)^2
    """
    result = lpdsl.solve(text=text, data={"t": {"x": points[:, 0], "y": points[:, 1]}})
    assert result.status == "optimal"
    assert result.objective == pytest.approx((lengths + 3000 * (joined - 0.6) ** 2).min())
