"""The Held–Karp equation as a program: f(S, c) = min over v in S of d(c, v) + f(S − v, v)."""

from __future__ import annotations

from typing import Any

import numpy as np

from lpdsl import Array
from lpdsl_plugins.tsp.instance import Instance


class Tours:
    """A state marks the unvisited cities, and then names the current one. A move is the next city.

    Tours start at city 0, and the last move is the one back to it.
    """

    def __init__(self, instance: Instance) -> None:
        self.steps = self.moves = size = instance.size
        # A forbidden leg is merely costly, since a cost far beyond the others would swamp what is learned.
        allowed = np.isfinite(instance.matrix)
        distances = np.where(allowed, instance.matrix, 4 * np.abs(instance.matrix[allowed]).max() + 1)
        # Every tour leaves and enters each city once, so taking a constant off a row or a column changes
        # no choice, and leaves the network less to learn.
        reduced = distances + np.diag(np.full(size, np.inf))
        leaving = reduced.min(axis=1, keepdims=True)
        entering = (reduced - leaving).min(axis=0)
        reduced = reduced - leaving - entering
        near = np.sort(reduced, axis=1)[:, min(size - 2, 5)]
        self._unit = float(near.mean()) or float(reduced[np.isfinite(reduced)].mean()) or 1.0
        self._constant = float(leaving.sum() + entering.sum())
        self._costs = (reduced / self._unit).astype(np.float32)

    def length(self, costs: Any) -> Any:
        """The lengths of the tours whose moves have these total costs."""
        return costs * self._unit + self._constant

    def start(self) -> Array:
        return np.array([0, *[1] * (self.moves - 1), 0], np.int16)

    def costs(self, states: Array) -> Array:
        legal = states[:, :-1] > 0
        legal[:, 0] = ~legal.any(axis=1)
        return np.where(legal, self._costs[states[:, -1]], np.float32(np.inf))

    def after(self, states: Array, moves: Array) -> Array:
        states = states.copy()
        states[np.arange(len(states)), moves] = 0
        states[:, -1] = moves
        return states

    def features(self, states: Array) -> Array:
        return states[:, :-1].astype(np.float32)
