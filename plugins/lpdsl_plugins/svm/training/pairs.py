"""Sequential minimal optimisation (Platt's), with each pair chosen as Fan, Chen and Lin do.

Steps on pairs find which variables end at a limit, and a Newton step on the others finishes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.svm.training.loops import Loop, compile_as

#: The most variables that the compiled loops can number.
MOST_VARIABLES = 4096
#: A Newton step on more variables than this takes too long.
_MOST_FREE = 1200


def _improve_pairs(
    matrix: Floats, slope: Floats, beta: Floats, lower: Floats, upper: Floats, enough: float, limit: int
) -> int:
    """Changes `beta` and `slope` until the violation is `enough`. Gives the steps taken, at most `limit`."""
    size = len(beta)
    halves = np.diag(matrix)[:size] * (0.5 + 1e-13) + 1e-100
    no_rise, no_fall = np.where(beta < upper, 0.0, -np.inf), np.where(beta > lower, 0.0, np.inf)
    for taken in range(limit):
        up = _steepest(slope, no_rise, 1.0)
        top, row, half = slope[up] + no_rise[up], matrix[up], halves[up]
        if taken % 8 == 0 and top - slope[_steepest(slope, no_fall, -1.0)] <= enough:
            return taken
        down = _partner(slope, no_fall, halves, row, top, half)
        if not top > slope[down] + no_fall[down]:
            return taken
        rise, fall = upper[up] - beta[up], beta[down] - lower[down]
        exact = (top - slope[down]) / abs(halves[down] + half - row[down]) / 2
        # Between free variables, a step beyond the pair's own optimum saves many later ones.
        inside = no_fall[up] == 0 and no_rise[down] == 0
        step = min(exact * (1.6 if inside else 1.0), rise, fall)
        beta[up] = upper[up] if step == rise else beta[up] + step
        beta[down] = lower[down] if step == fall else beta[down] - step
        no_rise[up], no_fall[up] = -np.inf if step == rise else 0.0, 0.0
        no_fall[down], no_rise[down] = np.inf if step == fall else 0.0, 0.0
        _move(slope, step, matrix[down], row)
    return limit


def _gain(rise: Any, curvature: Any) -> Any:
    """What a step on a pair adds to the dual, up to a constant factor."""
    return np.maximum(rise, 0.0) ** 2 / abs(curvature)


def _steepest(slope: Floats, barrier: Floats, side: float) -> int:
    return int((slope + barrier).argmax() if side > 0 else (slope + barrier).argmin())


def _partner(slope: Floats, no_fall: Floats, halves: Floats, row: Floats, top: float, half: float) -> int:
    return int(_gain(top - slope - no_fall, halves + half - row[: len(slope)]).argmax())


def _move(slope: Floats, step: float, added: Floats, taken: Floats) -> None:
    slope += step * (added[: len(slope)] - taken[: len(slope)])


def _compiled() -> lpdsl.Compiled:
    """Numba would allocate an array for each of NumPy's operations, so it gets them as loops."""
    from numba.extending import register_jitable

    register_jitable(error_model="numpy")(_gain)

    @register_jitable
    def ranked(value: Any, at: Any) -> Any:
        # A maximum of integers vectorises, and a search does not. So the last bits carry the position.
        bits = np.float64(value).view(np.int64)
        return ((bits ^ ((bits >> 63) & (2**63 - 1))) & -MOST_VARIABLES) | (MOST_VARIABLES - 1 - at)

    def steepest(slope: Any, barrier: Any, side: Any) -> Any:
        best = -(2**63 - 1)
        for at in range(len(slope)):
            best = max(best, ranked(side * (slope[at] + barrier[at]), at))
        return ~best & (MOST_VARIABLES - 1)

    def partner(slope: Any, no_fall: Any, halves: Any, row: Any, top: Any, half: Any) -> Any:
        best = -(2**63 - 1)
        for at in range(len(slope)):
            best = max(best, ranked(_gain(top - slope[at] - no_fall[at], halves[at] + half - row[at]), at))
        return ~best & (MOST_VARIABLES - 1)

    def move(slope: Any, step: Any, added: Any, taken: Any) -> None:
        for at in range(len(slope)):
            slope[at] += step * (added[at] - taken[at])

    for function, loop in ((_steepest, steepest), (_partner, partner), (_move, move)):
        compile_as(function, loop, error_model="numpy")
    return lpdsl.Compiled(_improve_pairs, error_model="numpy")


improve_pairs = Loop(_improve_pairs, _compiled)


def improve_free(matrix: Floats, slope: Floats, beta: Floats, lower: Floats, upper: Floats) -> None:
    """Changes `beta` and `slope` by a Newton step on one problem, whose `matrix` may be larger."""
    free = np.flatnonzero((beta > lower) & (beta < upper))
    if 2 <= len(free) <= _MOST_FREE:
        rows, parts = matrix[free, : len(beta)], (array[None, free] for array in (slope, beta, lower, upper))
        target = newton_step(rows.take(free, axis=1)[None], *parts)[0]
        slope -= (target - beta[free]) @ rows
        beta[free] = target


def newton_step(matrix: Floats, slope: Floats, beta: Floats, lower: Floats, upper: Floats) -> Floats:
    """`beta` with its free variables at their optimum, holding at its limit each that would pass it.

    The first axis of each array lists separate problems. One that this does not improve stays as it is.
    """
    result, size = beta.copy(), beta.shape[1]
    numbers, target, diagonal = np.arange(len(beta)), beta.copy(), np.arange(size)
    moving = (beta > lower) & (beta < upper)
    for _ in range(6):
        system = matrix * (moving[:, None] & moving[:, :, None])
        system[:, diagonal, diagonal] = np.where(
            moving, matrix[:, diagonal, diagonal] * (1 + 1e-12) + 1e-100, 1
        )
        right = np.stack([(slope - _times(matrix, target - beta)) * moving, moving], axis=2)
        try:
            step, shift = np.linalg.solve(system, right).transpose(2, 0, 1)
        except np.linalg.LinAlgError:
            break
        with np.errstate(all="ignore"):
            target += step - shift * ((step + (target - beta)).sum(axis=1) / shift.sum(axis=1))[:, None]
            change, within = target - beta, (target >= lower) & (target <= upper)
            gains = (change * (slope - _times(matrix, change) / 2)).sum(axis=1)
        is_done = within.all(axis=1)
        is_good = is_done & (gains > 0) & (np.abs(change.sum(axis=1)) < 1e-13 * np.abs(beta).sum(axis=1))
        result[numbers[is_good]] = target[is_good]
        target, moving = np.clip(target, lower, upper), moving & within
        if not (left := ~is_done & moving.any(axis=1)).any():
            break
        numbers, moving = numbers[left], moving[left]
        matrix, slope, beta, lower, upper, target = (
            array[left] for array in (matrix, slope, beta, lower, upper, target)
        )
    return result


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])
