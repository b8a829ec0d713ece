"""Problems with a convex quadratic objective."""

from __future__ import annotations

from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution


def solve_quadratic(problem: Problem, options: Options) -> Solution:
    from lpdsl.solving.convexity import require_convex
    from lpdsl.solving.quadratic.continuous import solve_continuous

    require_convex(problem)
    assert not problem.integer.any() and not problem.later_objectives
    return solve_continuous(problem, options)[0]
