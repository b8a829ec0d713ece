"""Tells a solver's rounding noise, such as 1.08671e-14, from a value that is small and real.

Size alone cannot tell, since a model may be in tiny units, or only part of it may be. So a number counts as
noise when it is small *and* negligible beside the terms that it was computed from. Among values of
size 1, small is below `TINY`, and such a value is still real if it makes up more than `COMPUTED` of some row.
Only `ROUNDING` can make noise of a number above `FEASIBILITY`.
"""

from __future__ import annotations

import dataclasses
import math
import warnings
from collections.abc import Callable

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, largest, some
from lpdsl.core.errors import ModelWarning
from lpdsl.core.linear import Linear, Terms
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Solution
from lpdsl.core.sparse import Matrix
from lpdsl.numerics.tolerances import COMPUTED, FEASIBILITY, NOISE, ROUNDING, TINY

#: How many rows in succession may show tiny values to be real, before all are taken to be.
_ROUNDS = 20
#: A larger objective would need terms above 1e11 to be noise, so it is not examined.
_LARGEST_NOISY_OBJECTIVE = 1e-3


def denoised(problem: Problem, solution: Solution) -> Solution:
    """The solution with 0 in place of the noise in its values, duals and reduced costs."""
    if solution.values is None:
        return solution
    values, duals, reduced_costs = solution.values, solution.duals, solution.reduced_costs
    # A sweep asks this of every scenario, and most solutions have no number that is small enough.
    if not any(part is not None and some(_small(part)) for part in (values, duals, reduced_costs)):
        return solution
    width, height = problem.column_count, problem.row_count
    point = denoised_point(problem, values[:width])
    if duals is not None:
        duals = _with_start(duals, denoised_duals(problem, duals[:height]))
    if reduced_costs is not None:
        own = denoised_reduced_costs(problem, point, duals, reduced_costs[:width])
        reduced_costs = _with_start(reduced_costs, own)
    values = _with_start(values, point)
    return dataclasses.replace(solution, values=values, duals=duals, reduced_costs=reduced_costs)


def _with_start(values: Floats, start: Floats) -> Floats:
    return start if len(start) == len(values) else np.append(start, values[len(start) :])


def denoised_point(problem: Problem, point: Floats) -> Floats:
    """Sets to 0 each tiny value that no bound, row, objective or form has a use for."""
    suspects = _tiny(point, problem.row_lower, problem.row_upper, problem.lower, problem.upper)
    if not some(_small(point) if problem.definitions else suspects):
        return point
    suspects &= (problem.lower <= 0) & (problem.upper >= 0)
    suspects &= (point != problem.lower) & (point != problem.upper)
    sums = [Linear.of_matrix(problem.matrix, _nearest_to_zero(problem.row_lower, problem.row_upper))]
    sums += [argument for definition in problem.definitions for argument in definition.arguments]
    for objective in problem.objectives:
        sums.append(Linear.of_matrix(Matrix.of(objective.cost)))
        if objective.hessian is not None:
            sums.append(Linear.of_matrix(objective.hessian, objective.cost))
    matrix = Matrix.stack([part.matrix(len(point)) for part in sums], len(point))
    constants = np.concatenate([part.constants for part in sums])
    noise = _negligible(point, suspects, matrix.rows, matrix.columns, matrix.values, constants)
    cleaned = np.where(noise, 0.0, point)

    # A form such as `abs(x - y)` is noise if the last digits of `x` and `y` decide its value.
    nudged = _nudged(cleaned)
    for definition in problem.definitions:
        columns = definition.columns
        if getattr(definition, "is_truth", False):
            nudged[columns] = cleaned[columns]
        else:
            exact, nudged[columns] = definition.evaluate(cleaned), definition.evaluate(nudged)
            cleaned[columns] = without_noise(exact, np.abs(nudged[columns] - exact) / TINY)
    return cleaned


def denoised_duals(problem: Problem, duals: Floats) -> Floats:
    """Sets to 0 each tiny dual that has no part in balancing the cost of any column."""
    matrix, cost = problem.matrix, problem.objective.cost
    if not (suspects := _tiny(duals, cost)).any():
        return duals
    return np.where(_negligible(duals, suspects, matrix.columns, matrix.rows, matrix.values, cost), 0, duals)


def denoised_reduced_costs(problem: Problem, point: Floats, duals: Floats | None, reduced: Floats) -> Floats:
    """A reduced cost is a difference of a cost and some duals, so it is judged against those."""
    if not (suspects := _tiny(reduced, problem.objective.cost)).any():
        return reduced
    matrix, scales = problem.matrix, problem.objective.denoised_gradient(point)[1]
    if duals is not None:
        weights = np.abs(matrix.values * duals[matrix.rows])
        scales = scales + np.bincount(matrix.columns, weights, len(reduced))
    return np.where(suspects & ((scales == 0) | (np.abs(reduced) <= COMPUTED * scales)), 0, reduced)


