"""The linear systems of one policy: its values, (I − γP)v = r, and its visits, (I − γP)ᵀx = start.

No one way suits every chain. Where it mixes fast, plain sweeps converge in a few dozen steps, and an LU
factorisation fills in completely. Where it mixes slowly, sweeps crawl, and factors are sparse. So each way
is tried in turn, and the policies of one process remember which worked.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from lpdsl_plugins.mdp.arrays import Floats, Moves

#: Up to this many states, a dense solve is quickest.
_DENSE_STATES = 300
#: Up to this many, any sparse LU takes less time than loading Numba.
_FACTORED_STATES = 2_500
_KRYLOV_STEPS, _KRYLOV_ROUNDS = 60, 6
#: Three sweeps must shrink the residual to this share of itself.
_BRISK = 0.6
EXACT = 1e-12


class Habit:
    """The way of solving that has worked for a process so far."""

    def __init__(self, size: int, closed: bool) -> None:
        """`closed` says that no probability leaves the states and that the discount is below 1."""
        self._size = size
        self.way: Literal["dense", "sweeps", "krylov", "factors"] = "sweeps"
        if size <= _DENSE_STATES:
            self.way = "dense"
        elif not closed:
            self.escalate()

    def escalate(self) -> None:
        self.way = "krylov" if self.way == "sweeps" and self._size > _FACTORED_STATES else "factors"


class Chain:
    def __init__(self, moves: Moves, discount: float, habit: Habit) -> None:
        self.moves, self.discount, self.habit = moves, discount, habit

    def values(self, reward: Floats, accuracy: float = EXACT) -> Floats:
        """Leaves a residual of at most `accuracy` times the reward."""
        return self._solve(reward, accuracy, False)

    def visits(self, start: Floats, accuracy: float = EXACT) -> Floats:
        return self._solve(start, accuracy, True)

    def _solve(self, given: Floats, accuracy: float, transposed: bool) -> Floats:
        if not given.any():
            return np.zeros(len(given))
        habit = self.habit
        while habit.way in ("sweeps", "krylov"):
            if habit.way == "krylov":
                found = self._by_krylov(given, accuracy, transposed)
            else:
                found = (self._swept_visits if transposed else self._swept_values)(given, accuracy)
            if found is not None:
                return found
            habit.escalate()
        if habit.way == "dense":
            moves = self.moves if isinstance(self.moves, np.ndarray) else self.moves.toarray()
            system = np.eye(len(given)) - self.discount * moves
            return np.asarray(np.linalg.solve(system.T if transposed else system, given), np.float64)
        # What is factored is the transpose, whose columns are the rows at hand.
        return np.asarray(self._factors.solve(given, "N" if transposed else "T"))

    def _swept_values(self, reward: Floats, accuracy: float) -> Floats | None:
        """A constant is the one slow part of a residual, and it is worth exactly 1 / (1 − γ) times itself."""
        total, constant, residual = np.zeros(len(reward)), 0.0, reward.copy()
        spans: list[float] = []
        while True:
            low, high = residual.min(), residual.max()
            middle = (low + high) / 2
            constant += middle
            residual -= middle
            total += residual
            spans.append(high - low)
            if spans[-1] <= accuracy * spans[0]:
                return total + constant / (1 - self.discount)
            if _crawls(spans):
                return None
            residual = self.moves @ residual
            residual *= self.discount

    def _swept_visits(self, start: Floats, accuracy: float) -> Floats | None:
        """Starting with the right total leaves no slow part."""
        visits, backward = start / (1 - self.discount), self.moves.T
        sizes: list[float] = []
        while not _crawls(sizes):
            following = backward @ visits
            following *= self.discount
            following += start
            visits -= following
            sizes.append(np.abs(visits, out=visits).sum())
            visits = following
            if sizes[-1] <= accuracy * sizes[0]:
                return visits
        return None

    def _by_krylov(self, given: Floats, accuracy: float, transposed: bool) -> Floats | None:
        moves, correction = (self.moves.T, self._backward) if transposed else (self.moves, self._forward)
        found, residual, size = np.zeros(len(given)), given, np.abs(given).max()
        wanted = accuracy * size
        for _ in range(_KRYLOV_ROUNDS):
            with np.errstate(all="ignore"):
                trial = found + size * correction(residual / size, wanted / size / 2)
                left = given - trial + self.discount * (moves @ trial)
            if not np.abs(left).max() < 1e3 * size:
                return None
            found, residual, size = trial, left, np.abs(left).max()
            if size <= max(wanted, 1e-14 * np.abs(found).max()):
                return found
        return None

    @cached_property
    def _forward(self) -> Callable[[Floats, float], Floats]:
        return _preconditioned(self.moves, self.discount)

    @cached_property
    def _backward(self) -> Callable[[Floats, float], Floats]:
        return _preconditioned(self.moves.T.tocsr(), self.discount)

    @cached_property
    def _factors(self) -> Any:
        from scipy.sparse import csr_array, eye_array
        from scipy.sparse.linalg import splu

        system = eye_array(self.moves.shape[0], format="csr") - self.discount * csr_array(self.moves)
        try:
            # The diagonal dominates, so it needs no pivoting.
            return splu(system.T, diag_pivot_thresh=0.0, panel_size=2, relax=2)
        except RuntimeError as error:
            raise np.linalg.LinAlgError(str(error)) from error


def _crawls(sizes: list[float]) -> bool:
    return len(sizes) > 4 and not sizes[-1] <= _BRISK * sizes[-4]


def _preconditioned(moves: Moves, discount: float) -> Callable[[Floats, float], Floats]:
    """BiCGSTAB between incomplete factors. By Eisenstat's trick, applying them costs no extra product."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    from lpdsl_plugins.mdp.kernels import rows_of, split, substitute

    below, above, diagonal, pivots = split(rows_of(moves), discount)
    diagonal -= 2

    def product(point: Floats) -> Floats:
        inner = substitute(above, point.copy(), True)
        outer = diagonal * inner
        outer += point
        inner += substitute(below, outer, False)
        return inner

    def solve(given: Floats, accuracy: float) -> Floats:
        system: Any = LinearOperator(moves.shape, matvec=product, dtype=np.float64)  # type: ignore[call-overload]
        right = substitute(below, given / pivots, False)
        found = bicgstab(system, right, rtol=max(accuracy, 1e-14), maxiter=_KRYLOV_STEPS)[0]
        return substitute(above, found, True)

    return solve
