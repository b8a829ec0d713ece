"""A small LP or convex QP in rational arithmetic, for when floating point gives no answer that can be proved.

It is the simplex method with Bland's rule. For a quadratic objective it is Beale's method: where the slope
along an edge falls to 0 before any bound is met, that slope becomes a new, free variable, and is pivoted on.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, TypeAlias

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.core.sparse import Matrix, row_maxima
from lpdsl.numerics.tolerances import EPSILON, NOISE, RESIDUE, ROUNDING

#: Coefficients by the number of their variable.
SparseRow: TypeAlias = dict[int, Fraction]

#: Columns that are not fixed, times rows and such columns. Up to here a solve takes about a second at most.
_MOST_CELLS = 6_000
_MOST_SQUARES, _TINY_ENTRIES = 400, 200
_MOST_PIVOTS = 5_000
#: If its numerator times its denominator is below this, a fraction seldom matches 15 digits by chance.
_SIMPLE = 10**11
#: Rows that were tight before their numbers were rounded may need these shares of their terms as room.
_ROOM = (0.0, EPSILON, ROUNDING / 2)


def is_small(problem: Problem) -> bool:
    free, hessian = int(np.count_nonzero(problem.lower < problem.upper)), problem.objective.hessian
    cells = max(free, 1) * (free + problem.row_count)
    return cells <= _MOST_CELLS and (hessian is None or hessian.nnz <= _MOST_SQUARES)


def is_tiny(problem: Problem) -> bool:
    """Whether rational arithmetic is about as quick as another try in floating point."""
    return problem.matrix.nnz <= _TINY_ENTRIES and is_small(problem)


def solve_exactly(problem: Problem, options: Options) -> Solution:
    """Integrality is ignored. Each number is read as the decimal or simple fraction that it stands for."""
    matrix, terms = problem.matrix, np.zeros(problem.row_count)
    for share in _ROOM:
        tableau = _Tableau(problem, share * terms, options)
        if (status := tableau.optimise()) != "infeasible":
            break
        # A row bound may be what is left of larger terms that cancelled.
        scales = np.minimum(row_maxima(matrix, np.abs(matrix.values), 1.0), 1)
        terms = abs(matrix) @ np.abs(tableau.point()) + NOISE / ROUNDING * scales
    if status != "optimal":
        return Solution(status, iterations=tableau.pivots)
    point, prices = tableau.point(), tableau.reduced(tableau.gradient())
    duals = [float(tableau.sense * prices[row + matrix.n_cols]) for row in range(matrix.n_rows)]
    bound = problem.objective.at(point)
    return Solution(status, point, bound, np.array(duals), iterations=tableau.pivots, refined=True)


def _exact(numbers: Floats) -> list[Fraction | float]:
    return [_rational(number) if math.isfinite(number) else number for number in numbers.tolist()]


def _rational(number: float) -> Fraction:
    """The shortest decimal that rounds to a number, unless it is a simple quotient, as a slope may be."""
    decimal = Fraction(repr(number))
    if not 0 < abs(number) < _SIMPLE < abs(decimal.numerator):
        return decimal
    simple = decimal.limit_denominator(math.isqrt(int(_SIMPLE / abs(decimal))))
    return simple if abs(simple - decimal) <= RESIDUE * abs(number) else decimal


def _sparse_rows(matrix: Matrix) -> list[SparseRow]:
    rows = (zip(*map(np.ndarray.tolist, matrix.row(row)), strict=True) for row in range(matrix.n_rows))
    return [{column: _rational(value) for column, value in row if value} for row in rows]


class _Tableau:
    """Its variables are the columns, then the activities of the rows, then Beale's slopes."""

    def __init__(self, problem: Problem, room: Floats, options: Options) -> None:
        objective, self.width, self.options = problem.objective, problem.column_count, options
        self.sense, self.integer = -1 if objective.maximize else 1, problem.integer
        self.cost = _sparse_rows(Matrix.of(self.sense * objective.cost))[0]
        hessian = objective.hessian or Matrix.empty(0, 0)
        self.hessian = _sparse_rows(hessian.with_values(self.sense * hessian.values))
        self.lower = _exact(np.append(problem.lower, problem.row_lower - room))
        self.upper = _exact(np.append(problem.upper, problem.row_upper + room))
        self.values = [Fraction(value) for value in _exact(np.clip(0, problem.lower, problem.upper))]
        rows = _sparse_rows(problem.matrix)
        self.values += [self._at(row) for row in rows]
        self.first_slope = len(self.values)
        #: How each basic variable moves with the others. Fixed columns never move.
        self.basic = {
            self.width + number: {k: value for k, value in row.items() if self.lower[k] < self.upper[k]}
            for number, row in enumerate(rows)
        }
        self.pivots = 0

    def point(self) -> Floats:
        """An integer variable's fraction is never rounded away, so that a search can branch on it."""
        point = np.array([float(value) for value in self.values[: self.width]])
        for k in np.flatnonzero(self.integer & (point % 1 == 0)).tolist():
            if self.values[k].denominator > 1:
                point[k] = math.nextafter(point[k], math.inf if self.values[k] > point[k] else -math.inf)
        return point

    def _at(self, form: SparseRow) -> Fraction:
        return sum((value * self.values[k] for k, value in form.items()), Fraction())

    def gradient(self) -> Iterable[tuple[int, Fraction]]:
        return [*self.cost.items(), *((k, self._at(row)) for k, row in enumerate(self.hessian) if row)]

    def reduced(self, form: Iterable[tuple[int, Fraction]]) -> SparseRow:
        """A linear form in terms of the nonbasic variables."""
        total: SparseRow = defaultdict(Fraction)
        for k, weight in form:
            for other, value in self.basic.get(k, {k: Fraction(1)}).items():
                total[other] += weight * value
        return total

    def _violated(self) -> list[tuple[int, Fraction]]:
        """The gradient of the total violation, which the first phase minimises."""
        signs = ((k, (self.values[k] > self.upper[k]) - (self.values[k] < self.lower[k])) for k in self.basic)
        return [(k, Fraction(sign)) for k, sign in signs if sign]

    def optimise(self) -> Literal["optimal", "infeasible", "unbounded", "unknown"]:
        if any(low > high for low, high in zip(self.lower, self.upper, strict=True)):
            return "infeasible"
        while self.pivots < _MOST_PIVOTS and not self.options.should_stop():
            self.pivots += 1
            violated = self._violated()
            slopes = self.reduced(violated or self.gradient())
            helpful = [
                k
                for k, slope in slopes.items()
                if slope and self.values[k] != (self.lower if slope > 0 else self.upper)[k]
            ]
            if not helpful:
                return "infeasible" if violated else "optimal"
            entering = min(helpful, key=lambda k: (k < self.first_slope, k))
            if not self._step(entering, slopes[entering], quadratic=not violated):
                return "unbounded"
        return "unknown"

    def _step(self, entering: int, slope: Fraction, quadratic: bool) -> bool:
        """Moves a variable downhill until something stops it, and says whether anything did."""
        way = Fraction(-1 if slope > 0 else 1)
        rates = {k: way * row[entering] for k, row in self.basic.items() if entering in row} | {entering: way}
        stops = [(stop, k) for k, rate in rates.items() if (stop := self._distance(k, rate)) is not None]
        bend: SparseRow = defaultdict(Fraction)
        for k in rates if quadratic else ():
            for other, value in self.hessian[k].items() if k < len(self.hessian) else ():
                bend[other] += value * rates[k]
        if (curvature := sum(bend[k] * rates[k] for k in bend.keys() & rates.keys())) > 0:
            stops.append((abs(slope) / curvature, len(self.values)))
        if not stops:
            return False
        distance, leaving = min(stops)
        for k, rate in rates.items():
            self.values[k] += distance * rate
        if leaving == len(self.values):
            self.basic[leaving] = {k: value for k, value in self.reduced(bend.items()).items() if value}
            self.values.append(Fraction())
            self.lower.append(-math.inf)
            self.upper.append(math.inf)
        if leaving != entering:
            self._pivot(entering, leaving)
        return True

    def _distance(self, k: int, rate: Fraction) -> Fraction | None:
        """The ratio test: the step at which variable `k` reaches a bound, perhaps one that it violates."""
        value, (near, far) = self.values[k], (self.lower[k], self.upper[k])[:: 1 if rate > 0 else -1]
        limit = near if (value < near if rate > 0 else value > near) else far
        if not isinstance(limit, Fraction) or (distance := (limit - value) / rate) < 0:
            return None
        return distance

    def _pivot(self, entering: int, leaving: int) -> None:
        row = self.basic.pop(leaving)
        pivot = row.pop(entering)
        solved = {k: -value / pivot for k, value in row.items()} | {leaving: 1 / pivot}
        for other in self.basic.values():
            weight = other.pop(entering, 0)
            for k, value in solved.items() if weight else ():
                if total := other.pop(k, 0) + weight * value:
                    other[k] = total
        if entering < self.first_slope:
            self.basic[entering] = solved
