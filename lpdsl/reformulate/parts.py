"""Splits a plain problem into parts that share no row, and joins their solutions.

The parts are the connected components of the graph in which a row joins its columns. Each solve has a fixed
cost, so small components are gathered into one part.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Floats, Ints, connected_components, some
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Solution
from lpdsl.core.sparse import Matrix

#: A part has at least this many entries in an LP, or integers in a MIP.
_FEWEST_ENTRIES, _FEWEST_INTEGERS = 5_000, 25
_MOST_PARTS = 64
#: Splitting gains too little if one part has more than this share of the whole.
_LARGEST_SHARE = 0.8


def components(matrix: Matrix) -> Ints:
    """For each column, the lowest column of its component."""
    firsts = np.repeat(matrix.columns.take(matrix.indptr[:-1], mode="clip"), matrix.counts)
    return connected_components(firsts, matrix.columns, matrix.n_cols)


class Parts(NamedTuple):
    whole: Problem
    #: The whole's columns and rows in each part, largest part first.
    columns: list[Ints]
    rows: list[Ints]
    #: Each column's number in its part.
    places: Ints

    def problem(self, number: int) -> Problem:
        whole, columns, rows = self.whole, self.columns[number], self.rows[number]
        part = Problem.from_arrays(
            whole.objective.cost[columns],
            whole.matrix.take(rows).renumbered(self.places, len(columns)),
            whole.row_lower[rows],
            whole.row_upper[rows],
            whole.lower[columns],
            whole.upper[columns],
            integer=whole.integer[columns],
            maximize=whole.objective.maximize,
        )
        return part.replace(start=None if whole.start is None else whole.start[columns])

    def joined(self, solutions: Sequence[Solution]) -> Solution:
        """From one solution for each part."""
        statuses = {solution.status for solution in solutions}
        notes = tuple(dict.fromkeys(note for solution in solutions for note in solution.notes))
        joined = Solution("unknown", iterations=sum(solution.iterations for solution in solutions))
        if "infeasible" in statuses:
            return next(solution for solution in solutions if solution.status == "infeasible")
        if "unbounded" in statuses and "unknown" not in statuses:
            joined.status = "unbounded"
            return joined
        bounds = [solution.bound for solution in solutions if solution.bound is not None]
        joined.bound = self.whole.objective.offset + sum(bounds) if len(bounds) == len(solutions) else None
        joined.values = _scattered([solution.values for solution in solutions], self.columns)
        joined.duals = _scattered([solution.duals for solution in solutions], self.rows)
        joined.refined, joined.notes = all(solution.refined for solution in solutions), notes
        if joined.values is not None:
            joined.status = "optimal" if statuses == {"optimal"} else "feasible"
        return joined


def parts_of(problem: Problem, always: bool = False) -> Parts | None:
    """`None` unless splitting is likely to pay. With `always`, unless there is nothing to split."""
    matrix = problem.matrix
    if not matrix.nnz or not (roots := components(matrix)).any():
        return None
    is_mip = some(problem.integer)
    entries = np.bincount(matrix.columns, minlength=len(roots))
    # An integer in no row needs no search.
    weights = 1.0 * (problem.integer & (always | (entries > 0))) if is_mip else 1.0 + entries
    sizes = np.bincount(roots, weights, len(roots))
    least = 1 if always else _FEWEST_INTEGERS if is_mip else _FEWEST_ENTRIES
    order = np.argsort(-sizes)
    before = np.minimum(np.cumsum(sizes[order]) - sizes[order], sizes.sum() - 1)
    labels = np.empty(len(roots), np.int64)
    labels[order] = np.unique(before // max(least, sizes.sum() / _MOST_PARTS), return_inverse=True)[1]
    labels = labels[roots]
    totals = np.bincount(labels, weights)
    if len(totals) < 2 or (totals.max() > _LARGEST_SHARE * totals.sum() and not always):
        return None
    # A row without entries may go anywhere.
    row_labels = labels[matrix.columns.take(matrix.indptr[:-1], mode="clip")]
    columns, places = _groups(labels, len(totals)), np.empty(len(labels), np.int64)
    for group in columns:
        places[group] = np.arange(len(group))
    return Parts(problem, columns, _groups(row_labels, len(totals)), places)


def _groups(labels: Ints, count: int) -> list[Ints]:
    ends = np.cumsum(np.bincount(labels, minlength=count))
    return np.split(np.argsort(labels.astype(np.int16), kind="stable"), ends[:-1])


def _scattered(pieces: Sequence[Floats | None], places: Sequence[Ints]) -> Floats | None:
    whole = np.zeros(sum(map(len, places)))
    for piece, where in zip(pieces, places, strict=True):
        if piece is None:
            return None
        whole[where] = piece
    return whole
