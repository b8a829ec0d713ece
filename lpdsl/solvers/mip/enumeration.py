"""The last resort for a tiny problem with integers: enumeration in rational arithmetic."""

from __future__ import annotations

import numpy as np

from lpdsl.core.problem import Problem
from lpdsl.core.solution import VERDICTS, Options, Solution
from lpdsl.numerics.best_point import worsening
from lpdsl.numerics.propagation import with_integer_bounds
from lpdsl.numerics.scaling import without_negligible
from lpdsl.numerics.verify import verify
from lpdsl.solvers import exact

_MOST_RELAXATIONS = 500


def settled(problem: Problem, claim: Solution, options: Options) -> Solution:
    """A search's claim or, if that is unproved though no limit was met, the exact verdict."""
    if options.should_stop() or options.solver_options or not (exact.is_tiny(problem) and problem.is_plain):
        return claim
    if verify(problem, claim, options).status in VERDICTS:
        return claim
    found = verify(problem, _enumerated(with_integer_bounds(without_negligible(problem)), options), options)
    # A point that meets the rows within tolerance counts as a solution.
    is_infeasible = found.status == "infeasible" and claim.values is None
    return found if found.status == "optimal" or is_infeasible else claim


def _enumerated(problem: Problem, options: Options) -> Solution:
    """Splits on each fraction in turn. It gives up on an unbounded relaxation."""
    best, pending = Solution("infeasible"), [problem]
    for _ in range(_MOST_RELAXATIONS):
        if not pending:
            return best
        found = exact.solve_exactly(node := pending.pop(), options)
        if found.status in ("unknown", "unbounded"):
            break
        point = found.values
        if point is None or (best.values is not None and worsening(node.objective, best.values, point) >= 0):
            continue
        if not (fractions := np.abs(point - np.rint(point)) * node.integer).any():
            best = found
            continue
        is_split = np.arange(len(point)) == fractions.argmax()
        pending.append(node.replace(upper=np.where(is_split, np.floor(point), node.upper)))
        pending.append(node.replace(lower=np.where(is_split, np.ceil(point), node.lower)))
    return Solution("unknown")
