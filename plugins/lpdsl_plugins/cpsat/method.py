"""Chooses what of a problem reaches CP-SAT, and runs it so that a limit always holds."""

from __future__ import annotations

import dataclasses

import lpdsl
from lpdsl import Floats, Lowered, Options, Problem, Progress, Solution
from lpdsl_plugins.cpsat.integer_model import lowered_for_cpsat
from lpdsl_plugins.cpsat.parameters import users_parameters
from lpdsl_plugins.cpsat.search import HEURISTIC, Search


def solve(problem: Problem, options: Options) -> Solution:
    parameters = users_parameters(options.solver_options)
    lowered = lowered_for_cpsat(problem)
    if lowered.problem.objective.hessian is not None:
        message = "the method `cpsat` cannot take products of variables other than bounded integers"
        raise lpdsl.ModelError(message, problem.objective.span, "the default method takes a convex objective")
    if not lowered.problem.integer.any():
        found = lowered.solved_by(lpdsl.solve_problem, dataclasses.replace(options, solver_options={}))
        found.notes = (
            "The model has no integers for `cpsat`, so the default method took over.",
            *found.notes,
        )
        return found
    return lowered.solved_by(lambda _, own: _stoppably(lowered, own, parameters), options)


def _stoppably(lowered: Lowered, options: Options, parameters: str) -> Solution:
    # What is known of the search if it has to be killed.
    last = Solution("unknown")

    def report(progress: Progress) -> None:
        last.bound = progress.bound
        options.report(progress)

    def found(point: Floats) -> None:
        last.status, last.values = "feasible", point
        options.found(point)

    watched = dataclasses.replace(options, report=report, found=found)
    try:
        solution = lpdsl.stoppable(lambda own: Search(lowered, own, parameters).run(), watched)
    except lpdsl.Stopped:
        return dataclasses.replace(last, notes=(lpdsl.why_stopped(options),))
    # To the job, the time limit looks like Ctrl-C.
    reason = lpdsl.why_stopped(options)
    return dataclasses.replace(solution, notes=tuple(n if n == HEURISTIC else reason for n in solution.notes))
