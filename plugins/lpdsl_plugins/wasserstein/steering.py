"""Steers Sinkhorn's barycenter towards a model's limits on `mass`, so that it picks arcs that suit them."""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.plans import totals


def limits_on(problem: lpdsl.Problem, columns: Ints) -> lpdsl.Rows | None:
    """The rows that hold only these columns, numbered by their place; `None` if there are none."""
    own, counts = problem.matrix.take_columns(columns), problem.matrix.counts
    rows = np.flatnonzero((own.counts == counts) & (counts > 0))
    return lpdsl.Rows(own.take(rows), problem.row_lower[rows], problem.row_upper[rows]) if len(rows) else None


class Steering:
    """Takes one damped Newton step on every row's multiplier at each call."""

    def __init__(self, limits: lpdsl.Rows, places: Ints) -> None:
        #: `places` says where each point of the support is in Sinkhorn's order; -1 where it is left out.
        self.limits, self.places = limits, places
        matrix = limits.matrix
        self.sizes = np.maximum.reduceat(np.abs(matrix.values), matrix.indptr[:-1])
        # Rows that share a point step together, so each takes only its part of the step.
        self.curvature = matrix.with_values(matrix.values**2 * np.bincount(matrix.columns)[matrix.columns])
        #: In the cost's units, so that they hold as ε falls.
        self.multipliers = np.zeros(matrix.n_rows)

    def __call__(self, logs: Floats, epsilon: float) -> Floats:
        matrix, lower, upper = self.limits
        mass = np.where(self.places >= 0, np.exp(np.minimum(logs[self.places], 0)), 0)
        slopes = self.curvature @ mass + 1e-30 * self.sizes**2
        held = self.multipliers / epsilon
        free = matrix @ mass - slopes * held
        step = np.clip((np.clip(free, lower, upper) - free) / slopes - held, -1 / self.sizes, 1 / self.sizes)
        self.multipliers += epsilon * step
        return totals(self.places + 1, matrix.rmatvec(step), len(logs) + 1)[1:]
