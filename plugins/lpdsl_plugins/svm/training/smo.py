"""The kernel dual,  max Σ sign·β − ½ βᵀKβ  with  Σβ = 0  and  β = sign·α  within its limits.

Each round takes a working set: the samples on the margin and those that most violate the optimality
conditions. Steps on pairs find which of them end at a limit, and Newton steps on the others finish. Where
the matrix is too ill-conditioned for that, the interior point method solves the working set.
"""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points
from lpdsl_plugins.svm.kernels import Gram, Kernel
from lpdsl_plugins.svm.training.hinge import balanced, duality
from lpdsl_plugins.svm.training.interior import solve_hinge
from lpdsl_plugins.svm.training.pairs import improve_free, improve_pairs

#: A working set has this many violators, and at most this many samples in all: 72 MB of kernel.
_VIOLATORS, _MOST = 512, 3000
#: Entries of whole rows of the kernel that are kept: 160 MB.
_KEPT = 20_000_000
#: Up to this many samples are one working set.
_SMALL = 1200
#: Rounds that may pass without raising the dual or narrowing the gap.
_PATIENCE = 5


def train_kernel(
    gram: KernelCache, signs: Floats, costs: Floats, options: lpdsl.Options, start: Floats | None = None
) -> tuple[Floats, int, float]:
    """α within `options.gap` of the optimum if rounding allows, the number of steps, and the gap reached."""
    lower, upper = np.where(signs > 0, 0, -costs), np.where(signs > 0, costs, 0)
    beta, slope = np.zeros(len(signs)) if start is None else start * signs, signs.copy()
    if len(used := np.flatnonzero(beta)):
        slope -= gram.whole.times(used, beta[used])
    steps, idle, stiff = 0, 0, False
    best, narrowest, highest = beta.copy(), math.inf, 0.0
    random = np.random.default_rng(0)
    while idle < _PATIENCE and not options.should_stop():
        rising, falling = np.where(beta < upper, slope, -np.inf), np.where(beta > lower, slope, np.inf)
        violation = float(rising.max() - falling.min())
        rows = gram.work_on(_working_set(rising, falling, random))
        part = _WorkingSet(
            gram.matrix, slope[rows], beta[rows], lower[rows], upper[rows], len(signs) <= _SMALL
        )
        enough = 1e-11 if part.small else violation / (4 if violation > 0.1 else 30)
        try:
            stiff = stiff or not part.descend(enough, options)
            if stiff:
                part.solve_by_interior(gram.whole, rows, signs[rows], options)
        except lpdsl.Stopped:
            break
        change = part.beta - beta[rows]
        slope -= gram.times(rows[change != 0], change[change != 0])
        beta[rows], steps = part.beta, steps + part.steps
        primal, dual = duality(beta, signs - slope, signs, costs)
        options.report(lpdsl.Progress(note=f"{np.count_nonzero(beta):,} support vectors, dual {dual:.8g}"))
        gap = abs(primal - dual) / dual if dual > 0 else math.inf
        idle = 0 if gap < 0.9 * narrowest or dual > highest * (1 + 1e-9) else idle + 1
        if dual > highest * (1 + 1e-9) or gap < narrowest:
            best, narrowest, highest = beta.copy(), gap, max(dual, highest)
        if gap <= 0.9 * options.gap or violation <= 1e-14:
            break
    alpha = np.abs(best)
    return alpha if abs(best.sum()) < 1e-9 else balanced(alpha, signs, costs), steps, narrowest


