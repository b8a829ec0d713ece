"""Several objectives through a method or transform that knows of only one."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.core.problem import Declaration, Objective, Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.core.sparse import Matrix

#: Room left in an earlier objective, so that rounding cannot make the next problem infeasible.
_ROOM = 1e-9


def solve_in_turn(problem: Problem, solve: Callable[[Problem], Solution], options: Options) -> Solution:
    """Optimises each objective while a row holds the earlier ones where they were."""
    stage = problem.replace(later_objectives=())
    first = best = solve(stage)
    for objective in problem.later_objectives:
        if best.values is None or best.status not in ("optimal", "feasible", "approximate"):
            return best
        stage = _holding(stage, best, objective)
        found = Solution("unknown") if options.should_stop() else solve(stage)
        if found.status == "unbounded":
            return found
        if found.values is None:
            note = f"The objective `{objective.name}` was not optimised."
            status = "feasible" if best.status == "optimal" else best.status
            return dataclasses.replace(best, status=status, duals=None, notes=(*best.notes, note))
        found = dataclasses.replace(found, iterations=best.iterations + found.iterations)
        if found.status == "optimal" and best.status != "optimal":
            found.status = "feasible"
        best = dataclasses.replace(found, bound=first.bound, duals=None, reduced_costs=None)
    return best


def _holding(problem: Problem, solution: Solution, following: Objective) -> Problem:
    held = problem.objective
    if held.hessian is not None:
        message = f"only the default method can hold the quadratic `{held.name}` while it optimises another"
        raise ModelError(message, held.span)
    assert solution.values is not None
    value = held.at(solution.values) - held.offset
    room = _ROOM * max(1.0, abs(value))
    return problem.replace(
        matrix=Matrix.stack([problem.matrix, Matrix.of(held.cost)], problem.column_count),
        row_lower=np.append(problem.row_lower, value - room if held.maximize else -np.inf),
        row_upper=np.append(problem.row_upper, np.inf if held.maximize else value + room),
        constraints=(
            *problem.constraints,
            Declaration(held.name, Index.scalar(), problem.row_count, hidden=True),
        ),
        objective=following,
        start=solution.values,
    )
