"""A trained classifier as plain data."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np

import lpdsl
from lpdsl import Index, ModelError, SavedFields, SavedFormat, Table, Values
from lpdsl_plugins.svm.arrays import Array, Floats
from lpdsl_plugins.svm.kernels import Kernel
from lpdsl_plugins.svm.samples import read_classes, read_points

_FORMAT = SavedFormat("lpdsl svm classifier", 1, "a saved classifier", "make one with `lpdsl svm train`")


class Evaluation(NamedTuple):
    accuracy: float
    #: How many samples have each actual and each predicted class.
    confusion: Values


class Classifier(NamedTuple):
    """Scores `(features - centre) / spread`: by `weights` directly, or by the kernel with `vectors`."""

    label: str
    classes: list[Any]
    features: list[str]
    centre: Floats
    spread: Floats
    kernel: Kernel
    #: A row for each machine: one for two classes, and otherwise one for each class.
    weights: Floats
    bias: Floats
    vectors: Floats | None

    @classmethod
    def of(cls, result: lpdsl.Result, block: str | None = None) -> Classifier:
        """The classifier that a solve found. Name the `block` if the model has several."""
        if result.problem is None:
            raise ModelError("a pickled result no longer holds its classifier")
        name, machine = machine_of(result.problem, block)
        return machine.classifier({part: result[f"{name}.{part}"] for part in machine.variables})  # type: ignore[no-any-return]

    def decide(self, points: Floats) -> Floats:
        """For rows of `features`, a column of scores for each machine."""
        with np.errstate(over="ignore", invalid="ignore"):
            if self.vectors is None:
                weights = self.weights / self.spread
                scores = points @ weights.T + (self.bias - weights @ self.centre)
            else:
                # A kernel makes several copies of the rows that it is given.
                parts = np.array_split(points, 1 + len(points) // 50_000)
                scaled = ((part - self.centre) / self.spread for part in parts)
                sums = [self.kernel.scores(part, self.vectors, self.weights.T) for part in scaled]
                scores = np.concatenate(sums) + self.bias
        if not (finite := np.isfinite(scores)).all():
            row = int(finite.all(axis=1).argmin())
            hint = "its features lie far outside those of the training samples"
            raise ModelError(f"the score of sample {row + 1:,} is too large to compute", None, hint)
        return scores

    def scores(self, source: Any) -> Floats:
        """The same for a table, file or frame, whose columns are matched by name."""
        return self.decide(read_points(_table(source), self.features))

    def predict(self, source: Any) -> list[Any]:
        """The class of each row of a table, file or frame."""
        return [self.classes[at] for at in winners(self.scores(source).T).tolist()]

    def evaluate(self, source: Any) -> Evaluation:
        """Compares the predictions with the table's own classes."""
        table = _table(source)
        if not len(table):
            raise ModelError(f"{table.name} has no rows")
        counts = confusion(self, table, winners(self.scores(table).T))
        return Evaluation(float(np.trace(counts.to_numpy()) / len(table)), counts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON."""
        _FORMAT.write(path, self._asdict() | {"kernel": self.kernel._asdict()})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Classifier:
        return _FORMAT.read(path, _from_fields)


def _from_fields(fields: SavedFields) -> Classifier:
    def names(name: str, kinds: Any, least: int) -> list[Any]:
        values = fields.of_kind(name, list)
        if not all(isinstance(value, kinds) for value in values) or len(set(values)) < max(
            len(values), least
        ):
            raise ModelError(f"`{name}` must be a list of distinct names")
        return values

    classes, features = names("classes", str | int | float, 2), names("features", str, 0)
    part, width, machines = fields.part("kernel"), len(features), len(classes) if len(classes) > 2 else 1
    gamma, coef0 = float(part.numbers("gamma")), float(part.numbers("coef0"))
    kernel = Kernel(part.of_kind("name", str), gamma, int(part.counts("degree")), coef0)
    kernel.check()
    vectors = None
    if kernel.name != "linear":
        vectors = fields.numbers("vectors", len(fields.of_kind("vectors", list)), width)
    centre, spread = fields.numbers("centre", width), fields.numbers("spread", width)
    if not (spread > 0).all():
        raise ModelError("`spread` must be positive")
    weights = fields.numbers("weights", machines, width if vectors is None else len(vectors))
    label, bias = fields.of_kind("label", str), fields.numbers("bias", machines)
    return Classifier(label, classes, features, centre, spread, kernel, weights, bias, vectors)


def machine_of(problem: lpdsl.Problem, name: str | None) -> tuple[str, Any]:
    """A model's `svm` block of this name, or its only one."""
    found = {placed.name: placed.block for placed in problem.blocks if placed.block.kind == "svm"}
    if not found:
        raise ModelError("the model has no `svm` block")
    if name not in found and (name is not None or len(found) > 1):
        raise ModelError(f"name one of the model's classifiers as the block: {', '.join(found)}")
    name = name or next(iter(found))
    return name, found[name]


def _table(source: Any) -> Table:
    return source if isinstance(source, Table) else lpdsl.read_table(source)


def winners(scores: Floats) -> Array:
    """The position of the predicted class, from a row of scores for each machine."""
    return np.asarray(scores.argmax(axis=0) if len(scores) > 1 else 1 * (scores[0] > 0))


def confusion(classifier: Classifier, table: Table, predicted: Array) -> Values:
    """Counts by actual and predicted class. Classes that training never saw follow the known ones."""
    given, actual = read_classes(table, classifier.label)
    known = classifier.classes
    places = {str(name): at for at, name in enumerate(known)}
    loosely = {_loosely(name): at for at, name in enumerate(known)}
    found = [places.get(str(name), loosely.get(_loosely(name))) for name in given]
    if all(at is None for at in found):
        ours, theirs = (", ".join(map(str, names[:10])) for names in (known, given))
        message = (
            f'no class in the column "{classifier.label}" of {table.name} is one that the classifier knows'
        )
        raise ModelError(message, None, f"it knows {ours}", f"the table has {theirs}")
    names = known + [name for name, at in zip(given, found, strict=True) if at is None]
    rows = np.array([names.index(name) if at is None else at for name, at in zip(given, found, strict=True)])
    counts = np.bincount(rows[actual] * len(known) + predicted, minlength=len(names) * len(known))
    return Values("confusion", Index.of(names, ["actual"]).cross(Index.of(known, ["predicted"])), counts)


def _loosely(name: Any) -> str | float:
    """A class whatever its spelling: "Ill" is "ill", and "+1" is 1."""
    try:
        return float(name) if not isinstance(name, bool) else str(name).casefold()
    except (TypeError, ValueError):
        return str(name).casefold()
