"""Several objectives in order of priority, through a method that takes only one.

After each solve, new rows keep that objective at its optimum. A linear objective needs one row. A convex
quadratic needs rows that fix each of its squares, and one for its tangent. With integers, those rows would
also rule out other optimal choices of the integers, so the objective is instead `held`: the search is told to
keep it as good as it is.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from lpdsl.core.arrays import Floats, distinct, padded
from lpdsl.core.grow import with_rows, without_objective
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution, Status
from lpdsl.core.sparse import Matrix
from lpdsl.numerics.best_point import worsening
from lpdsl.numerics.convexity import require_convex
from lpdsl.numerics.gap import allowed_gap
from lpdsl.numerics.propagation import objective_row
from lpdsl.numerics.scaling import cost_factor
from lpdsl.numerics.verify import check_point
from lpdsl.pipeline.generated import Generated
from lpdsl.solvers import exact

#: Solves and verifies a problem with one objective, holding some quadratic ones as they are at its `start`.
Stage: TypeAlias = Callable[[Problem, Sequence[Objective]], Solution]

_WEAKEST_FIRST: tuple[Status, ...] = ("approximate", "feasible", "optimal")


def lexicographic(problem: Problem, solve: Stage, options: Options, with_slack: bool = False) -> Solution:
    """The last point, with the weakest status and the first objective's bound and duals.

    `with_slack` lets each earlier objective get worse by noise, for a method that needs an interior.
    """
    require_convex(problem.replace(objective=problem.objective._replace(hessian=None)))
    return _Lexicographic(problem, solve, options, with_slack).run()


class _Lexicographic:
    def __init__(self, problem: Problem, solve: Stage, options: Options, with_slack: bool) -> None:
        self.given, self.solve, self.options, self.with_slack = problem, solve, options, with_slack
        #: Its problem grows by the rows that hold objectives, and keeps all of them in their order.
        self.generated = Generated(problem)
        #: The places of the quadratic objectives that the search must hold.
        self.held: list[int] = []

    def run(self) -> Solution:
        best = self._optimise(0, None)
        for place, objective in enumerate(self.given.later_objectives, 1):
            if best.values is None:
                return best
            found = Solution("unknown") if self.options.should_stop() else self._next(place, best.values)
            name = f"`{objective.name}`" if objective.name else "a later objective"
            iterations = best.iterations + found.iterations
            if found.status == "unbounded":
                note = f"The unbounded objective is {name}."
                return Solution("unbounded", iterations=iterations, notes=(note,))
            reached = "feasible" if found.values is None else found.status
            doubt = () if reached == "optimal" else (f"The solution is not proved optimal for {name}.",)
            best = dataclasses.replace(
                best,
                status=min(best.status, reached, key=_WEAKEST_FIRST.index),
                iterations=iterations,
                notes=tuple(dict.fromkeys((*best.notes, *found.notes, *doubt))),
            )
            if found.values is None:
                break
            best.values, best.outputs = found.values, found.outputs
            best.refined = best.refined and found.refined
        return self.generated.as_given(best)

    def _next(self, place: int, point: Floats) -> Solution:
        """Fixes the previous objective and optimises this one. If that fails, it allows a little slack."""
        generated = self.generated
        point, before = padded(point, generated.problem.column_count), generated.problem.objectives[place - 1]
        if place - 1 in self.held:
            return self._optimise(place, point)
        row = self._hold(before, point, place == 1)
        found = None if self.with_slack and row else self._optimise(place, point)
        if found and found.status not in ("infeasible", "unknown"):
            return found
        problem = generated.problem
        lower, upper = problem.row_lower.copy(), problem.row_upper.copy()
        if found:
            # The point may miss rows within tolerance, and then nothing that meets them is as good.
            activity = problem.matrix @ padded(point, problem.column_count)
            lower, upper = np.minimum(lower, activity), np.maximum(upper, activity)
        if row:
            number, factor = row
            upper[number] += abs(factor) * allowed_gap(before._replace(offset=0.0), point, 0) / 2
        generated.problem = problem.replace(row_lower=lower, row_upper=upper)
        return self._optimise(place, point)

    def _hold(self, objective: Objective, point: Floats, is_first: bool) -> tuple[int, float] | None:
        """Adds rows that keep the objective at its value. Gives the number and scale of its tangent's row."""
        generated = self.generated
        problem = generated.problem
        slope = objective.cost
        if objective.hessian is not None:
            problem = _with_squares_fixed(problem, objective, point, self.options)
            slope = np.where(problem.lower < problem.upper, objective.denoised_gradient(point)[0], 0)
        generated.problem = problem
        if not (slope.any() or problem.pricers):
            return None
        factor = cost_factor(slope, 1) * objective.sense
        generated.problem = with_rows(problem, objective_row(factor * slope, float(factor * slope @ point)))
        if is_first:
            generated.cost_row = problem.row_count, factor
        return problem.row_count, factor

    def _optimise(self, place: int, point: Floats | None) -> Solution:
        problem = self.generated.problem
        is_last = place == len(problem.later_objectives)
        if problem.objectives[place].hessian is not None and problem.integer.any() and not is_last:
            if not self.held and (found := self._as_relaxation(place)):
                return found
            self.held.append(place)
        if point is not None and self.held and self.held[0] < place:
            # Held squares may be all that bounds this objective, which only an exact solve can tell.
            if (fixed := self._with_these_integers(place, point)).status == "unbounded":
                return fixed
            point = point if fixed.values is None else fixed.values
        held = [problem.objectives[earlier] for earlier in self.held if earlier < place]
        stage = problem.replace(objective=problem.objectives[place], later_objectives=())
        found = self._solve(stage if point is None else stage.replace(start=point), held)
        if held and found.values is not None:
            # Cuts hold an objective only to the gap. With the integers fixed, it can be held exactly.
            fixed = self._with_these_integers(place, found.values)
            found.values = fixed.values if fixed.status == "optimal" else found.values
        return found

    def _solve(self, stage: Problem, held: Sequence[Objective] = ()) -> Solution:
        found = self.generated.solved(lambda problem: self.solve(problem, held), stage)
        if stage.objective.hessian is None or held or found.status != "optimal" or found.values is None:
            return found
        return dataclasses.replace(found, values=_sharpened(stage, found.values, self.options))

    def _with_these_integers(self, place: int, point: Floats) -> Solution:
        problem = self.generated.problem.with_integers_fixed(point).replace(pricers=(), start=None)
        first, *later = problem.objectives[: place + 1]
        problem = problem.replace(objective=first, later_objectives=tuple(later))
        return _Lexicographic(problem, self.solve, self.options, self.with_slack).run()

    def _as_relaxation(self, place: int) -> Solution | None:
        """The optimum, if an integer point attains the relaxation's. The objective then need not be held."""
        generated = self.generated
        problem = generated.problem
        objective, continuous = problem.objectives[place], np.zeros(problem.column_count, bool)
        found = self._solve(problem.replace(objective=objective, later_objectives=(), integer=continuous))
        if found.status != "optimal" or found.values is None or problem.pricers:
            return None
        problem = generated.problem
        self._hold(objective, found.values, False)
        face, generated.problem = without_objective(generated.problem), problem
        integral = self._solve(face)
        return None if integral.values is None else dataclasses.replace(integral, bound=found.bound)


