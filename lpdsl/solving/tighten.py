"""Big-M rows: finding them, and shrinking each M to what the bounds require.

A solver takes 1e-6 for a whole number, so in `x <= M * z` it lets `M / 1e6` through a closed `z`, and its
presolve and pruning go wrong in the same way. The *leverage* of an integer's coefficient is its size beside
the values that the rest of the row is likely to take.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools, Floats, distinct
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Problem
from lpdsl.core.sparse import Matrix
from lpdsl.solving.tolerances import ROUNDING, row_maxima

#: From this leverage, HiGHS needs tighter tolerances than its own.
RISKY = 1e4
#: From this leverage, HiGHS cannot be believed.
UNSAFE = 1e7


def implied_bounds(problem: Problem) -> tuple[Floats, Floats]:
    """Bounds that every feasible point meets, found by carrying bounds through the rows.

    Where that shows the problem to be infeasible, any bounds are valid, and finite ones are given.
    """
    point = np.clip(0, problem.lower, problem.upper)
    return propagated(problem) or (point, point)


def propagated(problem: Problem) -> tuple[Floats, Floats] | None:
    """The implied bounds, or `None` if they cross."""
    # Each finite limit becomes a row `a @ x <= limit`.
    above, below = np.flatnonzero(problem.row_upper < np.inf), np.flatnonzero(problem.row_lower > -np.inf)
    matrix = problem.matrix.take(np.append(above, below))
    matrix = matrix.with_values(np.where(matrix.rows < len(above), matrix.values, -matrix.values))
    matrix = matrix.with_entries(np.flatnonzero(matrix.values))
    limits = np.append(problem.row_upper[above], -problem.row_lower[below])
    by_column = matrix.transposed()
    lower, upper = problem.lower.copy(), problem.upper.copy()
    part, touched, work, idle = matrix, np.arange(matrix.height), 0, 0
    # A bound that becomes finite is always carried on, as along a year of hourly balances.
    while len(touched) and idle < 200 and work < 10 * matrix.entries + 100_000_000:
        columns = part.columns
        old_lower, old_upper = lower[columns], upper[columns]
        _carry(part, limits[touched], lower, upper)
        low, high = whole_bounds(lower[columns], upper[columns], problem.integer[columns])
        if (low > high + 1e-6 * np.maximum(1, np.minimum(np.abs(high), 1e300))).any():
            return None
        lower[columns], upper[columns] = np.minimum(low, high), np.maximum(low, high)
        gained = _gained(old_upper, high) | _gained(-old_lower, -low)
        opened = (np.isinf(old_upper) & np.isfinite(high)) | (np.isinf(old_lower) & np.isfinite(low))
        work, idle = work + part.entries, idle + (not opened.any())
        touched = distinct(by_column.take(distinct(columns[gained])).columns)
        part = matrix.take(touched)
    return lower, upper


def _carry(matrix: Matrix, limits: Floats, lower: Floats, upper: Floats) -> None:
    """Tightens the bounds in place by each row `a @ x <= limit`."""
    rows, columns, values = matrix.rows, matrix.columns, matrix.values
    rising = values > 0
    with np.errstate(over="ignore", invalid="ignore"):
        least = values * np.where(rising, lower[columns], upper[columns])
        endless = ~np.isfinite(least)
        least[endless] = 0
        room = limits - matrix.row_sums(least) + ROUNDING * (matrix.row_sums(np.abs(least)) + np.abs(limits))
        found = (room[rows] + least) / values
    usable = (matrix.row_sums(endless.astype(np.float64))[rows] == endless) & np.isfinite(found)
    np.minimum.at(upper, columns[usable & rising], found[usable & rising])
    np.maximum.at(lower, columns[usable & ~rising], found[usable & ~rising])


def _gained(old: Floats, new: Floats) -> Bools:
    finite = np.where(np.isfinite(new), new, 0)
    return (new < old) & (finite + 0.05 * np.abs(finite) + 1e-9 < old)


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
    sizes = matrix.with_values(np.abs(matrix.values))
    # A fraction at which a variable is fixed often comes from an earlier solve, and has that solve's error.
    computed = np.minimum(1e-10 * (sizes @ (np.abs(point) * (point != np.rint(point)))), 1e-8)
    noise = 2.0**-52 * (sizes @ np.abs(point)) + computed
    row_lower, row_upper = (
        np.where(np.abs(limit - shift) <= noise, 0, limit - shift)
        for limit in (problem.row_lower, problem.row_upper)
    )
    return problem.replace(
        matrix=matrix.with_entries(np.flatnonzero(~moved)), row_lower=row_lower, row_upper=row_upper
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
    # `miss <= 1e-9` among limits of ordinary size is a way to write 0, and says nothing of the units.
    ordinary = hints.max(initial=0, where=np.isfinite(hints))
    hints[(problem.row_lower <= 0) & (problem.row_upper >= 0) & (hints < min(ordinary, 1) / RISKY)] = np.inf
    likely = np.full(matrix.width, np.inf)
    np.minimum.at(likely, matrix.columns, hints[matrix.rows])
    likely[np.isinf(likely)] = hints.min() if np.isfinite(hints).any() else _least_constant(problem)
    reach = np.maximum(np.abs(problem.lower), np.abs(problem.upper))
    return np.where(problem.integer, 1.0, np.minimum(likely, reach))


def _least_constant(problem: Problem) -> float:
    """1, or more where every bound, and every limit with its integers at either end, is 0 or large."""
    matrix, whole = problem.matrix, problem.integer[problem.matrix.columns]
    continuous = row_maxima(matrix, np.abs(matrix.values) * ~whole)
    with np.errstate(invalid="ignore", divide="ignore"):
        ends = [
            np.where(whole, matrix.values * side[matrix.columns], 0)
            for side in (problem.lower, problem.upper)
        ]
        shifts = np.array([matrix.row_sums(pick(*ends)) for pick in (np.minimum, np.maximum)])
        limits = np.array([problem.row_lower, problem.row_upper])[:, None] - shifts
        steps = (matrix.values / continuous[matrix.rows])[whole]
        bounds = np.array([problem.lower, problem.upper])[:, ~problem.integer]
        sizes = np.abs(np.concatenate([(limits / continuous).ravel(), steps, bounds.ravel()]))
    least = float(sizes.min(initial=np.inf, where=sizes > 0))
    return least if RISKY <= least < np.inf else 1.0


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
    part = matrix.with_entries(np.flatnonzero(big))
    ends = part.values * problem.lower[part.columns], part.values * problem.upper[part.columns]
    return problem.replace(
        matrix=matrix.with_entries(np.flatnonzero(~big)),
        row_lower=problem.row_lower - part.row_sums(np.maximum(*ends)),
        row_upper=problem.row_upper - part.row_sums(np.minimum(*ends)),
    )


def objective_row(cost: Floats, most: float) -> Rows:
    """`cost @ x <= most`."""
    return Rows(Matrix.of(cost), np.array([-np.inf]), np.array([most]))
