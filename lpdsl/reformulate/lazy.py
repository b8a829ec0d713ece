"""Rows that reach the solver only once a solution violates them."""

from __future__ import annotations

import dataclasses

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, padded
from lpdsl.core.grow import only_rows
from lpdsl.core.oracles import Candidate, Rows, Separator
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Reduction, Solution
from lpdsl.numerics.feasibility import computed_at, violated_rows
from lpdsl.numerics.gap import gain_exceeds_gap
from lpdsl.numerics.tolerances import COMPUTED, FEASIBILITY, NEARLY_FEASIBLE, SHARP

#: A round adds up to one row for each column, or this many if that is more.
_FEWEST_A_ROUND = 100


def defer_rows(problem: Problem, rows: Bools | Ints | None = None) -> Reduction:
    """Leaves some rows, by default those declared `lazy`, to a separator. `restore` maps their duals back.

    A problem with pricers stays as it is, since a priced column must find every row that it belongs to.
    """
    deferred = np.zeros(problem.row_count, bool)
    if rows is not None:
        deferred[rows] = True
    else:
        for declaration in problem.constraints:
            deferred[declaration.slice] = declaration.lazy
    deferred &= problem.matrix.counts > 0
    if problem.pricers or not deferred.any():
        return Reduction.unchanged(problem)
    pool = _LazyPool(problem, deferred)
    present = np.flatnonzero(~deferred)
    absent = problem.row_count - len(present)
    relaxed = only_rows(problem, ~deferred)
    relaxed = relaxed.replace(
        constraints=tuple(d._replace(lazy=False) for d in relaxed.constraints),
        separators=(pool.separate, *(_shifted(separator, absent) for separator in problem.separators)),
    )

    def restore(solution: Solution) -> Solution:
        if solution.duals is None:
            return solution
        given = padded(solution.duals, max(len(solution.duals), len(present)))
        duals = np.concatenate([np.zeros(problem.row_count), given[len(present) :]])
        duals[present] = given[: len(present)]
        for first, offered in pool.offers.items():
            added = given[first : first + len(offered)]
            duals[offered[: len(added)]] += added
            duals[first + absent : first + absent + len(added)] = 0
        duals = duals if problem.separators else duals[: problem.row_count]
        return dataclasses.replace(solution, duals=duals)

    return Reduction(relaxed, restore)


def _shifted(separator: Separator, absent: int) -> Separator:
    return lambda candidate: separator(candidate._replace(row_count=candidate.row_count + absent))


class _LazyPool:
    """The deferred rows. They stay in the problem's matrix, because a copy would cost more than it saves."""

    def __init__(self, problem: Problem, deferred: Bools) -> None:
        self._problem = problem
        self._lower = np.where(deferred, problem.row_lower, -np.inf)
        self._upper = np.where(deferred, problem.row_upper, np.inf)
        self._seen = np.zeros(problem.row_count, bool)
        #: The rows offered, by the number that the first of them was to get.
        self.offers: dict[int, Ints] = {}

    def separate(self, candidate: Candidate) -> Rows | None:
        rows, amounts = (self._blocking if candidate.ray else self._violated)(candidate.values)
        if not len(rows):
            return None
        rows = rows[_worst_of_each_stretch(amounts, max(_FEWEST_A_ROUND, self._problem.column_count))]
        self._seen[rows] = True
        self.offers[candidate.row_count] = rows
        return self._rows(rows)

    def _rows(self, rows: Ints) -> Rows:
        return Rows(self._problem.matrix.take(rows), self._lower[rows], self._upper[rows])

    def _violated(self, point: Floats) -> tuple[Ints, Floats]:
        problem = self._problem
        activity = problem.matrix @ point
        excess = self._lower - activity
        activity -= self._upper
        np.maximum(excess, activity, out=excess)
        rows = np.flatnonzero(excess > COMPUTED)
        if self._seen[rows].all():
            # These may be in the solver already and met within its tolerance, so the verifier's rule decides.
            rows = np.flatnonzero(excess > 0)
            point = point[: problem.column_count]
            computed = computed_at(point, problem.lower, problem.upper, problem.integer)
            inexact_rows, rows = rows, rows[violated_rows(self._rows(rows), point, computed)[0]]
            if not len(rows):
                rows = self._worth_having(inexact_rows, excess, point)
        else:
            # A row that was offered before and is still clearly violated is not in the LP now.
            rows = rows[~self._seen[rows] | (excess[rows] > NEARLY_FEASIBLE)]
        return rows, excess[rows]

    def _worth_having(self, inexact_rows: Ints, excess: Floats, point: Floats) -> Ints:
        """New rows that are violated within tolerance, where the objective is so small that this matters."""
        objective, inexact_rows = self._problem.objective, inexact_rows[~self._seen[inexact_rows]]
        worth = excess[inexact_rows].max(initial=0) * np.abs(objective.cost).max(initial=0)
        return inexact_rows if gain_exceeds_gap(objective, point, worth, 0) else inexact_rows[:0]

    def _blocking(self, ray: Floats) -> tuple[Ints, Floats]:
        """The deferred rows that stop an unbounded ray, and how fast it runs into each."""
        matrix = self._problem.matrix
        slope = matrix @ ray
        limited = (slope > 0) & (self._upper < np.inf) | (slope < 0) & (self._lower > -np.inf)
        np.abs(slope, out=slope)
        # Only a slight slope can be noise, so few rows need their terms added up.
        slight = np.flatnonzero(limited & (slope <= FEASIBILITY * matrix.greatest_size * np.abs(ray).sum()))
        # The solver may already hold a row that it has seen, and meet it only within its tolerance.
        noise = np.where(self._seen[slight], FEASIBILITY, SHARP) * (abs(matrix.take(slight)) @ np.abs(ray))
        limited[slight] = slope[slight] > noise
        rows = np.flatnonzero(limited)
        return rows, slope[rows]


def _worst_of_each_stretch(amounts: Floats, count: int) -> Ints:
    """At most `count` positions, the largest amount first.

    Neighbouring rows tend to say the same thing, so the largest amounts overall would waste a round.
    """
    length = -(-len(amounts) // count)
    stretches = padded(amounts, -(-len(amounts) // length) * length).reshape(-1, length)
    chosen: Ints = stretches.argmax(axis=1) + length * np.arange(len(stretches))
    return chosen[np.argsort(-amounts[chosen], kind="stable")]
