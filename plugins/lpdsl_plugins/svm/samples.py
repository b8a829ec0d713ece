"""Samples, with their features, classes and weights, and how a table gives them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from lpdsl import Array, Floats, Index, ModelError, Table
from lpdsl_plugins.svm.arrays import Points, dense, divided, is_sparse, moments

_MOST_CLASSES = 1000
#: Squares of larger values would overflow in sums.
LARGEST = 1e50
#: A sparse matrix with this share of nonzeros, or with so few cells, takes about as much room as an array.
_DENSE_SHARE, _FEW_CELLS = 0.25, 20_000


class Source(NamedTuple):
    """Samples as they were given, in a table, a param or arrays."""

    name: str
    rows: Index
    features: Index
    points: Points
    label: str
    #: In sorted order, and each sample's position among them.
    classes: list[Any]
    targets: Array
    weights: Floats
    #: How many columns there were, and where among them each feature is.
    width: int
    columns: Array
    #: A table's headings for the features.
    headings: list[str] | None = None
    #: Columns that are not numeric, and were not named either.
    ignored: Sequence[str] = ()


class Samples(NamedTuple):
    """Samples as training sees them."""

    source: Source
    #: The features, less `centre` and divided by `spread`.
    points: Points
    centre: Floats
    spread: Floats
    #: Each sample's own weight, times that of its class.
    weights: Floats

    @property
    def classes(self) -> list[Any]:
        return self.source.classes

    @property
    def targets(self) -> Array:
        return self.source.targets

    @property
    def features(self) -> list[str]:
        return self.source.headings or [str(name) for name in self.source.features]


def prepared(source: Source, class_weight: str | Mapping[Any, Any] | None, scale: bool) -> Samples:
    if len(source.classes) == 1:
        raise ModelError(f'`samples` has only one class, "{source.classes[0]}", and a classifier needs two')
    points = source.points
    centre, spread = np.zeros(points.shape[1]), np.ones(points.shape[1])
    if scale:
        means, variances = moments(points)
        varies = dense(points.max(axis=0)) > dense(points.min(axis=0))
        spread = np.where(varies & (variances > 0), np.sqrt(variances), 1)
        # Subtracting the means would fill a sparse matrix.
        centre = centre if is_sparse(points) else means
        points = divided(points if is_sparse(points) else points - centre, spread)
    if is_sparse(points) and math.prod(points.shape) <= max(points.nnz / _DENSE_SHARE, _FEW_CELLS):
        points = dense(points)
    return Samples(source, points, centre, spread, _with_class_weights(source, class_weight))


def from_table(table: Table, label: str, features: Index | None, weight: str | None) -> Source:
    if not len(table):
        raise ModelError("`samples` has no rows")
    if label not in table:
        listed = ", ".join(table.columns[:20])
        message = f'`label` must name the column of classes, but {table.name} has no column "{label}"'
        raise ModelError(message, None, f"its columns are: {listed}")
    classes, targets = read_classes(table, label)
    taken = [table.column(name) for name in (label, weight) if name is not None]
    names, ignored = _feature_names(table, features, taken)
    points = read_points(table, names, "to leave the column out, list the others as `features`")
    weights = np.ones(len(table))
    if weight is not None:
        weights = checked_weights(table.numbers(weight), table.column(weight).place)
    index, columns = Index.of(names, words=table.index.words), np.arange(len(names))
    return Source(
        table.name,
        table.index,
        index,
        points,
        label,
        classes,
        targets,
        weights,
        len(names),
        columns,
        names,
        ignored,
    )


def _feature_names(table: Table, features: Index | None, taken: list[Any]) -> tuple[list[str], list[str]]:
    if features is not None:
        names, ignored = [str(name) for name in features], []
        for name in names:
            if (column := table.column(name)) in taken:
                raise ModelError(
                    f'`features` holds "{name}", which is already the label, the weight or a feature'
                )
            taken = [*taken, column]
    else:
        others = [name for name in table.columns if table.column(name) not in taken]
        # One number makes it a feature, so that a stray word is an error and does not drop the column.
        numeric = {name: _holds_numbers(table, name) and not table.is_identifier(name) for name in others}
        names, ignored = [n for n in others if numeric[n]], [n for n in others if not numeric[n]]
    if not names:
        hint = ignored and f"these columns hold no numbers, or only name the rows: {', '.join(ignored[:20])}"
        raise ModelError("`samples` has no numeric column to serve as a feature", None, hint or None)
    return names, ignored


def _holds_numbers(table: Table, name: str) -> bool:
    column = table.column(name)
    if column.present is not None and not column.present.any():
        return False
    if column.kind != "label":
        return column.kind == "number"
    filled = True if column.present is None else column.present
    # Amounts such as "12 kg" or "$3" are not names.
    amount = column.written(int(np.argmax(filled))).lstrip("+-$€£¥<> ")[:1].isdigit()
    dated = amount and not isinstance(table.index.words.decode(column.labels(table.index.words))[0], str)
    return bool((~np.isnan(column.numbers()) & filled).any()) or (amount and not dated)


def read_points(table: Table, names: Sequence[str], advice: str | None = None) -> Floats:
    """A row for each sample. An empty cell, text or infinity is an error that names it. True counts as 1."""
    columns = []
    for name in names:
        truths = table.column(name).kind == "truth"
        try:
            columns.append(table[name].array if truths else table.numbers(name))
        except ModelError as error:
            hint = f'the feature "{name}" needs a number in every row'
            raise ModelError(error.message, error.span, *error.notes, hint, advice) from error
    points = np.empty((len(table), len(names)))
    for top in range(0, len(table) if names else 0, 4096):  # A block at a time stays in the cache.
        points[top : top + 4096] = np.array([column[top : top + 4096] for column in columns], float).T
    if max(points.max(initial=0), -points.min(initial=0)) > LARGEST:
        row, number = np.argwhere(np.abs(points) > LARGEST)[0].tolist()
        column = table.column(names[number])
        raise ModelError(f"{column.written(row)} is too large for a feature", None, column.place(row))
    return points


def read_classes(table: Table, label: str) -> tuple[list[Any], Array]:
    """The classes in order, and each row's position among them. Numerals sort by their value."""
    column, words = table.column(label), table.index.words
    if column.present is not None and not column.present.all():
        raise ModelError("a sample has no class", None, column.place(int(np.argmin(column.present))))
    numeric = column.kind == "number"
    cells = column.numbers() if numeric else column.labels(words)
    distinct, firsts, targets = np.unique(cells, return_index=True, return_inverse=True)
    check_class_count(len(distinct), f'the column "{label}"')
    if numeric:
        if not np.isfinite(distinct).all():
            raise ModelError(
                "a class is not finite", None, column.place(firsts[np.argmin(np.isfinite(distinct))])
            )
        return [int(value) if float(value).is_integer() else value for value in distinct.tolist()], targets
    classes = words.decode(distinct).tolist()
    values = column.numbers()[firsts] if column.kind == "label" else np.full(len(classes), np.nan)
    keys = [str(name).casefold() for name in classes] if np.isnan(values).any() else values.tolist()
    order = sorted(range(len(classes)), key=lambda at: (keys[at], str(classes[at])))
    for one, other in pairwise(order):
        # Single letters may well be classes of their own.
        if keys[one] == keys[other] and not (isinstance(keys[one], str) and len(keys[one]) == 1):
            message = f'"{classes[one]}" and "{classes[other]}" look like one class, spelt in two ways'
            raise ModelError(message, None, column.place(firsts[one]), column.place(firsts[other]))
    return [classes[at] for at in order], np.argsort(order)[targets]


