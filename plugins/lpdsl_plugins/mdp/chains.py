"""The linear systems of one policy: its values, (I − γP)v = r, and its visits, (I − γP)ᵀx = start.

No one way suits every chain. Where it mixes fast, plain sweeps converge in a few dozen steps, and an LU
factorisation fills in completely. Where it mixes slowly, sweeps crawl, and factors are sparse. So each way
is tried in turn, and the policies of one process remember which worked.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Literal

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.mdp import uncompiled
from lpdsl_plugins.mdp.arrays import Moves, greatest, least
from lpdsl_plugins.mdp.factors import Factors

#: Up to this many states, a dense solve is quickest.
_DENSE_STATES = 150
#: Up to this many, any sparse LU takes less time than loading Numba.
_FACTORED_STATES = 2_500
_KRYLOV_STEPS, _KRYLOV_ROUNDS = 60, 6
#: Three sweeps must shrink the residual to this share of itself.
_CONTRACTION = 0.6
EXACT = 1e-12
#: An answer wanted only this well is not checked, since the next step of Newton's method does that.
_ROUGH = 1e-3
Correction = Callable[[Floats, float], tuple[Floats, bool]]


class LinearSolver:
    """Remembers which method has solved this process's linear systems, for its next policy."""

    def __init__(self, size: int, closed: bool, options: lpdsl.Options) -> None:
        """`closed` says that no probability leaves the states and that the discount is below 1."""
        self._size = size
        #: At their limit, a solve raises `Stopped`, unless the process is so small that it is over at once.
        self.options = options
        self.is_small = self.factors_quickly = size <= _FACTORED_STATES
        self.method: Literal["dense", "sweeps", "krylov", "factors"] = "sweeps"
        if size <= _DENSE_STATES:
            self.method = "dense"
        elif not closed:
            self.escalate()

    def check_limit(self) -> None:
        if self._size > _FACTORED_STATES and self.options.should_stop():
            raise lpdsl.Stopped

    def escalate(self) -> None:
        self.method = "krylov" if self.method == "sweeps" and self._size > _FACTORED_STATES else "factors"


