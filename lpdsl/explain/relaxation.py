"""Feasibility relaxation: the least total change of right-hand sides that makes a model feasible.

The changes are read off an optimum of the elastic problem, so that point proves them.
"""

from __future__ import annotations

import dataclasses
import decimal
import math
from collections.abc import Sequence

import numpy as np

from lpdsl.core.arrays import Bools, Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.grow import rows_of, without_objective
from lpdsl.core.members import declared
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options
from lpdsl.core.terms import logical_rows
from lpdsl.explain.benders import solve_staircase
from lpdsl.explain.elastic import elastic_problem
from lpdsl.explain.findings import IIS, BoundChange, FeasibilityRelaxation, Kind
from lpdsl.explain.fixes import citing_fixes
from lpdsl.explain.staircase import may_be_long
from lpdsl.explain.subproblems import budget, solve_subproblem, time_slice, try_lowered, with_blocks_inlined
from lpdsl.numerics.feasibility import violated_rows
from lpdsl.numerics.verify import check_point

#: With this many columns to a row, nearly all free of cost, the dual simplex method stalls.
_WIDE, _PRIMAL_SIMPLEX = 20, {"simplex_strategy": 4}
#: An inequality's move is rounded away from zero, so that it still works as it is printed.
_ROUNDED_UP = decimal.Context(8, decimal.ROUND_UP)
#: More than that rounding adds to a total, relatively.
_ROUNDING = 1e-6


def find_relaxation(problem: Problem, options: Options, iis: IIS | None = None) -> FeasibilityRelaxation:
    """Changes that are checked to make `problem` feasible; none if none were found in time.

    A variable's bounds move only where they cross, and a logical constraint is dropped only where nothing
    else helps. A MIP may not be solved in time, so a change to the rows of `iis` alone is found first.
    """
    try:
        problem = with_blocks_inlined(without_objective(problem).replace(expressions=(), start=None))[0]
    except ModelError:
        return FeasibilityRelaxation(problem)
    search = bool(problem.integer.any() or problem.definitions)
    named, logical = declared(problem.constraints), logical_rows(problem)
    if found := _by_decomposition(problem, named & ~logical, budget(options, search=False)):
        return found
    options = budget(options, search=search)
    first = FeasibilityRelaxation(problem)
    if search and iis and iis.members:
        in_iis = np.zeros(problem.row_count, bool)
        in_iis[[member.number for member in iis.members if member.kind == "constraint"]] = True
        first = _relax_rows(problem, in_iis & ~logical, time_slice(options, options.remaining / 2))[0]
        first.smallest = False
    found, infeasible = _relax_rows(problem, named & ~logical, options)
    if infeasible and logical.any():
        found = _relax_rows(problem, named, options)[0]
        found.smallest = False
    if found.smallest or not first:
        return found
    return min(filter(None, (first, found)), key=lambda changes: sum(abs(c.amount) for c in changes))


def _relax_rows(problem: Problem, movable: Bools, options: Options) -> tuple[FeasibilityRelaxation, bool]:
    """The least change of the `movable` rows, and whether no change of them can be enough."""
    is_lp = not (problem.integer.any() or problem.definitions)
    if is_lp and problem.column_count > _WIDE * problem.row_count:
        options = dataclasses.replace(options, solver_options=_PRIMAL_SIMPLEX)
    solution, exact = solve_subproblem(elastic_problem(problem, movable), options)
    if solution.values is None:
        return FeasibilityRelaxation(problem), solution.status == "infeasible"
    return _read_off(problem, solution.values, exact and solution.status == "optimal"), False


def _by_decomposition(problem: Problem, movable: Bools, options: Options) -> FeasibilityRelaxation | None:
    """The least change of the `movable` rows, if the problem is a long staircase."""
    if not may_be_long(problem.matrix) or (elastic := try_lowered(elastic_problem(problem, movable))) is None:
        return None
    solution = solve_staircase(elastic, options)
    if solution is None or solution.values is None:
        return None
    found = _read_off(problem, solution.values, solution.status == "optimal")
    # The point may break a dense row, which adds a change that the bound did not count.
    total = sum(abs(change.amount) for change in found)
    return found if total <= elastic.objective.at(solution.values) * (1 + _ROUNDING) else None


def _read_off(problem: Problem, values: Floats, smallest: bool) -> FeasibilityRelaxation:
    """The changes that make this solution of the elastic problem feasible; none if they fail their check."""
    point = values[: problem.column_count]
    point = problem.completed(np.where(problem.integer, np.round(point), point))
    changes = _changes(problem, point)
    if check_point(relaxed(problem, changes), point).violated:
        return FeasibilityRelaxation(problem)
    return FeasibilityRelaxation(problem, citing_fixes(problem, changes), smallest)


def relaxed(problem: Problem, changes: Sequence[BoundChange]) -> Problem:
    """The problem with these changes made."""
    row_lower, row_upper = problem.row_lower.copy(), problem.row_upper.copy()
    lower, upper = problem.lower.copy(), problem.upper.copy()
    for kind, _, number, amount, old, new in changes:
        if kind != "constraint":
            (lower if amount < 0 else upper)[number] = new
        elif math.isinf(amount):
            row_lower[number], row_upper[number] = -np.inf, np.inf
        else:
            for bounds in (row_lower, row_upper):
                if bounds[number] == old:
                    bounds[number] = new
    return problem.replace(row_lower=row_lower, row_upper=row_upper, lower=lower, upper=upper)


def _changes(problem: Problem, point: Floats) -> list[BoundChange]:
    """The changes that move each violated bound to where the point is."""
    matrix, logical = problem.matrix, logical_rows(problem)
    activities, violated = matrix @ point, np.zeros(problem.row_count, bool)
    exact = np.zeros(problem.column_count, bool)
    violated[violated_rows(rows_of(problem), point, exact)[0]] = True
    violated &= declared(problem.constraints)
    changes = []
    for bounds, side in ((problem.row_upper, 1.0), (problem.row_lower, -1.0)):
        for row in np.flatnonzero(violated & (side * (activities - bounds) > 0)).tolist():
            declaration, old = problem.constraint_at(row), float(bounds[row])
            move = side * math.inf if logical[row] else _tidy(activities[row] - old)
            if problem.row_lower[row] < problem.row_upper[row] and math.isfinite(move):
                move = float(_ROUNDED_UP.create_decimal(repr(move)))
            new, amount = move if math.isinf(move) else old + move, -move if declaration.flipped else move
            changes.append(BoundChange("constraint", declaration, row, amount, old, new))
    sides: list[tuple[Kind, Floats, float]] = [("upper", problem.upper, 1.0), ("lower", problem.lower, -1.0)]
    crossed = declared(problem.variables) & (problem.integer | (problem.lower >= problem.upper))
    for kind, bounds, side in sides:
        for column in np.flatnonzero(crossed & (side * (point - bounds) > 1e-9)).tolist():
            old = float(bounds[column])
            move = _tidy(point[column] - old)
            new = move if math.isinf(move) else old + move
            changes.append(BoundChange(kind, problem.variable_at(column), column, move, old, new))
    return changes


def _tidy(amount: float) -> float:
    """25 for 24.9999999997."""
    short = float(f"{amount:.8g}")
    return short if abs(short - amount) <= 1e-8 * min(1.0, abs(amount)) else float(amount)
