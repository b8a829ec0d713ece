"""Splits each row and objective that has logic into a plain part and a part for a stand-in.

`loaded_logic` says what a stand-in is for.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Bools, Ints, padded
from lpdsl.core.grow import padded_square
from lpdsl.core.linear import Linear
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix


class LogicParts(NamedTuple):
    #: The lowered problem, except that the model's own rows and objectives have only their plain parts.
    plain: Problem
    #: The columns that stand for a form, such as `max(a, b)`.
    defined: Bools
    #: The rows that have logic; their other parts as lowered, and as written in the `defined` columns.
    rows: Ints
    lowered_rows: Linear
    written_rows: Matrix
    #: Likewise for each objective that has logic, by its place in lexicographic order.
    objectives: dict[int, tuple[Objective, Objective]]


def split_logic(written: Problem, lowered: Problem) -> LogicParts:
    """`lowered` has the rows and columns of `written` first, under the same numbers."""
    height, width = written.row_count, lowered.column_count
    defined = np.pad(written.defined_columns(), (0, width - written.column_count))
    matrix = written.matrix.widened(width)
    plain, logic = matrix.only(~defined), matrix.only(defined)
    rows = np.flatnonzero(logic.counts)
    difference = Matrix.of(lowered.matrix.take(rows).to_scipy() - plain.take(rows).to_scipy())

    # Lowering moves a constant into the row's bounds, and frees a row that it leaves true and empty.
    lower, upper = written.row_lower[rows], written.row_upper[rows]
    with np.errstate(invalid="ignore"):
        shifts = [upper - lowered.row_upper[rows], lower - lowered.row_lower[rows], lower]
    constants = np.select(np.isfinite(shifts).tolist(), shifts, 0.0) if len(rows) else np.zeros(0)

    plain_objectives, objectives = [], {}
    pairs = zip(written.objectives, lowered.objectives, strict=True)
    for place, (objective, as_lowered) in enumerate(pairs):
        cost = padded(objective.cost, width)
        hessian = objective.hessian and padded_square(objective.hessian, width)
        plain_objectives.append(objective._replace(cost=np.where(defined, 0, cost), hessian=hessian))
        if cost[defined].any():
            objectives[place] = _difference(as_lowered, plain_objectives[-1]), Objective(cost * defined)

    # Lowering may make a variable continuous where binaries already keep it an integer.
    integer = lowered.integer.copy()
    integer[: written.column_count] |= written.integer
    problem = lowered.replace(
        matrix=Matrix.stack([plain, lowered.matrix.between(height, lowered.row_count)], width),
        row_lower=np.append(written.row_lower, lowered.row_lower[height:]),
        row_upper=np.append(written.row_upper, lowered.row_upper[height:]),
        integer=integer,
        objective=plain_objectives[0],
        later_objectives=tuple(plain_objectives[1:]),
    )
    return LogicParts(
        problem, defined, rows, Linear.of_matrix(difference, constants), logic.take(rows), objectives
    )


def _difference(full: Objective, part: Objective) -> Objective:
    hessian = full.hessian
    if part.hessian is not None:
        negated = -part.hessian.to_scipy()
        hessian = Matrix.of(negated if hessian is None else hessian.to_scipy() + negated)
    return Objective(full.cost - part.cost, full.offset - part.offset, hessian=hessian)
