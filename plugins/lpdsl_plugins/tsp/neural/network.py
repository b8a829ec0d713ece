"""Two small networks, with their gradients and the Adam rule."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lpdsl import Array

#: Activations of one layer that are held at a time.
_ACTIVATIONS = 1 << 17


class Network(ABC):
    """For each move from a state, the estimated cost of all that follows it. That is 0 before training."""

    #: Roughly how many times as long as in `ValueNetwork` one estimate takes.
    slowness = 1

    def __init__(self, widths: Sequence[int], gain: float, random: np.random.Generator) -> None:
        shapes = [(rows + 1, columns) for rows, columns in pairwise(widths)]
        ends = np.cumsum([rows * columns for rows, columns in shapes])
        #: Every weight in one array, so that a step or a copy is one operation.
        self.weights = np.zeros(ends[-1], np.float32)
        self._gradient, self._mean, self._square = np.zeros((3, ends[-1]), np.float32)
        # The last row of a layer is its bias.
        self._layers, self._slopes = (
            [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
            for flat in (self.weights, self._gradient)
        )
        for layer in self._layers[:-1]:
            layer[:-1] = random.normal(0, np.sqrt(gain / len(layer)), layer[:-1].shape)
        self._updates = 0

    @abstractmethod
    def __call__(self, features: Array, costs: Array) -> Array:
        """A row of estimates for each state. Where a move `costs` infinity, its estimate may be anything."""

    @abstractmethod
    def gradient(self, features: Array, moves: Array, targets: Array) -> tuple[float, Array]:
        """The mean squared error of the estimates for these moves, and its gradient in `weights`."""

    @abstractmethod
    def _activated(self, values: Array) -> Array:
        """Overwrites `values`."""

    @abstractmethod
    def _derivative(self, activations: Array) -> Array: ...

    def _activations(self, inputs: Array, first: int = 0) -> list[Array]:
        """The inputs of the layer `first`, and the outputs of each layer from there on."""
        activations = [inputs]
        for layer in self._layers[first:]:
            values = activations[-1] @ layer[:-1]
            values += layer[-1]
            activations.append(values if layer is self._layers[-1] else self._activated(values))
        return activations

    def _backpropagated(self, inputs: Sequence[Array], slope: Array) -> Array:
        for depth in reversed(range(len(inputs))):
            np.matmul(inputs[depth].T, slope, out=self._slopes[depth][:-1])
            self._slopes[depth][-1] = slope.sum(axis=0)
            if depth:
                slope = slope @ self._layers[depth][:-1].T
                slope *= self._derivative(inputs[depth])
        return np.asarray(self._gradient)

    def descend(self, gradient: Array, rate: float) -> None:
        """One step of Adam."""
        self._updates += 1
        # The small constant keeps the averages of idle weights from decaying into slow subnormal numbers.
        gradient = gradient + 1e-15
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.001 * (gradient * gradient - self._square)
        unbiased = (1 - 0.999**self._updates) ** 0.5 / (1 - 0.9**self._updates)
        self.weights -= rate * unbiased * self._mean / (np.sqrt(self._square) + 1e-8)


class ValueNetwork(Network):
    """Two ReLU layers, and an output for each move beside a shared one. One pass rates all moves."""

    def __init__(self, inputs: int, hidden: int, moves: int, random: np.random.Generator) -> None:
        super().__init__([inputs, hidden, hidden, moves + 1], 2, random)

    def _activated(self, values: Array) -> Array:
        return np.asarray(np.maximum(values, 0, out=values))

    def _derivative(self, activations: Array) -> Array:
        return np.asarray(activations > 0)

    def __call__(self, features: Array, costs: Array) -> Array:
        outputs = self._activations(features)[-1]
        return np.asarray(outputs[:, :-1] + outputs[:, -1:])

    def gradient(self, features: Array, moves: Array, targets: Array) -> tuple[float, Array]:
        *inputs, outputs = self._activations(features)
        rows = np.arange(len(moves))
        errors = outputs[rows, moves] + outputs[:, -1] - targets
        slope = np.zeros_like(outputs)
        slope[rows, moves] = slope[:, -1] = 2 * errors / len(moves)
        return float(errors @ errors) / len(moves), self._backpropagated(inputs, slope)


class SigmoidNetwork(Network):
    """The paper's network: two sigmoid layers and one output, so that each move takes a pass of its own.

    Its input is the state's features and a 1 for the move. For a tour, those are the cities still to visit
    and the city to go on from.
    """

    def __init__(self, inputs: int, hidden: int, moves: int, random: np.random.Generator) -> None:
        super().__init__([inputs + moves, hidden, hidden, 1], 4, random)
        self._one_hot, self.slowness = np.eye(moves, dtype=np.float32), hidden

    def _activated(self, values: Array) -> Array:
        # This is 1 / (1 + exp(-x)), without its overflow.
        values *= 0.5
        np.tanh(values, out=values)
        values += 1
        values *= 0.5
        return values

    def _derivative(self, activations: Array) -> Array:
        return np.asarray(activations * (1 - activations))

    def __call__(self, features: Array, costs: Array) -> Array:
        first, count = self._layers[0], features.shape[1]
        shared, estimates = features @ first[:count] + first[-1], np.zeros(costs.shape, np.float32)
        states, moves = np.nonzero(costs < np.inf)
        step = max(256, _ACTIVATIONS // first.shape[1])
        for start in range(0, len(states), step):
            part = states[start : start + step], moves[start : start + step]
            hidden = self._activated(shared[part[0]] + first[count + part[1]])
            estimates[part] = self._activations(hidden, 1)[-1][:, 0]
        return estimates

    def gradient(self, features: Array, moves: Array, targets: Array) -> tuple[float, Array]:
        *inputs, outputs = self._activations(np.hstack([features, self._one_hot[moves]]))
        errors = outputs[:, 0] - targets
        return float(errors @ errors) / len(moves), self._backpropagated(
            inputs, errors[:, None] * (2 / len(moves))
        )
