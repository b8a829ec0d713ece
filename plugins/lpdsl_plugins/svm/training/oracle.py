"""The hinge loss as a subgradient oracle, over weights for standardised features."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import lpdsl
from lpdsl_plugins.svm.arrays import Array, Floats


def hinge_oracle(
    points: Floats, signs: Floats, costs: Floats, power: int, answer: Callable[[Floats, Floats], lpdsl.Answer]
) -> lpdsl.Descent:
    """`signs` has a row for each machine, and `answer` takes the weights and the biases."""
    count, width = points.shape
    # Any units would do, so an even part of the samples is enough to choose them.
    part = points[:: max(1, count // 20_000)]
    centre = part.mean(axis=0)
    # Where a feature barely varies, the penalty is what curves the loss.
    spread = np.sqrt(part.var(axis=0) + (1 / costs.sum()) ** (3 - power))

    def plane(point: Floats) -> tuple[Floats, Floats]:
        table = point.reshape(len(signs), width + 1)
        w = table[:, :-1] / spread
        return w, table[:, -1] - w @ centre

    def evaluate(point: Floats, batch: Array | None) -> tuple[float, Floats]:
        (w, b), chosen, sides, weights = plane(point), points, signs, costs
        if batch is not None:
            chosen, sides = points.take(batch, axis=0), signs.take(batch, axis=1)
            weights = costs.take(batch) * (count / len(batch))
        slack = np.maximum(1 - sides * (w @ chosen.T + b[:, None]), 0)
        pull = (slack > 0) * sides * weights
        total = pull.sum(axis=1, keepdims=True)
        slope = ((w if power == 2 else np.sign(w)) - pull @ chosen + total * centre) / spread
        value = (np.abs(w) ** power).sum() / power + (slack @ weights).sum()
        return float(value), np.concatenate([slope, -total], axis=1).ravel()

    return lpdsl.Descent(
        np.zeros(len(signs) * (width + 1)), evaluate, lambda point: answer(*plane(point)), count
    )
