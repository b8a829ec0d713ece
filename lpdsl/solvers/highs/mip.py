"""One run of HiGHS's own branch and bound. `solvers/mip/guard.py` checks what it claims."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import highspy
import numpy as np

from lpdsl.core.jobs import CrashError
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Progress, Solution, Status, Stopped, why_stopped
from lpdsl.numerics.tolerances import STRICT_INTEGRALITY
from lpdsl.solvers.highs.load import pass_model
from lpdsl.solvers.highs.runner import LIMITS, Ending, configured, run_stoppably

#: With more entries than this the search gets its own process, since some of its phases ignore a stop.
_FORKED_ENTRIES = 3_000
#: So it does where entries differ by this factor, since its presolve can then crash.
_FORKED_SPREAD = 1e8
#: A second presolve gets this long, on top of twice the time of the first.
_PRESOLVE_SECONDS = 0.25
#: HiGHS's large neighbourhood search (LNS) solves smaller MIPs to find solutions, and takes most of the time
#: of an easy model.
_WITHOUT_LNS = {
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
_STATUSES: dict[Ending, Status] = {
    Ending.kOptimal: "optimal",
    Ending.kInfeasible: "infeasible",
    Ending.kUnbounded: "unbounded",
    Ending.kUnboundedOrInfeasible: "unbounded",
}


def search_without_lns(problem: Problem, options: Options, strict: bool = False) -> Solution:
    """A search that spends its time on the bound, and counts on another to suggest solutions."""
    return highs_search(problem, dataclasses.replace(options, solver_options=_WITHOUT_LNS), strict)


def highs_search(problem: Problem, options: Options, strict: bool = False) -> Solution:
    """Minimises. `strict` asks for integers that are very close to whole."""
    started = options.elapsed
    claim = _searched(problem, options, strict)
    if (
        problem.start is None
        or claim.status != "optimal"
        or claim.iterations
        or not problem.objective.cost.any()
    ):
        return claim
    # Where its presolve wrongly finds no solution, HiGHS calls the start optimal. Without one, it owns up.
    brief = options.within(2 * (options.elapsed - started) + _PRESOLVE_SECONDS)
    quiet = dataclasses.replace(brief, log=None, report=lambda _: None, suggested=lambda: None)
    if _searched(problem.replace(start=None), quiet, strict).status == "infeasible":
        return dataclasses.replace(claim, status="feasible", bound=None)
    return claim


def _searched(problem: Problem, options: Options, strict: bool) -> Solution:
    settings: dict[str, Any] = {"mip_abs_gap": 0, "mip_rel_gap": options.gap}
    if strict:
        settings["mip_feasibility_tolerance"] = STRICT_INTEGRALITY
    highs = configured(options, **settings)
    if options.should_stop():
        return Solution("unknown", notes=(why_stopped(options),))
    if not pass_model(highs, problem):
        return Solution("unknown")
    if (start := problem.start) is not None:
        known = np.flatnonzero((start >= problem.lower) & (start <= problem.upper))
        highs.setSolution(len(known), known, start[known])
    # What is known of the search if it has to be killed.
    last = Solution("unknown")

    def report(progress: Progress) -> None:
        last.bound = progress.bound
        options.report(progress)

    def found(point: Any) -> None:
        last.status, last.values = "feasible", point
        options.found(point)

    def claim() -> tuple[Solution, bool]:
        info, ending = highs.getInfo(), highs.getModelStatus()
        has_point = info.primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible)
        values = np.array(highs.getSolution().col_value) if has_point else None
        status = _STATUSES.get(ending, "feasible" if has_point else "unknown")
        is_bound = info.valid and math.isfinite(info.mip_dual_bound) and ending in (Ending.kOptimal, *LIMITS)
        bound = info.mip_dual_bound if is_bound else None
        iterations = max(0, info.simplex_iteration_count)
        return Solution(status, values, bound, iterations=iterations), ending in LIMITS

    watched = dataclasses.replace(options, report=report, found=found)
    matrix = problem.matrix
    fork = matrix.nnz > _FORKED_ENTRIES or matrix.greatest_size > _FORKED_SPREAD * matrix.least_size
    try:
        solution, is_limited = run_stoppably(highs, watched, claim, fork)
    except CrashError:
        solution, is_limited = dataclasses.replace(last, bound=None), False
    except Stopped:
        solution, is_limited = last, True
    return dataclasses.replace(solution, notes=(why_stopped(options),)) if is_limited else solution
