"""One convex QP, without integers or oracles: scaled, solved, and believed only with a proof."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from lpdsl.core.arrays import Floats, some
from lpdsl.core.grow import rows_of, with_rows, without_objective
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Problem
from lpdsl.core.solution import INACCURATE, Options, Reduction, Solution, Status, Stopped, why_stopped
from lpdsl.core.sparse import Matrix, row_maxima
from lpdsl.numerics import scaling as scale
from lpdsl.numerics.convexity import diagonal_of
from lpdsl.numerics.duality import tangent_bound
from lpdsl.numerics.farkas import has_empty_range
from lpdsl.numerics.feasibility import tolerated_violations, violated_rows
from lpdsl.numerics.gap import allowed_gap, may_be_superoptimal, rests_on_rounding
from lpdsl.numerics.tolerances import COMPUTED, DISTANT, FEASIBILITY, ROUNDING, SHARP
from lpdsl.numerics.verify import check_point
from lpdsl.reformulate.fixed import without_fixed
from lpdsl.reformulate.shift import shifted
from lpdsl.reformulate.units import rescaled
from lpdsl.solvers import exact
from lpdsl.solvers.lp.live import LiveSolver
from lpdsl.solvers.qp.brief import stoppable_if_large
from lpdsl.solvers.qp.interior import InteriorPoint, Point, QuadraticProgram


def solve_plain(problem: Problem, options: Options) -> Solution:
    """Integrality is ignored."""
    problem = problem.replace(integer=np.zeros(problem.column_count, bool), start=None)

    def solve(own: Options) -> Solution:
        with np.errstate(all="ignore"):
            return _Solve(problem, own).run()

    try:
        return stoppable_if_large(problem, solve, options)
    except Stopped:
        return Solution("unknown", notes=(why_stopped(options),))


def unbounded_ray(problem: Problem, options: Options) -> Floats | None:
    """A direction that no bound stops, and along which the objective improves linearly."""
    hessian, flat = problem.objective.hessian, linear_part(problem)
    if hessian is not None:
        alone = hessian.counts == 1
        level = hessian.take(np.flatnonzero((hessian.counts > 1) & (problem.lower < problem.upper)))
        level = level.with_values(level.values / row_maxima(level, np.abs(level.values))[level.rows])
        alone[alone] = hessian.columns[hessian.indptr[:-1][alone]] == np.flatnonzero(alone)
        flat = with_rows(flat, Rows(level, np.zeros(level.n_rows), np.zeros(level.n_rows)))
        flat = flat.replace(lower=np.where(alone, 0, flat.lower), upper=np.where(alone, 0, flat.upper))
    ray = LiveSolver(flat, options).ray()
    if ray is None or hessian is None:
        return ray
    # The LP's tolerance would take a slight curve for none.
    sizes = np.abs(ray) @ (abs(hessian) @ np.abs(ray))
    return ray if abs(ray @ (hessian @ ray)) <= ROUNDING * sizes else None


def linear_part(problem: Problem) -> Problem:
    return problem.replace(objective=problem.objective._replace(hessian=None))


class _Solve:
    def __init__(self, problem: Problem, options: Options) -> None:
        self.problem, self.options = problem, options
        self.sense = problem.objective.sense
        self.best = Solution("unknown")
        self.iterations = 0
        # Where an exact solve is at hand, nothing less than a sharp proof need be accepted.
        self.accuracy = SHARP if exact.is_tiny(problem) else COMPUTED

    def run(self) -> Solution:
        problem, reduction = self.problem, shifted(self.problem).then(without_fixed)
        left = reduction.problem
        constants = rows_of(problem, np.flatnonzero(left.matrix.counts == 0))
        is_impossible = has_empty_range(problem) or scale.signed_bounds(problem).max(initial=0) == np.inf
        if is_impossible or len(violated_rows(constants, problem.lower.clip(-1e300, 1e300))[0]):
            return Solution("infeasible")
        if not left.column_count:
            self._offer(reduction.restore(Solution("feasible", np.zeros(0), duals=np.zeros(left.row_count))))
            return self.best
        for attempt, units in enumerate(() if self.options.should_stop() else _scalings(left)):
            if self._attempt(reduction.then(lambda _, units=units: units)) or self.options.should_stop():  # type: ignore[misc]
                break
            if not attempt and (verdict := self._without_optimum() or self._exactly(exact.is_tiny)):
                return verdict
            self.accuracy = COMPUTED
        if self._hides_its_costs() and (verdict := self._without_optimum()):
            return verdict
        if self.best.status != "optimal" and (verdict := self._exactly(exact.is_small)):
            return verdict
        # A miss that is worth nothing here may be what lets the point pass a lazy row.
        if self._is_inexact() and (verdict := self._exactly(exact.is_tiny)) and verdict.values is not None:
            return verdict
        if self.best.status != "optimal":
            self.best.duals = None
            self.best.notes = (why_stopped(self.options, INACCURATE),)
        self.best.iterations = self.iterations
        return self.best

    def _hides_its_costs(self) -> bool:
        """Far along a ray, the squares' terms are so large that the linear costs pass for their rounding."""
        objective, values = self.problem.objective, self.best.values
        if self.best.status != "optimal" or values is None or objective.hessian is None:
            return False
        costs, sizes = np.abs(objective.cost), np.abs(values)
        return some((costs > 0) & (sizes > DISTANT) & (abs(objective.hessian) @ sizes > DISTANT * costs))

    def _is_inexact(self) -> bool:
        problem, point, duals = self.problem, self.best.values, self.best.duals
        if point is None or not exact.is_tiny(problem):
            return False
        misses_a_row = len(tolerated_violations(rows_of(problem), point)[0]) > 0
        return misses_a_row or (duals is not None and rests_on_rounding(problem, point, duals))

    def _attempt(self, reduction: Reduction) -> bool:
        """Says whether it found the optimum."""
        scaled = reduction.problem
        bounded = (scaled.row_lower > -np.inf) | (scaled.row_upper < np.inf)
        rows, width = np.flatnonzero(bounded & (scaled.matrix.counts > 0)), scaled.column_count
        program = QuadraticProgram(
            (scaled.objective.hessian or Matrix.empty(width, width)).to_scipy(),
            scaled.objective.cost,
            scaled.matrix.take(rows).to_scipy(),
            np.concatenate([scaled.lower, scaled.row_lower[rows]]),
            np.concatenate([scaled.upper, scaled.row_upper[rows]]),
        )

        def offer(point: Point) -> bool:
            duals = np.zeros(scaled.row_count)
            duals[rows] = point.duals
            return self._offer(reduction.restore(Solution("feasible", point.values, duals=duals)))

        method = InteriorPoint(program, self.options)
        try:
            for point in method.points():
                if offer(point) and point.exact:
                    break
            else:
                offer(method.last)
        # QDLDL raises RuntimeError at a pivot of exactly 0.
        except (Stopped, RuntimeError):
            offer(method.last)
        self.iterations += method.iterations
        return self.best.status == "optimal"

    def _offer(self, found: Solution) -> bool:
        """Keeps a point if it is the best so far, and says whether it is proved optimal."""
        problem, best, duals = self.problem, self.best, found.duals
        assert found.values is not None and duals is not None
        values, _, violated = check_point(problem, np.clip(found.values, problem.lower, problem.upper))
        if violated:
            return False
        gap = min(self.options.gap, FEASIBILITY)
        value, bound = problem.objective.at(values), tangent_bound(problem, values, duals, self.accuracy)
        room = np.inf if bound is None else self.sense * (value - bound)
        proved = bound is not None and room <= allowed_gap(problem.objective, values, gap)
        if not found.refined and may_be_superoptimal(rows_of(problem), problem.objective, values, gap, duals):
            # Such a point could be far better than any that meets the rows, so it is the last resort.
            if best.values is None:
                self.best = Solution("feasible", values, bound, objective=self.sense * np.inf)
            return False
        better = best.objective is None or self.sense * (value - best.objective) < 0
        if proved or (better and best.status != "optimal"):
            status: Status = "optimal" if proved else "feasible"
            self.best = Solution(status, values, bound, duals + 0.0, objective=value, refined=True)
        return proved

    def _exactly(self, suits: Callable[[Problem], bool]) -> Solution | None:
        """For a problem that is known not to be unbounded, since rounding can put a curve in a flat ray."""
        if not suits(self.problem):
            return None
        found = exact.solve_exactly(self.problem, self.options)
        found.iterations += self.iterations
        passes = found.values is not None and not check_point(self.problem, found.values).violated
        return found if passes or found.status == "infeasible" else None

    def _without_optimum(self) -> Solution | None:
        """The simplex method decides whether the problem is infeasible or unbounded."""
        problem = self.problem
        if self.best.values is None:
            live = LiveSolver(without_objective(problem), self.options)
            if live.solve() == "infeasible":
                return Solution(live.solution().status, iterations=self.iterations)
            if live.status != "optimal":
                return None
            self.best = Solution("feasible", live.values, objective=problem.objective.at(live.values))
        if unbounded_ray(problem, self.options) is None:
            return None
        return Solution("unbounded", iterations=self.iterations)


