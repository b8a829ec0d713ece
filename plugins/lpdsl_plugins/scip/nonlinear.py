"""SCIP's spatial branch and bound, whose point is polished and checked against the user's own formulas."""

from __future__ import annotations

import dataclasses

import numpy as np

import lpdsl
from lpdsl import Floats, Options, Problem, Solution
from lpdsl_plugins.scip.search import scip_search

#: SCIP's own, at which its LP solver may succeed where it fails at a tighter one.
_OWN_TOLERANCE = 1e-6


def solve_nonlinear(problem: Problem, options: Options) -> Solution:
    best = Solution("unknown")
    # Polishing may cost a little of the objective.
    own = dataclasses.replace(options, gap=options.gap / 2)
    loose = dataclasses.replace(
        own, solver_options={"numerics/feastol": _OWN_TOLERANCE, **own.solver_options}
    )
    # SCIP's gap leaves out the objective's constant, which may cancel most of the rest.
    tight = dataclasses.replace(own, gap=own.gap / 100)
    for limits, strict in ((own, False), (tight, True), (loose, False)):
        if limits is loose and best.values is not None:
            break
        claim = scip_search(lpdsl.away_from_poles(problem), limits, strict)
        if claim.status == "unbounded" and best.values is None:
            return _unbounded_if_feasible(problem, options)
        if claim.status == "infeasible" and best.values is None:
            return _infeasible_unless_refuted(problem, options)
        if claim.values is not None:
            checked = _checked(problem, claim, options)
            if checked.status == "optimal":
                return checked
            if claim.status == "optimal" and (column := _trickling(problem, claim.values)) is not None:
                return _by_cases(problem, column, checked, options)
            if checked.values is not None or best.values is None:
                best = checked
            if claim.status == "optimal" and checked.bound is None and checked.values is not None:
                break
            problem = problem.replace(start=checked.values)
        elif best.values is None:
            best = claim
        if claim.notes:
            break
    if best.values is not None:
        return best
    return Solution("unknown", bound=best.bound, notes=best.notes or ("SCIP ran into numerical trouble.",))


def _trickling(problem: Problem, point: Floats) -> int | None:
    """The binary whose slight fraction lets most through a big-M, if that is enough to matter."""
    matrix, is_open = problem.matrix, problem.integer & (problem.lower == 0) & (problem.upper == 1)
    flows = np.abs(matrix.values * ((point - np.rint(point)) * is_open)[matrix.columns])
    return int(matrix.columns[flows.argmax()]) if flows.max(initial=0) > _OWN_TOLERANCE else None


def _by_cases(problem: Problem, column: int, known: Solution, options: Options) -> Solution:
    """With a binary fixed at 0 and at 1. Progress is not shown, since it holds only for one case."""
    quiet, sense, cases = dataclasses.replace(options, report=Options().report), problem.objective.sense, []
    for value in (0, 1):
        fixed = problem.fixed(np.arange(problem.column_count) == column, value)
        cases.append(solve_nonlinear(fixed.replace(start=None), quiet))
    cases = [case for case in cases if case.status != "infeasible"]
    if any(case.status == "unbounded" for case in cases):
        return Solution("unbounded")
    points = [case.values for case in (*cases, known) if case.values is not None]
    notes = next((case.notes for case in cases if case.notes), ())
    if not points:
        return cases[0] if len(cases) == 1 else Solution("unknown" if cases else "infeasible", notes=notes)
    bounds = [-np.inf if case.bound is None else sense * case.bound for case in cases]
    best = min(points, key=lambda point: sense * problem.objective.at(point))
    claim = Solution("optimal", best, sense * min(bounds, default=-np.inf), notes=notes)
    return lpdsl.verify(problem, claim, options)


def _checked(problem: Problem, claim: Solution, options: Options) -> Solution:
    assert claim.values is not None
    point = lpdsl.polished(problem, claim.values)
    if (doubt := lpdsl.near_pole(problem, point)) is not None:
        claim = dataclasses.replace(claim, status="feasible", bound=None, notes=(*claim.notes, doubt))
    checked = lpdsl.verify(
        problem, lpdsl.sharpened(problem, dataclasses.replace(claim, values=point)), options
    )
    if checked.values is None:
        checked.bound = claim.bound
    return checked


def _any_point(problem: Problem, options: Options) -> Solution:
    """After SCIP has found that there is no optimum."""
    quiet = dataclasses.replace(options, report=Options().report)
    if not problem.objective.cost.any():
        doubt = lpdsl.near_pole(problem, None)
        # The rows may conflict whatever the nonlinear terms are.
        if doubt and scip_search(problem.replace(definitions=()), quiet, False).status != "infeasible":
            return Solution("unknown", notes=(doubt,))
        return Solution("infeasible")
    return dataclasses.replace(solve_nonlinear(lpdsl.without_objective(problem), quiet), bound=None)


def _unbounded_if_feasible(problem: Problem, options: Options) -> Solution:
    return found if (found := _any_point(problem, options)).values is None else Solution("unbounded")


def _infeasible_unless_refuted(problem: Problem, options: Options) -> Solution:
    """SCIP also says `infeasible` where every solution's objective is beyond 1e20."""
    if (found := _any_point(problem, options)).values is None:
        return found
    return Solution(
        "feasible", found.values, notes=("The objective is too large for SCIP; use larger units.",)
    )
