"""The knapsack as a program: f(i, room) = min(f(i + 1, room), −value(i) + f(i + 1, room − weight(i)))."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpdsl import Array

#: The network sees the room as a thermometer of this many parts.
_LEVELS = 16


class Knapsack:
    """A state is the next item and the room left. Move 0 leaves the item, and move 1 takes it."""

    moves = 2

    def __init__(self, values: Sequence[float], weights: Sequence[float], capacity: float) -> None:
        self.steps, self._capacity = len(values), capacity
        self._weights = np.asarray(weights, np.float64)
        self._costs = -np.asarray(values, np.float64) / (np.abs(values).mean() or 1.0)

    def start(self) -> Array:
        return np.array([0.0, self._capacity])

    def costs(self, states: Array) -> Array:
        items = states[:, 0].astype(np.int64)
        taking = np.where(self._weights[items] <= states[:, 1], self._costs[items], np.inf)
        return np.column_stack([np.zeros(len(states)), taking])

    def after(self, states: Array, moves: Array) -> Array:
        taken = moves * self._weights[states[:, 0].astype(np.int64)]
        return np.column_stack([states[:, 0] + 1, states[:, 1] - taken])

    def features(self, states: Array) -> Array:
        room = np.clip(states[:, 1:] / (self._capacity or 1.0) * _LEVELS - np.arange(_LEVELS), 0, 1)
        return np.column_stack([states[:, :1] <= np.arange(self.steps), room]).astype(np.float32)
