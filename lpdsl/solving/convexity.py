"""Whether a quadratic objective is convex."""

from __future__ import annotations

import numpy as np

from lpdsl.core.problem import Problem


def is_convex(problem: Problem) -> bool:
    """Whether the objective is convex when minimised, or concave when maximised."""
    hessian = problem.objective.hessian
    if hessian is None:
        return True
    used = np.unique(hessian.columns)
    dense = hessian.to_scipy()[used][:, used].toarray()
    eigenvalues = np.linalg.eigvalsh(-dense if problem.objective.maximize else dense)
    return bool(eigenvalues[0] >= -1e-9 * np.abs(eigenvalues).max())
