"""An LP with far more rows than columns, slacks aside, is solved through its dual, whose basis is small.

A slack column becomes a row with one entry, and so a bound. What is left is wide, and is sifted: adding its
columns as they are needed is row generation in the LP itself.

If each row compares two variables, as in `start[b] >= start[a] + days[a]` or `abs(u[i] - u[j])`, the dual is
a network, whatever its shape.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import greatest, some
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.numerics.duality import dual_bound
from lpdsl.numerics.finite import check_numbers
from lpdsl.reformulate.dual import dualized
from lpdsl.reformulate.fixed import without_fixed
from lpdsl.reformulate.singletons import singletons_as_bounds
from lpdsl.solvers.methods import simplex
from lpdsl.solvers.network.method import solve_network
from lpdsl.solvers.network.recognise import network_of
from lpdsl.solvers.structure.sifting import WIDE, sifting, structural_columns, width_of

#: Rows to a column, from which the dual may pay, and from which it nearly always does.
TALL, VERY_TALL = 4.0, 20.0


def height_of(problem: Problem) -> float:
    """Rows to a column. Rows and columns with one entry do not count."""
    columns = np.count_nonzero(structural_columns(problem))
    return int(np.count_nonzero(problem.matrix.counts > 1)) / max(1, int(columns))


def has_only_pairs(problem: Problem) -> bool:
    """Whether no row has three variables, slacks aside. Only then can the dual be a network."""
    matrix = problem.matrix
    return greatest(matrix.row_sums(structural_columns(problem)[matrix.columns].astype(float))) <= 2


class Dual:
    """Integers are relaxed. A network's prices are whole if its costs are; others fail the verifier."""

    def __init__(self, problem: Problem) -> None:
        self.primal = problem
        self.reduction = without_fixed(problem).then(dualized).then(singletons_as_bounds)
        self.network = network_of(self.reduction.problem)

    def solve(self, options: Options) -> Solution:
        check_numbers(self.primal)
        dual, restore = self.reduction.problem, self.reduction.restore
        if self.network:
            found = restore(solve_network(self.network, options))
        else:
            found = restore((sifting if width_of(dual) >= WIDE else simplex)(dual, options))
        if some(self.primal.integer) and found.values is not None and found.duals is not None:
            # The verifier takes no duals for a MIP, so what they prove is passed on as the bound.
            found.bound = dual_bound(self.primal, found.values, found.duals)
        return found


def by_dual(problem: Problem, options: Options) -> Solution:
    return Dual(problem).solve(options)
