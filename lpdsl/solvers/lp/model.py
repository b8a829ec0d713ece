"""The data of a live LP, kept in the model's own units and numbers."""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, distinct, every, some
from lpdsl.core.errors import ModelError
from lpdsl.core.features import ALL_FEATURES, PLAIN
from lpdsl.core.grow import append_columns, columns_from, covering
from lpdsl.core.oracles import Columns, Rows
from lpdsl.core.problem import Problem
from lpdsl.core.sparse import Matrix
from lpdsl.numerics.finite import check_numbers

#: A live LP would ignore these, whereas a `Loop` over it honours separators and pricers.
_BEYOND_ROWS = ALL_FEATURES - PLAIN - {"separators", "pricers"}


class LiveModel:
    """Read its arrays, and change them only through `LiveSolver`."""

    def __init__(self, problem: Problem) -> None:
        if problem.features & _BEYOND_ROWS or problem.objective.hessian is not None:
            raise ModelError("a live solver takes a linear problem without blocks or logic")
        check_numbers(problem)
        #: The problem as it was given.
        self.problem = problem
        self.cost: Floats = problem.objective.cost.copy()
        self.offset, self.maximize = problem.objective.offset, problem.objective.maximize
        self.lower: Floats = problem.lower.copy()
        self.upper: Floats = problem.upper.copy()
        self.integer: Bools = problem.integer
        self.row_lower: Floats = problem.row_lower.copy()
        self.row_upper: Floats = problem.row_upper.copy()
        self._matrix = problem.matrix
        # Additions wait here until the matrix is read. At most one of the lists is in use.
        self._new_rows: list[Matrix] = []
        self._new_columns: list[Matrix] = []

    @property
    def row_count(self) -> int:
        return len(self.row_lower)

    @property
    def column_count(self) -> int:
        return len(self.lower)

    @property
    def sense(self) -> float:
        """1 when minimising, -1 when maximising."""
        return -1.0 if self.maximize else 1.0

    @property
    def matrix(self) -> Matrix:
        """Every row, those in the cut pool included."""
        self._merge()
        return self._matrix

    def _merge(self) -> None:
        if self._new_rows:
            self._matrix = Matrix.stack([self._matrix, *self._new_rows], self.column_count)
        if self._new_columns:
            self._matrix = append_columns(self._matrix, Matrix.stack(self._new_columns, self.row_count))
        self._new_rows, self._new_columns = [], []

    def rows(self, numbers: Ints | None = None) -> Rows:
        if numbers is None:
            return Rows(self.matrix, self.row_lower, self.row_upper)
        return Rows(self.matrix.take(numbers), self.row_lower[numbers], self.row_upper[numbers])

    def snapshot(self) -> Problem:
        """The plain problem as it stands, with every row and column that was added."""
        problem, cost = self.problem, self.cost.copy()
        objective = problem.objective._replace(cost=cost, offset=self.offset, maximize=self.maximize)
        return Problem(
            self.matrix,
            self.row_lower.copy(),
            self.row_upper.copy(),
            self.lower.copy(),
            self.upper.copy(),
            self.integer,
            objective,
            covering(problem.variables, "added_column", self.column_count),
            covering(problem.constraints, "added_row", self.row_count),
            name=problem.name,
        )

    def added_columns(self) -> Columns | None:
        """The columns that were added, with their coefficients in the problem's own rows."""
        first, height = self.problem.column_count, self.problem.row_count
        return None if first == self.column_count else columns_from(self.snapshot(), first, height)

    def _append_rows(self, rows: Rows) -> Rows:
        matrix = _checked(rows.matrix, self.column_count, "row", "column")
        rows = Rows(matrix, *(numbers_for(side, matrix.n_rows, "limit") for side in (rows.lower, rows.upper)))
        if self._new_columns:
            self._merge()
        self._new_rows.append(matrix)
        self.row_lower = np.concatenate([self.row_lower, rows.lower])
        self.row_upper = np.concatenate([self.row_upper, rows.upper])
        return rows

    def _append_columns(self, columns: Columns) -> Columns:
        matrix = _checked(columns.matrix, self.row_count, "column", "row")
        cost = numbers_for(columns.cost, matrix.n_rows, "cost", finite=True)
        lower, upper = (numbers_for(side, matrix.n_rows, "bound") for side in (columns.lower, columns.upper))
        integer = np.broadcast_to(np.asarray(columns.integer, bool), cost.shape)
        if self._new_rows:
            self._merge()
        self._new_columns.append(matrix)
        self.cost = np.concatenate([self.cost, cost])
        self.lower, self.upper = np.concatenate([self.lower, lower]), np.concatenate([self.upper, upper])
        self.integer = np.concatenate([self.integer, integer])
        return Columns(matrix, cost, lower, upper, integer)

    def _overwrite(self, rows: Ints, columns: Ints, values: Floats) -> None:
        matrix = self.matrix
        keys = rows.astype(np.int64) * matrix.n_cols + columns
        if len(distinct(keys)) < len(keys):
            raise ModelError("one coefficient was given two values")
        kept = ~np.isin(matrix.rows.astype(np.int64) * matrix.n_cols + matrix.columns, keys)
        self._matrix = Matrix.from_triplets(
            np.append(matrix.rows[kept], rows),
            np.append(matrix.columns[kept], columns),
            np.append(matrix.values[kept], values),
            matrix.shape,
        )


def numbers_for(given: object, count: int, noun: str, finite: bool = False) -> Floats:
    """`count` numbers, from as many or from a single one."""
    values = np.asarray(given, np.float64)
    if values.shape != (count,):
        if values.size != 1:
            raise ModelError(f"{count:,} {noun}s were expected, but {values.size:,} were given")
        values = np.full(count, values.item())
    if not every(np.isfinite(values)) if finite else some(np.isnan(values)):
        raise ModelError(f"a new {noun} is {'not a finite number' if finite else 'nan'}")
    return values


def _checked(given: object, width: int, noun: str, other: str) -> Matrix:
    matrix = Matrix.of(given)
    if matrix.nnz and not 0 <= matrix.columns.min() <= matrix.columns.max() < width:
        raise ModelError(f"a new {noun} has a coefficient in a {other} that does not exist")
    numbers_for(matrix.values, matrix.nnz, "coefficient", finite=True)
    return matrix.widened(width)
