"""The few operations that differ between dense and sparse samples."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from lpdsl import Array, Floats

#: A row for each sample: `Floats`, or a SciPy `csr_array`. SciPy is imported only for the latter.
Points: TypeAlias = Any


def is_sparse(points: Any) -> bool:
    return hasattr(points, "tocsr")


def dense(points: Points) -> Floats:
    result: Floats = points.toarray() if is_sparse(points) else points
    return result


def rows_at(points: Points, rows: Array) -> Points:
    """`take` copies whole rows, several times as fast as a subscript does."""
    return points[rows] if is_sparse(points) else points.take(rows, axis=0)


def squared_lengths(points: Points) -> Floats:
    if not is_sparse(points):
        return np.asarray(np.einsum("ij,ij->i", points, points))
    lengths, filled = np.zeros(points.shape[0]), np.flatnonzero(np.diff(points.indptr))
    lengths[filled] = np.add.reduceat(np.square(points.data[: points.nnz]), points.indptr[filled])
    return lengths


def centred(points: Points) -> Points:
    """The points from a nearby origin, since a distant one costs digits. Sparse ones stay as they are."""
    return points if is_sparse(points) or not len(points) else points - points.mean(axis=0)


def divided(points: Points, units: Floats) -> Points:
    """With each column divided by its unit."""
    if not is_sparse(points):
        return points / units
    return type(points)((points.data / units[points.indices], points.indices, points.indptr), points.shape)


def moments(points: Points, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """The mean and the variance of each column."""
    shares = np.full(points.shape[0], 1 / points.shape[0]) if weights is None else weights / weights.sum()
    means = shares @ points
    if is_sparse(points):
        return means, np.maximum(shares @ points.power(2) - means**2, 0)
    deviations = points - means
    return means, shares @ np.square(deviations, out=deviations)
