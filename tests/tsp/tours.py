"""Random instances, and answers by brute force."""

import itertools

import numpy as np

import lpdsl

MATRIX_MODEL = """
param n
set C = 1..n
param d[C, C]
use trip = tsp(d)
"""


def distances(kind, size, seed):
    random = np.random.default_rng(seed)
    if kind in ("plane", "grid"):
        points = random.random((size, 2)) * 100 if kind == "plane" else random.integers(0, 3, (size, 2))
        return np.linalg.norm(points[:, None] - points, axis=2)
    matrix = random.integers(-20 if kind == "negative" else 0, 60, (size, size)).astype(float)
    if kind.startswith("sparse"):
        matrix[random.random((size, size)) < 0.35] = np.inf
    if kind in ("symmetric", "negative", "sparse"):
        matrix = np.triu(matrix, 1) + np.triu(matrix, 1).T
    np.fill_diagonal(matrix, 0)
    return matrix


KINDS = ("plane", "grid", "symmetric", "negative", "sparse", "asymmetric", "sparse asymmetric")


def solve(matrix, extra="", data=None, **options):
    return lpdsl.solve(
        text=MATRIX_MODEL + extra, data={"n": len(matrix), "d": matrix, **(data or {})}, **options
    )


def every_tour(size):
    """A row for each tour from city 0, in both directions."""
    return np.array([(0, *rest) for rest in itertools.permutations(range(1, size))])


def totals(matrix, tours):
    return matrix[tours, np.roll(tours, -1, axis=-1)].sum(axis=-1)


def tour_of(result, name="trip"):
    """The reported tour, counted from 0, for cities that are numbered from 1."""
    tour = np.array(list(result[f"{name}.tour"].values())) - 1
    assert sorted(tour) == list(range(len(tour)))
    return tour
