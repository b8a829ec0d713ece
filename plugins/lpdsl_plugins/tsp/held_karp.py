"""The dynamic program of Held and Karp (1962), a layer of subsets at a time."""

from __future__ import annotations

import numpy as np

from lpdsl import Array, Options, Progress
from lpdsl_plugins.tsp.instance import Instance

#: Subsets that are extended together, few enough to stay in the processor's cache.
_CHUNK = 2048


def bytes_needed(size: int) -> int:
    """A length for each subset of the other cities and each last city, and a little for the subsets."""
    return (9 * size + 8) << max(size - 1, 0)


def shortest_tour(instance: Instance, options: Options) -> Array:
    """The best order of the cities. It takes a forbidden leg only if every order does."""
    distances, others = instance.penalised(), instance.size - 1
    if instance.is_integral and np.abs(distances).max() * instance.size < 2**24:
        distances = distances.astype(np.float32)  # These sums are exact in half the memory.
    inner, bits = distances[1:, 1:], 1 << np.arange(others, dtype=np.int32)[:, None]
    sizes = np.bitwise_count(np.arange(1 << others, dtype=np.int32))
    layers = [np.flatnonzero(sizes == 1).astype(np.int32)][:others]
    # tables[k][c, s] is the shortest path from city 0 through the subset layers[k][s] that ends at c.
    tables = [np.where(np.eye(others, dtype=bool), distances[0, 1:], np.inf)]
    for count in range(2, others + 1):
        layers.append(np.flatnonzero(sizes == count).astype(np.int32))
        subsets, larger = layers[-2:]
        options.report(Progress(note=f"subsets of {len(tables) + 1} of {others} cities"))
        extended = _extended(tables[-1], inner, options)
        table = np.full((others, len(larger)), np.inf, distances.dtype)
        # Adding a city to the subsets that lack it keeps their order, so no lookup is needed.
        for city, bit in enumerate(bits):
            options.raise_if_stopped()
            table[city, np.flatnonzero(larger & bit != 0)] = extended[city].compress(subsets & bit == 0)
        tables.append(table)
    tour, subset = [0], (1 << others) - 1
    for subsets, table in zip(layers[::-1], tables[::-1], strict=False):
        last = int((table[:, np.searchsorted(subsets, subset)] + distances[1:, tour[-1]]).argmin())
        tour.append(last + 1)
        subset ^= 1 << last
    return np.array(tour[::-1])


def _extended(table: Array, distances: Array, options: Options) -> Array:
    """For each city and subset, the shortest path through the subset and on to that city."""
    result = np.empty_like(table)
    for first in range(0, table.shape[1], _CHUNK):
        options.raise_if_stopped()
        part = table[:, first : first + _CHUNK]
        best, sums = part[0] + distances[0, :, None], np.empty(part.shape, part.dtype)
        for lengths, onward in zip(part[1:], distances[1:, :, None], strict=True):
            np.minimum(best, np.add(lengths, onward, out=sums), out=best)
        result[:, first : first + _CHUNK] = best
    return result
