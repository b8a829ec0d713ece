"""A fixed number of steps, by backward induction. Each step is a layer of the LP."""

from __future__ import annotations

from functools import cached_property

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.mdp.criterion import BasicSolution, Criterion, PolicyEvaluation
from lpdsl_plugins.mdp.process import Process


class Horizon(Criterion):
    """Visits are discounted to step 1, while each step's values are discounted only to that step."""

    def __init__(self, process: Process, start: Floats, discount: float, horizon: int) -> None:
        super().__init__(process, start)
        self.discount = discount
        self.layers = self.horizon = horizon

    @cached_property
    def reward(self) -> Floats:
        return np.tile(self.process.reward, self.layers)

    def pattern(self) -> list[tuple[Ints, Ints, float, float]]:
        steps = np.arange(self.layers)
        return [(steps, steps, 1.0, 0.0), (steps[1:], steps[:-1], 0.0, -self.discount)]

    def most_visits(self, basic: BasicSolution) -> Floats:
        return np.full(self.layers, self.start.sum())

    def optimise(
        self, reward: Floats, options: lpdsl.Options, warm: BasicSolution | None = None
    ) -> BasicSolution:
        process, rewards = self.process, reward.reshape(self.layers, -1)
        values = np.zeros((self.layers + 1, process.size))
        policies = np.empty((self.layers, process.size), np.int64)
        policy = process.greedy(rewards[-1])
        for step in reversed(range(self.layers)):
            if options.should_stop():
                policies[: step + 1] = policy
                break
            worth = rewards[step] + self.moves @ (self.discount * values[step + 1])
            process.improve(policy, worth)
            policies[step], values[step] = policy, worth[policy]
            options.report(lpdsl.Progress(note=f"step {step + 1:,}"))
        prices = values[:-1].ravel()
        return BasicSolution(
            policies.ravel(), self._visits(self.shares_of(policies)), prices, prices, self.layers
        )

    def _visits(self, shares: Floats) -> Floats:
        """Turns `shares` into visits, in place."""
        present, backward = self.start, self.moves.T
        for visits in shares.reshape(self.layers, -1):
            visits *= present[self.process.owner]
            present = self.discount * (backward @ visits)
        return shares

    def follow(self, shares: Floats, options: lpdsl.Options) -> PolicyEvaluation:
        process, layers = self.process, shares.reshape(self.layers, -1)
        values = np.zeros((self.layers + 1, process.size))
        reward = self.finite_reward[: process.choices.size]
        for step in reversed(range(self.layers)):
            options.raise_if_stopped()
            worth = reward + self.moves @ (self.discount * values[step + 1])
            values[step] = process.by_state(layers[step] * worth)
        return PolicyEvaluation(values[:-1].ravel(), lambda: self._visits(shares.copy()))
