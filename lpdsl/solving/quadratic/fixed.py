"""A problem without its fixed columns. Writing out products leaves one for every term."""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.oracles import Candidate, Rows, Separator
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix


class Unfixed:
    def __init__(self, problem: Problem) -> None:
        self.free = np.flatnonzero(problem.lower != problem.upper)
        self.base = np.where(problem.lower == problem.upper, problem.lower, 0)
        declarations = []
        for declaration in problem.variables:
            start, stop = np.searchsorted(self.free, [declaration.start, declaration.stop]).tolist()
            if stop > start:
                keys = declaration.keys.take(self.free[start:stop] - declaration.start)
                declarations.append(declaration._replace(keys=keys, start=start))
        matrix, lower, upper = self._rows(Rows(problem.matrix, problem.row_lower, problem.row_upper))
        self.problem = problem.replace(
            matrix=matrix,
            row_lower=lower,
            row_upper=upper,
            lower=problem.lower[self.free],
            upper=problem.upper[self.free],
            integer=problem.integer[self.free],
            objective=self._objective(problem.objective),
            later_objectives=tuple(map(self._objective, problem.later_objectives)),
            variables=tuple(declarations),
            separators=tuple(map(self._separator, problem.separators)),
            start=None if problem.start is None else problem.start[self.free],
        )

    def whole(self, values: Floats, ray: bool = False) -> Floats:
        point = self.base * (not ray)
        point[self.free] = values[: len(self.free)]
        return point

    def _rows(self, rows: Rows) -> Rows:
        matrix = Matrix.of(rows.matrix).widened(len(self.base))
        shift = matrix @ self.base
        noise = 1e-14 * (matrix.with_values(np.abs(matrix.values)) @ np.abs(self.base))
        lower, upper = (np.where(np.abs(side - shift) <= noise, 0, side - shift) for side in rows[1:])
        return Rows(Matrix.of(matrix.to_scipy()[:, self.free]), lower, upper)

    def _objective(self, objective: Objective) -> Objective:
        cost, hessian = objective.cost, objective.hessian
        if hessian is not None:
            cost = cost + hessian @ self.base
            hessian = Matrix.of(hessian.to_scipy()[self.free][:, self.free])
        return objective._replace(
            cost=cost[self.free],
            offset=objective.at(self.base),
            hessian=hessian if hessian and hessian.entries else None,
        )

    def _separator(self, separator: Separator) -> Separator:
        def separate(candidate: Candidate) -> Rows | None:
            rows = separator(candidate._replace(values=self.whole(candidate.values, candidate.ray)))
            return None if rows is None else self._rows(rows)

        return separate
