"""Finite bounds for every variable, which CP-SAT needs, that keep an optimum wherever that can be shown."""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Matrix, Problem, Rows
from lpdsl_plugins.cpsat.arrays import finite_size, max_by
from lpdsl_plugins.cpsat.unimodular import Parts

#: A bound this loose is left out, so that sums stay within 64 bits. That only relaxes the problem.
_HUGE = 1e12


def derived_bounds(problem: Problem, rows: Rows, cost: Floats, in_forms: Bools) -> tuple[Floats, Floats]:
    """Bounds that follow from the problem's rows, or beyond which neither `rows` nor the cost gains."""
    lower, upper = problem.lower, problem.upper
    if (upper - lower <= 1).all():
        return lower, upper
    for _ in range(3):
        lower, upper = lpdsl.implied_bounds(problem.replace(lower=lower, upper=upper))
        lower = np.where((lower <= -_HUGE) & ~in_forms, -np.inf, lower)
        upper = np.where((upper >= _HUGE) & ~in_forms, np.inf, upper)
        if not (missing := np.isinf([lower, upper]).sum()):
            break
        upper = _enough(rows, cost, lower, upper, problem.integer)
        mirrored = rows._replace(matrix=rows.matrix.with_values(-rows.matrix.values))
        lower = -_enough(mirrored, -cost, -upper, -lower, problem.integer)
        if np.isinf([lower, upper]).sum() == missing:
            break
    return lower, upper


def _enough(rows: Rows, cost: Floats, lower: Floats, upper: Floats, integer: Bools) -> Floats:
    """Upper bounds. A variable that earns nothing need not rise once the rows that it helps surely hold."""
    wanted = np.isinf(upper) & (cost >= 0)
    if not wanted.any():
        return upper
    matrix, enough = rows.matrix, lower
    for values, limits in ((matrix.values, rows.lower), (-matrix.values, -rows.upper)):
        least = values * np.where(values > 0, lower[matrix.columns], upper[matrix.columns])
        infinite = np.isinf(least)
        least[infinite] = 0
        helping = np.flatnonzero((values > 0) & wanted[matrix.columns] & np.isfinite(limits)[matrix.rows])
        own = matrix.rows[helping]
        others = (matrix.row_sums(least) - 1e-14 * matrix.row_sums(np.abs(least)))[own] - least[helping]
        others[matrix.row_sums(1.0 * infinite)[own] > infinite[helping]] = -np.inf
        needed = (limits[own] - others) / values[helping]
        enough = np.maximum(enough, max_by(matrix.columns[helping], needed, len(lower), -np.inf))
    enough = np.where(integer, np.ceil(enough), enough)
    return np.where(wanted & (np.abs(enough) < _HUGE), enough, upper)


def vertex_reach(parts: Parts, bounded: Matrix, rows: Rows, lower: Floats, upper: Floats) -> Floats:
    """For each part, a size that no vertex exceeds. `bounded` has the rows' terms that are in no part.

    A vertex of a part with n columns solves n of its rows and bounds, and the inverse of a totally
    unimodular matrix holds only 0, 1 and -1. So it is at most the sum of n right-hand sides.
    """
    count, ends = len(lower), finite_size(lower, upper)
    terms = bounded.with_values(np.abs(bounded.values)) @ ends
    sides = np.append((finite_size(rows.lower, rows.upper) + terms)[parts.rows] / parts.sizes, ends)
    owners = np.append(parts.of_row, parts.of_column)
    sizes = np.bincount(parts.of_column, minlength=count)
    # A derived bound may not be a whole number, and the vertices of integers are those with it rounded up.
    return np.minimum(np.bincount(owners, sides, count), sizes * max_by(owners, sides, count)) + sizes
