"""`--solver NAME`: solving with any solver that Pyomo drives, without taking its word for the answer."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from lpdsl.bridge.driver import Claim, Driver
from lpdsl.core.arrays import Bools
from lpdsl.core.errors import ModelError
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.files.outside import DROPPED
from lpdsl.plugin.in_turn import solve_in_turn
from lpdsl.solving import mip, scale, tighten
from lpdsl.solving.convexity import require_convex
from lpdsl.solving.grow import with_rows
from lpdsl.solving.load import REFUSED, check_numbers, refuse_coefficient
from lpdsl.solving.quadratic.certificate import tangent_bound
from lpdsl.solving.runner import why_stopped
from lpdsl.solving.tolerances import broken_rows, could_buy, row_maxima
from lpdsl.solving.verify import check_point


def solve_with(solver_name: str, problem: Problem, options: Options) -> Solution:
    """Solves a plain problem through its Pyomo model. The solution has yet to pass the verifier."""
    driver = Driver(solver_name, options)
    check_numbers(problem)
    if problem.later_objectives:
        return solve_in_turn(problem, lambda stage: _solve(driver, stage), options)
    return _solve(driver, problem)


def _solve(driver: Driver, problem: Problem) -> Solution:
    if problem.objective.hessian is not None:
        _check_quadratic(driver, problem)
    if problem.integer.any() and problem.objective.hessian is None:
        solution = Search(driver, problem).solve()
    else:
        solution = _solve_once(driver, problem)
    if solution.status in ("feasible", "unknown"):
        unproved = f"The solver `{driver.name}` stopped without a proof that holds for this model."
        solution.notes = (why_stopped(driver.options) if driver.options.should_stop() else unproved,)
    return solution


def _check_quadratic(driver: Driver, problem: Problem) -> None:
    objective = problem.objective
    require_convex(problem)
    if driver.family in ("glpk", "cbc") or (driver.family == "highs" and problem.integer.any()):
        kind = "a quadratic objective" + (" with integer variables" if driver.family == "highs" else "")
        raise ModelError(
            f"the solver `{driver.name}` cannot solve {kind}", objective.span, "the default method can"
        )


class Search(mip.Search):
    """The search that makes a MIP safe against big-M leaks, with each of its MIPs given to the driver."""

    def __init__(self, driver: Driver, problem: Problem) -> None:
        # The LPs that check a solution go to HiGHS, which does not know the other solver's options.
        super().__init__(problem, dataclasses.replace(driver.options, solver_options={}), None)
        self.driver = driver

    def run_solver(
        self, model: Problem, scaling: scale.Scaling, factor: float, floor: float | None, strict: bool
    ) -> mip.Run:
        gap = 0.98 * self.gap if floor is not None else max(0.5, self.options.gap)
        claim = _run(self.driver, model, scaling, factor, gap, strict)
        if claim.ending == "no optimum":
            return mip.Run("infeasible" if _is_infeasible(self.driver, model, scaling) else "unbounded", [])
        self.stopped = self.stopped or claim.ending == "stopped"
        points = [] if claim.values is None else [claim.values]
        return mip.Run("optimal" if claim.ending == "optimal" else "unknown", points, claim.bound)


def _solve_once(driver: Driver, problem: Problem) -> Solution:
    """Solves an LP or a quadratic problem."""
    objective = problem.objective
    sign = -1.0 if objective.maximize else 1.0
    hessian = objective.hessian and objective.hessian.with_values(sign * objective.hessian.values)
    lower, upper = tighten.whole_bounds(problem.lower, problem.upper, problem.integer)
    # Without its constant, which a solver would count in the gap.
    least = problem.replace(
        objective=Objective(sign * objective.cost, hessian=hessian), lower=lower, upper=upper
    )
    style: scale.Style = "none" if scale.is_ordinary(least) else scale.best_style(least)
    if hessian is None and scale.wants_magnifying(least):
        style = "magnified"
    scaling = scale.scaling_for(least, style)
    claim = _optimise(driver, least, scaling)
    if hessian is None and _owes_to_tolerance(least, claim, driver.options.gap):
        again = _optimise(driver, least, scale.magnified(least, scaling))
        claim = again if again.ending == "optimal" else claim
    if claim.ending == "no optimum":
        if _is_infeasible(driver, least, scaling):
            return Solution("infeasible")
        return Solution("unbounded" if _is_unbounded(driver, least, scaling) else "unknown")
    if claim.values is None:
        return Solution("unknown")

    solution, bound = Solution("feasible", claim.values), claim.bound
    if claim.duals is not None:
        gradient = least.objective.cost + (0 if hessian is None else hessian @ claim.values)
        proved = tangent_bound(least, claim.values, claim.duals)
        bound = -math.inf if proved is None else proved
        solution.duals = sign * claim.duals + 0.0
        solution.reduced_costs = sign * gradient - problem.matrix.weighted(solution.duals)
    if (
        problem.integer.any()
        and (tighten.leverage(least, tighten.likely_sizes(least)) >= tighten.UNSAFE).any()
    ):
        bound = -math.inf
    if math.isfinite(bound):
        solution.bound = objective.offset + sign * bound
        solution.status = "optimal" if claim.ending == "optimal" else "feasible"
    return solution


def _optimise(driver: Driver, problem: Problem, scaling: scale.Scaling) -> Claim:
    sizes, hessian = problem.objective.cost * scaling.columns, problem.objective.hessian
    if hessian is not None:
        sizes = np.append(sizes, scale.Scaling(scaling.columns, scaling.columns).of_matrix(hessian).values)
    return _run(driver, problem, scaling, scale.cost_factor(sizes), 0.98 * driver.options.gap, strict=True)


def _owes_to_tolerance(problem: Problem, claim: Claim, gap: float) -> bool:
    if claim.ending != "optimal" or claim.values is None or claim.duals is None:
        return False
    point, violation, _ = check_point(problem, claim.values)
    return could_buy(problem.objective, point, violation * np.abs(claim.duals).sum(), gap)


def _any_point(driver: Driver, problem: Problem, scaling: scale.Scaling) -> Claim:
    return _run(driver, problem.replace(objective=Objective(np.zeros(problem.column_count))), scaling)


def _is_infeasible(driver: Driver, problem: Problem, scaling: scale.Scaling) -> bool:
    """For a problem that has no optimum: solvers and Pyomo confuse infeasible with unbounded."""
    objective = problem.objective
    favoured = np.where(objective.cost > 0, problem.lower, problem.upper)[objective.cost != 0]
    return (
        bool((np.abs(favoured) < scale.FAR).all())
        or _any_point(driver, problem, scaling).ending == "no optimum"
    )


def _is_unbounded(driver: Driver, problem: Problem, scaling: scale.Scaling) -> bool:
    """Whether there is a point, and a direction that nothing stops in which the objective falls."""
    objective, width = problem.objective, problem.column_count
    directions = problem.replace(
        row_lower=np.where(np.isfinite(problem.row_lower), 0, -np.inf),
        row_upper=np.where(np.isfinite(problem.row_upper), 0, np.inf),
        lower=np.where(np.isfinite(problem.lower), 0, -np.inf),
        upper=np.where(np.isfinite(problem.upper), 0, np.inf),
        integer=np.zeros(width, bool),
    )
    directions = with_rows(
        directions, tighten.objective_row(objective.cost / np.abs(objective.cost).max(), -1.0)
    )
    if objective.hessian is not None:
        directions = with_rows(directions, Rows(objective.hessian, np.zeros(width), np.zeros(width)))
    searches = ((problem, scaling), (directions, scale.scaling_for(directions, scale.best_style(directions))))
    return all(_any_point(driver, *search).values is not None for search in searches)


def _run(
    driver: Driver,
    problem: Problem,
    scaling: scale.Scaling,
    factor: float = 1.0,
    gap: float = 0.0,
    strict: bool = False,
) -> Claim:
    """Minimises once, in the scaled units, and gives the claim in the problem's own."""
    empty = problem.matrix.counts == 0
    rows = np.flatnonzero(empty)
    limits = Rows(problem.matrix.take(rows), problem.row_lower[rows], problem.row_upper[rows])
    # Solvers take crossed limits for a fault in the input, and may skip a row that has no variables.
    crossed = (problem.lower > problem.upper).any() or (problem.row_lower > problem.row_upper).any()
    if crossed or len(broken_rows(limits, np.zeros(problem.column_count))[0]):
        return Claim("no optimum")
    hessian = problem.objective.hessian
    if empty.all() and hessian is None and not problem.objective.cost.any():
        return Claim("optimal", np.clip(0.0, problem.lower, problem.upper), np.zeros(len(empty)), 0.0)

    scaling = _lifted(problem, scaling)
    scaled = scale.nearby(scale.scaled(problem, scaling, factor))
    if hessian is not None:
        hessian = scale.Scaling(factor * scaling.columns, scaling.columns).of_matrix(hessian)
    sizes = np.abs(scaled.matrix.values)
    _refuse(problem, sizes >= REFUSED)
    lost = (sizes <= DROPPED) & (sizes > 0)
    if lost.any():
        lost &= ~scale.negligible(scaled.matrix, *tighten.implied_bounds(scaled))
    if problem.integer.any():
        _refuse(problem, lost)
    scaled = scaled.replace(
        matrix=scaled.matrix.with_entries(np.flatnonzero(sizes > DROPPED)),
        row_lower=np.where(empty, -np.inf, scaled.row_lower),
        row_upper=np.where(empty, np.inf, scaled.row_upper),
        objective=scaled.objective._replace(hessian=hessian),
    )
    claim = driver.run(scaled, gap, strict)
    values = None if claim.values is None else claim.values * scaling.columns
    duals = None if claim.duals is None else claim.duals * scaling.rows / factor
    # Losing an entry does no harm where the point and the duals can be checked against the true rows.
    unfinished = claim.ending == "stopped" and driver.options.should_stop()
    if (
        lost.any()
        and not unfinished
        and (values is None or duals is None or check_point(problem, values).fault)
    ):
        _refuse(problem, lost)
    return Claim(claim.ending, values, duals, claim.bound / factor)


def _lifted(problem: Problem, scaling: scale.Scaling) -> scale.Scaling:
    """Raises each row until a solver would drop none of its entries, if a factor of a million will do."""
    matrix = scaling.of_matrix(problem.matrix)
    sizes = np.abs(matrix.values)
    small = (sizes <= DROPPED) & (sizes >= 1e-6 * DROPPED)
    if not small.any():
        return scaling
    needed = row_maxima(matrix, np.divide(2 * DROPPED, sizes, out=np.ones(len(sizes)), where=small), 1.0)
    return scaling._replace(rows=scaling.rows * scale.power_of_two(needed))


def _refuse(problem: Problem, entries: Bools) -> None:
    if entries.any():
        refuse_coefficient(
            problem, int(entries.argmax()), "which is too far from the others for an outside solver"
        )
