"""Moves a point that nearly meets nonlinear rows onto them, by Gauss–Newton steps of least length.

A solver meets each form to its own tolerance, and the errors add up in the rows that the user wrote.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools, Floats, largest, padded
from lpdsl.core.problem import Problem
from lpdsl.numerics.jacobian import Jacobian, saddle_point
from lpdsl.numerics.tolerances import FEASIBILITY, NOISE, RHS_SHARE, SHARP, TINY

_MOST_STEPS = 12
#: This many steps may fail to halve the error, beside those that find a tenth more rows to meet.
_MOST_STALLS = 3


def evaluated(problem: Problem, point: Floats) -> Floats:
    """Within the bounds, whole where it must be, and with the true value of each form."""
    rounded = np.where(problem.integer, np.rint(point), point)
    return problem.completed(rounded.clip(problem.lower, problem.upper))


def polished(problem: Problem, point: Floats, accuracy: float = NOISE) -> Floats:
    """A point near this one that meets the rows to this share of their terms, or else the nearest to that.

    The problem's definitions must all be nonlinear forms. Integers, and values at a bound, do not move.
    """
    best = point = evaluated(problem, point)
    least, stalls, active = np.inf, 0, problem.row_lower == problem.row_upper
    for _ in range(_MOST_STEPS):
        if not np.isfinite(point).all():
            break
        activity, terms = problem.matrix @ point, abs(problem.matrix) @ np.abs(point)
        shortfall = np.clip(activity, problem.row_lower, problem.row_upper) - activity
        allowed = (
            np.maximum(np.minimum(accuracy * terms, FEASIBILITY / 10), NOISE / 1000 * terms) + NOISE / 10
        )
        error = largest(shortfall / allowed)
        stalls += error > least / 2 and bool(10 * np.count_nonzero(shortfall[~active]) <= active.sum())
        if error < least:
            best, least = point, error
        elif error > 100 * least:
            break
        if error <= 1 or stalls == _MOST_STALLS:
            break
        active |= shortfall != 0
        point = evaluated(problem, point + _step(problem, point, active, shortfall[active]))
    return best


def _step(problem: Problem, point: Floats, active: Bools, shortfall: Floats) -> Floats:
    width, defined = problem.column_count, problem.defined_columns()
    is_free = defined | ~problem.integer & (point > problem.lower) & (point < problem.upper)
    # A value moves in proportion to its size, or to its distance from a bound if that is less.
    room = np.minimum(point - problem.lower, problem.upper - point)
    sizes = np.maximum(np.abs(point), RHS_SHARE * min(1.0, largest(point)) + SHARP)
    units = np.where(is_free, np.minimum(sizes, room), 0.0)
    own, is_reached, forms = problem.matrix.take(active.nonzero()[0]), np.zeros(width, bool), []
    is_reached[own.columns] = True
    for form in reversed(problem.definitions):
        if is_reached[form.columns].any():
            forms.append(form)
            is_reached[form.inputs] = True
    jacobian = Jacobian(own, forms)
    rows, lengths = jacobian.at(point).normalised(jacobian.height, units)
    solved = saddle_point(None, rows, TINY, np.zeros(width), padded(shortfall, jacobian.height) / lengths)
    return np.zeros(width) if solved is None else np.nan_to_num(solved[:width]) * units
