"""Transport inside a larger model, through the core's loop.

In general the LP takes in one arc after another. But a side constraint can move the whole plan, and the LP
pivots a hundred times more slowly than the network simplex. So under a few side constraints, each priced
column is a whole plan that the network simplex found, and the LP only blends them (Dantzig and Wolfe).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

import lpdsl
from lpdsl_plugins.wasserstein.arcs import Arcs
from lpdsl_plugins.wasserstein.costs import Weighed
from lpdsl_plugins.wasserstein.exact import Transport, transport
from lpdsl_plugins.wasserstein.plans import Floats, Ints, Plan

if TYPE_CHECKING:
    from lpdsl_plugins.wasserstein.transport import Wasserstein

#: Blending pays from this many points in all, and for each side constraint.
MIN_POINTS, POINTS_PER_ROW = 1200, 300


class ArcPricer:
    """The pricer of one formulation, whose columns are the pairs at `positions`."""

    def __init__(
        self, block: Wasserstein, arcs: Arcs, positions: Ints, named: Ints, first: Transport
    ) -> None:
        self.block, self.arcs, self.positions = block, arcs, positions
        #: The pairs that the model mentions, and the best plan without the model.
        self.named, self.first = named, first
        #: Takes in new arcs and returns them.
        self.choose: Callable[[Floats, Mapping[str, Floats]], Ints] = self._favoured

    def __call__(self, duals: Floats, weights: Mapping[str, Floats]) -> lpdsl.Priced | None:
        return self.block.priced(self.choose(duals, weights))

    def _favoured(self, duals: Floats, weights: Mapping[str, Floats]) -> Ints:
        height, width = self.block.cost.shape
        u, v = duals[:height], duals[height : height + width]
        if self.block.mass < 1:
            u, v = u + duals[height + width] - weights["sent"], v - weights["received"]
        return self.arcs.favoured(u, v, weights["cost"] + weights["cost_from"], weights["cost_to"])


def solve_by_plans(model: lpdsl.Spliced, options: lpdsl.Options) -> lpdsl.Solution | None:
    problem, pricer = model.problem, model.formulation.pricer
    if not isinstance(pricer, ArcPricer) or pricer.first.plan is None:
        return None
    if problem.integer.any() or problem.objective.hessian or problem.later_objectives or problem.separators:
        return None
    # The hidden rows named after the block only tie its expressions to the model.
    block, points = (
        problem.constraint_at(int(model.rows[0])).name.partition(".")[0],
        sum(pricer.block.cost.shape),
    )
    sides = sum(part.keys.size for part in problem.constraints if not part.name.startswith(f"{block}."))
    if points < max(MIN_POINTS, POINTS_PER_ROW * sides):
        return None
    return _Blend(model, pricer, options).solve()


class _Blend:
    """The model with the block's rows and columns replaced by shares of plans, which add up to 1."""

    def __init__(self, model: lpdsl.Spliced, pricer: ArcPricer, options: lpdsl.Options) -> None:
        problem = model.problem
        self.model, self.pricer, self.block, self.options = model, pricer, pricer.block, options
        self.rows = np.setdiff1d(np.arange(problem.row_count), model.rows)
        self.columns = np.setdiff1d(np.arange(problem.column_count), model.columns)
        self.by_column = problem.matrix.transposed()
        #: For each arc that the model has been given: its pair, its coefficients and its cost.
        self.positions = pricer.positions
        self.matrix, self.costs = self.by_column.take(model.columns), problem.objective.cost[model.columns]
        self.named = np.searchsorted(self.positions, pricer.named)
        #: Each plan, as numbers of those arcs and amounts.
        self.plans: list[tuple[Ints, Floats]] = []
        self.latest = pricer.first
        #: The reduced costs of the named arcs, and what the best plan would still gain, at the latest prices.
        self.outright, self.gain = np.zeros(0), np.inf
        pricer.choose = self._replan

    def solve(self) -> lpdsl.Solution:
        problem, first = self.model.problem, self._column()
        kept = self.by_column.take(self.columns).transposed().take(self.rows).transposed()
        master = lpdsl.Problem.from_arrays(
            np.append(problem.objective.cost[self.columns], first.cost),
            lpdsl.Matrix.stack([kept, first.matrix], len(self.rows) + 1).transposed(),
            np.append(problem.row_lower[self.rows], 1),
            np.append(problem.row_upper[self.rows], 1),
            np.append(problem.lower[self.columns], 0),
            np.append(problem.upper[self.columns], np.inf),
            maximize=problem.objective.maximize,
            offset=problem.objective.offset,
        )
        found = lpdsl.separate_and_price(master.replace(pricers=(self._price,)), self.options)
        if found.status == "infeasible" and not self.latest.finished:
            found.status = "unknown"
        solution = lpdsl.Solution(found.status, iterations=found.iterations, notes=found.notes)
        if found.values is not None:
            amounts = np.zeros(len(self.positions))
            for share, (arcs, moved) in zip(found.values[len(self.columns) :], self.plans, strict=False):
                amounts[arcs] += share * moved
            solution.values = np.append(np.zeros(problem.column_count), amounts[len(self.model.columns) :])
            solution.values[self.columns] = found.values[: len(self.columns)]
            solution.values[self.model.columns] = amounts[: len(self.model.columns)]
        if found.status == "optimal" and not self.latest.finished:
            solution.status, solution.notes = "feasible", ("It was stopped before the proof was complete.",)
        elif found.status == "optimal" and found.bound is not None and found.duals is not None:
            sense = -1 if problem.objective.maximize else 1
            solution.bound = found.bound - sense * max(self.gain, 0)
            solution.duals = np.zeros(problem.row_count)
            solution.duals[self.rows] = found.duals[:-1]
            solution.duals[self.model.rows] = sense * np.concatenate(self.block.duals(*self.latest[1:3]))
        return solution

    def _column(self) -> lpdsl.Columns:
        """The latest plan as a column."""
        assert self.latest.plan is not None
        positions, amounts = self.block.moves(self.latest.plan)
        order = np.argsort(self.positions)
        arcs = order[np.searchsorted(self.positions, positions, sorter=order)]
        self.plans.append((arcs, amounts))
        entries = np.append(self.matrix.take(arcs).weighted(amounts)[self.rows], 1)
        cost = np.array([self.costs[arcs] @ amounts])
        return lpdsl.Columns(lpdsl.Matrix.of(entries), cost, np.zeros(1), np.full(1, np.inf))

    def _price(self, prices: lpdsl.Prices) -> lpdsl.Columns | None:
        problem = self.model.problem
        duals = np.zeros(problem.row_count)
        duals[self.rows] = prices.duals[:-1]
        self.outright = prices.weight * self.costs[self.named] - self.matrix.take(self.named) @ duals
        count = problem.column_count + len(self.costs) - len(self.model.columns)
        # The model's own pricer turns the duals into weights, calls `_replan`, and numbers the new arcs.
        if (new := problem.pricers[0](lpdsl.Prices(duals, prices.weight, count))) is not None:
            self.matrix = lpdsl.Matrix.stack([self.matrix, new.matrix], problem.row_count)
            self.costs = np.append(self.costs, new.cost)
        if self.latest.plan is None:
            return None
        column = self._column()
        own = prices.weight * float(column.cost[0])
        self.gain = float((column.matrix @ prices.duals)[0]) - own
        if self.gain > max(1e-12, self.options.gap / 100) * abs(own):
            return column
        self.plans.pop()
        return None

    def _replan(self, duals: Floats, weights: Mapping[str, Floats]) -> Ints:
        """Finds the best plan under these weights, and takes in its arcs."""
        (cost, a, b), (height, width) = self.block.full, self.block.cost.shape
        by_row, by_column, sent, received = (
            np.zeros(len(a)),
            np.zeros(len(b)),
            np.zeros(len(a)),
            np.zeros(len(b)),
        )
        by_row[:height], by_column[:width] = weights["cost"] + weights["cost_from"], weights["cost_to"]
        rows, columns = self.pricer.arcs.ends(self.pricer.named)
        outright = Plan(rows, columns, np.where(np.isinf(cost.at(rows, columns)), np.inf, self.outright))
        if self.block.mass < 1:
            # A charge on what a point moves is a reward for what it leaves behind.
            sent[:height], received[:width] = weights["sent"], weights["received"]
            outright = outright._replace(amounts=outright.amounts - sent[rows] - received[columns])
            outright = outright.plus(Plan(np.arange(height), np.full(height, width), -sent[:height]))
            outright = outright.plus(Plan(np.full(width, height), np.arange(width), -received[:width]))
        solved = transport(Weighed(cost, by_row, by_column, outright), a, b, self.options)
        self.latest = solved._replace(u=solved.u + sent, v=solved.v + received)
        if solved.plan is None:
            return np.zeros(0, np.int64)
        new = self.pricer.arcs.hold(self.block.moves(solved.plan)[0])
        self.positions = np.append(self.positions, new)
        return new
