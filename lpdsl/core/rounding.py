"""Sums and comparisons of data that forgive rounding error, and nothing larger.

`0.1 + 0.2 == 0.3` is true, and `2000000000.01 <= 2000000000` is false. So tight a tolerance works only if
sums are accurate. Long sums are therefore compensated, and a sum whose terms cancel says how many digits it
has lost, as an `error`: a relative error for each row, or `None` if no row has any to speak of.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, some, spread

EPSILON = float(np.finfo(np.float64).eps)
#: The relative error of a few hundred operations, or of a number saved with 14 digits.
_RELATIVE = 1e-13
#: Among huge numbers, that share would come to cents or whole units.
_MOST_FORGIVEN = 1e-3
#: Rounding to an integer forgives less, so that the floor of a time since 1970 is right to the microsecond.
_MOST_ROUNDED = 5e-7
#: A sum this many times smaller than its terms has lost more digits than `_RELATIVE` allows for.
_CANCELLATION = 32
#: Past this size tolerances no longer grow in proportion, so even one lost digit counts.
_LARGE = 1e6
#: A sum of up to this many terms needs no compensation.
_FEW_TERMS = 8


class Summed(NamedTuple):
    values: Floats
    error: Floats | None


def tolerance(sizes: Array) -> Floats:
    """How far rounding may have moved numbers of these sizes."""
    return np.asarray(np.minimum(_RELATIVE * sizes, _MOST_FORGIVEN) + EPSILON * np.minimum(sizes, 1e300))


def close(a: Array, b: Array, error: Floats | None = None) -> Bools:
    """Whole numbers are equal exactly, and fractions up to rounding."""
    equal: Bools = a == b
    if a.dtype.kind == "f" or b.dtype.kind == "f":
        gaps, sizes = np.abs(a - b), np.minimum(np.abs(a), np.abs(b))
        inherited = 0.0 if error is None else error * sizes
        if ((gaps <= 2 * _RELATIVE * sizes + inherited) & ~equal).any():
            fractional = (a != np.rint(a)) | (b != np.rint(b))
            equal = equal | (fractional & (gaps <= tolerance(sizes) + inherited))
    return equal


def holds(operator: str, a: Array, b: Array, error: Floats | None = None) -> Bools:
    """A comparison such as `a <= b`, in which numbers that are `close` count as equal."""
    equal = close(a, b, error)
    if operator in ("==", "!="):
        return equal if operator == "==" else ~equal
    beyond = a < b if operator[0] == "<" else a > b
    return beyond | equal if operator[-1] == "=" else beyond & ~equal


def uncrossed(lower: Floats, upper: Floats, error: Floats | None = None) -> Floats:
    """Lower bounds, where those that pass the upper only by rounding are moved onto it."""
    crossed = lower > upper
    return np.where(crossed & close(lower, upper, error), upper, lower) if some(crossed) else lower


def nearest_integers(numbers: Array, error: Floats | None = None) -> Array:
    """Moves numbers that miss an integer only by rounding, as 0.3 / 0.1 does, onto it."""
    nearest, sizes = np.rint(numbers), np.abs(numbers)
    allowed = np.clip(2 * EPSILON * sizes, np.minimum(_RELATIVE * sizes, _MOST_ROUNDED), _MOST_FORGIVEN)
    if error is not None:
        allowed = allowed + error * sizes
    return np.where(np.abs(numbers - nearest) <= allowed, nearest, numbers)


def combined(*errors: Floats | None) -> Floats | None:
    """The error of a product, a quotient or a comparison, from those of its operands."""
    known = [error for error in errors if error is not None]
    return sum(known[1:], known[0]) if known else None


def total(terms: Sequence[Floats], errors: Sequence[Floats | None] = ()) -> Summed:
    """The sum of some arrays, row by row."""
    sums, sizes, lost = terms[0], np.abs(terms[0]), np.zeros(1)
    for term in terms[1:]:
        before, sums, sizes = sums, sums + term, sizes + np.abs(term)
        if len(terms) > _FEW_TERMS:
            # Knuth's two-sum: exactly what this addition rounded away.
            added = sums - before
            lost = lost + ((before - (sums - added)) + (term - added))
    if len(terms) > _FEW_TERMS:
        sums = np.where(np.isfinite(lost), sums + lost, sums)
    inherited = [np.abs(terms[n]) * error for n, error in enumerate(errors) if error is not None]
    return after_cancellation(sums, sizes, combined(*inherited))


def difference(a: Floats, b: Floats) -> Floats:
    """`a - b`, such that 1700000005.1 - 1700000000.1 is 5."""
    return total([a, -b]).values


def group_totals(terms: Floats, groups: Ints, size: int, error: Floats | None = None) -> Summed:
    """`size` sums, where term `i` goes into sum `groups[i]`."""

    def sums_of(values: Floats) -> Floats:
        return np.bincount(groups, values, size).astype(np.float64, copy=False)

    terms = spread(terms, len(groups))
    sizes = sums_of(np.abs(terms))
    # Adding and subtracting a large number leaves each term's leading bits, and those add up exactly.
    shifts = np.where(sizes < 1e300, 4 * sizes, 0.0)
    shifts = shifts if size == 1 else shifts.take(groups)
    leading = terms + shifts
    leading -= shifts
    sums, rest = sums_of(leading), sums_of(terms - leading)
    sums = np.where(np.isfinite(rest), sums + rest, sums)
    return after_cancellation(sums, sizes, None if error is None else sums_of(np.abs(terms) * error))


def after_cancellation(sums: Floats, sizes: Floats, inherited: Floats | None = None) -> Summed:
    """Restores decimals where terms cancel: 0.1 + 0.2 - 0.3 is 0, and 1000.1 - 1000 is 0.1.

    `sizes` are the sums of the terms' magnitudes, and `inherited` is the absolute error that they brought.
    """
    magnitudes = np.abs(sums)
    cancelled = (_CANCELLATION * magnitudes < sizes) | ((sizes > _LARGE) & (2 * magnitudes < sizes))
    rows = cancelled.nonzero()[0]
    if len(rows):
        rows = rows[sums[rows] != np.rint(sums[rows])]
    if not len(rows) and inherited is None:
        return Summed(sums, None)
    left, sizes = sums[rows], sizes[rows]
    # A float holds 15 digits, so the terms' decimals end at the 15th digit of their size.
    scales = 10.0 ** np.clip(14 - np.floor(np.log10(sizes)), 2, 300)
    decimals = np.rint(left * scales) / scales + 0.0
    is_decimal = np.abs(decimals - left) <= np.minimum(1.5 * EPSILON * sizes, 4 * _MOST_FORGIVEN)
    sums = sums.copy()
    sums[rows] = np.where(is_decimal, decimals, left)
    errors = np.zeros(len(sums)) if inherited is None else np.array(spread(inherited, len(sums)))
    errors[rows] += np.minimum(_RELATIVE / 10 * sizes, _MOST_FORGIVEN)
    usable = (sums != 0) & np.isfinite(errors)
    return Summed(sums, np.divide(errors, np.abs(sums), out=np.zeros(len(sums)), where=usable))


def with_decimals_restored(total: float, size: float) -> float:
    """As `after_cancellation`, for one sum, where NumPy would take a hundred times as long."""
    if not (_CANCELLATION if size <= _LARGE else 2) * abs(total) < size < math.inf or not total % 1:
        return total
    scale = 10.0 ** min(max(14 - math.floor(math.log10(size)), 2), 300)
    decimals = round(total * scale) / scale + 0.0
    return decimals if abs(decimals - total) <= min(1.5 * EPSILON * size, 4 * _MOST_FORGIVEN) else total
