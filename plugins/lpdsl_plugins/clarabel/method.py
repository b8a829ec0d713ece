"""Runs Clarabel until its answer is proved: first as the model stands, and then scaled by what was found."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats, Options, Problem, Solution
from lpdsl_plugins.clarabel.run import run

#: Clarabel's own settings refine each step to 13 digits, and keep to one scaling of the exponential and power
#: cones until their steps are very short. Both cost time.
_QUICK = {
    "iterative_refinement_reltol": 1e-10,
    "iterative_refinement_abstol": 1e-10,
    "static_regularization_constant": 1e-10,
    "min_switch_step_length": 0.3,
}
#: With more rows, a first try trades some accuracy for speed.
_MANY_ROWS = 2_000
#: Each try's tolerance as a share of the gap, whether it is scaled by the last point, and further settings.
_TRIES: tuple[tuple[float, bool, dict[str, Any]], ...] = (
    (1e-2, False, _QUICK),
    (1e-5, True, {}),
    (1e-5, True, {}),
    (1e-6, False, {"max_step_fraction": 0.9, "static_regularization_constant": 1e-11}),
    (1e-6, True, {"max_step_fraction": 0.8, "equilibrate_enable": False}),
)
#: A gap this small shows that the scaling will do, so the tries that keep it come first.
_CLOSE = 1e-4
#: A point is polished until it meets its rows to this share of their terms, and then to the second.
_ROUGH, _FINE = 1e-7, 1e-9
_UNPROVED = "Clarabel could not prove an optimum."


def solve(problem: Problem, options: Options) -> Solution:
    best, last, iterations = Solution("unknown"), None, 0
    tries = list(_TRIES[: 1 if options.solver_options else None])
    while tries:
        share, is_scaled, settings = tries.pop(0)
        near = _magnitudes(last) if is_scaled and last is not None else None
        conic = lpdsl.Conic(problem, None if near is None else near[: problem.column_count])
        units = np.ones(conic.matrix.n_cols)
        if near is not None:
            units[: len(near)] = np.abs(near)
        tolerance = share * float(np.clip(options.gap, 1e-8, 1e-6))
        tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], tolerance)
        if settings is _QUICK:
            settings = settings | _suited(conic, tolerance)
        try:
            found = run(conic, tolerances | settings, units, options)
        except lpdsl.Stopped:
            break
        iterations += found.iterations
        if not np.isfinite(found.point).all() or not np.isfinite(found.duals).all():
            continue
        if "Infeasible" in found.status:
            if "Primal" in found.status and best.values is None and conic.refutes(found.duals):
                return Solution("infeasible", iterations=iterations)
            is_ray = "Dual" in found.status and conic.is_ray(found.point)
            if is_ray or (last is None and problem.objective.cost.any()):
                # Huge values look like either verdict, and any feasible point shows how to scale them.
                if (feasible := solve(lpdsl.without_objective(problem), options)).values is None:
                    return feasible
                if is_ray:
                    return Solution("unbounded", iterations=iterations)
                last = feasible.values
        else:
            best = _better(problem, best, conic.solution(found.point, found.duals), options)
            last = found.point.copy()
            if best.bound and best.objective and math.isclose(best.bound, best.objective, rel_tol=_CLOSE):
                tries.sort(key=lambda each: each[1])
            if best.values is not None:
                last[: problem.column_count] = best.values
        if best.status == "optimal" or options.should_stop():
            break
    best.iterations = iterations
    if best.status != "optimal":
        is_limited = options.should_stop() or options.solver_options
        doubt = None if best.values is None else lpdsl.near_pole(problem, best.values)
        best.notes = (lpdsl.why_stopped(options) if is_limited else doubt or _UNPROVED,)
        best.bound = best.duals = best.reduced_costs = None
    return best


def _suited(conic: lpdsl.Conic, tolerance: float) -> dict[str, Any]:
    sizes = conic.cones
    is_symmetric = not sizes.exponential and not len(sizes.power)
    # Clarabel measures residuals against the whole point, and here one more digit is cheap.
    settings = {"tol_feas": tolerance / 10} if is_symmetric else {}
    if conic.matrix.n_rows > _MANY_ROWS:
        # Only long cones need their steps refined. Among many other cones, full steps end in a stall.
        settings["iterative_refinement_enable"] = bool((sizes.second_order > 4).any())
        settings["max_step_fraction"] = 0.99 if is_symmetric else 0.9
    return settings


def _magnitudes(point: Floats) -> Floats:
    """The point, but with a usual size for a value that may be what is left of 0."""
    usual = min(1.0, np.abs(point).max()) or 1.0
    return np.where(np.abs(point) > 1e-9 * usual, point, usual)


def _better(problem: Problem, best: Solution, claim: Solution, options: Options) -> Solution:
    """The claim once it is verified, unless it is unproved and no better than `best`."""
    assert claim.values is not None and claim.duals is not None
    for target, accuracy in _targets(problem, claim.duals):
        point = lpdsl.polished(target, claim.values, accuracy)
        activity = problem.matrix @ point
        misses = np.abs(activity.clip(problem.row_lower, problem.row_upper) - activity)
        # The duals say what the point may gain from the rows that it still misses.
        refined = not np.abs(claim.duals) @ misses > options.gap * max(abs(claim.bound or 0), 1)
        sharp = lpdsl.sharpened(problem, dataclasses.replace(claim, values=point, refined=refined))
        if (checked := lpdsl.verify(problem, sharp, options)).status == "optimal":
            return checked
        if checked.objective is not None and (
            best.objective is None or problem.objective.sense * (checked.objective - best.objective) < 0
        ):
            best = checked
    return best


def _targets(problem: Problem, duals: Floats) -> Iterator[tuple[Problem, float]]:
    """Rows to polish a point onto, and how closely."""
    yield problem, _ROUGH
    yield problem, _FINE
    # Moving many tiny values onto their bounds leaves slack in rows that have a price, which costs.
    prices, lower, upper = problem.objective.sense * duals, problem.row_lower, problem.row_upper
    lower, upper = np.where(prices < 0, upper, lower), np.where(prices > 0, lower, upper)
    yield problem.replace(row_lower=lower, row_upper=upper), _FINE
