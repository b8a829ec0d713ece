"""From the solution of a small LP that is not exact to a feasible point of the model, and a proved bound."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Protocol

import lpdsl
from lpdsl import Floats, Options, Problem, Reduction, Solution
from lpdsl_plugins.projection.problems import solve_whole

NO_SOLUTION = "The projected LP has no solution, so the model was solved without the projection."
INACCURATE = "The projected solution is not accurate enough, so the model was solved without the projection."


class ProjectedLP(Protocol):
    whole: Problem
    problem: Problem

    def point(self, values: Floats) -> Floats: ...

    def row_duals(self, duals: Floats) -> Floats: ...

    def retries(self) -> Iterable[Problem]:
        """LPs to try in turn when the first gives no feasible point, if rounding may be to blame."""


def approximately(smaller: ProjectedLP, prices: Floats, options: Options) -> Reduction:
    """The inexact reduction to a projected LP. `prices` are duals that may prove a better bound."""
    whole = smaller.whole

    def checked(solution: Solution) -> Solution:
        if solution.values is None:
            return Solution("unknown")
        return lpdsl.verify(whole, Solution("feasible", smaller.point(solution.values)), options)

    def restore(solution: Solution) -> Solution:
        found = checked(solution)
        for retry in smaller.retries() if found.objective is None else ():
            solution = lpdsl.solve_problem(retry, dataclasses.replace(options, memory=None))
            if (found := checked(solution)).objective is not None:
                break
        if found.objective is None:
            note = NO_SOLUTION if solution.values is None else INACCURATE
            return solve_whole(whole, options, None if options.should_stop() else note)
        answer = Solution("feasible", found.values, iterations=solution.iterations, notes=solution.notes)
        tried = [prices] if solution.duals is None else [smaller.row_duals(solution.duals), prices]
        sense, allowed = whole.objective.sense, options.gap * abs(found.objective - whole.objective.offset)
        for bound, duals in filter(None, (lpdsl.lagrangian_bound(whole, guess) for guess in tried)):
            if answer.bound is None or sense * bound > sense * answer.bound:
                answer.bound = bound
            if sense * (found.objective - bound) <= allowed:
                answer.status = "optimal"
                answer.duals = duals
                break
        return answer

    return Reduction(smaller.problem, restore, exact=False)
