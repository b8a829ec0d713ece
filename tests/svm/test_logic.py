"""Logic on the weights gets valid bounds, though the model gives none."""

from itertools import combinations

import numpy as np
import pytest
from svm.oracles import blobs, model, primal, solve

import lpdsl

POINTS, SIGNS = blobs(20, 3)


def loss(kept, power=2):
    return primal(POINTS[:, list(kept)], SIGNS, 1.0, power)


def is_exact(result, expected):
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected, rel=2e-6))


@pytest.mark.parametrize("power", [1, 2])
def test_one_feature_or_the_other(power):
    problem = model(POINTS, SIGNS, f'penalty = "l{power}"', 'subject to c: m.w["f0"] == 0 or m.w["f2"] == 0')
    best = min(loss([1, 2], power), loss([0, 1], power))
    is_exact(lpdsl.solve(problem), best)
    is_exact(lpdsl.solve(problem.to_pyomo()), best)


def test_the_solution_may_lie_far_from_the_plain_one():
    least = np.array([50, -np.inf, -np.inf])
    best = min(primal(POINTS * [side, 1, 1], SIGNS, least=least) for side in (1, -1))
    is_exact(solve(POINTS, SIGNS, more='subject to c: abs(m.w["f0"]) >= 50'), best)


def test_a_price_for_each_feature():
    best = min(loss(kept) + 3 * size for size in (1, 2, 3) for kept in combinations(range(3), size))
    more = "minimize total: m.loss + 3 * count(m.w[f] != 0 for f in m.features)"
    is_exact(solve(POINTS, SIGNS, more=more), best)


def test_a_trial_without_a_solution_does_not_prove_infeasibility():
    with pytest.raises(lpdsl.ModelError, match=r'add a constraint such as `m\.w\["f0"\] [<>]= '):
        solve(POINTS, SIGNS, more='subject to c: abs(m.w["f0"]) >= 1e7')
