"""The step rule. Steps keep one length for a stage, and how far the stage got sets the next length."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

import lpdsl
from lpdsl_plugins.classical.programs import Floats, why_stopped


class Walk:
    """Projected subgradient steps, taken in stages."""

    def __init__(self, start: Floats, length: float, options: lpdsl.Options, limit: int) -> None:
        self.point = start
        self.length = length
        self.steps = 0
        #: Whether the last stage kept to one direction, and so ended far from any minimum.
        self.travelling = True
        self._options = options
        self._limit = limit

    @property
    def stopped(self) -> bool:
        return self.steps >= self._limit or self._options.should_stop()

    def notes(self, otherwise: str) -> tuple[str, ...]:
        """Why the walk ended."""
        reason = "Stopped at the iteration limit." if self.steps >= self._limit else otherwise
        return (why_stopped(self._options, reason),)

    def stage(
        self,
        count: int,
        size: float,
        slope_at: Callable[[Floats], Floats],
        project: Callable[[Floats], Floats] | None,
    ) -> Floats:
        """Takes `count` steps and gives the mean of their points. `size` is that of an ordinary slope."""
        first = point = self.point
        total, squares, taken = np.zeros(len(point)), 0.0, 0
        while taken < count and not self.stopped:
            moved = point - self.length / size * slope_at(point)
            if project is not None:
                moved = project(moved)
            squares += float((moved - point) @ (moved - point))
            total += moved
            point, taken, self.steps = moved, taken + 1, self.steps + 1
        # Steps in random directions would cover the root of `squares`. Far more means that they are too
        # short, and less that they bounce about a minimum.
        covered = float(np.linalg.norm(point - first)) / (math.sqrt(squares) or 1)
        self.travelling = covered > math.sqrt(count) / 4
        self.length *= (
            4 if covered > math.sqrt(count) / 2 else 2 if self.travelling else 1 if covered > 1 else 0.5
        )
        self.point = point
        return total / taken if taken else point