def _scalings(problem: Problem) -> Iterator[Reduction]:
    """Units to try in turn, all powers of two so that bounds come back exactly."""
    matrix, objective, width = problem.matrix, problem.objective, problem.column_count
    roots = np.sqrt(np.abs(diagonal_of(objective.hessian))) if objective.hessian else np.zeros(width)
    # With the objective as two more rows, the units that suit an LP suit this problem too.
    rows = Rows(Matrix.of([objective.cost, roots]), np.full(2, -np.inf), np.full(2, np.inf))
    guide = scale.without_huge_bounds(with_rows(problem, rows))
    styles: list[scale.Style] = ["none", "balanced", "equilibrated"]
    by_column = matrix.transposed()
    if _spread(roots) > 1e3 or _spread(row_maxima(by_column, np.abs(by_column.values))) > 1e3:
        styles = ["balanced", "equilibrated", "none"]
    for stretch in (1.0, 2.0**12, 2.0**-12):
        for style in styles:
            yield _normalised(problem, roots, scale.scaling_for(guide, style).columns, stretch)


def _spread(sizes: Floats) -> float:
    return float(sizes.max(initial=0) / sizes.min(initial=np.inf, where=sizes > 0))


def _typical(sizes: Floats) -> float:
    """The geometric mean of the sizes that are finite and not 0, or else 0."""
    sizes = np.abs(sizes[np.isfinite(sizes) & (sizes != 0)])
    return float(np.exp(np.log(sizes).mean())) if len(sizes) else 0.0


def _normalised(problem: Problem, roots: Floats, columns: Floats, stretch: float) -> Reduction:
    """Brings each row's largest coefficient, the likely size of the solution, and the objective to 1."""
    matrix, cost = problem.matrix, problem.objective.cost
    rows = 1 / scale.power_of_two(row_maxima(matrix, np.abs(matrix.values) * columns[matrix.columns]))
    lower = np.concatenate([problem.lower / columns, (problem.row_lower * rows)[matrix.counts > 0]])
    upper = np.concatenate([problem.upper / columns, (problem.row_upper * rows)[matrix.counts > 0]])
    forced = _typical(np.clip(0, lower, upper))
    drawn = _typical(cost / roots**2 / columns)
    allowed = _typical(np.concatenate([lower, upper]))
    size = forced or min(drawn or np.inf, allowed or np.inf)
    size = float(scale.power_of_two(np.array(size if size < np.inf else 1.0))) * stretch
    columns, rows = columns * size, rows / size
    slope = max(_typical(cost * columns), _typical((roots * columns) ** 2))
    return rescaled(problem, scale.Scaling(rows, columns), 1 / float(scale.power_of_two(np.array(slope))))
