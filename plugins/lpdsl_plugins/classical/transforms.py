"""The LP dual, and the system of primal rows, dual rows and equal objectives.

    min c·x  with  L ≤ Ax ≤ U,  l ≤ x ≤ u        max (limits)·y + (bounds)·z  with  Aᵀy + z = c

Each finite limit has a price, which is at least 0 for a lower limit and at most 0 for an upper one; two equal
limits share a free price. The price of a bound of 0 costs nothing, so it becomes the slack of an inequality,
as in the textbooks. Maximising reverses every sign condition.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl_plugins.classical.programs import (
    Bools,
    Floats,
    Ints,
    reduced_costs,
    require_linear,
    sense_of,
    without_objective,
)


def dual(problem: lpdsl.Problem, options: lpdsl.Options) -> lpdsl.Reduction:
    """Solve the LP dual, whose variables are named after the constraints, and map both solutions back."""
    require_linear(problem, "dual")
    made = _dual_of(problem)

    def restore(solution: lpdsl.Solution) -> lpdsl.Solution:
        if solution.status == "unbounded":
            return _verdict(lpdsl.Solution("infeasible"), solution, "The dual is unbounded.")
        if solution.status == "infeasible":
            return _verdict(_without_dual_point(problem, options), solution, "The dual is infeasible.")
        if solution.values is None:
            return _verdict(lpdsl.Solution("unknown"), solution)
        bound = None if solution.status == "approximate" else made.problem.objective.at(solution.values)
        if solution.duals is None or solution.status != "optimal":
            note = "The model's values are the duals of the dual's optimum, which the method did not reach."
            return _verdict(lpdsl.Solution("unknown", bound=bound), solution, note)
        return _paired(problem, made, solution.duals[: problem.column_count], solution.values, solution)

    return lpdsl.Reduction(made.problem, restore)


def feasibility(problem: lpdsl.Problem, options: lpdsl.Options) -> lpdsl.Reduction:
    """Join primal rows, dual rows and equal objectives in one system, whose every point is optimal."""
    require_linear(problem, "feasibility")
    made = _dual_of(problem)
    other, split = made.problem, problem.column_count
    width = split + other.column_count
    # No pair of points has a negative gap, so an inequality says "equal", and leaves rounding a way out.
    gap = sense_of(problem) * np.concatenate([problem.objective.cost, -other.objective.cost])
    rows = [problem.matrix, other.matrix.renumbered(np.arange(split, width), width), lpdsl.Matrix.of(gap)]
    system = lpdsl.Problem(
        lpdsl.Matrix.stack(rows, width),
        np.concatenate([problem.row_lower, other.row_lower, [-np.inf]]),
        np.concatenate([problem.row_upper, other.row_upper, [0.0]]),
        np.concatenate([problem.lower, other.lower]),
        np.concatenate([problem.upper, other.upper]),
        np.zeros(width, bool),
        lpdsl.Objective(np.zeros(width)),
        (*problem.variables, *_after(split, other.variables)),
        (
            *(declaration._replace(lazy=False) for declaration in problem.constraints),
            *_after(problem.row_count, other.constraints),
            lpdsl.Declaration("duality_gap", lpdsl.Index.scalar(), problem.row_count + other.row_count),
        ),
        name=problem.name,
        inputs=problem.inputs,
    )

    def restore(solution: lpdsl.Solution) -> lpdsl.Solution:
        if solution.values is not None:
            return _paired(problem, made, solution.values[:split], solution.values[split:], solution)
        if solution.status != "infeasible":
            return _verdict(lpdsl.Solution("unknown"), solution)
        # The system has no interior, so rounding alone can empty it. Each half is asked by itself.
        prices = lpdsl.solve_problem(without_objective(other), options)
        if prices.status == "infeasible":
            return _verdict(_without_dual_point(problem, options), solution, "The dual rows cannot be met.")
        direct = lpdsl.solve_problem(problem, options)
        if direct.values is None:
            return _verdict(direct, solution)
        return _verdict(direct, solution, "Rounding emptied the system, so the model was solved without it.")

    return lpdsl.Reduction(system, restore)


class _Prices(NamedTuple):
    """Variables of the dual: one for each limit, of rows or of columns."""

    declarations: list[lpdsl.Declaration]
    #: The row or column that each limit belongs to.
    owners: Ints
    limits: Floats
    #: 1 for a lower limit, -1 for an upper one, and 0 for both in one.
    sides: Floats


class _Dual(NamedTuple):
    problem: lpdsl.Problem
    #: The primal row that each of the first variables prices. The prices of bounds follow.
    rows: Ints


def _dual_of(problem: lpdsl.Problem) -> _Dual:
    lower, upper, objective = problem.lower, problem.upper, problem.objective
    rows = _prices(problem.constraints, problem.row_lower, problem.row_upper, "", 0)
    priced = np.where(lower == 0, -np.inf, lower), np.where(upper == 0, np.inf, upper)
    bounds = _prices(problem.variables, *priced, ".fixed", len(rows.owners))
    count = len(bounds.owners)
    singles = lpdsl.Matrix(np.arange(count + 1), bounds.owners, np.ones(count), problem.column_count)
    signs = sense_of(problem) * np.concatenate([rows.sides, bounds.sides])
    may_fall, may_rise = (upper == 0, lower == 0) if objective.maximize else (lower == 0, upper == 0)
    made = lpdsl.Problem(
        lpdsl.Matrix.stack([problem.matrix.take(rows.owners), singles], problem.column_count).transposed(),
        np.where(may_fall, -np.inf, objective.cost),
        np.where(may_rise, np.inf, objective.cost),
        np.where(signs > 0, 0.0, -np.inf),
        np.where(signs < 0, 0.0, np.inf),
        np.zeros(len(signs), bool),
        objective._replace(cost=np.append(rows.limits, bounds.limits), maximize=not objective.maximize),
        (*rows.declarations, *bounds.declarations),
        problem.variables,
        name=problem.name,
        inputs=problem.inputs,
    )
    return _Dual(made, rows.owners)


def _prices(
    families: Sequence[lpdsl.Declaration], lower: Floats, upper: Floats, equal: str, start: int
) -> _Prices:
    """Prices numbered from `start`. With a suffix for `equal` limits, every name has a suffix."""
    same = lower == upper
    below, above = np.isfinite(lower) & ~same, np.isfinite(upper) & ~same
    two = below & above if not equal else below | above
    one = ~two & (same | below | above)
    kinds = ((equal, one, None), (".lower", two & below, 1.0), (".upper", two & above, -1.0))
    declarations, owners, sides = [], [np.zeros(0, np.int64)], [np.zeros(0)]
    for family in families:
        for suffix, wanted, side in kinds:
            for declaration, numbers in _members(family, wanted, suffix):
                declarations.append(declaration._replace(start=start))
                owners.append(numbers)
                sides.append(np.full(len(numbers), side) if side else 1.0 * below[numbers] - above[numbers])
                start += len(numbers)
    numbers, signs = np.concatenate(owners), np.concatenate(sides)
    return _Prices(declarations, numbers, np.where(signs < 0, upper[numbers], lower[numbers]), signs)


def _members(
    family: lpdsl.Declaration, wanted: Bools, suffix: str
) -> Iterator[tuple[lpdsl.Declaration, Ints]]:
    """The wanted members of a family, if it has any, as a family of their own."""
    positions = np.flatnonzero(wanted[family.slice])
    if len(positions):
        keys = family.keys if len(positions) == family.keys.size else family.keys.take(positions)
        part = lpdsl.Declaration(family.name, keys, 0, family.span, family.hidden, loose=family.loose)
        yield _renamed(part, "", suffix), family.start + positions


def _renamed(family: lpdsl.Declaration, prefix: str, suffix: str) -> lpdsl.Declaration:
    keys = family.keys
    if family.loose and (prefix or suffix):
        keys = lpdsl.Index.of(prefix + keys.labels()[0].astype(str) + suffix)
    return family._replace(name=prefix + family.name + suffix, keys=keys)


def _after(count: int, families: Sequence[lpdsl.Declaration]) -> Iterator[lpdsl.Declaration]:
    return (_renamed(family, "dual.", "")._replace(start=count + family.start) for family in families)


def _paired(
    problem: lpdsl.Problem, made: _Dual, values: Floats, prices: Floats, inner: lpdsl.Solution
) -> lpdsl.Solution:
    """The model's solution from a point of it and a point of its dual."""
    if inner.status == "approximate":
        return _verdict(lpdsl.Solution("approximate", values), inner)
    duals = np.bincount(made.rows, prices[: len(made.rows)], problem.row_count).astype(np.float64)
    reduced = reduced_costs(problem, duals)
    return _verdict(lpdsl.Solution("optimal", values, duals=duals, reduced_costs=reduced), inner)


def _without_dual_point(problem: lpdsl.Problem, options: lpdsl.Options) -> lpdsl.Solution:
    """Where the dual has no point, the model is unbounded if it has one itself."""
    found = lpdsl.solve_problem(without_objective(problem), options)
    status = found.status if found.values is None else "unbounded"
    return lpdsl.Solution(status, iterations=found.iterations, notes=found.notes)


def _verdict(solution: lpdsl.Solution, inner: lpdsl.Solution, *notes: str) -> lpdsl.Solution:
    """With the iterations and notes of the transformed problem's solve."""
    iterations = inner.iterations + solution.iterations
    return dataclasses.replace(solution, iterations=iterations, notes=(*inner.notes, *notes, *solution.notes))
