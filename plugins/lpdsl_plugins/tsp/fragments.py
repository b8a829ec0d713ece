"""The greedy tour: join paths by the best edge that closes no cycle, until one path is left."""

from __future__ import annotations

import numpy as np

from lpdsl import Array
from lpdsl_plugins.tsp.instance import Instance


class Fragments:
    """Paths that cover the cities, starting from the fixed edges."""

    def __init__(self, instance: Instance, directed: bool) -> None:
        self._instance, self._directed = instance, directed
        size = instance.size
        self._neighbours: list[list[int]] = [[] for _ in range(size)]
        self._other_end = list(range(size))
        self._count = size
        self._taken: set[tuple[int, int]] = set()
        # How many more edges may leave and enter each city. Without directions, these are one list.
        self._exits = [1 if directed else 2] * size
        self._entries = [1] * size if directed else self._exits
        self.add(*instance.fixed.T)

    def can_hold(self, tail: int, head: int) -> bool:
        """Whether an edge that was offered is on a path, or will close the only one."""
        if self._count == 1 and self._exits[tail] and self._other_end[tail] == head:
            return True
        return (tail, head) in self._taken or (not self._directed and (head, tail) in self._taken)

    def add(self, tails: Array, heads: Array) -> None:
        """Takes each edge in turn, if it joins two paths."""
        exits, entries, other_end = self._exits, self._entries, self._other_end
        for tail, head in zip(tails.tolist(), heads.tolist(), strict=True):
            if exits[tail] and entries[head] and other_end[tail] != head != tail:
                exits[tail] -= 1
                entries[head] -= 1
                self._neighbours[tail].append(head)
                self._neighbours[head].append(tail)
                first, last = other_end[tail], other_end[head]
                other_end[first], other_end[last] = last, first
                self._taken.add((tail, head))
                self._count -= 1

    def _shortest_joins(self, tails: Array, heads: Array) -> tuple[Array, Array]:
        """Short edges from some of these ends of paths to others, in order."""
        instance = self._instance
        if instance.is_dense:
            lengths = instance.matrix[np.ix_(tails, heads)].ravel()
            count = min(8 * len(tails), len(lengths))
            chosen = np.sort(np.argpartition(lengths, count - 1)[:count])
            pairs = tails[chosen // len(heads)], heads[chosen % len(heads)]
        else:
            near = instance.among(heads).nearest(6)
            pairs = np.repeat(heads, near.shape[1]), heads[near.ravel()]
        order = np.argsort(instance.between(*pairs), kind="stable")
        return pairs[0][order], pairs[1][order]

    def _join_coincident(self) -> None:
        """Chains the cities that lie in one place, which would otherwise all choose the same few."""
        if (geometry := self._instance.geometry) is not None:
            order = np.lexsort(geometry.points.T)
            same = (geometry.points[order[:-1]] == geometry.points[order[1:]]).all(axis=1)
            self.add(order[:-1][same], order[1:][same])

    def tour(self) -> Array:
        """Joins what is left by the shortest edges. Where it must, it takes a forbidden one."""
        self._join_coincident()
        while (before := self._count) > 1:
            ends = np.flatnonzero(self._exits), np.flatnonzero(self._entries)
            tails, heads = self._shortest_joins(*ends)
            self.add(tails, heads)
            if 100 * (before - self._count) < before:
                # Among many equal edges, those of a few cities fill the list. Others as short will do.
                longest = (
                    self._instance.between(tails[-1:], heads[-1:])[0] if self._count < before else np.inf
                )
                for heads in (np.roll(ends[1], 1), ends[1]):
                    short = self._instance.between(ends[0], heads) <= longest
                    self.add(ends[0][short], heads[short])
        previous, city = -1, int(np.flatnonzero(self._entries)[0])
        order = [city]
        for _ in range(self._instance.size - 1):
            around = self._neighbours[city]
            previous, city = city, around[0] if around[0] != previous else around[1]
            order.append(city)
        return np.array(order)


def greedy_tour(instance: Instance) -> Array:
    return Fragments(instance, not instance.symmetric).tour()


def strip_tour(instance: Instance) -> Array:
    """Up and down strips of the map, which takes one sort."""
    if instance.geometry is None:
        return np.arange(instance.size)
    points = instance.geometry.points
    across, along = points[:, np.argsort(-points.std(axis=0))[:2]].T
    strips = np.argsort(np.argsort(across)) // int(np.sqrt(3 * instance.size))
    return np.lexsort((np.where(strips % 2, -along, along), strips))
