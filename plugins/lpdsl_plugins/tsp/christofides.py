"""Christofides' tour: a minimum spanning tree, a minimum matching of its odd cities, and shortcuts."""

from __future__ import annotations

import numpy as np

from lpdsl import Array, Options
from lpdsl_plugins.tsp.instance import Instance
from lpdsl_plugins.tsp.matching import perfect_matching
from lpdsl_plugins.tsp.shrinking import neighbours


def spanning_tree(instance: Instance, options: Options) -> Array:
    """Prim's algorithm, which needs one row of distances at a time. Gives the edges as pairs."""
    outside, edges = np.arange(1, instance.size), []
    reach, via, city = np.full(len(outside), np.inf), np.zeros(len(outside), np.int64), 0
    while len(outside):
        options.raise_if_stopped()
        lengths = instance.between(np.array([city]), outside)
        via[lengths < reach] = city
        place = int(np.minimum(reach, lengths, out=reach).argmin())
        city = int(outside[place])
        edges.append((via[place], city))
        outside[place], reach[place], via[place] = outside[-1], reach[-1], via[-1]
        outside, reach, via = outside[:-1], reach[:-1], via[:-1]
    return np.array(edges, np.int64).reshape(-1, 2)


def christofides_tour(instance: Instance, options: Options) -> Array:
    """At most half as long again as the optimum, where distances meet the triangle inequality."""
    if instance.size < 4:
        return np.arange(instance.size)
    tree = spanning_tree(instance, options)
    odd = np.flatnonzero(np.bincount(tree.ravel()) % 2)
    edges = np.concatenate([tree, odd[perfect_matching(instance.among(odd), options)]])
    unused = neighbours(instance.size, *edges.T)
    # Hierholzer's walk over every edge once.
    path, walk = [0], []
    while path:
        if unused[path[-1]]:
            path.append(unused[path[-1]].pop())
            unused[path[-1]].remove(path[-2])
        else:
            walk.append(path.pop())
    return np.array(list(dict.fromkeys(walk)))
