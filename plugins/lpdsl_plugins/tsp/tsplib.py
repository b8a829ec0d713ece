"""Reads TSPLIB problems, and reads and writes their tours."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lpdsl import Array, Index
from lpdsl_plugins.tsp.fragments import Fragments
from lpdsl_plugins.tsp.instance import MAX_MATRIX, CityMap, Geometry, Instance
from lpdsl_plugins.tsp.metrics import TSPLIB_METRICS, decimal_degrees
from lpdsl_plugins.tsp.sections import Sections

_WEIGHTS = "EDGE_WEIGHT_SECTION"
_COORDINATES = "NODE_COORD_SECTION"
_DISPLAY = "DISPLAY_DATA_SECTION"
_FIXED = "FIXED_EDGES_SECTION"
_EDGES = "EDGE_DATA_SECTION"
_TOUR = "TOUR_SECTION"
_TRIANGLES = [
    f"{half}_{diagonal}{order}"
    for half in ("UPPER", "LOWER")
    for diagonal in ("", "DIAG_")
    for order in ("ROW", "COL")
]


def read_tsplib(path: str | os.PathLike[str]) -> Instance:
    """A symmetric or asymmetric problem, with the distances that its format defines."""
    file = Sections(Path(path))
    kind = file.choice("TYPE", ["TSP", "ATSP"], default="")
    size = file.dimension()
    metric = file.choice("EDGE_WEIGHT_TYPE", [*TSPLIB_METRICS, "EXPLICIT"])
    distances: Array | Geometry
    city_map = None
    if metric == "EXPLICIT":
        distances = _matrix(file, size, symmetric=kind == "TSP")
        if _COORDINATES in file.parts:
            solid = file.parts.get("NODE_COORD_TYPE", [""])[0].upper() == "THREED_COORDS"
            city_map = CityMap(_coordinates(file, _COORDINATES, size, 3 if solid else 2)[:, :2])
    else:
        if _WEIGHTS in file.parts:
            file.fail(f"{_WEIGHTS} needs EDGE_WEIGHT_TYPE EXPLICIT, not {metric}", file.parts[_WEIGHTS].line)
        dimensions, geometry = TSPLIB_METRICS[metric]
        coordinates = _coordinates(file, _COORDINATES, size, dimensions)
        distances = geometry(coordinates)
        on_globe = metric == "GEO"
        city_map = CityMap(
            decimal_degrees(coordinates)[:, ::-1] if on_globe else coordinates[:, :2], on_globe
        )
    if _DISPLAY in file.parts:
        city_map = CityMap(_coordinates(file, _DISPLAY, size, 2))
    cities = Index.range(1, size, "city")
    if _EDGES in file.parts:
        distances = _only_listed(file, Instance(cities, distances), symmetric=kind != "ATSP")
    fixed = _pairs(file, _FIXED, size) if _FIXED in file.parts else None
    instance = Instance(cities, distances, fixed, city_map, directed=kind == "ATSP" and fixed is not None)
    if fixed is not None:
        _check_fixed(file, instance)
    return instance


def _check_fixed(file: Sections, instance: Instance) -> None:
    paths = Fragments(instance, not instance.symmetric)
    listed = np.isfinite(instance.between(*instance.fixed.T))
    for number, (tail, head) in enumerate(instance.fixed.tolist()):
        if not (listed[number] and paths.can_hold(tail, head)):
            why = "together with those before it" if listed[number] else f"since {_EDGES} does not list it"
            message = f"no tour can have the fixed edge {tail + 1} {head + 1}, {why}"
            file.fail(message, file.parts[_FIXED].line_of(2 * number))


def _coordinates(file: Sections, keyword: str, size: int, dimensions: int) -> Array:
    part, width = file.require(keyword), dimensions + 1
    file.numbers(keyword)
    counts = np.array([len(line.split()) for line in part.text.split("\n")])
    if len(faulty := np.flatnonzero(counts % width)):
        message = f"a city needs its number and {dimensions} coordinates, not {counts[faulty[0]]} numbers"
        file.fail(message, part.line + int(faulty[0]))
    numbers = file.numbers(keyword, size * width, f"DIMENSION {size} needs")
    places = np.arange(size) * width
    cities = file.cities(keyword, numbers, places, size)
    file.require_distinct(keyword, cities, places)
    return numbers.reshape(size, width)[np.argsort(cities), 1:]


def _matrix(file: Sections, size: int, symmetric: bool) -> Array:
    layout = file.choice("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
    why = f"{layout} of DIMENSION {size} needs"
    if layout == "FULL_MATRIX":
        matrix = file.numbers(_WEIGHTS, size * size, why).reshape(size, size)
        if symmetric and len(uneven := np.argwhere(np.tril(matrix != matrix.T))):
            i, j = uneven[0].tolist()
            file.fail(
                f"from {i + 1} to {j + 1} is {matrix[i, j]:.15g}, but the way back is {matrix[j, i]:.15g}",
                file.parts[_WEIGHTS].line_of(i * size + j),
                "where the two directions differ, TYPE must be ATSP",
            )
        return matrix
    skipped = 0 if "DIAG" in layout else 1
    numbers = file.numbers(_WEIGHTS, size * (size + 1) // 2 - skipped * size, why)
    # One triangle by columns is the other by rows.
    upper = layout.startswith("UPPER") == layout.endswith("ROW")
    rows, columns = np.triu_indices(size, skipped) if upper else np.tril_indices(size, -skipped)
    matrix = np.zeros((size, size))
    matrix[rows, columns] = matrix[columns, rows] = numbers
    return matrix


def _pairs(file: Sections, keyword: str, size: int) -> Array:
    cities, part = file.list_of_cities(keyword, size), file.parts[keyword]
    if len(cities) % 2:
        file.fail("an edge needs two cities", part.line_of(len(cities) - 1))
    pairs = cities.reshape(-1, 2)
    if len(loops := np.flatnonzero(pairs[:, 0] == pairs[:, 1])):
        file.fail(f"an edge joins city {pairs[loops[0], 0] + 1} to itself", part.line_of(2 * int(loops[0])))
    return pairs


def _adjacent_pairs(file: Sections, size: int) -> Array:
    """From lists that each give a city, its neighbours and -1."""
    numbers = file.numbers(_EDGES)
    if numbers[-2:].tolist() != [-1, -1]:
        file.fail(f"{_EDGES} does not end with a second -1", file.parts[_EDGES].line_of(len(numbers)))
    places = np.flatnonzero(numbers != -1)
    cities = file.cities(_EDGES, numbers, places, size)
    opens = numbers[places - 1] == -1
    return np.column_stack([cities[opens][np.cumsum(opens) - 1], cities]).compress(~opens, axis=0)


def _only_listed(file: Sections, complete: Instance, symmetric: bool) -> Array:
    """The distances of a graph that has only the edges that the file lists."""
    if complete.size > MAX_MATRIX:
        file.fail(f"{_EDGES} is limited to {MAX_MATRIX:,} cities", file.parts[_EDGES].line)
    by_edge = file.choice("EDGE_DATA_FORMAT", ["EDGE_LIST", "ADJ_LIST"]) == "EDGE_LIST"
    tails, heads = (
        _pairs(file, _EDGES, complete.size) if by_edge else _adjacent_pairs(file, complete.size)
    ).T
    matrix = np.full((complete.size, complete.size), np.inf)
    matrix[tails, heads] = complete.between(tails, heads)
    return np.minimum(matrix, matrix.T) if symmetric else matrix


def read_tour(path: str | os.PathLike[str]) -> list[int]:
    """The cities of a `.tour` file in order, counted from 1."""
    file = Sections(Path(path))
    file.choice("TYPE", ["TOUR"], default="TOUR")
    size = file.dimension() if "DIMENSION" in file.parts else int((file.numbers(_TOUR) != -1).sum())
    cities = file.list_of_cities(_TOUR, size)
    file.require_distinct(_TOUR, cities, np.arange(len(cities)))
    if len(cities) != size:
        message = f"the tour has {len(cities):,} cities, but DIMENSION is {size:,}"
        file.fail(message, file.parts[_TOUR].line_of(len(cities)))
    return [city + 1 for city in cities.tolist()]


def tour_text(cities: Iterable[int], name: str, comment: str = "") -> str:
    """A `.tour` file of these cities, counted from 1."""
    numbers = [str(city) for city in cities]
    fields = {"NAME": name, "COMMENT": comment, "TYPE": "TOUR", "DIMENSION": str(len(numbers))}
    heading = [f"{keyword} : {' '.join(text.split())}" for keyword, text in fields.items() if text]
    return "\n".join([*heading, _TOUR, *numbers, "-1", "EOF", ""])
