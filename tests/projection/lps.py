"""Seeded families of LPs, each a function from a seed to a problem, and HiGHS's own answer to one."""

import numpy as np

import lpdsl

TRANSPORT = """
set plants = {"Genève", "Oslo", "Porto", "Riga"}
set markets = 1..9
param cost[plants, markets]
param demand[markets]
var ship[plants, markets] >= 0
minimize total: sum(cost[p, m] * ship[p, m] for p in plants, m in markets)
subject to supply[p in plants]: sum(ship[p, m] for m in markets) <= 20
subject to meet[m in markets]: sum(ship[p, m] for p in plants) == demand[m]
"""


def seeds(start, stop):
    return [{"seed": seed} for seed in range(start, stop)]


def optimum(problem):
    """The status and objective from highspy alone."""
    highs = problem.to_highs()
    highs.setOptionValue("presolve", "off")
    highs.run()
    return highs.modelStatusToString(highs.getModelStatus()).lower(), highs.getObjectiveValue()


def varied(values, rng, noise=0.1):
    return values * (1 + noise * rng.random(np.shape(values)))


def packing(m=20, n=150):
    base = np.random.default_rng(0)
    data = base.random(n), base.random((m, n)), n * base.uniform(0.3, 1, m)

    def instance(seed):
        rng = np.random.default_rng([1, seed])
        cost, matrix, capacity = (varied(part, rng) for part in data)
        return lpdsl.Problem.from_arrays(cost, matrix, row_upper=capacity, lower=0, maximize=True)

    return instance


def flow(nodes=10, arcs=50):
    """Maximum flow with changing capacities: equalities, and upper bounds that bind."""
    base = np.random.default_rng(0)
    ends = np.array([base.choice(nodes, 2, replace=False) for _ in range(arcs)])
    incidence, capacity = np.eye(nodes)[:, ends[:, 0]] - np.eye(nodes)[:, ends[:, 1]], base.random(arcs)

    def instance(seed):
        upper = varied(capacity, np.random.default_rng([1, seed]))
        return lpdsl.Problem.from_arrays(incidence[0], incidence[1:-1], 0, 0, 0, upper, maximize=True)

    return instance


def mixed(number, drift=0.0, m=7, n=14):
    """Every kind of row and bound, either sense and a constant. With `drift`, the limits move too."""
    base = np.random.default_rng(number)
    matrix = base.normal(size=(m, n)) * (base.random((m, n)) < 0.6)
    point, cost = 3 * base.normal(size=n), base.normal(size=n)
    below, above = base.choice([0, 1, 4, 4, np.inf], (2, n), p=[0.1, 0.3, 0.3, 0.2, 0.1])
    under, over = base.choice([0, 0, 2, np.inf], (2, m))

    def instance(seed):
        rng = np.random.default_rng([number, seed])
        at = matrix @ point + drift * rng.normal(size=m)
        centre = point + drift * rng.normal(size=n)
        limits = at - under, at + over, centre - below, centre + above
        costs = cost + 0.5 * rng.normal(size=n)
        return lpdsl.Problem.from_arrays(costs, matrix, *limits, maximize=number % 2 == 0, offset=7.0)

    return instance


def shipments(start, stop, demand_noise=0.3):
    base = np.random.default_rng(0)
    cost, demand = base.uniform(1, 2, (4, 9)), base.uniform(3, 8, 9)
    rngs = map(np.random.default_rng, range(start, stop))
    return [{"cost": varied(cost, rng, 0.5), "demand": varied(demand, rng, demand_noise)} for rng in rngs]
