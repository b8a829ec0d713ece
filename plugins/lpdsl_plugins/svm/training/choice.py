"""Trains every machine of a classifier, by the algorithm that suits its kernel and its samples."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.svm.arrays import Points, is_sparse
from lpdsl_plugins.svm.kernels import Gram, Kernel
from lpdsl_plugins.svm.machines import Machines
from lpdsl_plugins.svm.training import small_classes, together
from lpdsl_plugins.svm.training.coordinates import MOST_FREE, hyperplane_of, train_sparse
from lpdsl_plugins.svm.training.hinge import Fit, Fits, best_bias, best_multiples
from lpdsl_plugins.svm.training.linear import NARROW, train_linear
from lpdsl_plugins.svm.training.smo import KernelCache, train_kernel


def train_duals(
    machines: Machines, kernel: Kernel, points: Points, costs: Floats, options: lpdsl.Options
) -> Fits:
    fits = Fits(machines)
    if small_classes.suits(machines):
        small_classes.train_small_classes(fits, machines, Gram(kernel, points), costs, options)
    shared = None if machines.are_pairs else KernelCache(kernel, points)
    for entries in map(machines.entries, np.flatnonzero(~fits.is_solved).tolist()):
        if options.should_stop():
            break
        cache = shared or KernelCache(kernel, kernel.subset(points, entries[1]))
        fits.alpha[entries], taken, gap = train_kernel(
            cache, machines.signs[entries], costs[entries[1]], options
        )
        fits.steps, fits.gap = fits.steps + taken, max(fits.gap, gap)
    return fits


def train_hyperplanes(
    machines: Machines, points: Points, costs: Floats, power: int, options: lpdsl.Options
) -> Fits:
    """The penalty is ½‖w‖² for a `power` of 2, and ‖w‖₁ for 1. A hard margin must be attainable."""
    fits = Fits(machines, points.shape[1])
    if power == 2 and together.suits(machines, points):
        together.train_together(fits, machines, points, costs, options)
    for number in np.flatnonzero(~fits.is_solved).tolist():
        entries = machines.entries(number)
        own = Kernel().subset(points, entries[1]), machines.signs[entries], costs[entries[1]]
        with suppress(lpdsl.Stopped):
            fits.w[number], fits.b[number], fits.alpha[entries], taken = _hyperplane(*own, power, options)
            fits.steps += taken
    factors = _stretch(machines, points, costs, fits.w, fits.b, power)
    fits.w *= factors[:, None]
    fits.b *= factors
    return fits


def _hyperplane(points: Points, signs: Floats, costs: Floats, power: int, options: lpdsl.Options) -> Fit:
    if power == 2 and is_sparse(points) and points.shape[1] > NARROW:
        fit, is_solved = train_sparse(points, signs, costs, options)
        is_crowded = np.count_nonzero((fit.alpha > 0) & (fit.alpha < costs * (1 - 1e-6))) > MOST_FREE
        if is_solved or is_crowded or options.should_stop():
            return fit
        alpha, steps, _ = train_kernel(KernelCache(Kernel(), points), signs, costs, options, fit.alpha)
        return hyperplane_of(points, signs, costs, alpha, fit.iterations + steps)
    fit = train_linear(points, signs, costs, power, options)
    # Where no sample is on the margin, a whole range of biases is optimal.
    if ((fit.alpha > 0) & (fit.alpha < costs)).any():
        return fit
    return fit._replace(b=best_bias(points @ fit.w, signs, costs))


def _stretch(machines: Machines, points: Points, costs: Floats, w: Floats, b: Floats, power: int) -> Floats:
    """For each hyperplane, a factor from 1 up that lifts margins just below 1, where that lowers the loss."""
    margins = machines.signs * (machines.scores(w, points) + machines.each(b))
    limits, penalties = machines.limits(costs), (np.abs(w) ** power).sum(axis=1) / power
    if not is_sparse(points):
        # Whoever recomputes a margin may round it the other way.
        near = np.flatnonzero((np.abs(margins - 1) < 1e-3).any(axis=0))
        sizes = machines.scores(np.abs(w), np.abs(points[near]), near) + machines.each(np.abs(b), near)
        margins[:, near] -= 5e-16 * sizes
    stretched, factors = best_multiples(penalties, power, margins, limits, machines.owners)
    is_missed = margins < 1 - 1e-12 * np.isinf(limits)
    losses = penalties + machines.totals(np.where(is_missed, limits, 0) * (1 - margins))
    return np.where(losses <= stretched * (1 + 1e-10), 1.0, factors)
