"""Descent on a subgradient oracle, in mini-batches that grow as the noise comes to matter."""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.classical.subgradient.stages import LONGEST_STEP, StagedDescent, Steps

#: Batches grow to this many times their first size.
_MOST_GROWTH = 32
#: Up to this many variables, the metric is a full matrix; beyond, a diagonal one.
_MOST_DENSE = 400


def descend(oracle: lpdsl.Descent, options: lpdsl.Options, steps: Steps) -> tuple[Floats, StagedDescent]:
    """The best of the stages' mean points, and the descent that found it."""
    project, random, batch = oracle.project, np.random.default_rng(steps.seed), steps.batch
    best = np.array(oracle.start, np.float64)
    best = best if project is None else project(best)
    least, slope = oracle.evaluate(best, None)
    origin, size, largest = best, float(np.linalg.norm(slope)), batch * _MOST_GROWTH
    metric = _Metric(len(best))

    def direction_at(offset: Floats) -> Floats:
        samples = random.integers(oracle.samples, size=batch) if batch < oracle.samples else None
        pulled = metric.pull(oracle.evaluate(origin + metric.push(offset), samples)[1])
        return pulled / max(size, math.sqrt(pulled @ pulled) / LONGEST_STEP)

    def nearest(offset: Floats) -> Floats:
        return offset if project is None else project(origin + offset) - origin

    # A tenth of the way to where the tangent reaches 0, which is where many losses end.
    length = 0.1 * (abs(least) or 1) / (size or 1) if steps.rate is None else steps.rate * size
    descent = StagedDescent(length, options, steps)
    while size and not descent.stopped:
        mean, last = (origin + metric.push(at) for at in descent.stage(0 * best, direction_at, nearest))
        value, slope = oracle.evaluate(mean, None)
        if value < least:
            best, least = mean, value
        options.report(lpdsl.Progress(None, None, f"{descent.steps:,} steps, loss {least:.6g}"))
        # The projection is to the nearest point, so it holds only in the plain metric.
        size = max(metric.adapt(reshape=project is None), size / 4)
        origin = last if value - least <= abs(least) else best
        allowed = steps.tolerance * abs(least)
        # While the steps are far too long, the best value stands still too.
        is_settled = descent.settles_at(least, allowed) and value - least <= 10 * allowed
        if is_settled or slope @ slope <= 2 * oracle.convexity * allowed:
            break
        if descent.resting:
            batch = min(batch + batch // 2 + 1, largest)
    return best, descent


class _Metric:
    """A change of variables that shrinks the directions in which the slope keeps changing (Shor's dilation).

    Without it, features in different units or that move together would need a step length each.
    """

    def __init__(self, count: int) -> None:
        self._dense = count <= _MOST_DENSE
        self._map: Floats = np.eye(count) if self._dense else np.ones(count)
        self._forget()

    def _forget(self) -> None:
        self._slopes: list[Floats] = []
        # A diagonal metric keeps only the last slope, and these sums.
        self._squares: Floats = np.zeros(len(self._map))
        self._changes: Floats = np.zeros(len(self._map))
        self._count = 0

    def push(self, offset: Floats) -> Floats:
        """A step in the new variables as one in the old."""
        return self._map @ offset if self._dense else self._map * offset

    def pull(self, slope: Floats) -> Floats:
        """A slope in the new variables. It counts towards the next `adapt`."""
        pulled: Floats = slope @ self._map if self._dense else slope * self._map
        self._count += 1
        if not self._dense:
            self._squares += pulled**2
            if self._slopes:
                self._changes += (pulled - self._slopes.pop()) ** 2
        self._slopes.append(pulled)
        return pulled

    def adapt(self, reshape: bool) -> float:
        """Moves towards variables in which all directions are alike. Gives the slopes' size there."""
        squares, changes, count = self._squares, self._changes, self._count
        if self._dense and count:
            slopes = np.array(self._slopes)
            differences = np.diff(slopes, axis=0)
            changes, directions = np.linalg.eigh(differences.T @ differences)
            squares = np.square(slopes @ directions).sum(axis=0)
        self._forget()
        if reshape and changes.any():
            factors = np.sqrt(2 / (1 + changes / changes.mean()))
            self._map = (self._map @ directions if self._dense else self._map) * factors
            squares = squares * factors**2
        return math.sqrt(squares.sum() / max(count, 1))
