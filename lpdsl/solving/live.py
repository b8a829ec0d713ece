"""`LiveSolver`: an LP that stays in HiGHS while its data changes, so that each solve starts from the last."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from lpdsl.core.arrays import Floats, Ints
from lpdsl.core.errors import ModelError
from lpdsl.core.oracles import Columns, Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution, Status
from lpdsl.core.sparse import Matrix
from lpdsl.solving import scale
from lpdsl.solving.load import keeping
from lpdsl.solving.model import LiveModel, numbers_for
from lpdsl.solving.runner import LIMITS, Ending, why_stopped
from lpdsl.solving.simplex import Basis, Setup, Simplex
from lpdsl.solving.tolerances import FEASIBILITY, allowed_gap, dual_bound
from lpdsl.solving.verify import Grown, check_point

__all__ = ["Basis", "LiveSolver"]

#: Row or column numbers: an array, one number, a slice, or `None` for all.
Where: TypeAlias = Ints | Sequence[int] | int | slice | None

_STATUSES: dict[Ending, Status] = {
    Ending.kOptimal: "optimal",
    Ending.kInfeasible: "infeasible",
    Ending.kObjectiveBound: "infeasible",
    Ending.kUnbounded: "unbounded",
}


class LiveSolver(LiveModel):
    """The LP relaxation of a problem. It ignores integrality, separators and pricers: see `Loop` for those.

    Rows and columns keep their numbers for good. All values are in the model's own units and sense.

    >>> live = LiveSolver(Problem.from_arrays([1, 2], [[1, 1]], row_lower=1, lower=0))
    >>> live.solve(), live.objective
    ('optimal', 1.0)
    >>> live.set_costs(3, columns=0)
    >>> live.solve(), live.objective
    ('optimal', 2.0)
    """

    def __init__(self, problem: Problem, options: Options | None = None) -> None:
        super().__init__(problem)
        #: May be replaced between solves, to give each its own time limit.
        self.options = options or Options()
        #: The last solve's results. They mean something only if it was "optimal" ("feasible": no duals).
        self.status: Status = "unknown"
        self.objective = math.nan
        self.values: Floats = np.zeros(0)
        self.duals: Floats = np.zeros(0)
        #: Over all solves.
        self.iterations = 0
        #: The rows that are not set aside, in the order in which HiGHS holds them.
        self.active: Ints = np.arange(self.row_count)
        self._simplex: Simplex | None = None
        self._ordinary = True
        self._limited = False
        self._aside: tuple[Ints, Rows] | None = None

    def set_costs(self, costs: Any, columns: Where = None) -> None:
        where = _numbers(columns, self.column_count)
        self.cost[where] = numbers_for(costs, len(where), "cost", finite=True)
        if simplex := self._held():
            simplex.set_costs(self.sense * self.cost, where)

    def set_objective(self, objective: Objective) -> None:
        """A new linear objective. Columns beyond its costs cost nothing."""
        self.offset, self.maximize = objective.offset, objective.maximize
        self.set_costs(np.pad(objective.cost, (0, self.column_count - len(objective.cost))))

    def set_bounds(self, lower: Any, upper: Any, columns: Where = None) -> None:
        where = _numbers(columns, self.column_count)
        lower, upper = numbers_for(lower, len(where), "bound"), numbers_for(upper, len(where), "bound")
        self.lower[where], self.upper[where] = lower, upper
        if simplex := self._held(lower, upper):
            simplex.set_bounds(where, lower, upper)

    def set_row_limits(self, lower: Any, upper: Any, rows: Where = None) -> None:
        where = _numbers(rows, self.row_count)
        lower, upper = numbers_for(lower, len(where), "limit"), numbers_for(upper, len(where), "limit")
        self.row_lower[where], self.row_upper[where] = lower, upper
        self._aside = None
        if simplex := self._held(lower, upper):
            slots = self._slots()[where]
            simplex.set_limits(slots[slots >= 0], lower[slots >= 0], upper[slots >= 0])

    def set_coefficients(self, values: Any, rows: Where, columns: Where) -> None:
        """Puts `values[k]` in row `rows[k]` and column `columns[k]`. A 0 removes the entry."""
        at, of = np.broadcast_arrays(_numbers(rows, self.row_count), _numbers(columns, self.column_count))
        values = numbers_for(values, len(at), "coefficient", finite=True)
        self._overwrite(at, of, values)
        self._aside = None
        if simplex := self._held():
            sizes = np.abs(values[values != 0])
            if len(values) > 200 or not ((sizes >= scale.SMALL) & (sizes <= scale.LARGE)).all():
                # HiGHS changes one coefficient at a time, so loading afresh is faster.
                basis, self._simplex = simplex.get_basis(), None
                if basis and not self._is_trivial():
                    self._loaded().set_basis(basis)
            else:
                slots = self._slots()[at]
                simplex.set_coefficients(slots[slots >= 0], of[slots >= 0], values[slots >= 0])

    def add_rows(self, rows: Rows) -> Ints:
        """Gives the numbers of the new rows."""
        first = self.row_count
        rows = self._append_rows(rows)
        numbers = np.arange(first, self.row_count)
        self.active = np.concatenate([self.active, numbers])
        if simplex := self._held(rows.lower, rows.upper):
            self._ordinary = self._ordinary and scale.has_ordinary_entries(
                rows.matrix, self.lower, self.upper
            )
            simplex.add_rows(rows)
        return numbers

    def add_columns(self, columns: Columns) -> Ints:
        """Gives the numbers of the new columns."""
        first = self.column_count
        columns = self._append_columns(columns)
        self._aside = None
        if simplex := self._held(columns.lower, columns.upper):
            matrix, endless = columns.matrix, np.full(self.row_count, np.inf)
            self._ordinary = self._ordinary and scale.has_ordinary_entries(matrix, -endless, endless)
            if len(self.active) < self.row_count:
                matrix = matrix.renumbered(self._slots(), len(self.active))
                matrix = keeping(matrix, np.flatnonzero(matrix.columns >= 0))
            simplex.add_columns(columns._replace(matrix=matrix, cost=self.sense * columns.cost))
            simplex.set_costs(self.sense * self.cost, np.zeros(0, np.int32))
        return np.arange(first, self.column_count)

    def set_aside(self, rows: Ints) -> None:
        """Takes out of the LP those of these rows that are basic, until `restore` brings them back."""
        simplex = self._held()
        if simplex is None or (states := simplex.row_states()) is None:
            return
        slots = np.flatnonzero(np.isin(self.active, rows) & (states == 1))
        simplex.delete_rows(slots)
        self.active, self._aside = np.delete(self.active, slots), None

    @property
    def aside(self) -> tuple[Ints, Rows]:
        """The rows that are set aside, and their numbers."""
        if self._aside is None:
            numbers = np.flatnonzero(self._slots() < 0)
            self._aside = numbers, self.rows(numbers)
        return self._aside

    def restore(self, rows: Ints) -> None:
        rows = rows[self._slots()[rows] < 0]
        self.active = np.concatenate([self.active, rows])
        if simplex := self._held():
            simplex.add_rows(self.rows(rows))
        # The cached list may go on holding these rows: an optimal point does not violate them.
        if len(self.active) == self.row_count:
            self._aside = None

    def get_basis(self) -> Basis | None:
        simplex = self._held()
        if simplex is None or (basis := simplex.get_basis()) is None:
            return None
        rows = np.ones(self.row_count, np.int8)
        rows[self.active] = basis.rows
        return basis._replace(rows=rows)

    def set_basis(self, basis: Basis) -> None:
        """Rows beyond those of `basis` are basic, and columns beyond them are not. A poor basis is mended."""
        if len(basis.rows) > self.row_count or len(basis.columns) > self.column_count:
            raise ModelError("the basis has more rows or columns than the problem")
        rows = np.pad(basis.rows, (0, self.row_count - len(basis.rows)), constant_values=1)
        columns = np.pad(basis.columns, (0, self.column_count - len(basis.columns)), constant_values=4)
        self.restore(np.flatnonzero(rows != 1))
        if not self._is_trivial():
            self._loaded().set_basis(Basis(columns, rows[self.active]))

    def solve(self, *, cutoff: float | None = None, check: bool = True) -> Status:
        """Solves from the last basis, within the options' limits.

        With `check`, "optimal" has passed the verifier's tests; where HiGHS's answer fails them, other
        scalings and tolerances are tried. A search that checks its own answers can do without.
        With a `cutoff`, it may say "infeasible" on finding that the objective cannot beat that value.
        """
        self._limited = False
        if self._is_trivial():
            return self._decide()
        self._loaded()
        if not self._ordinary:
            self.status = self._insist(self._attempt(math.inf))
            return self.status
        self.status = self._attempt(math.inf if cutoff is None else self.sense * (cutoff - self.offset))
        if check or self.status in ("unknown", "unbounded"):
            self.status = self._insist(self.status)
        return self.status

    @property
    def reduced_costs(self) -> Floats:
        """Each cost less the duals' price of its column."""
        return self.cost - self.matrix.weighted(np.pad(self.duals, (0, self.row_count - len(self.duals))))

    def solution(self) -> Solution:
        """The last solve's result. Refuses a model whose numbers are too far apart to be sure of it."""
        status = self.status
        notes: tuple[str, ...] = ()
        if status in ("feasible", "unknown"):
            reason = (
                why_stopped(self.options) if self._limited else "HiGHS could not reach the accuracy needed."
            )
            notes = (reason,)
        if status in ("optimal", "feasible"):
            result = self.answer(status, self.values, notes=notes)
            if status == "optimal":
                reduced = self.reduced_costs
                # A variable strictly between its bounds is basic, so anything but 0 is rounding.
                reduced[(self.values > self.lower) & (self.values < self.upper)] = 0
                result.bound, result.duals, result.reduced_costs = (
                    self.objective,
                    self.duals + 0.0,
                    reduced + 0.0,
                )
            return result
        if not self._limited and not self._ordinary and self._simplex:
            problem = self._relaxation()
            if status == "unknown":
                scale.refuse_extreme(problem)
            scale.refuse_losses(problem, self._simplex.scaling)
        return self.answer(status, None, notes=notes)

    def answer(
        self, status: Status, values: Floats | None, bound: float | None = None, notes: tuple[str, ...] = ()
    ) -> Solution:
        """A solution that carries what the verifier needs to know of added rows and columns."""
        if values is not None:
            values = np.pad(values, (0, self.column_count - len(values)))
        priced = None if values is None else self.added_columns()
        return Grown(
            status,
            values,
            bound,
            iterations=self.iterations,
            notes=notes,
            priced=priced,
            row_count=self.row_count,
        )

    def probe(self, columns: Ints, iterations: int, cutoff: float | None = None) -> Floats:
        """Strong branching: for each column, estimates of the objective with it rounded down and rounded up.

        An infinite estimate is a proof that the side is infeasible or cannot beat `cutoff`.
        """
        simplex = self._loaded()
        basis = simplex.highs.getBasis()
        limit = math.inf if cutoff is None else self.sense * (cutoff - self.offset)
        estimates = np.full((len(columns), 2), self.objective)
        for place, column in enumerate(columns.tolist()):
            down, where = math.floor(self.values[column]), columns[place : place + 1]
            for side, bounds in enumerate(((self.lower[column], down), (down + 1, self.upper[column]))):
                before = simplex.iterations
                ending = simplex.probe(column, *bounds, iterations, limit)
                self.iterations += simplex.iterations - before
                if simplex.lost:
                    return estimates
                if _STATUSES.get(ending) == "infeasible" and self._ordinary:
                    estimates[place, side] = self.sense * math.inf
                elif ending in (Ending.kOptimal, Ending.kIterationLimit):
                    estimates[place, side] = self.offset + self.sense * simplex.objective
                simplex.set_bounds(where, self.lower[where], self.upper[where])
                if basis.valid:
                    simplex.highs.setBasis(basis)
        return estimates

    def ray(self) -> Floats | None:
        """A direction in which the objective improves without end as far as the rows go, if there is one."""
        if self._is_trivial():
            return None
        simplex = self._loaded()
        columns, slots, units = (
            np.arange(self.column_count),
            np.arange(len(self.active)),
            simplex.scaling.columns,
        )
        row_lower, row_upper = self.row_lower[self.active], self.row_upper[self.active]
        simplex.set_bounds(columns, -units * np.isinf(self.lower), units * np.isinf(self.upper))
        simplex.set_limits(slots, *(np.where(np.isinf(side), side, 0) for side in (row_lower, row_upper)))
        found = self._run(math.inf) == Ending.kOptimal and simplex.objective * simplex.factor < -1e-9
        direction = simplex.read()[0] if found else None
        if not simplex.lost:
            simplex.set_bounds(columns, self.lower, self.upper)
            simplex.set_limits(slots, row_lower, row_upper)
        return direction

    def infeasibility_prices(self) -> Floats | None:
        """The duals of missing the rows by as little as possible. A column `a` helps if `prices @ a > 0`.

        They are all 0 where no column can help, and `None` if a limit was reached.
        """
        prices = np.zeros(self.row_count)
        problem = self._relaxation()
        if (problem.lower > problem.upper).any() or (problem.row_lower > problem.row_upper).any():
            return prices
        elastic = LiveSolver(problem.replace(objective=Objective(np.zeros(self.column_count))), self.options)
        for sign, limits in ((1.0, problem.row_lower), (-1.0, problem.row_upper)):
            rows = np.flatnonzero(np.isfinite(limits))
            ones = np.ones(len(rows))
            matrix = Matrix(np.arange(len(rows) + 1), rows, sign * ones, problem.row_count)
            elastic.add_columns(Columns(matrix, ones, 0 * ones, np.inf * ones))
        status = elastic.solve()
        self.iterations += elastic.iterations
        if status != "optimal":
            return None
        prices[self.active] = elastic.duals
        return prices

    def _slots(self) -> Ints:
        """Where HiGHS holds each row, or -1."""
        slots = np.full(self.row_count, -1)
        slots[self.active] = np.arange(len(self.active))
        return slots

    def _held(self, lower: Floats | None = None, upper: Floats | None = None) -> Simplex | None:
        """The loaded LP, unless it is gone or cannot take these limits."""
        if self._simplex and self._simplex.lost:
            self._simplex = None
        if (
            lower is not None
            and upper is not None
            and max(lower.max(initial=0), -upper.min(initial=0)) > 1e10
        ):
            self._simplex = None
        return self._simplex

    def _loaded(self) -> Simplex:
        simplex = self._held()
        if simplex is None:
            problem = self._relaxation()
            self._ordinary = scale.is_ordinary(problem)
            style = "none" if self._ordinary else scale.best_style(scale.nearby(problem))
            simplex = self._simplex = Simplex(problem, self.options, Setup(style))
        simplex.options = self.options
        return simplex

    def _relaxation(self) -> Problem:
        """The active rows, as a continuous minimisation."""
        problem = self.snapshot().replace(
            integer=np.zeros(self.column_count, bool), objective=Objective(self.sense * self.cost)
        )
        if np.array_equal(self.active, np.arange(self.row_count)):
            return problem
        matrix, lower, upper = self.rows(self.active)
        return problem.replace(matrix=matrix, row_lower=lower, row_upper=upper)

    def _is_trivial(self) -> bool:
        """Whether HiGHS would mishandle the LP: it has no columns, or a limit that nothing meets."""
        if self._held():
            return False
        sides = (self.lower, -self.upper, self.row_lower, -self.row_upper)
        return not self.column_count or any(side.max(initial=0) == np.inf for side in sides)

    def _decide(self) -> Status:
        self.values, self.duals, self.objective = np.zeros(0), np.zeros(self.row_count), self.offset
        feasible = not self.column_count and not check_point(self.snapshot(), self.values).fault
        self.status = "optimal" if feasible else "infeasible"
        return self.status

    def _run(self, cutoff: float) -> Ending:
        simplex = self._loaded()
        before = simplex.iterations
        ending = Ending.kInterrupt if self.options.should_stop() else simplex.run(cutoff)
        self.iterations += simplex.iterations - before
        self._limited = ending in LIMITS
        return ending

    def _attempt(self, cutoff: float) -> Status:
        simplex = self._loaded()
        if self.options.should_stop():
            self._limited = True
            return "unknown"
        ending = self._run(cutoff)
        status = _STATUSES.get(ending, "unknown")
        if ending == Ending.kUnboundedOrInfeasible:
            simplex.set_costs(np.zeros(self.column_count))
            ending = self._run(math.inf)
            if not simplex.lost:
                simplex.set_costs(self.sense * self.cost)
            return "unbounded" if ending == Ending.kOptimal else _STATUSES.get(ending, "unknown")
        if status == "unknown" and simplex.is_feasible:
            status = "feasible"
        if status in ("optimal", "feasible"):
            self.values, duals = simplex.read()
            self.duals = np.zeros(self.row_count)
            self.duals[self.active] = self.sense * duals
            self.objective = self.offset + float(self.cost @ self.values)
        return status

    def _insist(self, status: Status) -> Status:
        """Tries one setup after another until an answer can be believed."""
        if status == "infeasible" and self._ordinary:
            return status
        problem = self._relaxation()
        setups = self._setups(problem)
        verdicts: list[tuple[Status, Simplex]] = []
        fallback: Floats | None = None
        while True:
            simplex = self._simplex
            assert simplex is not None
            if status in ("optimal", "feasible"):
                point, _, fault = check_point(problem, self.values)
                if not fault:
                    bound = dual_bound(problem, point, self.sense * self.duals[self.active])
                    allowed = allowed_gap(problem.objective, point, min(self.options.gap, FEASIBILITY))
                    if bound is not None and problem.objective.at(point) - bound <= allowed:
                        return self._settle("optimal", point)
                    fallback = point
            elif self._is_credible(status, problem, simplex) and (status == "unbounded" or fallback is None):
                verdicts.append((status, simplex))
                # These verdicts carry no proof, so on unusual numbers two setups must agree.
                agreeing = [verdict for verdict in verdicts if verdict[0] == status]
                if self._ordinary or len(agreeing) > 1:
                    verdicts = agreeing
                    break
            if self._limited or (setup := next(setups, None)) is None:
                break
            basis = (
                simplex.get_basis() if status == "optimal" and setup.style == simplex.setup.style else None
            )
            self._simplex = Simplex(problem, self.options, setup)
            if basis:
                self._simplex.set_basis(basis)
            status = self._attempt(math.inf)
        if verdicts and not self._limited and (fallback is None or verdicts[0][0] == "unbounded"):
            status, self._simplex = verdicts[0]
            return status
        return "unknown" if fallback is None else self._settle("feasible", fallback)

    def _is_credible(self, status: Status, problem: Problem, simplex: Simplex) -> bool:
        if status == "unbounded":
            return simplex.setup.far or not scale.has_far(problem)
        return status == "infeasible" and scale.lost_entry(problem, simplex.scaling) is None

    def _setups(self, problem: Problem) -> Iterator[Setup]:
        first = self._loaded().setup
        if not first.strict:
            yield first._replace(strict=True)
        if scale.has_far(problem):
            yield Setup(first.style, far=True)
        styles: tuple[scale.Style, ...] = ("balanced", "equilibrated", "none")
        for strict in (True, False):
            yield from (Setup(style, strict, presolve=False) for style in styles)
            if scale.has_far(problem):
                yield from (Setup(style, strict, far=True) for style in styles)
        yield from (Setup(style, interior=True) for style in styles)

    def _settle(self, status: Status, point: Floats) -> Status:
        self.values, self.objective = point, self.offset + float(self.cost @ point)
        return status


def _numbers(where: Where, count: int) -> Ints:
    if where is None or isinstance(where, slice):
        return np.arange(*(where or slice(None)).indices(count))
    numbers = np.atleast_1d(where)
    if numbers.dtype == bool:
        numbers = np.flatnonzero(numbers)
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
        raise ModelError(f"row and column numbers run from 0, and there are {count:,}")
    return numbers.astype(np.int64, copy=False)
