"""An LP as the minimum of c·x + Σ weight(i)·violation(i) within the variables' bounds.

The penalty is exact once each weight is above its row's dual. The mean force that a row exerts during a stage
estimates that dual, so it sets the row's next weight, and it also gives a bound.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

import lpdsl
from lpdsl_plugins.classical.programs import (
    Floats,
    column_units,
    sense_of,
    sizes_of,
    unit_rows,
    without_objective,
)
from lpdsl_plugins.classical.subgradient.stages import Walk

_STAGE = 200
#: The objective has settled once this many stages leave it within the tolerance.
_PATIENCE = 10
#: Steps this many times an ordinary limit mean that the walk is not coming back.
_RUNAWAY = 1e12
_MOST_MENDING_STEPS = 5000


def solve_by_penalty(
    problem: lpdsl.Problem, options: lpdsl.Options, limit: int, tolerance: float
) -> lpdsl.Solution:
    if (problem.lower > problem.upper).any() or (problem.row_lower > problem.row_upper).any():
        return lpdsl.Solution("infeasible")
    penalty, sense = _Penalty(problem), sense_of(problem)
    mean = penalty.start()
    walk, bound, history = Walk(mean, penalty.typical / 10, options, limit), -math.inf, []
    while not walk.stopped and walk.length < _RUNAWAY * penalty.typical:
        before = walk.steps
        mean = walk.stage(_STAGE, penalty.slope_size, penalty.slope_at, penalty.project)
        prices, raised = penalty.reweigh(walk.steps - before)
        bound = max(bound, penalty.bound(prices))
        value, fine = penalty.value_at(mean)
        history.append(value + fine)
        allowed, recent = tolerance * max(abs(value), 1e-6 * penalty.cost_scale), history[-_PATIENCE:]
        objective = problem.objective.offset + sense * value
        options.report(lpdsl.Progress(None, None, f"{walk.steps:,} steps, objective near {objective:.6g}"))
        settled = len(recent) == _PATIENCE and max(recent) - min(recent) <= allowed
        if fine <= allowed and not walk.travelling and (value + fine - bound <= allowed or settled):
            break
    proved = problem.objective.offset + sense * bound if math.isfinite(bound) else None
    values = penalty.mended(mean, options)
    claim = lpdsl.Solution("feasible", values, proved, notes=walk.notes("The objective has settled."))
    return dataclasses.replace(_judged(problem, claim, options), iterations=walk.steps)


def _judged(problem: lpdsl.Problem, claim: lpdsl.Solution, options: lpdsl.Options) -> lpdsl.Solution:
    """A walk cannot prove that there is no point or no limit, so where it found none, the simplex is asked."""
    checked = lpdsl.verify(problem, dataclasses.replace(claim, status="optimal"), options)
    if checked.status == "optimal":
        return dataclasses.replace(checked, notes=())
    if checked.values is None:
        other = lpdsl.solve_problem(without_objective(problem), options)
        if other.status == "infeasible":
            return lpdsl.Solution("infeasible", notes=("The penalty stays above 0, and HiGHS proves why.",))
        claim.status = "approximate"
        if other.values is None:
            return claim
    if claim.bound is None and lpdsl.LiveSolver(problem, options).ray() is not None:
        return lpdsl.Solution("unbounded", notes=("The descent finds no bound, and HiGHS proves why.",))
    return claim


class _Penalty:
    """The penalty, to be minimised, over rows of length 1 and variables in balanced units."""

    def __init__(self, problem: lpdsl.Problem) -> None:
        self._problem = problem
        self._units = units = column_units(problem.matrix)
        rows = unit_rows(lpdsl.Rows(problem.matrix, problem.row_lower, problem.row_upper), units)[0]
        self._matrix = rows.matrix.to_scipy()
        self._transpose = self._matrix.T.tocsr()
        self._row_lower, self._row_upper = rows.lower, rows.upper
        self._lower, self._upper = problem.lower / units, problem.upper / units
        self._cost = sense_of(problem) * problem.objective.cost * units
        #: The size of an ordinary limit, and of an ordinary term of the objective.
        self.typical = float(np.median(sizes_of(rows.lower, rows.upper, self._lower, self._upper)))
        price = float(np.median(sizes_of(self._cost)))
        self.cost_scale = price * self.typical
        self._weights = np.full(problem.row_count, price)
        self._pushes = np.zeros(problem.row_count)
        self.slope_size = float(np.linalg.norm(self._cost)) or price

    def start(self) -> Floats:
        given = self._problem.start
        return self.project(
            np.zeros(len(self._cost)) if given is None else np.nan_to_num(given) / self._units
        )

    def project(self, point: Floats) -> Floats:
        return np.minimum(np.maximum(point, self._lower), self._upper)

    def _excess(self, point: Floats) -> Floats:
        activity: Floats = self._matrix @ point
        return activity - np.minimum(np.maximum(activity, self._row_lower), self._row_upper)

    def value_at(self, point: Floats) -> tuple[float, float]:
        """The objective without its constant, and the fine for the rows."""
        return float(self._cost @ point), float(self._weights @ np.abs(self._excess(point)))

    def slope_at(self, point: Floats) -> Floats:
        signs = np.sign(self._excess(point))
        self._pushes += signs
        slope: Floats = self._cost + self._transpose @ (self._weights * signs)
        return slope

    def reweigh(self, steps: int) -> tuple[Floats, bool]:
        """Ends a stage. Gives the rows' prices, and says whether some weight was far too low."""
        shares = self._pushes / max(steps, 1)
        prices, shares = -self._weights * shares, np.abs(shares)
        self._weights = self._weights * np.clip(shares / 0.4, 0.8, 2)
        if shares.any():
            np.maximum(self._weights, 0.3 * np.median(np.abs(prices[shares > 0])), out=self._weights)
        self._pushes[:] = 0
        return prices, bool((shares > 0.9).any())

    def bound(self, prices: Floats) -> float:
        """The Lagrangian bound at a multiple of the prices that no unbounded variable can profit from."""
        charged: Floats = self._transpose @ prices
        rising, falling = np.isinf(self._upper), np.isinf(self._lower)
        # Each such variable asks that `multiple * charge <= cost`.
        charge = np.concatenate([charged[rising], -charged[falling]])
        cost = np.concatenate([self._cost[rising], -self._cost[falling]])
        most = (cost[charge > 0] / charge[charge > 0]).min(initial=math.inf)
        least = (cost[charge < 0] / charge[charge < 0]).max(initial=0.0)
        if least > most or (cost[charge == 0] < 0).any():
            return -math.inf
        multiple = min(max(1.0, least), most)
        reduced = self._cost - multiple * charged
        limits = np.where(prices > 0, self._row_lower, self._row_upper)
        bounds = np.where(reduced > 0, self._lower, self._upper)
        # What meets an infinite limit here is 0 but for rounding.
        limits[np.isinf(limits)], bounds[np.isinf(bounds)] = 0, 0
        return float(multiple * prices @ limits + reduced @ bounds)

    def mended(self, point: Floats, options: lpdsl.Options) -> Floats:
        """The model's variables at a point nearby that meets the rows, by accelerated least squares."""
        sizes = abs(self._matrix)
        # With these steps no move overshoots, since the diagonal dominates AᵀA.
        steps = 1 / np.maximum(sizes.T @ sizes.sum(axis=1), 1e-12)
        ahead, run = point, 0
        for _ in range(_MOST_MENDING_STEPS):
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
