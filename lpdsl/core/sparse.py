"""A row-wise sparse matrix that needs only NumPy, because importing SciPy costs more than a small solve."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, every, largest, least, offsets, runs, stable_order

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: SciPy multiplies a matrix with this many entries, once its products have had enough to repay the import.
_SCIPY_ENTRIES, _SCIPY_WORK = 500_000, 20_000_000
#: From this many, it pays to leave out rows of weight 0.
_MANY_ENTRIES = 10_000
#: Rows with more entries than this, on average, are summed faster one by one.
_LONG_ROWS = 8
#: A sum this small beside its terms, such as 0.1 + 0.2 - 0.3, is rounding and not a coefficient.
_CANCELLED = 1e-15


class Matrix:
    """Compressed sparse rows. A row names no column twice; its columns need not ascend."""

    def __init__(self, indptr: Ints, columns: Ints, values: Floats, n_cols: int) -> None:
        self.indptr: Ints = np.asarray(indptr, np.int32)
        self.columns: Ints = np.asarray(columns, np.int32)
        self.values: Floats = np.asarray(values, np.float64)
        self.n_rows = len(indptr) - 1
        self.n_cols = n_cols
        self._work = 0

    @classmethod
    def empty(cls, n_rows: int, n_cols: int) -> Matrix:
        return cls(np.zeros(n_rows + 1, np.int32), np.zeros(0, np.int32), np.zeros(0), n_cols)

    @classmethod
    def from_triplets(cls, rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Matrix:
        """Entries in any order. Repeats are summed and zeros dropped."""
        n_rows, n_cols = shape
        keys = np.asarray(rows, np.int64) * n_cols + np.asarray(columns, np.int64)
        order = stable_order(keys)
        keys, sums = keys[order], np.asarray(values, np.float64)[order]
        fresh = keys[1:] != keys[:-1]
        if not fresh.all():
            firsts = np.flatnonzero(np.append(True, fresh))
            sizes = np.add.reduceat(np.abs(sums), firsts)
            keys, sums = keys[firsts], np.add.reduceat(sums, firsts)
            sums[np.abs(sums) < _CANCELLED * sizes] = 0
        if not sums.all():
            keys, sums = keys[sums != 0], sums[sums != 0]
        rows, columns = np.divmod(keys, max(n_cols, 1))
        return cls(offsets(np.bincount(rows, minlength=n_rows)), columns, sums, n_cols)

    @classmethod
    def of(cls, matrix: Any) -> Matrix:
        """From a `Matrix`, a SciPy sparse matrix, or anything that NumPy reads as two-dimensional."""
        if isinstance(matrix, Matrix):
            return matrix
        if hasattr(matrix, "tocsr"):
            rows = matrix.tocsr(copy=True)
            rows.sum_duplicates()
            rows.eliminate_zeros()
            made = cls(rows.indptr, rows.indices, rows.data, rows.shape[1])
            made._work = _SCIPY_WORK  # SciPy has been imported already.
            return made
        dense = np.atleast_2d(np.asarray(matrix))
        dense = dense if dense.dtype.kind in "biuf" else dense.astype(np.float64)
        places = np.flatnonzero(dense != 0)
        return cls.from_places(places, dense.take(places), *dense.shape)

    @classmethod
    def from_places(cls, places: Ints, values: Floats, n_rows: int, n_cols: int) -> Matrix:
        """From entries at ascending places in the flattened matrix."""
        return cls(
            places.searchsorted(np.arange(n_rows + 1) * n_cols), places % max(n_cols, 1), values, n_cols
        )

    @classmethod
    def stack(cls, matrices: Sequence[Matrix], n_cols: int) -> Matrix:
        """The rows of each matrix in turn."""
        if len(matrices) <= 1:
            return matrices[0].widened(n_cols) if matrices else cls.empty(0, n_cols)
        shifts = offsets(np.array([len(matrix.values) for matrix in matrices]))[:-1].astype(np.int32)
        indptr = np.concatenate([np.zeros(1, np.int32), *(matrix.indptr[1:] for matrix in matrices)])
        indptr[1:] += shifts.repeat([matrix.n_rows for matrix in matrices])
        return cls(
            indptr,
            np.concatenate([matrix.columns for matrix in matrices]),
            np.concatenate([matrix.values for matrix in matrices]),
            n_cols,
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_cols

    @property
    def nnz(self) -> int:
        return len(self.values)

    @cached_property
    def counts(self) -> Ints:
        """How many entries each row has."""
        return self.indptr[1:] - self.indptr[:-1]

    @cached_property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(self.n_rows, dtype=np.int32), self.counts)

    def rows_at(self, entries: Ints) -> Ints:
        """The rows of a few entries, without listing those of all."""
        return self.indptr.searchsorted(entries.astype(np.int32), "right") - 1

    def equals(self, other: Matrix) -> bool:
        """Whether both have the same entries in the same order."""
        pairs = (self.indptr, other.indptr), (self.values, other.values), (self.columns, other.columns)
        return self is other or (self.n_cols == other.n_cols and all(np.array_equal(*pair) for pair in pairs))

    def row(self, row: int) -> tuple[Ints, Floats]:
        entries = slice(self.indptr[row], self.indptr[row + 1])
        return self.columns[entries], self.values[entries]

    def take(self, rows: Ints) -> Matrix:
        firsts = self.indptr[rows]
        counts = self.indptr[rows + 1] - firsts
        entries = runs(firsts, counts)
        return Matrix(offsets(counts), self.columns[entries], self.values[entries], self.n_cols)

    def take_columns(self, columns: Ints) -> Matrix:
        """The matrix of these distinct columns, in this order."""
        places = np.full(self.n_cols, -1, np.int32)
        places[columns] = np.arange(len(columns))
        return self.only(places >= 0).renumbered(places, len(columns))

    def only(self, wanted: Bools) -> Matrix:
        """With entries only in the wanted columns, which keep their numbers."""
        entries = self._in_full_rows(wanted)
        return self.with_entries(wanted.take(self.columns).nonzero()[0] if entries is None else entries)

    def with_entries(self, entries: Ints) -> Matrix:
        """With only the entries at these ascending places."""
        indptr = entries.searchsorted(self.indptr)
        return Matrix(indptr, self.columns[entries], self.values[entries], self.n_cols)

    def _in_full_rows(self, wanted: Bools) -> Ints | None:
        """The entries of a few wanted columns, found without a search if the matrix is dense and sorted."""
        if self.nnz != self.n_rows * self.n_cols or np.count_nonzero(wanted) > self.n_cols / 32:
            return None
        columns = wanted.nonzero()[0]
        entries = self.indptr[:-1, None] + columns
        return entries.ravel() if (self.columns[entries] == columns).all() else None

    def between(self, start: int, stop: int) -> Matrix:
        """The rows `start:stop`, without copying their entries."""
        indptr = self.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        return Matrix(indptr - indptr[0], self.columns[entries], self.values[entries], self.n_cols)

    def widened(self, n_cols: int) -> Matrix:
        return Matrix(self.indptr, self.columns, self.values, n_cols)

    def with_values(self, values: Floats) -> Matrix:
        return Matrix(self.indptr, self.columns, values, self.n_cols)

    def __abs__(self) -> Matrix:
        return self.with_values(np.abs(self.values))

    def renumbered(self, columns: Ints, n_cols: int) -> Matrix:
        """With column `j` moved to `columns[j]`."""
        return Matrix(self.indptr, columns[self.columns], self.values, n_cols)

    def transposed(self) -> Matrix:
        order = stable_order(self.columns)
        indptr = offsets(np.bincount(self.columns, minlength=self.n_cols))
        return Matrix(indptr, self.rows[order], self.values[order], self.n_rows)

    def row_sums(self, entries: Floats) -> Floats:
        """Adds up one number for each entry, row by row."""
        if self.nnz > _LONG_ROWS * self.n_rows and self.is_filled:
            return np.add.reduceat(entries, self.indptr[:-1], dtype=np.float64)
        return np.bincount(self.rows, entries, self.n_rows).astype(np.float64, copy=False)

    @cached_property
    def is_filled(self) -> bool:
        """Whether every row has an entry."""
        return bool(np.count_nonzero(self.counts) == self.n_rows)

    @cached_property
    def greatest_size(self) -> float:
        """The greatest absolute value of an entry: 0 if there is none, and NaN if any is."""
        return largest(self.values)

    @cached_property
    def least_size(self) -> float:
        """The least absolute value of an entry, or infinity if there is none."""
        return least(np.abs(self.values), math.inf)

    @cached_property
    def is_finite(self) -> bool:
        return every(np.isfinite(self.values))

    def __matmul__(self, point: Floats) -> Floats:
        if self.nnz >= _SCIPY_ENTRIES:
            # A vertex of a dense LP uses few of its columns.
            if point.ndim == 1 and self._in_full_rows(used := point[: self.n_cols] != 0) is not None:
                return self.only(used) @ point
            self._work += self.nnz
            if self._work > _SCIPY_WORK or point.ndim > 1:
                return np.asarray(self.to_scipy(copy=False) @ point[: self.n_cols])
        return self.row_sums(self.values * point.take(self.columns))

    def rmatvec(self, weights: Floats) -> Floats:
        """The sum of the rows, each times its weight: the transpose times `weights`."""
        weights = np.asarray(weights)
        if self.nnz > _MANY_ENTRIES and len(rows := weights.nonzero()[0]) < self.n_rows / 3:
            return self.take(rows).rmatvec(weights[rows])
        entries = self.values * weights.repeat(self.counts)
        return np.bincount(self.columns, entries, self.n_cols).astype(np.float64, copy=False)

    def to_scipy(self, copy: bool = True) -> csr_array[np.float64, tuple[int, int]]:
        """A copy by default, because even `abs` of a SciPy matrix sorts its arrays in place."""
        from scipy.sparse import csr_array

        return csr_array((self.values, self.columns, self.indptr), shape=self.shape, copy=copy)

    def to_dense(self) -> Floats:
        dense = np.zeros(self.shape)
        dense[self.rows, self.columns] = self.values
        return dense

    def __repr__(self) -> str:
        return f"Matrix({self.n_rows} × {self.n_cols}, {self.nnz} entries)"


def row_maxima(matrix: Matrix, entries: Floats, empty: float = 0.0) -> Floats:
    """The largest of one number for each entry, row by row."""
    result = np.full(matrix.n_rows, empty)
    filled = matrix.counts.nonzero()[0]
    result[filled] = np.maximum.reduceat(entries, matrix.indptr[filled])
    return result
