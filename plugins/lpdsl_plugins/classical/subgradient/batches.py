"""Descent on a block's own oracle, in mini-batches that grow as the noise comes to matter."""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl_plugins.classical.programs import Floats, Ints
from lpdsl_plugins.classical.subgradient.stages import Walk

_STAGE = 100
#: The objective has settled once this many stages together gain less than the tolerance.
_PATIENCE = 12
#: Batches grow to this many times their first size.
_MOST_GROWTH = 32
#: Up to this many variables, the metric is a full matrix; beyond, a diagonal one.
_MOST_DENSE = 200


def descend(
    oracle: lpdsl.Descent, options: lpdsl.Options, limit: int, tolerance: float, batch: int, seed: int
) -> lpdsl.Answer:
    """The block's answer at the best of the stages' mean points."""
    project, random = oracle.project, np.random.default_rng(seed)
    best = np.array(oracle.start, np.float64)
    best = best if project is None else project(best)
    least, slope = oracle.evaluate(best, None)
    size, largest = float(np.linalg.norm(slope)), batch * _MOST_GROWTH
    metric, slopes, history = _Metric(len(best)), [slope], [least]

    def samples() -> Ints | None:
        return random.integers(oracle.samples, size=batch) if batch < oracle.samples else None

    def slope_at(offset: Floats) -> Floats:
        slopes.append(metric.pull(oracle.evaluate(origin + metric.push(offset), samples())[1]))
        return slopes[-1]

    def nearest(offset: Floats) -> Floats:
        return offset if project is None else project(origin + offset) - origin

    # A tenth of the way to where the tangent reaches 0, which is where many losses end.
    walk, origin = Walk(best, 0.1 * (abs(least) or 1) / (size or 1), options, limit), best
    while size and not walk.stopped:
        slopes.clear()
        walk.point = np.zeros(len(best))
        mean = origin + metric.push(walk.stage(_STAGE, size, slope_at, nearest))
        value, slope = oracle.evaluate(mean, None)
        gained = least - value
        if gained > 0:
            best, least = mean, value
        origin = origin + metric.push(walk.point) if gained > 0 else best
        if not math.isfinite(value) or -gained > abs(least):
            walk.length /= 8
        else:
            seen = np.array(slopes).reshape(-1, len(best))
            # The projection is to the nearest point, so it holds only in the plain metric.
            seen = metric.even_out(seen) if project is None else seen
            size = math.sqrt(float(np.square(seen).sum()) / max(len(seen), 1))
        options.report(lpdsl.Progress(None, None, f"{walk.steps:,} steps, loss {least:.6g}"))
        allowed = tolerance * abs(least)
        if oracle.convexity > 0 and slope @ slope / (2 * oracle.convexity) <= allowed:
            break
        if gained <= allowed and not walk.travelling:
            batch = min(2 * batch, largest)
        history.append(least)
        if len(history) > _PATIENCE and history[-1 - _PATIENCE] - least <= allowed and not walk.travelling:
            break
    answer = oracle.answer(best)
    notes = walk.notes("The objective has settled.")
    return answer._replace(iterations=walk.steps, notes=(*answer.notes, *notes))


class _Metric:
    """A change of variables that shrinks the directions in which the slopes are large (Shor's dilation).

    Without it, features in different units or that move together would need a step length each.
    """

    def __init__(self, count: int) -> None:
        self._dense = count <= _MOST_DENSE
        self._map: Floats = np.eye(count) if self._dense else np.ones(count)

    def push(self, offset: Floats) -> Floats:
        return self._map @ offset if self._dense else self._map * offset

    def pull(self, slope: Floats) -> Floats:
        return slope @ self._map if self._dense else slope * self._map

    def even_out(self, slopes: Floats) -> Floats:
        """Moves towards variables in which these slopes are alike in every direction, and gives them there."""
        if not slopes.any():
            return slopes
        if not self._dense:
            factors = _shrinking(np.square(slopes).sum(axis=0))
            self._map = self._map * factors
            return slopes * factors
        squares, directions = np.linalg.eigh(slopes.T @ slopes)
        change = directions * _shrinking(squares)
        self._map = self._map @ change
        return slopes @ change


def _shrinking(squares: Floats) -> Floats:
    return (1 + squares / squares.mean()) ** -0.5
