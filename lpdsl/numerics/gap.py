"""What counts as meeting a bound on the objective."""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Floats, dot, greatest, largest, least, some
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import row_maxima
from lpdsl.numerics.feasibility import tolerated_violations, unit_of
from lpdsl.numerics.tolerances import (
    CANCELLATION,
    COMPUTED,
    EPSILON,
    FEASIBILITY,
    LAST_DIGIT,
    OFFSET_SHARE,
    ROUNDING,
    TINY,
    VISIBLE_GAIN,
)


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
    noise = max(min(TINY * terms, COMPUTED * size), CANCELLATION * terms) + LAST_DIGIT * abs(objective.offset)
    # A point near 0 may be in tiny units, unless the objective's own size says otherwise.
    floor = max(unit_of(point), min(1.0, OFFSET_SHARE * abs(objective.offset) / smallest))
    return gap * size + noise + COMPUTED * smallest * floor


def gain_exceeds_gap(objective: Objective, point: Floats, worth: float, gap: float) -> bool:
    """Whether a gain of `worth`, from violations within tolerance, would show in the objective.

    `allowed_gap` forgives 1e-7 so that an optimum of 0 can be proved. An optimum of 5e-4 needs no such help.
    """
    if not worth > 0:
        return False
    varying = _varying(objective, point)
    excess = worth - max(gap, FEASIBILITY) * varying
    return excess > 0 and excess > VISIBLE_GAIN * allowed_gap(objective, point, 0)


def rests_on_rounding(problem: Problem, point: Floats, duals: Floats) -> bool:
    """Whether the last digits of the rows' terms could decide the optimum.

    They could if they are worth more than the gap at the rows' prices. They could also if they hide a visible
    move of a variable in a binding row, since a point that makes that move may have quite other prices.
    """
    matrix, sizes = problem.matrix, np.abs(point)
    terms = abs(matrix) @ sizes
    if EPSILON * dot(np.abs(duals), terms) > allowed_gap(problem.objective, point, FEASIBILITY):
        return True
    if LAST_DIGIT * greatest(terms) <= FEASIBILITY * matrix.least_size:
        return False
    activity = matrix @ point
    is_binding = np.minimum(activity - problem.row_lower, problem.row_upper - activity) <= ROUNDING * terms
    visible = np.where(problem.lower < problem.upper, FEASIBILITY * np.maximum(sizes, 1), np.inf)
    moves = np.abs(matrix.values) * visible[matrix.columns]
    return some(LAST_DIGIT * (terms * is_binding)[matrix.rows] > moves)


def may_be_superoptimal(
    rows: Rows, objective: Objective, point: Floats, gap: float, duals: Floats | None = None
) -> bool:
    """Whether a point may beat the true optimum by more than the gap, by violating rows within tolerance.

    A row's own dual is no guide, since a solver gives 0 for a row that it takes to be met. So each violation
    is valued at the largest dual. Along a chain of inequalities they compound, so these count once for each.
    """
    inexact_rows, violations = tolerated_violations(rows, point)
    if not len(inexact_rows):
        return False
    # Rows in different units have violations and duals that cannot be compared as they are.
    sizes = row_maxima(rows.matrix, np.abs(rows.matrix.values), 1.0)
    price = largest(objective.denoised_gradient(point)[0])
    if duals is not None:
        price = max(price, largest(duals * sizes))
    violations = violations / np.where(sizes > 0, sizes, 1)[inexact_rows]
    is_inequality = (rows.lower < rows.upper)[inexact_rows]
    worth = price * float(violations @ np.where(is_inequality, np.count_nonzero(is_inequality), 1))
    # An optimum of 0 has no size for the gap to be a share of.
    is_visible = max(_varying(objective, point), worth) > allowed_gap(objective, point, 0)
    return is_visible and gain_exceeds_gap(objective, point, worth, gap)
