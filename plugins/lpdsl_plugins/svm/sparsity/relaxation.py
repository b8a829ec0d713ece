"""A model without its counts, and the problems that hold some of their items at zero."""

from __future__ import annotations

import dataclasses
import math
import time
from itertools import pairwise

import numpy as np

import lpdsl
from lpdsl import Array, Cardinality, Floats, Matrix, Options, Problem, Solution

#: Seconds for turning the last step into a solution, once it is time to stop.
_MOMENT = 0.4


class Relaxation:
    """A problem without its counts. Their items are numbered in turn; an item's *miss* is its |x(i)|."""

    def __init__(self, counts: list[Cardinality], rest: Problem) -> None:
        self.counts, self.rest = counts, rest.replace(start=None)
        ends = np.cumsum([0, *(count.items[-1] + 1 for count in counts)]).tolist()
        self.size, self.parts = ends[-1], [slice(*pair) for pair in pairwise(ends)]
        self.items = np.concatenate(
            [np.zeros(0, int), *(c.items + end for c, end in zip(counts, ends, strict=False))]
        )
        self.relations = lpdsl.Rows(
            Matrix.stack([count.relations.matrix for count in counts], rest.column_count),
            np.concatenate([[], *(count.relations.lower for count in counts)]),
            np.concatenate([[], *(count.relations.upper for count in counts)]),
        )
        self.sense = rest.objective.sense
        self.steps, self._seconds = 0, 0.0
        self.defined = rest.defined_columns()
        matrix = self.relations.matrix
        #: The relations that are bounds of one variable.
        self.lone = (matrix.counts == 1) & (matrix.only(self.defined).counts == 0)
        #: The columns of the misses in `with_misses`.
        self.columns = slice(rest.column_count, rest.column_count + self.size)
        self._tried: dict[bytes, Solution] = {}

    def with_misses(self, zero: Array) -> Problem:
        """`tightened`, and plain, with a column for each item that is at least its miss."""
        (matrix, lower, upper), problem = self.relations, self.tightened(zero)
        ends = np.array([problem.lower, problem.upper])[:, matrix.columns] * matrix.values
        below = np.flatnonzero((matrix.row_sums(ends.min(axis=0)) < lower) & ~zero[self.items])
        above = np.flatnonzero((matrix.row_sums(ends.max(axis=0)) > upper) & ~zero[self.items])
        sides, signs = np.append(below, above), np.repeat([1.0, -1.0], [len(below), len(above)])
        misses = lpdsl.Linear.of_columns(self.columns.start + self.items[sides])
        body = (lpdsl.Linear.of_matrix(matrix.take(sides)).times(signs) + misses).matrix(self.columns.stop)
        rows = lpdsl.Rows(body, np.append(lower[below], -upper[above]), np.full(len(sides), np.inf))
        nothing = np.zeros(self.size)
        most = np.where(np.isin(np.arange(self.size), self.items[sides]), np.inf, 0)
        columns = lpdsl.Columns(Matrix.empty(self.size, problem.row_count), nothing, nothing, most)
        return lpdsl.with_rows(lpdsl.with_columns(problem, columns), rows).whole()

    def misses(self, point: Floats) -> Floats:
        matrix, lower, upper = self.relations
        values, misses = matrix @ point, np.zeros(self.size)
        np.maximum.at(misses, self.items, np.maximum(lower - values, values - upper))
        return np.where(misses > np.clip(1e-9 * misses.max(initial=0), 1e-12, 1e-7), misses, 0)

    def tightened(self, zero: Array) -> Problem:
        """With the relations of these items required: as bounds where they can be, which are met exactly."""
        (matrix, lower, upper), rest, rows = self.relations, self.rest, np.flatnonzero(zero[self.items])
        single, rows = rows[self.lone[rows]], rows[~self.lone[rows]]
        columns, weights = matrix.columns[matrix.indptr[single]], matrix.values[matrix.indptr[single]]
        ends = np.sort([lower[single] / weights, upper[single] / weights], axis=0) + 0.0
        held = lpdsl.Rows(matrix.take(rows), lower[rows], upper[rows])
        return lpdsl.with_rows(rest.tightened(columns, *ends), held)

    def solve(self, problem: Problem, options: Options) -> Solution:
        self.steps += 1
        started = time.monotonic()
        found = lpdsl.solve_problem(problem, dataclasses.replace(options, report=lambda progress: None))
        self._seconds = time.monotonic() - started
        return found

    def must_finish(self, options: Options) -> bool:
        """Whether one more step would leave no time to turn it into a solution."""
        return options.should_stop() or options.remaining < 3 * self._seconds

    def finish(self, zero: Array, options: Options) -> Solution:
        """The tightened problem's solution. After a stop, it is given a moment more to find one."""
        if (key := zero.tobytes()) not in self._tried:
            hurried = options.should_stop() or options.remaining < _MOMENT
            limits = Options(_MOMENT, options.gap) if hurried else options
            self._tried[key] = self.solve(self.tightened(zero), limits)
        return self._tried[key]

    def value(self, solution: Solution) -> float:
        """The objective as if minimising."""
        if solution.status == "unbounded":
            return -math.inf
        return math.inf if solution.objective is None else self.sense * solution.objective

    def excess(self, misses: Floats) -> Array:
        """The items that fail, in each count that is over its limit."""
        failing = misses > 0
        for count, part in zip(self.counts, self.parts, strict=True):
            failing[part] &= count.limit is not None and np.count_nonzero(failing[part]) > count.limit
        return failing

    def has_room(self, misses: Floats, before: Floats) -> bool:
        """Whether a count that was over its limit is now under it."""
        over = self.excess(before)
        pairs = zip(self.counts, self.parts, strict=True)
        return any(
            over[part].any() and np.count_nonzero(misses[part]) < (count.limit or 0) for count, part in pairs
        )
