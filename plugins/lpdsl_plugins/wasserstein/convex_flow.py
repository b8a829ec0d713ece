"""Unbalanced transport without entropy, as a series of minimum-cost flows.

A hub supplies or takes back whatever a point moves beyond or short of its last mass. The point's convex
penalty becomes parallel arcs to and from the hub, one for each piece of a piecewise-linear approximation. The
pieces are finest around the point's last price, and each round makes them finer, until the duality gap has
closed.
"""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.arcs import ActiveArcs
from lpdsl_plugins.wasserstein.costs import Cost
from lpdsl_plugins.wasserstein.exact import Transport
from lpdsl_plugins.wasserstein.penalties import Penalty
from lpdsl_plugins.wasserstein.plans import UNITS, Plan
from lpdsl_plugins.wasserstein.pricing import c_transform

#: The gap is quadratic in the error of the masses, so this leaves them right to about six digits.
_GAP = 1e-12
_MOST_ROUNDS = 60
#: Arcs for each point at first. Pricing adds the others.
_FIRST_PICKS = 8


def lower_bound(
    cost: Cost, a: Floats, b: Floats, penalty: Penalty, v: Floats, options: lpdsl.Options | None = None
) -> tuple[float, Floats, Floats]:
    """The bound that any prices `v` prove, and the feasible prices that prove it."""
    rows, columns = penalty.active(a), penalty.active(b)
    # No higher price raises the bound, and this one is finite even for a point whose pairs are all forbidden.
    most = penalty.reach(float(a.sum() + b.sum()))
    u, given, v = np.zeros(len(a)), v[columns], np.zeros(len(b))
    u[rows] = np.minimum(c_transform(cost, rows, columns, given, options), most)
    v[columns] = np.minimum(c_transform(cost.transposed(), columns, rows, u[rows], options), most)
    return max(penalty.dual(u, a) + penalty.dual(v, b), 0.0), u, v


def unbalanced_transport(
    cost: Cost, a: Floats, b: Floats, penalty: Penalty, options: lpdsl.Options
) -> Transport:
    (height, width), weights = cost.shape, np.append(a, b)
    arcs = ActiveArcs(cost, penalty.active(a), penalty.active(b), options)
    # Where no cost is negative, the optimum moves less than all the weights together.
    total = float(weights.sum())
    network = _Network(arcs, weights, penalty, total, options)
    nothing = np.zeros(0, np.int64)
    best = Transport(Plan(nothing, nothing, np.zeros(0)), np.zeros(height), np.zeros(width), False)
    upper, lower = penalty.of(0 * weights, weights), 0.0
    prices, step = np.zeros(height + width), min(cost.limits[1] or np.inf, penalty.reach(total)) / 256
    try:
        arcs.hold(arcs.near(best.u, best.v, _FIRST_PICKS, options=options))
        for _ in range(_MOST_ROUNDS):
            plan, found = network.solved(prices, step)
            if (
                value := cost.of(plan) + penalty.of(np.append(*plan.marginals(cost.shape)), weights)
            ) <= upper:
                upper, best = value, best._replace(plan=plan)
            bound, u, v = lower_bound(cost, a, b, penalty, found[height:], options)
            options.raise_if_stopped()
            if bound >= lower:
                lower, best = bound, best._replace(u=u, v=v)
            options.report(lpdsl.Progress(upper, lower))
            if upper - lower <= _GAP * upper or step < 1e-13 * np.abs(found).max():
                break
            moving = np.append(plan.rows, height + plan.columns)
            prices, step = found, max(step / 8, np.abs(found - prices)[moving].max(initial=0) / 64)
    except lpdsl.Stopped:
        return best._replace(pivots=network.pivots)
    return best._replace(finished=True, pivots=network.pivots)


class _Network:
    """The nodes are the rows, the columns and then the hub. Flows are integers, in which ties are exact."""

    def __init__(
        self, arcs: ActiveArcs, weights: Floats, penalty: Penalty, total: float, options: lpdsl.Options
    ) -> None:
        self._arcs, self._weights, self._penalty = arcs, weights, penalty
        self._total, self._options = total, options
        self._unit, self._height = 4 * total / UNITS, arcs.cost.shape[0]
        #: 1 for a point that sends, and -1 for one that receives.
        self._signs = np.where(np.arange(len(weights)) < self._height, 1, -1)
        #: What each point moved in the last round, and the pairs and flows of that plan.
        self._moved, self._used = np.zeros(len(weights), np.int64), np.zeros(0, np.int64)
        self._flows, self.pivots = self._used, 0

    def solved(self, prices: Floats, step: float) -> tuple[Plan, Floats]:
        """The best plan and its prices, for pieces whose slopes are `step` apart around these `prices`."""
        arcs, height = self._arcs, self._height
        simplex = lpdsl.NetworkSimplex(np.append(self._signs * self._moved, 0), self._options)
        pieces = self._add_pieces(simplex, prices, step)
        # The last plan is the start. Its pairs come a second time, as arcs that it fills exactly.
        rows, columns = arcs.ends(self._used)
        simplex.add_arcs(rows, height + columns, arcs.cost.at(rows, columns), self._flows)
        simplex.fill(pieces + np.arange(len(rows)), np.append(self._signs * prices, 0))
        positions, new = self._used, arcs.held
        while len(new) or positions is self._used:
            rows, columns = arcs.ends(new)
            simplex.add_arcs(rows, height + columns, arcs.cost.at(rows, columns))
            positions = np.append(positions, new)
            simplex.solve()
            potentials = simplex.potentials
            prices = self._signs * (potentials[:-1] - potentials[-1])
            new = arcs.improving(prices[:height], prices[height:], np.ones(height), np.zeros(arcs.width))
        flows = simplex.flows[pieces:]
        self._used, slots = np.unique(positions[flows > 0], return_inverse=True)
        self._flows = np.zeros(len(self._used), np.int64)
        np.add.at(self._flows, slots, flows[flows > 0])
        rows, columns = arcs.ends(self._used)
        self._moved[:] = 0
        np.add.at(self._moved, np.append(rows, height + columns), np.tile(self._flows, 2))
        self.pivots += simplex.pivots
        return Plan(rows, columns, self._flows * self._unit), prices

    def _add_pieces(self, simplex: lpdsl.NetworkSimplex, prices: Floats, step: float) -> int:
        """Returns how many arcs it has added."""
        span = self._penalty.reach(self._total) + np.abs(prices).max()
        far = 4.0 ** np.arange(2, max(3, math.ceil(math.log(span / step, 4)) + 1))
        offsets = step * np.concatenate([np.arange(1, 9), far])
        # Prices fall from piece to piece, as the mass rises.
        slopes = prices[:, None] + np.concatenate([offsets[::-1], [0], -offsets])
        between = self._penalty.moved_at((slopes[:, 1:] + slopes[:, :-1]) / 2, self._weights[:, None])
        ends = np.pad(np.minimum(between, self._total), ((0, 0), (1, 1)), constant_values=(0, self._total))
        if not self._penalty.creates_mass:
            ends[self._weights == 0] = 0
        marks, hub, count = np.rint(ends / self._unit).astype(np.int64), len(prices), 0
        for way, clipped in ((1, np.maximum), (-1, np.minimum)):
            capacities: Ints = np.diff(clipped(marks, self._moved[:, None]), axis=1)
            points, pieces = np.nonzero(capacities > 0)
            from_hub = self._signs[points] == way
            tails, heads = np.where(from_hub, hub, points), np.where(from_hub, points, hub)
            simplex.add_arcs(tails, heads, -way * slopes[points, pieces], capacities[points, pieces])
            count += len(points)
        return count
