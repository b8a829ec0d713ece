"""Christofides' tour: a minimum spanning tree, a minimum matching of its odd cities, and shortcuts."""

from __future__ import annotations

import dataclasses

import numpy as np

import lpdsl
from lpdsl import Matrix, Options, Progress
from lpdsl_plugins.tsp.arrays import Array
from lpdsl_plugins.tsp.formulations import degree_problem, first_edges
from lpdsl_plugins.tsp.fragments import greedy_tour
from lpdsl_plugins.tsp.held_karp import Stopped
from lpdsl_plugins.tsp.instance import Instance
from lpdsl_plugins.tsp.relaxation import Matching


def spanning_tree(instance: Instance, options: Options) -> Array:
    """Prim's algorithm, which needs one row of distances at a time. Gives the edges as pairs."""
    outside, edges = np.arange(1, instance.size), []
    reach, via, city = np.full(len(outside), np.inf), np.zeros(len(outside), np.int64), 0
    while len(outside):
        if options.should_stop():
            raise Stopped
        lengths = instance.between(np.array([city]), outside)
        via[lengths < reach] = city
        place = int(np.minimum(reach, lengths, out=reach).argmin())
        city = int(outside[place])
        edges.append((via[place], city))
        outside[place], reach[place], via[place] = outside[-1], reach[-1], via[-1]
        outside, reach, via = outside[:-1], reach[:-1], via[:-1]
    return np.array(edges, np.int64).reshape(-1, 2)


def perfect_matching(instance: Instance, options: Options) -> Array:
    """The shortest, as pairs: by the tour's own LP, with Edmonds' odd sets in place of subtours."""
    tails, heads = greedy_tour(instance).reshape(-1, 2).T
    graph = Matching(instance, False, *first_edges(instance, tails, heads, False))
    keys = graph.pairs.take(graph.positions(graph.tails, graph.heads))
    problem = degree_problem(graph, Matrix.empty(0, keys.size), {"edge": keys})
    quiet = dataclasses.replace(options, report=lambda _: options.report(Progress(note="matching")))
    found = lpdsl.branch_and_bound(problem.replace(pricers=(graph.priced_columns,)), quiet)
    if found.values is None or (found.status != "optimal" and options.should_stop()):
        raise Stopped
    return np.column_stack([graph.tails, graph.heads])[found.values > 0.5]


def christofides_tour(instance: Instance, options: Options) -> Array:
    """At most half as long again as the optimum, where distances meet the triangle inequality."""
    if instance.size < 4:
        return np.arange(instance.size)
    tree = spanning_tree(instance, options)
    odd = np.flatnonzero(np.bincount(tree.ravel()) % 2)
    edges = np.concatenate([tree, odd[perfect_matching(instance.among(odd), options)]])
    unused: list[list[int]] = [[] for _ in range(instance.size)]
    for a, b in edges.tolist():
        unused[a].append(b)
        unused[b].append(a)
    # Hierholzer's walk over every edge once.
    path, walk = [0], []
    while path:
        if unused[path[-1]]:
            path.append(unused[path[-1]].pop())
            unused[path[-1]].remove(path[-2])
        else:
            walk.append(path.pop())
    return np.array(list(dict.fromkeys(walk)))
