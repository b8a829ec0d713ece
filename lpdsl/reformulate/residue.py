"""Drops the coefficients that are rounding residue, such as the 1.2e-16 that `sin(pi)` leaves.

Taken at its word, such a coefficient lets a variable meet its row from 1e16 away.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools, Floats, largest
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Reduction
from lpdsl.core.sparse import row_maxima
from lpdsl.numerics.scaling import is_well_scaled, signed_bounds
from lpdsl.numerics.tolerances import DROPPED, HUGE_BOUND, RESIDUE, RHS_SHARE, TINY


def without_residue(problem: Problem) -> Reduction:
    matrix = problem.matrix
    sizes = np.abs(matrix.values)
    cleaned = problem.replace(matrix=matrix.with_entries(np.flatnonzero(~_is_residue(problem, sizes))))
    # In a model with other extreme numbers, it may be a matter of units.
    return Reduction.unchanged(cleaned if is_well_scaled(cleaned) else problem)


def without_droppable(problem: Problem) -> Problem:
    """For a solver that gets the problem unscaled: without what it would drop, where that does no harm."""
    matrix = problem.matrix
    if not matrix.least_size <= DROPPED:
        return problem
    sizes = np.abs(matrix.values)
    row_peaks, sides = row_maxima(matrix, sizes)[matrix.rows], np.abs(signed_bounds(problem))
    # The sine of a large angle, as at the end of a year of hours, leaves more than `sin(pi)` does.
    column_peaks = _column_peaks(problem, sizes, np.zeros(matrix.n_cols))[matrix.columns]
    dwarfed = sizes <= DROPPED * np.minimum(row_peaks, column_peaks)
    in_units = sizes * largest(sides[sides < HUGE_BOUND]) > RHS_SHARE * row_peaks
    reach = np.maximum(np.abs(problem.lower), np.abs(problem.upper))[matrix.columns]
    limits = np.minimum(np.abs(problem.row_lower), np.abs(problem.row_upper))[matrix.rows]
    with np.errstate(invalid="ignore"):
        idle = (reach * sizes <= TINY * np.maximum(row_peaks, limits.clip(max=1))) | (sizes == 0)
    dropped = (sizes <= DROPPED) & (idle | ((dwarfed | _is_residue(problem, sizes)) & ~in_units))
    return problem.replace(matrix=matrix.with_entries(np.flatnonzero(~dropped)))


def _is_residue(problem: Problem, sizes: Floats) -> Bools:
    """Residue is tiny beside another coefficient of its row, and beside another of its column or the cost."""
    matrix, found = problem.matrix, sizes <= DROPPED
    tiny = np.flatnonzero(found)
    numbers, places = np.unique(matrix.rows_at(tiny), return_inverse=True)
    rows = abs(matrix.take(numbers))
    peaks = _column_peaks(problem, sizes, np.abs(problem.objective.cost))
    beside = np.minimum(row_maxima(rows, rows.values)[places], peaks[matrix.columns[tiny]])
    # What is far smaller still was not left by rounding.
    found[tiny] = (sizes[tiny] <= RESIDUE * beside) & (sizes[tiny] >= RESIDUE**2.5 * beside)
    return found


def _column_peaks(problem: Problem, sizes: Floats, peaks: Floats) -> Floats:
    """The largest size in each column, or that column's own of `peaks`."""
    np.maximum.at(peaks, problem.matrix.columns, sizes)
    return peaks
