"""The LP in a subspace: with x = x₀ + Py, optimise cᵀx subject to the rows and the bounds on x."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpdsl import Floats, Index, Ints, Problem
from lpdsl_plugins.projection.problems import NOISE, product, rest_of

#: The share of a row's terms that is left of 0 by forming the directions and multiplying them out.
_ROUNDING = 1e-11
#: Each row is scaled so that its terms add up to about this. HiGHS then drops nothing that is not rounding.
_ROW_SIZE = 1e3
#: Directions are as long as the optima vary, so a y beyond these is rare, and amplifies their errors.
_FAR = 20.0, 3.0


class Subspace:
    """P is `directions` in the rows `columns`, and 0 elsewhere; x₀ is the rest plus `origin` there."""

    def __init__(
        self, whole: Problem, columns: Ints, origin: Floats, directions: Floats, nonnegative: bool
    ) -> None:
        self.whole = whole
        self._start = start = rest_of(whole)
        start[columns] += origin
        reach = np.abs(directions).max(axis=1, initial=0)
        self._columns = columns = columns[reach > 0]
        self._directions = directions = directions[reach > 0]
        sizes = np.abs(start)
        sizes[columns] += reach[reach > 0]
        matrix = whole.matrix.only(sizes > 0)

        # The bounds of the variables that move become rows, after the model's own.
        rows = np.vstack([product(matrix.take_columns(columns), directions), directions])
        terms = np.concatenate([abs(matrix) @ sizes, sizes[columns]])
        taken = np.concatenate([matrix @ start, start[columns]])
        lower = np.concatenate([whole.row_lower, whole.lower[columns]]) - taken
        upper = np.concatenate([whole.row_upper, whole.upper[columns]]) - taken
        # An equality that P keeps would otherwise turn into a row of noise, which no y but 0 meets.
        for array in (rows.T, lower, upper):
            array[np.abs(array) <= _ROUNDING * terms] = 0
        rises, falls = (rows > 0).any(axis=1), (rows < 0).any(axis=1)
        if not nonnegative:
            rises = falls = rises | falls
        needed = (lower > 0) | (upper < 0) | (rises & (upper < np.inf)) | (falls & (lower > -np.inf))
        self._rows = kept = np.flatnonzero(needed)
        self._scales = scales = _ROW_SIZE / np.where(terms[kept] > 0, terms[kept], _ROW_SIZE)

        goal = whole.objective
        cost = goal.cost[columns] @ directions
        cost[np.abs(cost) <= NOISE**1.5 * (np.abs(goal.cost[columns]) @ np.abs(directions))] = 0
        self.problem = Problem.from_arrays(
            cost,
            rows[kept] * scales[:, None],
            lower[kept] * scales,
            upper[kept] * scales,
            0 if nonnegative else -np.inf,
            maximize=goal.maximize,
            offset=goal.at(start),
            variables={"y": Index.range(1, len(cost))},
            objective_name=goal.name,
        ).replace(name=whole.name)

    def retries(self) -> Iterator[Problem]:
        """The LP with smaller and smaller y, and with slightly wider rows.

        Rows that always bind can leave HiGHS no interior to find.
        """
        problem, room = self.problem, _ROUNDING / 10 * _ROW_SIZE
        wider = problem.replace(row_lower=problem.row_lower - room, row_upper=problem.row_upper + room)
        for far in _FAR:
            yield wider.replace(lower=problem.lower.clip(-far), upper=problem.upper.clip(None, far))

    def point(self, values: Floats) -> Floats:
        point, whole, columns = self._start.copy(), self.whole, self._columns
        moved = (point[columns] + self._directions @ values).clip(whole.lower[columns], whole.upper[columns])
        noise = _ROUNDING / 10 * np.abs(self._directions).max(axis=1, initial=0)
        for exact in (0.0, whole.lower[columns], whole.upper[columns]):
            moved = np.where(np.abs(moved - exact) <= noise, exact, moved)
        point[columns] = moved
        return point

    def row_duals(self, duals: Floats) -> Floats:
        return self._unscaled(duals)[: self.whole.row_count]

    def gradient(self, values: Floats, duals: Floats) -> Floats:
        """The optimum's gradient in P, with a row for every variable: (c − Aᵀλ − μ)·yᵀ.

        λ are the duals of the rows, and μ those of the bounds.
        """
        whole, duals = self.whole, self._unscaled(duals)
        reduced = whole.objective.cost - whole.matrix.rmatvec(duals[: whole.row_count])
        reduced[self._columns] -= duals[whole.row_count :]
        return np.outer(reduced, values)

    def _unscaled(self, duals: Floats) -> Floats:
        every = np.zeros(self.whole.row_count + len(self._columns))
        every[self._rows] = duals * self._scales
        return every
