"""Kernels, computed a block at a time so that memory does not grow with the square of the samples."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from lpdsl import Array, Floats, ModelError, Options, Stopped
from lpdsl_plugins.svm.arrays import Points, dense, is_sparse, squared_lengths

#: Entries of one block, which stays in the processor's cache. A sparse product needs larger ones to pay.
_BLOCK, _SPARSE_BLOCK = 65_536, 2_000_000
_MOST_DEGREE = 30
_ALL = slice(None)


class Kernel(NamedTuple):
    """x·z for "linear", exp(−gamma·‖x − z‖²) for "rbf", and (gamma·x·z + coef0)^degree for "poly".

    For "precomputed", a sample's features are its kernel values with each of the training samples.
    """

    name: str = "linear"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def check(self) -> None:
        if self.name not in ("linear", "rbf", "poly", "precomputed"):
            raise ModelError(f'there is no kernel "{self.name:.40}"')
        if not 0 < self.gamma < 1e200:
            raise ModelError("`gamma` must be positive and finite")
        if not 1 <= self.degree <= _MOST_DEGREE:
            raise ModelError(f"`degree` must be from 1 to {_MOST_DEGREE}")
        if not 0 <= self.coef0 < np.inf:
            raise ModelError("`coef0` must be finite and at least 0, or the dual would not be concave")

    def subset(self, points: Points, samples: Any) -> Points:
        """Some of the training samples, as if they were all."""
        if isinstance(samples, slice):
            return points
        return points[np.ix_(samples, samples)] if self.name == "precomputed" else points[samples]

    def factor(self, points: Points, options: Options | None = None) -> Floats:
        """Dense coordinates in which the kernel of these points is the dot product, by pivoted Cholesky."""
        if self.name == "linear" and not is_sparse(points):
            return np.asarray(points)
        gram = Gram(self, points)
        diagonal = gram.diagonal()
        left, columns = diagonal.copy(), np.zeros((16, len(diagonal)))
        for rank in range(len(diagonal) + 1):
            pivot = int(np.argmax(left - 1e-13 * diagonal))
            if left[pivot] <= 1e-13 * max(diagonal[pivot], 0):
                break
            if options is not None and options.should_stop():
                raise Stopped
            if rank == len(columns):
                columns = np.vstack([columns, np.zeros_like(columns)])
            column = gram.block(_ALL, [pivot])[:, 0] - columns[:rank, pivot] @ columns[:rank]
            columns[rank] = column / np.sqrt(left[pivot])
            left -= columns[rank] ** 2
            left[pivot] = 0
        return columns[:rank].T


class Gram:
    """The kernel matrix between `points` and `others`, by default themselves. It is computed on demand."""

    def __init__(self, kernel: Kernel, points: Points, others: Points | None = None) -> None:
        others = points if others is None else others
        self.kernel, self.points = kernel, points
        self._is_sparse = is_sparse(points) or is_sparse(others)
        # exp2 is faster than exp.
        self._gamma = gamma = kernel.gamma / math.log(2) if kernel.name == "rbf" else kernel.gamma
        # The dot products of these rows are the kernel's exponent or base, or for sparse points just x·z.
        self._left, self._right = points, others
        if self._is_sparse:
            self._lengths = squared_lengths(points), squared_lengths(others)
        elif kernel.name == "poly":
            self._left = np.column_stack([points, np.ones(len(points))])
            self._right = np.column_stack([gamma * others, np.full(len(others), kernel.coef0)])
        elif kernel.name == "rbf":
            # Far from the origin, the three terms of a squared distance would cancel.
            centre = others.mean(axis=0) if len(others) else 0
            self._left = _lifted(points, centre)
            right = self._left if others is points else _lifted(others, centre)
            self._right = 2 * gamma * right
            self._right[:, -2:] = -gamma * right[:, :-3:-1]

    def diagonal(self) -> Floats:
        if self.kernel.name == "precomputed":
            return np.array(self.points.diagonal())
        lengths = squared_lengths(self.points)
        if self.kernel.name == "poly":
            return self._finished(self._gamma * lengths + self.kernel.coef0)
        return lengths if self.kernel.name == "linear" else np.ones(len(lengths))

    def block(self, rows: Any, columns: Any = _ALL) -> Floats:
        """These rows and columns of the matrix."""
        if self.kernel.name == "precomputed":
            is_sliced = isinstance(rows, slice) or isinstance(columns, slice)
            return np.array(self.points[(rows, columns) if is_sliced else np.ix_(rows, columns)])
        block = dense(self._left[rows] @ self._right[columns].T)
        if self._is_sparse and self.kernel.name == "rbf":
            block = self._gamma * (2 * block - self._lengths[0][rows, None] - self._lengths[1][columns])
        elif self._is_sparse and self.kernel.name == "poly":
            block = self._gamma * block + self.kernel.coef0
        return self._finished(block)

    def times(self, columns: Array, weights: Floats, rows: Array | None = None) -> Floats:
        """`block(rows, columns) @ weights`, by default for all rows."""
        count = self.points.shape[0] if rows is None else len(rows)
        result = np.zeros((count, *weights.shape[1:]))
        if self.kernel.name == "linear" and len(columns):
            left = self._left if rows is None else self._left[rows]
            return np.asarray(left @ (self._right[columns].T @ weights))
        for first in range(0, len(columns), 256):
            part = slice(first, first + 256)
            height = (_SPARSE_BLOCK if self._is_sparse else 2 * _BLOCK) // len(columns[part])
            for top in range(0, count, height):
                some = slice(top, min(top + height, count))
                result[some] += (
                    self.block(some if rows is None else rows[some], columns[part]) @ weights[part]
                )
        return result

    def _finished(self, block: Floats) -> Floats:
        if self.kernel.name == "rbf":
            # exp is slow where it underflows, and so is arithmetic on its result.
            return np.exp2(block.clip(-300.0, 0.0, out=block), out=block)
        result = block
        for _ in range(self.kernel.degree - 1 if self.kernel.name == "poly" else 0):
            result = result * block
        return result


def _lifted(points: Floats, centre: Any) -> Floats:
    """The rows (x, ‖x‖², 1)."""
    rows = np.ones((len(points), points.shape[1] + 2))
    rows[:, -2] = squared_lengths(np.subtract(points, centre, out=rows[:, :-2]))
    return rows
