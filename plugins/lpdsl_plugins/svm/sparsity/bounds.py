"""Valid bounds on the variables in counts and other logic, from which the exact route takes its big-Ms.

No optimum is worse than a known solution. That solution is found for the whole model, side constraints
included, and the bounds hold for every point that is as good, with or without its logic.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

import lpdsl
from lpdsl import Array, Floats, Options, Problem, Solution
from lpdsl_plugins.svm.sparsity.penalty import search
from lpdsl_plugins.svm.sparsity.relaxation import Relaxation


def bounded(model: Problem, groups: Sequence[Array], options: Options) -> Problem | None:
    """The model with a start, and bounds on each group of columns that its objective bounds, if any."""
    found = _by_counts(model, options) or _by_trials(model, np.concatenate(groups), options)
    if found is None:
        return None
    relaxation, known = found
    narrowed = model
    for columns in groups:
        ends = None if known.values is None else _ranges(relaxation, known, columns, options)
        if ends is None and (known.status == "infeasible" or options.should_stop()):
            # Without a solution any bounds are valid, and after a stop nothing is proved from them.
            ends = np.array([[-1.0], [1.0]]) + (0 if known.values is None else known.values[columns])
        if ends is not None:
            room = 1e-6 * np.abs(ends).max(axis=0)
            narrowed = narrowed.tightened(columns, ends[0] - room, ends[1] + room)
    return None if narrowed is model else narrowed.replace(start=known.values)


def _start(relaxation: Relaxation, options: Options) -> Solution | None:
    """The relaxation's solution, unless it is unbounded or still has logic that lacks a bound."""
    try:
        start = relaxation.solve(relaxation.rest, options)
    except lpdsl.ModelError:
        return None
    return None if start.status == "unbounded" else start


def _by_counts(model: Problem, options: Options) -> tuple[Relaxation, Solution] | None:
    """A relaxation and a solution of the model, where only its counts lack bounds."""
    counts, rest = lpdsl.cardinalities(model)
    if not counts or rest.objective is not model.objective:
        return None
    relaxation = Relaxation(counts, rest.replace(later_objectives=()))
    if (start := _start(relaxation, options)) is None:
        return None
    known = start if start.values is None else search(relaxation, start, 2, options).solution
    if known.values is None and start.values is not None:
        known = _any_solution(relaxation, options)
    return relaxation, known


def _by_trials(model: Problem, columns: Array, options: Options) -> tuple[Relaxation, Solution] | None:
    """The same for any logic. A trial box serves only to find a solution: one without any proves nothing."""
    relaxation = Relaxation([], lpdsl.without_logic(model))
    if (start := _start(relaxation, options)) is None:
        return None
    if start.values is None:
        return relaxation, start
    centre, rough = start.values[columns], dataclasses.replace(options, gap=0.2)
    for reach in max(float(np.abs(centre).max()), 1) * np.array([2, 100, 10_000]):
        boxed = model.tightened(columns, centre - reach, centre + reach)
        known = _start(Relaxation([], boxed.replace(later_objectives=())), rough)
        if known is None:
            return None
        if known.values is not None:
            return relaxation, known
        if options.should_stop():
            return relaxation, Solution("unknown")
    return None


def _any_solution(relaxation: Relaxation, options: Options) -> Solution:
    """A complete search that needs no bounds: an item is either held at zero or counted."""
    nothing = np.zeros(relaxation.size, bool)
    waiting, ending = [(nothing, nothing)], Solution("infeasible")
    while waiting and not options.should_stop():
        zero, counted = waiting.pop()
        for count, part in zip(relaxation.counts, relaxation.parts, strict=True):
            if count.limit is not None and np.count_nonzero(counted[part]) >= count.limit:
                zero = zero.copy()
                zero[part] |= ~counted[part]
        options.report(lpdsl.Progress(note=f"{relaxation.steps:,} steps in search of a first solution"))
        found = relaxation.finish(zero, options)
        if found.values is None:
            ending = ending if found.status == "infeasible" else Solution("unknown")
            continue
        misses = relaxation.misses(found.values)
        undecided = relaxation.excess(misses) & ~counted & ~zero
        if not relaxation.excess(misses).any():
            return found
        if undecided.any():
            item = np.arange(relaxation.size) == np.argmax(misses * undecided)
            waiting += [(zero | item, counted), (zero, counted | item)]
    return Solution("unknown") if waiting else ending


def _ranges(relaxation: Relaxation, known: Solution, columns: Array, options: Options) -> Floats | None:
    """The least and the greatest value of each column among the points that are as good as `known`."""
    whole, sense = relaxation.rest.whole(), relaxation.sense
    goal, cutoff = whole.objective, relaxation.value(known)
    hessian = goal.hessian and goal.hessian.with_values(sense * goal.hessian.values)
    goal = lpdsl.Objective(sense * goal.cost, sense * goal.offset, False, hessian)
    convex = whole.replace(objective=goal, integer=np.zeros(whole.column_count, bool))
    cutoff += 1e-6 * abs(cutoff) + 1e-9
    squares = hessian and hessian.take(columns)
    if squares and (squares.counts == 1).all() and (squares.columns == columns).all():
        # Away from the optimum, the objective rises at least as much as each square of its own does.
        least = relaxation.solve(convex, options)
        if least.values is None or least.objective is None or least.bound is None:
            return None
        rise = math.sqrt(max(cutoff - least.bound, 0)) + math.sqrt(max(least.objective - least.bound, 0))
        return np.asarray(least.values[columns] + np.outer([-1, 1], rise * np.sqrt(2 / squares.values)))
    if (convex.lower[columns] < 0).any():
        return _by_lps(convex, cutoff, columns, options) if hessian is None else None
    # f(x) - Σ tilt·x >= bound and f(x) <= cutoff limit that sum.
    cost, tilts = goal.cost.copy(), np.abs(goal.cost[columns])
    tilts[tilts == 0] = tilts.max() or 1.0
    cost[columns] -= tilts
    bound = relaxation.solve(convex.replace(objective=goal._replace(cost=cost)), options).bound
    return None if bound is None else np.outer([0, cutoff - bound], 1 / tilts)


def _by_lps(problem: Problem, cutoff: float, columns: Array, options: Options) -> Floats | None:
    goal = problem.objective
    row = lpdsl.Rows(lpdsl.Matrix.of(goal.cost), np.array([-np.inf]), np.array([cutoff - goal.offset]))
    problem = lpdsl.with_rows(problem, row).replace(objective=lpdsl.Objective(0 * goal.cost))
    live = lpdsl.LiveSolver(problem, dataclasses.replace(options, report=lambda progress: None))
    ends = np.zeros((2, len(columns)))
    for side, number in np.ndindex(ends.shape):
        live.set_costs((1 - 2 * side) * (np.arange(problem.column_count) == columns[number]))
        if live.solve() != "optimal":
            return None
        ends[side, number] = live.values[columns[number]]
    return ends
