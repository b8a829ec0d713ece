"""The altered problems that explanations solve, and the time that they may take."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.explain.algebra import declared
from lpdsl.solving import scale
from lpdsl.solving.simplex import Setup, Simplex
from lpdsl.solving.solve import solve_problem

#: Gives a problem with bounds that keep every optimum, if its blocks know of any.
Narrow: TypeAlias = Callable[[Problem, Options], Problem | None]

#: The time limit that is assumed where there is none.
_USUAL_LIMIT = 60.0
#: What an explanation may take however small its share, if the time limit leaves that much.
_LEAST_SECONDS = 5.0
#: Stand-in bounds lie this many times further out than the largest limit in the model.
_BOX = 100.0


def budget(options: Options, *, search: bool) -> Options:
    """A third of the time limit for one LP, and a tenth for a `search`, which could go on for ever."""
    limit = options.time_limit if math.isfinite(options.time_limit) else _USUAL_LIMIT
    return within(options, max(_LEAST_SECONDS, limit / (10 if search else 3)))


def within(options: Options, seconds: float) -> Options:
    """A part of the time that `options` has left."""
    # The user's solver options and gap were chosen for another problem, and perhaps for another solver.
    return Options(min(seconds, options.remaining), threads=options.threads, interrupted=options.interrupted)


def without_objective(problem: Problem) -> Problem:
    zero = Objective(np.zeros(problem.column_count))
    return problem.replace(objective=zero, later_objectives=(), expressions=(), start=None)


def with_blocks(problem: Problem) -> tuple[Problem, Narrow | None]:
    """The problem with its blocks written out and its logic as the user wrote it.

    A big-M is derived from bounds and constraints, and would go on imposing them after a trial had dropped
    or moved them. So each trial has its logic written out afresh, by `attempt`.
    For the same reason, the bounds that blocks can add are found for each trial, by the `Narrow`.
    """
    if problem.separators or problem.pricers:
        raise ModelError("some of the problem's rows or columns are found only while solving")
    if not problem.blocks:
        return problem, None
    from lpdsl.plugin.expand import narrowed
    from lpdsl.plugin.splice import Splice

    splice = Splice(problem, whole=True)

    def narrow(trial: Problem, options: Options) -> Problem | None:
        splice.problem = trial.replace(blocks=())
        return splice.problem if narrowed(splice, options) else None

    # The blocks stay only to give their ports a name.
    return splice.problem.replace(blocks=problem.blocks), narrow


def plain(problem: Problem) -> Problem:
    """A problem that came from `with_blocks`, with its logic written out too."""
    return problem.replace(blocks=()).whole()


def written_out(problem: Problem) -> Problem | None:
    """The plain problem, unless its logic lacks a bound."""
    try:
        return plain(problem)
    except ModelError:
        return None


def attempt(problem: Problem, options: Options, narrow: Narrow | None = None) -> tuple[Solution, bool]:
    """Solves a problem that came from `with_blocks`, and says whether the whole of it was searched.

    Where its logic lacks a bound that it needs, only a wide box is searched: a point found there is
    feasible, but finding none proves nothing, unless a block can supply the bound.
    """
    exact = (written := written_out(problem)) is not None
    try:
        found = solve_problem(written or plain(_boxed(problem)), options)
        if not exact and found.status == "infeasible" and narrow and (bounded := narrow(problem, options)):
            # Bounds that are given after a stop prove nothing.
            return solve_problem(plain(bounded), options), not options.should_stop()
    except ModelError:
        return Solution("unknown"), False
    return found, exact


def loaded(problem: Problem, options: Options) -> Simplex:
    """An LP to minimise, in HiGHS and scaled. It is not presolved, so that its answers come from a basis."""
    style = "none" if scale.is_ordinary(problem) else scale.best_style(scale.nearby(problem))
    return Simplex(problem, options, Setup(style, presolve=False))


def _boxed(problem: Problem) -> Problem:
    limits = np.abs(np.concatenate([problem.lower, problem.upper, problem.row_lower, problem.row_upper]))
    reach = _BOX * limits[np.isfinite(limits)].max(initial=10.0)
    for definition in problem.definitions:
        for argument in definition.arguments:
            reach = max(
                reach, _BOX * np.abs(argument.constant[np.isfinite(argument.constant)]).max(initial=0)
            )
    reaches = np.where(declared(problem.variables), reach, np.inf)
    return problem.replace(
        lower=np.maximum(problem.lower, -reaches), upper=np.minimum(problem.upper, reaches)
    )
