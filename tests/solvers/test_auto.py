"""The default method: what it chooses, that every route agrees with SciPy, and how a race ends."""

import dataclasses
import gc
import os
import time
from functools import partial

import highspy
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components
from solvers.problems import assert_matches, market_split, random_problem, reference

import lpdsl
from lpdsl import Matrix, Options, Problem, Progress, Solution
from lpdsl.core.jobs import can_fork
from lpdsl.pipeline import race as racing
from lpdsl.pipeline.candidates import Candidate, first_verdict
from lpdsl.pipeline.race import race
from lpdsl.reformulate.parts import components, parts_of
from lpdsl.solvers import methods

LP_ROUTES = ["sifting", "dual_lp", "interior_point", "independent_parts"]
KNAPSACK = Problem.from_arrays([5, 4, 3], [[2, 3, 1]], -np.inf, 4, 0, 1, integer=True, maximize=True)
PARENT = os.getpid()


def covering(rng, height=60, width=8000):
    matrix = sparse.random_array((height, width), density=5 / height, rng=rng)
    return Problem.from_arrays(1 + rng.random(width), matrix, rng.uniform(1, 9, height), np.inf, 0)


def regression(rng, height=3000, width=10):
    x, eye = rng.normal(size=(height, width)), sparse.eye_array(height)
    y, cost = x.sum(axis=1) + rng.normal(size=height), np.repeat([0, 1], [width, 2 * height])
    return Problem.from_arrays(cost, sparse.hstack([x, eye, -eye]), y, y, np.where(cost, 0, -np.inf))


def transport(rng, plants=100, markets=160):
    leaving, arriving = (
        sparse.kron(np.eye(plants), np.ones(markets)),
        sparse.kron(np.ones(plants), np.eye(markets)),
    )
    supply, demand = rng.uniform(20, 30, plants), rng.uniform(1, 20, markets)
    matrix = sparse.vstack([leaving, -arriving])
    return Problem.from_arrays(rng.random(plants * markets), matrix, -np.inf, np.append(supply, -demand), 0)


def isotonic(rng, count=9000):
    """A rising sequence, as near as can be to noisy values."""
    eye, steps = (
        sparse.eye_array(count),
        sparse.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(count - 1, count)),
    )
    y, cost = np.linspace(0, 5, count) + rng.normal(size=count), np.repeat([0, 1], [count, 2 * count])
    matrix = sparse.block_array([[eye, eye, -eye], [steps, None, None]])
    low, high = (np.append(y, np.full(count - 1, side)) for side in (0, np.inf))
    return Problem.from_arrays(cost, matrix, low, high, np.where(cost, 0, -np.inf))


def precedences(rng, count, arcs, lag=0.0):
    """Each project can be chosen only if some earlier ones are."""
    later = rng.integers(1, count, arcs)
    eye = sparse.eye_array(count, format="csr")
    matrix = eye[later] - eye[rng.integers(0, later)]
    worth = rng.normal(size=count)
    return Problem.from_arrays(worth, matrix, -np.inf, lag, 0, 1, integer=True, maximize=True)


def stores(rng, count=8):
    matrix = sparse.block_diag([rng.random((60, 80)) for _ in range(count)])
    return Problem.from_arrays(rng.random(80 * count), matrix, -np.inf, 10, 0, maximize=True, offset=7)


def by_scipy(problem):
    matrix, sides = problem.matrix.to_scipy(), np.append(problem.row_upper, -problem.row_lower)
    rows, goal = sparse.vstack([matrix, -matrix]).tocsr()[np.isfinite(sides)], problem.objective
    bounds = np.column_stack([problem.lower, problem.upper])
    found = linprog(
        goal.sense * goal.cost, rows, sides[np.isfinite(sides)], bounds=bounds, method="highs-ipm"
    )
    return goal.sense * found.fun + goal.offset


