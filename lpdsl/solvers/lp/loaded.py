"""The changes that a live LP takes, each made to its own data and to the copy that HiGHS holds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, every, greatest, least, padded, same
from lpdsl.core.errors import ModelError
from lpdsl.core.oracles import Columns, Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options
from lpdsl.numerics import scaling as scale
from lpdsl.numerics.tolerances import LARGE_VALUE
from lpdsl.solvers.highs.basis import BASIC, NONBASIC, Basis, states_at
from lpdsl.solvers.highs.lp import HighsLP, Setup
from lpdsl.solvers.lp.model import LiveModel, numbers_for

#: Row or column numbers: an array, one number, a slice, or `None` for all.
Where: TypeAlias = Ints | Sequence[int] | int | slice | None

_PLAIN = Setup()
#: Up to this many rows times columns, checking every answer costs little.
_CHEAP_CELLS = 5_000


class LoadedModel(LiveModel):
    """HiGHS gets the LP when it is first needed, and again after a change that it cannot take in place."""

    def __init__(self, problem: Problem, options: Options) -> None:
        super().__init__(problem)
        #: May be replaced between solves, to give each its own time limit.
        self.options = options
        #: The rows that are not in the cut pool, in the order in which HiGHS holds them.
        self.active: Ints = np.arange(self.row_count)
        #: An interior point method for the first solve, in place of the simplex method.
        self.interior: Literal["", "ipx", "hipo"] = ""
        self._lp: HighsLP | None = None
        #: `always_check`, or the problem that will decide it. A solve that checks anyway never asks.
        self._always_check: bool | Problem = False
        self._pooled: tuple[Ints, Rows] | None = None

    @property
    def always_check(self) -> bool:
        """Whether no answer is believed unchecked, because the numbers are extreme or checking is cheap."""
        if isinstance(self._always_check, Problem):
            self._always_check = bool(scale.is_ill_conditioned(self._always_check))
        return self._always_check

    def set_costs(self, costs: Any, columns: Where = None) -> None:
        where = _numbers(columns, self.column_count)
        self.cost[where] = numbers_for(costs, len(where), "cost", finite=True)
        if lp := self._held():
            lp.set_costs(self.sense * self.cost, where)

    def set_objective(self, objective: Objective) -> None:
        """A new linear objective. Columns beyond its costs cost nothing."""
        self.offset, self.maximize = objective.offset, objective.maximize
        self.set_costs(padded(objective.cost, self.column_count))

    def set_bounds(self, lower: Any, upper: Any, columns: Where = None) -> None:
        where = _numbers(columns, self.column_count)
        lower, upper = numbers_for(lower, len(where), "bound"), numbers_for(upper, len(where), "bound")
        self.lower[where], self.upper[where] = lower, upper
        if lp := self._taking(lower, upper):
            lp.set_bounds(where, lower, upper)

    def set_row_bounds(self, lower: Any, upper: Any, rows: Where = None) -> None:
        where = _numbers(rows, self.row_count)
        lower, upper = numbers_for(lower, len(where), "limit"), numbers_for(upper, len(where), "limit")
        self.row_lower[where], self.row_upper[where] = lower, upper
        self._pooled = None
        if lp := self._taking(lower, upper):
            slots = self._slots()[where]
            lp.set_row_bounds(slots[slots >= 0], lower[slots >= 0], upper[slots >= 0])

    def set_coefficients(self, values: Any, rows: Where, columns: Where) -> None:
        """Puts `values[k]` in row `rows[k]` and column `columns[k]`. A 0 removes the entry."""
        at, of = np.broadcast_arrays(_numbers(rows, self.row_count), _numbers(columns, self.column_count))
        values = numbers_for(values, len(at), "coefficient", finite=True)
        self._overwrite(at, of, values)
        self._pooled = None
        if lp := self._held():
            sizes = np.abs(values[values != 0])
            if len(values) > 200 or not ((sizes >= scale.SMALL) & (sizes <= scale.LARGE)).all():
                # HiGHS changes one coefficient at a time, so loading afresh is faster.
                basis, self._lp = lp.get_basis(), None
                if basis and not self._is_trivial():
                    self._loaded().set_basis(basis)
            else:
                slots = self._slots()[at]
                lp.set_coefficients(slots[slots >= 0], of[slots >= 0], values[slots >= 0])

    def add_rows(self, rows: Rows) -> Ints:
        """Gives the numbers of the new rows."""
        first = self.row_count
        rows = self._append_rows(rows)
        numbers = np.arange(first, self.row_count)
        self.active = np.concatenate([self.active, numbers])
        if lp := self._taking(rows.lower, rows.upper):
            if not self.always_check:
                is_well_scaled = scale.has_well_scaled_entries(rows, self.lower, self.upper)
                self._always_check = not is_well_scaled or (self._is_cheap_to_check() and self.snapshot())
            lp.add_rows(rows)
        return numbers

    def add_columns(self, columns: Columns) -> Ints:
        """Gives the numbers of the new columns."""
        first = self.column_count
        columns = self._append_columns(columns)
        self._pooled = None
        if lp := self._taking(columns.lower, columns.upper):
            matrix, infinite = columns.matrix, np.full(self.row_count, np.inf)
            # Each new column is judged as a row would be.
            sideways = Rows(matrix, 0 * columns.cost, 0 * columns.cost)
            if not self.always_check:
                self._always_check = not scale.has_well_scaled_entries(sideways, -infinite, infinite)
            if len(self.active) < self.row_count:
                matrix = matrix.renumbered(self._slots(), len(self.active))
                matrix = matrix.with_entries(np.flatnonzero(matrix.columns >= 0))
            lp.add_columns(columns._replace(matrix=matrix, cost=self.sense * columns.cost))
            lp.set_costs(self.sense * self.cost, np.zeros(0, np.int32))
        return np.arange(first, self.column_count)

    def move_to_pool(self, rows: Ints) -> None:
        """Moves those of these rows that are basic from the LP to the cut pool, until `restore` is called."""
        lp = self._held()
        if lp is None or (states := lp.row_states()) is None:
            return
        slots = np.flatnonzero(np.isin(self.active, rows) & (states == BASIC))
        lp.delete_rows(slots)
        self.active, self._pooled = np.delete(self.active, slots), None

    @property
    def pooled(self) -> tuple[Ints, Rows]:
        """The numbers of the rows in the cut pool, and the rows."""
        if self._pooled is None:
            numbers = np.flatnonzero(self._slots() < 0)
            self._pooled = numbers, self.rows(numbers)
        return self._pooled

    def restore(self, rows: Ints) -> None:
        rows = rows[self._slots()[rows] < 0]
        self.active = np.concatenate([self.active, rows])
        if lp := self._held():
            lp.add_rows(self.rows(rows))
        # The cached list may go on holding these rows: an optimal point does not violate them.
        if len(self.active) == self.row_count:
            self._pooled = None

    def get_basis(self) -> Basis | None:
        lp = self._held()
        if lp is None or (basis := lp.get_basis()) is None:
            return None
        rows = np.full(self.row_count, BASIC, np.int8)
        rows[self.active] = basis.rows
        return basis._replace(rows=rows)

    def set_basis(self, basis: Basis) -> None:
        """Rows beyond those of `basis` are basic, and such columns are not. A poor basis is repaired."""
        if len(basis.rows) > self.row_count or len(basis.columns) > self.column_count:
            raise ModelError("the basis has more rows or columns than the problem")
        rows = np.pad(basis.rows, (0, self.row_count - len(basis.rows)), constant_values=BASIC)
        columns = np.pad(basis.columns, (0, self.column_count - len(basis.columns)), constant_values=NONBASIC)
        self.restore(np.flatnonzero(rows != BASIC))
        if not self._is_trivial():
            self._loaded().set_basis(Basis(columns, rows[self.active]))

    def forget_basis(self) -> None:
        """The next solve starts cold, with presolve, which is quicker after a large change."""
        self._lp = None

    def start_from(self, point: Floats | None) -> None:
        """Takes the basis that a point suggests, if it is complete and there is anything to pivot on."""
        if point is None or not self.matrix.nnz or not every(np.isfinite(point)):
            return
        rows = states_at(self.matrix @ point, self.row_lower, self.row_upper)
        self.set_basis(Basis(states_at(point, self.lower, self.upper), rows))

    def inherit(self, last: LoadedModel) -> bool:
        """Before any solve, takes over the LP of a problem of the same shape, and so starts from its basis.

        `last` loses it, with the rows and columns that it added. Says whether there was a basis to take.
        """
        lp, last._lp = last._held(), None
        old, new = last.problem, self.problem
        height, width = new.matrix.shape
        if lp is None or old.matrix.shape != (height, width) or not same(last.active[:height], self.active):
            return False
        if last._takes_as_it_is(new, self.options, lp):
            lp.truncate(height, width)
            cost = self.sense * self.cost
            if len(at := (cost != last.sense * last.cost[:width]).nonzero()[0]):
                lp.set_costs(cost, at)
            if len(at := _differing(self.lower, self.upper, last.lower, last.upper)):
                lp.set_bounds(at, self.lower[at], self.upper[at])
            if len(at := _differing(self.row_lower, self.row_upper, last.row_lower, last.row_upper)):
                lp.set_row_bounds(at, self.row_lower[at], self.row_upper[at])
            self._lp, self._always_check = lp, last._always_check
        elif not self._is_trivial() and (basis := lp.get_basis()):
            self.set_basis(Basis(basis.columns[:width], basis.rows[:height]))
        return self._lp is not None

    def _takes_as_it_is(self, problem: Problem, options: Options, lp: HighsLP) -> bool:
        """Whether loading this problem would give HiGHS the same matrix, in the same plain setup."""
        settings = [(given.threads, given.solver_options) for given in (options, self.options)]
        if lp.setup != _PLAIN or settings[0] != settings[1] or not self.problem.matrix.equals(problem.matrix):
            return False
        return scale.is_well_scaled(problem) and not scale.count_tiny_rhs(problem)

    def _slots(self) -> Ints:
        """Where HiGHS holds each row, or -1."""
        slots = np.full(self.row_count, -1)
        slots[self.active] = np.arange(len(self.active))
        return slots

    def _held(self) -> HighsLP | None:
        """The LP in HiGHS, or `None` if it is not loaded or was abandoned in a run that did not stop."""
        if self._lp and self._lp.abandoned:
            self._lp = None
        return self._lp

    def _taking(self, lower: Floats, upper: Floats) -> HighsLP | None:
        """Like `_held`, but first unloads the LP if these new bounds are so large that it needs scaling."""
        if max(greatest(lower), -least(upper, 0.0)) > LARGE_VALUE:
            self._lp = None
        return self._held()

    def _loaded(self) -> HighsLP:
        lp = self._held()
        if lp is None:
            problem = self._relaxation()
            well_scaled = scale.is_well_scaled(problem)
            self._always_check = not well_scaled or (self._is_cheap_to_check() and problem)
            style = "none" if well_scaled else scale.best_style(scale.without_huge_bounds(problem))
            setup = Setup(style)
            if scale.needs_scaling_up(problem):
                # Presolve takes each tiny right-hand side for 0, and then finds that their sum is missing.
                setup = Setup("scaled up", presolve=scale.count_tiny_rhs(problem) == 1)
            lp = self._lp = HighsLP(problem, self.options, setup._replace(interior=self.interior))
        lp.options = self.options
        return lp

    def _is_cheap_to_check(self) -> bool:
        return self.column_count * self.row_count <= _CHEAP_CELLS

    def _relaxation(self) -> Problem:
        """The active rows, as a continuous minimisation."""
        problem = self.snapshot().replace(
            integer=np.zeros(self.column_count, bool), objective=Objective(self.sense * self.cost)
        )
        if same(self.active, np.arange(self.row_count)):
            return problem
        matrix, lower, upper = self.rows(self.active)
        return problem.replace(matrix=matrix, row_lower=lower, row_upper=upper)

    def _is_trivial(self) -> bool:
        """Whether HiGHS would mishandle the LP: it has no columns, or a bound that nothing meets."""
        if self._held():
            return False
        sides = np.concatenate([self.lower, -self.upper, self.row_lower, -self.row_upper])
        return not self.column_count or greatest(sides) == np.inf


def _differing(lower: Floats, upper: Floats, old_lower: Floats, old_upper: Floats) -> Ints:
    """Where either bound differs from the old ones, of which there may be more."""
    differs: Bools = (lower != old_lower[: len(lower)]) | (upper != old_upper[: len(upper)])
    return differs.nonzero()[0]


def _numbers(where: Where, count: int) -> Ints:
    if where is None or isinstance(where, slice):
        return np.arange(*(where or slice(None)).indices(count))
    numbers = np.atleast_1d(where)
    if numbers.dtype == bool:
        numbers = np.flatnonzero(numbers)
    if len(numbers) and (least(numbers, 0) < 0 or greatest(numbers) >= count):
        raise ModelError(f"row and column numbers run from 0, and there are {count:,}")
    return numbers.astype(np.int64, copy=False)
