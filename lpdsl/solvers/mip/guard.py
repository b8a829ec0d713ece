"""A plain MIP by a solver's own search, whose claims come with no certificate and so are checked here.

A well-scaled MIP is one run and one check. Otherwise:

1. The solver sees the problem with large values shifted, each big-M shrunk, and extreme numbers scaled.
2. Its point counts only once its integers are rounded and the rest is solved again as an LP.
3. If that point is worse than the solver claimed, as after trickle flow, it runs again with more care.
4. `infeasible`, and `optimal` on ill-conditioned numbers, must survive an independent search.
5. If no run holds up, lpdsl's own tree decides, which proves each node's bound.
"""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lpdsl.core.arrays import Floats, every, greatest, largest
from lpdsl.core.grow import rows_of, without_objective
from lpdsl.core.problem import Problem
from lpdsl.core.solution import INACCURATE, SHORT_OF_GAP, Options, Solution, Status, why_stopped
from lpdsl.numerics import scaling as scale
from lpdsl.numerics.best_point import BestPoint
from lpdsl.numerics.diophantine import has_no_integer_solution
from lpdsl.numerics.farkas import bounds_cross
from lpdsl.numerics.feasibility import tolerated_violations
from lpdsl.numerics.finite import check_numbers
from lpdsl.numerics.gap import allowed_gap
from lpdsl.numerics.propagation import with_integer_bounds
from lpdsl.numerics.tolerances import FEASIBILITY, LARGE_VALUE
from lpdsl.numerics.verify import check_point
from lpdsl.reformulate.big_m import has_unsafe_big_m, with_small_big_m
from lpdsl.reformulate.fixed import without_fixed
from lpdsl.reformulate.shift import origin_for, origin_near, shifted
from lpdsl.reformulate.units import rescaled
from lpdsl.solvers.highs.mip import highs_search
from lpdsl.solvers.highs.runner import recheck_options, without_presolve
from lpdsl.solvers.lp.live import LiveSolver

#: One run of a solver on a minimisation without a constant. The last argument asks for its tightest
#: tolerances. A claim has notes only if a limit cut the run short, and "unbounded" may mean infeasible.
Search: TypeAlias = Callable[[Problem, Options, bool], Solution]

#: With up to this many integers, the tree gets this many nodes to confirm a claim, however long they take.
_FEW_INTEGERS, _NODES = 16, 1_000
#: With more than this many, it would finish too seldom to be worth starting.
_MANY_INTEGERS = 200
#: The first look for a solution keeps each value within this many times its likely size.
_MODERATE = 1e5
_UNCONFIRMED = "A second search found no solution either, but did not finish."


def solve_mip(problem: Problem, options: Options, search: Search = highs_search) -> Solution:
    check_numbers(problem)
    problem = with_integer_bounds(problem)
    if greatest(scale.signed_bounds(problem)) == math.inf or greatest(problem.lower - problem.upper) > 0:
        return Solution("infeasible")
    reduction = without_fixed(problem)
    if has_no_integer_solution(reduction.problem):
        return Solution("infeasible")
    if not reduction.problem.integer.any():
        found = reduction.restore(_solve_lp(reduction.problem, checking := _for_highs(options, search)))
        if found.status != "infeasible":
            return found
        # Without the integers' terms, a row no longer shows how much rounding it may hold.
        return _solve_lp(problem.with_integers_fixed(problem.lower), checking)
    solution = _Guard(problem, options, search).solve()
    if solution.status == "unknown" and not solution.notes:
        scale.refuse_extreme(problem)
        solution.notes = (INACCURATE,)
    return solution


def with_safe_big_m(problem: Problem, options: Options) -> Problem:
    """With each big-M as small as a solve would make it, which may take a search for a first solution."""
    guard = _Guard(problem, options, highs_search)
    if problem.objective.hessian is None:
        guard.find_moderate_point()
    return with_small_big_m(problem, guard.point)


def _for_highs(options: Options, search: Search) -> Options:
    """The checks go to HiGHS, which does not know another solver's options."""
    return options if search is highs_search else dataclasses.replace(options, solver_options={})


def _quiet(options: Options) -> Options:
    """For a search of another problem, whose bounds say nothing of this one."""
    return dataclasses.replace(options, report=lambda _: None)


def _solve_lp(problem: Problem, options: Options) -> Solution:
    live = LiveSolver(problem, options)
    live.solve()
    return live.solution()


