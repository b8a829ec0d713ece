"""Loops in which each state uses the result of the one before, so that they do not vectorise.

Indices are unsigned, which spares Numba a test for negative ones.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numba import njit

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.mdp.arrays import Moves, dot

Rows = tuple[Any, Any, Floats]
#: A strictly triangular matrix, as its entries next to the diagonal and the others. Each row waits for the
#: one before, and that wait is far shorter through a register than through memory.
Triangle = tuple[Floats, Any, Any, Floats]

#: Steps times entries between two looks at the clock.
_ENTRIES_AT_ONCE = 20_000_000
_FAST: Any = {"contract", "reassoc"}
#: For the loops that Python calls, and for those that only other loops do.
_entry = partial(lpdsl.Compiled, error_model="numpy", fastmath=_FAST)
_inner = njit(error_model="numpy", fastmath=_FAST)


def rows_of(moves: Moves) -> Rows:
    starts, columns = (
        part.astype(np.int32, copy=False).view(np.uint32) for part in (moves.indptr, moves.indices)
    )
    return starts, columns, moves.data


@_entry
def sweep(first: Any, rows: Rows, reward: Floats, discount: float, values: Floats) -> None:
    """Gauss-Seidel Bellman updates, up the states and down again, so that values spread quickly."""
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


@_entry
def split(rows: Rows, discount: float) -> tuple[Triangle, Triangle, Floats, Floats]:
    """The incomplete factors of I − γP that change only its diagonal.

    Gives the parts of γP below and above the diagonal, and the diagonal of I − γP, each divided row by row
    by the pivots, which come last.
    """
    starts, columns, chances = rows
    size = len(starts) - 1
    below = np.zeros(size), np.zeros(size + 1, np.uint32), np.empty_like(columns), np.empty_like(chances)
    above = np.zeros(size), np.zeros(size + 1, np.uint32), np.empty_like(columns), np.empty_like(chances)
    diagonal, pivots = np.empty(size), np.empty(size)
    low = high = 0
    for state in range(size):
        own, returning = 1.0, 0.0
        for entry in range(starts[state], starts[state + 1]):
            other, chance = np.int64(columns[entry]), discount * chances[entry]
            if other == state:
                own -= chance
            elif other == state + 1:
                above[0][state] += chance
            elif other == state - 1:
                below[0][state] += chance
                returning += chance * above[0][other]
            elif other > state:
                above[2][high], above[3][high] = other, chance
                high += 1
            else:
                below[2][low], below[3][low] = other, chance
                low += 1
                # A long row would make this search quadratic, and any one entry of it matters little.
                for back in range(above[1][other], min(above[1][other + 1], above[1][other] + 8)):
                    if above[2][back] == state:
                        returning += chance * above[3][back]
        pivots[state] = own - returning
        scale = 1 / pivots[state]
        diagonal[state] = own * scale
        below[1][state + 1], above[1][state + 1] = low, high
        for near, ends, _, entries in (below, above):
            near[state] *= scale
            for entry in range(ends[state], ends[state + 1]):
                entries[entry] *= scale
    return below, above, diagonal, pivots


@njit(fastmath={"contract"})
def _substitute(triangle: Triangle, given: Floats, found: Floats, backward: bool) -> None:
    """Solves (I − T)·found = given."""
    near, starts, columns, entries = triangle
    size, last = len(given), 0.0
    for turn in range(size):
        state = np.uint32(size - 1 - turn if backward else turn)
        total = given[state]
        for entry in range(starts[state], starts[state + np.uint32(1)]):
            total += entries[entry] * found[columns[entry]]
        found[state] = last = total + near[state] * last


_substitute_alone = lpdsl.Compiled(_substitute.py_func, fastmath={"contract"})


@_inner
def _product(
    below: Triangle, above: Triangle, diagonal: Floats, point: Floats, inner: Floats, found: Floats
) -> None:
    """The system between its incomplete factors. By Eisenstat's trick, they cost no extra product."""
    _substitute(above, point, inner, True)
    for state in range(len(point)):
        found[state] = point[state] + (diagonal[state] - 2) * inner[state]
    _substitute(below, found, found, False)
    for state in range(len(point)):
        found[state] += inner[state]


@_inner
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for state in range(len(left)):
        total += left[state] * right[state]
    return total


@_entry
def _advance(
    below: Triangle,
    above: Triangle,
    diagonal: Floats,
    vectors: Floats,
    overlap: float,
    wanted: float,
    steps: int,
) -> tuple[float, float, bool]:
    """Steps of BiCGSTAB. Gives the new overlap, the squared residual, and whether more steps can help."""
    found, residual, shadow, direction = vectors[0], vectors[1], vectors[2], vectors[3]
    inner, along, across = vectors[4], vectors[5], vectors[6]
    size, left = len(residual), _dot(residual, residual)
    for _ in range(steps):
        _product(below, above, diagonal, direction, inner, along)
        stride = overlap / _dot(shadow, along)
        if not np.isfinite(stride):
            return overlap, left, False
        left = 0.0
        for state in range(size):
            found[state] += stride * direction[state]
            residual[state] -= stride * along[state]
            left += residual[state] * residual[state]
        if left <= wanted:
            return overlap, left, False
        _product(below, above, diagonal, residual, inner, across)
        weight, before = _dot(across, residual) / _dot(across, across), overlap
        left = overlap = 0.0
        for state in range(size):
            found[state] += weight * residual[state]
            residual[state] -= weight * across[state]
            left += residual[state] * residual[state]
            overlap += shadow[state] * residual[state]
        if left <= wanted or overlap == 0 or weight == 0:
            return overlap, left, False
        carried = overlap / before * stride / weight
        for state in range(size):
            direction[state] = residual[state] + carried * (direction[state] - weight * along[state])
    return overlap, left, True


def bicgstab(
    factors: tuple[Triangle, Triangle, Floats],
    given: Floats,
    accuracy: float,
    steps: int,
    options: lpdsl.Options,
) -> tuple[Floats, bool]:
    """Solves a system that `split` took apart, for a right side divided by the pivots.

    Also says whether it converged. SciPy's spends as long on its vectors as on the products, and wakes
    BLAS's threads for each of them.
    """
    (below, above, _), substitute = factors, _substitute_alone.within(options)
    vectors = np.empty((7, len(given)))
    found, residual = vectors[:2]
    substitute(below, given, residual, False)
    found[:], vectors[2:4] = 0, residual
    overlap = left = dot(residual, residual)
    wanted, goes_on = accuracy * accuracy * overlap, True
    run = max(1, _ENTRIES_AT_ONCE // (len(given) + len(below[3])))
    while goes_on and steps > 0:
        options.raise_if_stopped()
        overlap, left, goes_on = _advance.within(options)(*factors, vectors, overlap, wanted, min(run, steps))
        steps -= run
    solution = np.empty(len(given))
    substitute(above, found, solution, True)
    return solution, left <= wanted
