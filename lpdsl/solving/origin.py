"""Measuring large variables from near their values, so that tolerances apply to their differences."""

from __future__ import annotations

from functools import partial

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.oracles import Candidate, Rows, Separator
from lpdsl.core.problem import Objective, Problem
from lpdsl.solving.grow import rows_of
from lpdsl.solving.reductions import some
from lpdsl.solving.scale import FAR, demands
from lpdsl.solving.tighten import implied_bounds

#: From this size, the rounding of a value nears the tightest tolerance of HiGHS's search.
_DISTANT = 1e6


def origin_for(problem: Problem) -> Floats:
    """A whole number from which to measure each variable that must be large, such as a time since 1970."""
    sides = demands(problem)
    if not some((np.abs(sides) >= _DISTANT) & (np.abs(sides) < FAR)):
        return np.zeros(problem.column_count)
    nearest = np.trunc(np.clip(0, *implied_bounds(problem)))
    distant = (np.abs(nearest) >= _DISTANT) & (np.abs(nearest) < FAR) & (problem.lower < problem.upper)
    return np.where(distant, nearest, 0.0)


def translated(problem: Problem, origin: Floats) -> Problem:
    """The problem in `x - origin`."""
    if not some(origin != 0):
        return problem
    _, lower, upper = _shifted(rows_of(problem), origin)
    return problem.replace(
        row_lower=lower,
        row_upper=upper,
        lower=problem.lower - origin,
        upper=problem.upper - origin,
        objective=_moved(problem.objective, origin),
        later_objectives=tuple(_moved(objective, origin) for objective in problem.later_objectives),
        separators=tuple(partial(_separated, separator, origin) for separator in problem.separators),
        start=None if problem.start is None else problem.start - origin,
    )


def _shifted(rows: Rows, origin: Floats) -> Rows:
    """A limit that is rounded on the way is rounded outwards."""
    matrix = rows.matrix
    terms = matrix.values * origin[matrix.columns]
    shift, sizes = matrix.row_sums(terms), matrix.row_sums(np.abs(terms))
    inexact = (matrix.row_sums(1.0 * (matrix.values != np.rint(matrix.values))) > 0) | (sizes > FAR)
    lower, upper = (
        side - shift + way * 2.0**-52 * sizes * (inexact | (side != np.rint(side)))
        for side, way in ((rows.lower, -1), (rows.upper, 1))
    )
    return Rows(matrix, lower, upper)


def _moved(objective: Objective, origin: Floats) -> Objective:
    cost = objective.cost if objective.hessian is None else objective.cost + objective.hessian @ origin
    return objective._replace(cost=cost, offset=objective.at(origin))


def _separated(separator: Separator, origin: Floats, candidate: Candidate) -> Rows | None:
    values = candidate.values[: len(origin)]
    rows = separator(candidate._replace(values=values if candidate.ray else values + origin))
    return None if rows is None else _shifted(rows, origin)