@pytest.mark.parametrize(
    ("make", "method"),
    [
        (covering, "sifting"),
        (regression, "dual_lp"),
        (isotonic, "dual_lp"),
        (transport, "network_simplex"),
        (stores, "independent_parts"),
    ],
)
def test_structure_chooses_the_method_and_nothing_is_given_up(make, method):
    problem = make(np.random.default_rng(1))
    once, again = (lpdsl.solve(problem, threads=1) for _ in range(2))
    raced, plain = lpdsl.solve(problem, threads=2, sensitivity=True), lpdsl.solve(problem, method="highs")
    assert (once.method, plain.method) == (method, "highs") and raced.has_ranges
    assert np.array_equal(once.solution.values, again.solution.values)
    for result in (once, raced):
        assert (result.status, result.objective) == ("optimal", pytest.approx(by_scipy(problem)))
        assert result.solution.duals == pytest.approx(plain.solution.duals, abs=1e-6)


@pytest.mark.parametrize("method", LP_ROUTES)
def test_a_pinned_route_settles_every_small_lp(method):
    for seed in range(60):
        problem = random_problem(seed)
        assert_matches(lpdsl.solve(problem, method=method), reference(problem))


def test_a_choice_under_precedences_is_solved_as_a_network():
    problem = precedences(np.random.default_rng(0), 6000, 18_000)
    result = lpdsl.solve(problem, threads=1)
    assert (result.status, result.method) == ("optimal", "dual_lp")
    assert result.objective == pytest.approx(by_scipy(problem))


@pytest.mark.parametrize("lag", [0.0, 0.5])
def test_a_relaxation_counts_only_where_it_is_whole(lag):
    for seed in range(10):
        problem = precedences(np.random.default_rng(seed), 10, 15, lag)
        points = (np.arange(2**10)[:, None] >> np.arange(10)) & 1
        allowed = points[(points @ problem.matrix.to_scipy().T <= lag).all(axis=1)]
        result = lpdsl.solve(problem, method="dual_lp")
        assert (result.status, result.objective) == (
            "optimal",
            pytest.approx(max(allowed @ problem.objective.cost)),
        )


def test_a_verdict_whose_check_ran_out_of_time_is_dropped(monkeypatch):
    monkeypatch.setattr(methods, "_SECONDS_WITHOUT_LNS", 0)
    monkeypatch.setattr("lpdsl.solvers.mip.guard.solve_mip", lambda *_: Solution("infeasible"))
    assert methods.mip_without_lns(KNAPSACK, Options()).status == "unknown"


def test_highs_without_lns_answers_and_then_hands_over_its_best_point(monkeypatch):
    monkeypatch.setattr(methods, "_SECONDS_WITHOUT_LNS", 60)
    assert methods.mip_without_lns(KNAPSACK, Options()).values.tolist() == [1, 0, 1]
    monkeypatch.setattr(methods, "_SECONDS_WITHOUT_LNS", 0.05)
    hard, handed = market_split(), []
    hard = hard.replace(start=np.concatenate([np.zeros(50), hard.row_lower, np.zeros(5)]))

    def rival(options):
        handed.extend([options.suggested(), options.suggested()])
        return Solution("unknown")

    lineup = Candidate("first", partial(methods.mip_without_lns, hard)), Candidate("second", rival)
    first_verdict(hard, lineup, Options())
    assert len(handed[0]) == hard.column_count and handed[1] is None


@pytest.mark.parametrize("threads", [1, 2])
def test_the_parts_of_a_mip_add_up(threads):
    for seed in range(0, 45, 3):
        parts = [random_problem(seed + k, integers=1) for k in range(3)]
        parts = [part.replace(objective=lpdsl.Objective(part.objective.cost)) for part in parts]
        names = "row_lower", "row_upper", "lower", "upper", "integer"
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        cost = np.concatenate([part.objective.cost for part in parts])
        whole = Problem.from_arrays(cost, sparse.block_diag([p.matrix.to_scipy() for p in parts]), **arrays)
        statuses, optima = zip(*map(reference, parts), strict=True)
        status = next(status for status in ("infeasible", "unbounded", "optimal") if status in statuses)
        expected = status, sum(optima) if status == "optimal" else None
        assert_matches(lpdsl.solve(whole, method="independent_parts", threads=threads), expected)


