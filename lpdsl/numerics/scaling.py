"""Changes of units by powers of two, which lose nothing, for models that HiGHS's tolerances would distort."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lpdsl.core.arrays import Bools, Floats, distinct, every, greatest, largest, least, some
from lpdsl.core.grow import rows_of
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Problem
from lpdsl.core.sparse import Matrix, row_maxima
from lpdsl.numerics.finite import refuse_coefficient
from lpdsl.numerics.propagation import implied_bounds
from lpdsl.numerics.tolerances import (
    COMPUTED,
    DISTANT,
    DROPPED,
    DROPPED_BY_DEFAULT,
    EPSILON,
    FEASIBILITY,
    HUGE_BOUND,
    LARGE_VALUE,
    LAST_DIGIT,
    NEGLIGIBLE,
    ROUNDING,
)

Style: TypeAlias = Literal["none", "scaled up", "scaled down", "balanced", "equilibrated"]

#: Coefficients in this range need no scaling.
SMALL, LARGE = 1e-6, 1e7
#: HiGHS's presolve keeps a smaller one too, down to the first size, if its row has another of the second.
_SMALLEST_KEPT, _COMPANION = 1e-8, 1e-2
#: A problem whose bounds are all below this is in tiny units, and so is a variable that stays below the next.
_TINY_PROBLEM, _TINY_VARIABLE = 1e-3, 1e-5
#: Coefficients whose sizes are within this factor of 1 are balanced well enough.
_BALANCED = 1e4
#: Rows whose directions differ by less than this are nearly parallel.
_PARALLEL = 1e-4
#: Balancing passes over the matrix until it has handled this many entries, which takes about half a second.
_BALANCING_WORK = 3e7
#: Costs are scaled into this range by default, which keeps them clear of HiGHS's dual tolerance.
_COST_FLOOR, _COST_CEILING = 1e-3, 1e4


class Scaling(NamedTuple):
    """HiGHS sees row `i` times `rows[i]`, and the variable `x[j] / columns[j]`."""

    rows: Floats
    columns: Floats

    def of_matrix(self, matrix: Matrix) -> Matrix:
        return matrix.with_values(matrix.values * self.rows[matrix.rows] * self.columns[matrix.columns])


def power_of_two(sizes: Floats) -> Floats:
    """The nearest power of two to each size, and 1 for 0."""
    return np.exp2(np.round(np.log2(np.where(sizes > 0, sizes, 1))))


def huge_as_infinite(lower: Floats, upper: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """Makes infinite each bound that is huge both as it is and times its scaling factor."""
    huge = HUGE_BOUND / np.minimum(factors, 1.0)
    return np.where(lower <= -huge, -np.inf, lower), np.where(upper >= huge, np.inf, upper)


def signed_bounds(problem: Problem) -> Floats:
    """All column and row bounds as lower bounds (an upper one is negated), so that greater means tighter."""
    return np.concatenate([problem.lower, -problem.upper, problem.row_lower, -problem.row_upper])


def has_huge_bounds(problem: Problem) -> bool:
    sides = signed_bounds(problem)
    return some((sides <= -HUGE_BOUND) & (sides > -np.inf))


def without_huge_bounds(problem: Problem, scaling: Scaling | None = None) -> Problem:
    """The relaxation without the bounds beyond `HUGE_BOUND`."""
    if not has_huge_bounds(problem):
        return problem
    rows, columns = scaling or scaling_for(problem, "none")
    lower, upper = huge_as_infinite(problem.lower, problem.upper, 1 / columns)
    row_lower, row_upper = huge_as_infinite(problem.row_lower, problem.row_upper, rows)
    return problem.replace(lower=lower, upper=upper, row_lower=row_lower, row_upper=row_upper)


def negligible(matrix: Matrix, lower: Floats, upper: Floats, rhs: Floats | float = 1.0) -> Bools:
    """The entries that cannot move their row by a noticeable amount anywhere within the bounds.

    `rhs` are the sizes of the right-hand sides: a small one shows that its row is in small units.
    """
    sizes = np.abs(matrix.values)
    reach = np.minimum(np.maximum(np.abs(lower), np.abs(upper)), 1e150)[matrix.columns]
    weights = np.minimum(np.minimum(row_maxima(matrix, sizes * np.minimum(reach, 1)), 1), rhs)
    return sizes * np.maximum(reach, 1) <= NEGLIGIBLE * weights[matrix.rows]


def _negligible(rows: Rows, lower: Floats, upper: Floats) -> Bools:
    return negligible(rows.matrix, lower, upper, np.exp2(_logs(rows.lower, rows.upper)[0]))


def without_negligible(problem: Problem) -> Problem:
    """Without the tiny entries that make no difference at any feasible point."""
    matrix = problem.matrix
    if matrix.least_size > NEGLIGIBLE:
        return problem
    lower, upper = implied_bounds(problem)
    dropped = _negligible(rows_of(problem), lower, upper) & (lower < upper)[matrix.columns]
    return problem.replace(matrix=matrix.with_entries(np.flatnonzero(~dropped)))


def has_well_scaled_entries(rows: Rows, lower: Floats, upper: Floats) -> bool:
    matrix = rows.matrix
    if matrix.greatest_size > LARGE:
        return False
    if matrix.least_size >= SMALL:
        return True
    doubtful = distinct(matrix.rows_at(np.flatnonzero(~(np.abs(matrix.values) >= SMALL))))
    rows = Rows(matrix := matrix.take(doubtful), rows.lower[doubtful], rows.upper[doubtful])
    sizes = np.abs(matrix.values)
    kept = (sizes > _SMALLEST_KEPT) & (row_maxima(matrix, sizes)[matrix.rows] >= _COMPANION)
    bounded = np.isfinite(upper - lower)[matrix.columns]
    return bool(((sizes >= SMALL) | (kept & bounded) | _negligible(rows, lower, upper)).all())


def _has_well_scaled_matrix(problem: Problem) -> bool:
    return has_well_scaled_entries(rows_of(problem), problem.lower, problem.upper)


def is_well_scaled(problem: Problem) -> bool:
    """Whether the numbers are of the sizes for which HiGHS's tolerances were chosen."""
    sides = signed_bounds(problem)
    most = greatest(sides)
    is_tiny = most < _TINY_PROBLEM and 0 < largest(sides[sides > -HUGE_BOUND]) < _TINY_PROBLEM
    return not (most > LARGE_VALUE or is_tiny) and _has_well_scaled_matrix(problem)


