"""The continuous relaxation of a cardinality constraint (Burdakov, Kanzow and Schwartz):

    min f(x)   with   Σy ≥ n − k,   x(i)·y(i) = 0,   0 ≤ y ≤ 1.

It is solved by a penalty: f(x) + ρ·Σ y(i)·|x(i)| is minimised over x, which is the model's own convex problem
with other costs, and over y, which is a projection, in turn while ρ rises. A term in ‖y‖² fades meanwhile.
It keeps y fractional at first, so that the choice among similar variables is made late.

A path ends at a stationary point. The variables with the largest multipliers there are then set free, and
the penalty rises afresh among those and the chosen ones, for as long as that gains.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Array, Floats, Options, Solution
from lpdsl_plugins.svm.sparsity.relaxation import Relaxation
from lpdsl_plugins.svm.sparsity.stationarity import examine

_MOST_STEPS = 60
#: The first penalty as a share of the objective, and the factors for ρ and the term in ‖y‖² at each step.
_FIRST, _GROWTH, _FADING = 0.3, 1.5, 0.87


class Path(NamedTuple):
    """The end of one penalty path. `solution` is that of the problem with x(i) = 0 wherever y(i) = 1."""

    solution: Solution
    y: Array
    #: Σ y(i)·|x(i)| at each step.
    residuals: list[float]


def search(relaxation: Relaxation, start: Solution, restarts: int, options: Options) -> Path:
    """`start` is the solution without the counts. It ends once `restarts` in a row have gained nothing."""
    nothing = np.zeros(relaxation.size, bool)
    best = _follow(relaxation, start, nothing, 3.0, options)
    tried, failures, prices = nothing, 0, None
    while failures < restarts and len(best.residuals) > 1 and not relaxation.must_finish(options):
        if best.solution.values is None:
            break
        if prices is None:
            prices = np.bincount(
                relaxation.items, np.abs(examine(relaxation, best.solution.values, options).prices)
            )
        freed = nothing.copy()
        for count, part in zip(relaxation.counts, relaxation.parts, strict=True):
            waiting = part.start + np.flatnonzero((best.y & ~tried)[part])
            freed[waiting[np.argsort(-prices[waiting], kind="stable")[: max(count.limit or 0, 3)]]] = True
        if not freed.any():
            break
        held = best.y & ~freed
        path = _follow(relaxation, relaxation.finish(held, options), held, 1.5, options)
        value = relaxation.value(best.solution)
        if relaxation.value(path.solution) < value - 1e-9 * abs(value):
            best = path._replace(residuals=best.residuals + path.residuals)
            tried = nothing
            failures = 0
            prices = None
            options.report(lpdsl.Progress(best.solution.objective, start.bound))
        else:
            tried, failures = tried | freed, failures + 1
    return best


def _follow(relaxation: Relaxation, start: Solution, held: Array, softness: float, options: Options) -> Path:
    """One rise of the penalty, with the `held` items at zero throughout."""
    problem = relaxation.with_misses(held).replace(later_objectives=())
    point = np.zeros(relaxation.rest.column_count) if start.values is None else start.values
    misses, scale = relaxation.misses(point), _scale(relaxation.rest.objective, point)
    weights, random, solved = np.ones(relaxation.size), np.random.default_rng(0), start.values is not None
    y = _chosen(relaxation, misses, held, softness)
    rho, residuals = _FIRST * scale / (float(y @ misses) or 1), [float(y @ misses)]
    borne, retreats = 0.0, 4
    while len(residuals) < _MOST_STEPS and not relaxation.must_finish(options):
        if solved and not relaxation.excess(misses).any():
            break
        options.report(lpdsl.Progress(note=f"step {relaxation.steps}, residual {residuals[-1]:.3g}"))
        cost = problem.objective.cost.copy()
        cost[relaxation.columns] = relaxation.sense * rho * y * weights
        found = relaxation.solve(problem.replace(objective=problem.objective._replace(cost=cost)), options)
        if (
            found.values is not None
            and retreats
            and relaxation.has_room(relaxation.misses(found.values), misses)
        ):
            # That was too steep a rise to tell which variable gives way first.
            rho, retreats = math.sqrt(rho * (borne or rho / 16)), retreats - 1
            continue
        before, borne, rho, softness = misses, rho, rho * _GROWTH, softness * _FADING
        if found.values is not None:
            misses, solved = relaxation.misses(found.values), True
        if np.abs(misses - before).sum() <= 0.01 * float(y @ misses):
            rho, softness = rho * 2, softness * _FADING
        if rho * float(y @ (weights * misses)) > 1e4 * scale:
            # No penalty helps, so the constraints need other variables than those that were chosen.
            weights, rho, softness = np.exp(2 * random.normal(size=relaxation.size)), rho / 100, 3.0
        y = _chosen(relaxation, weights * misses, held, softness)
        residuals.append(float(y @ misses))
    zero = _chosen(relaxation, weights * misses, held, 0) > 0
    solution = relaxation.finish(zero, options)
    if solution.values is not None:
        residuals[-1] = float(zero @ relaxation.misses(solution.values))
    return Path(solution, zero, residuals)


def _scale(objective: lpdsl.Objective, point: Floats) -> float:
    """The size of the objective, whatever its constant."""
    value, terms = objective.at(point), float(np.abs(objective.cost) @ np.abs(point))
    return max(min(abs(value), abs(value - objective.offset)), 1e-3 * terms) or 1.0


def _chosen(relaxation: Relaxation, misses: Floats, held: Array, softness: float) -> Floats:
    """The y that minimises Σ y·miss + τ·‖y‖²/2, where τ is `softness` times the mean of the k largest."""
    y = np.zeros(relaxation.size)
    for count, part in zip(relaxation.counts, relaxation.parts, strict=True):
        sizes, room = misses[part], max(0, relaxation.size if count.limit is None else count.limit)
        if room >= len(sizes):
            continue
        order = np.lexsort([held[part], -sizes])
        width = softness * float(sizes[order[:room]].mean()) if room else 0
        if not width:
            y[part.start + order[room:]] = 1
            continue
        low, high = 0.0, float(sizes.max()) + width
        for _ in range(40):
            level = (low + high) / 2
            y[part] = np.clip((level - sizes) / width, 0, 1)
            low, high = (level, high) if y[part].sum() < len(sizes) - room else (low, level)
    return y


def fewest(relaxation: Relaxation, path: Path, options: Options) -> Path:
    """Where the last objective is a count: min Σ(1 − y) + ρ·Σ y·|x| among the earlier ones' optima."""
    assert path.solution.values is not None
    problem, part, residuals = relaxation.with_misses(path.y), relaxation.parts[-1], list(path.residuals)
    earlier = [
        goal for goal in (problem.objective, *problem.later_objectives) if goal.cost.any() or goal.hessian
    ]
    best = misses = relaxation.misses(path.solution.values)[part]
    y, rho, idle = np.ones(len(misses)), 1 / (float(misses.max()) or 1), 0
    while idle < 4 and best.any() and not relaxation.must_finish(options):
        cost = np.zeros(problem.column_count)
        cost[relaxation.columns][part] = y
        first, *later = (*earlier, lpdsl.Objective(cost))
        found = relaxation.solve(problem.replace(objective=first, later_objectives=tuple(later)), options)
        if found.values is None:
            break
        misses, idle = relaxation.misses(found.values)[part], idle + 1
        if np.count_nonzero(misses) < np.count_nonzero(best):
            best, idle = misses, 0
        residuals.append(float(y @ misses))
        y, rho = np.clip(1 - rho * misses, 0, 1), 3 * rho
    zero = path.y.copy()
    zero[part] = best == 0
    solution = relaxation.finish(zero, options)
    value = relaxation.value(path.solution)
    if relaxation.value(solution) > value + 1e-7 * abs(value) + 1e-12 or math.isinf(value):
        return path
    return Path(solution, zero, [*residuals, 0.0])
