"""Turns cliques of disjoint tasks, as on one machine, into no-overlap constraints that the rows imply."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpdsl import connected_components
from lpdsl_plugins.cpsat.disjunctions import Disjunction
from lpdsl_plugins.cpsat.precedences import Precedence

#: How many steps along a job are followed.
_LONGEST_CHAIN = 50


class Interval(NamedTuple):
    """From `x[column] + offset`, for `size` steps."""

    column: int
    offset: int
    size: int
    presence: int | None

    def lag_to(self, other: Interval) -> int:
        """How far apart no-overlap keeps their columns, if this one comes first."""
        return self.offset + self.size - other.offset


def is_all_different(clique: list[Interval]) -> bool:
    return all(interval[1:] == (0, 1, None) for interval in clique)


def no_overlaps(
    pairs: list[Disjunction], precedences: list[Precedence]
) -> tuple[list[list[Interval]], list[Disjunction]]:
    """The constraints, and the pairs that they keep as far apart as the pairs' own rows do."""
    if not pairs:
        return [], []
    numbers = {task: 0 for pair in pairs for task in pair.tasks}
    numbers = {task: number for number, task in enumerate(numbers)}
    ends = np.array([[numbers[task] for task in pair.tasks] for pair in pairs])
    lags, labels = (
        np.array([pair.lags for pair in pairs]),
        connected_components(ends[:, 0], ends[:, 1], len(numbers)),
    )
    after, before = np.full(len(numbers), lags.max()), np.full(len(numbers), lags.max())
    np.minimum.at(after, ends, lags)
    np.minimum.at(before, ends, lags[:, ::-1])
    # If times are those of completion, the lag between two tasks is the length of the second.
    is_end = (np.bincount(labels, before - after) > 0)[labels]
    sizes = np.where(is_end, before, after)
    intervals = [
        Interval(column, offset, size, presence)
        for (column, presence), offset, size in zip(
            numbers, (-sizes * is_end).tolist(), sizes.tolist(), strict=True
        )
    ]
    neighbours: list[set[int]] = [set() for _ in numbers]
    for first, second in [*ends.tolist(), *_chained(intervals, labels.tolist(), precedences)]:
        neighbours[first].add(second)
        neighbours[second].add(first)
    cliques: list[list[Interval]] = []
    memberships: list[set[int]] = [set() for _ in numbers]
    for members in _cliques(neighbours):
        if is_all_different(clique := [intervals[member] for member in members]) or len(clique) > 2:
            for member in members:
                memberships[member].add(len(cliques))
            cliques.append(clique)
    return cliques, [
        pair
        for pair, (a, b) in zip(pairs, ends.tolist(), strict=True)
        if pair.lags == (intervals[a].lag_to(intervals[b]), intervals[b].lag_to(intervals[a]))
        and not memberships[a].isdisjoint(memberships[b])
    ]


def _chained(
    intervals: list[Interval], labels: list[int], precedences: list[Precedence]
) -> Iterator[tuple[int, int]]:
    """Two steps of one job are disjoint because of their order, so models seldom say so again."""
    following, at_column = defaultdict(list), defaultdict(list)
    for precedence in precedences:
        if not precedence.guards:
            following[precedence.tail].append(precedence)
    for number, interval in enumerate(intervals):
        at_column[labels[number], interval.column].append(number)
    for number, interval in enumerate(intervals):
        true, reached = () if interval.presence is None else (interval.presence,), [(interval.column, 0)]
        for column, lag in reached:
            steps = following[column][: _LONGEST_CHAIN - len(reached)]
            reached += [(step.head, lag + step.lag(true)) for step in steps]
            for other in at_column.get((labels[number], column), ()):
                if column != interval.column and interval.lag_to(intervals[other]) <= lag:
                    yield number, other


def _cliques(neighbours: list[set[int]]) -> Iterator[list[int]]:
    """Greedy cliques that cover the pairs, for as long as that takes near-linear time."""
    uncovered = [set(others) for others in neighbours]
    degrees = list(map(len, neighbours))
    budget = 20 * sum(degrees)
    for seed in sorted(range(len(neighbours)), key=lambda task: -degrees[task]):
        while uncovered[seed] and budget > 0:
            clique, candidates, fresh = [seed], set(neighbours[seed]), uncovered[seed]
            for task in sorted(candidates, key=lambda task: (task not in fresh, -degrees[task], task)):
                if task in candidates:
                    clique.append(task)
                    candidates &= neighbours[task]
            for task in clique:
                uncovered[task].difference_update(clique)
            budget -= degrees[seed] + len(clique) ** 2
            yield sorted(clique)
