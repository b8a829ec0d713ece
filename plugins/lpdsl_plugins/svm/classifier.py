"""A trained classifier as plain data."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

import lpdsl
from lpdsl import Array, Floats, Index, ModelError, Table, Values
from lpdsl_plugins.svm.arrays import Points, dense, divided, is_sparse
from lpdsl_plugins.svm.kernels import Gram, Kernel
from lpdsl_plugins.svm.machines import Multiclass, pair_sums, votes
from lpdsl_plugins.svm.matrices import as_points
from lpdsl_plugins.svm.samples import read_classes, read_points

#: Rows are scored in parts, whose copies and scores have about this many entries.
_PART = 2_000_000


class Evaluation(NamedTuple):
    accuracy: float
    #: How many samples have each actual and each predicted class.
    confusion: Values


class Classifier(NamedTuple):
    """Scores `(features - centre) / spread`: by `weights` directly, or by the kernel with `vectors`."""

    label: str
    classes: list[Any]
    #: Names, or numbers. In a table, the feature 3 is the column "x3".
    features: list[Any]
    centre: Floats
    spread: Floats
    kernel: Kernel
    #: For the linear kernel, a row for each machine. Otherwise a column for each support vector, with its β.
    weights: Floats
    bias: Floats
    #: `None` for the linear kernel. So it is for a precomputed one, whose support vectors are its features.
    vectors: Points | None
    #: How many columns an array of samples has, and which of them are the features.
    width: int
    columns: Array
    multiclass: Multiclass
    #: The position of each support vector's class, which one against one needs.
    targets: Array | None

    @property
    def are_pairs(self) -> bool:
        return self.multiclass == "one_vs_one" and len(self.classes) > 2

    @classmethod
    def of(cls, result: lpdsl.Result, block: str | None = None) -> Classifier:
        """The classifier that a solve found. Name the `block` if the model has several."""
        if result.problem is None:
            raise ModelError("a pickled result no longer holds its classifier")
        name, machine = machine_of(result.problem, block)
        return machine.classifier({part: result[f"{name}.{part}"] for part in machine.variables})  # type: ignore[no-any-return]

    def hyperplanes(self) -> tuple[Floats, Floats]:
        """The linear kernel's w and b in the samples' own units, with a weight for each column."""
        w = np.zeros((len(self.weights), self.width))
        w[:, self.columns] = weights = self.weights / self.spread
        return w, self.bias - weights @ self.centre

    def decide(self, points: Points) -> Floats:
        """For rows of `features`, a column of scores for each class, or just one for two classes.

        One against one, a score is the number of the class's wins, plus less than 1/3 for their margins.
        """
        count, width = points.shape
        height = max(
            _PART // max(1 if is_sparse(points) and not self.centre.any() else width, len(self.bias)), 1
        )
        with np.errstate(over="ignore", invalid="ignore"):
            parts = [self._margins(points[top : top + height]) for top in range(0, max(count, 1), height)]
            scores = np.concatenate(
                [votes(part, len(self.classes)) if self.are_pairs else part for part in parts]
            )
        if not (finite := np.isfinite(scores)).all():
            row = int(finite.all(axis=1).argmin())
            hint = "its features are missing, or lie far outside those of the training samples"
            raise ModelError(f"the score of sample {row + 1:,} is too large to compute", None, hint)
        return scores

    def _margins(self, points: Points) -> Floats:
        """A column for each machine."""
        if self.kernel.name == "linear":
            weights = self.weights / self.spread
            return np.asarray(points @ weights.T + (self.bias - weights @ self.centre))
        if self.centre.any() or self.vectors is None:
            points = dense(points) - self.centre
        gram = Gram(self.kernel, divided(points, self.spread), self.vectors)
        if self.targets is None:
            return gram.times(np.arange(self.weights.shape[1]), self.weights.T) + self.bias
        sums = pair_sums(
            self.targets, len(self.classes), lambda own: gram.times(own, self.weights[:, own].T).T
        )
        return sums.T + self.bias

    def scores(self, source: Any) -> Floats:
        """The same for a matrix, or for a table, file or frame whose columns are matched by name."""
        if not _is_matrix(source):
            return self.decide(read_points(_table(source), headings(self.features)))
        points = as_points(source, "the array of samples")
        if points.shape[1] != self.width:
            raise ModelError(
                f"the classifier takes rows of {self.width:,} numbers, not of {points.shape[1]:,}"
            )
        return self.decide(
            points if np.array_equal(self.columns, np.arange(self.width)) else points[:, self.columns]
        )

    def choose(self, scores: Floats) -> Array:
        """The position of each row's class. Of those with equally many wins, the first is taken."""
        return winners(np.rint(scores.T) if self.are_pairs else scores.T)

    def predict(self, source: Any) -> list[Any]:
        """The class of each row."""
        return [self.classes[at] for at in self.choose(self.scores(source)).tolist()]

    def evaluate(self, source: Any) -> Evaluation:
        """Compares the predictions with the table's own classes."""
        table = _table(source)
        if not len(table):
            raise ModelError(f"{table.name} has no rows")
        return evaluation(self, table, self.choose(self.scores(table)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes JSON."""
        from lpdsl_plugins.svm.storage import write

        write(self, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Classifier:
        from lpdsl_plugins.svm.storage import read

        return read(path)


def headings(features: Iterable[Any]) -> list[str]:
    return [f"x{name}" if isinstance(name, int) else str(name) for name in features]


def _is_matrix(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return not (len(source) and isinstance(source[0], Mapping))
    if hasattr(source, "columns"):
        return not any(isinstance(name, str) for name in source.columns)
    return is_sparse(source) or (isinstance(source, np.ndarray) and not source.dtype.names)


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


def evaluation(classifier: Classifier, table: Table, predicted: Array) -> Evaluation:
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
    keys = Index.of(names, ["actual"]).cross(Index.of(known, ["predicted"]))
    return Evaluation(float(np.mean(rows[actual] == predicted)), Values("confusion", keys, counts))


def _loosely(name: Any) -> str | float:
    """A class whatever its spelling: "Ill" is "ill", and "+1" is 1."""
    try:
        return float(name) if not isinstance(name, bool) else str(name).casefold()
    except (TypeError, ValueError):
        return str(name).casefold()
