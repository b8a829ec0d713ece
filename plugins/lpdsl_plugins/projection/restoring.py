"""From the solution of a small LP that is not exact to a feasible point of the model, and a proved bound."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

import lpdsl
from lpdsl import Floats, Options, Problem, Reduction, Solution
from lpdsl_plugins.projection.problems import NOISE, solve_whole

NO_SOLUTION = "The projected LP has no solution, so the model was solved without the projection."
INACCURATE = "The projected solution is not accurate enough, so the model was solved without the projection."


class ProjectedLP(Protocol):
    whole: Problem
    problem: Problem

    def point(self, values: Floats) -> Floats: ...

    def row_duals(self, duals: Floats) -> Floats: ...

    def retries(self) -> Iterable[Problem]:
        """LPs to try in turn when the first gives no feasible point, if rounding may be to blame."""


class Proof(NamedTuple):
    bound: float
    duals: Floats


def approximately(smaller: ProjectedLP, prices: Floats, options: Options) -> Reduction:
    """The inexact reduction to a projected LP. `prices` are duals that may prove a better bound."""
    whole = smaller.whole

    def checked(solution: Solution) -> Solution:
        if solution.values is None:
            return Solution("unknown")
        return lpdsl.verify(whole, Solution("feasible", smaller.point(solution.values)), options)

    def restore(solution: Solution) -> Solution:
        found = checked(solution)
        for retry in smaller.retries() if found.objective is None else ():
            solution = lpdsl.solve_problem(retry, dataclasses.replace(options, memory=None))
            if (found := checked(solution)).objective is not None:
                break
        if found.objective is None:
            note = NO_SOLUTION if solution.values is None else INACCURATE
            return solve_whole(whole, options, None if options.should_stop() else note)
        answer = Solution("feasible", found.values, iterations=solution.iterations, notes=solution.notes)
        tried = [prices] if solution.duals is None else [smaller.row_duals(solution.duals), prices]
        sense, allowed = whole.objective.sense, options.gap * abs(found.objective - whole.objective.offset)
        for proof in filter(None, (proof_from(whole, duals) for duals in tried)):
            if answer.bound is None or sense * proof.bound > sense * answer.bound:
                answer.bound = proof.bound
            if sense * (found.objective - proof.bound) <= allowed:
                answer.status = "optimal"
                answer.duals = proof.duals
                break
        return answer

    return Reduction(smaller.problem, restore, exact=False)


def proof_from(problem: Problem, duals: Floats) -> Proof | None:
    """The bound that weak duality gives for t·duals, with the t ≥ 0 nearest to 1 that gives one.

    A reduced cost must not favour an infinite bound. In packing and covering LPs some t always sees to that.
    """
    sense = problem.objective.sense
    prices, cost = sense * duals, sense * problem.objective.cost
    limits = np.where(prices > 0, problem.row_lower, problem.row_upper)
    usable = np.isfinite(limits)
    prices, limits = np.where(usable, prices, 0), np.where(usable, limits, 0)
    column_prices = problem.matrix.rmatvec(prices)
    # A variable of no cost shows its rounding only beside the others.
    floor = NOISE**1.5 * float(np.abs(prices).max(initial=0))

    def reduced_at(times: float) -> Floats:
        reduced = cost - times * column_prices
        reduced[np.abs(reduced) <= NOISE * np.abs(cost) + times * floor] = 0
        return reduced

    times, reduced = 1.0, reduced_at(1.0)
    favoured = np.where(reduced > 0, problem.lower, problem.upper)
    if (unbounded := np.isinf(favoured) & (reduced != 0)).any():
        with np.errstate(all="ignore"):
            needed = cost[unbounded] / column_prices[unbounded]
        times = float(needed[np.abs(needed - 1).argmax()])
        if not 0 <= times < math.inf:
            return None
        reduced = reduced_at(times)
        favoured = np.where(reduced > 0, problem.lower, problem.upper)
    moving = reduced != 0
    with np.errstate(all="ignore"):
        value = times * float(prices @ limits) + float(reduced[moving] @ favoured[moving])
    if not math.isfinite(value):
        return None
    return Proof(problem.objective.offset + sense * value, sense * times * prices + 0.0)
