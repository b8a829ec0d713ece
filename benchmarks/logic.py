"""Forms beyond linear beside the reformulations that an expert would write by hand, and beside Pyomo's GDP.

    python benchmarks/logic.py [FORM ...]

Each time is that of `lpdsl.solve` on the model's text with one thread, summed over several random instances,
since the time of a single MIP is largely luck.
"""

from __future__ import annotations

import math
import sys
import time

import numpy as np
from harness import print_heading, print_row, timed

import lpdsl


def regression(rng):
    features = rng.normal(size=(3000, 12))
    return {"a": features, "y": features @ rng.normal(size=12) + rng.laplace(size=3000)}


FIT = """
set I = 1..3000 set J = 1..12 param a[I, J] param y[I] var w[J]
"""
MISS = "y[i] - sum(a[i, j] * w[j] for j in J)"

SITES = """
set S = 1..25 set C = 1..60 param cost[S, C] param rent[S] param need[C] param room[S]
var open[S] binary var ship[S, C] >= 0
subject to served[c in C]: sum(ship[s, c] for s in S) == need[c]
"""
FREIGHT = "sum(cost[s, c] * ship[s, c] for s in S, c in C)"
RENT = "sum(rent[s] * open[s] for s in S)"
OUT = "sum(ship[s, c] for c in C)"


def sites(rng):
    distance = np.linalg.norm(rng.random((25, 1, 2)) - rng.random((60, 2)), axis=2)
    data = {"cost": 10 * distance, "rent": rng.uniform(100, 200, 25), "need": rng.integers(5, 35, 60)}
    return data | {"room": rng.integers(100, 250, 25)}


SHOP = """
set J = 1..6 set K = 1..6 param machine[J, K] param time[J, K] param H = sum(time[j, k] for j in J, k in K)
set clashes = {(i, a, j, b) for i in J, a in K, j in J, b in K if i < j and machine[i, a] == machine[j, b]}
var start[J, K] >= 0, <= H var finish
minimize makespan: finish
subject to last[j in J]: finish >= start[j, 6] + time[j, 6]
subject to order[j in J, k in 2..6]: start[j, k] >= start[j, k - 1] + time[j, k - 1]
"""


def shop(rng):
    return {"machine": np.argsort(rng.random((6, 6))), "time": rng.integers(1, 99, (6, 6))}


CURVES = """
set S = 1..{sources} set C = 1..{sinks} set K = 0..4 param cost[S, C] param need[C] param height[S, K]
var ship[S, C] >= 0
subject to served[c in C]: sum(ship[s, c] for s in S) == need[c]
"""
CURVE = f"""minimize total:
{FREIGHT} + sum(piecewise({OUT}, [40 * k for k in K], [height[s, k] for k in K]) for s in S)"""
FILLS = f"""
var fill[S, 1..4] >= 0, <= 40
minimize total: {FREIGHT} + sum((height[s, k] - height[s, k - 1]) / 40 * fill[s, k] for s in S, k in 1..4)
subject to filled[s in S]: {OUT} == sum(fill[s, k] for k in 1..4)
"""


def curves(sources, sinks, sign):
    def data(rng):
        slopes = sign * np.sort(sign * rng.uniform(1, 9, (sources, 4)))
        heights = np.cumsum(np.column_stack([np.zeros(sources), 40 * slopes]), axis=1)
        return {
            "cost": rng.uniform(1, 9, (sources, sinks)),
            "need": rng.integers(5, 35, sinks),
            "height": heights,
        }

    return data


def square(rng):
    """A Latin square of side 16 with most cells rubbed out."""
    cells = (rng.permutation(16)[:, None] + rng.permutation(16)) % 16 + 1
    return {"given": cells * (rng.random((16, 16)) < 0.5)}


LATIN = "set D = 1..16 param given[D, D]\n"

