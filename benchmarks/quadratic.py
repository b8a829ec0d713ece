"""Convex QPs against Clarabel and HiGHS, and cardinality-constrained models against SCIP.

Every side starts from the same arrays; SCIP gets the big-M rows. A peer that has not finished in `LIMIT`
seconds is counted at that time. Run with `qp` or `miqp` for one table alone.
"""

import math
import sys

import clarabel
import numpy as np
import pyscipopt
from harness import print_heading, print_row, timed
from scipy import sparse
from sklearn.datasets import load_breast_cancer

import lpdsl
from lpdsl import Problem

LIMIT = 40
inf = np.inf


def smoothing(rng, n=50_000):
    target = np.cumsum(rng.normal(size=n)) / 30 + rng.normal(size=n)
    steps = sparse.eye(n - 1, n) - sparse.eye(n - 1, n, 1)
    return Problem.from_arrays(
        -target, steps, -0.05, 0.05, -3, 3, hessian=sparse.eye(n) + 5 * steps.T @ steps
    )


def factor_portfolio(rng, n=50_000, k=20):
    loads = 0.1 * rng.normal(size=(k, n)) * (rng.random((k, n)) < 0.3)
    rows, limits = sparse.bmat([[loads, -sparse.eye(k)], [np.ones((1, n)), None]]), np.append(np.zeros(k), 1)
    cost, lower = np.append(-rng.uniform(0, 0.1, n), np.zeros(k)), np.append(np.zeros(n), np.full(k, -inf))
    hessian = sparse.diags(20 * np.append(rng.uniform(0.01, 0.1, n), np.ones(k)))
    return Problem.from_arrays(cost, rows, limits, limits, lower, hessian=hessian)


def dense_portfolio(rng, n=1500):
    loads = 0.05 * rng.normal(size=(n, 50))
    covariance = loads @ loads.T + np.diag(rng.uniform(0.01, 0.1, n))
    return Problem.from_arrays(-rng.uniform(0, 0.1, n), np.ones((1, n)), 1, 1, 0, hessian=10 * covariance)


def nonnegative_least_squares(rng, m=50_000, n=30):
    data = rng.normal(size=(m, n))
    target = data @ rng.normal(size=n) + rng.normal(size=m)
    residual = np.arange(n + m) >= n
    rows, lower = sparse.hstack([data, -sparse.eye(m)]), np.where(residual, -inf, 0)
    return Problem.from_arrays(
        0 * residual, rows, target, target, lower, hessian=sparse.diags(1.0 * residual)
    )


def congested_transport(rng, k=224):
    ones, supply = np.ones((1, k)), rng.uniform(50, 100, k)
    rows = sparse.vstack([sparse.kron(sparse.eye(k), ones), sparse.kron(ones, sparse.eye(k))])
    limits, hessian = np.append(supply, rng.permutation(supply)), sparse.diags(rng.uniform(0.01, 0.1, k * k))
    return Problem.from_arrays(rng.uniform(1, 10, k * k), rows, limits, limits, 0, hessian=hessian)


def breast_cancer_5_of_30(rng):
    data, label = load_breast_cancer(return_X_y=True)
    text = """
    param data[1..569, 1..30]
    param sign[1..569]
    var w[1..30] >= -10, <= 10
    var b
    var slack[1..569] >= 0
    minimize loss: sum(w[j]^2 for j in 1..30) / 2 + sum(slack[i] for i in 1..569)
    subject to margin[i in 1..569]: sign[i] * (sum(data[i, j] * w[j] for j in 1..30) + b) + slack[i] >= 1
    subject to few: count(w[j] != 0 for j in 1..30) <= 5
    """
    return lpdsl.compile(
        text=text, data={"data": (data - data.mean(0)) / data.std(0), "sign": 2.0 * label - 1}
    )


def portfolio_10_of_100(rng):
    loads = 0.05 * rng.normal(size=(100, 5)) + [0.12, 0, 0, 0, 0]
    returns = loads @ rng.normal(size=(5, 250)) + rng.uniform(0.1, 0.3, (100, 1)) * rng.normal(
        size=(100, 250)
    )
    # In percent, so that SCIP's absolute tolerance is not a large part of the objective.
    text = """
    param covariance[1..100, 1..100]
    param gain[1..100]
    var w[1..100] >= 0
    minimize risk: sum(covariance[i, j] * w[i] * w[j] for i in 1..100, j in 1..100)
    subject to invested: sum(w[j] for j in 1..100) == 1
    subject to earns: sum(gain[j] * w[j] for j in 1..100) >= 9
    subject to few: count(w[j] != 0 for j in 1..100) <= 10
    """
    return lpdsl.compile(
        text=text, data={"covariance": np.cov(100 * returns), "gain": rng.uniform(2, 12, 100)}
    )