def _working_set(rising: Floats, falling: Floats, random: np.random.Generator) -> Array:
    if len(rising) <= _SMALL:
        return np.arange(len(rising))
    free, level = np.isfinite(rising) & np.isfinite(falling), (rising.max() + falling.min()) / 2
    chosen, room = [], (_MOST - _VIOLATORS) // 2
    for violations in (rising - level, level - falling):
        # The worst violators tend to be neighbours, which one step satisfies, so chance spreads them.
        drawn = np.where(
            violations > 0, violations * np.square(np.square(random.random(len(violations)))), violations
        )
        drawn[violations.argmax()] = np.inf
        rows = np.argpartition(np.where(free, np.inf, -drawn), _VIOLATORS // 2)[: _VIOLATORS // 2]
        chosen.append(rows[violations[rows] > -2 * violations.max() - 0.01])
    rows = np.flatnonzero(free)
    if len(rows) > 2 * room:
        rows = rows[np.argsort(rising[rows])]
        rows = np.append(rows[:room], rows[-room:])
    return lpdsl.distinct(np.concatenate([*chosen, rows]))


class KernelCache:
    """What is held of the kernel matrix: that of the working set, and as many full rows as fit.

    Machines on the same samples can share one.
    """

    def __init__(self, kernel: Kernel, points: Points) -> None:
        self.whole, self.count = Gram(kernel, points), points.shape[0]
        self.matrix, self.members = np.empty((min(self.count, _MOST),) * 2), np.zeros(0, int)
        self._rows = np.empty((min(self.count, _KEPT // self.count), self.count))
        self._filled, self._slots = 0, np.full(self.count, -1)

    def work_on(self, wanted: Array) -> Array:
        """The samples of `matrix`, with the wanted ones in places that others leave."""
        old, (is_old, is_wanted) = self.members, np.zeros((2, self.count), bool)
        is_old[old] = is_wanted[wanted] = True
        entering, vacant = wanted[~is_old[wanted]], np.flatnonzero(~is_wanted[old])
        if len(vacant) - len(entering) > len(old) / 4:
            old, entering, vacant = old[:0], wanted, vacant[:0]
        size = max(len(old), len(wanted))
        places = np.append(vacant, np.arange(len(old), size))[: len(entering)]
        self.members = np.append(old, np.zeros(size - len(old), int))
        self.members[places] = entering
        for first in range(0, len(places), 128):
            block = self.whole.block(entering[first : first + 128], self.members)
            self.matrix[places[first : first + 128], :size] = block
            self.matrix[: len(old), places[first : first + 128]] = block[:, : len(old)].T
        return self.members

    def times(self, samples: Array, weights: Floats) -> Floats:
        """The sum of these samples' rows, each times its weight."""
        if self.count <= _SMALL:
            return weights @ self.matrix[samples]
        if self.whole.kernel.name == "linear":
            return self.whole.times(samples, weights)
        new = samples[self._slots[samples] < 0][: len(self._rows) - self._filled]
        self._slots[new] = self._filled + np.arange(len(new))
        for first in range(0, len(new), 64):
            part = new[first : first + 64]
            self._rows[self._filled : self._filled + len(part)] = self.whole.block(part)
            self._filled += len(part)
        slots = self._slots[samples]
        total = self.whole.times(samples[slots < 0], weights[slots < 0])
        slots, weights = slots[slots >= 0], weights[slots >= 0]
        if 2 * len(slots) > self._filled or self._filled * self.count < _KEPT / 5:
            return total + np.bincount(slots, weights, self._filled) @ self._rows[: self._filled]
        from scipy.linalg.blas import daxpy

        for slot, weight in zip(slots.tolist(), weights.tolist(), strict=True):
            total = daxpy(self._rows[slot], total, a=weight)
        return total


class _WorkingSet:
    """The dual in the working set's variables. `slope` is its gradient, and `matrix` may be larger."""

    def __init__(
        self, matrix: Floats, slope: Floats, beta: Floats, lower: Floats, upper: Floats, small: bool
    ) -> None:
        self.matrix, self.slope, self.beta, self.lower, self.upper = matrix, slope, beta, lower, upper
        self.small, self.steps = small, 0

    def descend(self, enough: float, options: lpdsl.Options) -> bool:
        """Says whether it brought the violation down to `enough` in a fair number of steps."""
        arrays = self.matrix, self.slope, self.beta, self.lower, self.upper
        for _ in range(20):
            # Pairs get about as much time as the Newton steps will take.
            free = int(np.count_nonzero((self.beta > self.lower) & (self.beta < self.upper)))
            limit = max(len(self.beta) // 2, 30) if self.small else min(max(free**2 // 20, 1000), 100_000)
            taken = improve_pairs(options, *arrays, enough, limit)
            self.steps += taken
            if taken == limit or self.small:
                improve_free(*arrays)
            if taken < limit or options.should_stop():
                return True
        return False

    def solve_by_interior(self, gram: Gram, samples: Array, signs: Floats, options: lpdsl.Options) -> None:
        costs = self.upper - self.lower
        matrix = self.matrix[: len(signs), : len(signs)]
        before = self.beta.copy()
        rows, targets = np.flatnonzero(costs), signs * (self.slope + matrix @ before)
        # Beyond this, no digit of a score would be right.
        costs[np.isinf(costs)] = 1e14 / (matrix.diagonal().mean() or 1)
        factor = gram.kernel.factor(gram.kernel.subset(gram.points, samples[rows]), options)
        fit = solve_hinge(factor, signs[rows], costs[rows], options, targets[rows], float(before.sum()))
        if not options.should_stop():
            self.beta[rows], self.steps = signs[rows] * fit.alpha, self.steps + fit.iterations
            self.slope -= matrix @ (self.beta - before)
            improve_free(self.matrix, self.slope, self.beta, self.lower, self.upper)
