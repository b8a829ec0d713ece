"""The loop that cuts a lifted problem until it is as good as the quadratic one (outer approximation)."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from lpdsl.core.arrays import Floats, Ints
from lpdsl.core.grow import rows_of, with_rows
from lpdsl.core.oracles import Rows, Separator
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Status
from lpdsl.numerics.feasibility import violated_rows
from lpdsl.numerics.tolerances import FEASIBILITY, TINY
from lpdsl.numerics.verify import check_point
from lpdsl.reformulate.fixed import without_fixed
from lpdsl.reformulate.singletons import singletons_as_bounds
from lpdsl.solvers.lp.live import LiveSolver
from lpdsl.solvers.lp.loop import Loop
from lpdsl.solvers.qp.plain import solve_plain
from lpdsl.solvers.qp.tangents import SIZE, Lifted

#: At fractional points, slopes are powers of `exp(_SPACING)`, so that a cut is made once and then reused.
_SPACING, _LOWEST, _LEVELS = 0.06, -60, 200
#: At a fractional point, cuts must be able to gain this share of the objective.
_WORTH_CUTTING = 3e-4


class OuterLoop(Loop):
    """For each new choice of integers it solves the QP, whose tangents settle that choice in one round."""

    def __init__(self, lifted: Lifted, problem: Problem, quadratic: Objective, options: Options) -> None:
        self.lifted, self.tangents, self.quadratic = lifted, lifted.tangents, quadratic
        self.width = lifted.given.column_count
        self.foreign = [_narrowed(separator, self.width) for separator in lifted.given.separators]
        # Only a loop with a separator moves slack rows to the cut pool.
        super().__init__(LiveSolver(problem, options), [*self.foreign, lambda candidate: None], ())
        #: Shown each solution that a QP gives.
        self.found: Callable[[Floats], object] = lambda values: None
        #: The given problem, with the rows that its separators have added.
        self.known = lifted.given.replace(objective=quadratic, later_objectives=(), separators=(), start=None)
        self._completed: dict[bytes, Floats | None] = {}
        self._numbers = np.zeros((len(self.tangents.column), 2 * _LEVELS), np.int32)
        self._cutoff, self._cuts = math.inf, 0
        self._guesses, self._eager = 0, True

    def run(self, *, cutoff: float | None = None, stall: float = 0.0, check: bool = True) -> Status:
        self._cutoff, self._cuts, self._eager = math.inf if cutoff is None else cutoff, 0, check
        return super().run(cutoff=cutoff, stall=stall, check=check)

    def separate(self, values: Floats, *, integral: bool = True, ray: bool = False) -> bool:
        live, first = self.live, self.live.row_count
        if self.foreign and super().separate(values, integral=integral, ray=ray):
            matrix, lower, upper = live.rows(np.arange(first, live.row_count))
            if matrix.n_rows:
                matrix = matrix.with_entries(np.flatnonzero(matrix.columns < self.width))
                self.known = with_rows(self.known, Rows(matrix, lower, upper))
                self._completed.clear()
            return True
        if ray:
            return self._add(self.tangents.slopes(values * 1e3), values * 1e3)
        slopes = self.tangents.slopes(values)
        missing = float(np.maximum(self.tangents.depths(slopes, values), 0).sum())
        if not integral:
            return self._is_worth(missing) and self._add_from_grid(slopes, values, missing)
        best = self.complete(values)
        if missing <= SIZE * min(live.options.gap, FEASIBILITY) / 2:
            return False
        is_cut_off = best is not None and self._add(self.tangents.slopes(best), values)
        return is_cut_off or self._add(slopes, values)

    def complete(self, values: Floats) -> Floats | None:
        """The best point with these integers."""
        known = self.known
        rounded = np.rint(values[: self.width]) * known.integer + 0.0
        if (key := rounded[known.integer].tobytes()) not in self._completed:
            point = None
            if self.quadratic.hessian is not None:
                quiet = Options(self.live.options.remaining, interrupted=self.live.options.interrupted)
                # A big-M row is now a bound, and as one it holds its variable at exactly 0.
                rest = without_fixed(known.with_integers_fixed(rounded)).then(singletons_as_bounds)
                point = rest.restore(solve_plain(rest.problem, quiet)).values
            self._completed[key] = None
            if point is not None and not check_point(known, point).violated:
                self._completed[key] = best = self.lifted.extended(point)
                self.found(best)
        return self._completed.get(key)

    def guess(self, values: Floats) -> None:
        """A rounding heuristic: turns on the indicators of the largest squares, as many as the rows allow."""
        self._guesses += 1
        semicontinuous = self.tangents.take(np.flatnonzero(self.tangents.flip))
        # At each square number, so that guessing takes a falling share of the time.
        if not len(semicontinuous.flip) or math.isqrt(self._guesses) ** 2 != self._guesses:
            return
        known, order = self.known, np.argsort(-np.abs(semicontinuous.bases(values)))
        continuous = known.matrix.row_sums(np.where(known.integer, 0.0, 1.0)[known.matrix.columns])
        rows = rows_of(known, np.flatnonzero(continuous == 0))

        def chosen(count: int) -> Floats:
            point = np.rint(values[: self.width])
            point[semicontinuous.indicator] = semicontinuous.on
            point[semicontinuous.indicator[order[:count]]] = 1 - semicontinuous.on[order[:count]]
            return point

        counts = range(1, len(order) + 1)
        count = bisect_left(counts, True, key=lambda n: len(violated_rows(rows, chosen(n))[0]) > 0)
        if not len(violated_rows(rows, chosen(count))[0]):
            self.complete(chosen(count))

    def _is_worth(self, missing: float) -> bool:
        """Whether to cut at a fractional point, where the LP underestimates the squares by `missing`."""
        self._cuts += 1
        if missing < _WORTH_CUTTING * SIZE:
            return False
        return self._eager or self._cuts <= 1 or self.live.objective + missing > self._cutoff

    def _add(self, slopes: Floats, values: Floats) -> bool:
        depths = self.tangents.depths(slopes, values)
        squares = np.flatnonzero(depths > FEASIBILITY + TINY * values[self.tangents.epigraph])
        self._append(squares, slopes[squares])
        return len(squares) > 0

    def _append(self, squares: Ints, slopes: Floats) -> Ints:
        if not len(squares):
            return squares
        return self.live.add_rows(self.tangents.take(squares).cuts(slopes, self.live.column_count))

    def _add_from_grid(self, slopes: Floats, values: Floats, missing: float) -> bool:
        levels = np.rint(np.log(np.maximum(np.abs(slopes), TINY)) / _SPACING).astype(int)
        levels = np.maximum(levels, _LOWEST)
        listed = (levels < _LOWEST + _LEVELS) & (self.tangents.step == 0)
        slopes = np.where(listed, np.copysign(np.exp(levels * _SPACING), slopes), slopes)
        depths = self.tangents.depths(slopes, values)
        squares = np.flatnonzero(depths > max(10 * FEASIBILITY, 0.3 * missing / len(slopes)))
        slots = np.where(listed, levels - _LOWEST + _LEVELS * (slopes < 0), 0)[squares]
        numbers = self._numbers[squares, slots] * listed[squares]
        if len(old := numbers[numbers > 0] - 1):
            self.live.restore(old)
            self._extend()
            self._expiry[old] = self.rounds + self._patience[old]
        squares, slots = squares[numbers == 0], slots[numbers == 0]
        new, kept = self._append(squares, slopes[squares]), listed[squares]
        self._numbers[squares[kept], slots[kept]] = new[kept] + 1
        return len(numbers) > 0


def _narrowed(separator: Separator, width: int) -> Separator:
    return lambda candidate: separator(candidate._replace(values=candidate.values[:width]))
