"""Holds the duals of a small LP in a box that follows the best ones (Marsten's boxstep).

Left alone, the duals of a blend of few plans swing wildly. A box on a dual is the same as letting its row be
missed either way, at the price of each wall.
"""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl_plugins.wasserstein.plans import Floats

#: In the duals' units: the first box, and the limits of any.
_FIRST, _LEAST, _MOST = 0.1, 1e-6, 1e4


class Box:
    """Over all the rows of `live` but its last."""

    def __init__(self, live: lpdsl.LiveSolver, units: Floats) -> None:
        count, ones = len(units), np.ones(2 * len(units))
        misses = lpdsl.Matrix.of(np.vstack([np.eye(count, count + 1), -np.eye(count, count + 1)]))
        self._walls = live.add_columns(lpdsl.Columns(misses, ones, 0 * ones, np.inf * ones))
        self._live, self._units, self._size = live, units, _FIRST
        self.centre = np.zeros(count)
        #: Each dual's share of the room, and which of its walls held it at the last move.
        self._room, self._pressed = np.ones(count), np.zeros(count)

    @property
    def has_run_away(self) -> bool:
        return bool(np.abs(self.centre / self._units).max(initial=self._size) > _MOST)

    @property
    def pressure(self) -> Floats:
        """For each dual of the last solve, 1 or -1 if a wall holds it, and otherwise 0."""
        upper, lower = self._live.values[self._walls].reshape(2, -1)
        return np.sign(upper - lower)

    def solve(self) -> bool:
        """Returns false if the box is of no more use."""
        while self._size > _LEAST and not self.has_run_away:
            reach = self._size * self._room * self._units
            self._live.set_costs(np.append(self.centre + reach, reach - self.centre), self._walls)
            if (status := self._live.solve()) != "unbounded":
                return status == "optimal"
            self.grow()  # The LP's other columns allow no duals in the box.
        return False

    def move(self) -> None:
        """To the last solve's duals. One that keeps pressing on a wall gets more room."""
        before, self._pressed = self._pressed, self.pressure
        self._room = np.clip(self._room * 1.3 ** (before * self._pressed), 1, 100)
        self.centre = self._live.duals[:-1]

    def grow(self) -> None:
        self._size *= 2

    def shrink(self) -> None:
        """More rows need more plans before the box can be blamed."""
        self._size *= 1 - 1 / (2 + len(self.centre) ** 0.5)
