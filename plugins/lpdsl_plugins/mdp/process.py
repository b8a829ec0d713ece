"""A decision process as arrays. States that have choices come first, and a state's choices lie together."""

from __future__ import annotations

import json
from functools import cached_property

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.mdp.arrays import Moves

#: Up to this many probabilities are held as a dense array.
DENSE_CELLS = 200_000
#: With more choices to a state, one pass finds the best of each state sooner than a search for better ones.
_MANY_EACH = 16


class Process:
    """`reward` is always to be maximised: it is `sense` times the user's number."""

    states: lpdsl.Index
    choices: lpdsl.Index
    #: For each choice, the probability of each next state.
    outcomes: lpdsl.Matrix
    #: The user's number for each entry of `outcomes`.
    payoffs: Floats
    #: Where each state comes in results; `None` if that is where it is here.
    places: Ints | None = None

    def __init__(self, first: Ints, reward: Floats, sense: float, targets: int, each: int = 0) -> None:
        """`targets` counts the states that a choice can lead to, the terminal ones too."""
        #: Where each state's choices start; their total comes last.
        self.first = first
        #: The expected reward of each choice; -inf where it is forbidden.
        self.reward = reward
        self.sense = sense
        #: How many states have choices. The others are terminal.
        self.size = len(first) - 1
        self.is_closed = targets == self.size
        #: How many choices each state has, or 0 if that differs.
        self.each = each

    @cached_property
    def counts(self) -> Ints:
        return self.first[1:] - self.first[:-1]

    @cached_property
    def owner(self) -> Ints:
        """The state of each choice."""
        return np.repeat(np.arange(self.size), self.counts)

    @cached_property
    def allowed(self) -> Bools:
        return self.reward > -np.inf

    @property
    def noun(self) -> str:
        return "reward" if self.sense > 0 else "cost"

    @cached_property
    def moves(self) -> Moves:
        """`outcomes` without the terminal states."""
        whole = as_moves(self.outcomes)
        return whole if self.is_closed else whole[:, : self.size]

    @cached_property
    def ending(self) -> Bools:
        """Which choices may lead to a terminal state."""
        return np.maximum.reduceat(self.outcomes.columns, self.outcomes.indptr[:-1]) >= self.size

    def state_name(self, state: int) -> str:
        return f"state {_written(self.states.key(state))}"

    def choice_name(self, choice: int) -> str:
        return choice_name(*self.choices.key(choice))

    def by_state(self, amounts: Floats) -> Floats:
        """Adds up one number for each choice, state by state."""
        return np.bincount(self.owner, amounts, self.size).astype(np.float64, copy=False)

    def improve(self, policy: Ints, worth: Floats, margin: Floats | float = 0.0) -> int:
        """Moves each state to its best choice where that gains more than `margin`. Counts those moved."""
        best = worth.take(policy) + margin
        if len(worth) > _MANY_EACH * self.size:
            greedy = self.greedy(worth)
            gains = worth.take(greedy) > best
            np.copyto(policy, greedy, where=gains)
            return int(np.count_nonzero(gains))
        # Soon few choices beat the policy, and only those are compared.
        better = np.flatnonzero(worth > best.take(self.owner))
        states, offers = self.owner.take(better), worth.take(better)
        np.maximum.at(best, states, offers)
        # Of several writes to one state the last stays, so the choices go in backwards.
        winners = np.flatnonzero(offers == best.take(states))[::-1]
        moved = states.take(winners)
        policy[moved] = better.take(winners)
        return int(np.count_nonzero(moved[1:] != moved[:-1])) + bool(len(moved))

    def greedy(self, worth: Floats) -> Ints:
        """The first best choice of each state."""
        firsts = self.first[:-1]
        if self.each:
            return np.asarray(worth.reshape(-1, self.each).argmax(axis=1) + firsts)
        ties = np.flatnonzero(worth == np.maximum.reduceat(worth, firsts).repeat(self.counts))
        return ties if len(ties) == self.size else ties[np.searchsorted(ties, firsts)]

    def mixed(self, moves: Moves, shares: Floats) -> Moves:
        """The moves from state to state when each choice is taken with the probability in `shares`."""
        if isinstance(moves, np.ndarray):
            return np.add.reduceat(moves * shares[:, None], self.first[:-1])
        from scipy.sparse import csr_array

        used = np.flatnonzero(shares)
        return csr_array((shares[used], (self.owner[used], used)), (self.size, len(shares))) @ moves


def as_moves(matrix: lpdsl.Matrix) -> Moves:
    return matrix.to_dense() if matrix.n_rows * matrix.n_cols <= DENSE_CELLS else matrix.to_scipy()


def masked(moves: Moves, kept: Bools) -> Moves:
    """With 0 wherever `kept`, a row or a column of truth values, is false."""
    if isinstance(moves := moves * kept, np.ndarray):
        return moves
    moves = moves.tocsr()
    moves.eliminate_zeros()
    return moves


def _written(label: object) -> str:
    plain = label if isinstance(label, int) else str(label)
    return json.dumps(plain, ensure_ascii=False)


def choice_name(state: object, action: object) -> str:
    return f"action {_written(action)} in state {_written(state)}"
