"""Big-M rows: finding them, and shrinking each M to what the bounds require.

A solver takes 1e-6 for a whole number, so in `x <= M * z` it lets `M / 1e6` through a closed `z`, and its
presolve and pruning go wrong in the same way. The *leverage* of an integer's coefficient is its size beside
the values that the rest of the row is likely to take.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools, Floats
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Problem
from lpdsl.core.sparse import Matrix
from lpdsl.solving.load import keeping
from lpdsl.solving.tolerances import ROUNDING, row_maxima

#: From this leverage, HiGHS needs tighter tolerances than its own.
RISKY = 1e4
#: From this leverage, HiGHS cannot be believed.
UNSAFE = 1e7


def implied_bounds(problem: Problem) -> tuple[Floats, Floats]:
    """Bounds that every feasible point meets, found by carrying bounds through the rows."""
    # Each finite limit becomes a row `a @ x <= limit`.
    above, below = np.flatnonzero(problem.row_upper < np.inf), np.flatnonzero(problem.row_lower > -np.inf)
    matrix = problem.matrix.take(np.append(above, below))
    matrix = matrix.with_values(np.where(matrix.rows < len(above), matrix.values, -matrix.values))
    matrix = keeping(matrix, np.flatnonzero(matrix.values))
    limits = np.append(problem.row_upper[above], -problem.row_lower[below])
    rows, columns, values = matrix.rows, matrix.columns, matrix.values
    rising = values > 0
    lower, upper = problem.lower, problem.upper
    for _ in range(max(20, min(500, 20_000_000 // (matrix.entries + 1)))):
        least = values * np.where(rising, lower[columns], upper[columns])
        endless = ~np.isfinite(least)
        least[endless] = 0
        room = limits - matrix.row_sums(least) + ROUNDING * (matrix.row_sums(np.abs(least)) + np.abs(limits))
        found = (room[rows] + least) / values
        usable = matrix.row_sums(endless.astype(np.float64))[rows] == endless
        new_lower, new_upper = lower.copy(), upper.copy()
        np.minimum.at(new_upper, columns[usable & rising], found[usable & rising])
        np.maximum.at(new_lower, columns[usable & ~rising], found[usable & ~rising])
        new_lower, new_upper = whole_bounds(new_lower, new_upper, problem.integer)
        if (new_lower > new_upper).any():
            break
        gained = _gained(upper, new_upper) or _gained(-lower, -new_lower)
        lower, upper = new_lower, new_upper
        if not gained:
            break
    return lower, upper


def _gained(old: Floats, new: Floats) -> bool:
    changed = new < old
    return bool((old[changed] - new[changed] > 0.05 * np.abs(new[changed]) + 1e-9).any())


def whole_bounds(lower: Floats, upper: Floats, integer: Bools) -> tuple[Floats, Floats]:
    """The bounds, with those of integers rounded inwards."""
    return np.where(integer, np.ceil(lower - 1e-6), lower), np.where(integer, np.floor(upper + 1e-6), upper)


def without_fixed(problem: Problem) -> Problem:
    """The same problem, with the terms of fixed columns moved into the row limits."""
    matrix, fixed = problem.matrix, problem.lower == problem.upper
    moved = fixed[matrix.columns]
    if not moved.any():
        return problem
    point = np.where(fixed, problem.lower, 0)
    shift = matrix @ point
    noise = ROUNDING / 10 * (matrix.with_values(np.abs(matrix.values)) @ np.abs(point))
    row_lower, row_upper = (
        np.where(np.abs(limit - shift) <= noise, 0, limit - shift)
        for limit in (problem.row_lower, problem.row_upper)
    )
    return problem.replace(
        matrix=keeping(matrix, np.flatnonzero(~moved)), row_lower=row_lower, row_upper=row_upper
    )


def likely_sizes(problem: Problem) -> Floats:
    """A low guess at the size of each variable when it is not 0, from the limits of the rows that hold it."""
    matrix = problem.matrix
    sizes, whole = np.abs(matrix.values), problem.integer[matrix.columns]
    continuous = row_maxima(matrix, sizes * ~whole)
    limits = np.abs([problem.row_lower, problem.row_upper])
    limits = limits.min(axis=0, initial=np.inf, where=limits > 1e-12 * continuous)
    # The limit of a big-M row may be the M itself.
    telling = (continuous > 0) & (row_maxima(matrix, sizes * whole) < RISKY * continuous)
    hints = np.divide(limits, continuous, out=np.full(matrix.height, np.inf), where=telling)
    likely = np.full(matrix.width, np.inf)
    np.minimum.at(likely, matrix.columns, hints[matrix.rows])
    likely[np.isinf(likely)] = hints.min() if np.isfinite(hints).any() else 1.0
    reach = np.maximum(np.abs(problem.lower), np.abs(problem.upper))
    return np.where(problem.integer, 1.0, np.minimum(likely, reach))


def leverage(problem: Problem, likely: Floats) -> Floats:
    """The leverage of each entry; 0 for those of continuous columns."""
    matrix = problem.matrix
    weights, whole = np.abs(matrix.values) * likely[matrix.columns], problem.integer[matrix.columns]
    continuous = row_maxima(matrix, weights * ~whole)
    lightest = -row_maxima(matrix, np.where(weights > 0, -weights, -np.inf))
    return weights * whole / np.where(continuous > 0, continuous, lightest)[matrix.rows]


def tightened(problem: Problem, big: Bools, lower: Floats, upper: Floats) -> Problem:
    """Shrinks the `big` entries. The result has no new solution, and keeps all those within these bounds.

    If `a @ x <= b` can be exceeded by `e` at most, one step of an integer away from its worst value need
    only give `e`, so a larger coefficient is cut to `e`, with `b` moved to match.
    """
    matrix = problem.matrix
    rows, columns = matrix.rows, matrix.columns
    signs = np.where(np.isinf(problem.row_lower), 1.0, -1.0)
    limits = np.where(signs > 0, problem.row_upper, -problem.row_lower)
    one_sided = np.isinf(problem.row_lower) != np.isinf(problem.row_upper)
    values = matrix.values * signs[rows]
    # The integer's own bounds are used, since only they are sure to hold in the result.
    own = np.where(values > 0, problem.upper[columns], problem.lower[columns])
    big = big & one_sided[rows] & np.isfinite(own)
    worst = np.where(big, own, np.where(values > 0, upper[columns], lower[columns]))
    worst[values == 0] = 0
    terms = values * worst
    limits = np.where(one_sided, limits, 0)
    # The big terms cancel against the limit before the small ones are added.
    excess = matrix.row_sums(np.where(big, terms, 0)) - limits + matrix.row_sums(np.where(big, 0, terms))
    smallest = -row_maxima(matrix, -np.abs(values))
    excess = np.where(excess > 0, excess * (1 + 1e-6), smallest)
    excess = np.where(excess > 100, np.ceil(excess), excess)
    cut = big & (np.abs(values) > excess[rows])
    if not cut.any():
        return problem
    new_values = np.where(cut, np.copysign(excess[rows], values), values)
    limits = limits - matrix.row_sums(np.where(cut, terms, 0))
    limits += matrix.row_sums(new_values * np.where(cut, worst, 0))
    return problem.replace(
        matrix=matrix.with_values(new_values * signs[rows]),
        row_lower=np.where(one_sided & (signs < 0), -limits, problem.row_lower),
        row_upper=np.where(one_sided & (signs > 0), limits, problem.row_upper),
    )


def loosened(problem: Problem, big: Bools) -> Problem:
    """The relaxation in which each `big` term always takes its most helpful value."""
    matrix = problem.matrix
    part = keeping(matrix, np.flatnonzero(big))
    ends = part.values * problem.lower[part.columns], part.values * problem.upper[part.columns]
    return problem.replace(
        matrix=keeping(matrix, np.flatnonzero(~big)),
        row_lower=problem.row_lower - part.row_sums(np.maximum(*ends)),
        row_upper=problem.row_upper - part.row_sums(np.minimum(*ends)),
    )


def objective_row(cost: Floats, most: float) -> Rows:
    """`cost @ x <= most`."""
    return Rows(Matrix.of(cost), np.array([-np.inf]), np.array([most]))
