"""SciPy's BiCGSTAB in place of `kernels`, for a process that it solves before Numba could compile those."""

from __future__ import annotations

import time

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.mdp.arrays import Moves

#: Beyond these, it converges too slowly without a preconditioner.
_MOST_STATES, _MOST_DISCOUNT = 30_000, 0.995
#: Once it has taken this many seconds in all, compiling is the quicker way.
_PATIENCE = 3.0
_STEPS = 300
_seconds = 0.0


def is_quicker(states: int, discount: float) -> bool:
    from lpdsl_plugins.mdp.kernels import split

    return (
        states <= _MOST_STATES and discount <= _MOST_DISCOUNT and _seconds < _PATIENCE and not split.is_cached
    )


def correction(
    moves: Moves, discount: float, options: lpdsl.Options, given: Floats, accuracy: float
) -> tuple[Floats, bool]:
    """Solves (I − γP)·x = given, and says whether it converged."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import bicgstab

    global _seconds
    options.raise_if_stopped()
    started, size = time.thread_time(), abs(given).max()
    system = eye_array(len(given), format="csr") - discount * moves
    # SciPy takes a tiny right side for a breakdown. At a real one it divides by 0, and reports a failure.
    with np.errstate(all="ignore"):
        found, failure = bicgstab(system, given / size, rtol=max(accuracy, 1e-14), maxiter=_STEPS)
    _seconds += time.thread_time() - started
    return size * found, not failure
