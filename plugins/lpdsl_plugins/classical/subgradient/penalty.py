"""An LP or a convex QP as the least objective + Σ weight(i)·violation(i) within the variables' bounds.

The penalty is exact once each weight is above its row's dual. A row's mean weighted sign during a stage
estimates that dual, so it sets the row's next weight, and it also gives a bound.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.classical.programs import column_units, sizes_of, unit_rows
from lpdsl_plugins.classical.subgradient.stages import LONGEST_STEP, StagedDescent, Steps
from lpdsl_plugins.classical.subgradient.status import with_status

#: Steps or weights this many times their typical size suggest an unbounded or infeasible LP.
_DIVERGED = 1e12
#: After this many steps, it is worth asking once whether there is an optimum at all.
_FIRST_CHECK = 10_000
_MOST_REPAIR_STEPS = 5000


def solve_by_penalty(problem: lpdsl.Problem, options: lpdsl.Options, steps: Steps) -> lpdsl.Solution:
    if (problem.lower > problem.upper).any() or (problem.row_lower > problem.row_upper).any():
        return lpdsl.Solution("infeasible")
    penalty, sense = _Penalty(problem, options), problem.objective.sense
    best = point = penalty.start()
    length = penalty.typical / 10 if steps.rate is None else steps.rate * penalty.slope_size
    descent, bound = StagedDescent(length, options, steps), -math.inf
    check_at: float = _FIRST_CHECK

    def outcome() -> lpdsl.Solution:
        proved = problem.objective.offset + sense * bound if math.isfinite(bound) else None
        notes = ("The descent did not settle.",) if penalty.has_diverged(descent.length) else descent.notes()
        claim = lpdsl.Solution("feasible", penalty.repaired(best, options), proved, notes=notes)
        return dataclasses.replace(with_status(problem, claim, options), iterations=descent.steps)

    while not descent.stopped and not penalty.has_diverged(descent.length):
        mean, point = descent.stage(point, penalty.direction_at, penalty.project)
        bound = max(bound, penalty.bound(penalty.reweigh(descent.resting)))
        value, penalty_term = penalty.value_at(mean)
        if value + penalty_term <= sum(penalty.value_at(best)):
            best = mean
        objective = problem.objective.offset + sense * value
        options.report(lpdsl.Progress(None, None, f"{descent.steps:,} steps, objective near {objective:.6g}"))
        allowed = steps.tolerance * max(abs(value), 1e-3 * penalty.cost_scale)
        if (
            descent.settles_at(value + penalty_term, allowed) or value + penalty_term - bound <= allowed
        ) and penalty_term <= allowed:
            best = mean
            break
        if descent.steps >= check_at:
            check_at = math.inf
            if (early := outcome()).values is None:
                return early
    return outcome()


def repaired(problem: lpdsl.Problem, values: Floats, options: lpdsl.Options) -> Floats:
    """A point near `values` that meets the rows, if least squares finds one."""
    penalty = _Penalty(problem.replace(start=values), options)
    return penalty.repaired(penalty.start(), options)


class _Penalty:
    """The penalty, to be minimised, over rows of length 1 and variables in balanced units."""

    def __init__(self, problem: lpdsl.Problem, options: lpdsl.Options) -> None:
        self._problem = problem
        self._units = units = column_units(problem.matrix, options)
        rows, self._lengths = unit_rows(
            lpdsl.Rows(problem.matrix, problem.row_lower, problem.row_upper), units
        )
        self._matrix = rows.matrix.to_scipy()
        self._transpose = rows.matrix.transposed().to_scipy()
        self._row_lower, self._row_upper = rows.lower, rows.upper
        self._lower, self._upper = problem.lower / units, problem.upper / units
        self._cost = problem.objective.sense * problem.objective.cost * units
        self._hessian = None
        if (hessian := problem.objective.hessian) is not None:
            scales = problem.objective.sense * units[hessian.rows] * units[hessian.columns]
            self._hessian = hessian.with_values(hessian.values * scales).to_scipy()
        #: The size of a typical bound, and of a typical term of the objective.
        self.typical = float(np.median(sizes_of(rows.lower, rows.upper, self._lower, self._upper)))
        price = float(np.median(sizes_of(self._cost)))
        self.cost_scale = price * self.typical
        self._weights = np.full(problem.row_count, price)
        self._pushes = np.zeros(problem.row_count)
        self._steps = 0
        self.slope_size = float(np.linalg.norm(self._cost)) or price

    def has_diverged(self, length: float) -> bool:
        heaviest = float(self._weights.max(initial=0))
        return max(length / self.typical, heaviest / self.slope_size) > _DIVERGED

    def start(self) -> Floats:
        given = self._problem.start
        return self.project(
            np.zeros(len(self._cost)) if given is None else np.nan_to_num(given) / self._units
        )

    def project(self, point: Floats) -> Floats:
        return np.minimum(np.maximum(point, self._lower), self._upper)

    def _excess(self, point: Floats) -> Floats:
        activity = np.asarray(self._matrix @ point)
        excess: Floats = activity - np.minimum(np.maximum(activity, self._row_lower), self._row_upper)
        return excess

    def _gradient(self, point: Floats) -> Floats:
        return self._cost if self._hessian is None else self._cost + self._hessian @ point

    def value_at(self, point: Floats) -> tuple[float, float]:
        """The objective without its constant, and the penalty on violated rows."""
        value = float((self._cost + self._gradient(point)) @ point) / 2
        return value, float(self._weights @ np.abs(self._excess(point)))

    def direction_at(self, point: Floats) -> Floats:
        signs = np.sign(self._excess(point))
        self._pushes += signs
        self._steps += 1
        slope: Floats = self._gradient(point) + self._transpose @ (self._weights * signs)
        if self._hessian is None:
            return slope / self.slope_size
        # A square has no steepest slope, so a step that is too long would make the next one longer.
        return slope / max(self.slope_size, math.sqrt(slope @ slope) / LONGEST_STEP)

    def reweigh(self, resting: bool) -> Floats:
        """Ends a stage. Gives the rows' prices."""
        shares = self._pushes / max(self._steps, 1)
        prices: Floats = -self._weights * shares
        shares = np.abs(shares)
        self._weights[shares > 0.85] *= 2
        # Any change sets the descent moving again, so weights come down only while it rests.
        if resting and shares.any():
            floor = np.median(np.abs(prices[shares > 0]))
            self._weights[(shares < 0.2) & (self._weights > floor)] *= 0.6
        self._pushes[:] = self._steps = 0
        return prices

    def bound(self, prices: Floats) -> float:
        """The bound that these prices prove on the objective without its constant, if it is linear."""
        goal = self._problem.objective
        if self._hessian is not None:
            return -math.inf
        proof = lpdsl.lagrangian_bound(self._problem, goal.sense * prices / self._lengths)
        return -math.inf if proof is None else goal.sense * (proof[0] - goal.offset)

    def repaired(self, point: Floats, options: lpdsl.Options) -> Floats:
        """The model's variables at a point nearby that meets the rows, by accelerated least squares."""
        sizes = abs(self._matrix)
        # With these steps no move overshoots, since the diagonal dominates AᵀA.
        steps = 1 / np.maximum(sizes.T @ sizes.sum(axis=1), 1e-12)
        ahead, run = point, 0
        for _ in range(_MOST_REPAIR_STEPS):
            excess = self._excess(ahead)
            moved = self.project(ahead - steps * (self._transpose @ excess))
            run = 0 if (ahead - moved) @ (moved - point) > 0 else run + 1
            point, ahead = moved, moved + run / (run + 3) * (moved - point)
            met = np.abs(excess).max(initial=0) <= 1e-11 * self.typical
            if (
                met and np.abs(self._excess(point)).max(initial=0) <= 1e-10 * self.typical
            ) or options.should_stop():
                break
        return self._units * point