def test_integers_in_no_row_make_no_part():
    matrix = np.hstack([np.ones((1, 30)), np.zeros((1, 30))])
    assert parts_of(Problem.from_arrays(np.ones(60), matrix, 3, 3, 0, 1, integer=True)) is None


def test_components_are_scipys():
    rng = np.random.default_rng(0)
    for density in (0.001, 0.003, 0.006, 0.02):
        matrix = sparse.random_array((200, 300), density=density, rng=rng)
        labels = connected_components(matrix.T @ matrix)[1]
        assert np.array_equal(components(Matrix.of(matrix)), np.unique(labels, return_index=True)[1][labels])


@pytest.mark.parametrize("threads", [1, 2])
def test_hard_parts_have_a_solution_of_the_whole_at_the_limit(threads):
    part = market_split()
    arrays = [np.tile(getattr(part, name), 3) for name in ("row_lower", "row_upper", "lower", "upper")]
    matrix, cost = sparse.block_diag([part.matrix.to_scipy()] * 3), np.tile(part.objective.cost, 3)
    whole = Problem.from_arrays(cost, matrix, *arrays, integer=np.tile(part.integer, 3))
    result = lpdsl.solve(whole, time_limit=1.5, threads=threads)
    assert (result.status, result.method) == ("feasible", "independent_parts")
    assert result.notes == ("Stopped at the time limit.",)


def waits(options):
    options.interrupted.wait(30)
    return Solution("unknown")


def proves(options):
    return Solution("optimal", np.array([1.0, 0, 1]), 8, method="prover")


def raced(*legs, **options):
    return race(KNAPSACK, Options(**options), [(leg, 1) for leg in legs], 0.0)


@pytest.mark.skipif(not can_fork(), reason="only a process can be killed")
def test_a_loser_that_heeds_no_stop_is_ended(tmp_path):
    def deaf(options):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(60)

    def wins(options):
        while not any(tmp_path.iterdir()):
            time.sleep(0.01)
        return proves(options)

    assert raced(deaf, wins).method == "prover"
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(tmp_path.iterdir()).name), 0)


@pytest.mark.parametrize(
    "rival",
    [
        lambda options: 1 / 0,
        lambda options: os._exit(1) if os.getpid() != PARENT else 1 / 0,
        lambda options: Solution("optimal", np.ones(3), 12),
        lambda options: Solution("optimal", np.zeros(3)),
    ],
    ids=["error", "crash", "infeasible point", "no proof"],
)
def test_a_failing_rival_leaves_the_answer_to_the_first_leg(rival):
    found = raced(lambda options: time.sleep(0.2) or proves(options), rival)
    assert (found.status, found.objective, found.method) == ("optimal", 8, "prover")


def test_a_solution_reaches_the_other_leg():
    def listens(options):
        while (point := options.suggested()) is None and not options.should_stop():
            time.sleep(0.01)
        return Solution("optimal", point, 8)

    def finds(options):
        options.found(np.ones(3))
        options.found(np.array([1.0, 0, 1]))
        return waits(options)

    assert list(raced(listens, finds, time_limit=20).values) == [1, 0, 1]


@pytest.mark.parametrize(("bound", "status"), [(8, "optimal"), (9, "feasible")])
def test_one_legs_bound_meets_anothers_solution(bound, status):
    def bounds(options):
        options.report(Progress(None, bound))
        return waits(options)

    def finds(options):
        options.found(np.array([1.0, 0, 1]))
        return waits(options)

    found = raced(bounds, finds, time_limit=20 if status == "optimal" else 1)
    assert (found.status, found.objective, found.bound) == (status, 8, bound)


