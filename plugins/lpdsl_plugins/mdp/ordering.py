"""The order of states and choices in results, which must be the one that the user has in mind."""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Ints


def numbered(codes: Ints) -> tuple[Ints, Ints]:
    """Where each distinct code first appears, in order, and each code's number in that order."""
    low, high = int(codes.min()), int(codes.max())
    if high - low >= 4 * len(codes):
        return numbered(np.unique(codes, return_inverse=True)[1])
    slots, table = codes - low if low else codes, np.full(high - low + 1, len(codes))
    np.minimum.at(table, slots, np.arange(len(codes)))
    firsts = np.sort(table[table < len(codes)])
    table[slots[firsts]] = np.arange(len(firsts))
    return firsts, table[slots]


def ranks(labels: lpdsl.Index, declared: list[lpdsl.Index | None], listed: int = 0) -> Ints | None:
    """The place of each label in its natural order, or `None` if only the table's rows give it an order.

    That is the order of a `declared` set that has them all. Integers ascend if they are consecutive, or if
    the first `listed` of them already do.
    """
    for members in declared:
        if members is not None and (places := members.locate(labels)).min() >= 0:
            return np.argsort(np.argsort(places))
    (numbers,) = labels.labels()
    if numbers.dtype.kind != "i":
        return None
    if numbers.max() - numbers.min() == len(numbers) - 1:
        return np.asarray(numbers - numbers.min())
    return np.argsort(np.argsort(numbers)) if listed and (np.diff(numbers[:listed]) > 0).all() else None
