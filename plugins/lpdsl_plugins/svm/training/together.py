"""Many small linear machines of one class against another, trained in step.

One at a time, each would spend longer in Python than on its arithmetic. Here the first axis of every array
lists the machines. The second lists the samples of the first class and then of the second, each padded to
the size of the largest class. A round solves every working set, scores all samples, and brings in the worst
violators.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points, is_sparse
from lpdsl_plugins.svm.machines import Machines
from lpdsl_plugins.svm.training.hinge import Fits, best_multiples
from lpdsl_plugins.svm.training.pairs import improve_pairs, newton_step

#: The most samples in a class, and the most entries of an array: 40 MB.
_LARGEST_CLASS, _ENTRIES = 1000, 5_000_000
#: The first working set has this many samples of each class, and a round adds at least the second number.
_FIRST, _ADDED = 20, 24
#: A machine is left to the interior point method after this many rounds, or this many that find no violator.
_MOST_ROUNDS, _MOST_STALLS = 20, 3


def suits(machines: Machines, points: Points) -> bool:
    """Large machines are faster alone, and so are those of very unequal classes, which need much padding."""
    if not machines.are_pairs or is_sparse(points):
        return False
    largest = max(map(len, machines.members))
    entries = machines.count * max(2 * largest, 2 * _FIRST * points.shape[1])
    return (
        largest <= _LARGEST_CLASS
        and entries <= _ENTRIES
        and 200 < len(points) >= machines.class_count * largest / 4
    )


def train_together(
    fits: Fits, machines: Machines, points: Floats, costs: Floats, options: lpdsl.Options
) -> None:
    """`costs` has one for each sample."""
    centre = points.mean(axis=0)
    batch = _Batch(fits, machines, points - centre, costs)
    with suppress(lpdsl.Stopped):
        for _ in range(_MOST_ROUNDS):
            if options.should_stop():
                break
            batch.solve(options)
            violations = batch.retire(options.gap)
            if not len(batch.active) or not batch.renew(violations):
                break
    fits.alpha, fits.b = batch.alpha(), fits.b - fits.w @ centre


class _Batch:
    def __init__(self, fits: Fits, machines: Machines, points: Floats, costs: Floats) -> None:
        self.machines, self.points, sizes = machines, points, np.array([len(own) for own in machines.members])
        self.length = length = int(sizes.max())
        self.is_real = np.arange(length) < sizes[:, None]
        self.members = np.zeros(self.is_real.shape, int)
        self.members[self.is_real] = np.concatenate(machines.members)
        self.by_class, self.classes = points[self.members], np.column_stack([machines.first, machines.second])
        self.samples = self.members[self.classes].reshape(machines.count, -1)
        self.costs = np.where(self.is_real, costs[self.members], 0)[self.classes].reshape(self.samples.shape)
        self.signs = np.repeat([-1.0, 1.0], length)
        self.beta, self.scores = np.zeros((2, *self.samples.shape))
        self.fits = fits
        # These have a row only for each active machine. A rough one is still missing many violators.
        self.active, self.stalls = np.arange(machines.count), np.zeros(machines.count, int)
        self.is_rough = np.ones(machines.count, bool)
        self.working: Array = self._first_working_sets(sizes)

    def _first_working_sets(self, sizes: Array) -> Array:
        """On each side, the samples that lie furthest towards the mean of the other."""
        means = ((self.is_real / sizes[:, None])[:, None] @ self.by_class)[:, 0]
        depth = self.signs * self._scores(means[self.machines.second] - means[self.machines.first])
        depth, half = np.where(self.costs > 0, depth, np.inf), min(_FIRST, self.length)
        nearest = np.argpartition(depth.reshape(len(depth), 2, -1), half - 1, axis=2)[:, :, :half]
        return np.hstack([nearest[:, 0], nearest[:, 1] + self.length])

    def _scores(self, w: Floats) -> Floats:
        """w·x for the active machines."""
        classes, count = self.classes[self.active], self.machines.class_count
        by_rival = np.zeros((count, count, w.shape[1]))
        by_rival[classes, classes[:, ::-1]] = w[:, None]
        return np.asarray((by_rival @ self.by_class.mT)[classes, classes[:, ::-1]].reshape(len(w), -1))

    def solve(self, options: lpdsl.Options) -> None:
        """Solves the working sets, and finds the hyperplanes and scores that follow."""
        places, signs = self.active[:, None] * (2 * self.length) + self.working, self.signs[self.working]
        points, ends = self.points.take(self.samples.take(places), axis=0), signs * self.costs.take(places)
        beta, lower, upper = self.beta.take(places), np.minimum(ends, 0), np.maximum(ends, 0)
        matrix, slope = points @ points.mT, signs - self.scores.take(places)
        enough = np.where(self.is_rough, 0.2, 0.02 * 0.01**self.stalls).tolist()
        for arrays in zip(matrix, slope, beta, lower, upper, enough, strict=True):
            self.fits.steps += improve_pairs(options, *arrays, 10 * beta.shape[1])
        is_free, size = (beta > lower) & (beta < upper), beta.shape[1]
        if len(close := np.flatnonzero(~self.is_rough & is_free.any(axis=1))):
            free = np.argsort(~is_free[close], axis=1, kind="stable")[:, : is_free[close].sum(axis=1).max()]
            rows = close[:, None] * size + free
            system = matrix.take(rows[:, :, None] * size + free[:, None])
            beta.put(rows, newton_step(system, *(array.take(rows) for array in (slope, beta, lower, upper))))
        self.beta.put(places, beta)
        self.fits.w[self.active] = w = (beta[:, None] @ points)[:, 0]
        self.scores[self.active] = self._scores(w)
        slope = signs - self.scores.take(places)
        rising, falling = np.where(beta < upper, slope, -np.inf), np.where(beta > lower, slope, np.inf)
        self.fits.b[self.active] = (rising.max(axis=1) + falling.min(axis=1)) / 2

    def retire(self, gap: float) -> Floats:
        """Drops the machines that are solved or stalled. For the others it gives `renew` its argument."""
        active, costs = self.active, self.costs[self.active]
        margins = self.signs * (self.scores[active] + self.fits.b[active, None])
        # Padding comes before the working set, so that no sample can enter twice.
        violations = np.where(costs > 0, 1 - margins, -1e300)
        np.put_along_axis(violations, self.working, -np.inf, axis=1)
        if self.is_rough.all():
            return violations
        penalties = np.square(self.fits.w[active]).sum(axis=1) / 2
        owners = np.broadcast_to(np.arange(len(active))[:, None], margins.shape)
        dual = self.beta[active] @ self.signs - penalties
        self.fits.is_solved[active] = (
            best_multiples(penalties, 2, margins, costs, owners)[0] <= (1 + 0.9 * gap) * dual
        )
        left = ~self.fits.is_solved[active] & (self.stalls < _MOST_STALLS)
        self.active, self.working, self.stalls = active[left], self.working[left], self.stalls[left]
        return np.asarray(violations[left])

    def renew(self, violations: Floats) -> bool:
        """Puts the worst violators in place of samples that are no support vectors. Says if there was room.

        `violations` is how far each sample outside the working set violates its margin.
        """
        violators = (violations > 0).sum(axis=1)
        is_vector = self.beta[self.active[:, None], self.working] != 0
        old = int(is_vector.sum(axis=1).max())
        added = min(max(_ADDED, old // 2), int(violators.max()))
        self.is_rough, self.stalls = violators > added, self.stalls + (violators == 0)
        if added:
            kept = np.argsort(~is_vector, axis=1, kind="stable")[:, :old]
            new = np.argpartition(-violations, added - 1, axis=1)[:, :added]
            self.working = np.hstack([np.take_along_axis(self.working, kept, axis=1), new])
        return bool(self.working.size * max(self.working.shape[1], self.points.shape[1]) <= _ENTRIES)

    def alpha(self) -> Floats:
        """Laid out as `Machines` has it."""
        count = self.machines.class_count
        by_rival = np.zeros((count, count, self.length))
        by_rival[self.classes[:, ::-1], self.classes] = np.abs(self.beta).reshape(len(self.beta), 2, -1)
        alpha = np.empty(self.machines.signs.shape)
        alpha[:, self.members[self.is_real]] = by_rival[:, self.is_real]
        return alpha
