"""Exact transport: the network simplex on a few arcs for each point, with the others priced.

A quarter of the points, solved first in the same way, gives prices that pick the first arcs.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl_plugins.wasserstein import simplex
from lpdsl_plugins.wasserstein.costs import Cost, PointCost
from lpdsl_plugins.wasserstein.plans import UNITS, Array, Floats, Ints, Plan, dust, in_units, staircase
from lpdsl_plugins.wasserstein.pricing import best_prices, cheapest, scattered

#: Up to this many points, interpreting the loops takes less time than loading Numba.
INTERPRETED_POINTS = 300
_COARSEST = 100
#: Arcs for each point: at first, and from each later pass.
_FIRST_PICKS, _PICKS = 16, 8


class Transport(NamedTuple):
    """A plan with a price for each point. No plan means that none exists, or that none was found in time."""

    plan: Plan | None
    u: Floats
    v: Floats
    finished: bool
    pivots: int = 0


def is_on_a_line(cost: Cost) -> bool:
    """Whether the cost is a convex function of a difference of numbers, so that sorting is optimal."""
    return isinstance(cost, PointCost) and cost.x.shape[1] == 1 and cost.p >= 1


def transport(cost: Cost, a: Floats, b: Floats, options: lpdsl.Options) -> Transport:
    """The cheapest plan between two distributions of the same mass, which is at most 1."""
    supply, demand = in_units(a, b)
    solved = transport_units(cost, supply, demand, options)
    if solved.plan is None:
        return solved
    plan = solved.plan.only(solved.plan.amounts > dust(len(a) + len(b)))
    allowed = np.isfinite(cost.at(plan.rows, plan.columns)).all()
    return solved._replace(plan=plan._replace(amounts=plan.amounts / UNITS) if allowed else None)


def transport_units(
    cost: Cost,
    supply: Ints,
    demand: Ints,
    options: lpdsl.Options,
    guess: tuple[Plan, Floats] | None = None,
    repeats: int = 1,
) -> Transport:
    """The same in whole units. The plan uses forbidden pairs if it must.

    `guess` is a good plan with a price for each column. `repeats` is how many such solves are to come.
    """
    if is_on_a_line(cost):
        assert isinstance(cost, PointCost)
        return _on_a_line(cost, supply, demand)
    rows, columns = np.flatnonzero(supply), np.flatnonzero(demand)
    loops = _loops((len(rows) + len(columns)) * math.sqrt(repeats))
    if guess is None:
        rows, columns = rows[cost.order(rows)], columns[cost.transposed().order(columns)]
    else:
        plan, prices = guess
        places = np.searchsorted(rows, plan.rows), np.searchsorted(columns, plan.columns)
        guess = Plan(*places, plan.amounts), prices[columns]
    network = _Network(cost, rows, columns, supply[rows], demand[columns], loops, options)
    finished = network.solve(guess)
    u, v = np.zeros(len(supply)), np.zeros(len(demand))
    u[rows], v[columns] = network.prices()
    # A point without mass gets the highest price that keeps the others valid.
    if len(empty := np.flatnonzero(demand == 0)):
        v[empty] = _finite(best_prices(cost.transposed(), empty, rows, u[rows], options))
    if len(empty := np.flatnonzero(supply == 0)):
        u[empty] = _finite(best_prices(cost, empty, np.arange(len(v)), v, options))
    forest, _ = network.forest()
    finished = finished and not options.should_stop()
    return Transport(
        Plan(rows[forest.rows], columns[forest.columns], forest.amounts), u, v, finished, network.pivots
    )


def _loops(points: float) -> simplex.Loops:
    is_loaded = simplex.compiled.cache_info().currsize
    return simplex.compiled() if is_loaded or points > INTERPRETED_POINTS else simplex.INTERPRETED


def proved(cost: Cost, a: Floats, b: Floats, v: Floats) -> float:
    """The least that any plan can cost, as any prices `v` of the columns show."""
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    v = v[columns] - np.median(v[columns])
    u = _finite(best_prices(cost, rows, columns, v))
    return max(float(a[rows] @ u + b[columns] @ v), cost.limits[0])


def _on_a_line(cost: PointCost, supply: Ints, demand: Ints) -> Transport:
    rows, columns = np.argsort(cost.x[:, 0]), np.argsort(cost.y[:, 0])
    path = staircase(supply[rows], demand[columns])
    plan = Plan(rows[path.rows], columns[path.columns], path.amounts)
    # Every pair on the path is tight, so a step to a new row changes the row's price by the change in cost.
    costs = cost.at(plan.rows, plan.columns)
    climbed = np.cumsum(np.diff(costs, prepend=costs[0]) * np.diff(path.rows, prepend=0))
    u, v = np.empty(len(rows)), np.empty(len(columns))
    u[plan.rows], v[plan.columns] = climbed, costs - climbed
    return Transport(plan.only(path.amounts > 0), u, v, True)


def _finite(prices: Floats) -> Floats:
    return np.where(np.isfinite(prices), prices, 0.0)


def _quarter(points: Ints, masses: Ints) -> tuple[Ints, Ints]:
    """The heaviest of each four neighbours, with the mass of all four."""
    if 2 * len(points) <= _COARSEST:
        return points, masses
    fours = np.append(masses, np.zeros(-len(masses) % 4, np.int64)).reshape(-1, 4)
    return points[fours.argmax(axis=1) + 4 * np.arange(len(fours))], fours.sum(axis=1)


class _Network:
    """Transport between some of a cost's rows and columns, which are numbered here by their place."""

    def __init__(
        self,
        cost: Cost,
        rows: Ints,
        columns: Ints,
        supply: Ints,
        demand: Ints,
        loops: simplex.Loops,
        options: lpdsl.Options,
    ) -> None:
        self.cost, self.rows, self.columns = cost, rows, columns
        self.supply, self.demand, self.loops, self.options = supply, demand, loops, options
        self.sources, self.nodes = len(rows), len(rows) + len(columns)
        #: What a forbidden pair costs in the first plan: more than any detour round it.
        self.penalty = 4 * self.nodes * max(map(abs, cost.limits)) or 1.0
        self.tree = simplex.Tree(*np.zeros((6, self.nodes + 1), np.int64), *np.zeros((2, self.nodes + 1)))
        self.pivots = 0

    def prices(self) -> tuple[Floats, Floats]:
        return self.tree.potential[: self.sources], -self.tree.potential[self.sources : -1]

    def forest(self) -> tuple[Plan, Floats]:
        """The arcs that carry flow, and their costs."""
        nodes = np.flatnonzero(self.tree.flow)
        parents = self.tree.parent[nodes]
        sinks = np.maximum(nodes, parents) - self.sources
        return Plan(np.minimum(nodes, parents), sinks, self.tree.flow[nodes]), self.tree.cost[nodes]

    def solve(self, guess: tuple[Plan, Floats] | None, rough: bool = False) -> bool:
        """Returns whether it finished. A `rough` solve only has to give a guess for a finer one."""
        self._start(*(guess or (None, self._coarse_prices())))
        finished = self._descend(rough)
        forest, costs = self.forest()
        real = forest.amounts > dust(self.nodes)
        dearest = np.abs(costs[real]).max(initial=0)
        if finished and np.abs(self.tree.potential).max() > 1e3 * dearest:
            # A huge cost that the plan does not need is still in the prices, and drowns the others' digits.
            self.tree.potential[:] = 0
            self._plant(forest.only(np.abs(costs) <= dearest))
            finished = self._descend(rough)
        return finished

    def _coarse_prices(self) -> Floats:
        if self.nodes <= _COARSEST:
            return np.zeros(len(self.columns))
        rows, supply = _quarter(self.rows, self.supply)
        columns, demand = _quarter(self.columns, self.demand)
        coarse = _Network(self.cost, rows, columns, supply, demand, self.loops, self.options)
        coarse.solve(None, rough=True)
        self.pivots += coarse.pivots
        return _finite(
            best_prices(self.cost.transposed(), self.columns, rows, coarse.prices()[0], self.options)
        )

    def _candidates(self, prices: Floats, picks: int, by_row: bool) -> tuple[Ints, Ints, Floats]:
        """The best arcs of each row given the columns' prices, or the reverse; and cost minus that price."""
        if by_row:
            places, values = cheapest(self.cost, self.rows, self.columns, prices, picks, self.options)
        else:
            places, values = cheapest(
                self.cost.transposed(), self.columns, self.rows, prices, picks, self.options
            )
        own = np.repeat(np.arange(len(places)), places.shape[1])
        return (own, places.ravel(), values) if by_row else (places.ravel(), own, values)

    def _start(self, known: Plan | None, v: Floats) -> None:
        """Picks the first arcs, and fills them greedily. What is left over goes by a staircase."""
        rows, columns, values = self._candidates(v, _FIRST_PICKS, True)
        u = _finite(values.min(axis=1))
        if known is None:  # Rough prices can leave a column without arcs.
            more_rows, more_columns, values = self._candidates(u, _FIRST_PICKS, False)
            v = _finite(values.min(axis=1))
            pairs = np.sort(np.append(rows, more_rows) * len(v) + np.append(columns, more_columns))
            rows, columns = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(v))
        costs = self.cost.at(self.rows[rows], self.columns[columns])
        order = np.argsort(costs - u[rows] - v[columns])[: np.isfinite(costs).sum()]
        rows, columns, costs = rows[order], columns[order], costs[order]
        self._list(rows, columns + self.sources, costs)
        if known is not None:
            rows, columns = np.append(known.rows, rows), np.append(known.columns, columns)
        left = np.append(self.supply, self.demand)
        greedy = Plan(rows, columns, self.loops.fill(rows, columns + self.sources, left))
        first = greedy.plus(staircase(left[: self.sources], left[self.sources :]))
        self.tree.potential[: self.sources] = u
        self._plant(first.only(first.amounts > 0))

    def _plant(self, forest: Plan) -> None:
        costs = np.minimum(self.cost.at(self.rows[forest.rows], self.columns[forest.columns]), self.penalty)
        self.loops.plant(self.tree, forest.rows, forest.columns + self.sources, forest.amounts, costs)

    def _list(self, tails: Ints, heads: Ints, costs: Floats) -> None:
        """Sets the arcs that may enter, mixed so that each batch samples the whole network."""
        order = scattered(len(costs))
        # Numba tests a signed index for being negative each time that it is used.
        self.arcs: list[Array] = [
            tails[order].astype(np.uint32),
            heads[order].astype(np.uint32),
            costs[order],
        ]

    def _descend(self, rough: bool) -> bool:
        by_row = self.sources >= len(self.columns)
        while self._pivot():
            u, v = self.prices()
            rows, columns, values = self._candidates(v if by_row else u, _PICKS, by_row)
            reduced = (values - (u if by_row else v)[:, None]).ravel()
            near = np.flatnonzero(reduced < 0)
            rows, columns = rows[near], columns[near]
            costs = self.cost.at(self.rows[rows], self.columns[columns])
            # Twice the tolerance of a pivot, so that an arc found here is sure to be taken there.
            wanted = costs - u[rows] - v[columns] < -2e-13 * (np.abs(u[rows]) + np.abs(v[columns]))
            parent, heads = self.tree.parent, columns + self.sources
            wanted &= (parent[rows] != heads) & (parent[heads] != rows)
            if not wanted.any():
                return not self.options.should_stop()
            found = rows[wanted], heads[wanted], costs[wanted]
            self._list(*(np.append(old, new) for old, new in zip(self.arcs, found, strict=True)))
            if rough and wanted.sum() < self.nodes / 4:
                return self._pivot()
            by_row = not by_row
        return False

    def _pivot(self) -> bool:
        """Solves on the listed arcs. Returns false if it was told to stop."""
        batch = max(16, math.isqrt(len(self.arcs[0])) // 3)
        while not self.options.should_stop():
            pivots = self.loops.improve(self.tree, self.sources, *self.arcs, batch, min(self.nodes, 10_000))
            if not pivots:
                return True
            self.pivots += pivots
            self.options.report(lpdsl.Progress(note=f"{self.pivots:,} pivots, at {self.nodes:,} points"))
        return False
