"""Sparse transport plans, and the one that needs no search."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lpdsl import Array, Floats, Ints

#: A mass of 1 in the integer units that exact algorithms count in, so that they see ties as ties.
UNITS = 1 << 60


class Plan(NamedTuple):
    """`amounts[e]` moves from the point `rows[e]` to the point `columns[e]`."""

    rows: Ints
    columns: Ints
    amounts: Array

    def only(self, chosen: Array) -> Plan:
        return Plan(self.rows[chosen], self.columns[chosen], self.amounts[chosen])

    def plus(self, other: Plan) -> Plan:
        return Plan(*(np.concatenate(parts) for parts in zip(self, other, strict=True)))

    def marginals(self, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        return totals(self.rows, self.amounts, shape[0]), totals(self.columns, self.amounts, shape[1])


def totals(groups: Ints, amounts: Array, count: int) -> Floats:
    return np.bincount(groups, amounts, count).astype(np.float64, copy=False)


def in_units(*distributions: Floats) -> list[Ints]:
    """Distributions of the same mass in integer units, with equal totals."""
    counts = [np.rint(masses * UNITS).astype(np.int64) for masses in distributions]
    for units in counts[1:]:
        units[units.argmax()] += counts[0].sum() - units.sum()
    return counts


def rounding_units(points: int) -> int:
    """The most units that rounding the masses of so many points can leave on an arc."""
    return 2048 + points


def north_west_corner(supply: Array, demand: Array) -> Plan:
    """The north-west corner plan: a path of n + m - 1 pairs from the first to the last, some carrying 0."""
    sent, received = np.cumsum(supply), np.cumsum(demand)
    marks = np.concatenate([sent[:-1], received[:-1]])
    order = np.argsort(marks, kind="stable")
    rows = np.concatenate([[0], np.cumsum(order < len(supply) - 1)])
    total = min(sent[-1], received[-1])
    amounts = np.diff(np.minimum(marks[order], total), prepend=0, append=total)
    return Plan(rows, np.arange(len(rows)) - rows, amounts)


def in_order(supply: Array, demand: Array, rows: Ints, columns: Ints) -> Plan:
    """That plan, with the points taken in these orders."""
    path = north_west_corner(supply[rows], demand[columns])
    return Plan(rows[path.rows], columns[path.columns], path.amounts).only(path.amounts > 0)
