"""Conflicts that a weighted sum of rows proves (Farkas's lemma).

With weights `y`, the rows imply `(y @ A) @ x >= floor`. If the bounds keep the left side below `floor`, then
the rows that have a weight and the bounds that were used are a conflict.

It is irreducible if `y` is, up to scale, the only way to cancel the columns whose bounds were not used.
Without any one member, the rest are then linearly independent, and so can take any values at all. The
simplex method's weights come from a basis and have this property, so that one more solve proves it for a
conflict of any size.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Bools, Floats, padded
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options
from lpdsl.explain.requirements import Requirements
from lpdsl.explain.trials import attempt, loaded
from lpdsl.solving.grow import rows_of
from lpdsl.solving.infeasibility import combined
from lpdsl.solving.live import LiveSolver
from lpdsl.solving.runner import LIMITS, Ending

#: What is this small may be rounding, so the deletion filter has to decide.
_DOUBTFUL = 1e-6


class Certificate(NamedTuple):
    members: Bools
    #: The members that are proved to be needed.
    needed: Bools
    #: Whether the weights prove the members infeasible, with room to spare.
    sound: bool


def certified(requirements: Requirements, goal: Objective, options: Options) -> Certificate | None:
    """A conflict that needs neither integrality nor logic, if one is found in time."""
    problem = requirements.problem
    matrix = problem.matrix
    linear = matrix.row_sums(requirements.defined[matrix.columns].astype(np.float64)) == 0
    weights = _single_row(problem, linear)
    if weights is None:
        weights = _simplex_weights(problem, linear, _guiding_costs(problem, goal), options)
    return None if weights is None else _read(requirements, weights, options)


def _single_row(problem: Problem, linear: Bools) -> Floats | None:
    """The shortest row that its variables' bounds keep from its limit."""
    matrix = problem.matrix
    with np.errstate(invalid="ignore"):
        ends = matrix.values * problem.lower[matrix.columns], matrix.values * problem.upper[matrix.columns]
        least, most = matrix.row_sums(np.minimum(*ends)), matrix.row_sums(np.maximum(*ends))
        short = most + _DOUBTFUL * (1 + np.abs(most)) < problem.row_lower
        over = least - _DOUBTFUL * (1 + np.abs(least)) > problem.row_upper
    if not len(rows := np.flatnonzero(linear & (short | over))):
        return None
    row, weights = rows[matrix.counts[rows].argmin()], np.zeros(problem.row_count)
    weights[row] = 1 if short[row] else -1
    return weights


def _guiding_costs(problem: Problem, goal: Objective) -> Floats:
    """Those of an LP's costs that a bound holds back. With none, every simplex step is a tie."""
    if problem.integer.any() or problem.definitions:
        # The linear part is likely to be feasible, and its optimum is not wanted.
        return np.zeros(problem.column_count)
    cost = padded(goal.cost, problem.column_count) * (-1 if goal.maximize else 1)
    return np.where(np.isfinite(np.where(cost > 0, problem.lower, problem.upper)), cost, 0)


def _simplex_weights(problem: Problem, linear: Bools, cost: Floats, options: Options) -> Floats | None:
    """The dual ray of the linear rows, with integrality left out."""
    rows = np.flatnonzero(linear)
    matrix = problem.matrix.take(rows)
    if not matrix.entries:
        return None
    limits = problem.row_lower[rows], problem.row_upper[rows], problem.lower, problem.upper
    relaxation = Problem.from_arrays(cost, matrix, *limits)
    simplex = loaded(relaxation, options)
    if (ending := simplex.run()) == Ending.kOptimal or ending in LIMITS:
        return None
    found = simplex.dual_ray()
    if found is None and (found := LiveSolver(relaxation, options).infeasibility_prices()) is None:
        return None
    weights = np.zeros(problem.row_count)
    weights[rows] = found
    return weights


def _read(requirements: Requirements, weights: Floats, options: Options) -> Certificate:
    problem = requirements.problem
    shares, totals, magnitudes, used, sound = combined(
        rows_of(problem), problem.lower, problem.upper, weights
    )

    def selection(rows: Bools, columns: Bools) -> Bools:
        parts = [rows, np.zeros_like(columns), columns & (totals < 0), columns & (totals > 0)]
        return np.concatenate(parts) & requirements.all

    members, needed = selection(shares > 0, used), requirements.nothing()
    if sound and _nearly_independent(requirements, members, int(shares.argmax()), options):
        needed = selection(shares > _DOUBTFUL, used & (np.abs(totals) > _DOUBTFUL * magnitudes)) & members
    return Certificate(members, needed, sound)


def _nearly_independent(requirements: Requirements, members: Bools, spare: int, options: Options) -> bool:
    """Whether the rows other than `spare` can take any values, using only columns that have no bound.

    Rows that can reach one random point can reach every point.
    """
    problem = requirements.problem
    rows, integer, lower, upper = requirements.parts(members | requirements.background)
    rows[spare] = False
    if not rows.any():
        return True
    matrix = problem.matrix.take(np.flatnonzero(rows))
    free = np.flatnonzero(~(integer | lower | upper | requirements.defined))
    matrix = matrix.transposed().take(free)
    matrix = matrix.take(np.flatnonzero(matrix.counts)).transposed()
    if not matrix.counts.all():
        return False
    target = np.random.default_rng(0).uniform(1, 2, matrix.height) * matrix.row_sums(np.abs(matrix.values))
    system = Problem.from_arrays(np.zeros(matrix.width), matrix, target, target)
    return attempt(system, options)[0].status == "optimal"
