"""Loops in which each state uses the result of the one before, so that they do not vectorise.

Indices are unsigned, which spares Numba a test for negative ones.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit

from lpdsl_plugins.mdp.arrays import Floats, Moves

Rows = tuple[Any, Any, Floats]


def rows_of(moves: Moves) -> Rows:
    starts, columns = (
        part.astype(np.int32, copy=False).view(np.uint32) for part in (moves.indptr, moves.indices)
    )
    return starts, columns, moves.data


@njit(cache=True, nogil=True)
def sweep(first: Any, rows: Rows, reward: Floats, discount: float, values: Floats) -> None:
    """Gauss-Seidel Bellman updates, up the states and down again, which carry news across the process."""
    starts, columns, chances = rows
    size = len(values)
    for turn in range(2 * size):
        state = np.uint32(turn if turn < size else 2 * size - 1 - turn)
        best = -np.inf
        for choice in range(first[state], first[state + np.uint32(1)]):
            ahead = 0.0
            for entry in range(starts[choice], starts[choice + np.uint32(1)]):
                ahead += chances[entry] * values[columns[entry]]
            best = max(best, reward[choice] + discount * ahead)
        values[state] = best


@njit(cache=True, nogil=True, error_model="numpy")
def split(rows: Rows, discount: float) -> tuple[Rows, Rows, Floats, Floats]:
    """The incomplete factors of I − γP that change only its diagonal.

    Gives the parts of γP below and above the diagonal, and the diagonal of I − γP, each divided row by row
    by the pivots, which come last.
    """
    starts, columns, chances = rows
    size = len(starts) - 1
    below = np.zeros(size + 1, np.uint32), np.empty_like(columns), np.empty_like(chances)
    above = np.zeros(size + 1, np.uint32), np.empty_like(columns), np.empty_like(chances)
    diagonal, pivots = np.empty(size), np.empty(size)
    low = high = 0
    for state in range(size):
        own, returning = 1.0, 0.0
        for entry in range(starts[state], starts[state + 1]):
            other, chance = columns[entry], discount * chances[entry]
            if other == state:
                own -= chance
            elif other > state:
                above[1][high], above[2][high] = other, chance
                high += 1
            else:
                below[1][low], below[2][low] = other, chance
                low += 1
                # A long row would make this search quadratic, and any one entry of it matters little.
                for back in range(above[0][other], min(above[0][other + 1], above[0][other] + 8)):
                    if above[1][back] == state:
                        returning += chance * above[2][back]
        pivots[state] = own - returning
        scale = 1 / pivots[state]
        diagonal[state] = own * scale
        below[0][state + 1], above[0][state + 1] = low, high
        for entry in range(below[0][state], low):
            below[2][entry] *= scale
        for entry in range(above[0][state], high):
            above[2][entry] *= scale
    return below, above, diagonal, pivots


@njit(cache=True, nogil=True)
def substitute(rows: Rows, point: Floats, backward: bool) -> Floats:
    """Solves (I − T)x = point in place, for a strictly triangular T."""
    starts, columns, entries = rows
    size = len(point)
    for turn in range(size):
        state = np.uint32(size - 1 - turn if backward else turn)
        total = point[state]
        for entry in range(starts[state], starts[state + np.uint32(1)]):
            total += entries[entry] * point[columns[entry]]
        point[state] = total
    return point
