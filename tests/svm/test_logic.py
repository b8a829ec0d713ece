"""Logic on the weights, bias and slacks gets valid bounds, though the model gives none."""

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


FEW = "subject to few: count(m.slack[i] > 0 for i in m.samples) <= {}"


@pytest.mark.parametrize("power", [1, 2])
def test_few_samples_may_miss_the_margin(power):
    points, signs = blobs(10, 2, seed=3, noise=1.5)
    weights = np.linspace(0.2, 1, 10)
    # At so high a price, a sample misses the margin only if it must.
    prices = (np.where(np.isin(range(10), free), weights, 1e5) for free in combinations(range(10), 2))
    best = min(primal(points, signs, costs, power) for costs in prices)
    assert 1.01 * primal(points, signs, weights, power) < best < 1e4
    arguments = f'penalty = "l{power}", weight = "worth"'
    is_exact(lpdsl.solve(model(points, signs, arguments, FEW.format(2), worth=weights)), best)


def test_too_few_slacks_for_samples_that_overlap():
    points, signs = np.array([[0.0], [0], [1], [1]]), [1, -1, 1, -1]
    assert solve(points, signs, more=FEW.format(1)).status == "infeasible"


def test_logic_on_the_bias():
    sides = (solve(POINTS, SIGNS, more=f"subject to c: {side} * m.b >= 4").objective for side in (1, -1))
    is_exact(solve(POINTS, SIGNS, more="subject to c: abs(m.b) >= 4"), min(sides))
