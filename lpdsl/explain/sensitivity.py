"""Sensitivity analysis: duals (shadow prices), and the ranges of right-hand sides and costs.

The figures come from an optimal basis that is found afresh at the reported point, so they do not depend on
the method that found the point.
"""

from __future__ import annotations

import math

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.members import declared
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.core.terms import logical_rows, number_text
from lpdsl.explain import noise
from lpdsl.explain.findings import Sensitivity
from lpdsl.explain.fixed_integers import with_integers_fixed
from lpdsl.explain.ranging import RangedOptimum, ranged_optimum
from lpdsl.explain.subproblems import lowered, time_slice, with_blocks_inlined
from lpdsl.pipeline import solve_problem


def sensitivity(problem: Problem, solution: Solution, options: Options) -> Sensitivity:
    """Duals and ranges for the rows and columns of `problem` and of its blocks.

    With integers they are those of the problem with its integers fixed. A QP has duals but no ranges.
    """
    if solution.values is None:
        raise ModelError("there is no solution to analyse")
    options = time_slice(options, math.inf)
    try:
        model = with_blocks_inlined(problem)[0]
    except ModelError as error:
        return _as_solved(problem, solution, f"There are no ranges: {error.message}.")
    if model.definitions and lowered(model).definitions:
        note = "With nonlinear terms, duals change with every move, so there are no ranges."
        return _as_solved(problem, solution, note)
    full, point = with_integers_fixed(model, _known(problem, model, solution), options)
    fixed = full.replace(integer=np.zeros(full.column_count, bool))
    quadratic = full.objective.hessian is not None
    optimum = _qp_optimum(fixed, options) if quadratic else ranged_optimum(fixed, point, options)
    if optimum is None:
        why = "in time" if options.should_stop() else "to take them from"
        return _as_solved(problem, solution, f"There are no ranges: no optimum was found {why}.")

    _undo_shifts(model, full, optimum)
    notes = []
    if full.integer.any():
        what = "integer variables" if (model.integer & declared(model.variables)).any() else "logical choices"
        notes.append(f"Duals and ranges hold only while the {what} stay fixed at their present values.")
        optimum.cost_ranges[:, full.integer] = np.nan
    if quadratic:
        notes.append("With a quadratic objective, duals change with every move, so there are no ranges.")
    if problem.later_objectives:
        notes.append(f"Duals and ranges are those of the first objective, {problem.objective.name}, alone.")
    shown = np.flatnonzero(declared(model.variables))
    best, reported = fixed.objective.at(optimum.values), fixed.objective.at(point)
    if solution.status == "approximate" or not math.isclose(best, reported, rel_tol=1e-6, abs_tol=1e-7):
        point = optimum.values
        notes.append(f"The sensitivity figures are those of an exact optimum, {number_text(best, 9)}.")
    elif not quadratic and not np.allclose(optimum.values[shown], point[shown], rtol=1e-6, atol=1e-6):
        notes.append("Several solutions are optimal, and the cost ranges are those of another one.")
    return _report(model, point, optimum, notes)._replace(integers_fixed=bool(full.integer.any()))


def _undo_shifts(model: Problem, full: Problem, optimum: RangedOptimum) -> None:
    """Lowering can add a constant to a right-hand side or a cost. Shifts the ranges back to the user's."""
    height, width = model.matrix.shape
    with np.errstate(invalid="ignore"):
        shifts = np.fmax(model.row_lower - full.row_lower[:height], model.row_upper - full.row_upper[:height])
    optimum.rhs_ranges[:, :height] += np.where(np.isfinite(shifts), shifts, 0)
    optimum.cost_ranges[:, :width] += model.objective.cost - full.objective.cost[:width]


def _known(problem: Problem, model: Problem, solution: Solution) -> Floats:
    """The solution's value for each declared column of the model and its blocks, and NaN for the rest."""
    assert solution.values is not None
    point = np.full(model.column_count, np.nan)
    own = np.flatnonzero(declared(problem.variables))
    point[own] = solution.values[own]
    answers = {f"{block}.{name}": v for block, found in solution.blocks.items() for name, v in found.items()}
    for variable in model.variables:
        if not variable.hidden and (values := answers.get(variable.name)) is not None:
            positions = values.index.locate(variable.keys)
            point[variable.slice] = np.where(positions < 0, np.nan, values.at(np.maximum(positions, 0)))
    return point


def _qp_optimum(problem: Problem, options: Options) -> RangedOptimum | None:
    found = solve_problem(problem, options)
    if found.values is None or found.duals is None:
        return None
    values, slopes = found.values, problem.objective.gradient(found.values)
    inside = (values > problem.lower + 1e-7) & (values < problem.upper - 1e-7)
    reduced = np.where(inside, 0, slopes - problem.matrix.rmatvec(found.duals))
    return RangedOptimum.without_ranges(problem, values, found.duals, reduced)


def _as_solved(problem: Problem, solution: Solution, note: str) -> Sensitivity:
    """A report without ranges, from the duals that the method itself gave."""
    height, width = problem.matrix.shape
    duals = np.full(height, np.nan) if solution.duals is None else solution.duals[:height]
    reduced = np.full(width, np.nan) if solution.reduced_costs is None else solution.reduced_costs[:width]
    assert solution.values is not None
    optimum = RangedOptimum.without_ranges(problem, solution.values[:width], duals, reduced)
    return _report(problem, solution.values, optimum, [note])


def _report(model: Problem, point: Floats, optimum: RangedOptimum, notes: list[str]) -> Sensitivity:
    height, width = model.matrix.shape
    point = noise.denoised_point(model, model.completed(point[:width]))
    scales = model.matrix.row_sums(np.abs(model.matrix.values * point[model.matrix.columns]))
    activities = noise.without_noise(model.matrix @ point, scales)
    below, above = activities - model.row_lower, model.row_upper - activities
    slacks = np.maximum(np.minimum(below, above), 0)
    slacks[slacks <= 1e-9 * scales] = 0
    at_lower = below < above
    rhs = np.where(at_lower, model.row_lower, model.row_upper)

    # A bound that does not bind can tighten as far as the activity, and loosen without end.
    # The end of a range is the present bound plus a step, and these may cancel.
    low, high = noise.without_noise(optimum.rhs_ranges[:, :height], scales + np.abs(rhs))
    equation = model.row_lower == model.row_upper
    basic_rows = optimum.basic_rows[:height] | ((slacks > 0) & ~np.isnan(low))
    reach = np.where(slacks > 0, activities, rhs)
    low = np.where(basic_rows, np.where(at_lower & ~equation, -np.inf, reach), low)
    high = np.where(basic_rows, np.where(at_lower | equation, reach, np.inf), high)

    duals = noise.denoised_duals(model, optimum.duals[:height]).copy()
    reduced_costs = noise.denoised_reduced_costs(model, point, duals, optimum.reduced_costs[:width])
    for declaration in model.constraints:
        duals[declaration.slice] *= -1 if declaration.flipped else 1
    of_rows = np.where(logical_rows(model), np.nan, [activities, slacks, duals + 0.0, rhs, low, high])
    of_columns = point, reduced_costs, *optimum.cost_ranges[:, :width]
    return Sensitivity(model, *of_rows, *of_columns)._replace(notes=tuple(notes))