def is_ill_conditioned(problem: Problem) -> bool:
    """Whether a solver's tolerances, multiplied through the rows, could change the answer."""
    for values, widest in ((problem.matrix.values, 1e4), (problem.objective.cost, 1e6)):
        sizes = np.abs(values)
        if greatest(sizes) >= widest * sizes.min(initial=np.inf, where=sizes > 0):
            return True
    sides = np.abs(signed_bounds(problem))
    return sides.max(initial=0, where=sides < HUGE_BOUND) >= 1e5 or _has_nearly_parallel_rows(problem.matrix)


def _has_nearly_parallel_rows(matrix: Matrix) -> bool:
    """Whether two rows in the same columns differ in direction by more than rounding, but only just."""
    sizes = np.abs(matrix.values)
    if every(sizes == 1):
        return False
    is_nonzero = row_maxima(matrix, sizes) > 0
    matrix = matrix.take(np.flatnonzero((matrix.counts > 1) & is_nonzero))
    # In the columns' own units, or any two rows that one big-M dominates would count.
    units = np.full(matrix.n_cols, EPSILON)
    np.maximum.at(units, matrix.columns, np.abs(matrix.values))
    matrix = matrix.with_values(matrix.values / units[matrix.columns])
    # Rows that are nearly parallel have nearly the same product with any vector.
    probes = 1.5 + np.sin(np.arange(1, 3 * matrix.n_cols + 1) ** 2.0).reshape(3, -1) / 2
    pattern = matrix.row_sums(probes[0, matrix.columns]).astype(np.float32)
    directions = np.abs([matrix @ probe for probe in probes]) / matrix.row_sums(np.abs(matrix.values))
    order = np.lexsort([directions[0], pattern])
    apart = np.abs(np.diff(directions[:, order])).max(axis=0)
    return some((np.diff(pattern[order]) == 0) & (apart > ROUNDING) & (apart < _PARALLEL))