@pytest.mark.parametrize("claim", [Solution("infeasible"), Solution("optimal", np.array([1.0, 0, 0]), 5)])
def test_a_solution_refutes_another_legs_verdict(claim):
    def errs(options):
        while options.suggested() is None and not options.should_stop():
            time.sleep(0.01)
        return dataclasses.replace(claim)

    def finds(options):
        options.found(np.array([1.0, 0, 1]))
        time.sleep(0.3)
        return proves(options)

    assert raced(errs, finds, time_limit=20).objective == 8


@pytest.mark.parametrize("by_a_rival", [False, True])
def test_a_point_that_spends_its_tolerance_refutes_no_optimum_of_zero(by_a_rival):
    problem = Problem.from_arrays(
        [1, 0], [[1, -1]], 14, np.inf, 0, [30, 1], integer=[False, True], offset=-14
    )

    def finds(options):
        options.found(np.array([14 - 1e-6, 0]))

    def searches(options):
        while by_a_rival and options.suggested() is None and not options.should_stop():
            time.sleep(0.01)
        finds(options)
        return Solution("optimal", np.array([14.0, 0]), 0)

    legs = [(searches, 1), *[(lambda options: finds(options) or Solution("unknown"), 1)] * by_a_rival]
    found = race(problem, Options(time_limit=20), legs, 0.0)
    assert (found.status, found.objective) == ("optimal", 0)


def test_a_rivals_own_solution_refutes_its_verdict():
    def errs(options):
        options.found(np.array([1.0, 0, 1]))
        return Solution("infeasible")

    def waits_for_it(options):
        while options.suggested() is None and not options.should_stop():
            time.sleep(0.01)
        time.sleep(0.3)
        return proves(options)

    assert raced(waits_for_it, errs, time_limit=20).objective == 8


def test_no_rival_starts_that_memory_cannot_hold(monkeypatch):
    monkeypatch.setattr(racing, "free_memory", lambda: 1.5e8)
    assert raced(waits, proves, time_limit=0.3).status == "unknown"


def test_a_plugin_enters_the_race_and_a_sweep_races_once(tmp_path):
    # These rows have a solution that no search will find soon.
    rng = np.random.default_rng(0)
    weights, planted = rng.integers(0, 1000, (6, 60)), rng.integers(0, 2, 60)
    text = """
    param w[1..6, 1..60] param b[1..6] param k = 1 var x[1..60] binary
    subject to split[i in 1..6]: k * sum(w[i, j] * x[j] for j in 1..60) == k * b[i]
    """

    @lpdsl.races(lambda problem: 1.0)
    def oracle(problem, options):
        with (tmp_path / "calls").open("a") as calls:
            print("raced" if options.learned is None else "alone", file=calls)
        return Solution("optimal", 1.0 * planted, 0)

    with lpdsl.register(methods={"oracle": oracle}):
        data = {"w": weights, "b": weights @ planted}
        results = lpdsl.sweep(text=text, data=data, scenarios=[{"k": 1}, {"k": 2}], jobs=1, threads=2)
    assert [(result.status, result.method) for result in results] == [("optimal", "oracle")] * 2
    assert (tmp_path / "calls").read_text().split() == ["raced", "alone"]


def test_a_small_lp_that_takes_long_is_raced(monkeypatch):
    monkeypatch.setattr("lpdsl.pipeline.default._BRIEF_LP_SECONDS", 0)
    matrix = sparse.random_array((60, 400), density=0.25, rng=0).tocsr()
    packing = Problem.from_arrays(np.ones(400), matrix, -np.inf, 1, 0, np.inf, maximize=True)
    lines = []
    found = lpdsl.solve_problem(packing, Options(threads=2, log=lines.append))
    assert "a race on 2 cores" in lines
    assert found.objective == pytest.approx(-linprog(-np.ones(400), matrix, np.ones(60)).fun)


def test_a_search_leaves_no_solver_in_memory():
    def solvers():
        gc.collect()
        return sum(type(thing) is highspy.Highs for thing in gc.get_objects())

    before = solvers()
    assert lpdsl.solve(KNAPSACK).objective == 8
    assert solvers() <= before
