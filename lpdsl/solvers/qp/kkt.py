"""The linear system of every step of a QP solve, for positive weights `w` and `e`:

    (H + diag(w)) x + Aᵀ v = p,      A x - diag(e) v = q.

A huge `w[j]` holds a variable still, and a huge `e[i]` leaves a row out, so one pattern serves throughout.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from lpdsl.core.arrays import Floats, Ints, largest
from lpdsl.core.solution import Options
from lpdsl.numerics.tolerances import SHARP

#: A NumPy array or a SciPy sparse one.
Operator: TypeAlias = Any

#: With more variables than this, a dense factor would take too much memory.
_LARGEST_DENSE = 8000
#: Damping shrinks with a small diagonal, down to this share.
_LEAST_DAMPING = 1e-6
#: A row with a smaller `e` is tight, and eliminating it would swamp the Hessian.
_TIGHT = 1e-4
#: A Cholesky pivot must keep this share of its diagonal, which counts as at least the second number.
_LEAST_PIVOT, _LEAST_DIAGONAL = 1e-6, 1e-3


def operator(matrix: Operator) -> Operator:
    """The form in which products with a sparse matrix are fastest."""
    cells = matrix.shape[0] * matrix.shape[1]
    return matrix.toarray() if cells <= max(20_000, 4 * matrix.nnz) else matrix


def among(matrix: Operator, kept: Ints) -> Operator:
    """These rows and columns of a square matrix, in ascending order."""
    return matrix if len(kept) == matrix.shape[0] else matrix[kept][:, kept]


class System:
    def __init__(self, hessian: Operator, matrix: Operator, options: Options) -> None:
        self.options = options
        self.hessian, self.matrix = operator(hessian), operator(matrix)
        self.transposed = self.matrix.T
        self.diagonal: Floats = hessian.diagonal()
        height, width = matrix.shape
        # A variable with a square of its own and one row, such as a residual, only adds to that row's weight.
        separate = np.diff(hessian.indptr) == (self.diagonal != 0)
        lone = separate & (np.bincount(matrix.indices, minlength=width) <= 1)
        core = width - int(lone.sum())
        full = hessian.nnz > 0.02 * core**2 or (4 * height > core and matrix.nnz > 0.05 * height * core)
        dense = core <= 150 or (core <= _LARGEST_DENSE and full)
        self._densely = partial(_Dense, hessian, matrix, lone)
        self._factors: _Dense | _Sparse | _ByRows
        if core > max(150, 4 * height) and height**2 <= 4 * matrix.nnz and separate.all():
            self._factors = _ByRows(self.diagonal, self.matrix)
        else:
            self._factors = self._densely() if dense else _Sparse(hessian, matrix)
        #: From this much work, a sparse factor is slower than LAPACK's dense one.
        self._worth = (core + min(core, height)) ** 3 / 60 if core <= _LARGEST_DENSE else np.inf
        self._weights = np.zeros(width), np.zeros(height)

    def times_hessian(self, x: Floats) -> Floats:
        """By SciPy's BLAS, which factorises too. The threads of NumPy's would spin against its own."""
        is_dense = isinstance(self.hessian, np.ndarray) and len(x)
        return np.asarray(blas.dsymv(1.0, self.hessian.T, x) if is_dense else self.hessian @ x)

    def factor(self, columns: Floats, rows: Floats, damping: float) -> None:
        """`damping` keeps the factors stable; `solve` refines its effect away."""
        self.options.raise_if_stopped()
        if isinstance(self._factors, _Sparse) and self._factors.work > max(self._worth, 1e7):
            self._factors = self._densely()
        self._weights = columns, rows
        shares = np.where(self.diagonal > 0, np.clip(self.diagonal, _LEAST_DAMPING, 1), 1)
        self._factors.factor(columns + damping * shares, rows + damping)

    def solve(self, p: Floats, q: Floats, refinements: int = 0) -> tuple[Floats, Floats]:
        x, v = self._factors.solve(p, q)
        w, e = self._weights
        best, least = (x, v), np.inf
        for left in range(refinements, -1 if refinements else 0, -1):
            top, bottom = p - self.times_hessian(x) - w * x - self.transposed @ v, q - self.matrix @ x + e * v
            error = max(largest(top / (1 + w)), largest(bottom / (1 + e)))
            if not error < least:
                break
            best, least, slow = (x, v), error, error > least / 3
            if slow or not left or error < SHARP * max(largest(x), largest(v)):
                break
            dx, dv = self._factors.solve(top, bottom)
            x, v = x + dx, v + dv
        return best


class _Sparse:
    def __init__(self, hessian: Operator, matrix: Operator) -> None:
        height, self._width = matrix.shape
        self._diagonal = hessian.diagonal()
        corner = sparse.triu(hessian, 1) + sparse.eye_array(self._width)
        self._upper = sparse.block_array([[corner, matrix.T], [None, sparse.eye_array(height)]], format="csc")
        self._upper.sort_indices()
        self._solver: Any = None
        self.work = 0.0

    def factor(self, columns: Floats, rows: Floats) -> None:
        import qdldl

        self._upper.data[self._upper.indptr[1:] - 1] = np.concatenate([self._diagonal + columns, -rows])
        if self._solver is None:
            self._solver = qdldl.Solver(self._upper, upper=True)
            self.work = float(np.square(np.diff(self._solver.factors()[0].indptr), dtype=float).sum())
        else:
            self._solver.update(self._upper, upper=True)

    def solve(self, p: Floats, q: Floats) -> tuple[Floats, Floats]:
        both = self._solver.solve(np.concatenate([p, q]))
        return both[: self._width], both[self._width :]


class _ByRows:
    """Where each variable has only its own square and the rows are few, a dense system in the rows alone."""

    def __init__(self, diagonal: Floats, matrix: Operator) -> None:
        self._diagonal, self._matrix = diagonal, matrix
        self._transposed = matrix.T if isinstance(matrix, np.ndarray) else matrix.T.tocsr()

    def factor(self, columns: Floats, rows: Floats) -> None:
        self._inverse, matrix = 1 / (self._diagonal + columns), self._matrix
        if isinstance(matrix, np.ndarray):
            weighted = matrix * np.sqrt(self._inverse)
            product = weighted @ weighted.T
        else:
            arrays = matrix.data * self._inverse[matrix.indices], matrix.indices, matrix.indptr
            product = _as_dense(sparse.csr_array(arrays, matrix.shape) @ self._transposed)
        product[np.diag_indices(len(rows))] += rows
        self._solve = _bordered(product, product[:0], rows[:0])

    def solve(self, p: Floats, q: Floats) -> tuple[Floats, Floats]:
        v = self._solve(self._matrix @ (self._inverse * p) - q)
        return self._inverse * (p - self._transposed @ v), v


class _Dense:
    """Eliminates the lone variables and the rows with large weights, and gives what is left to LAPACK."""

    def __init__(self, hessian: Operator, matrix: Operator, lone: Operator) -> None:
        self._lone, self._core = np.flatnonzero(lone), np.flatnonzero(~lone)
        self._hessian = among(hessian, self._core).toarray()
        self._diagonal = hessian.diagonal()[lone]
        self._matrix, self._side = operator(matrix[:, self._core]), operator(matrix[:, self._lone])
        self._matrix_t, self._side_t, self._squares = self._matrix.T, self._side.T, self._side**2

    def factor(self, columns: Floats, rows: Floats) -> None:
        count = len(self._core)
        self._inverse = 1 / (self._diagonal + columns[self._lone])
        rows = rows + self._squares @ self._inverse
        self._kept = kept = np.flatnonzero(rows < _TIGHT)
        if len(kept) > count + 200:
            self._kept = kept = np.argsort(rows)[: count + 200]
        self._row_weights = 1 / rows
        self._row_weights[kept] = 0
        weighted = self._matrix * np.sqrt(self._row_weights)[:, None]
        corner = self._hessian.copy()
        if self._row_weights.any():
            corner += _as_dense(weighted.T @ weighted)
        corner[np.diag_indices(count)] += columns[self._core]
        self._solve = _bordered(corner, _as_dense(self._matrix[kept]), rows[kept])

    def solve(self, p: Floats, q: Floats) -> tuple[Floats, Floats]:
        count, lone = len(self._core), p[self._lone]
        q = q - self._side @ (lone * self._inverse)
        both = np.concatenate([p[self._core] + self._matrix_t @ (self._row_weights * q), q[self._kept]])
        both = self._solve(both)
        v = self._row_weights * (self._matrix @ both[:count] - q)
        v[self._kept] = both[count:]
        x = np.empty(len(p))
        x[self._core], x[self._lone] = both[:count], (lone - self._side_t @ v) * self._inverse
        return x, v


def _bordered(corner: Floats, border: Floats, rows: Floats) -> Callable[[Floats], Floats]:
    """Factors `[[corner, border.T], [border, -diag(rows)]]`, and gives what solves with it."""
    count = len(corner)
    if count > 300:
        root, failed = lapack.dpotrf(corner.T, clean=False)
        # Cholesky takes half the time, but only pivoting copes with a corner that is nearly singular.
        least = _LEAST_PIVOT * np.maximum(corner.diagonal(), _LEAST_DIAGONAL)
        if not failed and (root.diagonal() ** 2 > least).all():
            reach = lapack.dpotrs(root, border.T)[0] if len(border) else border.T
            inner = _bordered(border @ reach + np.diag(rows), np.zeros((0, len(rows))), np.zeros(0))

            def solve(both: Floats) -> Floats:
                x = blas.dtrsv(root, blas.dtrsv(root, both[:count], trans=1))
                v = inner(border @ x - both[count:])
                return np.concatenate([x - reach @ v, v])

            return solve
    system = np.block([[corner, border.T], [border, -np.diag(rows)]]) if len(border) else corner
    if not len(system):
        return lambda both: both
    factors = lapack.dgetrf(system.T, overwrite_a=True)[:2]
    return lambda both: np.asarray(lapack.dgetrs(*factors, both)[0])


def _as_dense(matrix: Operator) -> Operator:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
