"""A problem in whole numbers only, which is all that CP-SAT takes.

Each variable is counted in steps, and each row is scaled. Numbers that do not come out whole are rounded
outwards, so the result is a relaxation: its bound holds for the problem, and so does its infeasibility.
That needs two proofs, that the steps lose no optimum (`unimodular.py`) and that the bounds lose none
(`domains.py`). Where either fails, the result is only a guide to good values of the integers.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Ints, Lowered, Matrix, Problem, Rows
from lpdsl_plugins.cpsat.arrays import any_by, finite_size, max_by
from lpdsl_plugins.cpsat.domains import derived_bounds, vertex_reach
from lpdsl_plugins.cpsat.steps import is_whole, rounding, whole_factors
from lpdsl_plugins.cpsat.unimodular import Parts, parts_of

#: The most steps that a variable may count, and the most that a row's terms may add up to.
_MOST_STEPS, _MOST_ACTIVITY = 2.0**42, 2.0**60
#: The largest coefficient of a row, and of the objective, whose numbers must be rounded.
_FINE_ROW, _FINE_COST = 2.0**31, 2.0**36
#: A bound that has to be guessed is this many times the largest that a network would need.
_GUESS = 100.0


class IntegerModel(NamedTuple):
    """Minimise `cost @ k` over whole `k`, where the problem's point is `origin + k / density`."""

    #: The problem's rows, and then those of its implications.
    rows: Rows
    #: The literal on which each of the last rows depends: `j` for column `j` at 1, and `~j` for it at 0.
    conditions: Ints
    forms: tuple[lpdsl.Form, ...]
    lower: Floats
    upper: Floats
    cost: Floats
    origin: Floats
    density: Floats
    #: The problem's objective is no better than `cost @ k * cost_step + cost_offset`.
    cost_step: float
    cost_offset: float
    #: Whether its bound and its infeasibility hold for the problem.
    proves: bool
    #: Whether, besides, each of its points is one of the problem.
    is_exact: bool

    @property
    def is_binary(self) -> Bools:
        return (self.lower >= 0) & (self.upper <= 1)

    @property
    def plain_row_count(self) -> int:
        return self.rows.matrix.n_rows - len(self.conditions)

    def with_conditions(self) -> Matrix:
        """Which columns each row uses, its condition among them. The values mean nothing."""
        matrix, conditional = self.rows.matrix, np.arange(self.plain_row_count, self.rows.matrix.n_rows)
        rows = np.append(matrix.rows, conditional)
        columns = np.append(matrix.columns, np.maximum(self.conditions, ~self.conditions))
        return Matrix.from_triplets(rows, columns, np.ones(len(rows)), matrix.shape)

    def row_conditions(self) -> list[int | None]:
        return [*[None] * self.plain_row_count, *self.conditions.tolist()]


def lowered_for_cpsat(problem: Problem) -> Lowered:
    kept = lpdsl.Extremum, lpdsl.AllDifferent, lpdsl.Product
    return lpdsl.lower_logic(problem, kept, discrete=True, largest_m=0)


def integer_model(lowered: Lowered) -> IntegerModel:
    problem, (columns, values, implied) = _with_whole_bounds(lowered.problem), lowered.implications
    count, sense = problem.column_count, -1.0 if problem.objective.maximize else 1.0
    # A constant need not be whole, so it moves into the rows' bounds.
    is_constant = ~problem.integer & (problem.lower == problem.upper)
    origin = np.where(is_constant, problem.lower, 0)
    rows = _without(
        Rows(
            Matrix.stack([problem.matrix, implied.matrix], count),
            np.append(problem.row_lower, implied.lower),
            np.append(problem.row_upper, implied.upper),
        ),
        is_constant,
        origin,
    )
    cost = np.where(is_constant, 0, sense * problem.objective.cost)
    lower, upper = derived_bounds(problem, rows, cost, lowered.in_forms)
    lower, upper = np.where(is_constant, 0, lower), np.where(is_constant, 0, upper)
    grid = _Grid(problem, rows, cost, lower, upper, is_constant)
    whole_rows, rows_are_exact = grid.rows()
    whole_cost, factor, error = grid.cost()
    return IntegerModel(
        whole_rows,
        np.where(values, columns, ~columns),
        lowered.forms,
        grid.lower,
        grid.upper,
        whole_cost,
        origin,
        grid.density,
        sense / factor,
        problem.objective.at(origin) - sense * error / factor,
        grid.proves,
        grid.proves and grid.is_exact and rows_are_exact,
    )


