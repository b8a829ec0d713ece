"""One LP in HiGHS under one scaling. Everything goes in and comes out in the model's own units."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import highspy
import numpy as np

from lpdsl.core.arrays import Array, Floats, Ints
from lpdsl.core.errors import ModelError
from lpdsl.core.oracles import Columns, Rows
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Progress
from lpdsl.solving import scale
from lpdsl.solving.infeasibility import with_room
from lpdsl.solving.load import admit_small, pass_model
from lpdsl.solving.runner import Ending, Watch, configured, run_briefly, run_watched
from lpdsl.solving.tolerances import row_maxima

#: A first solve with more entries than this goes to its own thread at once.
_BRIEF_ENTRIES = 20_000
_NO_ITERATION_LIMIT = 2**31 - 1
_STATES = np.array([highspy.HighsBasisStatus(code) for code in range(5)], object)


class Basis(NamedTuple):
    """The state of each column and row: 0 at its lower limit, 1 basic, 2 at its upper, 3 free at zero."""

    columns: Array
    rows: Array


class Setup(NamedTuple):
    """One way to put an LP to HiGHS."""

    style: scale.Style = "none"
    #: The tightest tolerances, and costs lifted as far as they will go.
    strict: bool = False
    presolve: bool = True
    #: Whether to keep limits beyond `scale.FAR`.
    far: bool = False
    interior: bool = False
    #: Whether to magnify the limits after scaling, which shrinks the tolerance on rows beside them.
    sharp: bool = False
    #: Whether to give each row a little more room than its limits do.
    roomy: bool = False


class Simplex:
    """Minimises the costs that it is given."""

    def __init__(self, problem: Problem, options: Options, setup: Setup) -> None:
        self.options, self.setup = options, setup
        settings: dict[str, object] = {} if setup.presolve else {"presolve": "off"}
        if setup.strict:
            settings |= {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
        if setup.interior:
            # On extreme numbers the method can circle for ever; it otherwise needs under a hundred steps.
            settings |= {"solver": "ipm", "ipm_iteration_limit": 1000}
        self.highs = configured(options, **settings)
        self.scaling = scale.scaling_for(problem if setup.far else scale.nearby(problem), setup.style)
        problem = problem if setup.far else scale.nearby(problem, self.scaling)
        if setup.roomy:
            row_lower, row_upper = with_room(problem.row_lower, problem.row_upper)
            problem = problem.replace(row_lower=row_lower, row_upper=row_upper)
        if setup.sharp:
            self.scaling = scale.magnified(problem, self.scaling)
        self.factor = self._factor(problem.objective.cost)
        self._loaded(pass_model(self.highs, scale.scaled(problem, self.scaling, self.factor)))
        #: True once a run has been left behind on its thread; nothing here may be used then.
        self.lost = False
        self.iterations = 0
        self._runs = 0
        self._cutoff = math.inf

    def _factor(self, cost: Floats) -> float:
        cost = cost * self.scaling.columns
        return scale.cost_factor(cost, 1, 1e9) if self.setup.strict else scale.cost_factor(cost)

    def _loaded(self, status: highspy.HighsStatus | bool) -> None:
        if status is False or status == highspy.HighsStatus.kError:
            raise ModelError(
                "HiGHS refused the data", None, "a number may be nan, or a row may name a column twice"
            )

    def _limits(self, lower: Floats, upper: Floats, factors: Floats) -> tuple[Floats, Floats]:
        if not self.setup.far:
            lower, upper = scale.without_far(lower, upper, factors)
        return lower * factors, upper * factors

    def _row_limits(self, lower: Floats, upper: Floats, factors: Floats) -> tuple[Floats, Floats]:
        return self._limits(*(with_room(lower, upper) if self.setup.roomy else (lower, upper)), factors)

    def set_costs(self, cost: Floats, changed: Ints | None = None) -> None:
        """Takes all the costs, of which only those `changed` differ from before."""
        factor = self._factor(cost)
        if changed is None or not 1 / 16 <= factor / self.factor <= 16:
            changed, self.factor = np.arange(len(cost)), factor
        costs = cost[changed] * self.scaling.columns[changed] * self.factor
        self._loaded(self.highs.changeColsCost(len(changed), changed, costs))

    def set_bounds(self, columns: Ints, lower: Floats, upper: Floats) -> None:
        bounds = self._limits(lower, upper, 1 / self.scaling.columns[columns])
        self._loaded(self.highs.changeColsBounds(len(columns), columns, *bounds))

    def set_limits(self, rows: Ints, lower: Floats, upper: Floats) -> None:
        change = self.highs.changeRowsBounds  # type: ignore[attr-defined]
        self._loaded(change(len(rows), rows, *self._row_limits(lower, upper, self.scaling.rows[rows])))

    def set_coefficients(self, rows: Ints, columns: Ints, values: Floats) -> None:
        values = values * self.scaling.rows[rows] * self.scaling.columns[columns]
        for row, column, value in zip(rows.tolist(), columns.tolist(), values.tolist(), strict=True):
            self._loaded(self.highs.changeCoeff(row, column, value))

    def add_rows(self, rows: Rows) -> None:
        matrix = rows.matrix
        values = matrix.values * self.scaling.columns[matrix.columns]
        factors = _into_range(row_maxima(matrix, np.abs(values)))
        values *= factors[matrix.rows]
        admit_small(self.highs, values)
        lower, upper = self._row_limits(rows.lower, rows.upper, factors)
        arrays = matrix.entries, matrix.starts, matrix.columns, values
        self._loaded(self.highs.addRows(matrix.height, lower, upper, *arrays))
        self.scaling = self.scaling._replace(rows=np.append(self.scaling.rows, factors))

    def add_columns(self, columns: Columns) -> None:
        matrix = columns.matrix
        values = matrix.values * self.scaling.rows[matrix.columns]
        units = np.ones(matrix.height)
        if self.setup.style == "magnified" or (self.setup.sharp and self.setup.style == "none"):
            units *= self.scaling.columns[0]
        elif self.setup.style != "none":
            units = _into_range(row_maxima(matrix, np.abs(values)))
        lower, upper = self._limits(columns.lower, columns.upper, 1 / units)
        values *= units[matrix.rows]
        admit_small(self.highs, values)
        arrays = matrix.entries, matrix.starts, matrix.columns, values
        costs = columns.cost * units * self.factor
        self._loaded(self.highs.addCols(matrix.height, costs, lower, upper, *arrays))
        self.scaling = self.scaling._replace(columns=np.append(self.scaling.columns, units))

    def delete_rows(self, rows: Ints) -> None:
        self._loaded(self.highs.deleteRows(len(rows), rows))
        self.scaling = self.scaling._replace(rows=np.delete(self.scaling.rows, rows))

    def truncate(self, height: int, width: int) -> None:
        """Deletes the later rows and columns. HiGHS mends what is left of the basis."""
        rows, columns = self.scaling
        if len(rows) > height:
            self.delete_rows(np.arange(height, len(rows)))
        if len(columns) > width:
            self._loaded(self.highs.deleteCols(len(columns) - width, np.arange(width, len(columns))))
            self.scaling = self.scaling._replace(columns=columns[:width])

    def run(self, cutoff: float = math.inf) -> Ending:
        """May end early, with `kObjectiveBound`, once the objective is sure to exceed `cutoff`."""
        highs = self.highs
        if (bound := cutoff * self.factor) != self._cutoff:
            self._cutoff = bound
            highs.setOptionValue("objective_bound", bound)
        if self._runs == 1:
            # On a warm basis, HiGHS should choose primal or dual simplex by what has changed.
            self._default("simplex_strategy", 0)
            self._default("solver", "simplex")
        ending = None
        if self._runs or highs.getNumNz() < _BRIEF_ENTRIES:
            ending = run_briefly(highs, self.options)
            self._count()
        self._runs += 1
        if ending is None:
            ending = run_watched(
                highs, self.options, Watch(), lambda: self.options.report(Progress()), self._lose
            )
            if ending is None:
                return Ending.kInterrupt
            self._count()
        return ending

    def _lose(self) -> None:
        self.lost = True

    def _default(self, name: str, value: int | str) -> None:
        if name not in self.options.solver_options:
            self.highs.setOptionValue(name, value)

    def _count(self) -> None:
        for name in ("simplex_iteration_count", "ipm_iteration_count", "pdlp_iteration_count"):
            status, count = self.highs.getInfoValue(name)
            # After a run that failed, the number is whatever was in memory.
            if status == highspy.HighsStatus.kOk:
                self.iterations += max(0, int(count))

    def probe(self, column: int, lower: float, upper: float, iterations: int, cutoff: float) -> Ending:
        """A few steps of dual simplex with one column's bounds changed, which the caller must put back."""
        unit = self.scaling.columns[column]
        self.highs.changeColBounds(column, lower / unit, upper / unit)
        self._default("simplex_iteration_limit", iterations)
        try:
            return self.run(cutoff)
        finally:
            self._default("simplex_iteration_limit", _NO_ITERATION_LIMIT)

    @property
    def objective(self) -> float:
        return self.highs.getObjectiveValue() / self.factor

    @property
    def is_feasible(self) -> bool:
        feasible = highspy.HighsStatus.kOk, int(highspy.SolutionStatus.kSolutionStatusFeasible)
        return not self.lost and self.highs.getInfoValue("primal_solution_status") == feasible

    def read(self) -> tuple[Floats, Floats]:
        """The values and the row duals."""
        solution = self.highs.getSolution()
        rows, columns = self.scaling
        values = np.fromiter(solution.col_value, np.float64, len(columns)) * columns
        if not solution.dual_valid:
            return values, np.zeros(len(rows))
        return values, np.fromiter(solution.row_dual, np.float64, len(rows)) * (rows / self.factor)

    def dual_ray(self) -> Floats | None:
        """The row weights by which the last run found the LP infeasible. Presolve leaves none."""
        # Asking for a ray that HiGHS does not have would start another solve, which nothing could stop.
        highs: Any = self.highs
        if self.lost or not highs.getDualRayExist()[1]:
            return None
        return np.asarray(highs.getDualRay()[2], np.float64) * self.scaling.rows

    def row_states(self) -> Array | None:
        basis = self.highs.getBasis()
        return np.fromiter(map(int, basis.row_status), np.int8) if basis.valid else None

    def get_basis(self) -> Basis | None:
        if (rows := self.row_states()) is None:
            return None
        return Basis(np.fromiter(map(int, self.highs.getBasis().col_status), np.int8), rows)

    def set_basis(self, basis: Basis) -> None:
        given = highspy.HighsBasis()
        given.col_status, given.row_status = _STATES[basis.columns].tolist(), _STATES[basis.rows].tolist()
        # HiGHS mends an alien basis that is singular, or has too few or too many basic members.
        given.alien = True
        self._loaded(self.highs.setBasis(given))
        self._runs = max(self._runs, 1)


def _into_range(sizes: Floats) -> Floats:
    """Powers of two that bring sizes below 1/2 up to 1, and those beyond 2^20 down to that."""
    if sizes.min(initial=1) >= 0.5 and sizes.max(initial=1) <= 2.0**20:
        return np.ones(len(sizes))
    return scale.power_of_two(np.clip(sizes, 1, 2.0**20)) / scale.power_of_two(sizes)
