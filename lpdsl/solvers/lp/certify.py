"""Holds HiGHS's claim about an LP to its evidence, and says what is tried next when the evidence fails.

| Claim      | Evidence                                                                         |
| optimal    | A point that violates no row beyond noise, and duals that prove its objective     |
| infeasible | A weighted sum of rows that the bounds forbid (Farkas's lemma)                    |
| unbounded  | A ray that nothing stops                                                          |
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.grow import rows_of
from lpdsl.core.problem import Problem
from lpdsl.numerics import scaling as scale
from lpdsl.numerics.duality import dual_bound
from lpdsl.numerics.farkas import aggregate_rows, bounds_cross, is_ray
from lpdsl.numerics.feasibility import tolerated_violations
from lpdsl.numerics.gap import allowed_gap, rests_on_rounding
from lpdsl.numerics.tolerances import COMPUTED, EPSILON, FEASIBILITY, ROUNDING, SHARP
from lpdsl.numerics.verify import check_point
from lpdsl.solvers.highs.lp import HighsLP, LPResult, Setup
from lpdsl.solvers.highs.runner import LIMITS, Ending, recheck_options

_REFINEMENTS = 4
#: A round of refinement scales the worst violation up to this size, by this factor at most.
_ZOOMED_VIOLATION, _MOST_ZOOM = 1e-2, 1e12


def _is_tiny(problem: Problem) -> bool:
    from lpdsl.solvers.exact import is_tiny  # Most solves never need `fractions`.

    return is_tiny(problem)


class Certifier:
    """Checks claims about `problem`, a continuous minimisation that is loaded in `lp`."""

    def __init__(self, problem: Problem, lp: HighsLP) -> None:
        self.problem, self.options = problem, lp.options
        #: The LP as it was last loaded.
        self.lp = lp
        self._earlier = -lp.iterations
        #: The best outcome with a point that passes, and the verdicts that came without evidence.
        self._best: LPResult | None = None
        self._verdicts: list[LPResult] = []

    @property
    def iterations(self) -> int:
        return self._earlier + self.lp.iterations

    def certified(self, claim: LPResult) -> LPResult:
        """The claim if its evidence holds, or else the first proved result of another way of solving.

        In order, it tries strict tolerances, rational arithmetic if the LP is tiny, `_other_setups`, and
        rational arithmetic if it is small. Failing those, it gives the best point or verdict that it saw.
        """
        problem, lp = self.problem, self.lp
        if settled := self._settled(claim):
            return settled
        from lpdsl.solvers import exact

        if self._best and claim.ending not in LIMITS and not (lp.abandoned or lp.setup.strict):
            lp.make_strict(problem.objective.cost)
            if settled := self._settled(claim := lp.solve(problem.objective.cost)):
                return settled
        if exact.is_tiny(problem) and claim.ending not in LIMITS and (settled := self._exactly()):
            return settled
        for setup in self._other_setups(lp.setup):
            if claim.ending in LIMITS or (self._best and self._best.status == "optimal") or self._agreed():
                break
            if settled := self._settled(claim := self._afresh(setup)):
                return settled
        if (best := self._best) and best.status == "optimal":
            return self._agreed() or best
        if settled := self._agreed():
            return settled
        if claim.ending not in LIMITS and exact.is_small(problem) and (settled := self._exactly()):
            return settled
        if best:
            return best._replace(ending=claim.ending)
        # A verdict that is nearly always right stands once the time for a second look is up.
        if self._verdicts and not self.options.should_stop():
            return self._verdicts[0]
        return LPResult("unknown", claim.ending)

    def _settled(self, claim: LPResult) -> LPResult | None:
        """The claim, perhaps refined, if its evidence holds. Otherwise it is kept as a last resort."""
        problem = self.problem
        if claim.status in ("optimal", "feasible"):
            return self._proved(claim)
        if claim.status == "infeasible":
            if self._is_refuted(claim) or (not self._verdicts and bounds_cross(problem)):
                return None if self._best and self._best.status == "optimal" else claim
            if scale.lost_entry(problem, self.lp.scaling) is None:
                self._verdicts.append(claim)
        if claim.status == "unbounded" and not self.lp.abandoned:
            ray = self.lp.primal_ray(problem.lower, problem.upper, problem.row_lower, problem.row_upper)
            # Rows that are met only within tolerance are no start for a ray.
            if ray is not None and is_ray(problem, ray) and not _is_tiny(problem):
                return claim
            if self.lp.setup.huge_bounds or not scale.has_huge_bounds(problem):
                self._verdicts.append(claim)
        return None

    def _is_refuted(self, claim: LPResult) -> bool:
        rows, lower, upper = rows_of(self.problem), self.problem.lower, self.problem.upper
        return claim.ray is not None and aggregate_rows(rows, lower, upper, claim.ray).is_valid

    def _proved(self, claim: LPResult) -> LPResult | None:
        """Refines the point until it violates no row, and returns it if the duals then prove it optimal."""
        problem, room = self.problem, 0.0
        for left in reversed(range(_REFINEMENTS + 1)):
            point, violation, violated = check_point(problem, claim.values)
            is_clean = not (violated or (violation and len(tolerated_violations(rows_of(problem), point)[0])))
            if is_clean or not left or claim.status != "optimal" or (violated and violated.kind == "value"):
                break
            refined = _refined(self.lp, problem, point.clip(problem.lower, problem.upper), room)
            if refined.status == "optimal":
                claim = refined
            elif self._is_refuted(refined):
                return refined
            elif room or self.lp.abandoned:
                if refined.status == "infeasible" and self._is_trickle(point):
                    self._verdicts.append(refined)
                    return None
                # Rows that conflict by less than the tolerance cannot be met any better.
                is_clean = refined.status == "infeasible"
                break
            else:
                room = ROUNDING / 2
        if violated:
            return None
        claim = claim._replace(values=point)
        # Where the rows conflict a little, or their last digits count, the exact optimum may differ.
        prefers_exact = (
            is_clean and (room or rests_on_rounding(problem, point, claim.duals)) and _is_tiny(problem)
        )
        if is_clean and not prefers_exact and self._is_proof(claim, SHARP):
            return claim._replace(status="optimal")
        is_optimal = is_clean and self._is_proof(claim, COMPUTED)
        if is_optimal or not self._best:
            self._best = claim._replace(status="optimal" if is_optimal else "feasible")
        return None

    def _is_trickle(self, point: Floats) -> bool:
        """Whether a violation is large beside its row's terms, so that a big-M could amplify it."""
        inexact_rows, violations = tolerated_violations(rows_of(self.problem), point)
        matrix = self.problem.matrix.take(inexact_rows)
        terms = matrix.row_sums(np.abs(matrix.values * point[matrix.columns]))
        return bool((violations > FEASIBILITY * terms).any()) and scale.is_ill_conditioned(self.problem)

    def _is_proof(self, claim: LPResult, accuracy: float) -> bool:
        objective = self.problem.objective
        bound = dual_bound(self.problem, claim.values, claim.duals, accuracy)
        allowed = allowed_gap(objective, claim.values, min(self.options.gap, FEASIBILITY))
        return bound is not None and objective.at(claim.values) - bound <= allowed

    def _exactly(self) -> LPResult | None:
        from lpdsl.solvers.exact import solve_exactly

        found = solve_exactly(self.problem, self.options)
        self._earlier += found.iterations
        if found.values is not None and found.duals is not None:
            point, _, violated = check_point(self.problem, found.values)
            return None if violated else LPResult("optimal", Ending.kOptimal, point, found.duals)
        if found.status == "infeasible" and self._best:
            return self._best if self._best.status == "optimal" else None
        return None if found.status == "unknown" else LPResult(found.status, Ending.kNotset)

    def _agreed(self) -> LPResult | None:
        """An unproved verdict that runs with different settings agree on, and that no point contradicts."""
        for status in ("unbounded", "infeasible")[: 1 if self._best else 2]:
            # HiGHS can miss a feasible set with no interior, so one of the runs must have had relaxed rows.
            same = [claim for claim in self._verdicts if claim.status == status]
            if len(same) > 1 and (status == "unbounded" or len(same) > 2 or self.lp.setup.relaxed):
                return same[0]
        return None

    def _afresh(self, setup: Setup) -> LPResult:
        self._earlier += self.lp.iterations
        options = recheck_options(self.options) if self._verdicts and not self._best else self.options
        self.lp = HighsLP(self.problem, options, setup)
        claim = self.lp.solve(self.problem.objective.cost)
        self.lp.options = self.options
        if claim.status == "feasible" and not self.options.should_stop() and options.should_stop():
            return self.lp.solve(self.problem.objective.cost)
        return claim

    def _other_setups(self, first: Setup) -> Iterator[Setup]:
        has_huge_bounds = scale.has_huge_bounds(self.problem)
        if has_huge_bounds:
            yield Setup(first.style, huge_bounds=True)
        if self._verdicts:
            yield Setup(first.style, presolve=False)
            yield Setup(first.style, presolve=False, relaxed=True)
        styles: tuple[scale.Style, ...] = ("balanced", "equilibrated", "none")
        for strict in (True, False):
            yield from (Setup(style, strict, presolve=False, huge_bounds=has_huge_bounds) for style in styles)
        yield from (Setup(style, interior="ipx") for style in styles)


