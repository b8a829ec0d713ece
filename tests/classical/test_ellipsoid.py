from pathlib import Path

import numpy as np
import pytest
from classical.samples import netlib_optima

import lpdsl
from lpdsl_plugins.classical.ellipsoid.shape import Ellipsoid
from lpdsl_plugins.classical.methods import ellipsoid

make, inf = lpdsl.Problem.from_arrays, np.inf


def hidden_behind_a_separator(problem, knows_rays=True):
    """The same LP with no rows, and an oracle that gives one violated row at a time."""

    def separate(candidate):
        if candidate.ray and not knows_rays:
            return None
        limits = problem.row_lower, problem.row_upper
        lower, upper = (np.where(np.isinf(side), side, 0) if candidate.ray else side for side in limits)
        activity = problem.matrix @ candidate.values
        excess = np.maximum(lower - activity, activity - upper)
        row = excess.argmax(keepdims=True)
        return (
            lpdsl.Rows(problem.matrix.take(row), *(side[row] for side in limits))
            if excess[row] > 1e-9
            else None
        )

    bare = make(problem.objective.cost, lower=problem.lower, upper=problem.upper)
    return bare.replace(objective=problem.objective, separators=(separate,))


@pytest.mark.parametrize("dimension", [1, 2, 7])
def test_a_cut_keeps_every_point_between_its_planes(dimension):
    random = np.random.default_rng(0)
    points = random.normal(size=(4000, dimension))
    points *= random.random((4000, 1)) ** 0.1 / np.linalg.norm(points, axis=1, keepdims=True)
    for low, high in [(-inf, 0), (-inf, -0.5), (-0.2, 0.2), (0.1, 0.4), (-0.05, inf), (0.3, 0.3001)]:
        shape, normal = Ellipsoid(dimension, 1.0), np.eye(dimension)[0]
        assert shape.cut(normal, low, high)
        kept = points[(low <= points[:, 0]) & (points[:, 0] <= high)]
        assert (
            np.linalg.norm(np.linalg.solve(shape.axes, (kept - shape.centre).T), axis=0) <= 1 + 1e-9
        ).all()
        assert 0 > shape.log_radius == pytest.approx(np.linalg.slogdet(shape.axes)[1] / dimension)
    assert not Ellipsoid(dimension, 1.0).cut(normal, 1.01, inf)


@pytest.mark.parametrize("name", ["afiro", "sc50a", "sc50b", "kb2"])
def test_netlib(name, public_data):
    result = lpdsl.solve(public_data / "netlib" / f"{name}.mps", method="ellipsoid")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(netlib_optima(public_data)[name], rel=1e-8)
    assert 1000 < result.iterations < 50_000


@pytest.mark.parametrize("name", ["itest2", "itest6", "galenet", "bgprtr", "klein1", "woodinfe"])
def test_infeasible_netlib(name, public_data):
    problem = lpdsl.compile(public_data / "netlib" / "infeasible" / f"{name}.mps")
    assert ellipsoid(problem, lpdsl.Options()).status == "infeasible"


def test_it_never_calls_highs(monkeypatch):
    monkeypatch.setattr("highspy.Highs.run", lambda self: pytest.fail("HiGHS ran"))
    problems = [make([1, 1], [[1, 2], [2, 1]], 3), make([1], [[1], [-1]], 1), make([1, 1], [[1, -1]], 0)]
    statuses = [ellipsoid(problem, lpdsl.Options()).status for problem in problems]
    assert statuses == ["optimal", "infeasible", "unbounded"]


