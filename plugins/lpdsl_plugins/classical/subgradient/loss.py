"""A regularised loss that is written in the language, such as ‖w‖² + C·Σ hinge, as a subgradient oracle.

Written as rows, each `max(0, e)` or `abs(e)` is one row with slack variables of its own, as it is where the
user declares the slacks. Given the other variables, the best slack is the row's violation. So the slacks are
left out, and each row costs a price for each unit by which it is violated. A few other rows are side
constraints, which get a price too, high enough to make it an exact penalty.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.classical.programs import unit_rows
from lpdsl_plugins.classical.subgradient.batches import descend
from lpdsl_plugins.classical.subgradient.penalty import repaired
from lpdsl_plugins.classical.subgradient.stages import Steps
from lpdsl_plugins.classical.subgradient.status import with_status

#: A matrix with at least this share of entries is faster as a dense array.
_DENSE = 0.2
#: Every step reads all side constraints. With more than this, each needs a price of its own.
_MOST_SIDE_ROWS = 100


class _Slacks(NamedTuple):
    """For each row, the cheapest slack that makes up for one of its sides."""

    #: -1 where the row has none.
    columns: Ints
    coefficients: Floats
    prices: Floats


class Loss:
    """The objective, to be minimised, as a function of the variables that are not slacks."""

    def __init__(self, whole: lpdsl.Problem) -> None:
        # A projection can meet a bound such as `w["dose"] >= 0` exactly, where a row would only get a price.
        self._whole, problem = whole, lpdsl.singletons_as_bounds(whole).problem
        matrix, goal, count = problem.matrix, problem.objective, problem.column_count
        cost, hessian = goal.sense * goal.cost, goal.hessian or lpdsl.Matrix.empty(count, count)
        entries = np.bincount(matrix.columns, minlength=count)
        is_slack = (entries <= 1) & (hessian.counts == 0) & (cost >= 0) & np.isfinite(problem.lower)
        is_slack &= np.isinf(problem.upper) | (entries == 0)
        below, above = (_cheapest(matrix, is_slack[matrix.columns], cost, side) for side in (1, -1))
        is_side = np.isfinite(problem.row_lower) & (below.columns < 0)
        is_side |= np.isfinite(problem.row_upper) & (above.columns < 0)
        side, soft = np.flatnonzero(is_side), np.flatnonzero(~is_side)
        is_slack[matrix.take(side).columns] = False
        self._slacks = [_Slacks._make(array[soft] for array in slacks) for slacks in (below, above)]
        self._rest, self._columns = np.where(is_slack, problem.lower, 0), np.flatnonzero(~is_slack)
        columns, taken = self._columns, matrix @ self._rest
        self._limits = (problem.row_lower - taken)[soft], (problem.row_upper - taken)[soft]
        matrix = matrix.take_columns(columns)
        rows = matrix.take(soft)
        self._rows: Any = rows.to_dense() if rows.nnz >= _DENSE * np.prod(rows.shape) else rows.to_scipy()
        constraints = lpdsl.Rows(matrix.take(side), problem.row_lower[side], problem.row_upper[side])
        self._side, self._weight = unit_rows(constraints, np.ones(len(columns)))[0], 0.0
        hessian = hessian.take(columns).take_columns(columns)
        self._hessian, self._cost = hessian.with_values(goal.sense * hessian.values), cost[columns]
        self._constant = goal.sense * goal.offset + float(cost @ self._rest)
        self._bounds = problem.lower[columns], problem.upper[columns]
        #: Whether the problem is such a loss, and not mostly constraints.
        self.suits = (
            len(side) <= min(len(soft), _MOST_SIDE_ROWS) and not (problem.lower > problem.upper).any()
        )

    def minimised(self, options: lpdsl.Options, steps: Steps) -> lpdsl.Solution:
        (lower, upper), start, taken = self._bounds, self._whole.start, 0
        point = np.zeros(len(lower)) if start is None else np.nan_to_num(start[self._columns])
        project = None if np.isinf(self._bounds).all() else lambda point: point.clip(lower, upper)
        self._weight = float(np.linalg.norm(self._evaluate(point, None)[1])) or 1.0
        for _ in range(4):
            oracle = lpdsl.Descent(
                point, self._evaluate, lambda _: lpdsl.Answer({}), self._rows.shape[0], project
            )
            point, descent = descend(oracle, options, steps._replace(limit=steps.limit - taken))
            least, taken, notes = self._evaluate(point, None)[0], taken + descent.steps, descent.notes()
            if self._side.matrix.n_rows:
                region = lpdsl.Problem.from_arrays(0 * point, *self._side, lower, upper)
                point = repaired(region, point, options)
            # If it pays to break a side constraint, the penalty is not yet exact.
            if self._evaluate(point, None)[0] - least <= steps.tolerance * abs(least) or taken >= steps.limit:
                break
            self._weight *= 10
        claim = lpdsl.Solution("feasible", self._values(point), notes=notes)
        # The other terms are at least 0, so only a linear one can fall without end.
        may_fall = (np.isinf(np.where(self._cost > 0, lower, upper)) & (self._cost != 0)).any()
        if may_fall or lpdsl.verify(self._whole, claim, options).values is None:
            claim = with_status(self._whole, claim, options)
        return dataclasses.replace(claim, iterations=taken)

    def _evaluate(self, point: Floats, batch: Ints | None) -> tuple[float, Floats]:
        chosen = slice(None) if batch is None else batch
        rows = self._rows if batch is None else self._rows[batch]
        activity, share = rows @ point, 1 if batch is None else self._rows.shape[0] / len(batch)
        excess = activity - activity.clip(self._limits[0][chosen], self._limits[1][chosen])
        forces = share * np.sign(excess)
        forces *= np.where(excess < 0, self._slacks[0].prices[chosen], self._slacks[1].prices[chosen])
        quadratic_slope = self._hessian @ point
        value = self._constant + point @ (self._cost + quadratic_slope / 2) + forces @ excess
        slope = self._cost + quadratic_slope + forces @ rows
        if (side := self._side).matrix.n_rows:
            activity = side.matrix @ point
            excess = activity - activity.clip(side.lower, side.upper)
            value += self._weight * np.abs(excess).sum()
            slope += self._weight * side.matrix.rmatvec(np.sign(excess))
        return float(value), slope

    def _values(self, point: Floats) -> Floats:
        """Every variable of the problem, with the least slacks that this point needs."""
        values, activity = self._rest.copy(), self._rows @ point
        values[self._columns] = point
        for side, limits, slacks in zip((1, -1), self._limits, self._slacks, strict=True):
            rows = np.flatnonzero(side * (limits - activity) > 0)
            values[slacks.columns[rows]] += (limits - activity)[rows] / slacks.coefficients[rows]
        return values


def _cheapest(matrix: lpdsl.Matrix, is_slack: Bools, cost: Floats, side: int) -> _Slacks:
    """`side` is 1 for the slacks that raise a row to its lower bound, and -1 for the others."""
    entries = np.flatnonzero(is_slack & (side * matrix.values > 0))
    prices = cost[matrix.columns[entries]] / np.abs(matrix.values[entries])
    order = np.argsort(-prices, kind="stable")
    slacks = _Slacks(np.full(matrix.n_rows, -1), np.ones(matrix.n_rows), np.zeros(matrix.n_rows))
    # Of several in one row, the last one that is written stays.
    for array, values in zip(slacks, (matrix.columns[entries], matrix.values[entries], prices), strict=True):
        array[matrix.rows[entries[order]]] = values[order]
    return slacks