def denoised_objective(problem: Problem, objective: Objective, point: Floats, value: float) -> float:
    """`value`, which is the objective at `point` as the solver gave it, or 0 if that is noise."""
    if not 0 < abs(value) <= _LARGEST_NOISY_OBJECTIVE:
        return value
    point = point[: problem.column_count]
    cleaned = denoised_point(problem, point)
    rest = value - (objective.at(point) - objective.at(cleaned))
    scale = abs(value) + abs(objective.offset) + objective.denoised_gradient(cleaned)[1] @ np.abs(cleaned)
    return value if without_noise(np.array(rest), scale) else 0.0


def linear_values(linear: Linear, point: Floats) -> Floats:
    """Each expression at `point`, with 0 where its terms cancel."""
    terms = [Terms(rows, columns, np.abs(coefficients)) for rows, columns, coefficients in linear.terms]
    return without_noise(linear.at(point), Linear(linear.size, terms).at(np.abs(point)))


def formula_values(formula: Callable[[Solution], Array], solution: Solution) -> Array:
    """A formula's values, with 0 for each that the last digits of the solution decide."""
    values = formula(solution)
    if values.dtype.kind != "f" or not some(_small(values)):
        return values
    assert solution.values is not None
    with warnings.catch_warnings():
        # A formula warns where it has no value, which may be so at the nudged point alone.
        warnings.simplefilter("ignore", ModelWarning)
        nudged = formula(dataclasses.replace(solution, values=_nudged(solution.values)))
    scales = np.abs(nudged - values) / TINY if nudged.dtype.kind == "f" else 0.0
    return np.where(np.abs(values) <= FEASIBILITY, without_noise(values, scales), values)


def block_values(values: Array) -> Array:
    """A block's rows may never be written out, so its values can be judged only against one another."""
    if values.dtype.kind != "f":
        return values
    return without_noise(values, _greatest_finite(values) / 10)


def without_noise(values: Floats, scales: Floats | float) -> Floats:
    """With 0 for each value that is rounding error beside its scale, the total size of its terms."""
    noise = np.minimum(NOISE * scales, np.maximum(FEASIBILITY, ROUNDING * scales))
    return np.where((np.abs(values) <= noise) & np.isfinite(scales), 0.0, values)


def _small(values: Floats) -> Bools:
    small: Bools = (values <= FEASIBILITY) & (values >= -FEASIBILITY) & (values != 0)
    return small


def _tiny(values: Floats, *data: Floats) -> Bools:
    """The values that are not 0, but small enough to be noise beside the others and the model's `data`."""
    if some(small := _small(values)):
        sizes, most = np.abs(values[small]), _greatest_finite(values)
        unit = min(1.0, max(most, *map(_greatest_finite, data))) if some(sizes <= TINY) else 1.0
        small[small] = sizes <= max(TINY * unit, ROUNDING * most)
    return small


def _greatest_finite(values: Floats) -> float:
    most = largest(values)
    return most if math.isfinite(most) else largest(values[np.isfinite(values)])


def _negligible(
    values: Floats, suspects: Bools, sums: Ints, members: Ints, weights: Floats, constants: Floats
) -> Bools:
    """The suspects that make no difference to any sum. Sum `sums[k]` has `weights[k] * values[members[k]]`.

    In `x >= 3e-12` the constant shows that `x` is real, and then in `y == 2 * x` so is `y`. A sum of nothing
    but suspects shows nothing.
    """
    terms, suspects = np.abs(weights * values[members]), suspects.copy()
    scales = np.abs(constants) + np.bincount(sums, terms * ~suspects[members], len(constants))
    entries = np.flatnonzero(suspects[members])
    for _ in range(_ROUNDS):
        scale = scales[sums[entries]]
        # Among large terms, a small share can still be more than a row may be missed by.
        least = np.minimum(COMPUTED * scale, COMPUTED + ROUNDING * scale)
        real = members[entries[(scale > 0) & (terms[entries] > least)]]
        if not len(real):
            return suspects
        suspects[real] = False
        cleared = ~suspects[members[entries]]
        scales += np.bincount(sums[entries[cleared]], terms[entries[cleared]], len(scales))
        entries = entries[~cleared]
    return np.zeros_like(suspects)


def _nearest_to_zero(lower: Floats, upper: Floats) -> Floats:
    """The size of each row's smallest finite bound other than 0, or else 0."""
    sizes = np.abs([lower, upper])
    least = sizes.min(axis=0, initial=np.inf, where=sizes > 0)
    return np.where(np.isfinite(least), least, 0)


def _nudged(point: Floats) -> Floats:
    """Each value that is not an integer, moved by about `TINY` of itself, each by a different share."""
    shares = TINY * np.random.default_rng(0).uniform(-2, 2, len(point))
    return np.where(point == np.rint(point), point, point * (1 + shares))
