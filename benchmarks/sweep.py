"""A sweep of 1,000 small scenarios, against Pyomo loops that rebuild the model or change mutable params.

Every side starts from data in memory and ends with each scenario's objective and values.
Imports are left out.
"""

from __future__ import annotations

import sys

import numpy as np
import pyomo.environ as pyo
from harness import geometric_mean, print_heading, print_row, timed
from pyomo.contrib.appsi.solvers import Highs

import lpdsl

COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
#: The loop that rebuilds runs so many scenarios, and its time is scaled up.
REBUILT = min(COUNT, 100)


class Transport:
    """A scalar reaches every cost, and another every demand."""

    text = """
    set plants
    set markets
    param miles[plants, markets]
    param capacity[plants]
    param demand[markets]
    param fuel
    param growth
    var x[plants, markets] >= 0
    minimize cost: sum((miles[p, m] * fuel + p) * x[p, m] for p in plants, m in markets)
    subject to supply[p in plants]: sum(x[p, m] for m in markets) <= capacity[p]
    subject to meet[m in markets]: sum(x[p, m] for p in plants) >= growth * demand[m]
    """

    def __init__(self, plants, markets):
        self.name = f"transport {plants} × {markets}, two scalars"
        rng = np.random.default_rng(plants)
        demand = rng.uniform(10, 50, markets)
        self.data = {
            "plants": list(range(plants)),
            "markets": list(range(markets)),
            "miles": rng.uniform(1, 100, (plants, markets)),
            "capacity": np.full(plants, 1.5 * demand.sum() / plants),
            "demand": demand,
        }
        self.scenarios = [{"fuel": f, "growth": g} for f, g in rng.uniform(0.6, 1.4, (COUNT, 2)).tolist()]

    def pyomo(self, m):
        plants, markets = self.data["plants"], self.data["markets"]
        miles, capacity, demand = (self.data[name].tolist() for name in ("miles", "capacity", "demand"))
        m.x = x = pyo.Var(plants, markets, bounds=(0, None))
        m.cost = pyo.Objective(
            expr=sum((miles[p][k] * m.fuel + p) * x[p, k] for p in plants for k in markets)
        )
        m.supply = pyo.Constraint(plants, rule=lambda m, p: sum(x[p, k] for k in markets) <= capacity[p])
        m.meet = pyo.Constraint(
            markets, rule=lambda m, k: sum(x[p, k] for p in plants) >= m.growth * demand[k]
        )


class Production:
    """Each scenario has its own prices and stocks."""

    text = """
    set products
    set resources
    param need[resources, products]
    param price[products]
    param stock[resources]
    var x[products] >= 0, <= 20
    maximize income: sum(price[p] * x[p] for p in products)
    subject to limit[r in resources]: sum(need[r, p] * x[p] for p in products) <= stock[r]
    """

    def __init__(self, resources, products):
        self.name = f"production {resources} × {products}, two vectors"
        rng = np.random.default_rng(resources)
        need, price = rng.uniform(0, 1, (resources, products)), rng.uniform(1, 2, products)
        self.data = {"products": list(range(products)), "resources": list(range(resources)), "need": need}
        self.scenarios = [
            {"price": price * rng.uniform(0.9, 1.1, products), "stock": rng.uniform(90, 110, resources)}
            for _ in range(COUNT)
        ]

    def pyomo(self, m):
        products, need = self.data["products"], self.data["need"].tolist()
        m.x = x = pyo.Var(products, bounds=(0, 20))
        m.income = pyo.Objective(expr=sum(m.price[p] * x[p] for p in products), sense=pyo.maximize)
        m.limit = pyo.Constraint(
            self.data["resources"], rule=lambda m, r: sum(need[r][p] * x[p] for p in products) <= m.stock[r]
        )


def by_sweep(case):
    results = lpdsl.sweep(text=case.text, scenarios=case.scenarios, data=case.data)
    return [(result.objective, result["x"].to_numpy()) for result in results]


def solved(solver, m):
    return solver.solve(m).best_feasible_objective, [variable.value for variable in m.x.values()]


def by_rebuilding(case):
    answers, solver = [], Highs()
    for scenario in case.scenarios[:REBUILT]:
        m = pyo.ConcreteModel()
        for name, value in scenario.items():
            setattr(m, name, np.asarray(value).tolist())
        case.pyomo(m)
        answers.append(solved(solver, m))
    return answers


def by_mutable_params(case):
    """Pyomo's fastest route: a persistent solver that is told to look for nothing but changed params."""
    m, solver = pyo.ConcreteModel(), Highs()
    for name, value in case.scenarios[0].items():
        keys = [range(len(value))] if np.ndim(value) else []
        setattr(m, name, pyo.Param(*keys, initialize=1.0, mutable=True))
    case.pyomo(m)
    for option in solver.update_config:
        solver.update_config[option] = option == "update_params"
    answers = []
    for scenario in case.scenarios:
        for name, value in scenario.items():
            getattr(m, name).store_values(dict(enumerate(value.tolist())) if np.ndim(value) else value)
        answers.append(solved(solver, m))
    return answers


def main():
    print_heading(["Model", "lpdsl, s", "Pyomo rebuilt, s", "ratio", "Pyomo mutable, s", "ratio"])
    ratios = []
    for case in (Transport(2, 3), Transport(10, 20), Transport(20, 50), Production(20, 50)):
        ours, answers = timed(lambda case=case: by_sweep(case))
        rebuilt, rebuilt_answers = timed(lambda case=case: by_rebuilding(case))
        mutable, mutable_answers = timed(lambda case=case: by_mutable_params(case))
        objectives = [objective for objective, _ in answers]
        assert np.allclose(objectives[:REBUILT], [objective for objective, _ in rebuilt_answers], 1e-7)
        assert np.allclose(objectives, [objective for objective, _ in mutable_answers], 1e-7)
        rebuilt *= COUNT / REBUILT
        ratios.append((rebuilt / ours, mutable / ours))
        print_row(case.name, ours, rebuilt, rebuilt / ours, mutable, mutable / ours)
    means = [geometric_mean(column) for column in zip(*ratios, strict=True)]
    print_row("geometric mean", "", "", means[0], "", means[1])


if __name__ == "__main__":
    main()
