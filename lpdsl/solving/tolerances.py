"""What counts as meeting a row, and as meeting a bound on the objective.

Solvers and the verifier judge by the same rules, so a solver knows when it must try harder.
"""

from __future__ import annotations

import math

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, dot
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix
from lpdsl.solving.reductions import every, largest, least

#: How far a value may lie from a whole number, or outside a bound of size 1, before it is moved there.
FEASIBILITY = 1e-6
#: The relative accuracy expected of a number that a solver computed.
COMPUTED = 1e-7
#: A generous relative error for a sum of exact terms.
ROUNDING = 1e-14


def row_maxima(matrix: Matrix, entries: Floats, empty: float = 0.0) -> Floats:
    """The largest of one number for each entry, row by row."""
    result = np.full(matrix.height, empty)
    filled = matrix.counts.nonzero()[0]
    result[filled] = np.maximum.reduceat(entries, matrix.starts[filled])
    return result


def unit_of(point: Floats) -> float:
    """1, or less for a point whose values are all small."""
    return min(1.0, max(1e-6, largest(point)))


def computed_at(point: Floats, lower: Floats, upper: Floats, integer: Bools) -> Bools:
    """The values that a solver computed, as opposed to whole numbers and values at a bound."""
    exact: Bools = integer | (point == lower) | (point == upper)
    return ~exact


def broken_rows(
    rows: Rows, point: Floats, computed: Bools | None = None, *, closely: bool = False
) -> tuple[Ints, Floats]:
    """The rows that a point misses by more than is allowed, and the amount by which it misses every row.

    A row is allowed the sum of:

    - 1e-6, times its largest coefficient in use if that is below 1, and times the point's largest value if
      that is below 1. Where the limit is small but not zero, this shrinks to a thousandth of the limit, by a
      factor of 1,000 at most. So writing a row or a model in tiny units does not loosen it.
    - 1e-7 of each term whose value was `computed` (all, by default). Whole numbers and values at a bound are
      exact, so a big-M term earns nothing here. Of a time since 1970 that is minutes, so a search that picks
      its rows and its starts looks `closely`: a large value may be off by 1e-4, or by 1e-13 of itself.
    - The rounding error of adding up its terms.
    """
    activity = rows.matrix @ point
    misses = np.maximum(np.maximum(rows.lower - activity, activity - rows.upper), 0.0)
    # Most misses lie within the least rounding error that the row can have, and need no closer look.
    suspects = (~(misses <= 2.0**-53 * (rows.matrix.counts + 1.0) * np.abs(activity))).nonzero()[0]
    if not len(suspects):
        return suspects, misses
    matrix = rows.matrix if len(suspects) == len(misses) else rows.matrix.take(suspects)
    sizes, values = np.abs(matrix.values), np.abs(point)
    unit, inexact = unit_of(point), np.ones(len(point), bool) if computed is None else computed
    reach = (values > 0) * np.where(inexact, unit, np.clip(values, 1e-6 * unit, unit))
    in_use = row_maxima(matrix, sizes * reach[matrix.columns])
    if not in_use.all():
        in_use = np.where(in_use > 0, in_use, unit * row_maxima(matrix, sizes, 1e-3))
    scale = np.minimum(in_use, unit)
    limits = np.abs(np.where(activity < rows.lower, rows.lower, rows.upper)[suspects])
    floor = FEASIBILITY * scale
    floor = np.where(limits > ROUNDING * scale, np.clip(1e-3 * limits, 1e-3 * floor, floor), floor)
    leeway = COMPUTED * values
    if closely:
        leeway = np.minimum(leeway, np.maximum(1e-4, 1e-13 * values))
    errors = matrix.row_sums(sizes * ((leeway + 1e-13 * unit) * inexact)[matrix.columns])
    rounding = 2.0**-53 * (matrix.counts + 1) * matrix.row_sums(sizes * values[matrix.columns])
    allowed = floor + errors + rounding
    return suspects[~(misses[suspects] <= allowed)], misses


def _varying(objective: Objective, point: Floats) -> float:
    """The size of the objective without its constant."""
    return abs((objective._replace(offset=0.0) if objective.offset else objective).at(point))


