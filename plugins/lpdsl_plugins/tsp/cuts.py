"""Inequalities over edges, in a form that also gives the coefficient of an edge that is not yet in the LP."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lpdsl import Array


def most_cuts(nodes: int) -> int:
    """How many cuts one round may have, since each takes memory for every node and edge."""
    return max(20, 3_000_000 // nodes)


class Cuts(NamedTuple):
    """Each cut sorts the nodes into a few classes, and an edge's coefficient depends on those of its ends.

    Cut `k` says that the sum of `tables[k, classes[k, u], classes[k, v]] * x[u, v]` is at least `limits[k]`.
    """

    classes: Array
    tables: Array
    limits: Array

    @classmethod
    def across(cls, sets: Array) -> Cuts:
        """At least two edges leave each set, given as a row of truth values."""
        tables = np.tile(np.array([[0, 1], [1, 0]], np.int16), (len(sets), 1, 1))
        return cls(sets.astype(np.uint8), tables, np.full(len(sets), 2.0))

    def _cells(self, tails: Array, heads: Array) -> Array:
        count, width, _ = self.tables.shape
        rows = (self.classes + (np.arange(count, dtype=np.int32) * width)[:, None]) * np.int32(width)
        return np.asarray(rows.take(tails, axis=1) + self.classes.take(heads, axis=1))

    def coefficients(self, tails: Array, heads: Array) -> Array:
        """A row for each cut and a column for each edge."""
        return np.asarray(self.tables.take(self._cells(tails, heads)))

    def sparser(self, tails: Array, heads: Array) -> Cuts:
        """The same cuts with multiples of the degree equations taken off, so that fewer of these edges count.

        A class can have zeros on the edges within it or on those to the largest class, whichever are more.
        """
        count, width, _ = self.tables.shape
        each = np.arange(count)
        sizes = np.bincount((self.classes + (each * width)[:, None]).ravel(), minlength=count * width)
        sizes = sizes.reshape(count, width)
        largest = sizes.argmax(axis=1)
        edges = np.bincount(self._cells(tails, heads).ravel(), minlength=self.tables.size)
        edges = edges.reshape(self.tables.shape)
        outward = edges[each, largest] + edges[each, :, largest]
        shifts = np.where(outward > np.diagonal(edges, axis1=1, axis2=2), self.tables[each, largest], 0)
        tables = self.tables - shifts[:, :, None] - shifts[:, None, :]
        return Cuts(self.classes, tables, self.limits - 2 * (shifts * sizes).sum(axis=1))

    def split(self, number: int) -> tuple[Array, Array, Array]:
        """One cut as an amount for each node, plus a table that is 0 outside the nodes that are listed."""
        classes, table = self.classes[number], self.tables[number].astype(np.float64)
        largest = np.bincount(classes).argmax()
        amounts = table[largest]
        return amounts[classes], np.flatnonzero(classes != largest), table - amounts - amounts[:, None]
