"""A problem's logic as a solver takes it: rows, implications, and the forms that stay as they are."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints
from lpdsl.core.grow import with_rows
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Reduction, Solution
from lpdsl.core.sparse import Matrix
from lpdsl.logic.form import Form


class Implications(NamedTuple):
    """Indicator constraints: row `i`, which has no lower bound, holds if `x[columns[i]] == values[i]`."""

    columns: Ints
    values: Bools
    rows: Rows

    @classmethod
    def none(cls, width: int) -> Implications:
        return cls(np.zeros(0, np.int32), np.zeros(0, bool), Rows(Matrix.empty(0, width), *np.zeros((2, 0))))


class Lowered(NamedTuple):
    """`model` as the plain `problem`, with `implications` and `forms` as further constraints.

    The model's rows and columns keep their numbers, and new ones follow.
    """

    problem: Problem
    implications: Implications
    forms: tuple[Form, ...]
    model: Problem

    def solved_by(self, method: Callable[[Problem, Options], Solution], options: Options) -> Solution:
        """`method(problem, options)` as a solution of `model`. So are the points that it finds on its way.

        A suggestion reaches it with NaN in the columns that stand for logic.
        """
        return Reduction(self.problem, self._restore).solved_by(method, options, self._forward)

    @property
    def in_forms(self) -> Bools:
        """Which columns the forms define or use."""
        used = np.zeros(self.problem.column_count, bool)
        for form in self.forms:
            used[form.columns] = used[form.inputs] = True
        return used

    def decided_at(self, point: Floats) -> Problem:
        """The plain problem in which each implication is in force, or not, as it is at this point.

        The forms' columns and arguments are fixed too. So each of its solutions meets all the logic,
        unless the point has NaN for a condition, which leaves that implication out.
        """
        problem, (columns, values, rows) = self.problem, self.implications
        fixed = self.in_forms
        fixed[columns] = True
        fixed &= ~np.isnan(point)
        point = np.where(problem.integer, np.rint(point), point)
        active = np.flatnonzero(point[columns] == values)
        problem = with_rows(problem, Rows(rows.matrix.take(active), rows.lower[active], rows.upper[active]))
        return problem.fixed(fixed, point).replace(start=None)

    def lp_at(self, point: Floats) -> Problem:
        """Likewise with every integer fixed: the LP whose optimum is the best point with these integers."""
        return self.decided_at(point).with_integers_fixed(point)

    def _forward(self, point: Floats) -> Floats:
        point = np.append(point, np.full(self.problem.column_count - len(point), np.nan))
        point[np.flatnonzero(self.model.defined_columns())] = np.nan
        return point

    def _restore(self, solution: Solution) -> Solution:
        own = truncated(solution, self.model)
        if own.values is not None:
            own.values = self.model.completed(own.values)
        return own


def truncated(solution: Solution, problem: Problem) -> Solution:
    """A copy without the rows and columns that were added after the problem's own."""
    width = problem.column_count
    values, reduced_costs, duals = (
        None if array is None else array[:count].copy()
        for array, count in (
            (solution.values, width),
            (solution.reduced_costs, width),
            (solution.duals, problem.row_count),
        )
    )
    return dataclasses.replace(solution, values=values, reduced_costs=reduced_costs, duals=duals)
