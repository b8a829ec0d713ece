"""Cities and the distances between them. Inside the plugin, a city is its position, counted from 0."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from lpdsl import Array, Index, Options, stoppable

#: Up to this many cities, the distances between coordinates are computed once and kept.
DENSE_CITIES = 2_500
#: A list of edges becomes a full matrix, so it may have this many cities.
MAX_MATRIX = 10_000
#: Larger distances and coordinates are not exact when they are added up.
LARGEST = 1e15
_BAND_ENTRIES = 1_000_000
#: With more cities, even finding their neighbours would hold up a stop.
_MANY_CITIES = 30_000

T = TypeVar("T")


class Geometry(NamedTuple):
    """Distances that follow from coordinates."""

    coordinates: Array
    #: From two arrays of coordinates, whose last axis is the dimension.
    measure: Callable[[Array, Array], Array]
    #: Points whose distances in the `norm` are nearly the real ones, for finding what is close.
    points: Array
    norm: float = 2.0
    rounded: bool = True


class CityMap(NamedTuple):
    """Where a figure puts each city."""

    positions: Array
    on_globe: bool = False


class Instance:
    """A travelling salesman problem. The distance `inf` forbids a leg."""

    def __init__(
        self,
        cities: Index,
        distances: Array | Geometry,
        fixed: Array | None = None,
        city_map: CityMap | None = None,
        directed: bool = False,
    ) -> None:
        self.cities = cities
        self.size = cities.size
        #: Pairs of cities that every tour joins; where distances are asymmetric, in that order.
        self.fixed = np.zeros((0, 2), np.int64) if fixed is None else fixed
        self.city_map = city_map
        self.geometry = distances if isinstance(distances, Geometry) else None
        #: Whether a tour is as good backwards. With `directed`, fixed edges have a direction, so it is not.
        self.symmetric = not directed
        if not isinstance(distances, Geometry):
            self.matrix = np.array(distances, np.float64)
            np.fill_diagonal(self.matrix, 0)
            self.symmetric &= bool((self.matrix == self.matrix.T).all())

    @property
    def is_dense(self) -> bool:
        """Whether `matrix` is small enough to use, or is all that there is."""
        return self.geometry is None or self.size <= DENSE_CITIES

    @cached_property
    def is_integral(self) -> bool:
        """Whether every distance is an integer."""
        return self.geometry.rounded if self.geometry else bool((self.matrix == np.rint(self.matrix)).all())

    @cached_property
    def matrix(self) -> Array:
        everyone = np.arange(self.size)
        return np.concatenate([self._measured(everyone[band, None], everyone) for band in self.bands()])

    def _measured(self, tails: Array, heads: Array) -> Array:
        assert self.geometry is not None
        coordinates = self.geometry.coordinates
        return np.where(tails == heads, 0.0, self.geometry.measure(coordinates[tails], coordinates[heads]))

    def between(self, tails: Array, heads: Array) -> Array:
        """The length of each leg."""
        return self._measured(tails, heads) if self.geometry else np.asarray(self.matrix[tails, heads])

    def row(self, city: int) -> Array:
        """The distances from one city to all. Never write to them."""
        if self.geometry is None or self.is_dense:
            return np.asarray(self.matrix[city])
        return self.geometry.measure(self.geometry.coordinates[city], self.geometry.coordinates)

    def bands(self) -> Iterator[slice]:
        """Runs of cities whose distances to all others take little memory."""
        step = max(1, _BAND_ENTRIES // self.size)
        return (slice(first, min(first + step, self.size)) for first in range(0, self.size, step))

    def rows(self, band: slice) -> Array:
        """A new array of the distances from these cities to all, with `inf` from a city to itself."""
        everyone = np.arange(self.size)
        rows = self.matrix[band].copy() if self.is_dense else self._measured(everyone[band, None], everyone)
        rows[np.arange(len(rows)), everyone[band]] = np.inf
        return rows

    def length(self, tour: Array) -> float:
        return float(self.between(tour, np.roll(tour, -1)).sum())

    def allows(self, tour: Array) -> bool:
        """Whether a tour has every fixed edge and no forbidden leg."""
        following = np.empty(self.size, np.int64)
        following[tour] = np.roll(tour, -1)
        first, second = self.fixed.T
        joined = (following[first] == second) | (self.symmetric & (following[second] == first))
        return bool(joined.all()) and self.length(tour) < np.inf

    def among(self, chosen: Array) -> Instance:
        """The distances between these cities only."""
        cities, geometry = self.cities.take(chosen), self.geometry
        if geometry is None:
            return Instance(cities, self.matrix[np.ix_(chosen, chosen)])
        coordinates, points = geometry.coordinates[chosen], geometry.points[chosen]
        return Instance(cities, geometry._replace(coordinates=coordinates, points=points))

    def nearest(self, count: int, arriving: bool = False) -> Array:
        """For each city, up to `count` others, the nearest first: to go to, or else to be `arriving` from."""
        count = min(count, self.size - 1)
        if arriving and not self.symmetric and self.geometry is None:
            return Instance(self.cities, self.matrix.T).nearest(count)
        if self.is_dense:
            return np.concatenate([_smallest(self.rows(band), count, band.start) for band in self.bands()])
        from scipy.spatial import KDTree

        assert self.geometry is not None
        points = self.geometry.points
        found = np.asarray(KDTree(points).query(points, count + 1, p=self.geometry.norm)[1])
        # Among coincident cities, a city need not be its own nearest.
        itself_last = np.argsort(found == np.arange(self.size)[:, None], axis=1, kind="stable")
        return np.take_along_axis(found, itself_last[:, :count], axis=1)

    def in_time(self, work: Callable[[], T], options: Options) -> T:
        """The result of a few passes over the cities. On very many, it raises `Stopped` at a limit."""
        if self.size <= _MANY_CITIES:
            return work()
        options.raise_if_stopped()
        # Each job would import this anew.
        import scipy.spatial  # noqa: F401

        return stoppable(lambda _: work(), options)

    def simple_bound(self) -> float:
        """No tour is shorter, since each city must be reached and left."""
        cities = np.arange(self.size)[:, None]
        if self.symmetric:
            return float(self.between(cities, self.nearest(2)).sum()) / 2
        leaving, arriving = self.between(cities, self.nearest(1)), self.between(self.nearest(1, True), cities)
        return float(leaving.sum() + arriving.sum()) / 2

    def penalised(self, fixed: bool = True) -> Array:
        """Finite distances that favour any tour with no forbidden leg and, if asked, the `fixed` edges."""
        allowed = np.isfinite(self.matrix)
        first, second = (self.fixed if fixed else self.fixed[:0]).T
        if allowed.all() and not len(first):
            return self.matrix
        penalty = 2 * self.size * float(np.abs(self.matrix[allowed]).max()) + 1
        matrix = np.where(allowed, self.matrix, penalty)
        matrix[first, second] -= penalty
        if self.symmetric:
            matrix[second, first] -= penalty
        return matrix


def _smallest(rows: Array, count: int, first: int) -> Array:
    """For the rows of cities `first` onwards, the `count` other cities with the least entries, in order."""
    width = rows.shape[1]
    # Ties go to the cities that follow, so that coincident cities do not all choose the same few.
    cities = np.arange(first, first + len(rows))[:, None]
    doubled = np.concatenate([rows, rows], axis=1)
    others = np.lib.stride_tricks.sliding_window_view(doubled, width - 1, axis=1)[
        np.arange(len(rows)), cities[:, 0] + 1
    ]
    chosen = np.argpartition(others, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(others, chosen, axis=1), axis=1, kind="stable")
    return np.asarray((np.take_along_axis(chosen, order, axis=1) + cities + 1) % width)
