"""The inner loops of the local search: chains of 3-opt moves, as in Lin–Kernighan, between random kicks.

This is plain Python that Numba can compile, so it runs on lists as it is and on arrays once compiled.

With directions, city `i` of `n` is two nodes, `i` to leave by and `n + i` to arrive at, joined by a fixed
edge. Every move then keeps the direction of travel, with no code of its own.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

#: Moves in one chain.
DEPTH = 12
#: Reversals that a kick and its repair may make.
LOG_SIZE = 4096
#: Places in `State.counts`.
WAITING, LOGGED, RANDOM, KICKS = range(4)


class Space(NamedTuple):
    #: Distances, flat, between `size` cities; or with a `norm`, three coordinates for each.
    numbers: Any
    size: int
    norm: float
    #: For each node, `width` nodes worth joining it to and the distances to them, the nearest first.
    near: Any
    near_lengths: Any
    width: int
    #: For each node, the other ends of two fixed edges, or -1.
    partners: Any
    #: Gains below this may be rounding.
    least: float


class State(NamedTuple):
    tour: Any
    place: Any
    #: A stack of the nodes at which a move may have become possible, and which nodes are on it.
    waiting: Any
    is_waiting: Any
    #: The reversals since the last kick, each as its first place and its length.
    log: Any
    #: The six nodes of each move in the chain at hand.
    chain: Any
    counts: Any


def distance(space: Space, a: int, b: int) -> Any:
    numbers, size = space.numbers, space.size
    if space.norm:
        x = abs(numbers[3 * a] - numbers[3 * b])
        y = abs(numbers[3 * a + 1] - numbers[3 * b + 1])
        z = abs(numbers[3 * a + 2] - numbers[3 * b + 2])
        if space.norm == 2:
            return math.sqrt(x * x + y * y + z * z)
        return x + y + z if space.norm == 1 else max(x, y, z)
    if len(space.partners) == 2 * size:
        return numbers[a * size + b]
    if (a < size) == (b < size):
        return math.inf
    return numbers[a * size + b - size] if a < size else numbers[b * size + a - size]


def saving(space: Space, a: int, b: int) -> Any:
    """What removing an edge gains."""
    if space.partners[2 * a] == b or space.partners[2 * a + 1] == b:
        return -math.inf
    return distance(space, a, b)


def beside(state: State, node: int, way: int) -> Any:
    """The next node if `way` is 1, and the one before if it is -1."""
    place, count = state.place[node] + way, len(state.tour)
    return state.tour[0 if place == count else count - 1 if place < 0 else place]


def lies_between(state: State, a: int, b: int, c: int, way: int) -> Any:
    first, middle, last = state.place[a] * way, state.place[b] * way, state.place[c] * way
    return first <= middle <= last if first <= last else middle >= first or middle <= last


def reverse(state: State, first: int, length: int) -> None:
    tour, place, count = state.tour, state.place, len(state.tour)
    last = (first + length - 1) % count
    for _ in range(length // 2):
        a, b = tour[first], tour[last]
        tour[first], tour[last], place[a], place[b] = b, a, last, first
        first = first + 1 if first + 1 < count else 0
        last = last - 1 if last else count - 1


def flip(state: State, a: int, b: int, c: int) -> None:
    """Turns a, b, ..., c into a, c, ..., b, by reversing the shorter side of the tour."""
    count, logged = len(state.tour), state.counts[LOGGED]
    if beside(state, a, 1) != b:
        b, c = c, b
    first, length = state.place[b], (state.place[c] - state.place[b]) % count + 1
    if 2 * length > count:
        first, length = (first + length) % count, count - length
    reverse(state, first, length)
    state.log[2 * logged], state.log[2 * logged + 1] = first, length
    state.counts[LOGGED] = logged + 1


def undo(state: State, kept: int) -> None:
    for entry in range(state.counts[LOGGED] - 1, kept - 1, -1):
        reverse(state, state.log[2 * entry], state.log[2 * entry + 1])
    state.counts[LOGGED] = kept


def wake(state: State, node: int) -> None:
    if not state.is_waiting[node]:
        state.is_waiting[node] = 1
        state.waiting[state.counts[WAITING]] = node
        state.counts[WAITING] += 1


def was_added(state: State, depth: int, a: int, b: int) -> bool:
    chain = state.chain
    for move in range(0, 6 * depth, 6):
        for at in range(move + 1, move + 5, 2):
            if (chain[at] == a and chain[at + 1] == b) or (chain[at] == b and chain[at + 1] == a):
                return True
    return False


def best_move(space: Space, state: State, depth: int, t1: int, t2: int, gain: float) -> tuple[float, bool]:
    """Puts a move in the chain: out with t1–t2, t3–t4 and t5–t6, and in with t2–t3, t4–t5 and t6–t1.

    It is the first that shortens the tour, or else the one with most gain before t6–t1 is paid for.
    Gives that gain, 0 if there is no move, and whether the tour gets shorter. In a 2-opt move, t5 is t1.
    """
    way = 1 if beside(state, t1, 1) == t2 else -1
    near, lengths, chain, at, best = space.near, space.near_lengths, state.chain, 6 * depth, 0.0
    for first in range(t2 * space.width, (t2 + 1) * space.width):
        t3, gain1 = near[first], gain - lengths[first]
        if gain1 <= 0:
            break
        if t3 == t1 or t3 == beside(state, t2, way):
            continue
        for turn in range(-1, 2, 2):
            t4 = beside(state, t3, turn * way)
            gain2 = gain1 + saving(space, t3, t4)
            if gain2 <= 0:
                continue
            if turn < 0 and gain2 - distance(space, t4, t1) > space.least:
                chain[at], chain[at + 1], chain[at + 2], chain[at + 3] = t1, t2, t3, t4
                chain[at + 4], chain[at + 5] = t1, t4
                return gain2, True
            for second in range(t4 * space.width, (t4 + 1) * space.width):
                t5, gain3 = near[second], gain2 - lengths[second]
                if gain3 <= 0:
                    break
                if t5 in (t1, t3, beside(state, t4, turn * way)):
                    continue
                inside = lies_between(state, t2, t5, t3, way)
                # With t4 after t3, the nodes from t2 to t3 are a cycle, which t5–t6 must open.
                forward, backward = inside, (inside and t5 != t2) if turn > 0 else not inside
                for side in range(-1 if backward else 1, 2 if forward else 0, 2):
                    t6 = beside(state, t5, side * way)
                    gain4 = gain3 + saving(space, t5, t6)
                    shortens = gain4 - distance(space, t6, t1) > space.least
                    if shortens or (gain4 > best and not was_added(state, depth, t5, t6)):
                        chain[at], chain[at + 1], chain[at + 2], chain[at + 3] = t1, t2, t3, t4
                        chain[at + 4], chain[at + 5], best = t5, t6, gain4
                        if shortens:
                            return gain4, True
    return best, False


def make_move(state: State, depth: int) -> None:
    chain, at = state.chain, 6 * depth
    t1, t2, t3 = chain[at], chain[at + 1], chain[at + 2]
    t4, t5, t6 = chain[at + 3], chain[at + 4], chain[at + 5]
    way = 1 if beside(state, t1, 1) == t2 else -1
    if beside(state, t3, way) != t4:
        flip(state, t1, t2, t4)
        flip(state, t1, t4, t6)
    elif beside(state, t5, way) == t6:
        flip(state, t1, t2, t5)
        flip(state, t2, t6, t3)
        flip(state, t1, t5, t6)
    else:
        flip(state, t1, t2, t6)
        flip(state, t2, t5, t3)


def improve_at(space: Space, state: State, t1: int) -> Any:
    """Follows a chain from each edge of a node until the tour is shorter. Gives by how much."""
    kept, ends = state.counts[LOGGED], (beside(state, t1, 1), beside(state, t1, -1))
    for t2 in ends:
        gain = saving(space, t1, t2)
        for depth in range(DEPTH):
            gain, shortens = best_move(space, state, depth, t1, t2, gain)
            if gain <= 0:
                break
            make_move(state, depth)
            t2 = state.chain[6 * depth + 5]
            if shortens:
                for at in range(6 * depth + 6):
                    wake(state, state.chain[at])
                return gain - distance(space, t2, t1)
        undo(state, kept)
    return 0.0


def random_below(state: State, limit: int) -> Any:
    state.counts[RANDOM] = state.counts[RANDOM] * 48271 % 2147483647
    return state.counts[RANDOM] * limit // 2147483647


def kick(space: Space, state: State) -> Any:
    """A double bridge over four edges that a random walk meets. Gives its gain, which is mostly a loss."""
    count, cuts = len(state.tour), state.chain
    node, found = random_below(state, count), 0
    for _ in range(16):
        for _ in range(8):
            node = space.near[node * space.width + random_below(state, space.width)]
            node = beside(state, node, 2 * random_below(state, 2) - 1)
        usable = found < 4 and saving(space, node, beside(state, node, 1)) > -math.inf
        for other in range(found):
            usable = usable and cuts[other] != node
        if usable:
            slot = found
            while slot and state.place[cuts[slot - 1]] > state.place[node]:
                cuts[slot] = cuts[slot - 1]
                slot -= 1
            cuts[slot], found = node, found + 1
        if found == 4:
            break
    if found < 4:
        return 0.0
    gain = 0.0
    for at in range(4):
        cuts[at + 4] = beside(state, cuts[at], 1)
        wake(state, cuts[at])
        wake(state, cuts[at + 4])
    for at in range(4):
        gain += distance(space, cuts[at], cuts[at + 4]) - distance(space, cuts[at], cuts[4 + (at + 2) % 4])
    flip(state, cuts[0], cuts[4], cuts[3])
    flip(state, cuts[0], cuts[3], cuts[6])
    flip(state, cuts[3], cuts[2], cuts[5])
    flip(state, cuts[2], cuts[1], cuts[4])
    return gain


def search(space: Space, state: State, steps: int) -> None:
    """Tries about `steps` nodes: the waiting ones, and then those of each kick that is still to be made."""
    counts, gain, kicked = state.counts, 0.0, False
    while kicked or (steps > 0 and counts[WAITING] + counts[KICKS] > 0):
        if not kicked:
            counts[LOGGED] = 0
        steps -= 1
        if counts[WAITING]:
            counts[WAITING] -= 1
            node = state.waiting[counts[WAITING]]
            state.is_waiting[node] = 0
            if counts[LOGGED] + 3 * DEPTH < LOG_SIZE:
                gain += improve_at(space, state, node)
        elif kicked:
            kicked = False
            if gain < 0:
                undo(state, 0)
        else:
            counts[KICKS] -= 1
            gain, kicked = kick(space, state), True
