"""Plain MIPs by HiGHS's own search, made safe against big-M leaks and extreme numbers.

An ordinary MIP is one run of HiGHS and one check. Where integers have large leverage, each M is first cut to
what the bounds and the best known objective allow. Rows that stay unsafe are never shown to HiGHS: they are
relaxed, and enforced by branching here. So is any integer through which a solution is seen to leak.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import highspy
import numpy as np

from lpdsl.core.arrays import Bools, Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Progress, Solution, Status
from lpdsl.solving import scale, tighten
from lpdsl.solving.grow import rows_of, with_rows
from lpdsl.solving.live import LiveSolver
from lpdsl.solving.load import pass_model
from lpdsl.solving.origin import origin_for, translated
from lpdsl.solving.reductions import greatest, some
from lpdsl.solving.runner import LIMITS, Ending, Watch, configured, run_watched, why_stopped
from lpdsl.solving.tolerances import FEASIBILITY, allowed_gap, broken_rows, is_flattered
from lpdsl.solving.verify import check_point, is_sound_guess

#: A row with more unsafe terms than this is a row in large units, such as a budget, and not a switch.
_SWITCHES = 4
#: Among values of this size, HiGHS's search may miss a gain of a few units.
_REMOTE = 1e8


class Run(NamedTuple):
    """What HiGHS claims. The last point is its best."""

    status: Status
    points: list[Floats]
    bound: float = -math.inf


def solve_mip(problem: Problem, options: Options, seen: Callable[[Floats], None] | None = None) -> Solution:
    """Solves a plain, linear MIP. `seen` is shown the incumbents that were found on the way."""
    refusal = None
    try:
        search = Search(problem, options, seen)
        solution = search.solve()
        if (origin := search.better_origin()) is not None and solution.status == "optimal":
            solution = Search(problem.replace(start=solution.values), options, seen, origin).solve()
    except ModelError as error:
        # HiGHS would drop a coefficient, as in a polynomial near 0. An LP's proof shows if that mattered.
        solution, refusal = Solution("unknown"), error
    if solution.status in ("infeasible", "unknown") and not options.should_stop():
        from lpdsl.solving.doubtful import by_tree, is_doubtful

        if is_doubtful(problem) and (found := by_tree(problem, options)):
            return found
    if refusal:
        raise refusal
    return solution


class Search:
    """It minimises, without the constant, of which the costs of fixed columns are a part.

    Its points are measured from `origin`.
    """

    def __init__(
        self,
        problem: Problem,
        options: Options,
        seen: Callable[[Floats], None] | None,
        origin: Floats | None = None,
    ) -> None:
        self.given, self.options, self.seen = problem, options, seen
        self.origin = origin_for(problem) if origin is None else origin
        problem = translated(problem, self.origin)
        objective = problem.objective
        lower, upper = tighten.whole_bounds(problem.lower, problem.upper, problem.integer)
        fixed = (lower == upper) & np.isfinite(lower)
        self.sense = -1.0 if objective.maximize else 1.0
        self.offset = objective.offset + float(objective.cost[fixed] @ lower[fixed])
        self.cost = np.where(fixed, 0, self.sense * objective.cost)
        self.problem = problem.replace(lower=lower, upper=upper, objective=Objective(self.cost))
        #: What is solved; answers are checked against `problem`.
        self.model = scale.without_negligible(self.problem)
        self.likely = tighten.likely_sizes(self.model)
        self.point: Floats | None = None
        self.value = math.inf
        self.iterations = 0
        #: The gap to ask of the solver, which sees no constant.
        self.gap = options.gap
        self.stopped = self.unbounded = False
        #: The least bound of the nodes that are closed.
        self.closed = math.inf
        self.queue: list[tuple[float, int, Floats, Floats]] = []
        self.order = itertools.count(0, -1)

    def solve(self) -> Solution:
        problem = self.problem
        if greatest(scale.demands(problem)) == math.inf or some(problem.lower > problem.upper):
            return Solution("infeasible")
        if problem.start is not None and is_sound_guess(problem, problem.start):
            self._accept(problem.start)
        self._push(-math.inf, problem.lower, problem.upper)
        first = True
        while self.queue and not (self.stopped or self.unbounded):
            bound, _, lower, upper = heapq.heappop(self.queue)
            if self._is_beaten(bound):
                self.closed = min(self.closed, bound)
            else:
                self._explore(bound, self.model.replace(lower=lower, upper=upper), first)
            first = False
        return self._solution()

    def better_origin(self) -> Floats | None:
        """The best point, if no bound foretold its large values and the objective is a difference of them."""
        if self.point is None or not some(distant := np.abs(self.point) >= _REMOTE):
            return None
        terms = float(np.abs(self.cost) @ np.abs(self.point))
        if abs(self.offset + self.sense * self.value) > 1e-3 * terms:
            return None
        return np.where(distant, self.origin + np.trunc(self.point), self.origin)

    def _solution(self) -> Solution:
        if self.unbounded:
            return Solution("unbounded", iterations=self.iterations)
        least = min(self.closed, self.value, *(node[0] for node in self.queue))
        if least == math.inf:
            return Solution("infeasible", iterations=self.iterations)
        status: Status = (
            "unknown" if self.point is None else "optimal" if self._is_beaten(least) else "feasible"
        )
        notes: tuple[str, ...] = ()
        if status != "optimal":
            notes = (why_stopped(self.options) if self.stopped else "HiGHS stopped short of the gap.",)
        if status == "unknown" and not self.stopped:
            scale.refuse_extreme(self.problem)
        point = None if self.point is None else self.point + self.origin
        return Solution(status, point, self._shown(least), iterations=self.iterations, notes=notes)

    def _shown(self, value: float) -> float | None:
        return self.offset + self.sense * value if math.isfinite(value) else None

    def _is_beaten(self, bound: float) -> bool:
        if self.point is None:
            return False
        own = allowed_gap(self.problem.objective, self.point, self.options.gap)
        given = allowed_gap(self.given.objective, self.point + self.origin, self.options.gap)
        return self.value - bound <= min(own, given)

    def _push(self, bound: float, lower: Floats, upper: Floats) -> None:
        heapq.heappush(self.queue, (bound, next(self.order), lower, upper))

    def _explore(self, bound: float, node: Problem, root: bool) -> None:
        model, leverage = self._tightened(node)
        if root and self._unsafe(model, leverage).any():
            self._find_incumbent(model, leverage)
            model, leverage = self._tightened(node)
        unsafe = self._unsafe(model, leverage)
        relaxed = bool(unsafe.any())
        strict = leverage.max(initial=0, where=~unsafe) >= tighten.RISKY or not root
        run = self._run(tighten.loosened(model, unsafe) if relaxed else model, bound, strict)
        if run.status == "infeasible":
            return
        switches = model.matrix.columns[unsafe]
        switches = switches[np.isfinite(node.upper - node.lower)[switches]]
        if run.status == "unbounded":
            if len(switches):
                self._branch(bound, node, int(switches[0]), node.lower[switches[0]])
            else:
                self._settle_unbounded(node)
            return
        bound = max(bound, run.bound)
        sound = bool(run.points) and self._adopt(run.points[-1], model, strict)
        if run.status != "optimal":
            if self.stopped and not sound:
                for point in run.points:
                    self._accept(point)
            if not self.stopped and not strict and (node.integer & (node.lower < node.upper)).any():
                self._push(bound, node.lower, node.upper)
            elif not self.stopped and len(switches):
                # HiGHS failed, and each switch that is fixed takes a large coefficient away.
                self._branch(bound, node, int(switches[0]), node.lower[switches[0]])
            else:
                self.closed = min(self.closed, bound)
        elif sound or self._is_beaten(bound):
            self.closed = min(self.closed, bound)
        elif not strict and not relaxed:
            self._push(bound, node.lower, node.upper)
        elif (column := self._culprit(model, run.points[-1], unsafe)) is not None:
            self._branch(bound, node, column, round(run.points[-1][column]))
        elif self._polish(node.lower) not in ("optimal", "infeasible"):
            # Every integer is fixed, so that LP was the whole node.
            self.closed = min(self.closed, bound)

    def _tightened(self, node: Problem) -> tuple[Problem, Floats]:
        """A problem that has every solution of the node that could beat the incumbent, and its leverages."""
        model = tighten.without_fixed(node)
        leverage = tighten.leverage(model, self.likely)
        if leverage.max(initial=0) < tighten.RISKY:
            return model, leverage
        known = model
        if self.point is not None and self.cost.any():
            margin = allowed_gap(self.problem.objective, self.point, FEASIBILITY)
            known = with_rows(model, tighten.objective_row(self.cost, self.value + margin))
        model = tighten.tightened(model, leverage >= tighten.RISKY, *tighten.implied_bounds(known))
        return model, tighten.leverage(model, self.likely)

    def _unsafe(self, model: Problem, leverage: Floats) -> Bools:
        unsafe = leverage >= tighten.UNSAFE
        if unsafe.any():
            unsafe &= (model.matrix.row_sums(unsafe.astype(np.float64)) <= _SWITCHES)[model.matrix.rows]
        return unsafe

    def _find_incumbent(self, model: Problem, leverage: Floats) -> None:
        """Looks for a solution of moderate size, whose objective may bound the variables and so each M."""
        reach = 1e5 * self.likely
        lower, upper = tighten.implied_bounds(model)
        lower, upper = (
            np.maximum(lower, np.minimum(upper, 0) - reach),
            np.minimum(upper, np.maximum(lower, 0) + reach),
        )
        boxed = tighten.tightened(model, leverage >= tighten.RISKY, lower, upper)
        if not self._unsafe(boxed, tighten.leverage(boxed, self.likely)).any():
            run = self._run(boxed, None, True)
            if run.points:
                self._adopt(run.points[-1], model, True)

    def _adopt(self, point: Floats, model: Problem, wary: bool) -> bool:
        """Makes a true solution of HiGHS's. Says whether the incumbent is then as good as HiGHS claimed."""
        whole = point[model.integer]
        _, violation, fault = check_point(self.problem, point)
        # HiGHS spends its tolerances on the objective, which would show as 1218.999993 for 1219.
        rough = max(violation, np.abs(whole - np.rint(whole)).max()) > 1e-9
        rough = rough or is_flattered(self.problem.objective, point, violation, self.options.gap)
        # HiGHS takes a cost far below the largest for 0, which the LP's proof does not.
        costs = np.abs(self.cost[self.cost != 0])
        wary = wary or costs.min(initial=np.inf) < 1e-9 * costs.max(initial=0)
        if (wary or fault or rough) and not model.integer.all():
            if self._polish(point) in ("unknown", "feasible"):
                self._accept(point)
        elif not fault:
            self._accept(point)
        slack = allowed_gap(self.problem.objective, point, min(self.options.gap, FEASIBILITY)) / 100
        return self.value <= float(self.cost @ point) + slack

    def _accept(self, point: Floats) -> None:
        point, _, fault = check_point(self.problem, point)
        if not fault and (value := float(self.cost @ point)) < self.value:
            self.point, self.value = point, value

    def _polish(self, point: Floats) -> Status:
        """Solves the LP that is left with the integers fixed at their nearest whole values."""
        problem = self.model
        whole = np.clip(np.rint(point), problem.lower, problem.upper)
        lower, upper = (np.where(problem.integer, whole, side) for side in (problem.lower, problem.upper))
        options = self.options
        if options.should_stop():
            # The best so far is worth a moment more.
            options = Options(0.25, options.gap, options.threads)
        live = LiveSolver(tighten.without_fixed(problem.replace(lower=lower, upper=upper)), options)
        status = live.solve()
        self.iterations += live.iterations
        self.stopped = self.stopped or (status != "optimal" and self.options.should_stop())
        if status in ("optimal", "feasible"):
            self._accept(live.values)
        elif status == "unbounded":
            self.unbounded = live.solution().status == status
        return status

    def _culprit(self, model: Problem, point: Floats, unsafe: Bools) -> int | None:
        """The integer that most likely let this point seem better than it is."""
        free = model.integer & (model.lower < model.upper)
        if not free.any():
            return None
        matrix = model.matrix
        rounded = np.where(model.integer, np.rint(point), point)
        broken, misses = broken_rows(rows_of(model), rounded, ~model.integer)
        blamed = np.zeros(matrix.height)
        blamed[broken] = misses[broken]
        sizes = np.abs(matrix.values) * free[matrix.columns]
        leaks = sizes * np.abs(point - rounded)[matrix.columns]
        for scores in (blamed[matrix.rows] * unsafe, leaks, blamed[matrix.rows] * sizes, sizes):
            if scores.max(initial=0) > 0:
                return int(matrix.columns[np.argmax(scores)])
        return int(np.argmax(free))

    def _branch(self, bound: float, node: Problem, column: int, value: float) -> None:
        """Splits three ways, so that the column is fixed in one part, and its coefficients vanish there."""
        value = min(max(value, node.lower[column]), node.upper[column])
        for low, high in ((value, value), (node.lower[column], value - 1), (value + 1, node.upper[column])):
            if low <= high:
                lower, upper = node.lower.copy(), node.upper.copy()
                lower[column], upper[column] = low, high
                self._push(bound, lower, upper)

    def _settle_unbounded(self, node: Problem) -> None:
        """A MIP whose relaxation is unbounded is itself unbounded if it has any solution."""
        status: Status = "unknown"
        if self.cost.any():
            status = solve_mip(
                node.replace(objective=Objective(0 * self.cost), start=None), self.options
            ).status
        if status == "optimal":
            live = LiveSolver(node, self.options)
            live.solve()
            self.unbounded = live.solution().status == "unbounded"
        if status != "infeasible":
            self.closed, self.stopped = -math.inf, self.options.should_stop()

    def _run(self, model: Problem, floor: float | None, strict: bool) -> Run:
        """`floor` is the node's bound, or `None` where any fair solution will do and no bound is wanted."""
        run = self._run_scaled(scale.nearby(model), floor, strict)
        if scale.has_far(model) and (
            run.status == "unbounded" or (run.points and np.abs(run.points[-1]).max() > 1e10)
        ):
            return self._run_scaled(model, floor, strict)
        return run

    def _run_scaled(self, model: Problem, floor: float | None, strict: bool) -> Run:
        # No duals check a MIP's bound, so one variable in tiny units is reason enough to scale.
        ordinary = scale.is_ordinary(model) and self.likely.min(initial=1, where=self.likely > 0) >= 1e-5
        scaling = scale.scaling_for(model, "none" if ordinary else scale.best_style(model))
        if scale.wants_magnifying(model):
            # Presolve would take each faint limit for 0, and then find that their sum is missing.
            ordinary, scaling = False, scale.magnified(model, scaling)
        if not ordinary:
            scale.refuse_losses(model, scaling)
        cost = self.cost * scaling.columns
        factor = scale.cost_factor(cost, 1, 1e6)
        run = self.run_solver(model, scaling, factor, floor, strict or not ordinary)
        if run.status == "optimal" and floor is not None and self._narrows_gap(run):
            again = self.run_solver(model, scaling, factor, floor, strict or not ordinary)
            if again.status != "infeasible":
                points = run.points + again.points
                run = again._replace(points=points, bound=max(run.bound, again.bound))
        if run.status == "optimal" and floor is not None:
            # HiGHS overlooks gains below 1e-6, which is more than the gap where the objective is below 1.
            sizes = np.abs(cost * factor)
            size = abs(float(self.cost @ run.points[-1])) * factor or float(
                sizes.min(initial=1, where=sizes > 0)
            )
            lift = 2.0 ** math.floor(math.log2(min(16 / size, 1e15 / max(sizes.max(), 1))))
            if size < 0.25 and lift > 1:
                again = self.run_solver(model, scaling, factor * lift, floor, True)
                return (
                    again._replace(points=run.points + again.points) if again.status != "infeasible" else run
                )
        return run

    def _narrows_gap(self, run: Run) -> bool:
        """Where the constant cancels most of the objective, as in `end - start`, the gap is of the rest."""
        varying = float(self.cost @ run.points[-1])
        allowed = self.options.gap * abs(self.offset + self.sense * varying)
        if allowed >= self.gap * abs(varying) or varying - run.bound <= allowed + 1e-13 * abs(varying):
            return False
        self.gap = allowed / abs(varying) / 2
        return True

    def run_solver(
        self, model: Problem, scaling: scale.Scaling, factor: float, floor: float | None, strict: bool
    ) -> Run:
        """One run on the scaled model, which sets `stopped` at a limit. Other solvers override it."""
        options = self.options
        settings: dict[str, Any] = {"mip_abs_gap": 0, "mip_rel_gap": 0.98 * self.gap}
        if floor is None:
            settings["mip_rel_gap"] = max(0.5, options.gap)
        if strict:
            settings["mip_feasibility_tolerance"] = 1e-9
        highs = configured(options, **settings)
        if options.should_stop():
            self.stopped = True
            return Run("unknown", [])
        if not pass_model(highs, scale.scaled(model, scaling, factor)):
            return Run("unknown", [])
        start = self.problem.start if self.point is None else self.point
        if start is not None:
            known = np.flatnonzero((start >= model.lower) & (start <= model.upper))
            if len(known) == len(start) or self.point is None:
                highs.setSolution(len(known), known, (start / scaling.columns)[known])
        watch = Watch()

        def report() -> None:
            here = -math.inf if floor is None else max(floor, watch.bound / factor)
            least = min(here, self.closed, self.value, *(node[0] for node in self.queue[:1]))
            options.report(
                Progress(self._shown(min(self.value, watch.objective / factor)), self._shown(least))
            )

        ending = run_watched(highs, options, watch, report)
        points, bound = watch.points, watch.bound
        if ending is not None:
            info = highs.getInfo()
            self.iterations += max(0, info.simplex_iteration_count)
            bound = info.mip_dual_bound if info.valid else -math.inf
            if info.primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible):
                points = [*points, np.array(highs.getSolution().col_value)]
        points = [point * scaling.columns for point in points]
        if self.seen:
            for point in points[:-1]:
                self.seen(point + self.origin)
        if ending == Ending.kInfeasible:
            return Run("infeasible", [])
        if ending in (Ending.kUnbounded, Ending.kUnboundedOrInfeasible):
            return Run("unbounded", [])
        if ending is None or ending in LIMITS:
            self.stopped = True
        elif ending != Ending.kOptimal or not points:
            return Run("unknown", points)
        return Run("optimal" if ending == Ending.kOptimal else "unknown", points, bound / factor)
