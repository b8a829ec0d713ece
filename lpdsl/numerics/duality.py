"""The bound that duals prove on a linear or convex objective, by weak duality."""

from __future__ import annotations

import math

import numpy as np

from lpdsl.core.arrays import Floats, dot, every, largest
from lpdsl.core.problem import Problem
from lpdsl.numerics.feasibility import unit_of
from lpdsl.numerics.tolerances import (
    CANCELLATION,
    COMPUTED,
    DUAL_SHARE,
    HUGE_BOUND,
    LAST_DIGIT,
    NEARLY_FEASIBLE,
    RESIDUE,
    ROUNDING,
    TINY,
)


def dual_bound(problem: Problem, point: Floats, duals: Floats, accuracy: float = COMPUTED) -> float | None:
    """The bound that any row prices prove on a linear objective, or `None` if they prove none.

    By weak duality the objective at `point` can improve by at most each price times its row's slack, plus
    each reduced cost times the distance to the bound that it favours. A price of the wrong sign counts as 0.
    So does a reduced cost within `accuracy` of the terms that it is the difference of, or within noise.
    """
    if not every(np.isfinite(duals)):
        return None
    matrix, cost, prices, sense = problem.matrix, problem.objective.cost, duals, problem.objective.sense
    if problem.objective.maximize:
        cost, prices = -cost, -prices
    rhs = np.where(prices > 0.0, problem.row_lower, problem.row_upper)
    if not every(usable := np.isfinite(rhs)):
        prices, rhs[~usable] = prices * usable, 0.0
    if matrix.nnz > 2000 and len(priced := prices.nonzero()[0]) < len(prices) / 3:
        matrix, prices, rhs = matrix.take(priced), prices[priced], rhs[priced]
    terms = matrix.values * point.take(matrix.columns)
    slack = matrix.row_sums(terms) - rhs
    slack[np.abs(slack) <= 10 * ROUNDING * matrix.row_sums(np.abs(terms, out=terms))] = 0

    reduced = cost - matrix.rmatvec(prices)
    # A variable at the bound that its reduced cost favours adds nothing, and that is nearly all of them.
    moving = (point != np.where(reduced > 0.0, problem.lower, problem.upper)).nonzero()[0]
    moving = moving[np.abs(reduced[moving]) > accuracy * np.abs(cost[moving])]
    room = dot(prices, slack)
    if len(moving):
        highest = largest(prices)
        # A small price may be all noise from the largest, but that excuses no more than the price itself.
        shared = accuracy * min(DUAL_SHARE * highest, 1) + LAST_DIGIT * highest
        price_noise = np.minimum(shared, np.abs(duals))
        noise = abs(problem.matrix).rmatvec(accuracy * np.abs(duals) * usable + price_noise)
        moving = moving[np.abs(reduced[moving]) > accuracy * np.abs(cost[moving]) + noise[moving]]
        if len(moving):
            moving = moving[np.abs(reduced[moving]) > _residue_of(problem, duals)[moving]]
        favoured = np.where(reduced[moving] > 0, problem.lower[moving], problem.upper[moving])
        room += dot(reduced[moving], point[moving] - favoured)
    return problem.objective.at(point) - sense * max(room, 0.0) if math.isfinite(room) else None


def lagrangian_bound(problem: Problem, duals: Floats) -> tuple[float, Floats] | None:
    """The bound on an LP that t·duals prove, and t·duals, for the t ≥ 0 nearest to 1 that proves one.

    A reduced cost must not favour an infinite bound. In packing and covering LPs some t always sees to that.
    """
    sense = problem.objective.sense
    prices, cost = sense * duals, sense * problem.objective.cost
    rhs = np.where(prices > 0, problem.row_lower, problem.row_upper)
    usable = np.isfinite(rhs)
    prices, rhs = np.where(usable, prices, 0), np.where(usable, rhs, 0)
    column_prices = problem.matrix.rmatvec(prices)
    # A variable of no cost shows its rounding only beside the others.
    floor = TINY**1.5 * float(np.abs(prices).max(initial=0))

    def reduced_at(times: float) -> Floats:
        reduced = cost - times * column_prices
        reduced[np.abs(reduced) <= TINY * np.abs(cost) + times * floor] = 0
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
        value = times * float(prices @ rhs) + float(reduced[moving] @ favoured[moving])
    if not math.isfinite(value):
        return None
    return problem.objective.offset + sense * value, sense * times * prices + 0.0


def _residue_of(problem: Problem, duals: Floats) -> Floats:
    """How much of each reduced cost may come from coefficients that are rounding residue, as `sin(pi)` is."""
    matrix = problem.matrix
    sizes = np.abs(problem.objective.cost) + abs(matrix).rmatvec(np.ones(matrix.n_rows))
    return RESIDUE * sizes * matrix.with_values(np.ones(matrix.nnz)).rmatvec(np.abs(duals))


def tangent_bound(problem: Problem, point: Floats, duals: Floats, accuracy: float = COMPUTED) -> float | None:
    """Like `dual_bound`, for a convex quadratic: it lies above its tangent, so a bound on that holds for it.

    A variable with a term `h x² / 2` and no cross terms does better: its reduced cost `r` can gain at most
    `r² / 2h`, even if it has no bounds. A reduced cost within the rounding error of its terms counts as 0.
    """
    objective, hessian = problem.objective, problem.objective.hessian
    if hessian is None:
        return dual_bound(problem, point, duals, accuracy)
    sense, slope = objective.sense, objective.gradient(point)
    reduced = slope - problem.matrix.rmatvec(duals)
    from lpdsl.numerics.convexity import diagonal_of

    squares = np.abs(diagonal_of(hessian))
    roots = np.sqrt(squares)
    terms = np.abs(objective.cost) + abs(hessian) @ np.abs(point)
    free = problem.lower < problem.upper
    noise = CANCELLATION * terms + LAST_DIGIT * roots * np.abs(roots * point).max(initial=0, where=free)
    rounding = (np.abs(reduced) <= noise) & (hessian.counts > 0)
    separate = (hessian.counts == 1) & (squares > 0) & free & ~rounding
    own, curve = sense * reduced[separate], squares[separate]
    moves = np.clip(-own / curve, (problem.lower - point)[separate], (problem.upper - point)[separate])
    gain = -float(moves @ (own + curve * moves / 2))
    slope = np.where(rounding | separate, slope - reduced, slope)
    tangent = objective._replace(cost=slope, offset=0.0, hessian=None)
    bound = dual_bound(problem.replace(objective=tangent), point, duals, accuracy)
    return None if bound is None else objective.at(point) + (bound - tangent.at(point)) - sense * gain


def residual_gain(residual: Floats, terms: Floats, point: Floats, lower: Floats, upper: Floats) -> float:
    """What a convex objective could still gain from the reduced costs that an interior point leaves.

    One that is noise beside its `terms` counts over a step as long as the value itself. Any other counts up
    to the bound that it favours or, without one, over ten times the point's largest value.
    """
    sizes, room = np.abs(residual), np.where(residual > 0, point - lower, upper - point).clip(0)
    far = np.where(room < HUGE_BOUND, room, 10 * max(largest(point), 1))
    return dot(
        sizes,
        np.where(sizes <= NEARLY_FEASIBLE * terms, np.minimum(room, unit_of(point) + np.abs(point)), far),
    )
