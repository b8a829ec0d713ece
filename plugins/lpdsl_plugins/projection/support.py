"""The LP on some of its columns, with the others at rest until the duals favour them."""

from __future__ import annotations

import numpy as np

from lpdsl import Columns, Declaration, Options, Prices, Problem, Reduction, Solution
from lpdsl_plugins.projection.problems import (
    NOISE,
    Floats,
    Ints,
    absolute,
    priced,
    rest_of,
    selected,
    solve_whole,
)

_FEWEST_A_ROUND = 100


class Support:
    def __init__(self, whole: Problem, columns: Ints) -> None:
        self.whole = self.checkable = whole
        self._rest = rest_of(whole)
        # A variable that cannot rest makes the model infeasible, and the small LP must show that.
        chosen = (self._rest < whole.lower) | (self._rest > whole.upper)
        chosen[columns] = True
        #: The column of `whole` for each of the small LP's, priced ones included.
        self._columns: Ints = np.flatnonzero(chosen)
        self._rest[self._columns] = 0
        self._may_rise = ~chosen & (self._rest < whole.upper)
        self._may_fall = ~chosen & (self._rest > whole.lower)
        self.problem = self._restricted(chosen)

    def _restricted(self, chosen: np.ndarray) -> Problem:
        whole, columns = self.whole, self._columns
        taken = whole.matrix @ self._rest if self._rest.any() else 0.0
        objective = whole.objective
        variables: list[Declaration] = []
        for part in whole.variables:
            if len(kept := np.flatnonzero(chosen[part.slice])):
                start = variables[-1].stop if variables else 0
                variables.append(part._replace(keys=part.keys.take(kept), start=start))
        return Problem(
            selected(whole.matrix, columns),
            whole.row_lower - taken,
            whole.row_upper - taken,
            whole.lower[columns],
            whole.upper[columns],
            whole.integer[columns],
            objective._replace(cost=objective.cost[columns], offset=objective.at(self._rest)),
            tuple(variables),
            whole.constraints,
            name=whole.name,
        )

    def point(self, values: Floats) -> Floats:
        point = self._rest.copy()
        point[self._columns[: len(values)]] += values
        return point

    def row_duals(self, duals: Floats) -> Floats:
        return duals

    def with_pricing(self, options: Options) -> Reduction:
        return Reduction(self.problem.replace(pricers=(self._price,)), lambda s: self._restore(s, options))

    def _price(self, prices: Prices) -> Columns | None:
        whole = self.whole
        duals, cost = prices.duals[: whole.row_count], whole.objective.cost
        reduced = prices.weight * cost - priced(whole.matrix, duals)
        favoured = np.flatnonzero(self._may_rise & (reduced < 0) | self._may_fall & (reduced > 0))
        if not len(favoured):
            return None
        entries, gains = selected(whole.matrix, favoured), np.abs(reduced[favoured])
        terms = np.abs(prices.weight * cost[favoured]) + absolute(entries).weighted(np.abs(duals))
        best = np.flatnonzero(gains > NOISE * terms)
        if not len(best):
            return None
        best = best[np.argsort(-gains[best], kind="stable")[: max(_FEWEST_A_ROUND, 2 * whole.row_count)]]
        new = favoured[best]
        self._columns = np.concatenate([self._columns, new])
        self._may_rise[new] = self._may_fall[new] = False
        rest = self._rest[new]
        matrix = entries.transposed().take(best)
        return Columns(matrix, cost[new], whole.lower[new] - rest, whole.upper[new] - rest)

    def _restore(self, solution: Solution, options: Options) -> Solution:
        whole = self.whole
        if solution.values is None:
            if solution.status == "unbounded":
                return Solution("unbounded", iterations=solution.iterations, notes=solution.notes)
            # Only the whole model may be called infeasible.
            return solve_whole(whole, options)
        point, reduced = self.point(solution.values), None
        if solution.duals is not None:
            reduced = whole.objective.cost - priced(whole.matrix, solution.duals[: whole.row_count])
            # A variable strictly between its bounds is basic, so anything but 0 is rounding.
            reduced[(point > whole.lower) & (point < whole.upper)] = 0
        return Solution(
            solution.status,
            point,
            solution.bound,
            solution.duals,
            reduced,
            solution.iterations,
            notes=solution.notes,
        )