def allowed_gap(objective: Objective, point: Floats, gap: float) -> float:
    """How far a bound may lie from the objective at an optimal point.

    That is `gap` times the objective with or without its constant, whichever is smaller, and an allowance
    for noise: 1e-9 of the objective's terms, falling to 1e-13 where they cancel. So that an optimum of 0 can
    be proved, it adds 1e-7 of the smallest cost, counted as 1 at most.
    """
    costs = np.abs(objective.cost)
    terms = dot(costs, np.abs(point[: len(costs)]))
    if objective.hessian is not None:
        costs = np.append(costs, np.abs(objective.hessian.values))
    smallest = least(costs, 1.0) or least(costs[costs > 0], 1.0)
    varying = _varying(objective, point)
    size = min(varying, abs(objective.at(point))) if objective.offset else varying
    # Large terms say nothing of how good an answer can be: think of `end - start` with both in seconds since
    # 1970, or of `(x - 1e5)^2` multiplied out.
    terms = max(terms, varying)
    noise = max(min(1e-9 * terms, COMPUTED * size), 1e-13 * terms) + 1e-15 * abs(objective.offset)
    return gap * size + noise + COMPUTED * smallest * unit_of(point)


def could_buy(objective: Objective, point: Floats, worth: float, gap: float) -> bool:
    """Whether misses within tolerance, if they are worth this much, would show in the objective.

    `allowed_gap` forgives 1e-7 so that an optimum of 0 can be proved. An optimum of 5e-4 needs no such help.
    """
    if not worth > 0:
        return False
    varying = _varying(objective, point)
    excess = worth - max(gap, FEASIBILITY) * varying
    return excess > 0 and excess > 1e-5 * allowed_gap(objective, point, 0)


def is_flattered(objective: Objective, point: Floats, violation: float, gap: float) -> bool:
    """Whether a point may owe its objective to its violation, where there are no duals to price that."""
    return could_buy(objective, point, violation * float(np.abs(objective.cost).sum()), gap)


def dual_bound(problem: Problem, point: Floats, duals: Floats) -> float | None:
    """The bound that any row prices prove on a linear objective, or `None` if they prove none.

    By weak duality the objective at `point` can improve by at most each price times its row's slack, plus
    each reduced cost times the distance to the bound that it favours. A price of the wrong sign counts as 0.
    So does a reduced cost within 1e-7 of the terms that it is the difference of, or within the prices' noise.
    """
    if not every(np.isfinite(duals)):
        return None
    matrix, cost, prices, sense = problem.matrix, problem.objective.cost, duals, 1.0
    if problem.objective.maximize:
        cost, prices, sense = -cost, -prices, -1.0
    limits = np.where(prices > 0.0, problem.row_lower, problem.row_upper)
    if not every(usable := np.isfinite(limits)):
        prices, limits[~usable] = prices * usable, 0.0
    if matrix.entries > 2000 and len(priced := prices.nonzero()[0]) < len(prices) / 3:
        matrix, prices, limits = matrix.take(priced), prices[priced], limits[priced]
    terms = matrix.values * point.take(matrix.columns)
    slack = matrix.row_sums(terms) - limits
    slack[np.abs(slack) <= 10 * ROUNDING * matrix.row_sums(np.abs(terms, out=terms))] = 0

    reduced = cost - matrix.weighted(prices)
    # A variable at the bound that its reduced cost favours adds nothing, and that is nearly all of them.
    moving = (point != np.where(reduced > 0.0, problem.lower, problem.upper)).nonzero()[0]
    moving = moving[np.abs(reduced[moving]) > COMPUTED * np.abs(cost[moving])]
    room = dot(prices, slack)
    if len(moving):
        highest = largest(prices)
        price_noise = min(1e-9 * highest, COMPUTED) + 1e-15 * highest
        sizes = problem.matrix.with_values(np.abs(problem.matrix.values))
        noise = sizes.weighted(COMPUTED * np.abs(duals) * usable + price_noise)
        moving = moving[np.abs(reduced[moving]) > COMPUTED * np.abs(cost[moving]) + noise[moving]]
        favoured = np.where(reduced[moving] > 0, problem.lower[moving], problem.upper[moving])
        room += dot(reduced[moving], point[moving] - favoured)
    return problem.objective.at(point) - sense * max(room, 0.0) if math.isfinite(room) else None
