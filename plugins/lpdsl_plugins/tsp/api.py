"""`tsp.solve`: arrays in, arrays out. Cities are numbered from 0."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Array
from lpdsl_plugins.tsp.block import Tour
from lpdsl_plugins.tsp.instance import LARGEST, CityMap, Instance
from lpdsl_plugins.tsp.metrics import plane
from lpdsl_plugins.tsp.sources import from_param


class TourResult:
    """The best tour that was found. Without one, `tour` and `length` are `None`."""

    def __init__(self, result: lpdsl.Result) -> None:
        #: The full result, in which the block is named `model`.
        self.result = result
        self.status = result.status
        #: The cities in the order of their visits, from city 0. The way back to it is not listed.
        self.tour = result["model.tour"].to_numpy() if result.has_solution else None
        self.length = float(result["model.length"]) if result.has_solution else None

    def __repr__(self) -> str:
        return f"TourResult(status={self.status!r}, length={self.length!r}, tour={self.tour!r})"


def solve(
    points: Any = None,
    distances: Any = None,
    *,
    constraints: str = "",
    data: Mapping[str, Any] | None = None,
    method: Any = None,
    time_limit: float | None = None,
) -> TourResult:
    """The shortest closed tour through `points` of shape (n, d), or under `distances` of shape (n, n).

    >>> solve([[0, 0], [3, 4], [0, 4], [3, 0]]).tour.tolist()
    [0, 2, 1, 3]

    `distances[i, j]` is from i to j, and `inf` forbids that leg. `constraints` is `.lpm` text, such as
    `subject to first: model.leg[0, 3] == 1`, and `data` gives the values of its params.
    """
    if (points is None) == (distances is None):
        raise lpdsl.ModelError("give either `points` or `distances`")
    instance = (
        _of_points(_matrix(points, "points"))
        if distances is None
        else _of_distances(_matrix(distances, "distances"))
    )
    return TourResult(
        lpdsl.solve_block(Tour(instance), constraints, data, method=method, time_limit=time_limit)
    )


def _matrix(given: Any, name: str) -> Array:
    try:
        array = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise lpdsl.ModelError(
            f"`{name}` must be a dense array of numbers, with rows of one length"
        ) from None
    if array.ndim != 2 or not array.size:
        raise lpdsl.ModelError(f"`{name}` must have a row for each city, but its shape is {array.shape}")
    return array


def _of_points(points: Array) -> Instance:
    if not (fits := (np.abs(points) <= LARGEST).all(axis=1)).all():
        raise lpdsl.ModelError(
            f"`points[{fits.argmin()}]` has a coordinate that is not a number within ±{LARGEST:g}"
        )
    size, dimensions = points.shape
    if size == dimensions > 3 and not points.diagonal().any():
        hint = "write `distances=`; or, if they are points, add a column of zeros"
        raise lpdsl.ModelError(
            "`points` is square with a diagonal of 0, so it looks like distances", None, hint
        )
    points = np.pad(points, ((0, 0), (0, int(dimensions == 1))))
    return Instance(lpdsl.Index.range(0, size - 1, "city"), plane(points), city_map=CityMap(points[:, :2]))


def _of_distances(distances: Array) -> Instance:
    if len(distances) != distances.shape[1]:
        raise lpdsl.ModelError(f"`distances` must be square, but its shape is {distances.shape}")
    cities = lpdsl.Index.range(0, len(distances) - 1, "city")
    return from_param(lpdsl.Values("distances", cities.cross(cities), distances.ravel()))