#: For each form: its data, what both versions share, the form, and the version written by hand.
FORMS = {
    "abs (L1 fit)": (
        regression,
        FIT,
        f"minimize loss: sum(abs({MISS}) for i in I)",
        f"""var over[I] >= 0 var under[I] >= 0
        minimize loss: sum(over[i] + under[i] for i in I)
        subject to split[i in I]: {MISS} == over[i] - under[i]""",
    ),
    "max (hinge loss)": (
        regression,
        FIT,
        f"minimize loss: sum(max({MISS}, 0) for i in I) + sum(100 * abs(w[j]) for j in J)",
        f"""var over[I] >= 0 var up[J] >= 0 var down[J] >= 0
        minimize loss: sum(over[i] for i in I) + sum(100 * (up[j] + down[j]) for j in J)
        subject to split[j in J]: w[j] == up[j] - down[j]
        subject to hinge[i in I]: over[i] >= {MISS}""",
    ),
    "max (minimax fit)": (
        regression,
        FIT,
        f"minimize loss: max(abs({MISS}) for i in I)",
        f"""var worst
        minimize loss: worst
        subject to within[i in I]: -worst <= {MISS} <= worst""",
    ),
    "piecewise, convex": (curves(150, 400, 1), CURVES.format(sources=150, sinks=400), CURVE, FILLS),
    "piecewise, concave": (
        curves(12, 40, -1),
        CURVES.format(sources=12, sinks=40),
        CURVE,
        FILLS
        + """var full[S, 1..3] binary
        subject to before[s in S, k in 1..3]: fill[s, k] >= 40 * full[s, k]
        subject to after[s in S, k in 1..3]: fill[s, k + 1] <= 40 * full[s, k]""",
    ),
    "=> (facility location)": (
        sites,
        SITES + f"minimize total: {FREIGHT} + {RENT}\n",
        f"""subject to limit[s in S]: {OUT} <= room[s]
        subject to shut[s in S]: open[s] == 0 => {OUT} == 0""",
        f"subject to limit[s in S]: {OUT} <= room[s] * open[s]",
    ),
    "count (at most 8 sites)": (
        sites,
        SITES + f"minimize total: {FREIGHT}\n",
        f"""subject to limit[s in S]: {OUT} <= room[s]
        subject to few: count({OUT} > 0 for s in S) <= 8""",
        f"""subject to limit[s in S]: {OUT} <= room[s] * open[s]
        subject to few: sum(open[s] for s in S) <= 8""",
    ),
    "or (job shop)": (
        shop,
        SHOP,
        """subject to apart[(i, a, j, b) in clashes]:
            start[i, a] + time[i, a] <= start[j, b] or start[j, b] + time[j, b] <= start[i, a]""",
        """var first[clashes] binary
        subject to before[(i, a, j, b) in clashes]:
            start[i, a] + time[i, a] <= start[j, b] + H * (1 - first[i, a, j, b])
        subject to after[(i, a, j, b) in clashes]:
            start[j, b] + time[j, b] <= start[i, a] + H * first[i, a, j, b]""",
    ),
    "alldifferent (Latin square)": (
        square,
        LATIN,
        """var cell[D, D] >= 1, <= 16, integer
        subject to clue[r in D, c in D if given[r, c] > 0]: cell[r, c] == given[r, c]
        subject to row[r in D]: alldifferent(cell[r, c] for c in D)
        subject to column[c in D]: alldifferent(cell[r, c] for r in D)""",
        """var is[D, D, D] binary
        subject to clue[r in D, c in D if given[r, c] > 0]: is[r, c, given[r, c]] == 1
        subject to one[r in D, c in D]: sum(is[r, c, k] for k in D) == 1
        subject to row[r in D, k in D]: sum(is[r, c, k] for c in D) == 1
        subject to column[c in D, k in D]: sum(is[r, c, k] for r in D) == 1""",
    ),
    "binary product (quadratic knapsack)": (
        lambda rng: {
            "gain": rng.integers(1, 99, (40, 40)) * (rng.random((40, 40)) < 0.25),
            "size": rng.integers(1, 50, 40),
        },
        """set I = 1..40 param gain[I, I] param size[I] var take[I] binary
        set pairs = {(i, j) for i in I, j in I if i < j and gain[i, j] > 0}
        subject to fits: sum(size[i] * take[i] for i in I) <= 400
        """,
        "maximize worth: sum(gain[i, j] * take[i] * take[j] for (i, j) in pairs)",
        """var both[pairs] >= 0
        maximize worth: sum(gain[p] * both[p] for p in pairs)
        subject to left[(i, j) in pairs]: both[i, j] <= take[i]
        subject to right[(i, j) in pairs]: both[i, j] <= take[j]""",
    ),
}


def compare_forms(names, instances=6):
    print_heading(["Form", "As written s", "By hand s", "Ratio"])
    for name in names:
        make, shared, *versions = FORMS[name]
        totals = [0.0, 0.0]
        for seed in range(-1, instances):
            data, objectives = make(np.random.default_rng(abs(seed))), []
            for side, version in enumerate(versions):
                started = time.perf_counter()
                result = lpdsl.solve(text=shared + version, data=data, threads=1)
                totals[side] += (time.perf_counter() - started) * (seed >= 0)  # The first run warms up.
                assert result.status == "optimal", (name, side, result.status)
                objectives.append(result.objective or 0)
            assert math.isclose(*objectives, rel_tol=1e-5), (name, objectives)
        print_row(name, *totals, totals[0] / totals[1])


def compare_with_gdp(count=100_000):
    import pyomo.environ as pyo
    from pyomo.gdp import Disjunction

    room = np.random.default_rng(0).uniform(10, 99, count)
    text = f"""
        param room[1..{count}] var open[1..{count}] binary var flow[i in 1..{count}] >= 0, <= room[i]
        subject to shut[i in 1..{count}]: open[i] == 0 => flow[i] <= 0
    """
    ours, problem = timed(lambda: lpdsl.compile(text=text, data={"room": room}).whole())
    assert np.allclose(np.sort(problem.matrix.values)[:count], np.sort(-room))

    # The disjunct's own indicator serves as `open`, and only the transformation is timed.
    model, limits = pyo.ConcreteModel(), room.tolist()
    model.flow = pyo.Var(range(count), bounds=lambda m, i: (0, limits[i]))
    model.shut = Disjunction(range(count), rule=lambda m, i: [[m.flow[i] <= 0], []])
    theirs, _ = timed(lambda: pyo.TransformationFactory("gdp.bigm").apply_to(model), repeats=1)
    print_heading(["Implications", "lpdsl s", "gdp.bigm s", "Ratio"])
    print_row(count, ours, theirs, theirs / ours)


if __name__ == "__main__":
    compare_forms([name for name in FORMS if any(word in name for word in sys.argv[1:] or [""])])
    if len(sys.argv) == 1 or "gdp" in sys.argv:
        compare_with_gdp()