def count_tiny_rhs(problem: Problem) -> int:
    """How many rows have a right-hand side that HiGHS would take for 0, as the tails of a histogram do."""
    asked = np.maximum(problem.row_lower, -problem.row_upper)
    return int(np.count_nonzero((asked > LAST_DIGIT) & (asked < FEASIBILITY)))


def needs_scaling_up(problem: Problem) -> bool:
    """True if the only badly scaled numbers are tiny right-hand sides."""
    return count_tiny_rhs(problem) > 0 and _has_well_scaled_matrix(problem)


def scaled_up(problem: Problem, scaling: Scaling) -> Scaling:
    """Multiplies every bound by one more factor, which lifts tiny ones until the largest is near `DISTANT`.

    Integer columns keep their units, so their coefficients grow with the bounds and count among them.
    """
    matrix, is_integer = problem.matrix, problem.integer
    sides = [side * scaling.rows for side in (problem.row_lower, problem.row_upper)]
    sides += [(side / scaling.columns)[~is_integer] for side in (problem.lower, problem.upper)]
    if is_integer.any():
        sides.append(scaling.of_matrix(matrix).values[is_integer[matrix.columns]])
    sizes = np.abs(np.concatenate(sides))
    most = sizes.max(initial=_TINY_PROBLEM, where=sizes < HUGE_BOUND)
    factor = float(power_of_two(np.clip(DISTANT / most, 1, None)))
    return Scaling(scaling.rows * factor, np.where(is_integer, 1, scaling.columns / factor))


def best_style(problem: Problem) -> Style:
    """The scaling most likely to suit a problem that is badly scaled."""
    has_large_bounds = LARGE < greatest(signed_bounds(problem)) < HUGE_BOUND
    if has_large_bounds and not some(problem.integer) and _has_well_scaled_matrix(problem):
        return "scaled down"
    matrix = _significant(problem)
    balanced = np.abs(scaling_for(problem, "balanced").of_matrix(matrix).values)
    smallest, largest = balanced.min(initial=1), balanced.max(initial=1)
    if smallest >= 1 / _BALANCED and largest <= _BALANCED:
        return "balanced"
    equilibrated = np.abs(scaling_for(problem, "equilibrated").of_matrix(matrix).values)
    loses_entries = equilibrated.min(initial=1) < DROPPED_BY_DEFAULT < smallest
    return "balanced" if loses_entries and largest < 1e9 else "equilibrated"


def scaling_for_search(problem: Problem) -> Scaling:
    """The scaling for a MIP solver. No duals will check its bound, so even one tiny variable is scaled."""
    reach = np.maximum(np.abs(problem.lower), np.abs(problem.upper))
    well_scaled = is_well_scaled(problem) and reach.min(initial=1, where=reach > 0) >= _TINY_VARIABLE
    scaling = scaling_for(problem, "none" if well_scaled else best_style(problem))
    # Presolve would take each tiny right-hand side for 0, and then find that their sum is missing.
    return scaled_up(problem, scaling) if needs_scaling_up(problem) else scaling


def scaling_for(problem: Problem, style: Style) -> Scaling:
    """Integer columns keep their units."""
    if style == "none":
        return Scaling(np.ones(problem.row_count), np.ones(problem.column_count))
    if style == "scaled up":
        return scaled_up(problem, scaling_for(problem, "none"))
    if style == "scaled down":
        # Tolerances grow by this unit. With bounds near 1, they would swallow `end - start`.
        unit = 2.0 ** math.ceil(math.log2(greatest(signed_bounds(problem), LARGE) / LARGE))
        return Scaling(np.full(problem.row_count, 1 / unit), np.full(problem.column_count, unit))
    matrix = _significant(problem)
    return _balanced(problem, matrix) if style == "balanced" else _equilibrated(problem, matrix)


def _significant(problem: Problem) -> Matrix:
    negligible = _negligible(rows_of(problem), problem.lower, problem.upper)
    return problem.matrix.with_entries(np.flatnonzero(~negligible))


def _logs(lower: Floats, upper: Floats) -> tuple[Floats, Bools]:
    """The logarithm of the smaller nonzero bound of each pair, and which pairs have one."""
    sizes = np.abs([lower, upper])
    sizes = sizes.min(axis=0, initial=np.inf, where=sizes > 0)
    known = np.isfinite(sizes)
    return np.log2(np.where(known, sizes, 1)), known


