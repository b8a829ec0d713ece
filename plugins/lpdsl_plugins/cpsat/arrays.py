"""Reductions by group, and the sizes of bounds."""

from __future__ import annotations

import numpy as np

from lpdsl import Bools, Floats, Ints


def any_by(groups: Ints, flags: Bools, count: int) -> Bools:
    found = np.zeros(count, bool)
    found[groups[flags]] = True
    return found


def max_by(groups: Ints, values: Floats, count: int, empty: float = 0.0) -> Floats:
    """The greatest of `empty` and the values of each group."""
    found = np.full(count, empty)
    np.maximum.at(found, groups, values)
    return found


def finite_size(lower: Floats, upper: Floats) -> Floats:
    """The larger size of each pair, with 0 for an infinite one."""
    return np.maximum(*(np.where(np.isinf(side), 0, np.abs(side)) for side in (lower, upper)))
