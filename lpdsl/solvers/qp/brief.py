"""Runs linear algebra, which cannot be interrupted, as a job that can be killed, unless it is small."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from lpdsl.core.jobs import stoppable
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options
from lpdsl.core.sparse import Matrix

T = TypeVar("T")

#: With fewer entries, and fewer rows and columns, a factorisation ends too soon to need watching.
_ENTRIES, _SIZE = 20_000, 3_000
#: So it does if all but a dense part below this order can be eliminated, with few entries and little work.
_DENSE_ORDER, _MOST_ENTRIES, _MOST_WORK = 1_600, 2_500_000, 1e8


def stoppable_if_large(
    problem: Problem, work: Callable[[Options], T], options: Options, largest_order: int = _DENSE_ORDER
) -> T:
    """Work that is slower than a factorisation passes a lower `largest_order`."""
    matrix = problem.matrix
    hessian = problem.objective.hessian or Matrix.empty(matrix.n_cols, matrix.n_cols)
    entries = matrix.nnz + hessian.nnz
    if entries < _ENTRIES and sum(matrix.shape) < _SIZE:
        return work(options)
    order = _dense_order(hessian, matrix) if entries < _MOST_ENTRIES else largest_order
    is_brief = order < largest_order and order * matrix.nnz < _MOST_WORK
    return work(options) if is_brief else stoppable(work, options)


def _dense_order(hessian: Matrix, matrix: Matrix) -> int:
    """The columns that tie rows or other columns together or, if each square is separate, the rows."""
    is_coupled = hessian.counts > 1
    shared = int(np.count_nonzero(is_coupled | (np.bincount(matrix.columns, minlength=matrix.n_cols) > 1)))
    return shared if is_coupled.any() else min(shared, matrix.n_rows)
