"""Comments at the top of an exported file, by which lpdsl undoes what it did for the sake of other solvers.

Each restores an equivalent problem, so a file that was edited since, or has lost them, still reads correctly.
"""

from __future__ import annotations

import re

import numpy as np

from lpdsl.core.edit import without_rows
from lpdsl.core.problem import Problem

NEGATED = "the model maximises, so this file minimises its objective times -1"
BOUNDS_AS_ROWS = "every number is finite, and the rows named ~lb and ~ub are bounds of variables"

#: What the name of a negated objective starts with, and what those of bounds written as rows end with.
MINUS, LOWER_BOUND, UPPER_BOUND = "minus_", "~lb", "~ub"
_HEADER_BYTES = 1000


def comments(annotations: tuple[str, ...], mark: str) -> bytes:
    """`mark` starts a comment in the file's format."""
    return "".join(f"{mark} lpdsl: {annotation}\n" for annotation in annotations).encode()


def annotations_in(data: bytes) -> set[str]:
    found = re.findall(rb"\n[*\\] lpdsl: (.*)", data[:_HEADER_BYTES])
    return {text.decode(errors="replace").strip() for text in found}


def restored(problem: Problem, annotations: set[str]) -> Problem:
    """The problem that was exported, from the one that the file states."""
    objective = problem.objective
    if NEGATED in annotations and not objective.maximize and objective.name.startswith(MINUS):
        hessian = objective.hessian and objective.hessian.with_values(-objective.hessian.values)
        objective = objective._replace(
            cost=0.0 - objective.cost,
            offset=0.0 - objective.offset,
            maximize=True,
            hessian=hessian,
            name=objective.name.removeprefix(MINUS),
        )
        problem = problem.replace(objective=objective)
    return _with_rows_as_bounds(problem) if BOUNDS_AS_ROWS in annotations and problem.row_count else problem


def _with_rows_as_bounds(problem: Problem) -> Problem:
    matrix, names = problem.matrix, (name for family in problem.constraints for name in family.keys)
    named = np.array([name.endswith((LOWER_BOUND, UPPER_BOUND)) for name in names])
    rows = np.flatnonzero(named & (matrix.counts == 1))
    rows = rows[matrix.values[matrix.indptr[rows]] > 0]
    columns, coefficients = matrix.columns[matrix.indptr[rows]], matrix.values[matrix.indptr[rows]]
    lower, upper = problem.row_lower[rows] / coefficients, problem.row_upper[rows] / coefficients
    return without_rows(problem.tightened(columns, lower, upper), rows)
