"""A linear machine on sparse samples, by coordinate descent on its dual (Hsieh and others, 2008).

A step on one β costs only that sample's nonzeros, since w = Σ β·x is kept up to date. The bias is not
penalised, so the dual has the constraint Σβ = 0, which single steps cannot keep. It is met by the method of
multipliers: the bias is its multiplier, and moves after each pass.

Under that constraint the origin is arbitrary. So the samples are centred, without filling them: features that
most of them share, such as common words, would otherwise make the steps undo each other.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points, squared_lengths
from lpdsl_plugins.svm.training.hinge import Fit, balanced, best_bias, duality
from lpdsl_plugins.svm.training.loops import Loop, compile_as

#: After the work of this many full passes, a method that uses second derivatives is likely to be faster.
_MOST_PASSES = 600
#: That method cannot hold more samples than this on the margin. Descent then gets ten times as many passes.
MOST_FREE = 2400
#: NumPy takes some tenths of a second for one pass over this many samples.
_LONG_PASS = 50_000


def train_sparse(points: Points, signs: Floats, costs: Floats, options: lpdsl.Options) -> tuple[Fit, bool]:
    """A hyperplane and a feasible α, and whether they are within `options.gap`. Progress may be too slow."""
    lower, upper = np.where(signs > 0, 0, -costs), np.where(signs > 0, costs, 0)
    everyone = np.flatnonzero(costs)
    mean = (costs > 0) / len(everyone) @ points
    # (x − mean)·(z − mean) = x·z − shift(x) − shift(z).
    shifts = points @ mean - mean @ mean / 2
    lengths = np.maximum(squared_lengths(points) - 2 * shifts, 0)
    # Stiff enough to hold Σβ near 0, and soft enough not to slow the steps.
    stiffness = (float(lengths.mean()) or 1.0) * min(1.0, 100 / len(everyone))
    # Unsigned indices spare Numba the test for negative ones.
    matrix = (
        points.indptr.astype(np.int64),
        points.indices.astype(np.int32, copy=False).view(np.uint32),
        points.data,
    )
    beta, w, bias = np.zeros(len(signs)), np.zeros(points.shape[1]), 0.0
    random, active, is_idle = np.random.default_rng(0), everyone, np.zeros(len(signs), bool)
    passes, work, violation, enough = 0, 0, math.inf, min(0.1, 20 * options.gap)
    while not options.should_stop():
        is_crowded = np.count_nonzero((beta > lower) & (beta < upper)) > MOST_FREE
        if work >= (10 if is_crowded else 1) * _MOST_PASSES * len(everyone):
            break
        order = random.permutation(active)
        # Over-relaxation pays once it is clear that convergence is slow.
        settings = bias, stiffness, min(1 + passes / 40, 1.6), violation
        arguments = *matrix, shifts, lengths, signs, lower, upper, beta, w, order, is_idle, *settings
        try:
            violation, bias = _one_pass(options, *arguments, is_long=len(order) > _LONG_PASS)
        except lpdsl.Stopped:
            break
        passes, work, active = passes + 1, work + len(order) + 200, active[~is_idle[active]]
        if violation > enough and passes % 50:
            continue
        alpha = balanced(np.abs(beta), signs, costs)
        scores = points @ (plane := (alpha * signs) @ points)
        primal, dual = duality(alpha * signs, scores, signs, costs)
        options.report(lpdsl.Progress(note=f"{np.count_nonzero(beta):,} support vectors, dual {dual:.8g}"))
        if (gap := (primal - dual) / dual if dual > 0 else math.inf) <= 0.9 * options.gap:
            return Fit(plane, best_bias(scores, signs, costs), alpha, passes), True
        slope = signs - scores + beta @ shifts - bias
        is_idle = ((beta == lower) & (slope < -violation)) | ((beta == upper) & (slope > violation))
        active = everyone[~is_idle[everyone]]
        if violation <= enough:
            enough = violation * max(0.6 * options.gap / gap, 0.01)
    return hyperplane_of(points, signs, costs, balanced(np.abs(beta), signs, costs), passes), False


def hyperplane_of(points: Points, signs: Floats, costs: Floats, alpha: Floats, steps: int) -> Fit:
    w = (alpha * signs) @ points
    return Fit(w, best_bias(points @ w, signs, costs), alpha, steps)


def _pass(
    starts: Array,
    columns: Array,
    values: Floats,
    shifts: Floats,
    lengths: Floats,
    signs: Floats,
    lower: Floats,
    upper: Floats,
    beta: Floats,
    w: Floats,
    order: Array,
    is_idle: Array,
    bias: float,
    stiffness: float,
    relaxation: float,
    clear: float,
) -> tuple[float, float]:
    """Gives the largest violation and the new bias. A sample that is `clear` of moving is marked as idle."""
    total, shift, largest = beta.sum(), (beta * shifts).sum(), 0.0
    for sample in order:
        start, end, old = starts[sample], starts[sample + 1], beta[sample]
        score = _dot(w, columns, values, start, end) - shift - shifts[sample] * total
        slope = signs[sample] - score - bias - stiffness * total
        new = min(max(old + relaxation * slope / (lengths[sample] + stiffness), lower[sample]), upper[sample])
        if new == old:
            is_idle[sample] = abs(slope) > clear
            continue
        _add(w, columns, values, start, end, new - old)
        total, shift = total + (new - old), shift + (new - old) * shifts[sample]
        beta[sample], largest = new, max(largest, abs(slope))
    return largest, bias + stiffness * total


def _dot(w: Floats, columns: Array, values: Floats, start: int, end: int) -> float:
    return float(w.take(columns[start:end]).dot(values[start:end]))


def _add(w: Floats, columns: Array, values: Floats, start: int, end: int, step: float) -> None:
    np.add.at(w, columns[start:end], step * values[start:end])


def _compiled() -> lpdsl.Compiled:
    # Numba would allocate an array for each of NumPy's operations.
    def dot(w: Any, columns: Any, values: Any, start: Any, end: Any) -> Any:
        total = 0.0
        for at in range(np.uint64(start), np.uint64(end)):
            total += w[columns[at]] * values[at]
        return total

    def add(w: Any, columns: Any, values: Any, start: Any, end: Any, step: Any) -> None:
        for at in range(np.uint64(start), np.uint64(end)):
            w[columns[at]] += step * values[at]

    compile_as(_dot, dot, fastmath={"reassoc", "contract"})
    compile_as(_add, add)
    return lpdsl.Compiled(_pass, error_model="numpy")


_one_pass = Loop(_pass, _compiled)
