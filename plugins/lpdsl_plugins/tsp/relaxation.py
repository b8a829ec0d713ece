"""The LP over a sparse set of edges, with the separator and pricer that complete it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from lpdsl import Array, Candidate, Columns, Matrix, Priced, Prices, Rows, distinct
from lpdsl_plugins.tsp.cuts import Cuts
from lpdsl_plugins.tsp.dominoes import domino_parity
from lpdsl_plugins.tsp.instance import Instance
from lpdsl_plugins.tsp.shrinking import Shrinking, SupportGraph, subtours


class PricingResult(NamedTuple):
    """The absent edges with the least reduced costs, in order."""

    tails: Array
    heads: Array
    costs: Array
    #: No absent edge outside the list has a lower reduced cost.
    rest: float
    #: The sum of all the negative reduced costs: the most by which absent edges can lower the LP.
    deficit: float


class EdgeRelaxation:
    """The state of one solve. Its first rows are the degree equations, and its first columns are edges.

    With directions, city `i` of `n` is left by node `i` and entered by node `n + i`. An edge at 1 is implied
    between the two, so that the same cuts serve with and without directions.
    """

    def __init__(self, instance: Instance, directed: bool, tails: Array, heads: Array) -> None:
        self.instance, self.directed = instance, directed
        self.name = "leg" if directed else "edge"
        self.shift = instance.size if directed else 0
        self.nodes = instance.size + self.shift
        self.pairs = instance.cities.named("from").cross(instance.cities.named("to"))
        self.tails, self.heads = np.divmod(distinct(self.positions(tails, heads)), instance.size)
        #: The column of each edge. The formulation may have other columns before the priced ones.
        self.columns = np.arange(len(self.tails))
        self.column_count, self.row_count = len(self.tails), self.nodes
        #: Edges for the pricer to give next, whatever their reduced costs.
        self.wanted: tuple[Array, Array] | None = None
        #: The result of the last pricing pass; `None` if `stop` cut it short.
        self.pricing: PricingResult | None = None
        self.stop: Callable[[], bool] = lambda: False
        #: How many absent edges one pricing pass lists for each node.
        self.listed = 12
        #: How many more times to look for more than subtours.
        self.searches = math.inf
        lengths = np.sort(np.abs(instance.between(self.tails, self.heads)))
        lengths = lengths[lengths > 0]
        self._negligible = 1e-9 * float(lengths[len(lengths) // 10]) if len(lengths) else 0.0
        self._cuts: list[tuple[int, Cuts]] = []
        self._random = np.random.default_rng(0)

    def positions(self, tails: Array, heads: Array) -> Array:
        """Where edges are among `pairs`. Without directions, the earlier city comes first."""
        if not self.directed:
            tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
        return np.asarray(tails * self.instance.size + heads)

    def find(self, tails: Array, heads: Array) -> Array:
        """The place of each edge among those in the LP, or -1."""
        known, wanted = self.positions(self.tails, self.heads), self.positions(tails, heads)
        order = np.argsort(known)
        places = order[np.minimum(np.searchsorted(known, wanted, sorter=order), len(known) - 1)]
        return np.where(known[places] == wanted, places, -1)

    def incidence(self, tails: Array, heads: Array) -> Matrix:
        """A row for each edge, with its coefficients in the degree equations."""
        ends = np.column_stack([tails, heads + self.shift]).ravel()
        return Matrix(np.arange(0, len(ends) + 1, 2), ends, np.ones(len(ends)), self.nodes)

    def separate(self, candidate: Candidate) -> Rows | None:
        if candidate.ray:
            return None
        values = candidate.values[self.columns]
        used = np.flatnonzero(values > 1e-7)
        cuts = self._violated(self.tails[used], self.heads[used], values[used], candidate.integral)
        if cuts is None:
            return None
        heads = self.heads + self.shift
        cuts = cuts.sparser(self.tails, heads)
        if self.directed:
            cities = np.arange(self.shift)
            cuts = cuts._replace(
                limits=cuts.limits - cuts.coefficients(cities, cities + self.shift).sum(axis=1)
            )
        self._cuts.append((candidate.row_count, cuts))
        self.row_count = candidate.row_count + len(cuts.limits)
        matrix = Matrix.of(cuts.coefficients(self.tails, heads)).renumbered(self.columns, self.column_count)
        return Rows(matrix, cuts.limits, np.full(len(cuts.limits), np.inf))

    def _violated(self, tails: Array, heads: Array, values: Array, integral: bool) -> Cuts | None:
        size, random = self.instance.size, self._random
        support = SupportGraph.of(size, tails, heads, values)
        graph = Shrinking(support)
        sets = subtours(graph, exactly=False)
        if not len(sets) and not integral and self.searches > 0:
            self.searches -= 1
            if not self.instance.symmetric:
                tails, heads = np.append(tails, np.arange(size)), np.append(heads, np.arange(size)) + size
                support = SupportGraph.of(self.nodes, tails, heads, np.append(values, np.ones(size)))
            if cuts := domino_parity(support, random):
                return cuts._replace(classes=np.tile(cuts.classes, self.nodes // len(support.groups)))
        sets = sets if len(sets) else subtours(graph, exactly=True)
        return Cuts.across(np.tile(sets, self.nodes // size)) if len(sets) else None

    def priced_columns(self, prices: Prices) -> Columns | None:
        """The pricer, for when the formulation is the whole problem."""
        if (new := self(prices.duals, {"length": np.array([prices.weight])})) is None:
            return None
        count = new.keys.size
        lengths = new.expressions["length"]
        return Columns(
            new.matrix, lengths, np.zeros(count), np.ones(count), np.ones(count, bool), new.whole_numbers
        )

    def __call__(self, duals: Array, weights: Mapping[str, Array]) -> Priced | None:
        """The pricer of a block's formulation."""
        if self.wanted is not None:
            (tails, heads), self.wanted = self.wanted, None
        else:
            weight = float(weights["length"][0])
            pricing = self.pricing = self.price_edges(duals, weight)
            if pricing is None:
                return None
            chosen = np.flatnonzero(pricing.costs < -abs(weight) * self._negligible)
            # A few for each city spread the new edges over the whole map.
            by_city = chosen[np.argsort(pricing.tails[chosen], kind="stable")]
            ranks = np.arange(len(by_city)) - np.searchsorted(pricing.tails[by_city], pricing.tails[by_city])
            tails, heads = pricing.tails[by_city[ranks < 3]], pricing.heads[by_city[ranks < 3]]
        if not len(tails):
            return None
        positions = self.positions(tails, heads)
        tails, heads = np.divmod(positions, self.instance.size)
        self.tails, self.heads = np.append(self.tails, tails), np.append(self.heads, heads)
        self.columns = np.append(self.columns, self.column_count + np.arange(len(tails)))
        self.column_count += len(tails)
        parts = [self.incidence(tails, heads).transposed()]
        first = self._cuts[0][0] if self._cuts else self.nodes
        parts += [Matrix.empty(first - self.nodes, len(tails))]
        parts += [Matrix.of(cuts.coefficients(tails, heads + self.shift)) for _, cuts in self._cuts]
        lengths = {"length": self.instance.between(tails, heads)}
        matrix = Matrix.stack(parts, len(tails)).transposed()
        return Priced(
            self.name, self.pairs.take(positions), matrix, lengths, 0.0, 1.0, True, self.instance.is_integral
        )

    def price_edges(self, duals: Array, weight: float) -> PricingResult | None:
        instance, size, shift = self.instance, self.instance.size, self.shift
        potentials, blocks = duals[: self.nodes].copy(), []
        for first, cuts in self._cuts:
            for number in np.flatnonzero(duals[first : first + len(cuts.limits)]).tolist():
                amounts, nodes, table = cuts.split(number)
                potentials += duals[first + number] * amounts
                tails, heads = nodes[nodes < size], nodes[nodes >= shift]
                classes = cuts.classes[number]
                blocks.append(
                    (tails, classes[tails], heads - shift, duals[first + number] * table[:, classes[heads]])
                )
        noise = 1e-14 * np.abs(potentials)
        keys, costs, rest, deficit = np.zeros(0, np.int64), np.zeros(0), math.inf, 0.0
        for band in instance.bands():
            if self.stop():
                return None
            reduced = instance.rows(band)
            absent = np.isfinite(reduced)
            np.multiply(reduced, weight, out=reduced, where=absent)
            reduced -= potentials[band, None] - noise[band, None]
            reduced -= potentials[shift:] - noise[shift:]
            for tails, classes, heads, table in blocks:
                inside = slice(*np.searchsorted(tails, (band.start, band.stop)))
                cells = ((tails[inside] - band.start) * size)[:, None] + heads
                reduced.ravel()[cells] -= table[classes[inside]]
            here = (self.tails >= band.start) & (self.tails < band.stop)
            absent[self.tails[here] - band.start, self.heads[here]] = False
            if not self.directed:
                absent &= np.arange(size) > np.arange(band.start, band.stop)[:, None]
            found = np.flatnonzero(absent & (reduced < rest if rest > 0 else reduced < 0))
            deficit += float(np.minimum(reduced.ravel()[found], 0).sum())
            keys, costs = np.append(keys, found + band.start * size), np.append(costs, reduced.ravel()[found])
            if len(keys) > (limit := self.listed * self.nodes):
                order = np.argpartition(costs, limit)
                keys, costs, rest = (
                    keys[order[:limit]],
                    costs[order[:limit]],
                    min(rest, float(costs[order[limit]])),
                )
        order = np.argsort(costs, kind="stable")
        return PricingResult(*np.divmod(keys[order], size), costs[order], rest, deficit)
