"""Distances from coordinates: plain, on the globe, and with each of TSPLIB's roundings."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from lpdsl import Array
from lpdsl_plugins.tsp.instance import Geometry

#: The mean radius of the Earth, in kilometres.
EARTH_RADIUS = 6371.0088
# TSPLIB defines its geographical distances with these two, and its published optima depend on them.
_TSPLIB_PI = 3.141592
_TSPLIB_RADIUS = 6378.388


def _gaps(a: Array, b: Array) -> list[Array]:
    return [np.abs(a[..., axis] - b[..., axis]) for axis in range(a.shape[-1])]


def _squared(a: Array, b: Array) -> Array:
    return reduce(np.add, (gap * gap for gap in _gaps(a, b)))


def _straight(a: Array, b: Array) -> Array:
    return np.asarray(np.sqrt(_squared(a, b)))


def _nearest_whole(lengths: Array) -> Array:
    return np.asarray(np.floor(lengths + 0.5))


def _great_circle(a: Array, b: Array) -> Array:
    """From unit vectors. This form is accurate for points that are close and for points that are opposite."""
    return np.asarray(2 * EARTH_RADIUS * np.arctan2(_straight(a, b), _straight(a, -b)))


def _tsplib_globe(a: Array, b: Array) -> Array:
    across, (apart, together) = np.cos(a[..., 1] - b[..., 1]), (a[..., 0] - b[..., 0], a[..., 0] + b[..., 0])
    cosine = ((1 + across) * np.cos(apart) - (1 - across) * np.cos(together)) / 2
    return np.asarray(np.floor(_TSPLIB_RADIUS * np.arccos(np.clip(cosine, -1, 1)) + 1))


def _unit_vectors(radians: Array) -> Array:
    latitude, longitude = radians.T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def plane(coordinates: Array) -> Geometry:
    """Straight lines, not rounded."""
    return Geometry(coordinates, _straight, coordinates, rounded=False)


def globe(degrees: Array) -> Geometry:
    """Great circles in kilometres, from latitudes and longitudes."""
    vectors = _unit_vectors(np.radians(degrees))
    return Geometry(vectors, _great_circle, EARTH_RADIUS * vectors, rounded=False)


def decimal_degrees(coordinates: Array) -> Array:
    """From TSPLIB's DDD.MM, which is degrees and minutes."""
    whole = np.trunc(coordinates)
    return np.asarray(whole + 5 * (coordinates - whole) / 3)


def tsplib_globe(coordinates: Array) -> Geometry:
    radians = _TSPLIB_PI * decimal_degrees(coordinates) / 180
    return Geometry(radians, _tsplib_globe, _TSPLIB_RADIUS * _unit_vectors(radians))


def _flat(measure: Callable[[Array, Array], Array], norm: float = 2.0) -> Callable[[Array], Geometry]:
    return lambda coordinates: Geometry(coordinates, measure, coordinates, norm)


_EUCLIDEAN = _flat(lambda a, b: _nearest_whole(_straight(a, b)))
_MANHATTAN = _flat(lambda a, b: _nearest_whole(reduce(np.add, _gaps(a, b))), 1.0)
_MAXIMUM = _flat(lambda a, b: _nearest_whole(reduce(np.maximum, _gaps(a, b))), np.inf)

#: By EDGE_WEIGHT_TYPE: how many coordinates a city has, and what makes distances of them.
TSPLIB_METRICS: dict[str, tuple[int, Callable[[Array], Geometry]]] = {
    "EUC_2D": (2, _EUCLIDEAN),
    "EUC_3D": (3, _EUCLIDEAN),
    "MAN_2D": (2, _MANHATTAN),
    "MAN_3D": (3, _MANHATTAN),
    "MAX_2D": (2, _MAXIMUM),
    "MAX_3D": (3, _MAXIMUM),
    "CEIL_2D": (2, _flat(lambda a, b: np.ceil(_straight(a, b)))),
    "ATT": (2, _flat(lambda a, b: np.ceil(np.sqrt(_squared(a, b) / 10)))),
    "GEO": (2, tsplib_globe),
}
