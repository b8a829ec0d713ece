"""Recognises tours and routes.

An *ordered arc* is a binary that puts one node's variable a positive lag after another's, as the rows of
Miller, Tucker and Zemlin do, and those of time windows and of loads. Such arcs form no cycle. So if each node
is left by exactly one arc and entered by exactly one, the ordered arcs form paths, and all other arcs can be
taken to start or end at a depot. The constraint follows from the rows, which all stay.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from lpdsl import connected_components
from lpdsl_plugins.cpsat.integer_model import IntegerModel
from lpdsl_plugins.cpsat.precedences import Precedence

#: The binaries of which exactly one is 1.
Choice: TypeAlias = frozenset[int]

_FEWEST_NODES = 4


class Circuit(NamedTuple):
    #: The tail, head and column of each arc. Node 0 is the depot.
    arcs: list[tuple[int, int, int]]
    #: Whether just one route leaves the depot.
    is_single: bool


def circuits(model: IntegerModel, found: list[Precedence]) -> Iterator[Circuit]:
    ordered = [arc for precedence in found if (arc := _ordered_arc(precedence, model))]
    if len(ordered) < _FEWEST_NODES or not (choices := _choices(model)):
        return
    # Loads and times order the same arcs, each with variables of their own.
    tails, heads, _ = np.array(ordered).T
    families: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for label, arc in zip(
        connected_components(tails, heads, len(model.cost))[tails].tolist(), ordered, strict=True
    ):
        families[label].append(arc)
    taken: set[int] = set()
    for family in sorted(families.values(), key=len, reverse=True):
        if taken.isdisjoint(column for _, _, column in family) and (circuit := _circuit(family, choices)):
            taken.update(column for _, _, column in circuit.arcs)
            yield circuit


def _ordered_arc(precedence: Precedence, model: IntegerModel) -> tuple[int, int, int] | None:
    literal, additions = precedence.condition, precedence.additions
    if literal is None and additions and precedence.base < 0:
        literal = max(additions, key=additions.__getitem__)
    if literal is None or literal < 0 or precedence.lag([literal]) <= 0 or not model.upper[literal]:
        return None
    return precedence.tail, precedence.head, literal


def _choices(model: IntegerModel) -> dict[int, list[Choice]]:
    """By column, from rows that sum binaries to 1, and from rows that equate another sum with such a one."""
    matrix, lower, upper = model.rows
    # A binary that is fixed at 0 is as good as absent.
    matrix = matrix.between(0, count := model.plain_row_count).only((model.lower != 0) | (model.upper != 0))
    others = matrix.row_sums(1.0 * (~model.is_binary[matrix.columns] | (np.abs(matrix.values) != 1)))
    rows = np.flatnonzero((others == 0) & (lower == upper)[:count] & (np.abs(upper[:count]) <= 1))
    sums: dict[Choice, None] = {}
    balances = []
    for row in rows.tolist():
        columns, values = matrix.row(row)
        plus, minus = frozenset(columns[values > 0].tolist()), frozenset(columns[values < 0].tolist())
        if upper[row] == 0:
            balances += [(plus, minus), (minus, plus)]
        elif not (minus if upper[row] > 0 else plus):
            sums[plus | minus] = None
    sums |= {other: None for side, other in balances if side in sums}
    by_column = defaultdict(list)
    for choice in sums:
        for column in choice:
            by_column[column].append(choice)
    return by_column


def _circuit(ordered: list[tuple[int, int, int]], choices: dict[int, list[Choice]]) -> Circuit | None:
    ends = {column: (tail, head) for tail, head, column in ordered}
    # A binary that orders several pairs is no arc, but something like the choice of a machine.
    if len(ends) < len(set(ordered)):
        return None
    leaving, entering = (_choice_of_each_node(ends, side, choices) for side in (0, 1))
    numbers = {node: number for number, node in enumerate(sorted(leaving.keys() & entering.keys()), 1)}
    if len(numbers) < _FEWEST_NODES:
        return None
    inner = {column: pair for column, pair in ends.items() if pair[0] in numbers and pair[1] in numbers}
    arcs = [(numbers[tail], numbers[head], column) for column, (tail, head) in inner.items()]
    returns, starts, skips = [], [], []
    for node, number in numbers.items():
        out = {column for column in leaving[node] if inner.get(column, (None, None))[0] != node}
        into = {column for column in entering[node] if inner.get(column, (None, None))[1] != node}
        skips += [(number, column) for column in sorted(out & into)]
        returns += [(number, 0, column) for column in sorted(out - into)]
        starts += [(0, number, column) for column in sorted(into - out)]
    if not (returns and starts):
        return None
    for at_depot in ([column for _, _, column in side] for side in (starts, returns)):
        if len(choice := frozenset(at_depot)) == len(at_depot) and choice in choices.get(at_depot[0], ()):
            loops = [(number, number, column) for number, column in skips]
            return Circuit(arcs + returns + starts + loops, True)
    # CP-SAT's routes must visit some node, so a node that is skipped counts as a route of its own.
    trips = [arc for number, column in skips for arc in ((0, number, column), (number, 0, column))]
    return Circuit(arcs + returns + starts + trips, False)


def _choice_of_each_node(
    ends: dict[int, tuple[int, int]], side: int, choices: dict[int, list[Choice]]
) -> dict[int, Choice]:
    """A choice that has all the ordered arcs with that node at this side, and no other ordered arc."""
    arcs_at = defaultdict(set)
    for column, pair in ends.items():
        arcs_at[pair[side]].add(column)
    return {
        node: choice
        for node, arcs in arcs_at.items()
        for choice in choices.get(min(arcs), ())
        if ends.keys() & choice == arcs
    }
