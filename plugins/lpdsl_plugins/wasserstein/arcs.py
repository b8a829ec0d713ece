"""The arcs of one transport inside an LP: those that it holds, and those with negative reduced costs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import Cost, WeightedCost
from lpdsl_plugins.wasserstein.plans import Plan
from lpdsl_plugins.wasserstein.pricing import cheapest

#: With no more arcs than this, an LP is faster whole than priced.
FEW_ARCS = 2500
_PICKS = 2
#: A pass over so many pairs takes some tenths of a second.
_LONG_PASS = 30_000_000


class ActiveArcs:
    """Arcs from `rows` to `columns` of a cost. Each is known by its position, row × width + column."""

    def __init__(self, cost: Cost, rows: Ints, columns: Ints, options: lpdsl.Options | None = None) -> None:
        self.cost, self.rows, self.columns = cost, rows, columns
        self._overtime = (options or lpdsl.Options()).overtime
        self.width = cost.shape[1]
        #: In ascending order.
        self.held: Ints = np.zeros(0, np.int64)

    def ends(self, positions: Ints) -> tuple[Ints, Ints]:
        return np.divmod(positions, self.width)

    def hold(self, positions: Ints) -> Ints:
        """Records the arcs at these positions as held. Returns those that are new and allowed."""
        new = lpdsl.distinct(positions)
        new = new[np.append(self.held, -1)[np.searchsorted(self.held, new)] != new]
        new = new[np.isfinite(self.cost.at(*self.ends(new)))]
        self.held = np.insert(self.held, np.searchsorted(self.held, new), new)
        return np.asarray(new)

    def all(self) -> Ints:
        return (self.rows[:, None] * self.width + self.columns).ravel()

    def near(
        self, u: Floats, v: Floats, picks: int, reach: float = np.inf, options: lpdsl.Options | None = None
    ) -> Ints:
        """For each point, the arcs with the least reduced costs at these duals. A stop omits some."""
        found = []
        for positions, reduced in self._scan(u, v, picks, np.ones(len(u)), np.zeros(len(v)), options):
            with np.errstate(invalid="ignore"):
                found.append(positions[reduced - reduced.min(axis=1, keepdims=True) < reach])
        return np.concatenate(found)

    def improving(self, u: Floats, v: Floats, by_row: Floats, by_column: Floats) -> Ints:
        """Takes in arcs for which (by_row + by_column) × cost - u - v is negative, and returns them."""
        # While the LP is infeasible costs do not count, and most arcs tie. Then the cheap ones are best.
        is_blind = not (by_row.any() or by_column.any())
        nudge = 1e-3 * max(np.abs(u).max(), np.abs(v).max()) / (max(map(abs, self.cost.limits)) or 1)
        is_long = len(self.rows) * len(self.columns) > _LONG_PASS
        for extra in (nudge, 0.0) if is_blind else (0.0,):
            scans = self._scan(u, v, _PICKS, by_row + extra, by_column, self._overtime if is_long else None)
            positions = np.concatenate([positions[reduced < 0] for positions, reduced in scans])
            if is_long and self._overtime.should_stop():
                # A pass that was cut short must not pass for proof that no arc is wanted.
                raise lpdsl.Stopped
            rows, columns = self.ends(positions)
            costs = (by_row[rows] + by_column[columns]) * self.cost.at(rows, columns)
            noise = 1e-9 * (np.abs(costs) + np.abs(u[rows]) + np.abs(v[columns]))
            if len(new := self.hold(positions[costs - u[rows] - v[columns] < -noise])):
                break
        return new

    def _scan(
        self,
        u: Floats,
        v: Floats,
        picks: int,
        by_row: Floats,
        by_column: Floats,
        options: lpdsl.Options | None = None,
    ) -> Iterator[tuple[Ints, Floats]]:
        """The best arcs that are not held, with their reduced costs: of each row, then of each column."""
        # Held arcs are hidden, since they may count in rows that are unknown here.
        hidden = Plan(*self.ends(self.held), np.full(len(self.held), np.inf))
        view = WeightedCost(self.cost, by_row, by_column, hidden)
        places, values = cheapest(view, self.rows, self.columns, v[self.columns], picks, options)
        yield self.rows[:, None] * self.width + self.columns[places], values - u[self.rows, None]
        places, values = cheapest(view.transposed(), self.columns, self.rows, u[self.rows], picks, options)
        yield self.rows[places] * self.width + self.columns[:, None], values - v[self.columns, None]