def _sharpened(problem: Problem, point: Floats, options: Options) -> Floats:
    """A tiny problem's exact optimum with these integers. Squares are held where this point has them."""
    if not (problem.is_plain and exact.is_tiny(problem)):
        return point
    if (found := exact.solve_exactly(problem.with_integers_fixed(point), options).values) is None:
        return point
    found, _, violated = check_point(problem, found)
    is_worse = worsening(problem.objective, point, found) > allowed_gap(problem.objective, point, options.gap)
    return point if violated or is_worse else found


def _with_squares_fixed(problem: Problem, objective: Objective, point: Floats, options: Options) -> Problem:
    from lpdsl.solvers.qp.squares import squares_of

    bases, fixed = squares_of(problem.replace(objective=objective), options), np.zeros(len(point), bool)
    fixed[bases.columns[bases.indptr[:-1][bases.counts == 1]]] = True
    if bases.n_rows == len(distinct(bases.columns)):
        fixed[bases.columns] = True
    else:
        bases = bases.take(np.flatnonzero(bases.counts > 1))
        unit: Matrix = bases.with_values(bases.values / np.sqrt(bases.row_sums(bases.values**2))[bases.rows])
        problem = with_rows(problem, Rows(unit, unit @ point, unit @ point))
    lower, upper = np.where(fixed, point, [problem.lower, problem.upper])
    return problem.replace(lower=lower, upper=upper)
