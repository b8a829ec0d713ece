"""A linear machine on any number of samples.

Only the samples near the margin decide the hyperplane. Given a rough one, from a random part of the data,
those well outside the margin are dropped and those well inside are merged into their class's mean. That
problem is a relaxation, so once every dropped and merged sample is on its side, its optimum is the optimum.
"""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points, dense, divided, is_sparse
from lpdsl_plugins.svm.training.hinge import Fit
from lpdsl_plugins.svm.training.interior import solve_hinge

#: With up to this many features, sparse samples that decide the hyperplane are solved as dense ones.
NARROW = 300


def train_linear(points: Points, signs: Floats, costs: Floats, power: int, options: lpdsl.Options) -> Fit:
    """The penalty is ½‖w‖² for a `power` of 2, and ‖w‖₁ for 1. A hard margin must be attainable."""
    if not costs.all():
        used, alpha = np.flatnonzero(costs), np.zeros(len(costs))
        fit = train_linear(points[used], signs[used], costs[used], power, options)
        alpha[used] = fit.alpha
        return fit._replace(alpha=alpha)
    count, width = points.shape
    band = int(3 * math.sqrt(count * (width + 1))) + 10 * width
    if count < max(3 * band, 1500) or (is_sparse(points) and width > NARROW):
        return _direct(points, signs, costs, power, options)
    part = _random_part(signs, max(count // 6, band))
    shares = np.bincount(signs > 0) / np.bincount(signs[part] > 0)
    prices = costs[part] * shares[1 * (signs[part] > 0)]
    fit = train_linear(points[part], signs[part], prices, power, options)
    kept, steps = np.zeros(count, bool), fit.iterations
    surplus = signs * (points @ fit.w + fit.b) - 1
    while True:
        kept[np.argpartition(np.abs(surplus), band)[:band]] = True
        kept[[signs.argmin(), signs.argmax()]] = True
        inside = surplus < 0
        for _ in range(4):
            fit = _merged(points, signs, costs, kept, inside & ~kept, power, options)
            steps += fit.iterations
            found = signs * (points @ fit.w + fit.b) - 1
            wrong = np.flatnonzero(~kept & np.where(inside, found > 1e-12, found < -1e-12))
            if not len(wrong) or options.should_stop():
                return fit._replace(iterations=steps)
            options.report(lpdsl.Progress(note=f"{len(wrong):,} samples changed sides"))
            if len(wrong) > band:
                break
            kept[wrong] = True
        band *= 2
        if 2 * band > count:
            return _direct(points, signs, costs, power, options)


def _random_part(signs: Floats, size: int) -> Array:
    """About `size` samples, with enough of each class however rare it is."""
    random = np.random.default_rng(0)
    classes = (np.flatnonzero(signs > 0), np.flatnonzero(signs < 0))
    sizes = (min(len(rows), max(size * len(rows) // len(signs), size // 4)) for rows in classes)
    return np.sort(np.concatenate([random.choice(r, n, False) for r, n in zip(classes, sizes, strict=True)]))


def _merged(
    points: Points,
    signs: Floats,
    costs: Floats,
    kept: Array,
    inside: Array,
    power: int,
    options: lpdsl.Options,
) -> Fit:
    """Solves on the kept samples and, for each class, the mean of those inside."""
    rows, hard = np.flatnonzero(kept), math.isinf(costs[0])
    shares = np.array([inside & (signs > 0), inside & (signs < 0)]) * (1.0 if hard else costs)
    totals = shares.sum(axis=1)
    shares = shares[totals > 0] / totals[totals > 0, None]
    fit = _direct(
        np.vstack([dense(points[rows]), shares @ points]),
        np.append(signs[rows], np.array([1.0, -1.0])[totals > 0]),
        np.append(costs[rows], totals[totals > 0] * (math.inf if hard else 1)),
        power,
        options,
    )
    alpha = fit.alpha[len(rows) :] @ shares
    alpha = np.where(alpha > costs * (1 - 1e-13), costs, alpha)
    alpha[rows] = fit.alpha[: len(rows)]
    return fit._replace(alpha=alpha)


def _direct(points: Points, signs: Floats, costs: Floats, power: int, options: lpdsl.Options) -> Fit:
    if is_sparse(points) and points.shape[1] > NARROW:
        assert power == 1
        return _by_dual_lp(points, signs, costs, options)
    points = dense(points)
    centre = points.mean(axis=0)
    fit = (solve_hinge if power == 2 else _by_dual_lp)(points - centre, signs, costs, options)
    return fit._replace(b=fit.b - float(centre @ fit.w))


def _by_dual_lp(points: Points, signs: Floats, costs: Floats, options: lpdsl.Options) -> Fit:
    """max Σα with |Σ α·sign·x| ≤ 1 has a row for each feature, and its duals are the weights."""
    sizes = dense(abs(points).max(axis=0))
    sizes[sizes == 0] = 1
    parts = [lpdsl.Matrix.of(divided(points, sizes).T * signs), lpdsl.Matrix.of(signs)]
    matrix, limits = lpdsl.Matrix.stack(parts, len(signs)), np.append(1 / sizes, 0)
    problem = lpdsl.Problem.from_arrays(np.ones(len(signs)), matrix, -limits, limits, 0, costs, maximize=True)
    found = lpdsl.solve_problem(problem, options)
    if found.values is None or found.duals is None:
        return Fit(np.zeros(len(sizes)), 0.0, np.zeros(len(signs)))
    return Fit(found.duals[:-1] / sizes, float(found.duals[-1]), found.values, found.iterations)
