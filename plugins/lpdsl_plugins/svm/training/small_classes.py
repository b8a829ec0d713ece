"""Kernel machines of one small class against another, each by steps on pairs over its full kernel matrix.

The kernel within a class is computed once for all its machines, and all their gaps are measured together.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.svm.kernels import Gram
from lpdsl_plugins.svm.machines import Machines
from lpdsl_plugins.svm.training.hinge import Fits, best_multiples
from lpdsl_plugins.svm.training.pairs import improve_free, improve_pairs

#: The most samples in a class, and the most entries of the kernels within all classes: 160 MB.
_LARGEST_CLASS, _ENTRIES = 600, 20_000_000
#: A machine that needs more steps for each sample is ill-conditioned, and is left to Newton's method.
_MOST_STEPS = 10


def suits(machines: Machines) -> bool:
    """Tiny data sets are better solved exactly, which takes no longer."""
    if not machines.are_pairs:
        return False
    sizes = np.bincount(machines.targets)
    return bool(sizes.sum() > 200 and sizes.max() <= _LARGEST_CLASS and sizes @ sizes <= _ENTRIES)


def train_small_classes(
    fits: Fits, machines: Machines, gram: Gram, costs: Floats, options: lpdsl.Options
) -> None:
    """`costs` has one for each sample."""
    members, signs, limits = machines.members, machines.signs, machines.limits(costs)
    lower, upper = np.where(signs < 0, -limits, 0), np.where(signs > 0, limits, 0)
    beta, scores, b = np.zeros(signs.shape), np.zeros(signs.shape), fits.b
    within = [gram.block(own, own) for own in members]
    room = np.empty((2 * max(map(len, members))) ** 2)
    with suppress(lpdsl.Stopped):
        for number, (first, second) in enumerate(
            zip(machines.first.tolist(), machines.second.tolist(), strict=True)
        ):
            if options.should_stop():
                break
            places = np.concatenate(
                [second * len(costs) + members[first], first * len(costs) + members[second]]
            )
            size, half = len(places), len(members[first])
            matrix = room[: size * size].reshape(size, size)
            matrix[:half, :half], matrix[half:, half:] = within[first], within[second]
            matrix[:half, half:] = between = gram.block(members[first], members[second])
            matrix[half:, :half] = between.T
            own, slope, low, high = np.zeros(size), signs.take(places), lower.take(places), upper.take(places)
            arrays = matrix, slope, own, low, high
            # In NumPy, a Newton step is cheaper than the many steps on pairs that it saves.
            for rough in () if improve_pairs.is_compiled else (0.05, 0.005):
                fits.steps += improve_pairs(options, *arrays, rough, size)
                improve_free(*arrays)
            fits.steps += improve_pairs(options, *arrays, 0.4 * options.gap, _MOST_STEPS * size)
            b[number] = (slope[own < high].max() + slope[own > low].min()) / 2
            beta.put(places, own)
            scores.put(places, own @ matrix)
    penalties, margins = machines.totals(beta * scores) / 2, signs * (scores + machines.each(b))
    primal = best_multiples(penalties, 2, margins, limits, machines.owners)[0]
    fits.is_solved = primal <= (1 + 0.9 * options.gap) * (machines.totals(np.abs(beta)) - penalties)
    fits.alpha, fits.scores = np.abs(beta), scores if fits.is_solved.all() else None