def _balanced(problem: Problem, matrix: Matrix) -> Scaling:
    """Geometric scaling: brings the logarithms of coefficients and bounds near 0, by least squares."""
    logs = np.log2(np.abs(matrix.values))
    rhs, has_rhs = _logs(problem.row_lower, problem.row_upper)
    bounds, bounded = _logs(problem.lower, problem.upper)
    # Bounds are often loose, so they say less about a variable's size than rows do.
    trust = 0.25 * bounded
    row_weights = np.maximum(matrix.counts + has_rhs, 1)
    column_weights = np.maximum(np.bincount(matrix.columns, minlength=matrix.n_cols) + trust, 0.25)
    rows, columns = np.zeros(matrix.n_rows), np.zeros(matrix.n_cols)
    for _ in range(int(np.clip(_BALANCING_WORK / max(matrix.nnz, 1), 8, 200))):
        rows = -(matrix.row_sums(logs + columns[matrix.columns]) + rhs) / row_weights
        totals = np.bincount(matrix.columns, logs + rows[matrix.rows], matrix.n_cols)
        previous, columns = columns, np.where(problem.integer, 0, (trust * bounds - totals) / column_weights)
        if np.abs(columns - previous).max(initial=0) < 0.05:
            break
    return Scaling(np.exp2(np.round(rows)), np.exp2(np.round(columns)))


def _equilibrated(problem: Problem, matrix: Matrix) -> Scaling:
    """Brings the largest coefficient of each row and column to 1, so that stray tiny ones change nothing."""
    sizes = np.abs(matrix.values)
    continuous = row_maxima(matrix, sizes * ~problem.integer[matrix.columns])
    rows = 1 / power_of_two(np.where(continuous > 0, continuous, row_maxima(matrix, sizes)))
    peaks = np.zeros(matrix.n_cols)
    np.maximum.at(peaks, matrix.columns, sizes * rows[matrix.rows])
    columns = np.where(problem.integer, 1, 1 / power_of_two(peaks))
    rhs, has_rhs = _logs(problem.row_lower * rows, problem.row_upper * rows)
    if problem.integer.any() or not has_rhs.any():
        return Scaling(rows, columns)
    typical = float(rhs[has_rhs].max())
    shift = 2.0 ** round(typical - min(max(typical, 0), 20))
    return Scaling(rows / shift, columns * shift)


def cost_factor(cost: Floats, floor: float = _COST_FLOOR, ceiling: float = _COST_CEILING) -> float:
    """A power of two that lifts the smallest cost to `floor`, as far as the largest stays below `ceiling`.

    The largest is always lifted to 1. Huge costs are lowered as far as the smallest stays above 1.
    """
    sizes = np.abs(cost)
    highest = greatest(sizes)
    if not highest:
        return 1.0
    lowest = least(sizes, highest) or least(sizes[sizes > 0.0], highest)
    if highest > 1e7 and lowest > 1:
        factor = max(1 / lowest, 1e4 / highest)
    else:
        factor = max(1.0, 1 / highest, min(floor / lowest, ceiling / highest))
    return 2.0 ** min(math.ceil(math.log2(min(factor, 1e300))), 1000)


def lost_entry(problem: Problem, scaling: Scaling) -> int | None:
    """A coefficient that could matter and is too small for HiGHS even when scaled, if there is one."""
    matrix = scaling.of_matrix(problem.matrix)
    lost = (np.abs(matrix.values) <= DROPPED) & (problem.matrix.values != 0)
    if lost.any():
        lower, upper = implied_bounds(problem)
        reach = np.maximum(np.abs(lower), np.abs(upper)) / scaling.columns
        lost[lost] = np.abs(matrix.values[lost]) * reach[matrix.columns[lost]] > COMPUTED / 10
    return int(np.argmax(lost)) if lost.any() else None


def refuse_extreme(problem: Problem) -> None:
    """Refuses a problem that no scaling could solve, if a coefficient is to blame."""
    sizes = np.abs(problem.matrix.values)
    if len(sizes):
        entry = int(np.argmax(np.abs(np.log2(np.where(sizes > 0, sizes, 1)))))
        if not SMALL <= sizes[entry] <= LARGE:
            refuse_coefficient(problem, entry, "which is too far from the others to solve reliably")
