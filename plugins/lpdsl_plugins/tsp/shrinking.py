"""Finds cuts of small weight in the graph of an LP solution by merging its nodes."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from lpdsl import Array
from lpdsl_plugins.tsp.cuts import most_cuts

#: A cut that is violated by less is not worth a row.
_SLIGHT = 1e-4


def neighbours(size: int, tails: Array, heads: Array) -> list[list[int]]:
    around: list[list[int]] = [[] for _ in range(size)]
    for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
        around[tail].append(head)
        around[head].append(tail)
    return around


class SupportGraph(NamedTuple):
    """The edges that an LP solution uses, between groups of the original nodes."""

    groups: Array
    size: int
    tails: Array
    heads: Array
    weights: Array

    @classmethod
    def of(cls, size: int, tails: Array, heads: Array, weights: Array) -> SupportGraph:
        """With each path of edges at 1 made a single edge, which hides none of the cuts that we look for."""
        nodes = cls(np.arange(size), size, tails, heads, weights).merged(np.arange(size))
        full = nodes.weights > 1 - 1e-6
        around, leaders = neighbours(size, nodes.tails[full], nodes.heads[full]), list(range(size))
        for end in range(size):
            if len(around[end]) == 1:
                previous, node = end, around[end][0]
                while len(around[node]) == 2:
                    previous, node = node, around[node][around[node][0] == previous]
                    leaders[node] = around[end][0]
                around[node] = []
        return nodes.merged(np.unique(leaders, return_inverse=True)[1])

    def merged(self, groups: Array) -> SupportGraph:
        size, tails, heads = int(groups.max()) + 1, groups[self.tails], groups[self.heads]
        keys = np.minimum(tails, heads) * size + np.maximum(tails, heads)
        keys, slots = np.unique(keys[tails != heads], return_inverse=True)
        weights = np.bincount(slots, self.weights[tails != heads], len(keys))
        return SupportGraph(groups[self.groups], size, *np.divmod(keys, size), weights)


class Shrinking:
    """A weighted graph whose nodes are sets of the original ones."""

    def __init__(self, support: SupportGraph) -> None:
        self._groups, size, tails, heads, weights = support
        self._size = size
        self.members = {node: [node] for node in range(size)}
        self.around: dict[int, dict[int, float]] = {node: {} for node in range(size)}
        for tail, head, weight in zip(tails.tolist(), heads.tolist(), weights.tolist(), strict=True):
            self.around[tail][head] = self.around[head][tail] = weight
        #: The weight of the edges that leave each node.
        self.boundary = [sum(edges.values()) for edges in self.around.values()]

    def merge(self, kept: int, gone: int) -> int:
        """Gives the node that now stands for both."""
        if len(self.members[kept]) < len(self.members[gone]):
            kept, gone = gone, kept
        mine, theirs = self.around[kept], self.around.pop(gone)
        self.boundary[kept] += self.boundary[gone] - 2 * theirs.pop(kept, 0.0)
        mine.pop(gone, None)
        for node, weight in theirs.items():
            edges = self.around[node]
            del edges[gone]
            mine[node] = edges[kept] = mine.get(node, 0.0) + weight
        self.members[kept] += self.members.pop(gone)
        return kept

    def as_rows(self, sets: list[list[int]]) -> Array:
        """Each distinct cut as a row of truth values, the smaller sets first."""
        sets = sorted(sets, key=len)[: most_cuts(len(self._groups))]
        rows = np.zeros((len(sets), self._size), bool)
        for row, members in zip(rows, sets, strict=True):
            row[members] = True
        rows ^= rows[:, :1].copy()
        distinct = {row.tobytes(): number for number, row in enumerate(rows) if row.any()}
        return rows[list(distinct.values())][:, self._groups]


def subtours(graph: Shrinking, exactly: bool) -> Array:
    """Sets that edges of weight less than 2 leave. With `exactly`, some are found if there are any.

    The same graph can be searched quickly and then exactly.
    """
    members, around, boundary = graph.members, graph.around, graph.boundary
    found: list[list[int]] = []
    waiting = list(members)
    while len(members) > 1:
        # A node that gives half its weight to one neighbour can join it without hiding a light cut
        # (Padberg and Rinaldi, 1990).
        while waiting:
            if (node := waiting.pop()) not in members:
                continue
            for other, weight in around[node].items():
                if 2 * weight + 1e-9 >= boundary[node] or 2 * weight + 1e-9 >= boundary[other]:
                    was_light = min(boundary[node], boundary[other]) < 2 - _SLIGHT
                    node = graph.merge(node, other)
                    if boundary[node] < (_SLIGHT if was_light else 2 - _SLIGHT) and len(members) > 1:
                        found.append(members[node].copy())
                    waiting.append(node)
                    break
        if len(members) < 2 or found or not exactly:
            break
        waiting = _merge_well_connected(graph, found)
    return graph.as_rows(found)


def _merge_well_connected(graph: Shrinking, found: list[list[int]]) -> list[int]:
    """One phase of Nagamochi and Ibaraki's minimum cut algorithm. Gives the merged nodes."""
    attached = dict.fromkeys(graph.members, 0.0)
    queue = [(0.0, node) for node in attached]
    order: list[int] = []
    pairs, leaving, lightest, length = [], 0.0, 2 - _SLIGHT, 0
    while attached:
        if (node := heapq.heappop(queue)[1]) not in attached:
            continue
        leaving += graph.boundary[node] - 2 * attached.pop(node)
        order.append(node)
        if attached and leaving < lightest:
            lightest, length = leaving, len(order)
        for other, weight in graph.around[node].items():
            if other in attached:
                attached[other] += weight
                heapq.heappush(queue, (-attached[other], other))
                if attached[other] >= 2 - _SLIGHT:
                    pairs.append((node, other))
    if length:
        found.append([member for node in order[:length] for member in graph.members[node]])
    merged_into: dict[int, int] = {}
    for first, second in [*pairs, (order[-2], order[-1])]:
        while first in merged_into:
            first = merged_into[first]
        while second in merged_into:
            second = merged_into[second]
        if first != second:
            kept = merged_into[first] = merged_into[second] = graph.merge(first, second)
            del merged_into[kept]
            if graph.boundary[kept] < 2 - _SLIGHT and len(graph.members) > 1:
                found.append(graph.members[kept].copy())
    return list(set(merged_into.values()))
