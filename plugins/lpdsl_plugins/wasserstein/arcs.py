"""The arcs of one transport inside an LP: those that it holds, and those that the duals favour."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

import lpdsl
from lpdsl_plugins.wasserstein.costs import Cost, Weighed
from lpdsl_plugins.wasserstein.plans import Floats, Ints, Plan
from lpdsl_plugins.wasserstein.pricing import cheapest

#: With no more arcs than this, an LP is faster whole than priced.
FEW_ARCS = 2500
_PICKS = 2


class Arcs:
    """Arcs from `rows` to `columns` of a cost. Each is known by its position, row × width + column."""

    def __init__(self, cost: Cost, rows: Ints, columns: Ints) -> None:
        self.cost, self.rows, self.columns = cost, rows, columns
        self.width = cost.shape[1]
        #: In ascending order.
        self.held: Ints = np.zeros(0, np.int64)

    def ends(self, positions: Ints) -> tuple[Ints, Ints]:
        return np.divmod(positions, self.width)

    def hold(self, positions: Ints) -> Ints:
        """Takes in those that are new and allowed, and returns them."""
        new = np.sort(positions)
        is_held = np.append(self.held, -1)[np.searchsorted(self.held, new)] == new
        new = new[~is_held & (np.diff(new, prepend=-1) > 0)]
        new = new[np.isfinite(self.cost.at(*self.ends(new)))]
        self.held = np.insert(self.held, np.searchsorted(self.held, new), new)
        return new

    def all(self) -> Ints:
        return (self.rows[:, None] * self.width + self.columns).ravel()

    def near(self, u: Floats, v: Floats, picks: int, reach: float = np.inf) -> Ints:
        """For each point, the arcs that are nearly its tightest under these prices."""
        found = []
        for positions, reduced in self._scan(u, v, picks, np.ones(len(u)), np.zeros(len(v))):
            with np.errstate(invalid="ignore"):
                found.append(positions[reduced - reduced.min(axis=1, keepdims=True) < reach])
        return np.concatenate(found)

    def favoured(self, u: Floats, v: Floats, by_row: Floats, by_column: Floats) -> Ints:
        """Takes in arcs for which (by_row + by_column) × cost - u - v is negative, and returns them."""
        # While the LP is infeasible costs do not count, and most arcs tie. Then the cheap ones are best.
        is_blind = not (by_row.any() or by_column.any())
        nudge = 1e-3 * max(np.abs(u).max(), np.abs(v).max()) / (max(map(abs, self.cost.limits)) or 1)
        for extra in (nudge, 0.0) if is_blind else (0.0,):
            scans = self._scan(u, v, _PICKS, by_row + extra, by_column)
            positions = np.concatenate([positions[reduced < 0] for positions, reduced in scans])
            rows, columns = self.ends(positions)
            costs = (by_row[rows] + by_column[columns]) * self.cost.at(rows, columns)
            noise = 1e-9 * (np.abs(costs) + np.abs(u[rows]) + np.abs(v[columns]))
            if len(new := self.hold(positions[costs - u[rows] - v[columns] < -noise])):
                break
        return new

    def _scan(
        self, u: Floats, v: Floats, picks: int, by_row: Floats, by_column: Floats
    ) -> Iterator[tuple[Ints, Floats]]:
        """The best arcs that are not held, with their reduced costs: of each row, then of each column."""
        # Held arcs are hidden, since they may count in rows that are unknown here.
        hidden = Plan(*self.ends(self.held), np.full(len(self.held), np.inf))
        view = Weighed(self.cost, by_row, by_column, hidden)
        places, values = cheapest(view, self.rows, self.columns, v[self.columns], picks)
        yield self.rows[:, None] * self.width + self.columns[places], values - u[self.rows, None]
        places, values = cheapest(view.transposed(), self.columns, self.rows, u[self.rows], picks)
        yield self.rows[places] * self.width + self.columns[:, None], values - v[self.columns, None]


def incidence(places: Sequence[Ints], values: Floats | float, width: int) -> lpdsl.Matrix:
    """A row for each arc, with its value at one place from each array."""
    count, each = len(places[0]), len(places)
    entries = np.repeat(np.broadcast_to(values, count), each)
    return lpdsl.Matrix(each * np.arange(count + 1), np.column_stack(places).ravel(), entries, width)


def expression(name: str, keys: lpdsl.Index, members: Ints, costs: Floats) -> lpdsl.Expression:
    """Adds up the first columns, each times its cost, into its member of `keys`."""
    terms = lpdsl.Linear.of_columns(np.arange(len(costs))).times(costs)
    return lpdsl.Expression(name, keys, terms.summed(members, keys.size))


def seeding() -> lpdsl.Options:
    """The limits of a search for first arcs. Any arcs will do, so it must not hold up the solve."""
    return lpdsl.Options(time_limit=5)


def solve_by_arcs(problem: lpdsl.Problem, options: lpdsl.Options) -> lpdsl.Solution:
    """HiGHS's own search sees only the arcs at hand, so a proof takes a tree that prices at every node."""
    is_plain_goal = problem.objective.hessian is None and not problem.later_objectives
    if problem.pricers and problem.integer.any() and is_plain_goal:
        return lpdsl.branch_and_bound(problem, options)
    return lpdsl.solve_problem(problem, options)


def worst_of(misses: dict[str, tuple[Floats, lpdsl.Index | None]]) -> tuple[float, str]:
    """The largest miss, and the member that has it."""
    name, (miss, keys) = max(misses.items(), key=lambda item: item[1][0].max(initial=0))
    return float(miss.max(initial=0)), name if keys is None else keys.member(name, int(miss.argmax()))


def stored(values: lpdsl.Values) -> tuple[Ints, Floats]:
    """The positions that are not 0, and their values."""
    kept = np.flatnonzero(values.array)
    return kept if values.positions is None else values.positions[kept], values.array[kept]


def sparse(name: str, keys: lpdsl.Index, positions: Ints, amounts: Floats) -> lpdsl.Values:
    """Values at positions that may repeat, and come in any order."""
    order = np.argsort(positions, kind="stable")
    positions, amounts = positions[order], amounts[order]
    firsts = np.flatnonzero(np.diff(positions, prepend=-1))
    return lpdsl.Values(name, keys, np.add.reduceat(amounts, firsts), positions[firsts])
