"""One pass over every pair: it finds the arcs worth adding, and it proves a bound."""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import Cost


def cheapest(
    cost: Cost, rows: Ints, columns: Ints, prices: Floats, picks: int, options: lpdsl.Options | None = None
) -> tuple[Ints, Floats]:
    """For each row, `picks` places in `columns` where cost minus price is low, and its values there.

    The columns are split into `picks` groups, and each gives its least. That includes the least of all,
    most of the runners-up, and costs no more than one minimum. Rows past the time limit get `inf`.
    """
    count = len(columns)
    group_size = -(-count // min(picks, count))
    picks = -(-count // group_size)
    order = np.resize(lpdsl.scattered(count) if picks > 1 else np.arange(count), group_size * picks)
    charges = -prices[order]
    charges[count:] = np.inf
    places, values = np.zeros((len(rows), picks), np.int64), np.full((len(rows), picks), np.inf)
    for part, strip in cost.strips(rows, columns[order]):
        strip += charges
        groups = strip.reshape(-1, group_size)
        best = groups.argmin(axis=1)
        places[part] = best.reshape(-1, picks)
        values[part] = groups[np.arange(len(best)), best].reshape(-1, picks)
        if options is not None and options.should_stop():
            break
    return order[places + group_size * np.arange(picks)], values


def c_transform(
    cost: Cost, rows: Ints, columns: Ints, prices: Floats, options: lpdsl.Options | None = None
) -> Floats:
    """The c-transform: the highest price of each row that no arc undercuts; `inf` if it has no arc."""
    return cheapest(cost, rows, columns, prices, 1, options)[1][:, 0]


def finite(prices: Floats) -> Floats:
    return np.where(np.isfinite(prices), prices, 0.0)
