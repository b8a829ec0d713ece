"""The step rule and the stopping rule.

Steps keep one length for a stage. They zigzag, so their progress shows only in their
means: while those move on in one direction the length stays or grows, and once they turn back it is halved.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats

#: A stage has four parts, of this many steps at first. Shorter steps get longer stages.
_FIRST_PART = 25
_LENGTHENING = 1.15
#: So many steps are taken before the objective can count as settled: 2 / tolerance, within these limits.
_FEWEST_STEPS = 500, 2000
#: In typical steps. Without a limit, a step too long for a steep function makes the next one longer.
LONGEST_STEP = 20


class Steps(NamedTuple):
    """The arguments of the method `subgradient`."""

    limit: int
    tolerance: float
    batch: int
    seed: int
    #: The first steps are this multiple of the subgradient; `None` leaves it to the problem's scale.
    rate: float | None


class StagedDescent:
    """Projected subgradient steps, taken in stages."""

    def __init__(self, length: float, options: lpdsl.Options, steps: Steps) -> None:
        self.length = length
        self.steps = 0
        #: Whether the last stage came to rest, as far as steps of its length can.
        self.resting = False
        self._part = float(_FIRST_PART)
        # Each doubling that has to be taken back makes the next one wait for one more straight stage.
        self._straight, self._caution, self._grew = 0, 0, False
        self._history: list[tuple[int, float]] = []
        self._options = options
        self._limit = steps.limit
        self._fewest = float(np.clip(2 / (steps.tolerance or 1e-9), *_FEWEST_STEPS))

    @property
    def stopped(self) -> bool:
        return self.steps >= self._limit or self._options.should_stop()

    def notes(self) -> tuple[str, ...]:
        """Why the descent ended."""
        reason = (
            "Stopped at the iteration limit." if self.steps >= self._limit else "The objective has settled."
        )
        return (lpdsl.why_stopped(self._options, reason),)

    def stage(
        self, point: Floats, direction_at: Callable[[Floats], Floats], project: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """Steps against subgradients of about unit size. Gives the mean point and the last one."""
        means, squares = [], 0.0
        for _ in range(4):
            total, taken = np.zeros(len(point)), 0
            while taken < self._part and not self.stopped:
                before, point = point, project(point - self.length * direction_at(point))
                step = point - before
                squares += float(step @ step)
                total += point
                taken, self.steps = taken + 1, self.steps + 1
            means.append(total / taken if taken else point)
        # The first part only recovers from the last change of length.
        earlier, later = means[2] - means[1], means[3] - means[2]
        agreement = float(earlier @ later) / (float(max(earlier @ earlier, later @ later)) or 1)
        # What the drift gains in a stage, as a share of what the zigzag costs.
        pace = 4 * float(np.square(earlier + later).sum()) / (squares or 1)
        self.resting = agreement < 0.1 or pace < 1e-3
        self._straight = self._straight + 1 if agreement > 0.7 and pace > 1 else 0
        if self.resting:
            self.length /= 2
            self._part *= _LENGTHENING
            self._caution += self._grew
            self._grew = False
        elif self._straight > self._caution:
            self.length *= 2
            self._grew = True
        return np.mean(means[1:], axis=0), point

    def settles_at(self, value: float, allowed: float) -> bool:
        """Notes a stage's value. Says whether the last half of the descent has kept within `allowed`."""
        self._history.append((self.steps, value))
        older = sum(steps <= self.steps / 2 for steps, _ in self._history)
        recent = [value for _, value in self._history[max(older - 1, 0) :]]
        fewest = self._fewest if self.resting else 5 * self._fewest
        return self.steps >= fewest and max(recent) - min(recent) <= allowed
