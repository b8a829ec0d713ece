"""What can be reached from where. Only total and average reward need to know."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csgraph, csr_array

from lpdsl import Bools, Floats, Ints
from lpdsl_plugins.mdp.arrays import Moves


def distances(moves: Moves, sources: Bools) -> Floats:
    """The fewest moves from any source to each state; infinite where there is no way."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    found = csgraph.dijkstra(
        csr_array(moves), indices=np.flatnonzero(sources), unweighted=True, min_only=True
    )
    return np.asarray(found)


def recurrent_classes(moves: Moves, ending: Bools) -> Ints:
    """For each state of a chain, a number for the closed class that it lies in, or -1."""
    graph = csr_array(moves)
    count, classes = csgraph.connected_components(graph, connection="strong")
    sources = np.repeat(classes, np.diff(graph.indptr))
    is_open = np.zeros(count, bool)
    is_open[sources[sources != classes[graph.indices]]] = True
    is_open[classes[ending]] = True
    return np.where(is_open[classes], -1, classes)


def leaders(classes: Ints, weights: Floats) -> Ints:
    """The state with the largest weight in each closed class."""
    members = np.flatnonzero(classes >= 0)
    members = members[np.lexsort((-weights[members], classes[members]))]
    return members[np.diff(classes[members], prepend=-1) > 0]
