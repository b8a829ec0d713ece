"""Total reward until a terminal state. Every policy here is proper: it is sure to reach one."""

from __future__ import annotations

import contextlib

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.mdp.average import NEARLY_UNDISCOUNTED, LongRun
from lpdsl_plugins.mdp.criterion import BasicSolution
from lpdsl_plugins.mdp.discounted import Discounted
from lpdsl_plugins.mdp.graphs import distances, recurrent_classes
from lpdsl_plugins.mdp.process import Process, masked

_REMEDY = "give a discount below 1, a horizon, or `average = true`"


class Total(Discounted):
    has_unreachable_flow = True

    def __init__(self, process: Process, start: Floats) -> None:
        super().__init__(process, start, 1.0)
        self.ending = process.ending
        allowed = process.allowed.astype(float)
        away = self._steps_to(allowed, self.ending)
        if np.isinf(away).any():
            # A goal is often written as a state that leads to itself and pays nothing. That is an end too.
            resting = (np.isinf(away) & np.isinf(self._steps_to(allowed, process.reward != 0)))[process.owner]
            self.moves = masked(self.moves, ~resting[:, None])
            self.ending = self.ending | resting
            away = self._steps_to(allowed, self.ending)
        if np.isinf(away).any():
            raise self._trapped(np.isinf(away))
        edges = lpdsl.Matrix.of(self.moves)
        nearer = edges.row_sums(edges.values * (away[edges.columns] < away[process.owner[edges.rows]]))
        nearer += self.ending * np.maximum(1 - edges.row_sums(edges.values), 1e-300)
        #: A policy that ends from every state.
        self._way_out = process.greedy(np.where(process.allowed, nearer, -np.inf))

    def _steps_to(self, shares: Floats, targets: Bools) -> Floats:
        """The fewest steps, by the choices in `shares`, to a state in which one of them is a target."""
        process = self.process
        return distances(process.mixed(self.moves, shares).T, process.by_state(shares * targets) > 0)

    def _trapped(self, stuck: Bools) -> lpdsl.ModelError:
        process = self.process
        classes = recurrent_classes(process.mixed(self.moves, process.allowed.astype(float)), ~stuck)
        looping = (classes >= 0)[process.owner] & process.allowed
        choice = int(np.argmax(looping * np.abs(self.finite_reward)))
        return lpdsl.ModelError(
            f"at this `discount` the total {process.noun} is infinite or undefined: after "
            f"{process.choice_name(choice)}, no terminal state can be reached",
            None,
            "a terminal state is one that appears only as `next`",
            _REMEDY,
        )

    def most_visits(self, basic: BasicSolution) -> Floats:
        """No bound holds for every policy. This one's visits stand in, since the residual is nearly 0."""
        return np.array([basic.point.sum()])

    def visits_limit(self, options: lpdsl.Options | None = None) -> float:
        """The total visits of the policy that ends last, or infinity if one can go on for ever."""
        try:
            return float(self.best_for(np.where(self.allowed, 1.0, -np.inf), options).point.sum())
        except (np.linalg.LinAlgError, lpdsl.ModelError):
            return np.inf

    def usable(self) -> Bools:
        """Leaves out the states that the start cannot reach, where the LP's visits could circle for ever."""
        process = self.process
        reached = np.isfinite(
            distances(process.mixed(self.moves, self.allowed.astype(float)), self.start > 0)
        )
        return self.allowed & reached[process.owner]

    def check_finite(self, options: lpdsl.Options) -> None:
        if (self.reward[~self.ending] > 0).any():
            with contextlib.suppress(np.linalg.LinAlgError):
                self.best_for(self.reward, options)

    def made_proper(self, shares: Floats) -> Floats:
        stuck = np.isinf(self._steps_to(shares, self.ending))
        return np.where(stuck[self.process.owner], self.shares_of(self._way_out), shares)

    def optimise(
        self, reward: Floats, options: lpdsl.Options, warm: BasicSolution | None = None
    ) -> BasicSolution:
        try:
            return self._optimum(reward, options, warm)
        except np.linalg.LinAlgError:
            # Policies that tie may differ vastly in length. A slight charge for each step finds a short one.
            charge = 1e-7 * (np.abs(reward[np.isfinite(reward)]).max() or 1)
            return self._optimum(reward, options, self._optimum(reward - charge, options, None))

    def _optimum(self, reward: Floats, options: lpdsl.Options, warm: BasicSolution | None) -> BasicSolution:
        if warm is None:
            # The shortest way out can take exponentially long, and then its values are beyond computing.
            guess = (
                Discounted(self.process, self.weights, NEARLY_UNDISCOUNTED).iterate(reward, options).policy
            )
            policy = np.flatnonzero(self.made_proper(self.shares_of(guess)))
            nothing = np.zeros(self.process.size)
            warm = BasicSolution(policy, nothing, nothing, nothing, 0)
        basic = super().optimise(reward, options, warm)
        # Where waiting is free, a best policy may take so long that its visits are lost in rounding.
        if not np.abs(self.flow(basic.point) - self.rhs).max() <= 1e-7 * self.weights.sum():
            raise np.linalg.LinAlgError("the policy all but never ends")
        return basic

    def accept(self, policy: Ints, before: Ints, reward: Floats, options: lpdsl.Options) -> int:
        """An improvement closes a loop only if the loop pays, or by rounding if it pays nothing."""
        process = self.process
        while (looping := recurrent_classes(self.moves[policy], self.ending[policy]) >= 0).any():
            inside = np.flatnonzero(looping)
            earned = reward[policy[inside]]
            run = LongRun(
                self.moves[policy[inside]][:, inside], np.zeros(len(inside), bool), options.overtime
            )
            paying = run.gain(earned) > 1e-10 * run.gain(np.abs(earned))
            if (paying := paying & (earned > 0)).any():
                choice = int(policy[inside[np.argmax(paying * earned)]])
                total = "reward is infinite" if process.sense > 0 else "cost is infinitely negative"
                raise lpdsl.ModelError(
                    f"the total {total}: {process.choice_name(choice)} can be repeated for ever",
                    None,
                    _REMEDY,
                )
            policy[inside] = before[inside]
        return super().accept(policy, before, reward, options)