def regression_8_of_50(rng):
    correlation = 0.6 ** np.abs(np.subtract.outer(range(50), range(50)))
    data = rng.normal(size=(300, 50)) @ np.linalg.cholesky(correlation).T
    signal = data[:, rng.choice(50, 11, replace=False)] @ rng.normal(size=11)
    text = """
    param data[1..300, 1..50]
    param target[1..300]
    var w[1..50] >= -10, <= 10
    minimize misfit: sum((sum(data[i, j] * w[j] for j in 1..50) - target[i])^2 for i in 1..300) / 300
    subject to few: count(w[j] != 0 for j in 1..50) <= 8
    """
    target = signal + 0.8 * signal.std() * rng.normal(size=300)
    return lpdsl.compile(text=text, data={"data": data, "target": target})


def with_lpdsl(problem):
    solution = lpdsl.solve_problem(problem)
    assert solution.status == "optimal"
    return solution.objective


def with_highs(problem):
    highs = problem.to_highs()
    highs.setOptionValue("solver", "hipo")
    highs.setOptionValue("time_limit", LIMIT)
    highs.run()
    return highs.getObjectiveValue() if highs.getModelStatus().name == "kOptimal" else None


def with_clarabel(problem):
    rows = sparse.vstack([problem.matrix.to_scipy(), sparse.eye(problem.column_count)], format="csr")
    least, most = np.append(problem.row_lower, problem.lower), np.append(problem.row_upper, problem.upper)
    equal = least == most
    sides = [(1, most, equal), (1, most, ~equal & (most < inf)), (-1, least, ~equal & (least > -inf))]
    limits = np.concatenate([sign * limit[kept] for sign, limit, kept in sides])
    stacked = sparse.vstack([sign * rows[kept] for sign, _, kept in sides], format="csc")
    cones = [clarabel.ZeroConeT(int(equal.sum())), clarabel.NonnegativeConeT(len(limits) - int(equal.sum()))]
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, LIMIT
    hessian = sparse.triu(problem.objective.hessian.to_scipy(), format="csc")
    found = clarabel.DefaultSolver(hessian, problem.objective.cost, stacked, limits, cones, settings).solve()
    return found.obj_val if str(found.status) == "Solved" else None


def with_scip(problem):
    def finite(value):
        return float(value) if math.isfinite(value) else None

    model, objective = pyscipopt.Model(), problem.objective
    model.hideOutput()
    x = [
        model.addVar(lb=finite(low), ub=finite(high), vtype="I" if whole else "C")
        if low < high
        else float(low)
        for low, high, whole in zip(problem.lower, problem.upper, problem.integer, strict=True)
    ]
    for row in range(problem.row_count):
        body = pyscipopt.quicksum(float(a) * x[j] for j, a in zip(*problem.matrix.row(row), strict=True))
        model.addCons(
            pyscipopt.ExprCons(body, finite(problem.row_lower[row]), finite(problem.row_upper[row]))
        )
    curve, hessian = model.addVar(), objective.hessian
    products = zip(hessian.rows, hessian.columns, hessian.values.tolist(), strict=True)
    model.addCons(pyscipopt.quicksum(h / 2 * x[i] * x[j] for i, j, h in products) <= curve)
    costs = pyscipopt.quicksum(c * x[j] for j, c in enumerate(objective.cost.tolist()) if c)
    model.setObjective(curve + costs + objective.offset)
    model.setParams({"limits/time": LIMIT, "limits/gap": 1e-6})
    model.optimize()
    return None if model.getStatus() == "timelimit" else model.getObjVal()


def compare(makers, peers):
    print_heading(["Model", "lpdsl (s)", *(f"{name} (s)" for name in peers), "Speed-up"])
    for maker in makers:
        problem = maker(np.random.default_rng(0)).whole()
        seconds, optimum = timed(lambda problem=problem: with_lpdsl(problem), budget=2)
        results = [timed(lambda p=problem, peer=peer: peer(p), budget=2) for peer in peers.values()]
        assert all(value is None or math.isclose(value, optimum, rel_tol=1e-5) for _, value in results)
        cells = [f"unfinished at {time:.0f}" if value is None else time for time, value in results]
        print_row(
            maker.__name__.replace("_", " "), seconds, *cells, min(time for time, _ in results) / seconds
        )


if __name__ == "__main__":
    if "miqp" not in sys.argv:
        problems = [
            smoothing,
            factor_portfolio,
            dense_portfolio,
            nonnegative_least_squares,
            congested_transport,
        ]
        compare(problems, {"Clarabel": with_clarabel, "HiGHS": with_highs})
    if "qp" not in sys.argv:
        compare([breast_cancer_5_of_30, portfolio_10_of_100, regression_8_of_50], {"SCIP": with_scip})
