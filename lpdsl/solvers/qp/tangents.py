"""A convex objective as a linear one with cuts. Each square `u² / 2` gets a column `t`, and for any `a`

    t >= a·u - a²/2.

Where a binary `z` must be 1 for `u` to differ from 0, the last term is multiplied by `z`. These *perspective
cuts* (Frangioni and Gentile, 2006) say `t >= u² / 2z`, which is far more where `z` is a fraction. Where `u`
moves in whole steps, the cut is raised to the chord between two of them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Floats, Ints
from lpdsl.core.grow import append_columns, with_columns, with_rows, without_objective
from lpdsl.core.oracles import Columns, Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options
from lpdsl.core.sparse import Matrix
from lpdsl.numerics.tolerances import NOISE, TINY
from lpdsl.solvers.qp.brief import stoppable_if_large
from lpdsl.solvers.qp.squares import indicators_of, squares_of

#: The objective is scaled to about this size, at which an LP's tolerances are far inside the gap.
SIZE = 1e3


class Tangents(NamedTuple):
    """Square `k` has `u = weight * x[column] - centre`, `t = x[epigraph]`, `z = on + flip * x[indicator]`."""

    column: Ints
    weight: Floats
    centre: Floats
    epigraph: Ints
    indicator: Ints
    on: Floats
    flip: Floats
    #: The step in which `u` moves, or 0.
    step: Floats
    #: The steepest useful `a`.
    steepest: Floats

    def take(self, squares: Ints) -> Tangents:
        return Tangents(*(part[squares] for part in self))  # type: ignore[arg-type]

    def bases(self, values: Floats) -> Floats:
        return self.weight * values[self.column] - self.centre

    def slopes(self, values: Floats) -> Floats:
        """The `a` of the deepest cuts."""
        bases, shares = self.bases(values), self.on + self.flip * values[self.indicator]
        reach = np.maximum(self.steepest, np.abs(bases))
        return self.on_steps(np.clip(bases / np.maximum(shares, TINY), -reach, reach))

    def on_steps(self, slopes: Floats) -> Floats:
        if not self.step.any():
            return slopes
        middles = (np.floor((slopes + self.centre) / self.weight) + 0.5) * self.weight - self.centre
        return np.where(self.step > 0, middles, slopes)

    def depths(self, slopes: Floats, values: Floats) -> Floats:
        """How far the cuts with these slopes are violated."""
        shares = self.on + self.flip * values[self.indicator]
        return slopes * self.bases(values) - self._drops(slopes) * shares - values[self.epigraph]

    def _drops(self, slopes: Floats) -> Floats:
        return (slopes**2 - self.step**2 / 4) / 2

    def cuts(self, slopes: Floats, width: int) -> Rows:
        drops, count = self._drops(slopes), len(slopes)
        columns = np.column_stack([self.epigraph, self.column, self.indicator])
        values = np.column_stack([np.ones(count), -slopes * self.weight, drops * self.flip])
        kept = values != 0
        matrix = Matrix(np.append(0, np.cumsum(kept.sum(axis=1))), columns[kept], values[kept], width)
        return Rows(matrix, -slopes * self.centre - drops * self.on, np.full(count, np.inf))


class Lifted:
    """A linear problem that grows by the columns of each objective's squares."""

    def __init__(self, problem: Problem, options: Options) -> None:
        self.given, self.options = problem, options
        self.problem = without_objective(problem).replace(start=None)
        numbers, sizes = np.zeros(0, int), np.zeros(0)
        self.tangents = Tangents(numbers, sizes, sizes, numbers, numbers, sizes, sizes, sizes, sizes)
        #: For each objective, its first new column, and its bases that have one, with their constants.
        self._sums: list[tuple[int, Matrix, Floats]] = []

    def add(self, objective: Objective, point: Floats, size: float) -> tuple[Objective, float]:
        """The objective as linear, to be minimised, and its unit. It is most accurate near `point`."""
        given, problem = self.given.replace(objective=objective), self.problem
        unit = 2.0 ** round(math.log2(size / SIZE))
        indicator, off = indicators_of(given)
        wanted = (indicator >= 0) | given.integer
        bases = stoppable_if_large(
            given, lambda own: squares_of(given, own, wanted), self.options, largest_order=0
        )
        bases = bases.with_values(bases.values / math.sqrt(unit))
        long = bases.counts > 1
        own = bases.columns[bases.indptr[:-1]]
        semicontinuous = ~long & (indicator[own] >= 0)
        # Measured from the point, the squares are no larger than the differences that they must decide.
        levels = bases @ point
        centres = np.where(semicontinuous, 0, levels)
        cost = objective.sense * objective.gradient(point) / unit - bases.rmatvec(levels - centres)
        terms = np.abs(objective.cost) / unit + abs(bases).rmatvec(np.abs(levels))
        cost[(np.abs(cost) < NOISE * terms) | (given.lower == given.upper)] = 0
        slopes = levels - centres
        offset = objective.sense * objective.at(point) / unit - cost @ point - np.square(slopes).sum() / 2

        first, count, sums = problem.column_count, bases.n_rows, bases.take(np.flatnonzero(long))
        added = sums.n_rows + count
        lower = np.append(np.full(sums.n_rows, -np.inf), np.zeros(count))
        empty = Matrix.empty(added, problem.row_count)
        problem = with_columns(problem, Columns(empty, np.zeros(added), lower, np.full(added, np.inf)))
        minus = Matrix(np.arange(sums.n_rows + 1), np.arange(sums.n_rows), -np.ones(sums.n_rows), sums.n_rows)
        definitions = append_columns(sums.widened(first), minus)
        self.problem = with_rows(problem, Rows(definitions, centres[long], centres[long]))
        self._sums.append((first, sums, centres[long]))

        weights = np.where(long, 1, bases.values[bases.indptr[:-1]])
        steepest = max(10 * math.sqrt(SIZE), 10 * np.abs(levels).max(initial=0, where=semicontinuous))
        new = Tangents(
            np.where(long, first + np.cumsum(long) - 1, own),
            weights,
            np.where(long, 0, centres),
            first + sums.n_rows + np.arange(count),
            np.where(semicontinuous, indicator[own], 0),
            np.where(semicontinuous, off[own], 1),
            np.where(semicontinuous, 1 - 2 * off[own], 0),
            np.where(~long & given.integer[own], np.abs(weights), 0),
            np.full(count, steepest),
        )
        self.tangents = Tangents(*map(np.append, self.tangents, new))  # type: ignore[arg-type]
        # With these cuts the linear problem is bounded, as the relaxation was.
        rows = np.flatnonzero(slopes)
        plain = new._replace(step=0 * new.step).take(rows)
        self.problem = with_rows(self.problem, plain.cuts(slopes[rows], self.problem.column_count))
        cost = np.concatenate([cost, np.zeros(first + sums.n_rows - len(cost)), np.ones(count)])
        return Objective(cost, float(offset)), unit

    def extended(self, point: Floats) -> Floats:
        """A point of the given problem, with the true values of the new columns."""
        values = np.pad(point, (0, self.problem.column_count - len(point)))
        for first, sums, centres in self._sums:
            values[first : first + sums.n_rows] = sums @ point - centres
        values[self.tangents.epigraph] = self.tangents.bases(values) ** 2 / 2
        return values
