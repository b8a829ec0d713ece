"""Problems with a quadratic objective."""

from __future__ import annotations

from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution


def solve_quadratic(problem: Problem, options: Options) -> Solution:
    raise ModelError("the method `highs` cannot solve a quadratic objective", problem.objective.span)
