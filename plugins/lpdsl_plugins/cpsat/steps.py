"""Finds the factor that makes a group of numbers whole."""

from __future__ import annotations

import numpy as np

from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.cpsat.arrays import any_by

#: Decimals, and with 25,200 also thirds, sevenths, sixteenths and seconds of an hour.
_FACTORS = (1, 100, 10_000, 25_200, 1_000_000, 2_520_000, 100_000_000)


def rounding(values: Floats) -> Floats:
    """How far arithmetic on the data may have moved these numbers."""
    sizes = np.abs(values)
    return np.minimum(2e-14 * sizes, 1e-4) + 2.0**-52 * np.minimum(sizes, 2.0**62)


def is_whole(values: Floats) -> Bools:
    return np.abs(values - np.rint(values)) <= rounding(values)


def whole_factors(groups: Ints, values: Floats, count: int) -> Floats:
    """For each group, the least factor that makes all its values whole; NaN if there is no small one."""
    factors, sought = np.full(count, np.nan), np.ones(count, bool)
    for factor in _FACTORS:
        scaled = values * factor
        fits = sought & ~any_by(groups, ~is_whole(scaled) | (np.abs(scaled) > 2.0**53), count)
        factors[fits], sought[fits], done = factor, False, fits[groups]
        if factor > 1:
            divisors = np.full(count, factor, np.int64)
            np.gcd.at(divisors, groups[done], np.rint(scaled[done]).astype(np.int64))
            factors /= np.where(fits, divisors, 1)
        if not sought.any():
            break
        groups, values = groups[~done], values[~done]
    return factors
