"""Several objectives through a method or transform that knows of only one."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.core.problem import Declaration, Objective, Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.core.sparse import Matrix
from lpdsl.solving.in_turn import holding_limits, in_turn


def solve_in_turn(problem: Problem, solve: Callable[[Problem], Solution], options: Options) -> Solution:
    """Optimises each objective while a row holds the earlier ones where they were."""
    stage = problem.replace(later_objectives=())

    def optimise(objective: Objective, point: Floats) -> Solution:
        nonlocal stage
        held = stage.objective
        if held.hessian is not None:
            message = (
                f"only the default method can hold the quadratic `{held.name}` while it optimises another"
            )
            raise ModelError(message, held.span)
        # A method may need an interior, so it gets the limits that leave some room.
        *_, limits = holding_limits(held, point)
        stage = _holding(stage, *limits).replace(objective=objective, start=point)
        return Solution("unknown") if options.should_stop() else solve(stage)

    best = in_turn(solve(stage), problem.later_objectives, optimise, unproved=True)
    return dataclasses.replace(best, duals=None, reduced_costs=None)


def _holding(problem: Problem, lower: float, upper: float) -> Problem:
    held = problem.objective
    return problem.replace(
        matrix=Matrix.stack([problem.matrix, Matrix.of(held.cost)], problem.column_count),
        row_lower=np.append(problem.row_lower, lower),
        row_upper=np.append(problem.row_upper, upper),
        constraints=(
            *problem.constraints,
            Declaration(held.name, Index.scalar(), problem.row_count, hidden=True),
        ),
    )
