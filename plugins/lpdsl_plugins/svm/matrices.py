"""Samples that are given as a matrix: an array, a SciPy sparse matrix, or a param over two sets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Array, Index, ModelError, Values
from lpdsl_plugins.svm.arrays import Points, is_sparse
from lpdsl_plugins.svm.samples import LARGEST, Source, check_class_count, checked_weights, read_classes


def from_arrays(
    samples: Any, labels: Any, weights: Any, features: Any, names: Iterable[Any] | None = None
) -> Source:
    """Samples are numbered from 0. So are features, unless they have `names` or a frame's."""
    points = as_points(samples, "`X`")
    count, width = points.shape
    if names is None and all(isinstance(name, str) for name in getattr(samples, "columns", [0])):
        names = samples.columns
    index = Index.range(0, width - 1) if names is None else Index.of(list(names))
    labels = _one_each("y", labels, count)
    try:
        distinct, targets = np.unique(labels, return_inverse=True)
    except TypeError:
        raise ModelError("`y` must hold only numbers or only text, with none missing") from None
    if distinct.dtype.kind == "f" and not np.isfinite(distinct).all():
        raise ModelError(f"sample {np.argmin(np.isfinite(labels))} has no finite class in `y`")
    check_class_count(len(distinct), "`y`")
    classes = [
        int(name) if isinstance(name, float) and name.is_integer() else name for name in distinct.tolist()
    ]
    weights = np.ones(count) if weights is None else _one_each("sample_weight", weights, count, float)
    weights = checked_weights(weights, lambda row: f"that of sample {row} is {weights[row]}")
    rows = Index.range(0, count - 1, "sample")
    source = Source("X", rows, index, points, "label", classes, targets, weights, width, np.arange(width))
    return _checked(source, features if features is None else Index.of(features))


def from_params(samples: Values, label: Values, features: Index | None, weight: Values | None) -> Source:
    rows, columns = axes(samples, "samples")
    points = points_of(samples, "samples")
    table = lpdsl.read_table({label.name: _by_sample(label, rows, "label")})
    weights = np.ones(len(rows)) if weight is None else _by_sample(weight, rows, "weight")
    if weight is not None:
        if weights.dtype.kind not in "biuf":
            raise ModelError("`weight` must hold numbers")
        weights = checked_weights(weights, lambda row: f"{rows.member(weight.name, row)} is {weights[row]}")
    classes, targets = read_classes(table, label.name) if len(rows) else ([], np.zeros(0, int))
    width = len(columns)
    source = Source(
        samples.name, rows, columns, points, label.name, classes, targets, weights, width, np.arange(width)
    )
    return _checked(source, features)


def axes(matrix: Values, argument: str) -> tuple[Index, Index]:
    """The keys of a param's rows and those of its columns."""
    index = matrix.index
    if len(index.factors) != 2:
        hint = "such as param x[samples, features]"
        raise ModelError(f"`{argument}` must be a table, or a param over two sets", None, hint)
    first, second = index.factors
    names = index.names[: first.width], index.names[first.width :]
    return Index([first], index.words, names[0]), Index([second], index.words, names[1])


def points_of(matrix: Values, argument: str) -> Points:
    return as_points(matrix.to_numpy() if matrix.positions is None else matrix.to_scipy(), f"`{argument}`")


def as_points(matrix: Any, name: str) -> Points:
    """Floats in two dimensions. Nothing is copied that already is in that form."""
    if hasattr(matrix, "dtype") and np.iscomplexobj(matrix):
        raise ModelError(f"{name} must hold real numbers")
    if is_sparse(matrix):
        from scipy.sparse import csr_array

        points: Points = csr_array(rows := matrix.tocsr(), dtype=np.float64)
        if not rows.has_canonical_format:
            points = points.copy()
            points.sum_duplicates()
    else:
        try:
            points = np.ma.filled(matrix.astype(float), np.nan) if hasattr(matrix, "_mask") else matrix
            points = np.asarray(points, np.float64)
        except (TypeError, ValueError) as error:
            raise ModelError(f"{name} must hold only numbers", None, str(error)) from None
    if points.ndim != 2:
        raise ModelError(
            f"{name} needs a row for each sample and a column for each feature, not the shape {points.shape}"
        )
    return points


def _one_each(name: str, values: Any, count: int, kind: Any = None) -> Array:
    try:
        array = np.asarray(values, kind)
    except (TypeError, ValueError) as error:
        raise ModelError(f"`{name}` must have one value for each sample", None, str(error)) from None
    if array.shape != (count,):
        raise ModelError(f"`{name}` has the shape {array.shape}, and `X` has {count:,} rows")
    return array


def _by_sample(values: Values, rows: Index, argument: str) -> Array:
    """In the order of the samples, whatever that of the param."""
    if (positions := values.index.locate(rows)).min(initial=0) < 0:
        raise ModelError(
            f"`{argument}` has no value for {rows.member('the sample ', int(positions.argmin()))}"
        )
    return values.at(positions)


def _checked(source: Source, features: Index | None) -> Source:
    """With only these features, if they are given."""
    if features is not None:
        if (columns := source.features.locate(features)).min(initial=0) < 0:
            stranger = features.key(int(columns.argmin()))
            raise ModelError(f"`features` holds {stranger!r}, which is no column of {source.name}")
        source = source._replace(features=features, points=source.points[:, columns], columns=columns)
    points = source.points
    if not all(points.shape):
        raise ModelError(f"`samples` has no {'features' if points.shape[0] else 'rows'}")
    values = points.data if is_sparse(points) else points
    if not (values.min(initial=0) >= -LARGEST and values.max(initial=0) <= LARGEST):
        at = int(np.argmin(np.abs(values) <= LARGEST))
        is_flat = is_sparse(points)
        row = int(np.searchsorted(points.indptr, at, "right")) - 1 if is_flat else at // points.shape[1]
        column = int(points.indices[at]) if is_flat else at % points.shape[1]
        cell = source.rows.cross(source.features).member(source.name, row * points.shape[1] + column)
        raise ModelError(f"{cell} is {values.flat[at]:g}, and a feature must be a number below {LARGEST:g}")
    return source
