import csv

import numpy as np
import pytest
from tsp.tours import KINDS, MATRIX_MODEL, distances, every_tour, solve, totals, tour_of

import lpdsl
from lpdsl.testing import check_builder
from lpdsl_plugins.tsp import tsp


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 8])
def test_the_optimum_is_that_of_brute_force(kind, size):
    for seed in range(3):
        matrix = distances(kind, size, seed)
        best, result = totals(matrix, every_tour(size)).min(), solve(matrix)
        assert result.status == ("optimal" if best < np.inf else "infeasible")
        if best < np.inf:
            assert result.objective == pytest.approx(best)
            assert totals(matrix, tour_of(result)) == pytest.approx(best)


@pytest.mark.parametrize("kind", KINDS)
def test_it_agrees_with_held_karp_where_most_edges_are_priced(kind):
    for seed in range(4):
        matrix = distances(kind, 16, seed)
        assert solve(matrix).objective == pytest.approx(solve(matrix, method="held_karp").objective)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_length_does_not_matter(unit):
    matrix = distances("plane", 40, 3)
    result = solve(matrix * unit)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(solve(matrix).objective * unit, rel=2e-6, abs=0)


def test_a_huge_distance_serves_as_a_forbidden_leg():
    matrix = distances("sparse asymmetric", 14, 1)
    result = solve(np.minimum(matrix, 1e12))
    assert (result.status, result.objective) == ("optimal", solve(matrix, method="held_karp").objective)


def test_cities_that_all_coincide():
    result = solve(np.zeros((60, 60)))
    assert (result.status, result.objective, len(tour_of(result))) == ("optimal", 0, 60)


def test_clusters_that_the_nearest_edges_do_not_join():
    points = np.random.default_rng(0).random((14, 2)) + np.repeat([[0, 0], [50, 0]], 7, axis=0)
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    assert solve(matrix).objective == pytest.approx(solve(matrix, method="held_karp").objective)


def test_the_petersen_graph_has_no_tour():
    matrix = np.full((10, 10), np.inf)
    for i in range(5):
        for a, b in ((i, (i + 1) % 5), (i, i + 5), (i + 5, (i + 2) % 5 + 5)):
            matrix[a, b] = matrix[b, a] = 1
    assert solve(matrix).status == "infeasible"


def test_edge_and_leg_are_reported_in_full():
    matrix = distances("plane", 9, 0)
    extra = "let back = sum(d[i, j] * trip.edge[i, j] for i in C, j in C if i > j) let out = trip.leg[1, 2]"
    result = solve(matrix, extra)
    tour, legs = tour_of(result), np.zeros((9, 9))
    legs[tour, np.roll(tour, -1)] = 1
    assert tour[0] == 0
    assert np.array_equal(result["trip.leg"].to_numpy(), legs)
    assert np.array_equal(result["trip.edge"].to_numpy(), legs + legs.T)
    assert (float(result["back"]), float(result["out"])) == pytest.approx((result.objective, legs[0, 1]))


@pytest.mark.parametrize("limit", [0, 0.02, 0.3])
def test_a_time_limit_leaves_a_tour_and_a_true_bound(limit):
    # Every tour of an odd-by-odd grid needs one diagonal, which no cut here can show.
    x, y = np.divmod(np.arange(225), 15)
    result = lpdsl.solve(text="table t use trip = tsp(t)", data={"t": {"x": x, "y": y}}, time_limit=limit)
    assert result.status in ("feasible", "optimal")
    assert 225 - 1e-6 <= result.bound <= 224 + 2**0.5 + 1e-6
    assert len(tour_of(result)) == 225


def test_an_interrupt_leaves_a_tour():
    problem = lpdsl.compile(text=MATRIX_MODEL, data={"n": 60, "d": distances("plane", 60, 0)})
    options = lpdsl.Options()
    options.interrupted.set()
    solution = lpdsl.solve_problem(problem, options)
    assert (solution.status, solution.notes) == ("feasible", ("Interrupted.",))
    assert solution.bound <= lpdsl.solve(problem).objective <= solution.objective


def test_a_wide_gap_still_gives_a_true_bound():
    matrix = distances("plane", 70, 5)
    result, best = solve(matrix, gap=0.03), solve(matrix).objective
    assert result.bound <= best + 1e-6 and result.objective <= best / 0.97


@pytest.mark.parametrize(
    ("kind", "size"), [("plane", 2), ("plane", 3), ("plane", 8), ("sparse asymmetric", 7)]
)
def test_conformance(kind, size):
    cities = lpdsl.Index.range(1, size)
    check_builder(tsp, lpdsl.Values("d", cities.cross(cities), distances(kind, size, 2).ravel()))


def test_published_optima(public_data):
    with (public_data / "tsplib/optima.csv").open() as file:
        optima = {row["name"]: float(row["optimum"]) for row in csv.DictReader(file)}
    for path in sorted((public_data / "tsplib").glob("*.*tsp")):
        problem = lpdsl.compile(text=f'use trip = tsp("{path.as_posix()}")')
        if problem.blocks[0].block.instance.size <= 100 or path.stem == "linhp318":
            result = lpdsl.solve(problem)
            assert (result.status, result.objective) == ("optimal", optima[path.stem]), path.stem
