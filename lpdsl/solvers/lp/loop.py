"""The one loop that adds rows and columns to a live LP until no separator or pricer has any more."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from lpdsl.core.arrays import Floats, Ints, padded
from lpdsl.core.oracles import Candidate, Pricer, Prices, Rows, Separator
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Progress, Solution, Status, Ticker, why_stopped
from lpdsl.core.sparse import Matrix
from lpdsl.numerics.farkas import ray_bounds
from lpdsl.numerics.feasibility import computed_at, violated_rows
from lpdsl.numerics.gap import gain_exceeds_gap
from lpdsl.numerics.tolerances import FEASIBILITY, NOISE, TINY
from lpdsl.solvers.lp.live import LiveSolver

#: How many solves in a row an added row may go unused before it moves to the cut pool.
_PATIENCE = 12


def separate_and_price(problem: Problem, options: Options | None = None) -> Solution:
    """Solves the LP relaxation of a problem with its separators and pricers."""
    loop = Loop(LiveSolver(problem, options))
    loop.run()
    return loop.solution()


class Loop:
    """Row and column generation over `live`, which may change between runs. Oracles default to its problem's.

    Added rows that stay slack move to a cut pool and come back when violated, so a separator need not give a
    row twice. Repeating one does no harm: only a violated row or an improving column keeps the loop going,
    and only while the solution moves.
    """

    def __init__(
        self,
        live: LiveSolver,
        separators: Sequence[Separator] | None = None,
        pricers: Sequence[Pricer] | None = None,
    ) -> None:
        self.live = live
        self.separators = tuple(live.problem.separators if separators is None else separators)
        self.pricers = tuple(live.problem.pricers if pricers is None else pricers)
        #: The last run's status, and the bound that it proved even if it was cut short.
        self.status: Status = "unknown"
        self.bound: float | None = None
        self.rounds = 0
        #: What `Columns.integral_costs` promised, in every batch so far; `None` before the first.
        self.integral_costs: bool | None = None
        #: Takes the place of the loop's own report of progress.
        self.report: Callable[[], None] | None = None
        self._ticker = Ticker()
        self._feasible: Floats | None = None
        # The round at which each added row may move to the pool, and how long it gets when it is used.
        self._expiry, self._patience = np.zeros(0), np.zeros(0)

    def run(self, *, cutoff: float | None = None, stall: float = 0.0, check: bool = True) -> Status:
        """After "optimal", `live` holds the solution.

        With a `cutoff`, it may say "infeasible" on finding that the objective cannot beat that value. With
        `stall`, it stops cutting off fractional points of a MIP once three rounds together gain less than
        that. `check` is as for `LiveSolver.solve`.
        """
        self.bound = self._feasible = None
        self.status = self._run(cutoff, stall, check)
        return self.status

    def _run(self, cutoff: float | None, stall: float, check: bool) -> Status:
        live = self.live
        checking = check and not (self.separators or self.pricers)
        last: tuple[Floats, Floats] | None = None
        gains: list[float] = []
        idle = 0
        while True:
            self.rounds += 1
            if self._ticker.due():
                (self.report or self._report)()
            before = live.iterations, live.row_count, live.column_count, len(live.active)
            status = live.solve(cutoff=None if self.pricers else cutoff, check=checking)
            if status == "unbounded" and (self.separators or len(live.active) < live.row_count):
                if verdict := self._cut_rays():
                    return verdict
                idle = idle + 1 if before[1:] == (live.row_count, live.column_count, len(live.active)) else 0
            elif status == "infeasible" and self.pricers:
                if (prices := live.infeasibility_prices()) is None:
                    return "unknown"
                if not prices.any() or not self._price(prices, 0.0):
                    return status
                idle = idle + 1 if last and np.array_equal(last[1], prices) else 0
                last = prices, prices
            elif status == "feasible":
                # A limit stopped the solve, or its proof failed.
                self._feasible = None if self.separate(live.values) else live.values
                return "unknown" if self._feasible is None else status
            elif status != "optimal":
                return status
            else:
                values, duals = live.values, live.duals
                # A pivot that leaves the point where it is gives a pricer new duals, and a separator nothing.
                pivoted = bool(self.pricers) and live.iterations > before[0]
                moved = last is None or pivoted or not _same(values, last[0])
                idle, last = 0 if moved else idle + 1, (values, duals)
                if not self.separators and len(live.active) == live.row_count:
                    self._feasible = values
                # Columns that leave even a checked solve unmoved are improving only by rounding.
                if not (self.pricers and idle < 2 and self._price(live.sense * duals, live.sense)):
                    self.bound = live.objective
                    if cutoff is not None and live.sense * (live.objective - cutoff) > 0:
                        return "infeasible"
                    gains.append(live.sense * live.objective)
                    integral = self.is_integral(values)
                    stalled = stall and not integral and len(gains) > 3 and gains[-1] - gains[-4] < stall
                    self._age(duals)
                    if stalled or (idle and not integral) or not self.separate(values, integral=integral):
                        if not check:
                            return "optimal"
                        # Rows that the point violates within tolerance may still move it.
                        more = self._restore_violated(values, duals) or live.row_count > before[1]
                        if (checking and not more) or self._holds(values, duals):
                            return "optimal"
                        checking = True
                        last = None
            if idle > 2:
                return "unknown"
            checking = checking or idle > 0

    def _holds(self, values: Floats, duals: Floats) -> bool:
        """Whether a checked solve keeps the solution that the oracles were shown."""
        live = self.live
        if live.solve(check=True) != "optimal":
            return False
        pairs = [(live.values, values), (live.duals, duals)][: 2 if self.pricers else 1]
        return all(np.allclose(new, padded(old, len(new)), NOISE, NOISE) for new, old in pairs)

    def solution(self) -> Solution:
        """The last run's result, with values and duals for everything that was added."""
        live = self.live
        if self.status == live.status and (self.status != "unknown" or not (self.separators or self.pricers)):
            if self.status in ("optimal", "feasible"):
                live.duals = padded(live.duals, live.row_count)
                live.values = padded(live.values, live.column_count)
            return live.solution()
        if self.status != "unknown":
            return live.answer(self.status, None)
        stuck = "The generated rows or columns stopped making progress."
        notes = (why_stopped(live.options, stuck),)
        point = self._feasible
        return live.answer("unknown" if point is None else "feasible", point, self.bound, notes)

    def is_integral(self, values: Floats) -> bool:
        integral = values[self.live.integer[: len(values)]]
        return bool(np.abs(integral - np.rint(integral)).max(initial=0) <= FEASIBILITY)

    def separate(self, values: Floats, *, integral: bool = True, ray: bool = False) -> bool:
        """Adds violated rows from the cut pool, or else the separators'. Says if any cuts the point off."""
        live = self.live
        if len(values) < live.column_count:
            values = padded(values, live.column_count)
        if len(live.active) < live.row_count:
            numbers, rows = live.pooled
            violated_at = numbers[self._violated(rows, values, ray)]
            if len(violated_at) and len(violated_at := violated_at[~np.isin(violated_at, live.active)]):
                self._restore(violated_at)
                return True
        found = False
        for separator in self.separators:
            if (new := separator(Candidate(values, live.row_count, integral, ray))) is not None:
                numbers = live.add_rows(new)
                new = Rows(Matrix.of(new.matrix), live.row_lower[numbers], live.row_upper[numbers])
                found = found or len(self._violated(new, values, ray)) > 0
        return found

    def _restore(self, rows: Ints) -> None:
        self.live.restore(rows)
        # A row that keeps coming back stays longer each time, so the loop cannot cycle.
        self._extend()
        self._patience[rows] *= 2
        self._expiry[rows] = self.rounds + self._patience[rows]

    def _restore_violated(self, values: Floats, duals: Floats) -> bool:
        """Brings back pooled rows that the point violates at all, if that could show in the objective."""
        live = self.live
        if len(live.active) == live.row_count:
            return False
        numbers, rows = live.pooled
        values = padded(values, live.column_count)
        violations = violated_rows(rows, values)[1] * ~np.isin(numbers, live.active)
        worth = float(violations.max(initial=0) * np.abs(duals).sum())
        if not gain_exceeds_gap(Objective(live.cost), values, worth, live.options.gap):
            return False
        self._restore(numbers[violations > 0])
        return True

    def _violated(self, rows: Rows, values: Floats, ray: bool) -> Ints:
        if ray:
            rows = Rows(rows.matrix, *ray_bounds(rows.lower, rows.upper))
        live = self.live
        computed = computed_at(values, live.lower, live.upper, live.integer)
        return violated_rows(rows, values, computed)[0]

    def _price(self, duals: Floats, weight: float) -> bool:
        """Adds the pricers' columns. Says if any has an improving reduced cost."""
        live, found = self.live, False
        duals = padded(duals, live.row_count)
        for pricer in self.pricers:
            if (new := pricer(Prices(duals, weight, live.column_count))) is None:
                continue
            matrix = Matrix.of(new.matrix)
            cost = np.broadcast_to(np.asarray(new.cost, np.float64), (matrix.n_rows,))
            numbers = live.add_columns(new)
            self.integral_costs = new.integral_costs and self.integral_costs is not False
            terms = matrix.values * duals[matrix.columns]
            reduced = weight * cost - matrix.row_sums(terms)
            noise = TINY * (np.abs(weight * cost) + matrix.row_sums(np.abs(terms)))
            falls, rises = live.lower[numbers] < 0, live.upper[numbers] > 0
            found = found or bool(((reduced < -noise) & rises | (reduced > noise) & falls).any())
        return found

    def _cut_rays(self) -> Status | None:
        """Cuts off the directions in which the relaxation is unbounded. Gives a verdict if one is left."""
        live = self.live
        ray, idle = live.ray(), 0
        while ray is not None and idle < 2 and self.separate(ray, ray=True):
            self.rounds += 1
            previous, ray = ray, live.ray()
            idle = idle + 1 if ray is not None and np.array_equal(ray, previous) else 0
        if ray is None:
            return "unknown" if live.options.should_stop() else None
        # The direction proves nothing until some point is known to be feasible.
        cost = live.cost.copy()
        live.set_costs(0)
        try:
            status, start = self._run(None, 0, True), live.values
        finally:
            live.set_costs(cost, slice(len(cost)))
            self.bound = self._feasible = None
        if status not in ("optimal", "feasible"):
            return status
        ray = np.pad(ray / np.abs(ray).max(), (0, len(start) - len(ray))) * max(1.0, np.abs(start).max())
        # A separator that knows nothing of rays still objects to points far along one.
        if len(self._violated(live.rows(), ray, True)) and not idle:
            return None
        for distance in (1e2, 1e4, 1e6, 1e9):
            if self.separate(start + distance * ray):
                return None
        return "unbounded"

    def _extend(self) -> None:
        """Starts the clock of rows that were added since the last time."""
        known, own, count = len(self._expiry), self.live.problem.row_count, self.live.row_count
        if known < count:
            patience = np.where(np.arange(known, count) < own, math.inf, _PATIENCE)
            self._patience = np.concatenate([self._patience, patience])
            self._expiry = np.concatenate([self._expiry, self.rounds + patience])

    def _age(self, duals: Floats) -> None:
        """Moves to the cut pool the added rows whose duals have been 0 for too long."""
        if not self.separators:
            return
        self._extend()
        active = self.live.active
        used = np.flatnonzero(duals)
        self._expiry[used] = self.rounds + self._patience[used]
        stale = active[self._expiry[active] < self.rounds]
        if len(stale) > 20 + len(active) // 10:
            self.live.move_to_pool(stale)
            self._expiry[stale] = self.rounds + self._patience[stale]

    def _report(self) -> None:
        note = f"{len(self.live.active):,} rows, {self.live.column_count:,} columns"
        self.live.options.report(Progress(None, self.bound, note))


def _same(values: Floats, earlier: Floats) -> bool:
    return np.array_equal(values[: len(earlier)], earlier) and not values[len(earlier) :].any()