def check_class_count(count: int, owner: str) -> None:
    if count > _MOST_CLASSES:
        message = f"{owner} has {count:,} different values, too many to be classes"
        raise ModelError(message, None, f"the limit is {_MOST_CLASSES:,}")


def checked_weights(weights: Array, place: Callable[[int], str]) -> Floats:
    if not (fit := (weights >= 0) & (weights <= LARGEST)).all():
        raise ModelError("each `weight` must be finite and at least 0", None, place(int(np.argmin(fit))))
    return weights.astype(float)


def _with_class_weights(source: Source, class_weight: str | Mapping[Any, Any] | None) -> Floats:
    classes, targets, weights = source.classes, source.targets, source.weights
    totals = np.bincount(targets, weights)
    if not totals.all():
        raise ModelError(f'every sample of the class "{classes[int(np.argmin(totals))]}" has `weight` 0')
    if class_weight is None:
        return weights
    if isinstance(class_weight, str):
        if class_weight != "balanced":
            raise ModelError(
                f'`class_weight` must be "balanced" or a weight by class, not "{class_weight:.40}"'
            )
        return np.asarray(weights * (totals.mean() / totals)[targets])
    factors = dict.fromkeys(map(str, classes), 1.0)
    for name, factor in class_weight.items():
        if str(name) not in factors:
            listed = ", ".join(list(factors)[:20])
            raise ModelError(f'`class_weight` names "{name}", which is no class', None, f"they are: {listed}")
        if isinstance(factor, bool) or not isinstance(factor, Real) or not 0 < float(factor) <= LARGEST:
            raise ModelError(
                f'`class_weight` gives the class "{name}" the weight {factor}; it must be positive'
            )
        factors[str(name)] = float(factor)
    return np.asarray(weights * np.array(list(factors.values()))[targets])