@pytest.mark.parametrize("knows_rays", [True, False])
@pytest.mark.parametrize(
    ("problem", "status", "objective"),
    [
        (make([3, 2, 4], [[1, 1, 2], [2, 0, 3], [2, 1, 3]], [4, 5, 7], inf, 0), "optimal", 28 / 3),
        (make([1, 2, -1], [[1, 1, 1], [1, -1, 0], [0, 1, -2]], [3, 1, -2], [3, 1, inf]), "optimal", 1),
        (make([1, 1], [[1, 0], [0, 1]], -inf, [3e7, 5], maximize=True), "optimal", 3e7 + 5),
        (make([1, 1], [[1, 1], [1, 2]], [3, -inf], [inf, 2], 0), "infeasible", None),
        (make([1, 1], [[1, -1]], -inf, 1, 0, maximize=True), "unbounded", None),
    ],
)
def test_an_lp_known_only_through_a_separator(problem, status, objective, knows_rays):
    result = lpdsl.solve(hidden_behind_a_separator(problem, knows_rays), method="ellipsoid")
    assert (result.status, result.objective) == (status, pytest.approx(objective))


def test_a_separator_for_rows_too_many_to_list():
    """The unit ball of the 1-norm in 20 dimensions has a million faces."""

    def separate(candidate):
        if np.abs(candidate.values).sum() <= (0 if candidate.ray else 1 + 1e-9):
            return None
        signs = np.where(candidate.values < 0, -1.0, 1.0)
        return lpdsl.Rows(lpdsl.Matrix.of(signs), np.array([-inf]), np.ones(1))

    result = lpdsl.solve(make(np.arange(1, 21)).replace(separators=(separate,)), method="ellipsoid")
    assert (result.status, result.objective) == ("optimal", pytest.approx(-20))


@pytest.mark.parametrize("maximize", [False, True])
def test_what_lies_far_beyond_the_first_cube_is_neither_infeasible_nor_unbounded(maximize):
    """Each variable is at least, or at most, ten times the one before."""
    matrix = np.eye(9) - 10 * np.eye(9, k=-1)
    matrix = np.vstack([matrix, np.ones(9), np.ones(9)])
    first = np.eye(9)[0]
    lower = np.append(np.full(9, -inf) if maximize else first, [0, -inf])
    upper = np.append(first if maximize else np.full(9, inf), [inf, inf])
    result = lpdsl.solve(make(first[::-1], matrix, lower, upper, maximize=maximize), method="ellipsoid")
    assert (result.status, result.objective) == ("optimal", pytest.approx(1e8))


def test_a_region_without_volume():
    problem = make([1, 2], [[1, 1], [-1, -1], [1, -1]], [2, -2, -inf], [inf, inf, 1])
    assert lpdsl.solve(problem, method="ellipsoid")["x"].to_numpy() == pytest.approx([1.5, 0.5], abs=1e-12)


def test_a_huge_bound_costs_no_accuracy():
    problem = make([1, 1], [[1, 2], [2, 1]], 3, inf, -1e15, 1e15)
    assert lpdsl.solve(problem, method="ellipsoid").objective == pytest.approx(2, abs=1e-12)


def test_an_iteration_limit_gives_a_feasible_point():
    problem = make([5, 4, 3], [[2, 3, 1], [4, 1, 2], [3, 4, 2]], -inf, [5, 11, 8], 0, maximize=True)
    result = lpdsl.solve(problem, method="ellipsoid(iterations=30)")
    assert (result.status, result.iterations) == ("feasible", 30)
    assert result.objective < 13
    assert "iteration limit" in result.notes[0]


@pytest.mark.parametrize("width", [301, 100_000])
def test_a_large_model_is_refused_with_its_size(width):
    with pytest.raises(lpdsl.ModelError, match=f"takes at most .* has {width:,}"):
        lpdsl.solve(make(np.ones(width), lower=0), method="ellipsoid")


@pytest.mark.parametrize("lazy", ["lazy", ""])
def test_the_example(lazy):
    text = (Path(__file__).parents[2] / "models" / "widest_circle.lpm").read_text()
    result = lpdsl.solve(text=text.replace("to lazy", f"to {lazy}"))
    assert (result.status, result.objective) == ("optimal", pytest.approx(3))
    assert result.dual("inside")[900] == pytest.approx(0.5)
