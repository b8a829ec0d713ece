"""The file that holds a classifier: JSON, with a version."""

from __future__ import annotations

import os
from typing import Any, get_args

import numpy as np

from lpdsl import Array, ModelError, SavedFields, SavedFormat
from lpdsl_plugins.svm.arrays import Points, is_sparse
from lpdsl_plugins.svm.classifier import Classifier
from lpdsl_plugins.svm.kernels import Kernel
from lpdsl_plugins.svm.machines import Multiclass

_FORMAT = SavedFormat("lpdsl svm classifier", 2, "a saved classifier", "make one with `lpdsl svm train`")


def write(classifier: Classifier, path: str | os.PathLike[str]) -> None:
    fields = classifier._asdict() | {"kernel": classifier.kernel._asdict()}
    vectors: Points = classifier.vectors
    if is_sparse(vectors):
        fields["vectors"] = {"starts": vectors.indptr, "columns": vectors.indices, "values": vectors.data}
    _FORMAT.write(path, fields)


def read(path: str | os.PathLike[str]) -> Classifier:
    return _FORMAT.read(path, _classifier)


def _classifier(fields: SavedFields) -> Classifier:
    classes = _names(fields, "classes", str | int | float, 2)
    features = _names(fields, "features", str | int, 0)
    count, used = len(classes), len(features)
    if fields["version"] == 1:
        fields |= {"width": used, "columns": list(range(used)), "multiclass": "one_vs_rest"}
    part = fields.part("kernel")
    gamma, coef0 = float(part.numbers("gamma")), float(part.numbers("coef0"))
    kernel = Kernel(part.of_kind("name", str), gamma, int(part.counts("degree")), coef0)
    kernel.check()
    multiclass: Any = fields.of_kind("multiclass", str)
    if multiclass not in get_args(Multiclass):
        raise ModelError(f'`multiclass` cannot be "{multiclass:.40}"')
    are_pairs, rows = multiclass == "one_vs_one" and count > 2, count if count > 2 else 1
    machines = count * (count - 1) // 2 if are_pairs else rows
    vectors = _vectors(fields, used) if kernel.name in ("rbf", "poly") else None
    centre, spread = fields.numbers("centre", used), fields.numbers("spread", used)
    if not (spread > 0).all():
        raise ModelError("`spread` must be positive")
    is_linear = kernel.name == "linear"
    weights = fields.numbers(
        "weights", machines if is_linear else rows, used if vectors is None else vectors.shape[0]
    )
    targets = _positions(fields, "targets", weights.shape[1], count) if are_pairs and not is_linear else None
    label, bias = fields.of_kind("label", str), fields.numbers("bias", machines)
    width = int(fields.counts("width"))
    columns = _positions(fields, "columns", used, width)
    return Classifier(
        label,
        classes,
        features,
        centre,
        spread,
        kernel,
        weights,
        bias,
        vectors,
        width,
        columns,
        multiclass,
        targets,
    )


def _names(fields: SavedFields, name: str, kinds: Any, least: int) -> list[Any]:
    values = fields.of_kind(name, list)
    if not all(isinstance(value, kinds) for value in values) or len(set(values)) < max(len(values), least):
        raise ModelError(f"`{name}` must be a list of distinct names")
    return values


def _positions(fields: SavedFields, name: str, count: int, end: int) -> Array:
    if (positions := fields.counts(name, count)).max(initial=-1) >= end:
        raise ModelError(f"`{name}` must be below {end:,}")
    return positions


def _vectors(fields: SavedFields, width: int) -> Points:
    if not isinstance(fields.get("vectors"), dict):
        return fields.numbers("vectors", len(fields.of_kind("vectors", list)), width)
    from scipy.sparse import csr_array

    part = fields.part("vectors")
    starts = part.counts("starts", len(part.of_kind("starts", list)))
    count = len(part.of_kind("values", list))
    if starts[:1].tolist() != [0] or starts[-1] != count or (np.diff(starts) < 0).any():
        raise ModelError("`starts` must rise from 0 to the number of `values`")
    entries = part.numbers("values", count), _positions(part, "columns", count, width), starts
    return csr_array(entries, (len(starts) - 1, width))