class Chain:
    def __init__(self, moves: Moves, discount: float, linear_solver: LinearSolver) -> None:
        self.moves, self.discount, self.linear_solver = moves, discount, linear_solver
        self._is_dense = isinstance(moves, np.ndarray)

    def values(self, reward: Floats, accuracy: float = EXACT) -> Floats:
        """Leaves a residual of about `accuracy` times the reward."""
        return self._solve(reward, accuracy, False)

    def visits(self, start: Floats, accuracy: float = EXACT) -> Floats:
        return self._solve(start, accuracy, True)

    def _solve(self, given: Floats, accuracy: float, transposed: bool) -> Floats:
        if not np.count_nonzero(given):
            return np.zeros(len(given))
        linear_solver = self.linear_solver
        linear_solver.check_limit()
        if not self._is_dense and linear_solver.method != "dense" and self._is_certain:
            return self._by_doubling(given, transposed)
        while linear_solver.method == "sweeps" or (linear_solver.method == "krylov" and not self._is_dense):
            if linear_solver.method == "krylov":
                found = self._by_krylov(given, accuracy, transposed)
            else:
                found = (self._swept_visits if transposed else self._swept_values)(given, accuracy)
            if found is not None:
                return found
            linear_solver.escalate()
        if self._is_dense or linear_solver.method == "dense":
            linear_solver.method = "dense"
            system = np.multiply(
                self.moves if self._is_dense else self.moves.toarray(), -self.discount, order="C"
            )
            system.ravel()[:: len(given) + 1] += 1
            return np.asarray(np.linalg.solve(system.T if transposed else system, given), np.float64)
        # What is factored is the transpose, whose columns are the rows at hand.
        return np.asarray(self._factors.solve(given, "N" if transposed else "T"))

    @cached_property
    def _is_certain(self) -> bool:
        """Whether the chain is deterministic: no state has two successors."""
        return bool(self.moves.nnz <= self.moves.shape[0] and np.diff(self.moves.indptr).max() <= 1)

    def _by_doubling(self, given: Floats, transposed: bool) -> Floats:
        """Pointer doubling for a deterministic chain: each round squares the transition matrix."""
        size, going = len(given), np.diff(self.moves.indptr) > 0
        target, weight, total = np.arange(size), np.zeros(size), given.copy()
        target[going], weight[going] = self.moves.indices, self.discount * self.moves.data
        for _ in range(64):
            if weight.max() < 1e-30:
                return total
            total += np.bincount(target, weight * total, size) if transposed else weight * total[target]
            weight *= weight[target]
            target = target[target]
        raise np.linalg.LinAlgError("the chain never ends")

    def _swept_values(self, reward: Floats, accuracy: float) -> Floats | None:
        """Value iteration. A residual's constant part decays slowest, so it is added at once, over 1 − γ."""
        total, constant, residual = np.zeros(len(reward)), 0.0, reward.copy()
        spans: list[float] = []
        while True:
            low, high = least(residual), greatest(residual)
            middle = (low + high) / 2
            constant += middle
            residual -= middle
            total += residual
            spans.append(high - low)
            if spans[-1] <= accuracy * spans[0]:
                total += constant / (1 - self.discount)
                return total
            if _converges_slowly(spans):
                return None
            self.linear_solver.check_limit()
            residual = self.moves @ residual
            residual *= self.discount

    def _swept_visits(self, start: Floats, accuracy: float) -> Floats | None:
        """Fixed-point iteration. It starts with the right total, which is the slowest part to converge."""
        visits, backward = start / (1 - self.discount), self.moves.T
        sizes: list[float] = []
        wanted = max(accuracy, 1e-14 / (1 - self.discount)) * np.abs(start).sum()
        while not _converges_slowly(sizes):
            self.linear_solver.check_limit()
            following: Floats = backward @ visits
            following *= self.discount
            following += start
            visits -= following
            sizes.append(np.abs(visits, out=visits).sum())
            visits = following
            if sizes[-1] <= wanted:
                return visits
        return None

    def _by_krylov(self, given: Floats, accuracy: float, transposed: bool) -> Floats | None:
        moves, correction = (self.moves.T, self._backward) if transposed else (self.moves, self._forward)
        # An error in values is the largest residual, discounted; in visits, it is their sum.
        measure = np.sum if transposed else np.max
        found, residual, size = np.zeros(len(given)), given, measure(np.abs(given))
        wanted = accuracy * size
        for _ in range(_KRYLOV_ROUNDS):
            step, converged = correction(residual, wanted / size / 2)
            found += step
            if converged and accuracy >= _ROUGH:
                return found
            with np.errstate(all="ignore"):
                residual = given - found + self.discount * (moves @ found)
            last, size = size, measure(np.abs(residual))
            if not size < 1e3 * last:
                return None
            if size <= max(wanted, 1e-14 * measure(np.abs(found))):
                return found
        return None

    @cached_property
    def _forward(self) -> Correction:
        return _preconditioned(self.moves, self.discount, self.linear_solver)

    @cached_property
    def _backward(self) -> Correction:
        return _preconditioned(self.moves.T.tocsr(), self.discount, self.linear_solver)

    @cached_property
    def _factors(self) -> Factors:
        from scipy.sparse import csr_array, eye_array

        system = eye_array(self.moves.shape[0], format="csr") - self.discount * csr_array(self.moves)
        factors = Factors(system.T, self.linear_solver.options, apart=not self.linear_solver.factors_quickly)
        self.linear_solver.factors_quickly |= factors.seconds < 0.1
        return factors


def _converges_slowly(sizes: list[float]) -> bool:
    return len(sizes) > 4 and not sizes[-1] <= _CONTRACTION * sizes[-4]


def _preconditioned(moves: Moves, discount: float, linear_solver: LinearSolver) -> Correction:
    from lpdsl_plugins.mdp.kernels import bicgstab, rows_of, split

    if uncompiled.is_quicker(moves.shape[0], discount):
        return partial(uncompiled.correction, moves, discount, linear_solver.options)
    below, above, diagonal, pivots = split.within(linear_solver.options)(rows_of(moves), float(discount))
    return lambda given, accuracy: bicgstab(
        (below, above, diagonal), given / pivots, max(accuracy, 1e-14), _KRYLOV_STEPS, linear_solver.options
    )