def _with_whole_bounds(problem: Problem) -> Problem:
    return problem.replace(
        lower=np.where(problem.integer, np.ceil(problem.lower - 1e-6), problem.lower),
        upper=np.where(problem.integer, np.floor(problem.upper + 1e-6), problem.upper),
    )


def _without(rows: Rows, is_constant: Bools, origin: Floats) -> Rows:
    matrix, shift = rows.matrix, rows.matrix @ origin
    noise = rounding(matrix.with_values(np.abs(matrix.values)) @ np.abs(origin))
    is_binding = np.isfinite(rows.lower) | np.isfinite(rows.upper)
    kept = ~is_constant[matrix.columns] & (matrix.values != 0) & is_binding[matrix.rows]
    sides = []
    for side in (rows.lower - shift, rows.upper - shift):
        with np.errstate(invalid="ignore"):
            nearest = np.round(np.clip(side, -1e15, 1e15), 6)
            sides.append(np.where(np.abs(side - nearest) <= noise, nearest, side))
    return Rows(matrix if kept.all() else matrix.with_entries(np.flatnonzero(kept)), *sides)


class _Grid:
    """How many steps each variable takes per unit, and its bounds in steps."""

    def __init__(
        self, problem: Problem, rows: Rows, cost: Floats, lower: Floats, upper: Floats, is_constant: Bools
    ) -> None:
        self._rows, self._cost = rows, cost
        count, is_open = len(cost), np.isinf(lower) | np.isinf(upper)
        # An integer without a bound gets one by the same argument as a continuous variable.
        loose = (~problem.integer & ~is_constant) | is_open
        self._parts = parts = parts_of(rows.matrix.only(loose))
        bounded, part = rows.matrix.only(~loose), parts.of_column
        has_integers = any_by(part, loose & problem.integer, count)
        density, typical = _exact_density(parts, bounded, rows, problem, loose)
        is_proved = parts.is_unimodular & ~(has_integers & (density != 1))

        reach = vertex_reach(parts, bounded, rows, lower, upper) * np.where(is_proved, 1, _GUESS)
        is_proved &= ~any_by(part, is_open, count) | (reach <= _MOST_STEPS)
        reach = np.minimum(reach, _MOST_STEPS)[part]
        # Without an optimum there is no best vertex to keep.
        is_bounded = not (np.isinf(lower[cost > 0]).any() or np.isinf(upper[cost < 0]).any())
        lower, upper = (
            np.where(np.isinf(lower), np.minimum(-reach, upper), lower),
            np.where(np.isinf(upper), np.maximum(reach, lower), upper),
        )
        sizes = np.maximum(finite_size(lower, upper), 1e-100)
        finest = _MOST_STEPS / max_by(part, sizes, count, 1e-100)
        is_exact = (density <= finest) | has_integers
        density = np.where(is_exact, density, _power_of_ten(np.minimum(finest, 1e9 / typical)))
        self._is_proved = is_proved
        self.proves = is_bounded and bool(is_proved[part[loose]].all())
        self.is_exact = bool(is_exact[part[loose]].all())
        guessed = _power_of_ten(1e9 / np.maximum(sizes, 1e-6))
        self.density = np.where(
            loose & ~problem.integer, np.where(is_proved[part], density[part], guessed), 1
        )
        # Bounds that were derived may lie between two steps, and an exact grid has no need of the one beyond.
        inwards = np.where(self.is_exact & is_proved[part], 1 - 1e-3, 0)
        lower, upper = lower * self.density, upper * self.density
        self.lower = np.floor(lower + np.minimum(inwards + rounding(lower), 1 - 1e-3))
        self.upper = np.ceil(upper - np.minimum(inwards + rounding(upper), 1 - 1e-3))

    def rows(self) -> tuple[Rows, bool]:
        """The rows in whole numbers, and whether none had to be rounded."""
        rows, parts = self._rows, self._parts
        matrix = rows.matrix.with_values(rows.matrix.values / self.density[rows.matrix.columns])
        factors, most = self._factors(matrix, _FINE_ROW)
        # In a totally unimodular part, a row's step is that of its variables.
        chosen = self._is_proved[parts.of_row]
        stepped, wanted = parts.rows[chosen], self.density[parts.of_row[chosen]] / parts.sizes[chosen]
        fits = wanted <= most[stepped]
        self.proves &= bool(fits.all())
        factors[stepped[fits]] = wanted[fits]
        whole, least_error, most_error = self._rounded(matrix, factors, np.rint)
        # Where steps are guessed, a row leaves room for each variable to be rounded to its nearest.
        is_guessed = ~self._is_proved[parts.of_column] & (self.density != 1)
        room = whole.row_sums(np.abs(whole.values) * is_guessed[whole.columns]) / 2
        lower, upper = rows.lower * factors + least_error - room, rows.upper * factors + most_error + room
        outwards = np.zeros(matrix.n_rows, bool)
        outwards[stepped[fits]] = True
        whole_rows = Rows(whole, -_whole_upper(-lower, outwards), _whole_upper(upper, outwards))
        return whole_rows, not (least_error.any() or most_error.any())

    def cost(self) -> tuple[Floats, float, float]:
        """The costs in whole numbers, their factor, and the most that rounding adds to their sum."""
        matrix = Matrix.of(self._cost / self.density)
        factors = self._factors(matrix, _FINE_COST)[0]
        whole, _, error = self._rounded(matrix, factors, np.floor)
        return whole.to_dense()[0], float(factors[0]), float(error[0])

    def _factors(self, matrix: Matrix, fine: float) -> tuple[Floats, Floats]:
        """For each row a factor, and the largest that would keep its sum within 64 bits."""
        sizes, ends = np.abs(matrix.values), np.maximum(finite_size(self.lower, self.upper), 1)
        most = _MOST_ACTIVITY / np.maximum(matrix.row_sums(sizes * ends[matrix.columns]), 1e-100)
        factors = whole_factors(matrix.rows, matrix.values, matrix.n_rows)
        if not (is_exact := factors <= most).all():
            fitting = np.minimum(most, fine / max_by(matrix.rows, sizes, matrix.n_rows, 1e-100))
            factors = np.where(is_exact, factors, np.exp2(np.floor(np.log2(fitting))))
        return factors, most

    def _rounded(self, matrix: Matrix, factors: Floats, nearest: np.ufunc) -> tuple[Matrix, Floats, Floats]:
        """The scaled rows in whole numbers, and the least and the most that this adds to each."""
        values = matrix.values * factors[matrix.rows]
        exact = is_whole(values)
        whole = np.where(exact, np.rint(values), nearest(values))
        if exact.all():
            return matrix.with_values(whole), np.zeros(matrix.n_rows), np.zeros(matrix.n_rows)
        errors = np.where(exact, 0, whole - values)
        ends = errors * self.lower[matrix.columns], errors * self.upper[matrix.columns]
        least, most = matrix.row_sums(np.minimum(*ends)), matrix.row_sums(np.maximum(*ends))
        return matrix.with_values(whole).with_entries(np.flatnonzero(whole)), least, most


