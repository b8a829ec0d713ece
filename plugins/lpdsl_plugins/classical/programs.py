"""What the methods and transforms all need to know of a linear program."""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Floats

_SCALING_PASSES = 8


def require_continuous(problem: lpdsl.Problem, name: str, takes: str = "continuous variables") -> None:
    """Refuses integers, at their place in the model."""
    for variable in sorted(problem.variables, key=lambda declaration: declaration.hidden):
        if problem.integer[variable.slice].any():
            first = variable.start + int(problem.integer[variable.slice].argmax())
            shown = variable.member(first) if variable.loose else variable.name
            cause = "the model's logic needs integers" if variable.hidden else f"`{shown}` is integer"
            raise lpdsl.ModelError(f"`{name}` takes only {takes}, and {cause}", variable.span, _hint(name))


def require_linear(problem: lpdsl.Problem, name: str) -> None:
    """Refuses a quadratic objective too."""
    require_continuous(problem, name, "linear programs")
    objective = problem.objective
    if objective.hessian is not None and objective.hessian.nnz:
        message = f"`{name}` takes only linear programs, and the objective `{objective.name}` is quadratic"
        raise lpdsl.ModelError(message, objective.span, _hint(name))


def _hint(name: str) -> str:
    return f"leave `{name}` out: the default method solves the model as it is"


def column_units(matrix: lpdsl.Matrix, options: lpdsl.Options | None = None) -> Floats:
    """A power of two for each variable. Counted in these units, a row's coefficients are alike in size."""
    used = matrix.values != 0
    rows, columns, logs = matrix.rows[used], matrix.columns[used], np.log2(np.abs(matrix.values[used]))
    in_row = np.maximum(np.bincount(rows, minlength=matrix.n_rows), 1)
    in_column = np.maximum(np.bincount(columns, minlength=matrix.n_cols), 1)
    shifts = np.zeros(matrix.n_cols)
    for _ in range(_SCALING_PASSES):
        if options is not None and options.should_stop():
            break
        row_means = np.bincount(rows, logs + shifts[columns], matrix.n_rows) / in_row
        shifts = np.bincount(columns, row_means[rows] - logs, matrix.n_cols) / in_column
    return np.exp2(np.round(shifts))


def unit_rows(rows: lpdsl.Rows, units: Floats) -> tuple[lpdsl.Rows, Floats]:
    """The rows over variables counted in `units`, each of length 1, and what each was divided by."""
    matrix = rows.matrix
    values = matrix.values * units[matrix.columns]
    lengths = np.sqrt(matrix.row_sums(values**2))
    lengths[lengths == 0] = 1
    scaled = matrix.with_values(values / lengths[matrix.rows])
    return lpdsl.Rows(scaled, rows.lower / lengths, rows.upper / lengths), lengths


def sizes_of(*limits: Floats) -> Floats:
    """The magnitudes of the bounds that are neither 0 nor infinite, or else just 1."""
    sizes = np.abs(np.concatenate(limits))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return sizes if len(sizes) else np.ones(1)
