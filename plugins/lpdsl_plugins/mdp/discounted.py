"""Discounted reward, by inexact policy iteration: Newton's method on the Bellman equation."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.mdp import uncompiled
from lpdsl_plugins.mdp.arrays import Moves, dot, greatest
from lpdsl_plugins.mdp.backup import Backup
from lpdsl_plugins.mdp.chains import EXACT, Chain, LinearSolver
from lpdsl_plugins.mdp.criterion import ROUNDING, BasicSolution, Criterion, PolicyEvaluation
from lpdsl_plugins.mdp.process import Process

#: The error allowed in a value, relative to a typical one.
ACCURACY = 1e-8
#: With more choices to a state, a Gauss-Seidel sweep costs more than it saves.
_FEW = 10
_MOST_STEPS = 5_000
#: Up to this many probabilities, some steps of value iteration cost less than evaluating a policy.
_SMALL = 200_000
_LOOKAHEAD, _MOST_ROUNDS = 24, 40
#: A Bellman residual within this share of the largest value may be only the error of an evaluation.
_ROUNDED = 1e-11
ONE = np.zeros(1, np.int64)


class Iterated(NamedTuple):
    """Where policy iteration has ended."""

    policy: Ints
    values: Floats
    chain: Chain
    iterations: int
    #: Whether the Bellman residual is small enough to prove the values optimal.
    is_proved: bool


class Discounted(Criterion):
    def __init__(self, process: Process, start: Floats, discount: float) -> None:
        super().__init__(process, start)
        self.discount = discount
        self._mass = float(np.add.reduce(self.start))
        self._closed = discount < 1 and process.is_closed

    def pattern(self) -> list[tuple[Ints, Ints, float, float]]:
        return [(ONE, ONE, 1.0, -self.discount)]

    def most_visits(self, basic: BasicSolution) -> Floats:
        return np.array([self.visits_limit()])

    def visits_limit(self, options: lpdsl.Options | None = None) -> float:
        return float(self.start.sum() / (1 - self.discount))

    def optimise(
        self, reward: Floats, options: lpdsl.Options, warm: BasicSolution | None = None
    ) -> BasicSolution:
        policy, values, chain, iterations, _ = self.iterate(reward, options, warm)
        chain.linear_solver.options = options.overtime
        point = np.zeros(len(reward))
        point[policy] = np.maximum(chain.visits(self.start, ACCURACY), 0)
        return BasicSolution(policy, point, values, values, iterations, chain.linear_solver)

    def iterate(self, reward: Floats, options: lpdsl.Options, warm: BasicSolution | None = None) -> Iterated:
        """The best policy and its values, without its visits."""
        linear_solver = (warm and warm.linear_solver) or LinearSolver(
            self.process.size, self._closed, options
        )
        linear_solver.options = options
        accuracy = min(ACCURACY, options.gap / 10) * max(1 - self.discount, 1e-4)
        policy = self.process.greedy(reward) if warm is None else warm.policy.copy()
        # Sweeps can evaluate a policy roughly, but other ways cost the same at any accuracy.
        is_direct = linear_solver.method != "sweeps" or self.moves.size <= len(reward)
        if self.discount < 1 and self.moves.size <= _SMALL and linear_solver.is_small and is_direct:
            values = reward[policy] if warm is None else warm.values
            found = self._by_lookahead(reward, policy, values, accuracy, linear_solver)
            if found.is_proved:
                return found
            policy, values = found[:2]
        else:
            values = np.zeros(self.process.size) if warm is None else warm.values.copy()
        return self._inexactly(reward, policy, values, accuracy, linear_solver)

    def _by_lookahead(
        self, reward: Floats, policy: Ints, values: Floats, accuracy: float, linear_solver: LinearSolver
    ) -> Iterated:
        """Exact policy iteration, in which value iteration runs until the greedy policy settles.

        That leaves few policies to evaluate, and often only the best one.
        """
        moves, discount, greedy = self.moves, self.discount, self.process.greedy
        for iteration in range(1, _MOST_ROUNDS):  # noqa: B007
            for _ in range(min(_LOOKAHEAD, 2 * _SMALL // (moves.size or 1))):
                worth = moves.dot(discount * values)
                worth += reward
                before, policy = policy, greedy(worth)
                values = worth[policy]
                if policy.tobytes() == before.tobytes():
                    break
            chain = Chain(moves[policy], discount, linear_solver)
            evaluated = chain.values(reward[policy])
            worth = moves.dot(discount * evaluated)
            worth += reward
            improved = greedy(worth)
            values = worth[improved]
            residual = greatest(abs(values - evaluated))
            if residual <= _ROUNDED * greatest(abs(values)) or linear_solver.options.should_stop():
                break
            policy = improved
        else:
            return Iterated(improved, evaluated, chain, iteration, False)
        return Iterated(policy, evaluated, chain, iteration, residual <= accuracy * self._scale(evaluated))

    def _inexactly(
        self, reward: Floats, policy: Ints, values: Floats, accuracy: float, linear_solver: LinearSolver
    ) -> Iterated:
        process, discount, options = self.process, self.discount, linear_solver.options
        chain = Chain(self.moves[policy], discount, linear_solver)
        residual = reward[policy]
        if values.any():
            residual += discount * (chain.moves @ values) - values
        backup = Backup(process, self.moves, reward, discount)
        floor = 1e-4 * (_typical_reward(reward[:: len(reward) // 500 | 1]) or _typical_reward(reward))
        changed, tolerance, size = process.size, 0.0, np.inf
        roughest = EXACT if discount == 1 else min(0.1, 100 * (1 - discount))
        for iteration in range(1, _MOST_STEPS):
            # A policy that is about to change is evaluated only roughly.
            share = max(min(roughest, max(5 * changed / process.size, tolerance / size / 4)), EXACT)
            with suppress(lpdsl.Stopped):
                values += chain.values(residual, share)
                tolerance = accuracy * max(self._scale(values), floor)
                if (
                    linear_solver.method == "krylov"
                    and roughest > EXACT
                    and changed
                    and len(reward) <= _FEW * process.size
                    and not uncompiled.is_quicker(process.size, discount)
                ):
                    self._sweep(reward, values, options)
            if options.should_stop():
                break
            before = policy.copy()
            worth = backup(values, policy, chain.moves)
            noise = ROUNDING * (np.abs(values) + np.abs(reward.take(policy)))
            changed = process.improve(policy, worth, tolerance / 2 + noise)
            if changed:
                changed = self.accept(policy, before, reward, options)
                chain = Chain(_switched(chain.moves, self.moves, policy, before), discount, linear_solver)
            residual = worth.take(policy) - values
            residual *= np.abs(residual) > noise
            last, size = size, greatest(abs(residual))
            if size <= tolerance / 2 or (not changed and share == EXACT and size >= last):
                break
            if size >= last:
                # With rough evaluations, policy iteration can cycle.
                roughest /= 3
            options.report(lpdsl.Progress(note=f"policy {iteration}, Bellman residual {size:.1e}"))
        return Iterated(policy, values, chain, iteration, size <= tolerance / 2)

    def accept(self, policy: Ints, before: Ints, reward: Floats, options: lpdsl.Options) -> int:
        """Takes back any changes that leave the policy without a value, and counts the others."""
        return int(np.count_nonzero(policy != before))

    def _scale(self, values: Floats) -> float:
        """The size of a typical value, or of the objective if that is smaller."""
        return min(_typical(values), abs(dot(self.start, values)) / self._mass if self._mass else np.inf)

    def _sweep(self, reward: Floats, values: Floats, options: lpdsl.Options) -> None:
        from lpdsl_plugins.mdp.kernels import rows_of, sweep

        first = self.process.first.astype(np.uint32)
        sweep.within(options)(first, rows_of(self.moves), reward, float(self.discount), values)

    def follow(self, shares: Floats, options: lpdsl.Options) -> PolicyEvaluation:
        process = self.process
        linear_solver = LinearSolver(process.size, self._closed, options)
        chain = Chain(process.mixed(self.moves, shares), self.discount, linear_solver)
        reward = process.by_state(shares * self.finite_reward)
        values = chain.values(reward)
        # One huge penalty must not set the accuracy of every other state.
        residual = reward - values + self.discount * (chain.moves @ values)
        residual[np.abs(residual) <= ROUNDING * (np.abs(values) + np.abs(reward))] = 0
        if np.abs(residual).max() > 1e-11 * _typical(values):
            values += chain.values(residual, 1e-8)
        return PolicyEvaluation(values, lambda: shares * chain.visits(self.start)[process.owner])


def _switched(chosen: Moves, moves: Moves, policy: Ints, before: Ints) -> Moves:
    """The moves of `policy`, where `chosen` holds those of the policy `before` it. Dense ones are reused."""
    if not isinstance(moves, np.ndarray):
        return moves[policy]
    states = np.flatnonzero(policy != before)
    chosen[states] = moves[policy[states]]
    return chosen


def _typical_reward(reward: Floats) -> float:
    return _typical(reward[np.isfinite(reward) & (reward != 0)])


def _typical(numbers: Floats) -> float:
    """The median size of a sample."""
    sample = abs(numbers[:: len(numbers) // 500 | 1])
    sample.sort()
    return float(sample[len(sample) // 2]) if len(sample) else 0.0
