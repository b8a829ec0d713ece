"""Newton's method on the optimality conditions, from a solver's answer to a small nonlinear problem.

Near an optimum the objective is flat, so a gap of 1e-9 leaves errors such as 0.249996 for 0.25.
With the binding rows as equations, a few steps remove these, and give the duals as their multipliers.
"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from lpdsl.core.arrays import Bools, Floats, largest, padded, runs
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Solution
from lpdsl.numerics.feasibility import unit_of
from lpdsl.numerics.gap import allowed_gap
from lpdsl.numerics.jacobian import Jacobian, Triplets, saddle_point
from lpdsl.numerics.polish import evaluated
from lpdsl.numerics.tolerances import CANCELLATION, COMPUTED, FEASIBILITY, NOISE, SHARP, TINY

#: A problem with more entries keeps the solver's values, since these steps would take as long as the solve.
_MOST_ENTRIES = 5_000
_MOST_STEPS = 8
#: The Hessian is kept while each step leaves no more than this share of the error.
_FAST = 1e-3


def sharpened(problem: Problem, solution: Solution) -> Solution:
    """With values and duals that meet the optimality conditions to the last digits, or else as it was."""
    forms: tuple[Any, ...] = problem.definitions
    entries = problem.matrix.nnz + problem.column_count
    if solution.values is None or entries > _MOST_ENTRIES:
        return solution
    # An argument of n terms gives the Hessian n² entries, which cost less than those of the rows.
    lengths = [side.matrix(problem.column_count).counts * 1.0 for form in forms for side in form.arguments]
    if entries + sum(counts @ (1 + counts / 20) for counts in lengths) > _MOST_ENTRIES:
        return solution
    goal, start = problem.objective, solution.values
    unit = unit_of(start)
    near = FEASIBILITY * np.maximum(np.abs(start), unit)
    point = np.where(problem.upper - start <= near, problem.upper, start)
    point = np.where(start - problem.lower <= near, problem.lower, point)
    is_free = ~problem.integer & (point > problem.lower) & (point < problem.upper)
    activity, terms = problem.matrix @ start, abs(problem.matrix) @ (np.abs(start) + unit)
    at_lower = activity - problem.row_lower <= FEASIBILITY * terms
    at_upper = problem.row_upper - activity <= FEASIBILITY * terms
    active, rhs = at_lower | at_upper, np.where(at_lower, problem.row_lower, problem.row_upper)
    with np.errstate(all="ignore"):
        found = _stationary(problem, evaluated(problem, point), is_free, active, rhs[active])
    if found is None:
        return solution
    point, duals, reduced = found
    activity = problem.matrix @ point
    misses = np.abs(activity.clip(problem.row_lower, problem.row_upper) - activity)
    loss = goal.sense * (goal.at(point) - goal.at(start))
    if (misses > NOISE * terms).any() or loss > allowed_gap(goal, start, COMPUTED):
        return solution
    # Where more limits bind than are needed, these multipliers may have the wrong signs.
    noise = TINY * max(largest(duals), largest(goal.cost))
    duals, reduced = (np.where(np.abs(prices) > noise, prices, 0) for prices in (duals, reduced * ~is_free))
    prices, can_rise = np.append(duals, reduced), np.append(at_lower, point == problem.lower)
    can_fall = np.append(at_upper, point == problem.upper)
    if problem.integer.any() or ((prices > 0) & ~can_rise | (prices < 0) & ~can_fall).any():
        return dataclasses.replace(solution, values=point)
    return dataclasses.replace(
        solution, values=point, duals=goal.sense * duals + 0.0, reduced_costs=goal.sense * reduced + 0.0
    )


def _stationary(
    problem: Problem, point: Floats, is_free: Bools, active: Bools, rhs: Floats
) -> tuple[Floats, Floats, Floats] | None:
    """The point, and the duals and reduced costs as if minimising, if the steps converge."""
    width, cost = problem.column_count, problem.objective.sense * problem.objective.cost
    least = unit_of(point) * ~problem.defined_columns() / 1000 + COMPUTED
    units = np.where(is_free, np.maximum(np.abs(point), least), 0.0)
    weight = largest(cost * units) or 1.0
    own = problem.matrix.take(active.nonzero()[0])
    jacobian, hessian, last = Jacobian(own, problem.definitions), None, 0.0
    multipliers = np.zeros(jacobian.height)
    for step in range(_MOST_STEPS):
        if not np.isfinite(point).all():
            return None
        # The first step only estimates the multipliers.
        if step != 1:
            rows = jacobian.at(point)
            scaled, lengths = rows.normalised(jacobian.height, units)
            shortfall = padded(rhs - own @ point, jacobian.height) / lengths
        reduced = cost - np.bincount(rows.columns, rows.values * multipliers[rows.rows], width)
        residual = reduced * units / weight
        error = max(largest(residual), largest(shortfall))
        if step and error <= (CANCELLATION if step < 3 else SHARP):
            duals = np.zeros(problem.row_count)
            duals[active] = multipliers[: len(rhs)]
            return point, duals, reduced
        # At a kink, such as a norm of 0, the steps lead nowhere.
        if step > 2 and error > last:
            return None
        if step == 1 or (step and error > _FAST * last):
            a, b, values = _hessian(problem, point, multipliers[len(rhs) :])
            hessian = Triplets(a, b, values * units[a] * units[b] / weight)
        if (solved := saddle_point(hessian, scaled, NOISE, residual, shortfall)) is None:
            return None
        multipliers -= solved[width:] / lengths * weight
        if step:
            point, last = evaluated(problem, point + solved[:width] * units), error
    return None


def _hessian(problem: Problem, point: Floats, multipliers: Floats) -> Triplets:
    """Of the forms, each column of which has a multiplier."""
    forms: tuple[Any, ...] = problem.definitions
    parts, start = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))], 0
    for form in forms:
        own, start = multipliers[start : start + form.size], start + form.size
        for weights, left, right in form.second_derivatives(point, own):
            a, b = left.matrix(problem.column_count), right.matrix(problem.column_count)
            counts, values = b.counts[a.rows], a.values * np.where(np.isfinite(weights), weights, 0)[a.rows]
            partners = runs(b.indptr[a.rows], counts)
            values = values.repeat(counts) * b.values[partners]
            parts.append((a.columns.repeat(counts), b.columns[partners], values))
    return Triplets.joined(parts)
