"""The LP on some of its columns, with the others fixed at `rest_of` until they price in."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lpdsl import (
    Bools,
    Columns,
    Declaration,
    Floats,
    Ints,
    Matrix,
    Options,
    Prices,
    Problem,
    Reduction,
    Solution,
    distinct,
)
from lpdsl_plugins.projection.problems import NOISE, rest_of, solve_whole

_FEWEST_A_ROUND = 100
#: In a sweep the support grows, up to this many times its learned size plus the number of rows.
_GROWTH = 4
_GROWS_AFTER = frozenset(4 * 8**power for power in range(8))


class _ColumnSubset(NamedTuple):
    """The chosen columns of a matrix. The next scenario often has the same."""

    source: Matrix
    chosen: Bools
    matrix: Matrix
    variables: tuple[Declaration, ...]


class Support:
    """`memory` lasts while the variables and constraints stay the same."""

    def __init__(self, whole: Problem, columns: Ints, memory: dict[Any, Any]) -> None:
        self.whole = whole
        self._rest = rest = rest_of(whole)
        rises, falls = rest < whole.upper, rest > whole.lower
        # A variable that cannot rest makes the model infeasible, and the small LP must show that.
        chosen = (rest < whole.lower) | (rest > whole.upper)
        chosen[columns] = True
        chosen[self._grown(memory, len(columns))] = True
        #: The column of `whole` for each of the small LP's, priced ones included.
        self._columns: Ints = np.flatnonzero(chosen)
        rest[self._columns] = 0
        self._may_rise, self._may_fall = rises & ~chosen, falls & ~chosen
        self._last_priced: tuple[Floats, Floats] | None = None

        part = memory.get("part")
        if part is None or not np.array_equal(part.chosen, chosen) or part.source is not whole.matrix:
            part = memory["part"] = _ColumnSubset(whole.matrix, chosen, *self._restricted(chosen))
        columns, goal = self._columns, whole.objective
        taken, offset = (whole.matrix @ rest, goal.at(rest)) if rest.any() else (0.0, goal.offset)
        self.problem = Problem(
            part.matrix,
            whole.row_lower - taken,
            whole.row_upper - taken,
            whole.lower[columns],
            whole.upper[columns],
            whole.integer[columns],
            goal._replace(cost=goal.cost[columns], offset=offset),
            part.variables,
            whole.constraints,
            name=whole.name,
        )

    def _grown(self, memory: dict[Any, Any], learned: int) -> Ints:
        """Columns that earlier scenarios priced in.

        An LP of a new shape loses its basis, so they join only after 4, 32, 256, ... scenarios, and only if
        they would double the support.
        """
        grown: Ints = memory.get("grown", np.zeros(0, np.int64))
        count = memory["count"] = memory.get("count", -1) + 1
        if count in _GROWS_AFTER:
            more = distinct(np.concatenate([grown, *memory.pop("priced")]))
            if learned + 2 * len(grown) < len(more) <= _GROWTH * (learned + self.whole.row_count):
                grown = memory["grown"] = more
        self._priced: list[Ints] = memory.setdefault("priced", [])
        # A long sweep must not fill the memory.
        del self._priced[:-1000]
        return grown

    def _restricted(self, chosen: Bools) -> tuple[Matrix, tuple[Declaration, ...]]:
        variables: list[Declaration] = []
        for part in self.whole.variables:
            if len(kept := np.flatnonzero(chosen[part.slice])):
                start = variables[-1].stop if variables else 0
                variables.append(part._replace(keys=part.keys.take(kept), start=start))
        return self.whole.matrix.take_columns(self._columns), tuple(variables)

    def _column_prices(self, duals: Floats) -> Floats:
        """What each column costs at these duals. The last ones are asked about again for the results."""
        if self._last_priced is None or not np.array_equal(self._last_priced[0], duals):
            self._last_priced = duals.copy(), self.whole.matrix.rmatvec(duals)
        return self._last_priced[1]

    def point(self, values: Floats) -> Floats:
        point = self._rest.copy()
        point[self._columns[: len(values)]] += values
        return point

    def row_duals(self, duals: Floats) -> Floats:
        return duals

    def retries(self) -> tuple[()]:
        return ()

    def with_pricing(self, options: Options) -> Reduction:
        return Reduction(self.problem.replace(pricers=(self._price,)), lambda s: self._restore(s, options))

    def _price(self, prices: Prices) -> Columns | None:
        whole = self.whole
        duals, cost = prices.duals[: whole.row_count], whole.objective.cost
        reduced = prices.weight * cost - self._column_prices(duals)
        favoured = np.flatnonzero(self._may_rise & (reduced < 0) | self._may_fall & (reduced > 0))
        if not len(favoured):
            return None
        entries, gains = whole.matrix.take_columns(favoured), np.abs(reduced[favoured])
        terms = np.abs(prices.weight * cost[favoured]) + abs(entries).rmatvec(np.abs(duals))
        best = np.flatnonzero(gains > NOISE * terms)
        if not len(best):
            return None
        best = best[np.argsort(-gains[best], kind="stable")[: max(_FEWEST_A_ROUND, 2 * whole.row_count)]]
        new = favoured[best]
        self._columns = np.concatenate([self._columns, new])
        self._priced.append(new)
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
            sense = whole.objective.sense
            reduced = whole.objective.cost - sense * self._column_prices(
                sense * solution.duals[: whole.row_count]
            )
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
