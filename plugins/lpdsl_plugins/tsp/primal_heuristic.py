"""Turns LP solutions into tours, and tours into solutions of a model that may have side constraints."""

from __future__ import annotations

import dataclasses

import numpy as np

import lpdsl
from lpdsl import Array, LiveSolver, Options, Problem
from lpdsl_plugins.tsp.fragments import Fragments
from lpdsl_plugins.tsp.instance import Instance
from lpdsl_plugins.tsp.polish import polished
from lpdsl_plugins.tsp.relaxation import EdgeRelaxation

_NEIGHBOURS = 5
#: Seconds for finding the values of the model's own variables, given a tour.
_COMPLETION_SECONDS = 2.0


class PrimalHeuristic:
    """Suggests solutions to the tree. `columns` says where the formulation's columns are in the model."""

    def __init__(self, graph: EdgeRelaxation, live: LiveSolver, columns: Array, degree_rows: Array) -> None:
        self._graph, self._live = graph, live
        problem = live.problem
        self._first = columns[: len(graph.tails)]
        self._others = np.delete(np.arange(problem.column_count), self._first)
        self._side_rows = np.delete(np.arange(problem.row_count), degree_rows)
        side = problem.matrix.take(self._side_rows)
        # Every edge counts in a row that holds the length, and a shorter tour seldom breaks that.
        selective = (side.counts <= len(self._first))[side.rows]
        self._watched = np.flatnonzero(np.isin(self._first, side.columns[selective]))
        self.has_side_constraints = len(self._side_rows) > 0
        self._calls = 0

    @property
    def columns(self) -> Array:
        """The model's column for each edge."""
        return np.append(self._first, np.arange(self._live.problem.column_count, self._live.column_count))

    def tour_near(self, values: Array, kicks: int) -> Array:
        """Greedy by the LP's values, then local search that spares the edges in side constraints."""
        graph, live, instance = self._graph, self._live, self._graph.instance
        columns = self.columns
        shares = np.pad(values, (0, live.column_count - len(values)))[columns]
        reduced = live.sense * live.reduced_costs[columns]
        lengths = instance.between(graph.tails, graph.heads)
        preference = shares.round(3) + 1e-4 * np.isin(np.arange(len(shares)), self._watched) * np.sign(shares)
        order = np.lexsort((lengths, np.maximum(reduced, 0), -preference))
        used = order[shares[order] > 1e-6]
        watched = self._watched
        if len(watched):
            instance = self._restricted(watched[shares[watched] <= 1e-6], watched[:0])
        paths = Fragments(instance, graph.directed)
        paths.add(graph.tails[used], graph.heads[used])
        tour = paths.tour()
        if len(watched):
            taken = np.isin(watched, graph.find(tour, np.roll(tour, -1)))
            instance = self._restricted(watched[~taken], watched[taken])
        self._calls += 1
        near = self._neighbours(order) if graph.directed != instance.symmetric else None
        quiet = dataclasses.replace(live.options, report=lambda _: None)
        # An edge that the LP has at 1 is no place to start.
        unsure = np.append(shares, 0)[graph.find(tour, np.roll(tour, -1))] < 1 - 1e-6
        active = (unsure | np.roll(unsure, 1))[np.argsort(tour)]
        return polished(instance, tour, kicks, quiet, self._calls, near, active)

    def _restricted(self, forbidden: Array, kept: Array) -> Instance:
        """The instance with some of the LP's edges fixed and, if it has a matrix, others forbidden."""
        graph, instance = self._graph, self._graph.instance
        fixed = np.column_stack([graph.tails[kept], graph.heads[kept]])
        # Otherwise the instance's fixed edges have no direction, and are watched in the one that they take.
        if graph.directed != instance.symmetric:
            fixed = np.concatenate([instance.fixed, fixed])
        if instance.geometry is not None and not instance.is_dense:
            return Instance(instance.cities, instance.geometry, fixed)
        matrix = instance.matrix.copy()
        matrix[graph.tails[forbidden], graph.heads[forbidden]] = np.inf
        if not graph.directed:
            matrix[graph.heads[forbidden], graph.tails[forbidden]] = np.inf
        return Instance(instance.cities, matrix, fixed, directed=graph.directed)

    def _neighbours(self, order: Array) -> Array | None:
        """For each node, the other cities of its first few edges in this order."""
        graph = self._graph
        nodes = np.column_stack([graph.tails[order], graph.heads[order] + graph.shift]).ravel()
        others = np.column_stack([graph.heads[order], graph.tails[order]]).ravel()
        counts = np.bincount(nodes, minlength=graph.nodes)[:, None]
        if not counts.all():
            return None
        places = np.cumsum(counts)[:, None] - counts + np.arange(_NEIGHBOURS) % counts
        return np.asarray(others[np.argsort(nodes, kind="stable")][places])

    def point(self, tour: Array) -> Array | None:
        """A value for each column, if the LP has the tour's edges and the side constraints can be met."""
        live, edges = self._live, self._graph.find(tour, np.roll(tour, -1))
        if edges.min() < 0:
            return None
        point = np.zeros(live.column_count)
        point[self.columns[edges]] = 1
        others = self._others
        if not len(others):
            return point
        rows = live.rows(self._side_rows)
        activity = rows.matrix @ point
        rest = Problem.from_arrays(
            live.cost[others],
            rows.matrix.take_columns(others),
            rows.lower - activity,
            rows.upper - activity,
            live.problem.lower[others],
            live.problem.upper[others],
            integer=live.integer[others],
            maximize=live.maximize,
        )
        seconds = min(
            _COMPLETION_SECONDS, 0.1 if live.options.should_stop() else max(live.options.remaining, 0.1)
        )
        limits = Options(seconds, threads=live.options.threads)
        if not live.options.should_stop():
            limits.interrupted = live.options.interrupted
        values = lpdsl.solve_problem(rest, limits).values
        if values is None:
            return None
        point[others] = values
        return point
