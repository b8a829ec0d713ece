"""Finds violated domino-parity inequalities (Letchford, 2000), which include blossoms and combs.

A domino is two disjoint sets A and B that leave some node out. Every tour has
x(δ(A ∪ B)) + x(A : B) ≥ 3, and the excess is the domino's weight. Take an odd number p of dominoes and any
set H, the handle. Let F be the edges that lie in an odd number of δ(H) and the sets A : B. Then the dominoes'
left sides and x(F) add up to an even number, so to at least 3p + 1.

A point breaks that where the weights and x(F) add up to less than 1. The sets A : B and F must cancel to a
cut, which is a linear condition modulo 2 with one equation for each cycle outside a spanning tree. So
Gaussian elimination, lightest first, finds light combinations, and the graph need not be planar.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from lpdsl import Array
from lpdsl_plugins.tsp.cuts import Cuts, most_cuts
from lpdsl_plugins.tsp.shrinking import SupportGraph, neighbours
from lpdsl_plugins.tsp.threads import one_thread

#: A larger graph is searched in windows of this many nodes, with all the others as one.
_WINDOW = 300
#: Rounds of joining sets in pairs.
_LEVELS = 3
#: Dominoes kept for each node.
_KEPT = 12
_HEAVIEST = 0.7
_MOST_DOMINOES = 21
_LEAST_VIOLATION = 0.02
#: For each elimination, how far the weights are shaken to give another basis.
_SHAKES = (0.0, 0.15)
#: Cuts taken for each node.
_YIELD = 0.3
#: A surcharge on each domino, which favours short rows.
_TAX = 0.01


class _Inequality(NamedTuple):
    classes: Array
    table: Array
    limit: int


def domino_parity(support: SupportGraph, random: np.random.Generator) -> Cuts | None:
    """Cuts that a point violates. It must nearly meet the subtour constraints for many to be found."""
    cuts = (
        cut for window in _windows(support, random) if window.size >= 6 for cut in _search(window, random)
    )
    with one_thread():
        found = list(islice(cuts, most_cuts(len(support.groups))))
    if not found:
        return None
    width = max(len(cut.table) for cut in found)
    tables = np.zeros((len(found), width, width), np.int16)
    for table, cut in zip(tables, found, strict=True):
        table[: len(cut.table), : len(cut.table)] = cut.table
    return Cuts(
        np.array([cut.classes for cut in found]), tables, np.array([cut.limit for cut in found], float)
    )


def _windows(support: SupportGraph, random: np.random.Generator) -> Iterator[SupportGraph]:
    count = support.size
    if count <= _WINDOW * 1.3:
        yield support
        return
    around, covered = neighbours(count, support.tails, support.heads), np.zeros(count, bool)
    for centre in random.permutation(count).tolist():
        if not covered[centre]:
            ball, numbers = [centre], [0] * count
            numbers[centre] = 1
            for node in ball:
                for other in around[node]:
                    if not numbers[other] and len(ball) < _WINDOW:
                        ball.append(other)
                        numbers[other] = len(ball)
            covered[ball[: _WINDOW * 9 // 10 + 1]] = True
            yield support.merged(np.array(numbers))


def _dominoes(graph: Array, random: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """Nearly tight sets, grown by joining pairs; and the two sets and the weight of each light domino."""
    count = len(graph)
    sets, touching = np.eye(count, dtype=np.float32), graph.astype(np.float32)
    slack, sizes = touching.sum(axis=1) - 2, np.ones(count)
    # A set's fingerprint is the sum of its nodes', so that one reached in two ways is kept once.
    prints = random.integers(1 << 40, size=count)
    found, start = [], 0
    for level in range(_LEVELS + 1):
        # One product gives both the weight between two sets and, far below 0, whether they overlap.
        between = (touching[start:] - 1000 * sets[start:]) @ sets.T
        first, second = np.divmod(np.flatnonzero(between > 1e-4), len(sets))
        shared, first = between[first, second], first + start
        weights = 1 + slack[first] + slack[second] - shared
        proper = (second < first) & (sizes[first] + sizes[second] < count)
        light = np.flatnonzero(proper & (weights < (_HEAVIEST if level else 1)))
        first, second, weights = first[light], second[light], weights[light]
        found.append((first, second, weights))
        joint_slack, joint_size = 2 * weights - slack[first] - slack[second], sizes[first] + sizes[second]
        joint_prints = prints[first] + prints[second]
        firsts = np.unique(np.append(prints, joint_prints), return_index=True)[1] - len(prints)
        new = firsts[firsts >= 0]
        new = new[(joint_slack[new] < 1.01) & (2 * joint_size[new] <= count)]
        if level == _LEVELS or not len(new):
            break
        merit = joint_slack[new] + 0.002 * joint_size[new] + 0.1 * random.random(len(new))
        new = new[np.argsort(merit)[:count]]
        start = len(sets)
        sets, touching = (
            np.concatenate([rows, rows[first[new]] + rows[second[new]]]) for rows in (sets, touching)
        )
        slack, sizes = np.append(slack, joint_slack[new]), np.append(sizes, joint_size[new])
        prints = np.append(prints, joint_prints[new])
    first, second, weights = (np.concatenate(part) for part in zip(*found, strict=True))
    order = np.argsort(weights + 1e-4 * (sizes[first] + sizes[second]))[: 3 * _KEPT * count]
    return sets > 0, first[order], second[order], np.maximum(weights[order], 0).astype(np.float64)


def _tree_paths(count: int, tails: Array, heads: Array) -> Array:
    """For each node, which edges lie on its path to the root of a spanning forest."""
    around: list[list[tuple[int, int]]] = [[] for _ in range(count)]
    for edge, (tail, head) in enumerate(zip(tails.tolist(), heads.tolist(), strict=True)):
        around[tail].append((head, edge))
        around[head].append((tail, edge))
    paths = [-1] * count
    for root in range(count):
        reached = [root] if paths[root] < 0 else []
        paths[root] = max(paths[root], 0)
        for node in reached:
            for other, edge in around[node]:
                if paths[other] < 0:
                    paths[other] = paths[node] | 1 << edge
                    reached.append(other)
    return _bits(paths, len(tails))


def _bits(numbers: list[int], width: int) -> Array:
    length = width // 8 + 1
    packed = np.frombuffer(b"".join([number.to_bytes(length, "little") for number in numbers]), np.uint8)
    return np.unpackbits(packed.reshape(-1, length), axis=1, count=width, bitorder="little").view(bool)


def _circuits(vectors: list[int], order: list[int], rank: int) -> tuple[Array, Array, Array]:
    """The items that form a basis, the other items, and for each of those the basis items that cancel it."""
    pivots = [0] * (2 * rank + 2)
    basis: list[int] = []
    others, combinations = [], []
    for item in order:
        # The low bits record which basis items have been added.
        vector = vectors[item] << rank
        while pivot := pivots[vector.bit_length()]:
            vector ^= pivot
        if vector >> rank:
            pivots[vector.bit_length()] = vector | 1 << len(basis)
            basis.append(item)
        else:
            others.append(item)
            combinations.append(vector)
    return np.array(basis, int), np.array(others, int), _bits(combinations, len(basis))


def _light_combinations(
    vectors: list[int], weights: Array, odd: Array, rank: int, random: np.random.Generator
) -> list[Array]:
    """Sets of items that cancel, with an odd number of `odd` ones and a weight below 1."""
    found = []
    for shake in _SHAKES:
        order = np.argsort(weights + shake * random.random(len(weights)), kind="stable")
        basis, others, members = _circuits(vectors, order.tolist(), rank)
        numbers = members.astype(np.float32)
        totals = numbers @ weights[basis].astype(np.float32) + weights[others]
        is_odd = (numbers @ odd[basis].astype(np.float32) + odd[others]) % 2 == 1
        lightest = np.argsort(totals)
        odds, evens = lightest[is_odd[lightest]][:rank], lightest[~is_odd[lightest]][: 4 * rank]
        if not len(odds):
            continue
        # Adding an even circuit to an odd one cancels what they share, which can leave it lighter.
        changes = totals[evens] - 2 * (numbers[odds] * weights[basis].astype(np.float32)) @ numbers[evens].T
        changes = np.column_stack([np.full(len(odds), -1e-4), changes])
        helpers = changes.argmin(axis=1)
        for place in np.flatnonzero(totals[odds] + changes.min(axis=1) < 1).tolist():
            circuits = [odds[place], evens[helpers[place] - 1]] if helpers[place] else [odds[place]]
            found.append(np.append(basis[np.logical_xor.reduce(members[circuits])], others[circuits]))
    return found


def _search(support: SupportGraph, random: np.random.Generator) -> Iterator[_Inequality]:
    groups, count, tails, heads, values = support
    graph, edges = np.zeros((count, count), np.float32), len(tails)
    graph[tails, heads] = graph[heads, tails] = values
    sets, first, second, weights = _dominoes(graph, random)
    if not len(first):
        return
    # An item, which is an edge or a domino, is known by the cycles that it crosses an odd number of times.
    paths = _tree_paths(count, tails, heads)
    cycles = (paths[tails] ^ paths[heads] ^ np.eye(edges, dtype=bool))[~paths.any(axis=0)]
    rank = len(cycles)
    of_edges = np.packbits(np.pad(cycles.T, ((0, 0), (0, 64 - rank % 64))), axis=1, bitorder="little")
    of_edges = np.ascontiguousarray(of_edges).view(np.uint64)
    leaving = sets[:, tails] ^ sets[:, heads]
    joining = leaving[first] & leaving[second]
    owners, joined = np.divmod(np.flatnonzero(joining), edges)
    of_dominoes = np.bitwise_xor.reduceat(of_edges[joined], np.flatnonzero(np.diff(owners, prepend=-1)))
    # Dominoes that cross the same cycles serve alike, so the lightest will do.
    prints = of_dominoes @ random.integers(1 << 63, size=of_edges.shape[1], dtype=np.uint64)
    kept = np.sort(np.unique(prints, return_index=True)[1])[: _KEPT * count]
    packed, length = np.concatenate([of_edges, of_dominoes[kept]]).tobytes(), 8 * of_edges.shape[1]
    vectors = [int.from_bytes(packed[at : at + length], "little") for at in range(0, len(packed), length)]
    weights, odd = np.append(values, weights[kept]), np.arange(len(vectors)) >= edges
    sizes = sets.sum(axis=1)
    taxed = weights + np.append(np.zeros(edges), _TAX * (1 + 0.1 * (sizes[first] + sizes[second])[kept]))
    combinations = _light_combinations(vectors, taxed, odd, rank, random)
    scored = [
        ((1 - taxed[items].sum()) / np.sqrt(odd[items].sum()), n) for n, items in enumerate(combinations)
    ]
    used, wanted = np.zeros(len(vectors), bool), 10 + _YIELD * count
    for _, number in sorted(scored, reverse=True):
        items = combinations[number]
        teeth, violation = items[odd[items]], 1 - weights[items].sum()
        # Each cut must bring a domino of its own, or they would be nearly the same.
        if violation < _LEAST_VIOLATION or not 3 <= len(teeth) <= _MOST_DOMINOES or used[teeth].all():
            continue
        used[teeth] = True
        chosen = kept[teeth - edges]
        crossing = np.logical_xor.reduce(joining[chosen])
        crossing[items[~odd[items]]] ^= True
        handle = np.logical_xor.reduce(paths[:, crossing], axis=1)
        if cut := _inequality(handle, sets[first[chosen]], sets[second[chosen]]):
            yield cut._replace(classes=cut.classes[groups])
        if (wanted := wanted - 1) <= 0:
            return


def _inequality(handle: Array, ones: Array, others: Array) -> _Inequality | None:
    """It is valid for any handle and any odd number of dominoes, however they were found."""
    signatures = 2 * (3 ** np.arange(len(ones)) @ (ones + 2 * others)) + handle
    _, examples, classes = np.unique(signatures, return_index=True, return_inverse=True)
    if len(examples) > np.iinfo(np.uint8).max:
        return None
    ones, others, handle = ones[:, examples].astype(np.float32), others[:, examples], handle[examples]
    teeth = ones + others
    between, leaving = ones.T @ others, teeth.T @ (1 - teeth)
    between, leaving = (between + between.T).astype(np.int16), (leaving + leaving.T).astype(np.int16)
    table = leaving + between + (between + (handle[:, None] != handle)) % 2
    return _Inequality(classes.astype(np.uint8), table, 3 * len(ones) + 1)
