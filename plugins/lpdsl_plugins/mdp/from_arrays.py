"""From arrays in QuantEcon's shapes, or from Gymnasium's `P`, to a checked `Process`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.mdp.arrays import Moves, greatest
from lpdsl_plugins.mdp.process import DENSE_CELLS, Process, as_moves
from lpdsl_plugins.mdp.reading import FORBIDDEN, check_rewards, stochastic

#: A large array is made sparse if no more than this share of a sample of its entries are not 0.
_SPARSE_SHARE = 0.1
#: Entries that are searched at a time, so that their mask stays in the processor's cache.
_STRIP = 1 << 20
_SHAPES = (
    "for n states and m actions, give the shapes (n, m) and (n, m, n), or (n, m) and (n·m, n)",
    "for L pairs of a state and an action, give the shapes (L,) and (L, n), with `s_indices` and `a_indices`",
)


class ArrayProcess(Process):
    """States and actions are numbered from 0. Their keys are made only if a model or a result needs them."""

    def __init__(
        self, first: Ints, actions: Ints | int, reward: Floats, sense: float, chances: Moves
    ) -> None:
        """`actions` is that of each choice, or how many every state has.

        `chances` may have one more column than there are states, for the end of an episode.
        """
        super().__init__(first, reward, sense, chances.shape[1], actions if isinstance(actions, int) else 0)
        self._actions, self.chances = actions, chances

    @cached_property
    def actions(self) -> Ints:
        """The action of each choice."""
        return np.asarray(np.arange(len(self.reward)) % self.each if self.each else self._actions)

    def action_of(self, choices: Ints) -> Ints:
        """The action of one choice for each state."""
        return choices - self.first[:-1] if self.each else self.actions[choices]

    @cached_property
    def states(self) -> lpdsl.Index:  # type: ignore[override]
        return lpdsl.Index.range(0, self.size - 1, "state")

    @cached_property
    def choices(self) -> lpdsl.Index:  # type: ignore[override]
        if self.each:
            return self.states.cross(lpdsl.Index.range(0, self.each - 1, "action"))
        return lpdsl.Index.from_columns([self.owner, self.actions], ["state", "action"], self.states.words)

    @cached_property
    def outcomes(self) -> lpdsl.Matrix:  # type: ignore[override]
        return lpdsl.Matrix.of(self.chances)

    @cached_property
    def payoffs(self) -> Floats:  # type: ignore[override]
        return self.sense * self.reward[self.outcomes.rows]

    @cached_property
    def moves(self) -> Moves:
        return self.chances if self.is_closed else self.chances[:, : self.size]

    @cached_property
    def ending(self) -> Bools:
        return np.asarray(self.chances @ (np.arange(self.chances.shape[1]) >= self.size) > 0)


def from_arrays(payoffs: Any, sense: float, transitions: Any, states: Any, actions: Any) -> ArrayProcess:
    name = "rewards" if sense > 0 else "costs"
    payoffs = _numbers(payoffs, name)
    chances = transitions if hasattr(transitions, "tocsr") else _numbers(transitions, "transitions")
    shape, is_paired = chances.shape, states is not None or actions is not None
    size = shape[-1] if shape else 0
    count = shape[0] * shape[1] if len(shape) == 3 else shape[0] if shape else 0
    if is_paired:
        fits = len(shape) == 2 and payoffs.shape == (count,)
    elif len(shape) == 3:
        fits = shape[0] == size and payoffs.shape in (shape[:2], shape)
    else:
        fits = len(shape) == 2 and payoffs.ndim == 2 and (len(payoffs), payoffs.size) == (size, count)
    if not (fits and size and count):
        message = f"`{name}` has the shape {payoffs.shape} and `transitions` has {shape}, which do not fit"
        is_by_action = len(shape) == 3 and shape[0] != shape[1] == size
        hint = "if the action comes first, pass `transitions.swapaxes(0, 1)`" if is_by_action else None
        raise lpdsl.ModelError(message, None, hint, *_SHAPES)
    chances = _as_moves(chances.reshape((count, size)))
    if payoffs.ndim == 3:
        payoffs = _expected(lpdsl.Matrix.of(chances), payoffs.reshape(count, size))
    reward = sense * payoffs.ravel()
    if not is_paired:
        each = count // size
        return _checked(ArrayProcess(np.arange(0, count + 1, each), each, reward, sense, chances))
    return _checked(
        _paired(_indices(states, "s", count), _indices(actions, "a", count), size, reward, sense, chances)
    )


def _numbers(given: Any, name: str) -> Floats:
    try:
        return np.asarray(given.toarray() if hasattr(given, "toarray") else given, np.float64)
    except (TypeError, ValueError):
        raise lpdsl.ModelError(f"`{name}` must be an array of numbers", None, *_SHAPES) from None


def _indices(given: Any, prefix: str, count: int) -> Ints:
    indices = np.asarray(given)
    if indices.shape != (count,) or indices.dtype.kind not in "iu" or indices.min() < 0:
        message = (
            f"`{prefix}_indices` must hold {count:,} integers of 0 or more, one for each row of `transitions`"
        )
        raise lpdsl.ModelError(message)
    return indices.astype(np.int64, copy=False)


def _expected(outcomes: lpdsl.Matrix, payoffs: Floats) -> Floats:
    """An outcome that cannot happen does not count, even if its payoff is infinite."""
    with np.errstate(invalid="ignore"):
        means = outcomes.row_sums(outcomes.values * payoffs[outcomes.rows, outcomes.columns])
    return np.where(outcomes.counts > 0, means, payoffs[:, 0])


def _as_moves(chances: Any) -> Moves:
    """Dense if it is small or mostly filled, and otherwise sparse. The user's array is never changed."""
    height, width = chances.shape
    if height * width <= DENSE_CELLS:
        return chances if isinstance(chances, np.ndarray) else chances.toarray().astype(np.float64)
    if isinstance(chances, np.ndarray):
        sample = chances[:: height // 32 | 1]
        if np.count_nonzero(sample) > _SPARSE_SHARE * sample.size:
            return chances
    from scipy.sparse import csr_array

    if not isinstance(chances, np.ndarray):
        moves = csr_array(chances, dtype=np.float64)
        return moves if moves.data.all() else lpdsl.Matrix.of(moves).to_scipy(copy=False)
    # SciPy's own conversion takes several times as long.
    flat = chances.ravel()
    starts = range(0, len(flat), _STRIP)
    places = np.concatenate([start + np.flatnonzero(flat[start : start + _STRIP] != 0) for start in starts])
    return lpdsl.Matrix.from_places(places, flat[places], height, width).to_scipy(copy=False)


def _paired(
    states: Ints, actions: Ints, size: int, reward: Floats, sense: float, chances: Moves
) -> ArrayProcess:
    if states.max() >= size:
        raise lpdsl.ModelError(f"`s_indices` has {states.max():,}, but the last state is {size - 1:,}")
    width = int(actions.max()) + 1
    keys = states * width + actions
    if not (keys[1:] > keys[:-1]).all():
        order = np.argsort(keys)
        states, actions, reward, chances = states[order], actions[order], reward[order], chances[order]
        if (repeats := np.diff(keys[order]) == 0).any():
            raise lpdsl.ModelError(
                f"action {actions[repeats.argmax()]} in state {states[repeats.argmax()]} is given twice"
            )
    first = np.searchsorted(states, np.arange(size + 1))
    if (idle := first[1:] == first[:-1]).any():
        hint = "give a terminal state one action that leads back to it, and pays 0"
        raise lpdsl.ModelError(f"state {idle.argmax()} has no action", None, hint)
    return ArrayProcess(first, width if len(keys) == size * width else actions, reward, sense, chances)


def _checked(process: ArrayProcess) -> ArrayProcess:
    """With each allowed choice's probabilities adding up to exactly 1, if they do but for rounding."""
    reward, chances = process.reward, process.chances
    lowest = (chances if isinstance(chances, np.ndarray) else chances.data).min(initial=0)
    sums = chances @ np.ones(chances.shape[1])
    if not greatest(abs(reward)) < FORBIDDEN:
        if np.isnan(best := greatest(reward)):
            hint = f"to forbid an action, give it the {process.noun} {-process.sense * np.inf}"
            raise lpdsl.ModelError(
                f"{process.choice_name(int(reward.argmax()))} has the {process.noun} NaN", None, hint
            )
        is_forbidden = reward <= -FORBIDDEN
        reward[is_forbidden] = -np.inf
        if best >= FORBIDDEN:
            reward[reward >= FORBIDDEN] = np.inf
        check_rewards(process)
        # A forbidden choice may have any probabilities, or none.
        sums[is_forbidden & (sums <= 1)] = 1
    sums -= 1
    if lowest >= 0 and greatest(abs(sums)) <= 1e-14:
        return process

    def fault(choice: int, _: int, message: str, *notes: str | None) -> lpdsl.ModelError:
        name = process.choice_name(int(allowed[choice]))
        return lpdsl.ModelError(f"in `transitions`, {name} has {message}", None, *notes)

    allowed = np.flatnonzero(process.allowed)
    kept = stochastic(lpdsl.Matrix.of(chances[allowed]), fault)
    firsts = kept.indptr[np.searchsorted(allowed, np.arange(len(reward) + 1))]
    rescaled = lpdsl.Matrix(firsts, kept.columns, kept.values, kept.n_cols)
    process.chances = (
        rescaled.to_dense() if isinstance(chances, np.ndarray) else rescaled.to_scipy(copy=False)
    )
    return process


def from_gymnasium(dynamics: Any) -> ArrayProcess:
    """`dynamics[state][action]` lists (probability, next state, reward, done). A done ends the run."""
    try:
        by_state = [dynamics[state] for state in range(len(dynamics))]
        actions = [sorted(own) if isinstance(own, Mapping) else range(len(own)) for own in by_state]
        lists: list[Sequence[Any]] = [
            own[a] for own, listed in zip(by_state, actions, strict=True) for a in listed
        ]
        counts = np.fromiter(map(len, lists), np.int64, len(lists))
        numbers = np.fromiter(chain.from_iterable(chain.from_iterable(lists)), np.float64)
        chances, following, payoffs, done = numbers.reshape(counts.sum(), 4).T
        owned = np.fromiter(chain.from_iterable(actions), np.int64, len(lists))
        following.max()
    except (LookupError, TypeError, ValueError):
        raise lpdsl.ModelError(
            "`P[state][action]` must list tuples (probability, next state, reward, done), for states from 0",
            None,
            "pass `env.unwrapped.P`; or, for arrays, write `rewards=` and `transitions=`",
        ) from None
    size, rows = len(by_state), np.repeat(np.arange(len(lists)), counts)
    if (strays := ~((following >= 0) & (following < size)) | (following != np.floor(following))).any():
        raise lpdsl.ModelError(
            f"`P` has the next state {following[strays.argmax()]:g}, but its last state is {size - 1:,}"
        )
    shape = len(lists), size + bool(done.any())
    outcomes = lpdsl.Matrix.from_triplets(
        rows, np.where(done, size, following).astype(np.int64), chances, shape
    )
    reward = np.bincount(rows, chances * np.where(chances == 0, 0, payoffs), len(lists)).astype(np.float64)
    states = np.repeat(np.arange(size), list(map(len, actions)))
    return _checked(_paired(states, _indices(owned, "a", len(owned)), size, reward, 1.0, as_moves(outcomes)))
