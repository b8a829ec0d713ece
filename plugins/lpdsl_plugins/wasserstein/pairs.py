"""The exact costs between all pairs of many small histograms."""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.wasserstein.costs import Cost, MatrixCost
from lpdsl_plugins.wasserstein.exact import is_on_a_line, transport
from lpdsl_plugins.wasserstein.plans import UNITS

#: With more pairs of bins, a transport is quicker on a few arcs for each bin, with the others priced.
_MOST_ARCS = 1 << 20
#: Costs that span more than this ratio need the general method, which keeps the digits of the small ones.
_WIDEST = 1e6


def fill_costs(found: Floats, histograms: Floats, cost: Cost, options: lpdsl.Options) -> None:
    """Writes the cost from each row of `histograms` to each into `found`. At a limit it raises `Stopped`."""
    count, bins = histograms.shape
    matrix = cost.dense(np.arange(bins), np.arange(bins)) if bins * bins <= _MOST_ARCS else None
    whole = cost.matrix if isinstance(cost, MatrixCost) else None
    # Distances between points are symmetric, and 0 from a point to itself.
    is_symmetric = whole is None or (
        np.array_equal(whole, whole.T) and whole.min() == whole.diagonal().max() == 0
    )
    batch = None
    if matrix is not None and not (is_on_a_line(cost) and bins > 64):
        sizes = np.sort(np.abs(matrix[matrix != 0]))
        if not sizes.size or sizes[-1] < _WIDEST * sizes[min(bins, sizes.size) // 2]:
            batch = lpdsl.TransportBatch(matrix, options)
    units = np.rint(histograms * UNITS).astype(np.int64)
    units[np.arange(count), units.argmax(axis=1)] += UNITS - units.sum(axis=1)
    for row in range(count):
        first = row + 1 if is_symmetric else 0
        if batch is not None:
            found[row, first:] = batch.optima(units[row], units[first:]) / UNITS
        else:
            found[row, first:] = [_one(cost, histograms[row], other, options) for other in histograms[first:]]
        if is_symmetric:
            found[row, row], found[first:, row] = 0, found[row, first:]


def _one(cost: Cost, a: Floats, b: Floats, options: lpdsl.Options) -> float:
    solved = transport(cost, a, b, options)
    if not solved.finished or options.should_stop():
        raise lpdsl.Stopped
    return np.inf if solved.plan is None else cost.of(solved.plan)
