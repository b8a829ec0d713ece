"""One convex QP, without integers or oracles: scaled, solved, and believed only with a proof."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpdsl.core.arrays import Floats
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.core.sparse import Matrix
from lpdsl.solving import scale
from lpdsl.solving.grow import with_rows
from lpdsl.solving.live import LiveSolver
from lpdsl.solving.origin import origin_for
from lpdsl.solving.quadratic.certificate import tangent_bound
from lpdsl.solving.quadratic.interior import Interior, Point, Program
from lpdsl.solving.quadratic.kkt import Operator, Stopped, among
from lpdsl.solving.runner import why_stopped
from lpdsl.solving.tolerances import FEASIBILITY, allowed_gap, broken_rows, row_maxima
from lpdsl.solving.verify import check_point, is_sound_guess


class _Units(NamedTuple):
    """The method sees `x / columns`, each row times `rows`, and the objective times `factor`."""

    columns: Floats
    rows: Floats
    factor: float


def solve_plain(problem: Problem, options: Options) -> Solution:
    """Integrality is ignored."""
    with np.errstate(all="ignore"):
        return _Solve(problem.replace(integer=np.zeros(problem.column_count, bool)), options).run()


def descent(problem: Problem, options: Options) -> Floats | None:
    """A direction that no limit stops, and in which the objective improves without curving."""
    hessian, flat = problem.objective.hessian, problem.replace(objective=linear_part(problem.objective))
    if hessian is not None:
        alone = hessian.counts == 1
        level = hessian.take(np.flatnonzero((hessian.counts > 1) & (problem.lower < problem.upper)))
        level = level.with_values(level.values / row_maxima(level, np.abs(level.values))[level.rows])
        alone[alone] = hessian.columns[hessian.starts[:-1][alone]] == np.flatnonzero(alone)
        flat = with_rows(flat, Rows(level, np.zeros(level.height), np.zeros(level.height)))
        flat = flat.replace(lower=np.where(alone, 0, flat.lower), upper=np.where(alone, 0, flat.upper))
    ray = LiveSolver(flat, options).ray()
    if ray is None or hessian is None:
        return ray
    # The LP's tolerance would take a slight curve for none.
    sizes = np.abs(ray) @ (hessian.with_values(np.abs(hessian.values)) @ np.abs(ray))
    return ray if abs(ray @ (hessian @ ray)) <= 1e-14 * sizes else None


def linear_part(objective: Objective) -> Objective:
    return objective._replace(hessian=None)


class _Solve:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options = problem, options
        objective = problem.objective
        assert objective.hessian is not None
        self.sense = -1.0 if objective.maximize else 1.0
        self.free = np.flatnonzero(problem.lower != problem.upper)
        self.base = np.where(problem.lower == problem.upper, problem.lower, origin_for(problem))
        matrix = problem.matrix.to_scipy()[:, self.free]
        matrix.eliminate_zeros()
        self.empty = np.diff(matrix.indptr) == 0
        limited = (problem.row_lower > -np.inf) | (problem.row_upper < np.inf)
        self.rows = np.flatnonzero(limited & ~self.empty)
        shift = (problem.matrix @ self.base)[self.rows]
        self.program = Program(
            self.sense * among(objective.hessian.to_scipy(), self.free),
            self.sense * (objective.cost + objective.hessian @ self.base)[self.free],
            matrix[self.rows],
            np.concatenate([(problem.lower - self.base)[self.free], problem.row_lower[self.rows] - shift]),
            np.concatenate([(problem.upper - self.base)[self.free], problem.row_upper[self.rows] - shift]),
        )
        self.best = Solution("unknown")
        self.iterations = 0

    def run(self) -> Solution:
        problem, (*_, lower, upper) = self.problem, self.program
        empty = np.flatnonzero(self.empty)
        constants = Rows(problem.matrix.take(empty), problem.row_lower[empty], problem.row_upper[empty])
        hopeless = ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).any()
        if hopeless or not np.isfinite(self.base).all() or len(broken_rows(constants, self.base)[0]):
            return Solution("infeasible")
        if not len(self.free):
            self._offer(Point(np.zeros(0), np.zeros(0), True), _Units(np.zeros(0), np.zeros(0), 1.0))
            return self.best
        for attempt, units in enumerate(() if self.options.should_stop() else _scalings(self.program)):
            if self._attempt(units) or self.options.should_stop():
                break
            if not attempt and self.best.status != "optimal" and (verdict := self._without_optimum()):
                return verdict
        if self.best.status != "optimal":
            stopped = self.options.should_stop()
            self.best.duals = None
            self.best.notes = (
                why_stopped(self.options) if stopped else "The solver could not reach the accuracy needed.",
            )
        self.best.iterations = self.iterations
        return self.best

    def _attempt(self, units: _Units) -> bool:
        """Says whether it found the optimum."""
        method = Interior(_scaled(self.program, units), self.options)
        try:
            for point in method.points():
                if self._offer(point, units) and point.exact:
                    break
            else:
                self._offer(method.last, units)
        # QDLDL raises RuntimeError at a pivot of exactly 0.
        except (Stopped, RuntimeError):
            self._offer(method.last, units)
        self.iterations += method.iterations
        return self.best.status == "optimal"

    def _offer(self, point: Point, units: _Units) -> bool:
        """Keeps a point if it is the best so far, and says whether it is proved optimal."""
        problem, best = self.problem, self.best
        values, duals = self.base.copy(), np.zeros(problem.row_count)
        values[self.free] += point.values * units.columns
        duals[self.rows] = self.sense * point.duals * units.rows / units.factor
        values, _, fault = check_point(problem, np.clip(values, problem.lower, problem.upper))
        if fault:
            return False
        value, bound = problem.objective.at(values), tangent_bound(problem, values, duals)
        allowed = allowed_gap(problem.objective, values, min(self.options.gap, FEASIBILITY))
        proved = bound is not None and self.sense * (value - bound) <= allowed
        better = best.objective is None or self.sense * (value - best.objective) < 0
        if proved or (better and best.status != "optimal" and is_sound_guess(problem, values)):
            self.best = Solution(
                "optimal" if proved else "feasible", values, bound, duals + 0.0, objective=value
            )
        return proved

    def _without_optimum(self) -> Solution | None:
        """The simplex method decides whether the problem is infeasible or unbounded."""
        problem = self.problem
        if self.best.values is None:
            live = LiveSolver(
                problem.replace(objective=Objective(np.zeros(problem.column_count))), self.options
            )
            if live.solve() == "infeasible":
                return Solution(live.solution().status, iterations=self.iterations)
            if live.status != "optimal":
                return None
            self.best = Solution("feasible", live.values, objective=problem.objective.at(live.values))
        if descent(problem, self.options) is None:
            return None
        return Solution("unbounded", iterations=self.iterations)


def _scaled(program: Program, units: _Units) -> Program:
    limits = np.concatenate([1 / units.columns, units.rows])
    return Program(
        _times(units.factor * units.columns, program.hessian, units.columns),
        units.factor * units.columns * program.cost,
        _times(units.rows, program.matrix, units.columns),
        program.lower * limits,
        program.upper * limits,
    )


def _times(rows: Floats, matrix: Operator, columns: Floats) -> Operator:
    values = matrix.data * np.repeat(rows, np.diff(matrix.indptr)) * columns[matrix.indices]
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def _scalings(program: Program) -> Iterator[_Units]:
    """Units to try in turn, all powers of two so that bounds come back exactly."""
    matrix, width = Matrix.of(program.matrix), len(program.cost)
    roots = np.sqrt(np.abs(program.hessian.diagonal()))
    # With the objective as two more rows, the units that suit an LP suit this problem too.
    guide = Problem.from_arrays(
        program.cost,
        Matrix.stack([matrix, Matrix.of(np.array([program.cost, roots]))], width),
        np.append(program.lower[width:], [-np.inf] * 2),
        np.append(program.upper[width:], [np.inf] * 2),
        program.lower[:width],
        program.upper[:width],
    )
    styles: list[scale.Style] = ["none", "balanced", "equilibrated"]
    by_column = matrix.transposed()
    if _spread(roots) > 1e3 or _spread(row_maxima(by_column, np.abs(by_column.values))) > 1e3:
        styles = ["balanced", "equilibrated", "none"]
    for stretch in (1.0, 2.0**12, 2.0**-12):
        for style in styles:
            columns = scale.scaling_for(scale.nearby(guide), style).columns
            yield _normalised(program, matrix, roots, columns, stretch)


def _spread(sizes: Floats) -> float:
    return float(sizes.max(initial=0) / sizes.min(initial=np.inf, where=sizes > 0))


def _typical(sizes: Floats) -> float:
    """The geometric mean of the sizes that are finite and not 0, or else 0."""
    sizes = np.abs(sizes[np.isfinite(sizes) & (sizes != 0)])
    return float(np.exp(np.log(sizes).mean())) if len(sizes) else 0.0


def _normalised(program: Program, matrix: Matrix, roots: Floats, columns: Floats, stretch: float) -> _Units:
    """Brings each row's largest coefficient, the likely size of the solution, and the objective to 1."""
    rows = 1 / scale.power_of_two(row_maxima(matrix, np.abs(matrix.values) * columns[matrix.columns]))
    limits = np.concatenate([1 / columns, rows])
    lower, upper = program.lower * limits, program.upper * limits
    forced = _typical(np.clip(0, lower, upper))
    drawn = _typical(program.cost / roots**2 / columns)
    allowed = _typical(np.concatenate([lower, upper]))
    size = forced or min(drawn or np.inf, allowed or np.inf)
    size = float(scale.power_of_two(np.array(size if size < np.inf else 1.0))) * stretch
    columns, rows = columns * size, rows / size
    slope = max(_typical(program.cost * columns), _typical((roots * columns) ** 2))
    return _Units(columns, rows, 1 / float(scale.power_of_two(np.array(slope))))
