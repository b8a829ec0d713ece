import pytest
from wasserstein.clouds import PAIR, best_transport, random_pair, solve

import lpdsl

MOVE = PAIR + "use move = wasserstein(a, b)\n"


@pytest.mark.parametrize("epsilon", [1e-3, 1e-6, 1e-12, 1e-300])
@pytest.mark.parametrize("seed", range(3))
def test_a_tiny_epsilon_gives_the_exact_cost(seed, epsilon):
    data, a, b, cost = random_pair(seed, 25, 30)
    result, optimum = solve(MOVE, data, method=f"sinkhorn(epsilon = {epsilon})"), best_transport(a, b, cost)
    plan = result["move.plan"].to_numpy()
    assert plan.sum(axis=1) == pytest.approx(a, abs=1e-12) and plan.sum(axis=0) == pytest.approx(b, abs=1e-12)
    assert result.objective == pytest.approx((plan * cost).sum())
    assert result.bound - 1e-9 <= optimum <= result.objective + 1e-9
    assert result.objective == pytest.approx(optimum, rel=1e-3)


@pytest.mark.parametrize("epsilon", [1e300, 1, 0.05])
def test_the_plan_is_pots(epsilon):
    ot = pytest.importorskip("ot")
    data, a, b, cost = random_pair(2, 20, 30)
    theirs = ot.sinkhorn(a, b, cost, epsilon, method="sinkhorn_log", numItermax=10_000, stopThr=1e-8)
    assert solve(MOVE, data, method=f"sinkhorn({epsilon})")["move.plan"].to_numpy() == pytest.approx(
        theirs, abs=1e-5
    )


def test_partial_transport():
    data, a, b, cost = random_pair(1, 25, 30)
    result = solve(PAIR + "use move = wasserstein(a, b, mass = 0.5)", data, method="sinkhorn(1e-4)")
    assert result.objective == pytest.approx(best_transport(a, b, cost, 0.5), rel=1e-3)


@pytest.mark.parametrize(
    ("method", "limit"), [("sinkhorn(1e-6, iterations = 2)", None), ("sinkhorn(1e-6)", 1e-9)]
)
def test_stopping_early_still_gives_a_plan(method, limit):
    result = solve(MOVE, random_pair(2, 25, 30)[0], method=method, time_limit=limit)
    assert result.status == "feasible" and result.violation < 1e-12
    assert any("stopped at epsilon" in note for note in result.notes)


@pytest.mark.parametrize(
    ("rest", "method", "message"),
    [
        ("subject to cap: move.plan[1, 1] <= 0.1", "sinkhorn", "cannot honour the side constraint `cap`"),
        ("", "sinkhorn(0)", "`epsilon` must be positive"),
        ("", "sinkhorn(tolerance = -1)", "`tolerance` must be positive"),
        ("", "swapping", "needs a model with a block of the kind `barycenter`"),
    ],
)
def test_what_it_cannot_do_is_an_error(rest, method, message):
    with pytest.raises(lpdsl.ModelError, match=message):
        solve(MOVE + rest, random_pair(2, 3, 3)[0], method=method)


def test_costs_that_dwarf_the_rest_but_cannot_be_avoided():
    data, a, b, cost = random_pair(0, 75, 9, 2, 1)
    result = solve(PAIR + "use move = wasserstein(a, b, p = 1)", data, method="sinkhorn(1e-9)")
    assert result.objective == pytest.approx(best_transport(a, b, cost), rel=1e-3)