def _exact_density(
    parts: Parts, bounded: Matrix, rows: Rows, problem: Problem, loose: Bools
) -> tuple[Floats, Floats]:
    """For each part, the steps per unit that make all its numbers whole, or NaN; and their typical size."""
    terms, count = bounded.take(parts.rows), len(loose)
    owners = [parts.of_row[terms.rows], parts.of_row, parts.of_row, *[parts.of_column[loose]] * 2]
    numbers = [terms.values / parts.sizes[terms.rows]]
    numbers += [side[parts.rows] / parts.sizes for side in (rows.lower, rows.upper)]
    numbers += [side[loose] for side in (problem.lower, problem.upper)]
    groups, values = np.concatenate(owners), np.concatenate(numbers)
    telling = (np.abs(values) < 1e15) & (values != 0)
    groups, values = groups[telling], values[telling]
    logs = np.bincount(groups, np.log(np.abs(values)), count) / np.maximum(
        np.bincount(groups, minlength=count), 1
    )
    return whole_factors(groups, values, count), np.exp(logs)


def _power_of_ten(most: Floats) -> Floats:
    return 10.0 ** np.floor(np.log10(most))


def _whole_upper(upper: Floats, outwards: Bools) -> Floats:
    """A sum of whole terms stays below the whole part of its bound. A continuous one needs the next step."""
    with np.errstate(invalid="ignore"):
        noise = np.where(np.isinf(upper), 0, rounding(upper) + 1e-9)
    return np.where(outwards, np.ceil(upper - noise), np.floor(upper + noise))
