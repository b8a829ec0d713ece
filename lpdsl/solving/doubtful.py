"""MIPs on which HiGHS's search, which gives no proof, is often wrong or gives up."""

from __future__ import annotations

import numpy as np

from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.core.sparse import Matrix
from lpdsl.solving import scale
from lpdsl.solving.branch import Tree
from lpdsl.solving.infeasibility import bounds_cross, second_look
from lpdsl.solving.live import LiveSolver
from lpdsl.solving.loop import Loop
from lpdsl.solving.reductions import some
from lpdsl.solving.tolerances import row_maxima

#: The tree gets this many nodes to find a solution, and then a hundred times as many to prove the best.
_NODES = 200


def is_doubtful(problem: Problem) -> bool:
    unusual = not scale.is_ordinary(problem) or _has_nearly_parallel_rows(problem.matrix)
    return unusual and not bounds_cross(problem)


def by_tree(problem: Problem, options: Options) -> Solution | None:
    """The answer of a search that proves its nodes infeasible, if it soon finds any solution."""
    live = LiveSolver(problem, second_look(options))
    tree = Tree(Loop(live))
    found = tree.run(node_limit=_NODES)
    if found.status != "feasible":
        return found if found.status == "optimal" else None
    live.options = options
    return tree.run(node_limit=100 * _NODES)


def _has_nearly_parallel_rows(matrix: Matrix) -> bool:
    """Whether two rows in the same columns differ in direction by more than rounding, but only just."""
    matrix = matrix.take(
        np.flatnonzero((matrix.counts > 1) & (row_maxima(matrix, np.abs(matrix.values)) > 0))
    )
    probes = np.random.default_rng(0).uniform(1, 2, (3, matrix.width))
    pattern = matrix.row_sums(probes[0, matrix.columns]).astype(np.float32)
    directions = np.abs([matrix @ probe for probe in probes]) / matrix.row_sums(np.abs(matrix.values))
    order = np.lexsort([directions[0], pattern])
    apart = np.abs(np.diff(directions[:, order])).max(axis=0)
    return some((np.diff(pattern[order]) == 0) & (apart > 1e-14) & (apart < 1e-4))
