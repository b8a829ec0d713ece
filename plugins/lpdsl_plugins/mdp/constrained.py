"""A few side constraints on a large process, by Dantzig-Wolfe decomposition.

A vertex of the block is a deterministic policy, so the subproblem is the process itself, with the side
constraints priced into its rewards. With one budget, this is the search for its Lagrange multiplier.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.mdp.criterion import BasicSolution, Criterion

#: With fewer columns, the whole LP is as quick.
MIN_COLUMNS = 1_500
#: With more side constraints, in all or for each state, the master needs too many policies.
_MOST_ROWS, _ROWS_PER_STATE = 100, 1 / 50


def solve_by_policies(
    criterion: Criterion, model: lpdsl.InlinedBlock, options: lpdsl.Options
) -> lpdsl.Solution | None:
    """`None` where the whole LP must decide."""
    if len(model.columns) < MIN_COLUMNS or model.problem.integer.any() or options.solver_options:
        return None
    most_rows = min(_MOST_ROWS, _ROWS_PER_STATE * criterion.steps * criterion.process.size)
    try:
        solution = lpdsl.dantzig_wolfe(model, _BestPolicy(criterion, model, options), options, most_rows)
    except (np.linalg.LinAlgError, lpdsl.ModelError):
        # At some prices, a total reward may be infinite.
        return None
    return (
        solution
        if solution and (solution.status in ("optimal", "infeasible") or options.should_stop())
        else None
    )


class _BestPolicy(lpdsl.Subproblem):
    def __init__(self, criterion: Criterion, model: lpdsl.InlinedBlock, options: lpdsl.Options) -> None:
        self._criterion, self._model, self._options = criterion, model, options
        self._last: BasicSolution | None = None

    def optimum(self, prices: lpdsl.Prices) -> lpdsl.Vertex:
        return self._best_for(self._reward(prices))

    def heuristics(self, prices: lpdsl.Prices) -> Iterator[lpdsl.Vertex]:
        """Without a discount, a policy that ignores the objective may wander all but for ever."""
        if not prices.weight and self._criterion.has_unreachable_flow:
            reward, own = self._reward(prices), self._criterion.finite_reward
            for share in (1e-1, 1e-3, 1e-5) if own.any() else ():
                yield self._best_for(reward + share * np.abs(reward).max() / np.abs(own).max() * own)

    def _reward(self, prices: lpdsl.Prices) -> Floats:
        problem = self._model.problem
        return (problem.matrix.rmatvec(prices.duals) - prices.weight * problem.objective.cost)[
            self._model.columns
        ]

    def _best_for(self, reward: Floats) -> lpdsl.Vertex:
        criterion = self._criterion
        self._last = best = criterion.optimise(
            np.where(criterion.allowed, reward, -np.inf), self._options, self._last
        )
        used = np.flatnonzero(best.point)
        return lpdsl.Vertex(self._model.columns[used], best.point[used], -best.prices)
