"""The shortest perfect matching, by Edmonds' primal-dual method on one row of distances at a time.

Each unmatched city is the root of a tree of tight edges, matched and unmatched in turn. Potentials rise at
even depths and fall at odd ones until an edge becomes tight. It extends a tree, closes an odd cycle that
shrinks into a blossom, or joins two trees and so matches their roots.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpdsl import Array, Options
from lpdsl_plugins.tsp.instance import Instance

_Edge = tuple[int, int]
#: How the potentials of a blossom move.
_EVEN, _ODD, _OUTSIDE = 1, -1, 0


class _Blossom:
    """A city, or an odd cycle of blossoms. The first child has the `base`, which is not matched within.

    Edge `i` leads from child `i` to the next, and is matched if `i` is odd.
    """

    def __init__(self, base: int, children: Sequence[_Blossom] = (), edges: Sequence[_Edge] = ()) -> None:
        self.base, self.children, self.edges = base, list(children), list(edges)
        self.cities: Array = np.concatenate([child.cities for child in children] or [np.array([base])])
        #: Its dual, while it lies within another.
        self.dual = np.inf
        #: At an odd depth, the edge from its parent in the tree.
        self.entry = (-1, -1)

    def place_of(self, city: int) -> int:
        return next(place for place, child in enumerate(self.children) if city in child.cities)


class _Forest:
    """The arrays have an entry for each city, and most describe the outermost blossom that holds it."""

    def __init__(self, instance: Instance) -> None:
        self._instance, self._roots = instance, np.arange(instance.size)
        self.mates = np.full(instance.size, -1)
        self._potentials = instance.between(self._roots, instance.nearest(1)[:, 0]) / 2
        self._outer = np.array([_Blossom(city) for city in range(instance.size)])
        self._signs, self._duals = np.full(instance.size, float(_EVEN)), np.full(instance.size, np.inf)
        #: No edge to an even city of another blossom has less slack. It is made exact when it reaches 0.
        self._slacks = np.zeros(instance.size)

    def step(self) -> None:
        signs = self._signs
        waits = np.where(signs == _ODD, self._duals, self._slacks / np.maximum(1 + signs, 1))
        city = int(waits.argmin())
        if (wait := waits[city]) > 0:
            moves = wait * signs
            self._potentials += moves
            self._duals += moves
            self._slacks -= moves + wait
        if signs[city] == _ODD:
            self._expand(self._outer[city])
            return
        other = self._scan(city)
        if self._slacks[city] > 1e-13 * (abs(self._potentials[city]) + abs(self._potentials[other])):
            return
        if signs[city] == _OUTSIDE:
            blossom = self._outer[city]
            blossom.entry = other, city
            self._label(blossom, _ODD, self._roots[other])
            self._label(self._outer[self.mates[blossom.base]], _EVEN, self._roots[other])
        elif self._roots[city] == self._roots[other]:
            self._shrink(city, other)
        else:
            self._augment(city, other)

    def _scan(self, city: int) -> int:
        """Updates the slacks from this city's edges, and gives the even city to which it has the least."""
        slacks = self._instance.row(city) - self._potentials
        slacks -= self._potentials[city]
        slacks[self._outer[city].cities] = np.inf
        if self._signs[city] == _EVEN:
            np.minimum(self._slacks, slacks, out=self._slacks)
        slacks = np.where(self._signs == _EVEN, slacks, np.inf)
        other = int(slacks.argmin())
        self._slacks[city] = slacks[other]
        return other

    def _label(self, blossom: _Blossom, sign: int, root: int) -> None:
        rising = blossom.cities[self._signs[blossom.cities] != _EVEN] if sign == _EVEN else []
        self._signs[blossom.cities], self._roots[blossom.cities] = sign, root
        for city in rising:
            self._scan(city)

    def _ancestors(self, city: int) -> list[tuple[_Blossom, _Edge]]:
        """The blossoms from this city's to the root, each with its edge to the next."""
        path = []
        while city >= 0:
            blossom = self._outer[city]
            odd = self._signs[city] == _ODD
            inside, city = blossom.entry[::-1] if odd else (blossom.base, int(self.mates[blossom.base]))
            path.append((blossom, (inside, city)))
        return path

    def _shrink(self, city: int, other: int) -> None:
        down, up = self._ancestors(city), self._ancestors(other)
        while down and up and down[-1][0] is up[-1][0]:
            top, _ = down.pop()[0], up.pop()
        down.reverse()
        children = [top, *(child for child, _ in down + up)]
        edges = [*(edge[::-1] for _, edge in down), (city, other), *(edge for _, edge in up)]
        for child in children:
            child.dual = self._duals[child.base]
        blossom = _Blossom(top.base, children, edges)
        self._outer[blossom.cities], self._duals[blossom.cities] = blossom, 0
        self._label(blossom, _EVEN, self._roots[city])

    def _expand(self, blossom: _Blossom) -> None:
        """The children on the even way from its entry to its base stay in the tree."""
        children, edges, entered = blossom.children, blossom.edges, blossom.place_of(blossom.entry[1])
        if entered % 2:
            children, edges = [children[0], *children[:0:-1]], [edge[::-1] for edge in edges[::-1]]
            entered = len(children) - entered
        for place, child in enumerate(children):
            self._outer[child.cities], self._duals[child.cities] = child, child.dual
            child.entry = blossom.entry if place == entered else edges[place][::-1]
            sign = _OUTSIDE if place > entered else _EVEN if place % 2 else _ODD
            self._label(child, sign, self._roots[blossom.base])

    def _augment(self, city: int, other: int) -> None:
        """Exchanges the matched and unmatched edges on the way between the two roots."""
        paths = self._ancestors(city), self._ancestors(other)
        waiting = []
        for one, two in [(city, other), *(edge for path in paths for _, edge in path[1::2])]:
            self.mates[one], self.mates[two] = two, one
            waiting += [(self._outer[one], one), (self._outer[two], two)]
        while waiting:
            blossom, base = waiting.pop()
            if base != blossom.base:
                first, blossom.base = blossom.place_of(base), base
                children = blossom.children = blossom.children[first:] + blossom.children[:first]
                blossom.edges = blossom.edges[first:] + blossom.edges[:first]
                waiting.append((children[0], base))
                for place in range(1, len(children), 2):
                    one, two = blossom.edges[place]
                    self.mates[one], self.mates[two] = two, one
                    waiting += [(children[place], one), (children[place + 1], two)]
        self._signs[(self._roots == self._roots[city]) | (self._roots == self._roots[other])] = _OUTSIDE


def perfect_matching(instance: Instance, options: Options) -> Array:
    """As pairs. The distances are symmetric and finite, and the number of cities is even."""
    forest = _Forest(instance)
    while forest.mates.min() < 0:
        options.raise_if_stopped()
        forest.step()
    firsts = np.flatnonzero(forest.mates > np.arange(instance.size))
    return np.column_stack([firsts, forest.mates[firsts]])
