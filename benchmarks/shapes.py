"""Five shapes of model, each with its data and as an expert would write it in each library.

Every builder takes the same NumPy arrays.
"""

from __future__ import annotations

import math

import numpy as np

# --- Dense: the p-median problem -------------------------------------------------------------------


def dense_data(variables, rng):
    n = round(math.sqrt(variables))
    return {"n": n, "p": max(1, n // 10), "distance": rng.uniform(1, 100, (n, n))}


DENSE = """
param n
param p
param distance[1..n, 1..n]
var assign[1..n, 1..n] >= 0, <= 1
var open[1..n] binary
minimize cost: sum(distance[i, j] * assign[i, j] for i in 1..n, j in 1..n)
subject to served[i in 1..n]: sum(assign[i, j] for j in 1..n) == 1
subject to only_open[i in 1..n, j in 1..n]: assign[i, j] <= open[j]
subject to sites: sum(open[j] for j in 1..n) == p
"""


def dense_linopy(m, d):
    import pandas as pd
    import xarray as xr

    i, j = pd.RangeIndex(d["n"], name="i"), pd.RangeIndex(d["n"], name="j")
    assign = m.add_variables(0, 1, coords=[i, j], name="assign")
    opened = m.add_variables(coords=[j], name="open", binary=True)
    m.add_objective((xr.DataArray(d["distance"], coords=[i, j]) * assign).sum())
    m.add_constraints(assign.sum("j") == 1)
    m.add_constraints(assign - opened <= 0)
    m.add_constraints(opened.sum() == d["p"])


def dense_poi(m, poi, d):
    n, add, row, affine = d["n"], m.add_variable, m.add_linear_constraint, poi.ScalarAffineFunction
    assign = [[add(lb=0, ub=1).index for _ in range(n)] for _ in range(n)]
    opened = [add(domain=poi.VariableDomain.Binary).index for _ in range(n)]
    m.set_objective(affine(d["distance"].ravel().tolist(), [x for line in assign for x in line]))
    ones, link = [1.0] * n, [1.0, -1.0]
    for line in assign:
        row(affine(ones, line), poi.Eq, 1.0)
    for line in assign:
        for x, y in zip(line, opened, strict=True):
            row(affine(link, [x, y]), poi.Leq, 0.0)
    row(affine(ones, opened), poi.Eq, d["p"])


def dense_pyomo(m, pyo, d):
    sites, distance = range(d["n"]), d["distance"].tolist()
    m.assign = pyo.Var(sites, sites, bounds=(0, 1))
    m.open = pyo.Var(sites, domain=pyo.Binary)
    m.cost = pyo.Objective(expr=sum(distance[i][j] * m.assign[i, j] for i in sites for j in sites))
    m.served = pyo.Constraint(sites, rule=lambda m, i: sum(m.assign[i, j] for j in sites) == 1)
    m.only_open = pyo.Constraint(sites, sites, rule=lambda m, i, j: m.assign[i, j] <= m.open[j])
    m.sites = pyo.Constraint(expr=sum(m.open[j] for j in sites) == d["p"])


# --- Shifted in time: production with stock ---------------------------------------------------------


def shifted_data(variables, rng):
    periods = max(10, round(math.sqrt(variables)))
    goods = variables // (2 * periods)
    return {
        "G": goods,
        "T": periods,
        "demand": rng.uniform(1, 20, (goods, periods)),
        "price": rng.uniform(1, 5, (goods, periods)),
        "hours": rng.uniform(0.5, 2, goods),
    }


SHIFTED = """
param G
param T
param demand[1..G, 1..T]
param price[1..G, 1..T]
param hours[1..G]
var make[1..G, 1..T] >= 0
var stock[1..G, 1..T] >= 0
minimize cost: sum(price[g, t] * make[g, t] + 0.1 * stock[g, t] for g in 1..G, t in 1..T)
subject to balance[g in 1..G, t in 1..T]:
    default(stock[g, t - 1], 0) + make[g, t] - stock[g, t] == demand[g, t]
subject to capacity[t in 1..T]: sum(hours[g] * make[g, t] for g in 1..G) <= 30 * G
"""


def shifted_linopy(m, d):
    import pandas as pd
    import xarray as xr

    g, t = pd.RangeIndex(d["G"], name="g"), pd.RangeIndex(d["T"], name="t")
    make, stock = (m.add_variables(0, coords=[g, t], name=name) for name in ("make", "stock"))
    m.add_objective((xr.DataArray(d["price"], coords=[g, t]) * make).sum() + 0.1 * stock.sum())
    m.add_constraints(stock.shift(t=1).fillna(0) + make - stock == xr.DataArray(d["demand"], coords=[g, t]))
    m.add_constraints((xr.DataArray(d["hours"], coords=[g]) * make).sum("g") <= 30 * d["G"])


def shifted_poi(m, poi, d):
    add, row, affine = m.add_variable, m.add_linear_constraint, poi.ScalarAffineFunction
    make, stock = ([[add(lb=0).index for _ in range(d["T"])] for _ in range(d["G"])] for _ in range(2))
    costs = d["price"].ravel().tolist() + [0.1] * d["price"].size
    m.set_objective(affine(costs, [x for line in make + stock for x in line]))
    signs = [1.0, 1.0, -1.0]
    for made, held, demand in zip(make, stock, d["demand"].tolist(), strict=True):
        row(affine(signs[1:], [made[0], held[0]]), poi.Eq, demand[0])
        for t in range(1, d["T"]):
            row(affine(signs, [held[t - 1], made[t], held[t]]), poi.Eq, demand[t])
    hours = d["hours"].tolist()
    for period in zip(*make, strict=True):
        row(affine(hours, period), poi.Leq, 30 * d["G"])


def shifted_pyomo(m, pyo, d):
    goods, periods = range(d["G"]), range(d["T"])
    demand, price, hours = (d[name].tolist() for name in ("demand", "price", "hours"))
    m.make, m.stock = (pyo.Var(goods, periods, domain=pyo.NonNegativeReals) for _ in range(2))
    m.cost = pyo.Objective(
        expr=sum(price[g][t] * m.make[g, t] + 0.1 * m.stock[g, t] for g in goods for t in periods)
    )
    m.balance = pyo.Constraint(
        goods,
        periods,
        rule=lambda m, g, t: (m.stock[g, t - 1] if t else 0) + m.make[g, t] - m.stock[g, t] == demand[g][t],
    )
    m.capacity = pyo.Constraint(
        periods, rule=lambda m, t: sum(hours[g] * m.make[g, t] for g in goods) <= 30 * d["G"]
    )


# --- A network with very uneven degrees: minimum-cost flow ------------------------------------------


def network_data(variables, rng):
    nodes = max(100, variables // 10)
    # A ring keeps every node in use; the other arcs favour a few hubs.
    tails, heads = ((nodes * rng.random(2 * variables) ** 3).astype(np.int64) for _ in range(2))
    ring = np.arange(nodes)
    pairs = np.concatenate([ring * nodes + (ring + 1) % nodes, (tails * nodes + heads)[tails != heads]])
    pairs = rng.permutation(pairs[np.sort(np.unique(pairs, return_index=True)[1])][:variables])
    supply = rng.integers(-5, 6, nodes).astype(float)
    arcs = {"tail": pairs // nodes, "head": pairs % nodes}
    arcs |= {"cost": rng.uniform(1, 9, len(pairs)), "capacity": rng.uniform(10, 90, len(pairs))}
    return {"nodes": {"node": ring, "supply": supply}, "arcs": arcs}


NETWORK = """
table nodes[node]
table arcs[tail, head]
var flow[a in arcs] >= 0, <= arcs.capacity[a]
minimize cost: sum(arcs.cost[a] * flow[a] for a in arcs)
subject to balance[n in nodes]:
    sum(flow[n, h] for (n, h) in arcs) - sum(flow[t, n] for (t, n) in arcs) == nodes.supply[n]
"""


def network_linopy(m, d):
    import pandas as pd
    import xarray as xr

    arcs = pd.DataFrame(d["arcs"]).rename_axis("arc")
    flow = m.add_variables(0, arcs["capacity"], coords=[arcs.index], name="flow")
    m.add_objective((arcs["cost"] * flow).sum())
    out, into = (flow.groupby(arcs[end].rename("node")).sum() for end in ("tail", "head"))
    m.add_constraints(out - into == xr.DataArray(d["nodes"]["supply"], {"node": d["nodes"]["node"]}))


def network_poi(m, poi, d):
    arcs, supply, affine = d["arcs"], d["nodes"]["supply"].tolist(), poi.ScalarAffineFunction
    flow = [m.add_variable(lb=0, ub=capacity).index for capacity in arcs["capacity"].tolist()]
    m.set_objective(affine(arcs["cost"].tolist(), flow))
    for out, into, amount in zip(*_adjacency(d), supply, strict=True):
        m.add_linear_constraint(affine([1.0] * len(out) + [-1.0] * len(into), out + into), poi.Eq, amount)


def _adjacency(d):
    """The arcs that leave each node, and those that enter it."""
    ends = []
    for end in ("tail", "head"):
        ends.append([[] for _ in d["nodes"]["node"]])
        for arc, node in enumerate(d["arcs"][end].tolist()):
            ends[-1][node].append(arc)
    return ends


def network_pyomo(m, pyo, d):
    cost, capacity = d["arcs"]["cost"].tolist(), d["arcs"]["capacity"].tolist()
    supply, (out, into) = d["nodes"]["supply"].tolist(), _adjacency(d)
    m.flow = pyo.Var(range(len(cost)), bounds=lambda m, a: (0, capacity[a]))
    m.cost = pyo.Objective(expr=sum(c * m.flow[a] for a, c in enumerate(cost)))
    m.balance = pyo.Constraint(
        range(len(supply)),
        rule=lambda m, n: sum(m.flow[a] for a in out[n]) - sum(m.flow[a] for a in into[n]) == supply[n],
    )


# --- A three-way sparse join: IJKLM -----------------------------------------------------------------


def join_data(variables, rng):
    def sample(names, first, count):
        keys = np.sort(rng.choice(first * 400, count, replace=False))
        return dict(zip(names, (keys // 400, keys // 20 % 20, keys % 20), strict=True))

    # Each (j, k) has about 2 values of l and each (k, l) about 2 of m; each i has about 20 of (j, k).
    products = max(2, variables // 80)
    return {
        "IJK": sample("ijk", products, 20 * products),
        "JKL": sample("jkl", 20, 800),
        "KLM": sample("klm", 20, 800),
    }


JOIN = """
table IJK[i, j, k]
table JKL[j, k, l]
table KLM[k, l, m]
set IJKLM = {(i, j, k, l, m) for (i, j, k) in IJK, (j, k, l) in JKL, (k, l, m) in KLM}
var x[IJKLM] >= 0
minimize cost: sum(x[e] for e in IJKLM)
subject to cover[i in {i for (i, j, k) in IJK}]: sum(x[i, j, k, l, m] for (i, j, k, l, m) in IJKLM) >= 1
"""


def _joined(d):
    import pandas as pd

    return pd.DataFrame(d["IJK"]).merge(pd.DataFrame(d["JKL"])).merge(pd.DataFrame(d["KLM"]))


def join_linopy(m, d):
    members = _joined(d).rename_axis("member")
    x = m.add_variables(0, coords=[members.index], name="x")
    m.add_objective(x.sum())
    m.add_constraints(x.groupby(members["i"]).sum() >= 1)


def join_poi(m, poi, d):
    members, affine = _joined(d), poi.ScalarAffineFunction
    x = [m.add_variable(lb=0).index for _ in range(len(members))]
    m.set_objective(affine([1.0] * len(x), x))
    for group in members.groupby("i").indices.values():
        m.add_linear_constraint(affine([1.0] * len(group), group.tolist()), poi.Geq, 1.0)


def join_pyomo(m, pyo, d):
    members = _joined(d)
    groups = members.groupby("i").indices
    m.x = pyo.Var(range(len(members)), domain=pyo.NonNegativeReals)
    m.cost = pyo.Objective(expr=sum(m.x.values()))
    m.cover = pyo.Constraint(list(groups), rule=lambda m, i: sum(m.x[e] for e in groups[i].tolist()) >= 1)


# --- 500 small declarations: 125 stores, each with two variables and two constraints ----------------

STORES = 125


def many_data(variables, rng):
    periods = max(2, variables // (2 * STORES))
    return {
        "T": periods,
        "demand": rng.uniform(1, 20, (STORES, periods)),
        "price": rng.uniform(1, 5, periods),
    }


_STORE = """
var buy{s}[1..T] >= 0, <= 40
var stock{s}[1..T] >= 0
subject to balance{s}[t in 1..T]: default(stock{s}[t - 1], 0) + buy{s}[t] - stock{s}[t] == demand[{s}, t]
subject to room{s}[t in 1..T]: stock{s}[t] + 0.5 * buy{s}[t] <= 100
"""
MANY = (
    f"param T\nparam demand[1..{STORES}, 1..T]\nparam price[1..T]\n"
    + "".join(_STORE.format(s=store) for store in range(1, STORES + 1))
    + "minimize cost: sum(price[t] * ("
    + " + ".join(f"buy{store}[t]" for store in range(1, STORES + 1))
    + ") for t in 1..T)"
)


def many_linopy(m, d):
    import linopy
    import pandas as pd
    import xarray as xr

    t = pd.RangeIndex(d["T"], name="t")
    bought = []
    for store, demand in enumerate(d["demand"]):
        buy = m.add_variables(0, 40, coords=[t], name=f"buy{store}")
        stock = m.add_variables(0, coords=[t], name=f"stock{store}")
        m.add_constraints(stock.shift(t=1).fillna(0) + buy - stock == xr.DataArray(demand, coords=[t]))
        m.add_constraints(stock + 0.5 * buy <= 100)
        bought.append(buy.to_linexpr())
    m.add_objective((xr.DataArray(d["price"], coords=[t]) * linopy.merge(bought)).sum())


def many_poi(m, poi, d):
    add, row, affine = m.add_variable, m.add_linear_constraint, poi.ScalarAffineFunction
    signs, shares, bought = [1.0, 1.0, -1.0], [1.0, 0.5], []
    for demand in d["demand"].tolist():
        buy, stock = [add(lb=0, ub=40).index for _ in demand], [add(lb=0).index for _ in demand]
        row(affine(signs[1:], [buy[0], stock[0]]), poi.Eq, demand[0])
        for t in range(1, len(demand)):
            row(affine(signs, [stock[t - 1], buy[t], stock[t]]), poi.Eq, demand[t])
        for pair in zip(stock, buy, strict=True):
            row(affine(shares, pair), poi.Leq, 100.0)
        bought += buy
    m.set_objective(affine(d["price"].tolist() * STORES, bought))


def many_pyomo(m, pyo, d):
    periods, price, costs = range(d["T"]), d["price"].tolist(), []
    m.stores = pyo.Block(range(STORES))
    for b, demand in zip(m.stores.values(), d["demand"].tolist(), strict=True):
        b.buy, b.stock = pyo.Var(periods, bounds=(0, 40)), pyo.Var(periods, domain=pyo.NonNegativeReals)
        b.balance = pyo.Constraint(
            periods,
            rule=lambda b, t, need=demand: (b.stock[t - 1] if t else 0) + b.buy[t] - b.stock[t] == need[t],
        )
        b.room = pyo.Constraint(periods, rule=lambda b, t: b.stock[t] + 0.5 * b.buy[t] <= 100)
        costs += [price[t] * b.buy[t] for t in periods]
    m.cost = pyo.Objective(expr=sum(costs))


SHAPES = {
    "dense": (dense_data, DENSE, dense_linopy, dense_poi, dense_pyomo),
    "shifted": (shifted_data, SHIFTED, shifted_linopy, shifted_poi, shifted_pyomo),
    "network": (network_data, NETWORK, network_linopy, network_poi, network_pyomo),
    "join": (join_data, JOIN, join_linopy, join_poi, join_pyomo),
    "many": (many_data, MANY, many_linopy, many_poi, many_pyomo),
}
