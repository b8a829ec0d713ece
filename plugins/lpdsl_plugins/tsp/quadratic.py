"""A tour under a convex quadratic objective, whose search cannot price edges.

The objective is never better than a tangent of it. So branch and cut on a tangent gives a solution, a bound,
and reduced costs that rule out most absent edges. The quadratic search gets the others, and the cuts.
"""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Array, InlinedBlock, Objective, Options, Problem, Solution
from lpdsl_plugins.tsp.exact import BranchAndCut
from lpdsl_plugins.tsp.relaxation import EdgeRelaxation

#: A tangent leaves a wider gap than a linear objective does, so more edges stay in question.
_LISTED = 50
#: For domino-parity cuts, in the whole quadratic search.
_SEARCHES = 30
_UNPRICED = "Edges that were left out might give a better solution."


def solve_quadratic(
    model: InlinedBlock, graph: EdgeRelaxation, tour: Array, options: Options
) -> Solution | None:
    """`None` where no tangent is found that bounds the objective."""
    problem = model.problem
    if (tangent := _tangent(problem, options)) is None:
        return None
    graph.listed = _LISTED
    search = BranchAndCut(problem.replace(objective=tangent), graph, model.columns, model.rows, options)
    first, live = search.solve(tour), search.live
    if first.values is None:
        return None if first.status == "unbounded" else first
    grown = _grown(problem, live)
    point = _solve_relaxed(grown.fixed(grown.integer, first.values), options).values
    point = first.values if point is None else point
    complete = search.admit_below(search.best.own(grown.objective.at(point)))
    point = np.pad(point, (0, live.column_count - len(point)))
    graph.searches = _SEARCHES
    cuts = live.rows(live.active[live.active >= problem.row_count])
    last = lpdsl.solve_problem(lpdsl.with_rows(_grown(problem, live), cuts).replace(start=point), options)
    bounds = [bound for bound in (first.bound, last.bound if complete else None) if bound is not None]
    bound = (min if tangent.maximize else max)(bounds, default=None)
    if last.values is None:
        return live.answer("feasible", point, first.bound, last.notes)
    if complete:
        return live.answer(last.status, last.values, bound, last.notes)
    return live.answer("feasible", last.values, bound, last.notes or (_UNPRICED,))


def _grown(problem: Problem, live: lpdsl.LiveSolver) -> Problem:
    added = live.added_columns()
    return (problem if added is None else lpdsl.with_columns(problem, added)).replace(pricers=(), start=None)


def _solve_relaxed(problem: Problem, options: Options) -> Solution:
    """Without integers, cuts or further edges."""
    continuous = np.zeros(problem.column_count, bool)
    return lpdsl.solve_problem(
        problem.replace(integer=continuous, separators=(), pricers=(), start=None), options
    )


def _tangent(problem: Problem, options: Options) -> Objective | None:
    try:
        found = _solve_relaxed(problem, options)
    except lpdsl.ModelError:  # It is not convex, unless over the integers.
        return None
    # There is a note where the objective is only nearly convex.
    if found.values is None or found.notes:
        return None
    goal, point = problem.objective, found.values
    slope, _ = goal.denoised_gradient(point)
    return goal._replace(cost=slope, offset=goal.at(point) - float(slope @ point), hessian=None)
