"""Removes the columns whose bounds are equal. Their terms move into the row bounds and the objective."""

from __future__ import annotations

import dataclasses

import numpy as np

from lpdsl.core.arrays import Floats, every
from lpdsl.core.grow import rows_of
from lpdsl.core.members import kept
from lpdsl.core.oracles import Candidate, Rows, Separator
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.rounding import after_cancellation
from lpdsl.core.solution import Reduction, Solution
from lpdsl.core.sparse import Matrix
from lpdsl.numerics.tolerances import EPSILON, INHERITED


def without_fixed(problem: Problem) -> Reduction:
    """A problem with pricers stays as it is, since they would not know the new numbering."""
    is_free = (problem.lower != problem.upper) | np.isinf(problem.lower)
    if problem.pricers or every(is_free):
        return Reduction.unchanged(problem)
    free, places, base = np.flatnonzero(is_free), np.cumsum(is_free) - 1, np.where(is_free, 0, problem.lower)

    def narrowed(matrix: Matrix) -> Matrix:
        return matrix.only(is_free).renumbered(places, len(free))

    def rows_left(rows: Rows) -> Rows:
        matrix = Matrix.of(rows.matrix).widened(len(base))
        shift, sizes = matrix @ base, abs(matrix)
        # A fraction at which a variable is fixed often comes from an earlier solve, and has its error.
        inherited = INHERITED * np.minimum(sizes @ (np.abs(base) * (base != np.rint(base))), 100)
        terms = sizes @ np.abs(base)
        sides = (after_cancellation(side - shift, terms).values for side in rows[1:])
        lower, upper = (np.where(np.abs(side) <= EPSILON * terms + inherited, 0, side) for side in sides)
        return Rows(narrowed(matrix), lower, upper)

    def objective_left(objective: Objective) -> Objective:
        cost, hessian = objective.gradient(base), objective.hessian and narrowed(objective.hessian.take(free))
        hessian = hessian if hessian and hessian.nnz else None
        return objective._replace(cost=cost[free], offset=objective.at(base), hessian=hessian)

    def full(values: Floats, ray: bool = False) -> Floats:
        point = base * (not ray)
        point[free] = values[: len(free)]
        return point

    def separator_left(separator: Separator) -> Separator:
        def separate(candidate: Candidate) -> Rows | None:
            rows = separator(candidate._replace(values=full(candidate.values, candidate.ray)))
            return None if rows is None else rows_left(rows)

        return separate

    def restore(solution: Solution) -> Solution:
        values = None if solution.values is None else full(solution.values)
        return dataclasses.replace(solution, values=values, reduced_costs=None)

    matrix, row_lower, row_upper = rows_left(rows_of(problem))
    left = problem.replace(
        matrix=matrix,
        row_lower=row_lower,
        row_upper=row_upper,
        lower=problem.lower[free],
        upper=problem.upper[free],
        integer=problem.integer[free],
        objective=objective_left(problem.objective),
        later_objectives=tuple(map(objective_left, problem.later_objectives)),
        variables=tuple(kept(problem.variables, is_free)),
        expressions=(),
        separators=tuple(map(separator_left, problem.separators)),
        start=None if problem.start is None else problem.start[free],
    )
    return Reduction(left, restore)
