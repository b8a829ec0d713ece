"""Reductions for arrays that are often short, where NumPy's own take four times as long to set up."""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats


def greatest(values: Array, initial: float = 0.0) -> float:
    """`values.max(initial=initial)`, which is NaN if any value is."""
    value: float = values.item(values.argmax()) if values.size else initial
    return initial if value < initial else value


def least(values: Array, initial: float) -> float:
    value: float = values.item(values.argmin()) if values.size else initial
    return initial if value > initial else value


def largest(values: Floats) -> float:
    """The greatest absolute value."""
    return greatest(np.abs(values))


def some(mask: Bools) -> bool:
    return bool(mask.size and mask.item(mask.argmax()))


def every(mask: Bools) -> bool:
    return bool(not mask.size or mask.item(mask.argmin()))


def same(left: Array, right: Array) -> bool:
    return left.shape == right.shape and every(left == right)
