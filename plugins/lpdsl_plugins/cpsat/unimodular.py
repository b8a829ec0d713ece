"""Finds where continuous variables may be taken to move in steps.

Fix the integers, and an LP is left. If its matrix is totally unimodular and all its other numbers are
multiples of one step, then so is every vertex. That covers start times, whose rows are differences, and
flows, whose columns are. A row or column with a single entry keeps a matrix totally unimodular, and so does
scaling a row.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lpdsl import Bools, Floats, Ints, Matrix, connected_components
from lpdsl_plugins.cpsat.arrays import any_by, max_by

_PEELINGS = 8


class Parts(NamedTuple):
    """The connected parts of a matrix. Each is numbered by its first column."""

    of_column: Ints
    #: The rows that have entries, with the part of each and the size of its entries.
    rows: Ints
    of_row: Ints
    sizes: Floats
    #: By part.
    is_unimodular: Bools


def parts_of(matrix: Matrix) -> Parts:
    rows, count = np.flatnonzero(matrix.counts), matrix.n_cols
    matrix = matrix.take(rows)
    labels, sizes = _labels(matrix), max_by(matrix.rows, np.abs(matrix.values), len(rows))
    uneven = np.abs(matrix.values) < (1 - 1e-15) * sizes[matrix.rows]
    failed = any_by(labels[matrix.columns], uneven, count)
    if (core := _core(matrix.only(~failed[labels]))).nnz:
        inner = _labels(core)[core.columns]
        no_times = any_by(inner, _not_differences(core)[core.columns], count)
        no_flows = any_by(inner, _not_differences(core.transposed())[core.rows], count)
        failed |= any_by(labels[core.columns], (no_times & no_flows)[inner], count)
    return Parts(labels, rows, labels[matrix.columns[matrix.indptr[:-1]]], sizes, ~failed)


def _labels(matrix: Matrix) -> Ints:
    return connected_components(matrix.columns[matrix.indptr[matrix.rows]], matrix.columns, matrix.n_cols)


def _core(matrix: Matrix) -> Matrix:
    """Without the rows and columns that have a single entry."""
    for _ in range(_PEELINGS):
        column_counts = np.bincount(matrix.columns, minlength=matrix.n_cols)
        kept = (matrix.counts[matrix.rows] > 1) & (column_counts[matrix.columns] > 1)
        if kept.all():
            break
        matrix = matrix.with_entries(np.flatnonzero(kept))
    return matrix


def _not_differences(matrix: Matrix) -> Bools:
    """Columns that keep the rows from all being differences, `x - y`, even if some columns change sign."""
    count, firsts = matrix.n_cols, matrix.indptr[:-1][matrix.counts == 2]
    left, right = matrix.columns[firsts], matrix.columns[firsts + 1]
    # Node `j + count` stands for column `j` with its sign changed.
    flip = count * ((matrix.values[firsts] > 0) == (matrix.values[firsts + 1] > 0))
    labels = connected_components(
        np.append(left, left + count), np.append(right + flip, right + count - flip), 2 * count
    )
    odd: Bools = labels[:count] == labels[count:]
    return odd | any_by(matrix.columns, matrix.counts[matrix.rows] > 2, count)
