"""Instances from a model's tables and params."""

from __future__ import annotations

import numpy as np

from lpdsl import Array, Index, ModelError, Table, Values
from lpdsl_plugins.tsp.instance import LARGEST, MAX_MATRIX, CityMap, Instance
from lpdsl_plugins.tsp.metrics import globe, plane

_LATITUDES, _LONGITUDES = ("latitude", "lat"), ("longitude", "lon", "lng", "long")


def from_table(table: Table) -> Instance:
    """Cities with `x` and `y`, and perhaps `z`; or with `latitude` and `longitude` in degrees."""
    _check_cities(table.index, table.name)
    latitude, longitude = (
        next((name for name in names if name in table), None) for names in (_LATITUDES, _LONGITUDES)
    )
    flat = "x" in table and "y" in table
    if latitude and longitude:
        if flat:
            hint = "rename or remove the pair that should not set the distances"
            raise ModelError(f"{table.name} has both x and y, and {latitude} and {longitude}", None, hint)
        degrees = np.column_stack([_within(table, latitude, 90), _within(table, longitude, 360)])
        return Instance(table.index, globe(degrees), city_map=CityMap(degrees[:, ::-1], True))
    if not flat:
        message = f"{table.name} needs the columns x and y, or latitude and longitude"
        raise ModelError(message, None, f"its columns are: {', '.join(list(table.cells)[:20])}")
    coordinates = np.column_stack([_within(table, axis, LARGEST) for axis in "xyz" if axis in table])
    return Instance(table.index, plane(coordinates), city_map=CityMap(coordinates[:, :2]))


def _within(table: Table, heading: str, limit: float) -> Array:
    numbers = table.numbers(heading).astype(np.float64)
    if len(faulty := np.flatnonzero(np.abs(numbers) > limit)):
        row = int(faulty[0])
        member = table.index.member(f"{table.name}.{heading}", row)
        message = f"{member} is {numbers[row]:g}, but must lie between {-limit:g} and {limit:g}"
        raise ModelError(message, None, table.column(heading).place(row))
    return numbers


def from_param(distances: Values) -> Instance:
    """From a distance for each pair of cities. A pair that is absent, or at `inf`, cannot be travelled.

    Where the pairs are just one triangle of the matrix, each serves both ways.
    """
    index, name = distances.index, distances.name
    if index.width != 2:
        raise ModelError(f"the distances {name} need two indices, from and to, not {index.width}")
    if distances.array.dtype.kind not in "iuf":
        raise ModelError(f"the distances {name} must all be numbers")
    lengths = distances.to_numpy().ravel().astype(np.float64)
    cities, tails, heads = _ends(index)
    _check_cities(cities, name)
    if len(faulty := np.flatnonzero((tails != heads) & ~(np.abs(lengths) < LARGEST) & (lengths != np.inf))):
        message = (
            f"{index.member(name, int(faulty[0]))} is {lengths[faulty[0]]:g}, which cannot be a distance"
        )
        raise ModelError(message, None, f"a distance lies within ±{LARGEST:g}, or is `inf` to forbid the leg")
    if cities.size > MAX_MATRIX:
        raise ModelError(f"{name} has {cities.size:,} cities, more than the limit of {MAX_MATRIX:,}")
    matrix = np.full((cities.size, cities.size), np.inf)
    matrix[tails, heads] = lengths
    given = np.eye(cities.size, dtype=bool)
    given[tails, heads] = True
    if (given ^ given.T).sum() == cities.size * (cities.size - 1) and _is_ranked(given):
        matrix = np.minimum(matrix, matrix.T)
    return Instance(cities, matrix)


def _is_ranked(given: Array) -> bool:
    """Whether each city has legs to just those after it, in some order. No tour could follow such legs."""
    return len(np.unique(given.sum(axis=1))) == len(given)


def _ends(index: Index) -> tuple[Index, Array, Array]:
    """The cities that the keys name, in order of appearance, and the two of each key."""
    if len(index.factors) == 2:
        rows, columns = (Index([factor], index.words, ["city"]) for factor in index.factors)
        places = rows.locate(columns)
        for these, those, side in ((columns, rows, "second"), (rows, columns, "first")):
            if len(strays := np.flatnonzero(those.locate(these) < 0)):
                stray = these.key_text(int(strays[0]))
                raise ModelError(f"the city {stray} is only in the {side} index of the distances")
        tails, heads = index.parts()
        return rows, tails, places[heads]
    codes = np.concatenate(index.codes())
    distinct = codes[np.sort(np.unique(codes, return_index=True)[1])]
    cities = Index.of(index.words.decode(distinct), ["city"], index.words)
    tails, heads = np.split(cities.find([codes]), 2)
    return cities, tails, heads


def _check_cities(cities: Index, name: str) -> None:
    if cities.width != 1:
        raise ModelError(f"a city is one label, but the keys of {name} have {cities.width} parts")
    if not cities.size:
        raise ModelError(f"{name} has no cities")
