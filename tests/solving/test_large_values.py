"""Moving a model far from 0, or stretching it, must not change its answer."""

import numpy as np
import pytest

import lpdsl


def clauses(seed, origin, unit):
    rng = np.random.default_rng(seed)

    def relation():
        i, j = rng.choice(3, 2, replace=False) + 1
        sign, steps = rng.choice(["<=", ">=", "=="], p=[0.45, 0.45, 0.1]), int(rng.integers(0, 20))
        return [
            f"x[{i}] {sign} {origin + unit * steps}",
            f"x[{i}] - x[{j}] {sign} {unit * (steps - 10)}",
            f"x[{i}] + x[{j}] {sign} {2 * origin + 2 * unit * steps}",
            f"abs(x[{i}] - x[{j}]) >= {unit * (steps // 2)}",
            f"max(x[{i}], x[{j}]) >= {origin + unit * steps}",
        ][rng.integers(5)]

    costs = " + ".join(f"{rng.integers(-5, 6)} * (x[{i}] - {origin})" for i in (1, 2, 3))
    return f"""
    var x[1..3] >= {origin}, <= {origin + 20 * unit}
    minimize o: {costs} - {7 * unit} * count({relation()}) - {5 * unit} * count({relation()})
    """ + "".join(f"subject to c{n}: {relation()} or {relation()}\n" for n in range(3))


@pytest.mark.parametrize(
    ("seed", "origin", "unit"),
    [(7, 1_700_000_000, 3600), (13, 10**9, 1), (5, 1.7e9 + 0.1, 0.25), (95, 0, 10**9), (12, 10**9, 10**7)],
)
def test_logic_near_a_billion(seed, origin, unit):
    small, large = (lpdsl.solve(text=clauses(seed, *place)) for place in ((0, 1), (origin, unit)))
    assert (large.status, large.objective / unit) == ("optimal", pytest.approx(small.objective, abs=1e-4))


@pytest.mark.parametrize(
    ("rest", "status", "objective"),
    [
        ("subject to c: 2 * x - 2 * y == 1", "infeasible", None),
        ("var z integer subject to c: x == 2 * y subject to d: x == 2 * z + 1", "infeasible", None),
        ("var s >= 0 minimize o: s subject to lazy c: 2 * x - 2 * y + s == 1", "optimal", 1),
    ],
)
def test_a_tree_over_free_integers_ends(rest, status, objective):
    text = f"var x integer var y integer {rest}"
    result = lpdsl.solve(text=text, method='highs(search = "tree")', time_limit=20)
    assert (result.status, result.objective) == (status, objective)
