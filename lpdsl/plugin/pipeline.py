"""The way from a problem to a checked solution: transforms, method, undo, verify."""

from __future__ import annotations

from collections.abc import Sequence

from lpdsl.core.problem import Call, Problem
from lpdsl.core.solution import Options, Solution


def run(
    problem: Problem,
    options: Options,
    *,
    method: Call | None = None,
    transforms: Sequence[Call] = (),
    solver: str | None = None,
) -> Solution:
    from lpdsl.solving.solve import solve_problem
    from lpdsl.solving.verify import verify

    if solver is not None:
        from lpdsl.bridge.external import solve_with

        return verify(problem, solve_with(solver, problem, options), options)
    return verify(problem, solve_problem(problem, options), options)


def transformed(problem: Problem, transforms: Sequence[Call] = ()) -> Problem:
    return problem.whole()
