"""The long-run reward per step, by Howard's policy iteration for any number of recurrent classes.

The LP is Hordijk and Kallenberg's. Its first layer of columns is the long-run share of steps, which the first
layer of rows keeps stationary. The second is the transient visits that carry the start to those shares. The
prices are the bias and the gain.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.mdp.arrays import Moves
from lpdsl_plugins.mdp.chains import Chain, LinearSolver
from lpdsl_plugins.mdp.criterion import BasicSolution, Criterion, PolicyEvaluation
from lpdsl_plugins.mdp.discounted import ONE, Discounted
from lpdsl_plugins.mdp.graphs import leaders, recurrent_classes
from lpdsl_plugins.mdp.process import masked

#: The discount whose best policy is the first guess.
NEARLY_UNDISCOUNTED = 0.9999
_MOST_STEPS = 1_000


class LongRun:
    """A chain cut at one anchor in each recurrent class, so that its systems have single solutions."""

    def __init__(self, moves: Moves, ending: Bools, options: lpdsl.Options) -> None:
        size = len(ending)
        self.moves, self.classes = moves, recurrent_classes(moves, ending)
        # A rarely seen anchor would make the times between returns astronomical.
        seen = Chain(moves, NEARLY_UNDISCOUNTED, LinearSolver(size, not ending.any(), options)).visits(
            np.ones(size), 1e-6
        )
        self.anchors: Bools = np.zeros(size, bool)
        self.anchors[leaders(self.classes, seen)] = True
        self._cut = Chain(masked(moves, ~self.anchors), 1.0, LinearSolver(size, False, options))
        self._times = self._cut.values(np.ones(size))

    def gain(self, reward: Floats) -> Floats:
        at_anchors = self.anchors * self._cut.values(reward) / self._times
        if np.count_nonzero(self.anchors) == 1 and np.allclose(self.moves.sum(axis=1), 1, 0, 1e-13):
            return np.full(len(reward), at_anchors.sum())
        return self._cut.values(self.moves @ at_anchors)

    def excess(self, reward: Floats, gain: Floats) -> Floats:
        """The bias, up to a constant in each class: it is 0 at the anchors."""
        return self._cut.values(reward - gain) * ~self.anchors

    def shares(self, start: Floats) -> Floats:
        """The long-run share of steps spent in each state."""
        caught = self.anchors * (self.moves.T @ self._cut.visits(start))
        return np.maximum(self._cut.visits(caught / self._times), 0) * (self.classes >= 0)

    def transient(self, start: Floats, shares: Floats) -> Floats:
        """Visits y ≥ 0 with y − yP = start − shares. Adding a multiple of the shares changes nothing."""
        transient = self._cut.visits(start - shares)
        short = (transient < 0) & (shares > 1e-12 * shares.max())
        transient += np.max(-transient[short] / shares[short], initial=0) * shares
        return transient.clip(min=0)


class Average(Criterion):
    layers = 2
    has_unreachable_flow = True

    @cached_property
    def reward(self) -> Floats:
        return np.concatenate([self.process.reward, np.where(self.process.allowed, 0, -np.inf)])

    @cached_property
    def rhs(self) -> Floats:
        return np.pad(self.start, (self.process.size, 0))

    def pattern(self) -> list[tuple[Ints, Ints, float, float]]:
        both = np.arange(2)
        return [(both, both, 1.0, -1.0), (ONE + 1, ONE, 1.0, 0.0)]

    def most_visits(self, basic: BasicSolution) -> Floats:
        """Transient visits have no bound. This policy's own stand in, since the residual is nearly 0."""
        return np.array([self.start.sum(), basic.point[self.process.choices.size :].sum()])

    def optimise(
        self, reward: Floats, options: lpdsl.Options, warm: BasicSolution | None = None
    ) -> BasicSolution:
        process, moves = self.process, self.moves
        reward = reward[: process.choices.size]
        policy = (
            warm.policy.copy()
            if warm
            else Discounted(process, self.weights, NEARLY_UNDISCOUNTED).iterate(reward, options).policy
        )
        for iteration in range(1, _MOST_STEPS + 1):
            run = LongRun(moves[policy], process.ending[policy], options.overtime)
            gain = run.gain(reward[policy])
            bias = run.excess(reward[policy], gain)
            rise = np.where(reward > -np.inf, moves @ gain - gain[process.owner], -np.inf)
            worth = reward + moves @ bias
            level = 1e-11 * np.abs(gain).max() + 1e-14 * np.abs(reward[policy]).max()
            if options.should_stop() or iteration == _MOST_STEPS:
                break
            margin = level + 5e-14 * np.abs(bias)
            if not process.improve(policy, rise, level) and not process.improve(
                policy, np.where(rise >= -level, worth, -np.inf), margin
            ):
                break
            options.report(lpdsl.Progress(note=f"policy {iteration}"))
        # A choice that lowers the gain may have the better bias. Enough of the gain, added, outweighs that.
        falling = (rise < -level) & (reward > -np.inf)
        excess = (worth - (gain + bias)[process.owner])[falling]
        prices = np.concatenate([bias + np.max(excess / -rise[falling], initial=0) * gain, gain])
        point = np.zeros((2, len(reward)))
        point[0, policy] = shares = run.shares(self.start)
        point[1, policy] = run.transient(self.start, shares)
        return BasicSolution(policy, point.ravel(), prices, gain, iteration)

    def follow(self, shares: Floats, options: lpdsl.Options) -> PolicyEvaluation:
        process = self.process
        run = LongRun(
            process.mixed(self.moves, shares), process.by_state(shares * process.ending) > 0, options
        )
        reward = process.by_state(shares * self.finite_reward[: len(shares)])
        gain = run.gain(reward)
        excess = run.excess(reward, gain)
        return PolicyEvaluation(
            gain, lambda: shares * run.shares(self.start)[process.owner], excess - run.gain(excess)
        )
