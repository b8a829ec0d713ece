"""Problems with a convex quadratic objective."""

from __future__ import annotations

from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution


def solve_quadratic(problem: Problem, options: Options) -> Solution:
    # These import SciPy, which those who want only `certificate` can do without.
    from lpdsl.solving.quadratic.rounded import solve_nearly_convex

    return solve_nearly_convex(problem, options)
