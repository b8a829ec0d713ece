"""Rows that say `tail + lag <= head`, always or under conditions. Schedules and routes are made of these.

A literal is CP-SAT's: `j` for the binary column `j` at 1, and `~j` for it at 0.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from lpdsl import Floats, Ints, Matrix
from lpdsl_plugins.cpsat.integer_model import IntegerModel

#: A row with more binaries than this is taken for something else.
_MOST_BINARIES = 40


class Precedence(NamedTuple):
    tail: int
    head: int
    #: The least lag, and what each literal adds to it when it is true. A big-M adds a great deal.
    base: float
    additions: dict[int, float]
    #: It holds only if this literal is true.
    condition: int | None
    #: The literals that switch it on: the condition, or else those with a big-M.
    guards: frozenset[int]
    row: int

    def lag(self, true: Collection[int]) -> int:
        """The lag that holds at least, if the condition and these literals are true."""
        # Beside a huge big-M, rounding must not make the lag longer than the row says.
        noise = 1e-3 + 2e-15 * abs(self.base)
        return math.ceil(self.base + sum(self.additions.get(literal, 0) for literal in true) - noise)


class Inequalities(NamedTuple):
    """`matrix @ x <= upper`, each from the model's row in `origins`."""

    matrix: Matrix
    upper: Floats
    origins: Ints


def inequalities(model: IntegerModel, rows: Ints) -> Inequalities:
    """Each finite side of these rows, with fixed binaries moved into it."""
    matrix, lower, upper = model.rows
    below, above = rows[np.isfinite(upper[rows])], rows[np.isfinite(lower[rows])]
    sides = matrix.take(origins := np.append(below, above))
    sides = sides.with_values(np.where(sides.rows < len(below), sides.values, -sides.values))
    is_fixed = model.is_binary & (model.lower == model.upper)
    limits = np.append(upper[below], -lower[above]) - sides @ (model.lower * is_fixed)
    return Inequalities(sides.only(~is_fixed), limits, origins)


def precedence_rows(model: IntegerModel) -> Ints:
    """The rows that hold the difference of two variables, and otherwise only binaries."""
    times = model.rows.matrix.only(~model.is_binary)
    is_short = model.rows.matrix.counts <= 2 + _MOST_BINARIES
    return np.flatnonzero((times.counts == 2) & (times.row_sums(times.values) == 0) & is_short)


def precedences(model: IntegerModel) -> Iterator[Precedence]:
    matrix, upper, origins = inequalities(model, precedence_rows(model))
    times, binaries = matrix.only(~model.is_binary), matrix.only(model.is_binary)
    sizes = times.values[times.values > 0]
    bases = (binaries.row_sums(np.minimum(binaries.values, 0)) - upper) / sizes
    literals = np.where(binaries.values > 0, binaries.columns, ~binaries.columns).tolist()
    additions, starts = (np.abs(binaries.values) / sizes[binaries.rows]).tolist(), binaries.indptr.tolist()
    conditions = model.row_conditions()
    tails, heads = (times.columns[side].tolist() for side in (times.values > 0, times.values < 0))
    for tail, head, base, own, row in zip(
        tails, heads, bases.tolist(), map(slice, starts, starts[1:]), origins.tolist(), strict=True
    ):
        terms, condition = dict(zip(literals[own], additions[own], strict=True)), conditions[row]
        guards = [] if condition is None else [condition]
        if terms and not guards and base < 0:
            # Smaller terms are such things as a choice of duration.
            least = max(terms.values()) / 2
            guards = [literal for literal, size in terms.items() if size >= least]
        yield Precedence(tail, head, base, terms, condition, frozenset(guards), row)
