"""The binary machines that make up a classifier: one for two classes, or else one for each class or pair.

What belongs to a sample, such as its α, is kept in an array with a column for each sample. With two classes
it has one row, and otherwise a row for each class. One against the rest, that is the class of the machine.
One against one, it is the sample's rival, and the row of its own class holds 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from lpdsl import Array, Floats
from lpdsl_plugins.svm.arrays import Points, is_sparse
from lpdsl_plugins.svm.kernels import Gram

Multiclass: TypeAlias = Literal["one_vs_rest", "one_vs_one"]


class Machines:
    def __init__(self, targets: Array, class_count: int, multiclass: Multiclass) -> None:
        self.targets, self.class_count = targets, class_count
        self.are_pairs = multiclass == "one_vs_one" and class_count > 2
        rows = (np.arange(class_count) if class_count > 2 else np.array([1]))[:, None]
        if self.are_pairs:
            #: The classes of each machine. The second is the positive one.
            self.first, self.second = np.triu_indices(class_count, 1)
            self.count = len(self.first)
            self._numbers = numbers = np.zeros((class_count, class_count), int)
            numbers[self.first, self.second] = numbers[self.second, self.first] = np.arange(self.count)
            self.signs: Floats = np.sign(targets - rows).astype(float)
            #: The machine that each entry belongs to.
            self.owners: Array = numbers.take(targets, axis=1)
        else:
            self.count, self.signs = len(rows), np.where(targets == rows, 1.0, -1.0)
            self.owners = np.broadcast_to(np.arange(self.count)[:, None], self.signs.shape)

    @cached_property
    def members(self) -> list[Array]:
        """The samples of each class."""
        return members_of(self.targets, self.class_count)

    def entries(self, machine: int) -> tuple[Any, Any]:
        """An index that picks one machine's entries. Its second part picks the samples."""
        if not self.are_pairs:
            return machine, slice(None)
        first, second = self.first[machine], self.second[machine]
        samples = np.concatenate([self.members[first], self.members[second]])
        return first + second - self.targets[samples], samples

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return map(self.entries, range(self.count))

    def totals(self, entries: Floats, samples: Any = slice(None)) -> Floats:
        """The sum of each machine's entries."""
        if not self.are_pairs:
            return np.asarray(entries.sum(axis=1))
        return np.bincount(self.owners[:, samples].ravel(), entries.ravel(), self.count)  # type: ignore[return-value]

    def each(self, values: Floats, samples: Any = slice(None)) -> Floats:
        """From a value for each machine, one for each entry."""
        return values[self.owners[:, samples]] if self.are_pairs else values[:, None]

    def planes(self, beta: Floats, points: Points, samples: Any = slice(None)) -> Floats:
        """Σ β·x for each machine. `beta` and `points` hold only these `samples`."""
        if not self.are_pairs:
            return np.asarray(beta @ points)
        return pair_sums(self.targets[samples], self.class_count, lambda own: beta[:, own] @ points[own])

    def scores(self, w: Floats, points: Points, samples: Any = slice(None)) -> Floats:
        """w·x for each entry. `points` holds only these `samples`."""
        if not self.are_pairs:
            return np.asarray((points @ w.T).T if is_sparse(points) else w @ points.T)
        scores = np.empty((self.class_count, points.shape[0]))
        for numbers, own in zip(
            self._numbers, members_of(self.targets[samples], self.class_count), strict=True
        ):
            scores[:, own] = w[numbers] @ points[own].T
        return scores

    def limits(self, costs: Floats) -> Floats:
        """From the price of each sample's slack, the upper bound of each entry's α."""
        return (
            np.where(self.signs != 0, costs, 0)
            if self.are_pairs
            else np.broadcast_to(costs, self.signs.shape)
        )

    def kernel_scores(self, beta: Floats, gram: Gram) -> Floats:
        """Kβ for each entry."""
        is_vector = beta.any(axis=0)
        if not self.are_pairs:
            return gram.times(np.flatnonzero(is_vector), beta[:, is_vector].T).T
        scores = np.empty(beta.shape)
        for own, samples in enumerate(self.members):
            is_own = self.targets == own
            vectors = np.flatnonzero(np.where(is_own, is_vector, beta[own] != 0))
            weights = np.where(is_own[vectors], beta[:, vectors], 0)
            weights[self.targets[vectors], np.arange(len(vectors))] = beta[own, vectors]
            scores[:, samples] = gram.times(vectors, weights.T, samples).T
        return scores


def members_of(targets: Array, class_count: int) -> list[Array]:
    order = np.argsort(targets.astype(np.int16), kind="stable")
    ends = np.bincount(targets, minlength=class_count).cumsum().tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def pair_sums(targets: Array, class_count: int, against: Callable[[Array], Floats]) -> Floats:
    """A row for each pair. `against(samples)` gives what one class adds to its pair with each rival."""
    parts = np.array([against(own) for own in members_of(targets, class_count)])
    first, second = np.triu_indices(class_count, 1)
    return np.asarray(parts[first, second] + parts[second, first])


def votes(scores: Floats, class_count: int) -> Floats:
    """From a column of scores for each pair, one for each class: its wins, and up to 1/3 for margins."""
    first, second = np.triu_indices(class_count, 1)
    sides = 1.0 * (second[:, None] == np.arange(class_count)) - (first[:, None] == np.arange(class_count))
    margins = scores @ sides
    wins = (np.where(scores >= 0, 1.0, -1.0) @ sides + class_count - 1) / 2
    return np.asarray(wins + margins / (3 * (np.abs(margins) + 1)))
