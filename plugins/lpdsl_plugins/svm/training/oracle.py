"""The hinge loss as a subgradient oracle, over weights for standardised features."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points, moments, rows_at
from lpdsl_plugins.svm.machines import Machines


def hinge_oracle(
    machines: Machines,
    points: Points,
    costs: Floats,
    power: int,
    answer: Callable[[Floats, Floats], lpdsl.Answer],
) -> lpdsl.Descent:
    """`answer` takes the weights and the biases."""
    count, width = points.shape
    # Any units would do, so an even part of the samples is enough to choose them.
    centre, variances = moments(points[:: max(1, count // 20_000)])
    # Where a feature barely varies, the penalty is what curves the loss.
    spread = np.sqrt(variances + (1 / costs.sum()) ** (3 - power))

    def plane(point: Floats) -> tuple[Floats, Floats]:
        table = point.reshape(machines.count, width + 1)
        w = table[:, :-1] / spread
        return w, table[:, -1] - w @ centre

    def evaluate(point: Floats, batch: Array | None) -> tuple[float, Floats]:
        (w, b), samples = plane(point), slice(None) if batch is None else batch
        chosen, sides, weights = points, machines.signs, costs
        if batch is not None:
            chosen, sides = rows_at(points, batch), sides.take(batch, axis=1)
            weights = costs.take(batch) * (count / len(batch))
        slack = np.maximum(
            np.abs(sides) - sides * (machines.scores(w, chosen, samples) + machines.each(b, samples)), 0
        )
        pull = (slack > 0) * sides * weights
        total = machines.totals(pull, samples)[:, None]
        slope = (
            (w if power == 2 else np.sign(w)) - machines.planes(pull, chosen, samples) + total * centre
        ) / spread
        value = (np.abs(w) ** power).sum() / power + (slack @ weights).sum()
        return float(value), np.concatenate([slope, -total], axis=1).ravel()

    return lpdsl.Descent(
        np.zeros(machines.count * (width + 1)), evaluate, lambda point: answer(*plane(point)), count
    )
