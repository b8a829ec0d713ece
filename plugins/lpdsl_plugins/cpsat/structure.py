"""The scheduling and routing constraints that CP-SAT gets beside the rows, and the rows that they replace.

CP-SAT is several times faster without the binaries that order each pair of tasks, so their rows are left
out where a no-overlap constraint says the same. That can only relax the model. A solution gets its values
for those binaries afterwards, and if there are none, the search is run again with every row.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from lpdsl import Bools
from lpdsl_plugins.cpsat.arrays import any_by
from lpdsl_plugins.cpsat.circuits import Circuit, circuits
from lpdsl_plugins.cpsat.disjunctions import Disjunction, disjunctions
from lpdsl_plugins.cpsat.integer_model import IntegerModel
from lpdsl_plugins.cpsat.no_overlap import Interval, no_overlaps
from lpdsl_plugins.cpsat.precedences import precedences


class Structure(NamedTuple):
    no_overlaps: list[list[Interval]]
    circuits: list[Circuit]
    #: The rows that are left out, and the columns whose values must then be found afterwards.
    replaced: Bools
    loose: Bools


def structure_of(model: IntegerModel, in_forms: Bools) -> Structure:
    found = list(precedences(model))
    cliques, covered = no_overlaps(disjunctions(model, found), found)
    replaced = _replaced(model, covered, in_forms | (model.cost != 0))
    # Those binaries, and the truths beside them in clauses, such as that two tasks share a machine.
    matrix = model.with_conditions()
    is_clause = matrix.only(~model.is_binary).counts == 0
    is_tied = any_by(matrix.columns, ~(replaced | is_clause)[matrix.rows], matrix.n_cols)
    loose = model.is_binary & ~is_tied & ~in_forms & (model.cost == 0) & replaced.any()
    return Structure(cliques, list(circuits(model, found)), replaced, loose)


def _replaced(model: IntegerModel, covered: list[Disjunction], is_needed: Bools) -> Bools:
    """The precedences of each two tasks whose switches serve for nothing else."""
    replaced = np.zeros(model.rows.matrix.n_rows, bool)
    if not covered:
        return replaced
    by_pair = defaultdict(list)
    for pair in covered:
        by_pair[pair.tasks[0][0], pair.tasks[1][0]].append(pair)
    matrix = model.with_conditions()
    by_column, counts = matrix.transposed(), matrix.counts.tolist()
    rows_at, starts = by_column.columns.tolist(), by_column.indptr.tolist()
    is_one_sided = (np.isinf(model.rows.lower) | np.isinf(model.rows.upper)).tolist()
    needed, left_out = set(np.flatnonzero(is_needed).tolist()), []
    for pairs in by_pair.values():
        switches = frozenset().union(*(pair.switches for pair in pairs))
        explained, own = (
            {row for pair in pairs for row in pair.rows},
            [row for pair in pairs for row in pair.rows[:2]],
        )
        others = [
            row
            for column in switches
            for row in rows_at[starts[column] : starts[column + 1]]
            if row not in explained
        ]
        # A row of the switches alone, such as `before + after <= 1`, ties them to nothing.
        if needed.isdisjoint(switches) and all(others.count(row) == counts[row] for row in others):
            left_out += [row for row in own if is_one_sided[row]]
    replaced[left_out] = True
    return replaced
