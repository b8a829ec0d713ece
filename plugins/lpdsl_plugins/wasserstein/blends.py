"""A transport under side constraints as a blend of whole plans (Dantzig and Wolfe).

A small LP blends the plans so far, and its duals weigh the cost under which the network simplex finds the
next. Left alone, those duals swing wildly. So at first they are held in a box that follows the best ones
(Marsten's boxstep), and each plan is a few pivots from the last.
"""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl_plugins.wasserstein.constrained import ArcPricer
from lpdsl_plugins.wasserstein.planner import Effort, Planner
from lpdsl_plugins.wasserstein.plans import Floats, Ints
from lpdsl_plugins.wasserstein.sides import Sides

_EFFORTS: tuple[Effort, ...] = ("listed", "widened", "proved")
#: In units that change the costs by as much as they are: the first box, and the limits of any.
_FIRST_BOX, _LEAST_BOX, _MOST_BOX = 0.1, 1e-6, 1e4


class Blend:
    def __init__(self, sides: Sides, pricer: ArcPricer, options: lpdsl.Options) -> None:
        self.sides, self.options, self.planner = sides, options, Planner(sides, pricer, options)
        #: Each plan as numbers of arcs and amounts, and its column as a row.
        self.plans = [self.planner.arcs()]
        self.columns = self._column(*self.plans[0])[None]
        #: What the last pass over all pairs gained.
        self.doubt = np.inf
        #: A gain too small to pursue, and the largest that was left.
        self.negligible = self.forgone = 0.0
        #: With integers, their search, and its bound before a stop could pass for the end of pricing.
        self.tree: lpdsl.Tree | None = None
        self.bound: float | None = None

    def solve(self) -> lpdsl.Solution:
        sides, planner = self.sides, self.planner
        runaway = self._approach()
        if runaway is not None and self._rules_out(runaway):
            return lpdsl.Solution("infeasible", iterations=len(self.plans))
        self.forgone = 0.0
        master = sides.master(self.columns).replace(pricers=(self._price,))
        # The plans so far are still worth blending once time is up.
        options = lpdsl.Options(time_limit=0.5) if self.options.should_stop() else self.options
        if master.integer.any():
            self.tree = lpdsl.Tree(lpdsl.Loop(lpdsl.LiveSolver(master, options)))
        found = self.tree.run() if self.tree else lpdsl.separate_and_price(master, options)
        solution = lpdsl.Solution(found.status, iterations=len(self.plans), notes=found.notes)
        if found.values is not None:
            amounts, count = np.zeros(len(planner.costs)), len(sides.columns)
            for share, (arcs, moved) in zip(found.values[count:], self.plans, strict=False):
                amounts[arcs] += share * moved
            first = sides.model.columns
            values = sides.values(found.values[:count], planner.matrix.weighted(amounts))
            values[first] = amounts[: len(first)]
            solution.values = np.append(values, amounts[len(first) :])
        if planner.was_stopped:
            solution.status = "unknown" if found.values is None else "feasible"
            solution.notes = ("It was stopped before the proof was complete.",)
        elif found.status == "optimal" and found.duals is not None:
            duals = sides.duals(found.duals[:-1], 1.0)
            duals[sides.model.rows] = np.concatenate(planner.block.duals(planner.latest.u, planner.latest.v))
            solution.duals = sides.sense * duals
        if (bound := self.bound if planner.was_stopped else found.bound) is not None:
            solution.bound = sides.sense * (bound - self.forgone)
        return solution

    def _column(self, arcs: Ints, amounts: Floats) -> Floats:
        activity = self.planner.matrix.take(arcs).weighted(amounts)
        return self.sides.column(activity, float(self.planner.costs[arcs] @ amounts))

    def _price(self, prices: lpdsl.Prices, efforts: tuple[Effort, ...] = _EFFORTS) -> lpdsl.Columns | None:
        """A plan that beats all so far at these prices."""
        planner, worth = self.planner, np.append(prices.duals[:-1], -prices.weight)
        duals = self.sides.duals(prices.duals[:-1], prices.weight)
        if self.tree and not planner.was_stopped:
            self.bound = self.tree.bound
        known, gain = float((self.columns @ worth).max()), -np.inf
        enough = max(prices.weight * self.negligible, 1e-13 * float(np.abs(self.columns[-1]) @ np.abs(worth)))
        for effort in efforts if planner.network else _EFFORTS[-1:]:
            if not planner.plan(duals, prices.weight, effort):
                return None
            plan = planner.arcs()
            column = self._column(*plan)
            before, gain = gain, float(column @ worth) - known
            if effort == "widened":
                self.doubt = gain - before
            # A pass is dear, so it waits while the arcs at hand gain more than the last one did.
            if gain > max(enough, self.doubt if effort == "listed" else 0):
                self.plans.append(plan)
                self.columns = np.vstack([self.columns, column])
                entries = lpdsl.Matrix.of(np.append(column[:-1], 1))
                return lpdsl.Columns(entries, column[-1:], np.zeros(1), np.full(1, np.inf))
        self.forgone = max(self.forgone, prices.weight * (known + gain + prices.duals[-1]))
        return None

    def _approach(self) -> Floats | None:
        """Gathers plans with the duals in a box: a row may be missed, at the price of the box's wall.

        Returns the duals if they run away, as they do where the rows cannot be met.
        """
        count, units = len(self.sides.rows), self.sides.units()
        live, ones = lpdsl.LiveSolver(self.sides.master(self.columns), self.options), np.ones(2 * count)
        misses = lpdsl.Matrix.of(np.vstack([np.eye(count, count + 1), -np.eye(count, count + 1)]))
        walls = live.add_columns(lpdsl.Columns(misses, ones, 0 * ones, np.inf * ones))
        # The dual function is what the limits are worth, plus the least that any plan costs.
        centre, limits_at_centre, size = np.zeros(count), -np.inf, _FIRST_BOX
        while size > _LEAST_BOX and np.abs(centre / units).max(initial=size) < _MOST_BOX:
            live.set_costs(np.append(centre + size * units, size * units - centre), walls)
            if (status := live.solve(check=False)) == "unbounded":
                size *= 2  # The model's other columns allow no duals in the box.
                continue
            if status != "optimal":
                break
            duals, limits, is_held = (
                live.duals[:-1],
                live.objective - live.duals[-1],
                live.values[walls].any(),
            )
            objective = min(abs(live.objective), abs(live.objective - live.offset))
            self.negligible = self.options.gap / 10 * objective
            new = self._price(
                lpdsl.Prices(live.duals, 1.0, live.column_count), _EFFORTS[:2] if is_held else _EFFORTS
            )
            if new is None and (not is_held or self.planner.was_stopped):
                return None
            reached, known = limits + self._least(duals), limits_at_centre + self._least(centre)
            if new is None or reached > known:
                if is_held and (new is None or reached - known > (live.objective - known) / 2):
                    # The duals are moving on from those that the arcs at hand were picked for.
                    size, self.doubt = 2 * size, np.inf
                centre, limits_at_centre = duals, limits
            else:
                # More rows need more plans before the box can be blamed.
                size *= 1 - 1 / (2 + count**0.5)
            if new is not None:
                live.add_columns(new)
        self.negligible = 0.0
        return centre / np.abs(centre).max() if size > _LEAST_BOX and centre.any() else None

    def _rules_out(self, duals: Floats) -> bool:
        """Whether the rows ask for more, at these duals, than the plan that gives most can give."""
        if not all(self.planner.plan(self.sides.duals(duals, 0.0), 0.0, effort) for effort in _EFFORTS):
            return False
        terms = duals * self._column(*self.planner.arcs())[:-1]
        problem = self.sides.within(duals, terms.sum() + 1e-7 * np.abs(terms).sum())
        return lpdsl.solve_problem(problem, self.options).status == "infeasible"

    def _least(self, duals: Floats) -> float:
        return float((self.columns @ np.append(-duals, 1)).min())
