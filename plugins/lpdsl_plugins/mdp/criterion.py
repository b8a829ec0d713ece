"""What the optimality criteria share: the LP max c·x with Ax = b and x ≥ 0, and its dual.

The columns are `layers` copies of the choices and the rows as many copies of the states that have choices.
A policy is given as one choice for each state (and step), or as `shares`: a probability for each choice.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.mdp.arrays import Moves, dot
from lpdsl_plugins.mdp.chains import LinearSolver
from lpdsl_plugins.mdp.process import Process

#: The relative error of a sum of a few products.
ROUNDING = 1e-14


class BasicSolution(NamedTuple):
    """A deterministic policy, as a vertex of the LP: `point` holds its visits, and `prices` its duals."""

    policy: Ints
    point: Floats
    prices: Floats
    #: The value of each state (and step).
    values: Floats
    iterations: int
    linear_solver: LinearSolver | None = None


class PolicyEvaluation(NamedTuple):
    """The values and visits of one policy."""

    values: Floats
    #: Computes the visits to each choice.
    visits: Callable[[], Floats]
    #: Of the long-run average: the total by which each state's rewards exceed it.
    bias: Floats | None = None


class Criterion(ABC):
    layers = 1
    horizon: int | None = None
    discount = 1.0
    #: Whether the LP has points that no policy gives.
    has_unreachable_flow = False

    def __init__(self, process: Process, start: Floats) -> None:
        self.process = process
        #: The weight of every state, and of those that have choices.
        self.weights, self.start = start, start[: process.size]
        self.moves: Moves = process.moves

    @property
    def steps(self) -> int:
        return self.horizon or 1

    @cached_property
    def reward(self) -> Floats:
        """c, with -inf for a column that must be 0."""
        return self.process.reward

    @cached_property
    def allowed(self) -> Bools:
        return self.reward > -np.inf

    @cached_property
    def finite_reward(self) -> Floats:
        return self.reward if self.allowed.all() else np.where(self.allowed, self.reward, 0)

    @cached_property
    def rhs(self) -> Floats:
        """The right-hand side b."""
        return np.pad(self.start, (0, (self.layers - 1) * self.process.size))

    @abstractmethod
    def pattern(self) -> list[tuple[Ints, Ints, float, float]]:
        """A, as layers of rows and of columns, and the weights there of leaving a state and of arriving."""

    @abstractmethod
    def optimise(
        self, reward: Floats, options: lpdsl.Options, warm: BasicSolution | None = None
    ) -> BasicSolution:
        """The best policy for any c; at a limit, the best so far, or `Stopped` if that is slow to judge."""

    def best_for(self, reward: Floats, options: lpdsl.Options | None) -> BasicSolution:
        """Like `optimise`, but raises `Stopped` at a limit, since the best so far will not do."""
        options = (options or lpdsl.Options()).overtime
        basic = self.optimise(reward, options)
        options.raise_if_stopped()
        return basic._replace(linear_solver=None)

    @abstractmethod
    def follow(self, shares: Floats, options: lpdsl.Options) -> PolicyEvaluation:
        """Evaluates a policy, which may be random."""

    @abstractmethod
    def most_visits(self, basic: BasicSolution) -> Floats:
        """For each layer, an upper bound on its visits. It turns a Bellman residual into a bound."""

    def visits_limit(self, options: lpdsl.Options | None = None) -> float:
        """No policy's visits in one step, or in all if there are no steps, add up to more than this."""
        return float(self.start.sum())

    def usable(self) -> Bools:
        """The columns that may be positive."""
        return self.allowed

    def check_finite(self, options: lpdsl.Options) -> None:  # noqa: B027
        """Raises `ModelError` if the best total is infinite."""

    def made_proper(self, shares: Floats) -> Floats:
        """Changes a policy only in states from which it never ends, so that its value is defined."""
        return shares

    def shares_of(self, policy: Ints) -> Floats:
        count = self.process.choices.size
        shares = np.zeros((self.steps, count))
        np.put_along_axis(shares, policy.reshape(self.steps, -1), 1.0, axis=1)
        return shares.ravel()

    def flow(self, point: Floats) -> Floats:
        """Ax, without building A."""
        columns, result = point.reshape(self.layers, -1), np.zeros((self.layers, self.process.size))
        for rows, sources, leaving, arriving in self.pattern():
            for row, source in zip(rows, sources, strict=True):
                if leaving:
                    result[row] += leaving * self.process.by_state(columns[source])
                if arriving:
                    result[row] += arriving * (self.moves.T @ columns[source])
        return result.ravel()

    def charges(self, prices: Floats, absolute: bool = False) -> Floats:
        """Aᵀv, or |A|ᵀ|v|."""
        layers = (np.abs(prices) if absolute else prices).reshape(self.layers, -1)
        result = np.zeros((self.layers, self.process.choices.size))
        for rows, sources, leaving, arriving in self.pattern():
            for row, source in zip(rows, sources, strict=True):
                if leaving:
                    result[source] += (leaving * layers[row])[self.process.owner]
                if arriving:
                    result[source] += self.moves @ ((abs(arriving) if absolute else arriving) * layers[row])
        return result.ravel()

    def matrix(self) -> lpdsl.Matrix:
        process, moves = self.process, lpdsl.Matrix.of(self.moves)
        size, count = process.size, process.choices.size
        parts = []
        for rows, sources, leaving, arriving in self.pattern():
            kinds = (
                (leaving, process.owner, np.arange(count), np.ones(count)),
                (arriving, moves.columns, moves.rows, moves.values),
            )
            parts += [
                (
                    (rows[:, None] * size + states).ravel(),
                    (sources[:, None] * count + choices).ravel(),
                    np.tile(weight * entries, len(rows)),
                )
                for weight, states, choices, entries in kinds
                if weight
            ]
        rows, columns, values = (np.concatenate(part) for part in zip(*parts, strict=True))
        return lpdsl.Matrix.from_triplets(rows, columns, values, (self.layers * size, self.layers * count))

    def bound(self, basic: BasicSolution, enough: float = 0.0) -> float:
        """The limit on c·x that the prices prove: b·v, and the Bellman residual on every visit.

        Residuals within rounding are sorted out only where they add more than `enough`.
        """
        excess, visits = self.reward - self.charges(basic.prices), self.most_visits(basic)
        layers = excess.reshape(self.layers, -1)
        if layers.max(axis=1, initial=0) @ visits > enough:
            excess -= 4 * ROUNDING * self.charges(basic.prices, absolute=True)
        return dot(self.rhs, basic.prices) + dot(layers.max(axis=1, initial=0), visits)
