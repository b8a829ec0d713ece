"""The type of a transition matrix, and faster forms of three NumPy reductions."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from lpdsl import Floats

#: A dense array where it is small, which spares importing SciPy, and otherwise a `csr_array`.
Moves: TypeAlias = Any


def dot(left: Floats, right: Floats) -> float:
    """Without BLAS, whose threads take longer to wake than this takes to add up."""
    return float(np.einsum("i,i", left, right))


def greatest(numbers: Floats) -> float:
    """As `max`, NaN included, which takes four times as long on a short array."""
    return float(numbers.item(numbers.argmax()))


def least(numbers: Floats) -> float:
    return float(numbers.item(numbers.argmin()))
