"""Transport inside a larger model, through the core's loop.

In general the LP takes in one arc after another. But a side constraint can move the whole plan, and the LP
pivots a hundred times more slowly than the network simplex. So under a few side constraints, each priced
column is a whole plan that the network simplex found, and the LP only combines them (Dantzig-Wolfe).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.arcs import ActiveArcs
from lpdsl_plugins.wasserstein.costs import WeightedCost
from lpdsl_plugins.wasserstein.exact import Transport, in_masses, outcome, started
from lpdsl_plugins.wasserstein.network import SparseTransport
from lpdsl_plugins.wasserstein.plans import Plan, in_units

if TYPE_CHECKING:
    from lpdsl_plugins.wasserstein.transport import Wasserstein

#: Whole plans pay from this many points in all, and for each side constraint.
MIN_POINTS, POINTS_PER_ROW = 800, 30
#: The best plan on the arcs at hand; on those and what one pass over all pairs adds; or on all pairs.
_Effort: TypeAlias = Literal["at hand", "one pass", "all"]


class ArcPricer:
    """The pricer of one formulation, whose columns are the pairs at `positions`."""

    def __init__(
        self, block: Wasserstein, arcs: ActiveArcs, positions: Ints, named: Ints, first: Transport
    ) -> None:
        self.block, self.arcs, self.positions = block, arcs, positions
        #: The pairs that the model mentions, and the best plan without the model.
        self.named, self.first = named, first
        #: Takes in new arcs and returns them.
        self.choose: Callable[[Floats, Mapping[str, Floats]], Ints] = self._improving

    def __call__(self, duals: Floats, weights: Mapping[str, Floats]) -> lpdsl.Priced | None:
        return self.block.priced(self.choose(duals, weights))

    def _improving(self, duals: Floats, weights: Mapping[str, Floats]) -> Ints:
        height, width = self.block.cost.shape
        u, v = duals[:height], duals[height : height + width]
        if self.block.is_partial:
            u, v = u + duals[height + width] - weights["sent"], v - weights["received"]
        return self.arcs.improving(u, v, weights["cost"] + weights["cost_from"], weights["cost_to"])


def solve_by_plans(model: lpdsl.InlinedBlock, options: lpdsl.Options) -> lpdsl.Solution | None:
    pricer = model.formulation.pricer
    if not isinstance(pricer, ArcPricer) or pricer.first.plan is None:
        return None
    if (points := sum(pricer.block.cost.shape)) < MIN_POINTS:
        return None
    return lpdsl.dantzig_wolfe(model, BestPlan(model, pricer, options), options, points / POINTS_PER_ROW)


class BestPlan(lpdsl.Subproblem):
    """The best plan at a model's duals, by the network simplex from the last one."""

    prefers_small_steps = True

    def __init__(self, model: lpdsl.InlinedBlock, pricer: ArcPricer, options: lpdsl.Options) -> None:
        self._problem, self._pricer, self._block, self._options = model.problem, pricer, pricer.block, options
        #: The pairs that are columns of the model, in ascending order, and the number of each there.
        self._pairs, self._columns = pricer.positions, model.columns
        self._named = model.columns[np.searchsorted(self._pairs, pricer.named)]
        self._network: SparseTransport | None = None
        self._solved = pricer.first
        self.start = self._vertex(None)

    def heuristics(self, prices: lpdsl.Prices) -> Iterator[lpdsl.Vertex]:
        if self._network is not None:
            yield self._plan(prices, "at hand")
            yield self._plan(prices, "one pass")

    def optimum(self, prices: lpdsl.Prices) -> lpdsl.Vertex:
        return self._plan(prices, "all")

    def _plan(self, prices: lpdsl.Prices, effort: _Effort) -> lpdsl.Vertex:
        # The model's own pricer turns the duals into weights, calls `choose`, and makes columns of new arcs.
        first = len(self._columns) - len(self._pricer.positions) + self._problem.column_count
        self._pricer.choose = lambda _, weights: self._new_arcs(
            self._weighted(prices, weights), effort, first
        )
        return self._vertex(self._problem.pricers[0](prices._replace(column_count=first)))

    def _vertex(self, priced: lpdsl.Columns | None) -> lpdsl.Vertex:
        assert self._solved.plan is not None
        pairs, amounts = self._block.moves(self._solved.plan)
        duals = np.concatenate(
            [own.array for own in self._block.duals(self._solved.u, self._solved.v).values()]
        )
        return lpdsl.Vertex(self._columns[np.searchsorted(self._pairs, pairs)], amounts, duals, priced)

    def _weighted(
        self, prices: lpdsl.Prices, weights: Mapping[str, Floats]
    ) -> tuple[WeightedCost, Floats, Floats]:
        """The cost of each pair at these prices, and what each point pays for the mass that it moves."""
        (cost, a, b), (height, width) = self._block.full, self._block.cost.shape
        (by_row, sent), (by_column, received) = np.zeros((2, len(a))), np.zeros((2, len(b)))
        by_row[:height], by_column[:width] = weights["cost"] + weights["cost_from"], weights["cost_to"]
        # A pair that the model names may be in any row, so its cost is worked out from the matrix.
        named = prices.weight * self._problem.objective.cost[self._named]
        if len(named):
            named -= self._problem.matrix.rmatvec(prices.duals)[self._named]
        rows, columns = self._pricer.arcs.ends(self._pricer.named)
        overrides = Plan(rows, columns, np.where(np.isinf(cost.at(rows, columns)), np.inf, named))
        if self._block.is_partial:
            # A charge on what a point moves is a reward for what it leaves behind.
            sent[:height], received[:width] = weights["sent"], weights["received"]
            overrides = overrides._replace(amounts=overrides.amounts - sent[rows] - received[columns])
            overrides = overrides.plus(Plan(np.arange(height), np.full(height, width), -sent[:height]))
            overrides = overrides.plus(Plan(np.full(width, height), np.arange(width), -received[:width]))
        return WeightedCost(cost, by_row, by_column, overrides), sent, received

    def _new_arcs(self, costs: tuple[WeightedCost, Floats, Floats], effort: _Effort, first: int) -> Ints:
        """Finds a plan, and returns its pairs that the model lacks. They are numbered from `first`."""
        cost, sent, received = costs
        if self._network is None:
            supply, demand = in_units(*self._block.full[1:])
            self._network = started(cost, supply, demand, self._options)
        elif effort == "one pass":
            self._network.add_improving_arcs()
        else:
            self._network.reprice(cost)
        self._network.pivot()
        solved = in_masses(cost, outcome(self._network, effort == "all" and self._network.finish()))
        if solved.plan is None:
            raise lpdsl.Stopped
        self._solved = solved._replace(u=solved.u + sent, v=solved.v + received)
        new = self._pricer.arcs.hold(self._block.moves(solved.plan)[0])
        slots = np.searchsorted(self._pairs, new)
        self._columns = np.insert(self._columns, slots, first + np.arange(len(new)))
        self._pairs = np.insert(self._pairs, slots, new)
        return new
