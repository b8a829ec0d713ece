"""The cost of each pair, computed a strip at a time so that the matrix is never held whole."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.plans import Plan

#: Entries in a strip, which then stays in the processor's cache.
_STRIP = 1 << 16


class Cost(ABC):
    """A matrix in which `inf` forbids a pair."""

    shape: tuple[int, int]
    #: Whether it is known that no pair is forbidden.
    is_finite = False

    @abstractmethod
    def at(self, rows: Ints, columns: Ints) -> Floats:
        """The cost of each pair `rows[e]`, `columns[e]`."""

    @abstractmethod
    def strips(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        """Slices of `rows`, each with its costs to all the `columns`, in a buffer that the next reuses."""

    @abstractmethod
    def transposed(self) -> Cost: ...

    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """A lower and an upper bound on the finite costs."""

    def views(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        """As `strips`, for a caller that does not write to them, so that they need not be copies."""
        return self.strips(rows, columns)

    def order(self, rows: Ints) -> Ints:
        """A permutation of `rows` in which similar ones are neighbours, as far as is known."""
        return np.arange(len(rows))

    def dense(self, rows: Ints, columns: Ints) -> Floats:
        matrix = np.empty((len(rows), len(columns)))
        for part, strip in self.strips(rows, columns):
            matrix[part] = strip
        return matrix

    def of(self, plan: Plan) -> float:
        return float(self.at(plan.rows, plan.columns) @ plan.amounts)


def _height(width: int) -> int:
    return max(8, _STRIP // max(width, 1))


def slices(height: int, width: int) -> Iterator[slice]:
    step = _height(width)
    return (slice(start, min(start + step, height)) for start in range(0, height, step))


class PointCost(Cost):
    """‖x - y‖ to the power `p`."""

    is_finite = True

    def __init__(self, x: Floats, y: Floats, p: float) -> None:
        self.x, self.y, self.p = x, y, p
        self.shape = len(x), len(y)

    def _squares(self, rows: Ints, columns: Ints) -> Floats:
        squares = np.empty(len(rows))
        for part in slices(len(rows), self.x.shape[1]):
            steps = self.x.take(rows[part], axis=0) - self.y.take(columns[part], axis=0)
            squares[part] = np.einsum("ij,ij->i", steps, steps)
        return squares

    def _raised(self, squares: Floats) -> Floats:
        if self.p != 2:
            squares **= self.p / 2
        return squares

    def at(self, rows: Ints, columns: Ints) -> Floats:
        return self._raised(self._squares(rows, columns))

    def strips(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        x, y = self.x.take(rows, axis=0), self.y.take(columns, axis=0)
        centre = np.einsum("ij->j", y) / len(y)
        x, y = x - centre, y - centre
        norms = np.einsum("ij,ij->i", x, x)
        left = np.column_stack([x, norms, np.ones(len(x))])
        right = np.vstack([-2 * y.T, np.ones(len(y)), np.einsum("ij,ij->i", y, y)])
        scratch = np.empty((_height(len(columns)), len(columns)))
        for part in slices(len(rows), len(columns)):
            squares = np.matmul(left[part], right, out=scratch[: part.stop - part.start])
            # ‖x‖² + ‖y‖² - 2xy is fast, but loses its digits where the points nearly meet.
            if squares.min() <= (close := 1e-6 * norms[part].max()):
                down, across = np.divmod(np.flatnonzero(squares <= close), len(columns))
                squares[down, across] = self._squares(rows[part][down], columns[across])
            yield part, self._raised(squares)

    def transposed(self) -> PointCost:
        return PointCost(self.y, self.x, self.p)

    @cached_property
    def limits(self) -> tuple[float, float]:
        with np.errstate(over="ignore"):
            spans = np.ptp(np.vstack([self.x, self.y]), axis=0)
            return 0.0, float((spans @ spans) ** (self.p / 2))

    def order(self, rows: Ints) -> Ints:
        """The leaves of a k-d tree: each aligned run of 2, 4, 8... points is one of its cells."""
        order, places = np.arange(len(rows)), np.arange(len(rows))
        for level in range((len(rows) - 1).bit_length(), 1, -1):
            points, firsts, cells = self.x.take(rows[order], axis=0), places[:: 1 << level], places >> level
            low = np.minimum.reduceat(points, firsts)
            spans = np.maximum.reduceat(points, firsts) - low
            axes, each = spans.argmax(axis=1), np.arange(len(firsts))
            start, span = low[each, axes], np.maximum(spans[each, axes], 1e-300)
            along = (points[places, axes[cells]] - start[cells]) / span[cells]
            order = order[np.argsort(2 * cells + along, kind="stable")]
        return order


class MatrixCost(Cost):
    """The user's own costs."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self.shape = matrix.shape[0], matrix.shape[1]

    def at(self, rows: Ints, columns: Ints) -> Floats:
        return self.matrix[rows, columns]

    def strips(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        is_whole = np.array_equal(columns, np.arange(self.shape[1]))
        for part in slices(len(rows), len(columns)):
            strip = self.matrix[rows[part]]
            yield part, strip if is_whole else strip.take(columns, axis=1)

    def views(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        if not all(map(np.array_equal, (rows, columns), map(np.arange, self.shape))):
            return self.strips(rows, columns)
        return ((part, self.matrix[part]) for part in slices(*self.shape))

    def transposed(self) -> MatrixCost:
        return MatrixCost(self.matrix.T)

    @cached_property
    def limits(self) -> tuple[float, float]:
        least = float(self.matrix.min())
        if least == np.inf:
            return 0.0, 0.0
        return least, float(self.matrix.max(initial=least, where=self.matrix < np.inf))


class WithDummy(Cost):
    """Partial transport as full transport: a dummy row and column take what stays behind, at no cost."""

    def __init__(self, inner: Cost) -> None:
        self.inner = inner
        self.shape = inner.shape[0] + 1, inner.shape[1] + 1

    def at(self, rows: Ints, columns: Ints) -> Floats:
        height, width = self.inner.shape
        costs = self.inner.at(rows % height, columns % width)
        costs[(rows == height) | (columns == width)] = 0
        costs[(rows == height) & (columns == width)] = np.inf
        return costs

    def strips(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        height, width = self.inner.shape
        spare = np.flatnonzero(columns == width)
        for part, strip in self.inner.strips(rows % height, columns % width):
            strip[:, spare] = 0
            for row in np.flatnonzero(rows[part] == height):
                strip[row] = np.where(columns == width, np.inf, 0)
            yield part, strip

    def transposed(self) -> WithDummy:
        return WithDummy(self.inner.transposed())

    @property
    def limits(self) -> tuple[float, float]:
        least, most = self.inner.limits
        return min(least, 0.0), max(most, 0.0)

    def order(self, rows: Ints) -> Ints:
        real = np.flatnonzero(rows < self.inner.shape[0])
        return np.concatenate(
            [real[self.inner.order(rows[real])], np.flatnonzero(rows == self.inner.shape[0])]
        )


class WeightedCost(Cost):
    """A cost under the duals of side constraints: times `by_row + by_column`, except for `overrides`."""

    def __init__(self, inner: Cost, by_row: Floats, by_column: Floats, overrides: Plan) -> None:
        self.inner, self.by_row, self.by_column = inner, by_row, by_column
        self.shape = inner.shape
        positions = overrides.rows * self.shape[1] + overrides.columns
        order = np.argsort(positions, kind="stable")
        self.overrides = overrides.only(order)
        self._positions = np.append(positions[order], math.prod(self.shape))

    def at(self, rows: Ints, columns: Ints) -> Floats:
        costs = self.inner.at(rows, columns)
        np.multiply(costs, self.by_row[rows] + self.by_column[columns], out=costs, where=costs < np.inf)
        positions = rows * self.shape[1] + columns
        slots = np.searchsorted(self._positions, positions)
        found = self._positions[slots] == positions
        costs[found] = self.overrides.amounts[slots[found]]
        return costs

    def strips(self, rows: Ints, columns: Ints) -> Iterator[tuple[slice, Floats]]:
        down, across = np.full(self.shape[0], -1), np.full(self.shape[1], -1)
        down[rows] = np.arange(len(rows))
        distinct, firsts = np.unique(columns, return_index=True)
        across[distinct] = firsts
        placed = Plan(down[self.overrides.rows], across[self.overrides.columns], self.overrides.amounts)
        placed = placed.only((placed.rows >= 0) & (placed.columns >= 0))
        placed = placed.only(np.argsort(placed.rows, kind="stable"))
        by_column = self.by_column[columns] if self.by_column.any() else 0.0
        keeps_infinity = self.by_row.min() + self.by_column.min() > 0
        for part, strip in self.inner.strips(rows, columns):
            where = True if keeps_infinity else strip < np.inf
            np.multiply(strip, self.by_row[rows[part], None] + by_column, out=strip, where=where)
            own = slice(*np.searchsorted(placed.rows, (part.start, part.stop)))
            strip[placed.rows[own] - part.start, placed.columns[own]] = placed.amounts[own]
            yield part, strip

    def transposed(self) -> WeightedCost:
        rows, columns, costs = self.overrides
        return WeightedCost(self.inner.transposed(), self.by_column, self.by_row, Plan(columns, rows, costs))

    @property
    def limits(self) -> tuple[float, float]:
        most = max(map(abs, self.inner.limits)) * (np.abs(self.by_row).max() + np.abs(self.by_column).max())
        most = np.abs(self.overrides.amounts).max(initial=most, where=self.overrides.amounts < np.inf)
        return -float(most), float(most)

    def order(self, rows: Ints) -> Ints:
        return self.inner.order(rows)


def with_dummy(cost: Cost, a: Floats, b: Floats, stays: tuple[float, float]) -> tuple[Cost, Floats, Floats]:
    """A full transport of mass 1 whose plan, scaled up, leaves the masses `stays` in `a` and in `b`."""
    if any(stays):
        cost, a, b = WithDummy(cost), np.append(a, stays[1]), np.append(b, stays[0])
    return cost, a / float(a.sum()), b / float(b.sum())
