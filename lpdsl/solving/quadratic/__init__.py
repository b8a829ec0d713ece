"""Problems with a convex quadratic objective."""

from __future__ import annotations

from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution


def solve_quadratic(problem: Problem, options: Options) -> Solution:
    from lpdsl.solving.convexity import require_convex
    from lpdsl.solving.quadratic.stages import solve_stages

    require_convex(problem)
    return solve_stages(problem, options)
