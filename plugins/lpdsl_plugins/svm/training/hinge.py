"""The primal and dual objectives, by whose gap every algorithm's result is judged."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points, is_sparse
from lpdsl_plugins.svm.machines import Machines


class Fit(NamedTuple):
    """A hyperplane, and the dual α of each sample's margin."""

    w: Floats
    b: float
    alpha: Floats
    iterations: int = 0


class Fits:
    """What training has found for all the machines. A second algorithm takes those that are not solved."""

    def __init__(self, machines: Machines, width: int = 0) -> None:
        self.alpha, self.w = np.zeros(machines.signs.shape), np.zeros((machines.count, width))
        self.b: Floats = np.zeros(machines.count)
        #: Kβ for each entry, if training has computed that and the bias for every machine.
        self.scores: Floats | None = None
        self.is_solved, self.steps = np.zeros(machines.count, bool), 0
        #: The largest relative gap of any kernel machine that was trained alone.
        self.gap = 0.0


def hinge(margins: Floats, costs: Floats, allowance: float = 0.0) -> float:
    """Σ cost·max(0, 1 − margin). A hard margin may be missed by `allowance`."""
    if math.isinf(costs.max()):
        return 0.0 if margins.min(where=costs > 0, initial=1) >= 1 - allowance else math.inf
    return float(costs @ np.maximum(1 - margins, 0))


def best_bias(scores: Floats, signs: Floats, costs: Floats) -> float:
    """The `b` that minimises the hinge loss of `scores + b`; the middle one where several do."""
    used = np.flatnonzero(costs)
    kinks, weights = (signs - scores)[used], np.where(np.isinf(costs), 1.0, costs)[used]
    order = np.argsort(kinks)
    # The slope starts at minus the positive samples' weight, and each kink adds its own.
    passed, level = np.cumsum(weights[order]), float(weights @ (signs[used] > 0))
    ends = np.searchsorted(passed, [level * (1 - 1e-12), level * (1 + 1e-12)])
    return float(kinks[order[np.minimum(ends, len(order) - 1)]].mean())


def best_multiples(
    penalties: Floats, power: int, margins: Floats, costs: Floats, owners: Array | None = None
) -> tuple[Floats, Floats]:
    """For each machine, the least loss among slight multiples of its hyperplane, and the multiple.

    Under a large C, margins that rounding leaves just below 1 would otherwise outweigh all else. `owners` has
    the machine of each margin, if there are several.
    """
    short, count = (margins < 1) & (costs > 0), len(penalties)
    margins, costs = margins[short], costs[short]
    owners = np.zeros(len(margins), int) if owners is None else owners[short]
    losses, multiples = np.full(count, np.inf), np.ones(count)
    for reach in (0, 1e-9, 1e-6, 0.5):
        near, least = margins > 1 - reach, np.ones(count)
        if reach and not near.any():
            continue
        np.minimum.at(least, owners[near], margins[near])
        factors = np.where(least < 1, (1 + 1e-15) / least, 1)
        misses = 1 - factors[owners] * margins
        found = penalties * factors**power + np.bincount(
            owners, np.where(misses > 0, costs, 0) * misses, count
        )
        losses, multiples = np.minimum(losses, found), np.where(found < losses, factors, multiples)
    return losses, multiples


def duality(beta: Floats, scores: Floats, signs: Floats, costs: Floats) -> tuple[float, float]:
    """The loss of a feasible primal point, and the dual's value. `scores` is Kβ."""
    penalty = float(beta @ scores) / 2
    margins = signs * (scores + best_bias(scores, signs, costs))
    return float(best_multiples(np.array([penalty]), 2, margins, costs)[0][0]), float(beta @ signs) - penalty


def balanced(alpha: Floats, signs: Floats, costs: Floats, machines: Machines | None = None) -> Floats:
    """Makes α dual feasible: within its bounds, and with the same sum on both sides of each machine."""
    alpha = np.clip(alpha, 0, costs)
    totals = np.sum if machines is None else machines.totals
    sums = np.array([totals(alpha * (signs > 0)), totals(alpha * (signs < 0))])
    if (np.abs(sums[0] - sums[1]) <= 1e-15 * sums[0]).all():
        return alpha
    shares = sums.min(axis=0) / np.maximum(sums, 1e-300)
    return np.asarray(
        alpha * np.where(signs > 0, *(shares if machines is None else map(machines.each, shares)))
    )


def dual_value(machines: Machines, points: Points, costs: Floats, alpha: Floats, power: int) -> float:
    """The lower bound that any α proves on the loss with ½‖w‖² (`power` 2) or ‖w‖₁ (`power` 1)."""
    alpha = balanced(alpha, machines.signs, costs, machines)
    used = np.flatnonzero(alpha.any(axis=0))
    if not len(used):
        return 0.0
    totals = machines.totals(alpha)
    if is_sparse(points):
        pull = np.abs(machines.planes(alpha * machines.signs, points))
    else:
        rows, alpha = points[used] - points[used[0]], alpha[:, used]
        # What is left of terms that cancel to their last digits is rounding.
        noise = 1e-14 * machines.planes(alpha, np.abs(rows), used)
        pull = np.maximum(np.abs(machines.planes(alpha * machines.signs[:, used], rows, used)) - noise, 0)
    if power == 1:
        return float((totals / pull.max(axis=1, initial=1)).sum())
    return float(totals.sum() - np.vdot(pull, pull) / 2)
