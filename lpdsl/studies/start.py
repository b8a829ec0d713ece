"""`--start`: a plan is made into a solution, from which the search begins.

The plan's integers are kept and the rest is solved for. If that is infeasible, the fewest integers are
changed that make it feasible.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from lpdsl.core import edit
from lpdsl.core.arrays import Floats, Ints
from lpdsl.core.errors import ModelError, plural
from lpdsl.core.grow import with_columns, with_rows, without_objective
from lpdsl.core.linear import Linear
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution, Solve, why_stopped
from lpdsl.numerics.propagation import integer_bounds
from lpdsl.numerics.verify import check_point
from lpdsl.pipeline import solve_problem
from lpdsl.reformulate.elastic import elastic_columns
from lpdsl.reports.layout import number
from lpdsl.studies.plan import Assignment, Plan
from lpdsl.studies.solutions import as_solution_of, block_integers, is_in_block

#: Completing a start gets this share of the time that is left, and without a limit this many seconds.
_SHARE, _SECONDS = 1 / 3, 30.0
#: The search that follows will close the gap.
_LOOSE_GAP = 0.01


def solve_from(plan: Plan, solve: Solve, problem: Problem, options: Options) -> Solution:
    """The solution is no worse than the completed start, even by a method that ignores starts."""
    assignments = plan.assignments(problem, strict=False)
    notes = []
    if skipped := sum(assignment.skipped for assignment in assignments):
        notes.append(f"Skipped {plural(skipped, 'member')} of the start that the model lacks.")
    point = np.full(problem.column_count, np.nan)
    for name, positions, values, *_ in assignments:
        if not is_in_block(problem, name):
            point[problem.variable(name).start + positions] = values
    known, changed = _completed(problem, point, assignments, options)
    if known is not None and known.values is not None:
        point = known.values
        how = f", after {plural(changed, 'integer')} changed to make it feasible" if changed else ""
        notes.append(f"The start has the objective {number(problem.objective.at(point), 10)}{how}.")
    elif changed is None:
        notes.append(
            "The start could not be made feasible" + " in its share of the time" * options.should_stop() + "."
        )
    solution = solve(problem.replace(start=point), options)
    if known is not None and _is_better(problem, known, solution):
        stopped = solution.notes or (why_stopped(options),)
        solution = dataclasses.replace(known, status="feasible", bound=solution.bound, notes=stopped)
    return dataclasses.replace(solution, notes=(*notes, *solution.notes))


def _is_better(problem: Problem, known: Solution, found: Solution) -> bool:
    if found.status not in ("feasible", "unknown") or known.objective is None:
        return False
    return found.objective is None or problem.objective.sense * (known.objective - found.objective) < 0


def _completed(
    problem: Problem, point: Floats, assignments: Sequence[Assignment], options: Options
) -> tuple[Solution | None, int | None]:
    """A solution, and how many integers it changes. The count is `None` if a search for one failed."""
    given = None
    if not problem.blocks:
        values, violation, violated = check_point(problem, point)
        if not violated:
            given = Solution("feasible", values, objective=problem.objective.at(values), violation=violation)
    columns = np.flatnonzero(problem.integer & ~np.isnan(point))
    lower, upper = integer_bounds(problem.lower, problem.upper, problem.integer)
    targets = np.clip(np.rint(point[columns]), lower[columns], upper[columns])
    linked = problem
    for name, positions, values, *_ in assignments:
        if is_in_block(problem, name) and name in block_integers(problem):
            # Its zeros are nearly all of a large block's members, and mostly follow from the rest.
            linked, links = edit.with_columns_for(linked, name, positions[values != 0])
            columns, targets = np.append(columns, links), np.append(targets, np.rint(values[values != 0]))
    columns, lasts = np.unique(columns[::-1], return_index=True)
    targets = targets[::-1][lasts]
    if given is not None or not len(columns):
        return given, 0
    seconds = _SHARE * options.remaining if math.isfinite(options.time_limit) else _SECONDS
    brief = Options(seconds, max(options.gap, _LOOSE_GAP), options.threads, interrupted=options.interrupted)
    try:
        found, changed = solve_problem(edit.with_fixed(linked, columns, targets), brief), 0
        if found.status == "infeasible":
            found = solve_problem(_nearest(linked, columns, targets), brief)
            if found.values is not None:
                nearest = np.rint(found.values[columns])
                changed = int(np.count_nonzero(nearest != targets))
                rest = solve_problem(edit.with_fixed(linked, columns, nearest), brief)
                found = found if rest.values is None else rest
    except ModelError:
        return None, None  # If the model is at fault, its own solve will say so.
    if found.values is None or found.status == "approximate":
        return None, None
    return as_solution_of(problem, found, with_duals=False), changed


def _nearest(problem: Problem, columns: Ints, targets: Floats) -> Problem:
    """Minimises the total distance of these columns from their targets."""
    rows = Rows(Linear.of_columns(columns).matrix(problem.column_count), targets, targets)
    held = with_rows(without_objective(problem).replace(start=None), rows)
    return with_columns(held, elastic_columns(held, np.arange(held.row_count) >= problem.row_count))
