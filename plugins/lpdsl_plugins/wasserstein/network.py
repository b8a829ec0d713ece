"""The network simplex on a few arcs for each point, with the others priced.

A quarter of the points, solved first in the same way, gives prices that pick the first arcs.
"""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import Cost
from lpdsl_plugins.wasserstein.plans import Plan, north_west_corner, rounding_units
from lpdsl_plugins.wasserstein.pricing import c_transform, cheapest, finite

_COARSEST = 100
#: Arcs for each point: at first, and from each later pass.
_FIRST_PICKS, _PICKS = 16, 8


class SparseTransport:
    """Transport between some of a cost's rows and columns, which are numbered here by their place."""

    def __init__(
        self, cost: Cost, rows: Ints, columns: Ints, supply: Ints, demand: Ints, options: lpdsl.Options
    ) -> None:
        self.cost, self.rows, self.columns = cost, rows, columns
        self.supply, self.demand, self.options = supply, demand, options
        #: The nodes are the rows and then the columns.
        self.sources, self.nodes = len(rows), len(rows) + len(columns)
        self._simplex = lpdsl.NetworkSimplex(np.append(supply, -demand), options)
        #: The row, the column and the cost of each arc that the simplex has.
        self._arcs: tuple[Ints, Ints, Floats] = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        self._coarse_pivots = 0
        #: Passes pick arcs for the rows and for the columns in turn.
        self._by_row = self.sources >= len(columns)

    @property
    def pivots(self) -> int:
        return self._coarse_pivots + self._simplex.pivots

    def prices(self) -> tuple[Floats, Floats]:
        potentials = self._simplex.potentials
        return potentials[: self.sources], -potentials[self.sources :]

    def plan(self) -> Plan:
        flows = self._simplex.flows
        return Plan(self._arcs[0], self._arcs[1], flows).only(np.flatnonzero(flows > 0))

    def start(self, guess: tuple[Plan, Floats] | None = None) -> None:
        """Picks the first arcs, and fills them greedily. The north-west corner rule places what is left.

        At a limit it raises `Stopped`, and there is no plan.
        """
        known, v = guess or (None, self._coarse_prices())
        rows, columns, values = self._candidates(v, _PICKS if guess else _FIRST_PICKS, True)
        self.options.raise_if_stopped()
        u = finite(values.min(axis=1))
        if known is None:  # Rough prices can leave a column without arcs.
            more_rows, more_columns, values = self._candidates(u, _FIRST_PICKS, False)
            self.options.raise_if_stopped()
            v = finite(values.min(axis=1))
            pairs = np.append(rows, more_rows) * len(v) + np.append(columns, more_columns)
            rows, columns = np.divmod(lpdsl.distinct(pairs), len(v))
        costs = self._costs(rows, columns)
        order = np.argsort(costs - u[rows] - v[columns])[: np.isfinite(costs).sum()]
        self.options.raise_if_stopped()
        rows, columns, costs = rows[order], columns[order], costs[order]
        if known is not None:
            rows, columns = np.append(known.rows, rows), np.append(known.columns, columns)
            costs = np.append(self._costs(known.rows, known.columns), costs)
        potentials = np.append(u, -v)
        self._simplex.fill(self._add(rows, columns, costs), potentials)
        if (left := self._simplex.unmet).any():
            rest = north_west_corner(left[: self.sources], -left[self.sources :])
            rows, columns, _ = rest.only(rest.amounts > 0)
            self._simplex.fill(self._add(rows, columns, self._costs(rows, columns)), potentials)

    def finish(self, rough: bool = False) -> bool:
        """Returns whether it reached the optimum. A `rough` one ends once a pass finds few arcs."""
        while self.pivot():
            if not (added := self.add_improving_arcs()):
                return not self.options.should_stop()
            if rough and added < self.nodes / 4:
                return self.pivot()
        return False

    def reprice(self, cost: Cost) -> None:
        """Keeps the plan and the most promising arcs, under a new cost that forbids the same pairs."""
        (rows, columns, costs), (u, v), most = self._arcs, self.prices(), _PICKS * self.nodes
        if len(costs) > 1.5 * most:
            wanted = np.zeros(len(costs), bool)
            wanted[np.argpartition(costs - u[rows] - v[columns], most)[:most]] = True
            kept = self._simplex.keep_arcs(wanted)
            rows, columns = rows[kept], columns[kept]
        self.cost = cost
        self._arcs = rows, columns, self._penalised(self._costs(rows, columns))
        self._simplex.set_costs(self._arcs[2])

    def pivot(self) -> bool:
        """Solves on the arcs at hand. Returns false if it was told to stop."""
        try:
            self._simplex.solve(rounding_units(self.nodes))
        except lpdsl.Stopped:
            return False
        return True

    def add_improving_arcs(self) -> int:
        """Passes over all pairs, and adds some that would lower the cost. Returns how many."""
        (u, v), by_row = self.prices(), self._by_row
        self._by_row = not by_row
        rows, columns, values = self._candidates(v if by_row else u, _PICKS, by_row)
        near = np.flatnonzero(values < (u if by_row else v)[:, None])
        rows, columns = rows[near], columns[near]
        costs = self._costs(rows, columns)
        wanted = self._simplex.would_enter(rows, columns + self.sources, costs)
        return len(self._add(rows[wanted], columns[wanted], costs[wanted])) if wanted.any() else 0

    def _add(self, rows: Ints, columns: Ints, costs: Floats) -> Ints:
        """Returns the new arcs' numbers."""
        (old_rows, old_columns, old_costs), costs = self._arcs, self._penalised(costs)
        self._simplex.add_arcs(rows, columns + self.sources, costs)
        self._arcs = np.append(old_rows, rows), np.append(old_columns, columns), np.append(old_costs, costs)
        return len(old_costs) + np.arange(len(costs))

    def _costs(self, rows: Ints, columns: Ints) -> Floats:
        return self.cost.at(self.rows.take(rows), self.columns.take(columns))

    def _penalised(self, costs: Floats) -> Floats:
        """A first plan may use a forbidden pair, which then costs more than any detour round it."""
        return np.minimum(costs, 4 * self.nodes * max(map(abs, self.cost.limits)) or 1.0)

    def _coarse_prices(self) -> Floats:
        if self.nodes <= _COARSEST:
            return np.zeros(len(self.columns))
        rows, supply = _coarsened(self.rows, self.supply)
        columns, demand = _coarsened(self.columns, self.demand)
        coarse = SparseTransport(self.cost, rows, columns, supply, demand, self.options)
        coarse.start()
        coarse.finish(rough=True)
        self._coarse_pivots += coarse.pivots
        self.options.raise_if_stopped()
        prices = coarse.prices()[0]
        return finite(c_transform(self.cost.transposed(), self.columns, rows, prices, self.options))

    def _candidates(self, prices: Floats, picks: int, by_row: bool) -> tuple[Ints, Ints, Floats]:
        """The best arcs of each row given the columns' prices, or the reverse; and cost minus that price."""
        view = (self.cost, self.rows, self.columns)
        view = view if by_row else (self.cost.transposed(), self.columns, self.rows)
        places, values = cheapest(*view, prices, picks, self.options)
        own = np.repeat(np.arange(len(places)), places.shape[1])
        return (own, places.ravel(), values) if by_row else (places.ravel(), own, values)


def _coarsened(points: Ints, masses: Ints) -> tuple[Ints, Ints]:
    """Merges each four neighbouring points into the heaviest of them."""
    if 2 * len(points) <= _COARSEST:
        return points, masses
    fours = np.append(masses, np.zeros(-len(masses) % 4, np.int64)).reshape(-1, 4)
    return points[fours.argmax(axis=1) + 4 * np.arange(len(fours))], fours.sum(axis=1)
