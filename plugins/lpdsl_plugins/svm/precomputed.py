"""A kernel matrix that the user gives. Unlike the others, it may be no kernel at all."""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Floats, ModelError
from lpdsl_plugins.svm.arrays import dense
from lpdsl_plugins.svm.samples import Source

INDEFINITE = "the precomputed kernel is not positive semidefinite"
#: Factorising a matrix with this many rows takes about a second.
_LONG = 4000


def symmetric(source: Source) -> Floats:
    """The samples as a dense, symmetric matrix. Only rounding may stand in the way."""
    matrix, what = dense(source.points), 'with `kernel` = "precomputed", the samples'
    if matrix.shape[0] != matrix.shape[1]:
        raise ModelError(f"{what} must be a square matrix, not {matrix.shape[0]:,} × {matrix.shape[1]:,}")
    size, worst = float(np.abs(matrix.diagonal()).max()), 0.0
    for top in range(0, len(matrix), 64):
        misses = np.abs(matrix[top : top + 64, top:] - matrix[top:, top : top + 64].T)
        if (worst := max(worst, float(misses.max()))) > 1e-5 * size:
            one, other = (source.rows.key(top + at) for at in divmod(int(misses.argmax()), misses.shape[1]))
            hint = f"its value for the samples {one!r} and {other!r} depends on their order"
            raise ModelError(f"{what} must be a symmetric matrix", None, hint)
    return matrix if worst <= 1e-13 * size else (matrix + matrix.T) / 2


def is_semidefinite(matrix: Floats, options: lpdsl.Options) -> bool:
    """Up to rounding. Otherwise the dual is not concave, and a point that no step improves proves nothing."""

    def factorises(_: lpdsl.Options) -> bool:
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += 1e-13 * np.abs(matrix.diagonal()).sum() + 1e-300
        try:
            np.linalg.cholesky(shifted)
        except np.linalg.LinAlgError:
            return False
        return True

    return lpdsl.stoppable(factorises, options) if len(matrix) > _LONG else factorises(options)