def _refined(lp: HighsLP, problem: Problem, point: Floats, room: float) -> LPResult:
    """One round of iterative refinement (Gleixner, Steffy and Wolter, 2016), from the present basis.

    The LP is shifted so that the point is its origin, and scaled up so that the point's violations are far
    above HiGHS's tolerances. Each row is relaxed by `room` times the size of its terms.
    """
    matrix, rows, columns = problem.matrix, np.arange(problem.row_count), np.arange(problem.column_count)
    products = matrix.values * point[matrix.columns]
    activity, terms = matrix.row_sums(products), matrix.row_sums(np.abs(products))
    lower, upper = (
        np.where(np.abs(left := side - activity) <= EPSILON * terms, 0, left) + way * room * terms
        for side, way in ((problem.row_lower, -1), (problem.row_upper, 1))
    )
    worst = (np.maximum(lower, -upper) * lp.scaling.rows).max(initial=0)
    zoom = float(scale.power_of_two(np.clip(_ZOOMED_VIOLATION / worst, 1, _MOST_ZOOM))) if worst else 1.0
    lp.set_bounds(columns, zoom * (problem.lower - point), zoom * (problem.upper - point))
    lp.set_row_bounds(rows, zoom * lower, zoom * upper)
    outcome = lp.solve(problem.objective.cost)
    if not lp.abandoned:
        lp.set_bounds(columns, problem.lower, problem.upper)
        lp.set_row_bounds(rows, problem.row_lower, problem.row_upper)
    if outcome.status != "optimal":
        return outcome
    at_bounds = [outcome.values == zoom * (side - point) for side in (problem.lower, problem.upper)]
    values = np.select(at_bounds, [problem.lower, problem.upper], point + outcome.values / zoom)
    return outcome._replace(values=values)
