"""The learner `sga`: stochastic gradient ascent on the optimum of the projected LP, from `pca`.

The gradient says something only while each column of P leads from x₀ to a feasible point and y ≥ 0: otherwise
the bounds that x₀ lies on block nearly every y. So the columns are kept feasible before and after each step.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

import lpdsl
from lpdsl import (
    Floats,
    Matrix,
    ModelError,
    Objective,
    Options,
    Problem,
    Progress,
    Solution,
)
from lpdsl_plugins.projection.learners import AffineSpan, is_feasible, pca
from lpdsl_plugins.projection.problems import NOISE, product, relative_gap, rest_of
from lpdsl_plugins.projection.subspace import Subspace
from lpdsl_plugins.projection.training import Example, Training

#: An infeasible column is shortened if this much of it is left, which changes no projected LP.
_SHORTEST = 0.5
#: A step moves this many columns at most, those with the largest y. Each may cost a QP.
_MOVED = 3
#: How many standard deviations from the mean optimum the first columns lie.
_SPREAD = 2.0
#: By default there are this many steps at least, so few scenarios get more epochs.
_FEWEST_STEPS = 400


def sga(
    training: Training, k: int, rate: float, epochs: int | None, seed: int, options: Options
) -> tuple[AffineSpan, str]:
    """The better of the start and the result on the training scenarios, and a sentence that says which."""
    start = pca(training, k)
    options = dataclasses.replace(options, memory=None)
    before = _score(start, training, options)[0]
    if before >= 1 - 1e-6:
        return start, "`pca` is already optimal on the training scenarios, so it is kept."
    if options.should_stop():
        return start, "There was no time for gradient ascent, so `pca` is kept."
    # Some time must be left to score the result.
    climbing = Options(0.8 * options.remaining, report=options.report, interrupted=options.interrupted)
    result = _climb(start, training, rate, epochs, seed, climbing)
    if result is None:
        return start, "No point was found that is feasible in most scenarios, so `pca` is kept."
    after, weights = _score(result, training, options)
    change = f"Gradient ascent took the ratio on the training scenarios from {before:.4f} to {after:.4f}"
    if after <= before:
        return start, f"{change}, so `pca` is kept."
    order = np.argsort(-weights, kind="stable")
    return result._replace(directions=result.directions[:, order]), f"{change}."


def _solved(
    example: Example, origin: Floats, columns: Floats, nonnegative: bool, options: Options
) -> tuple[Subspace, Solution]:
    problem = example.problem
    subspace = Subspace(problem, np.arange(problem.column_count), origin, columns, nonnegative)
    return subspace, lpdsl.solve_problem(subspace.problem, options)


def _score(span: AffineSpan, training: Training, options: Options) -> tuple[float, Floats]:
    """The mean ratio to the optimum, and how much each direction is used."""
    total, weights = 0.0, np.zeros(span.directions.shape[1])
    options = dataclasses.replace(options, memory={})
    for example in training.examples:
        rows = span.rows_for(example.numbers, training.variables.size)
        solution = _solved(example, *rows, span.nonnegative, options)[1]
        if solution.values is not None and solution.objective is not None:
            total += 1 - relative_gap(example.problem, solution.objective, example.objective)
            weights += np.abs(solution.values)
    return total / len(training.examples), weights * np.linalg.norm(span.directions, axis=0)


def _climb(
    start: AffineSpan, training: Training, rate: float, epochs: int | None, seed: int, options: Options
) -> AffineSpan | None:
    size, examples = training.variables.size, training.examples
    origin = _origin(training, options)
    usable = [e for e in examples if is_feasible(e.problem, rest_of(e.problem) + origin[e.numbers])]
    if 2 * len(usable) < len(examples):
        return None
    columns = start.rows_for(np.arange(size), size)[1]
    columns[:, 1:] = training.mean[:, None] + _SPREAD * columns[:, 1:]
    columns -= origin[:, None]
    length = float(np.linalg.norm(columns, axis=0).mean())
    epochs = epochs or math.ceil(_FEWEST_STEPS / len(usable))
    order = np.random.default_rng(seed).permuted(np.tile(np.arange(len(usable)), (epochs, 1)), axis=1).ravel()
    for step, example in enumerate(usable[place] for place in order):
        if options.should_stop():
            break
        options.report(Progress(note=f"step {step + 1:,} of {len(order):,}"))
        problem, numbers, best = example
        point = rest_of(problem) + origin[numbers]
        own = columns[numbers] = _feasible(problem, point, columns[numbers], options)
        subspace, solution = _solved(example, origin[numbers], own, True, options)
        if solution.values is None or solution.duals is None or solution.objective is None:
            continue
        if not relative_gap(problem, solution.objective, best):
            continue
        moved = np.argsort(-solution.values)[: min(_MOVED, np.count_nonzero(solution.values))]
        gradient = subspace.gradient(solution.values[moved], solution.duals)
        # The rate is for units in which the columns and the costs have length 1. A bound that barely binds
        # can have a huge dual, so a longer gradient is cut to that length.
        steepness = max(np.linalg.norm(problem.objective.cost), np.linalg.norm(gradient))
        # Long steps find the right columns, and short ones settle them. So the rate falls to 0 by the end.
        spent = 1 - options.remaining / options.time_limit if math.isfinite(options.time_limit) else 0
        scale = -problem.objective.sense * rate * (1 - max(step / len(order), spent)) * length / steepness
        columns[np.ix_(numbers, moved)] = _feasible(problem, point, own[:, moved] + scale * gradient, options)
    kept = np.flatnonzero(columns.any(axis=1) | (origin != 0))
    return AffineSpan(kept, origin[kept], columns[kept][:, columns.any(axis=0)], nonnegative=True)


def _origin(training: Training, options: Options) -> Floats:
    """x₀: the resting point (`rest_of`) if it is always feasible, or else a point near the mean optimum."""
    examples = training.examples
    if all(is_feasible(example.problem, rest_of(example.problem)) for example in examples):
        return np.zeros(training.variables.size)
    origin = training.mean.copy()
    for problem, numbers, _ in _tightest(examples):
        rest = rest_of(problem)
        if not is_feasible(problem, rest + origin[numbers]):
            nearest = _nearest(problem, rest + origin[numbers], options)
            origin[numbers] = origin[numbers] if nearest is None else nearest - rest
    return origin


def _tightest(examples: Sequence[Example]) -> Sequence[Example]:
    """Where only bounds change, one problem with the tightest of each stands for all."""
    first, problems = examples[0], [example.problem for example in examples]
    if any(problem.matrix is not first.problem.matrix for problem in problems):
        return examples
    sides = {"lower": np.max, "row_lower": np.max, "upper": np.min, "row_upper": np.min}
    limits = {name: pick([getattr(p, name) for p in problems], axis=0) for name, pick in sides.items()}
    return [first._replace(problem=first.problem.replace(**limits))]


def _feasible(problem: Problem, point: Floats, columns: Floats, options: Options) -> Floats:
    """The columns, each changed so that it leads from the feasible `point` to another."""
    columns = columns.copy()
    shares = _shares(problem, point, columns)
    if len(blocked := np.flatnonzero(shares < _SHORTEST)):
        clipped = columns[:, blocked].clip((problem.lower - point)[:, None], (problem.upper - point)[:, None])
        shares[blocked] = _shares(problem, point, clipped)
        is_usable = shares[blocked] >= _SHORTEST
        columns[:, blocked[is_usable]] = clipped[:, is_usable]
        for column in blocked[~is_usable]:
            nearest = _nearest(problem, point + columns[:, column], options)
            move = 0 * point if nearest is None else nearest - point
            move[np.abs(move) <= NOISE * np.abs(point)] = 0
            columns[:, column], shares[column] = move, 1
    return columns * shares


def _shares(problem: Problem, point: Floats, columns: Floats) -> Floats:
    """How much of each column, up to all of it, can be added to the point."""
    matrix = problem.matrix
    moves = np.vstack([product(matrix, columns), columns])
    sizes = np.abs(point) + np.abs(columns).max(axis=1, initial=0)
    noise = 10 * NOISE * np.concatenate([abs(matrix) @ sizes, sizes])[:, None]
    at = np.concatenate([matrix @ point, point])
    above = np.concatenate([problem.row_upper, problem.upper]) - at
    below = at - np.concatenate([problem.row_lower, problem.lower])
    room = np.where(moves > 0, above[:, None], below[:, None]).clip(0)
    missed = np.abs(moves) > room + noise
    return np.asarray(
        np.divide(room, np.abs(moves), out=np.ones_like(moves), where=missed).min(axis=0, initial=1)
    )


def _nearest(problem: Problem, point: Floats, options: Options) -> Floats | None:
    """The feasible point nearest to this one."""
    count = problem.column_count
    identity = Matrix(np.arange(count + 1), np.arange(count), np.ones(count), count)
    distance = problem.replace(objective=Objective(-point, hessian=identity), later_objectives=())
    try:
        return lpdsl.solve_problem(distance, options).values
    except ModelError:  # The numbers are too far apart for a QP, and `pca` is there to fall back on.
        return None