class _Guard(BestPoint):
    def __init__(self, problem: Problem, options: Options, search: Search) -> None:
        super().__init__(problem)
        self.options, self.search = options, search
        self.checking = _for_highs(options, search)
        self.iterations = 0
        self.started = time.monotonic()
        self.is_unbounded = False
        #: Whether a point that meets every row may still owe its objective to rounding, or miss a tiny cost.
        self.is_delicate = not every(problem.integer) and scale.is_ill_conditioned(problem)
        #: Whether the solver must see huge bounds; and whether its last objective was large enough to trust.
        self.keeps_huge_bounds, self.is_sharp = False, True

    def solve(self) -> Solution:
        if self.problem.start is not None:
            self.offer(self.problem.start)
        self.find_moderate_point()
        runs = [(self.search, self.options, strict) for strict in (False, True)]
        for search, options, strict in (*runs, (highs_search, without_presolve(self.checking), False)):
            model = self._shrunk()
            claim = self._run(model, search, options, strict)
            if claim.notes or self.is_unbounded:
                return self._solution(claim.bound, claim.notes)
            if verdict := self._confirmed(claim, model):
                return verdict
        return self._solution((found := self._tree(self.checking, math.inf)).bound, found.notes, found.status)

    def find_moderate_point(self) -> None:
        """Looks for a solution of moderate size, whose objective may bound the variables and so each M."""
        if has_unsafe_big_m(self._shrunk()):
            boxed = self._shrunk(_MODERATE)
            if not has_unsafe_big_m(boxed):
                gap = max(0.5, self.options.gap)
                loose = _quiet(dataclasses.replace(self.options, gap=gap))
                self._run(boxed, self.search, loose, True)

    def _shrunk(self, reach: float = math.inf) -> Problem:
        """Shrinking each M can take long, and past a limit no search follows."""
        if self.options.should_stop():
            return self.problem
        return with_small_big_m(self.problem, self.point, reach)

    def _run(self, model: Problem, search: Search, options: Options, strict: bool) -> Solution:
        """One run, whose point is polished and offered."""
        point = self.point
        model = model.replace(start=self.problem.start if point is None else point)
        origin = origin_for(model) if point is None else origin_near(point)
        reduction = shifted(model, origin).then(without_fixed)
        inner = reduction.problem if self.keeps_huge_bounds else scale.without_huge_bounds(reduction.problem)
        inner = scale.without_negligible(inner)
        scaling = scale.scaling_for_search(inner)
        cost, gap = inner.objective.cost * scaling.columns, 0.98 * options.gap
        factor = scale.cost_factor(cost, 1, 1e6)
        if point is not None and inner.start is not None:
            # The solver's gap is a share of what varies, which a constant may cancel, as in `end - start`.
            varying = abs(float(inner.objective.cost @ inner.start))
            allowed = allowed_gap(self.problem.objective, point, options.gap)
            gap = min(gap, allowed / varying / 2) if varying and allowed < gap * varying else gap
            factor *= _lift(cost * factor, varying * factor)
        units = rescaled(inner, scaling, factor)

        def run(scaled: Problem, own: Options) -> Solution:
            claim = search(scaled, own, strict)
            size = 0.0 if claim.values is None else abs(scaled.objective.at(claim.values))
            self.is_sharp = point is not None or _lift(scaled.objective.cost, size) == 1
            return claim

        def forward(values: Floats) -> Floats:
            return np.asarray((values - origin)[model.lower != model.upper] / scaling.columns)

        claim = reduction.then(lambda _: units).solved_by(run, dataclasses.replace(options, gap=gap), forward)
        self.iterations += claim.iterations
        size = 0.0 if claim.values is None else largest(claim.values)
        is_huge = claim.status == "unbounded" or size > LARGE_VALUE
        if is_huge and not self.keeps_huge_bounds and scale.has_huge_bounds(reduction.problem):
            self.keeps_huge_bounds = True
            return self._run(model, search, options, strict)
        if claim.values is not None:
            self._polish(claim.values)
        return self._without_ambiguity(claim) if claim.status == "unbounded" else claim

    def _polish(self, values: Floats) -> None:
        """Offers the best point with the same integers. A solver spends its tolerances on the objective."""
        problem, options = self.problem, self.checking
        is_exact = not (check_point(problem, values).violation or self.is_delicate)
        if not (is_exact or every(problem.integer)) and every(np.isfinite(values)):
            fixed = problem.with_integers_fixed(values)
            rest = without_fixed(fixed)
            if self.is_delicate or _misses_a_row(rest.problem, values[fixed.lower != fixed.upper]):
                if options.should_stop():
                    # The best so far is worth a moment more.
                    options = Options(0.25, options.gap, options.threads)
                found = rest.restore(_solve_lp(rest.problem, options))
                if found.status == "infeasible":
                    # Without the integers' terms, a row no longer shows how much rounding it may hold.
                    found = _solve_lp(fixed, options)
                self.iterations += found.iterations
                self.is_unbounded = self.is_unbounded or found.status == "unbounded"
                if found.values is not None:
                    self.offer(found.values)
                if found.status in ("optimal", "infeasible"):
                    return
        self.offer(values)

    def _without_ambiguity(self, claim: Solution) -> Solution:
        """Settles "unbounded or infeasible". It is unbounded if its relaxation is, and it has a solution."""
        relaxed = _solve_lp(self.problem, self.checking)
        if relaxed.status in ("optimal", "infeasible"):
            return Solution("infeasible")
        if relaxed.status != "unbounded":
            return Solution("unknown", notes=relaxed.notes if self.options.should_stop() else ())
        if self.point is None:
            found = solve_mip(without_objective(self.problem), _quiet(self.options), self.search)
            if found.values is None:
                return dataclasses.replace(found, bound=None)
        self.is_unbounded = True
        return claim

    def _meets(self, bound: float | None) -> bool:
        """Whether a bound proves the best point optimal. One that the point beats is wrong."""
        if self.point is None or bound is None:
            return False
        room, objective = self.value - self.sense * bound, self.problem.objective
        overshoot = allowed_gap(objective, self.point, max(self.options.gap, FEASIBILITY))
        return -overshoot <= room <= allowed_gap(objective, self.point, self.options.gap)

    def _confirmed(self, claim: Solution, model: Problem) -> Solution | None:
        """The result, if the claim agrees with the best point and survives any second search. Else `None`."""
        if claim.status == "infeasible" and self.point is None:
            return self._confirmed_infeasible()
        if claim.status != "optimal" or not self.is_sharp or not self._meets(claim.bound):
            return None
        count = int(np.count_nonzero(model.integer & (model.lower < model.upper)))
        is_unsafe = count > _FEW_INTEGERS and has_unsafe_big_m(model)
        has_costs, is_small = model.objective.cost.any(), count <= _MANY_INTEGERS
        if has_costs and (is_unsafe or (is_small and scale.is_ill_conditioned(model))):
            options = recheck_options(self.checking) if is_unsafe else self._briefly(count)
            found = self._tree(options, _NODES if count <= _FEW_INTEGERS else math.inf)
            if found.status == "unbounded" or (found.status == "optimal" and not self._meets(claim.bound)):
                return self._solution(found.bound, (), found.status)
        return self._solution(claim.bound) if self._meets(claim.bound) else None

    def _confirmed_infeasible(self) -> Solution | None:
        problem, verdict = self.problem, Solution("infeasible", iterations=self.iterations)
        if bounds_cross(problem):
            return verdict
        count = int(np.count_nonzero(problem.integer))
        found = self._tree(self._briefly(count), _NODES)
        if found.status in ("optimal", "infeasible", "unbounded"):
            return self._solution(found.bound, (), found.status)
        if self.point is None:
            options = _quiet(recheck_options(self.checking))
            claim = self._run(without_objective(problem), highs_search, options, False)
            verdict.notes = () if claim.status == "infeasible" else (_UNCONFIRMED,)
            if verdict.notes and self.options.should_stop() and scale.is_ill_conditioned(problem):
                verdict = Solution("unknown", notes=(why_stopped(self.options),))
        return verdict if self.point is None else None

    def _briefly(self, integers: int) -> Options:
        """The limits of a search that must add little to the time."""
        if integers <= _FEW_INTEGERS and self.problem.matrix.nnz <= 100 * _NODES:
            return self.checking
        return self.checking.within(0.06 + 0.15 * (time.monotonic() - self.started))

    def _tree(self, options: Options, node_limit: float) -> Solution:
        from lpdsl.solvers.lp.loop import Loop
        from lpdsl.solvers.mip.tree import Tree

        def search(problem: Problem, own: Options) -> Solution:
            return Tree(Loop(LiveSolver(problem, own))).run(node_limit)

        model = with_small_big_m(self.problem, self.point).replace(start=self.point)
        found = shifted(model).solved_by(search, options)
        self.iterations += found.iterations
        if found.values is not None:
            self._polish(found.values)
        return found

    def _solution(
        self, bound: float | None, notes: tuple[str, ...] = (), status: Status = "unknown"
    ) -> Solution:
        if self.is_unbounded or status == "unbounded":
            return Solution("unbounded", iterations=self.iterations)
        if self.point is None:
            status = "infeasible" if status == "infeasible" else "unknown"
            return Solution(status, None, bound, iterations=self.iterations, notes=notes)
        if self._meets(bound):
            return Solution("optimal", self.point, bound, iterations=self.iterations, refined=True)
        notes = notes or (SHORT_OF_GAP,)
        return Solution("feasible", self.point, bound, iterations=self.iterations, notes=notes)


def _misses_a_row(problem: Problem, values: Floats) -> bool:
    """Whether a point that a search found for this LP may owe something to the search's tolerances."""
    point, violation, violated = check_point(problem, values)
    return bool(violated or (violation and len(tolerated_violations(rows_of(problem), point)[0])))


def _lift(cost: Floats, size: float) -> float:
    """A factor that scales costs up if the objective's `size` is small: solvers overlook gains below 1e-6."""
    sizes = np.abs(cost)
    size = size or float(sizes.min(initial=1, where=sizes > 0))
    lift = 2.0 ** math.floor(math.log2(min(16 / size, 1e15 / greatest(sizes, 1.0))))
    return lift if size < 0.25 and lift > 1 else 1.0
