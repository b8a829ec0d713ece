"""The iterative swapping algorithm (Puccetti, Rüschendorf and Vanduffel, 2020).

A barycenter is a list of tuples, each with a point of every distribution, a mass and a position. In turn,
each distribution swaps its points among the tuples for as long as that lowers the cost. The paper swaps two
points at a time. Here the network simplex swaps along cycles of any length, and splits a tuple where masses
differ.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import PointCost
from lpdsl_plugins.wasserstein.exact import proved, transport_units
from lpdsl_plugins.wasserstein.plans import UNITS, Plan, in_order, in_units, rounding_units

#: Sweeping ends when one lowers the cost by less than this share.
_WORTHWHILE = 1e-4


class Coupling(NamedTuple):
    #: `tuples[t, k]` is a point of distribution `k`.
    tuples: Ints
    masses: Floats
    positions: Floats


class Swapped(NamedTuple):
    coupling: Coupling
    sweeps: int
    #: Known for two distributions, or on a line.
    bound: float | None


def costs_to(clouds: list[Floats], coupling: Coupling, p: float) -> Floats:
    """What moving the barycenter to each distribution costs, along the tuples."""
    numbers = np.arange(len(coupling.masses))
    pairs = zip(clouds, coupling.tuples.T, strict=True)
    return np.array(
        [PointCost(coupling.positions, y, p).at(numbers, own) @ coupling.masses for y, own in pairs]
    )


def centres(clouds: list[Floats], tuples: Ints, weights: Floats, p: float) -> Floats:
    """Each tuple's position of least Σ weight × distance^p: by Weiszfeld's steps unless p = 2."""
    points = np.stack([cloud[own] for cloud, own in zip(clouds, tuples.T, strict=False)])
    positions: Floats = np.tensordot(weights / weights.sum(), points, 1)
    extent = float(np.abs(points - positions).max())
    for _ in range(0 if p == 2 or not extent else 500):
        steps = (points - positions) / extent
        lengths = np.maximum(np.sqrt(np.einsum("ktd,ktd->kt", steps, steps)), 1e-14)
        pulls = weights[:, None] * (lengths / lengths.max(axis=0)) ** (p - 2)
        move = np.einsum("kt,ktd->td", pulls / pulls.sum(axis=0), steps) / max(1, p - 1)
        positions += extent * move
        if np.abs(move).max() < 1e-12:
            break
    return positions


class _Arrangement:
    """Tuples whose masses are whole units, so that points of equal mass are never split."""

    def __init__(self, clouds: list[Floats], shares: list[Floats], weights: Floats, p: float) -> None:
        self.clouds, self.weights, self.p = clouds, weights, p
        self.units = in_units(*shares)
        self.tuples, self.amounts = np.arange(len(clouds[0]))[:, None], self.units[0]
        #: Of each distribution's points, from its last turn.
        self.prices: dict[int, Floats] = {}

    def turn(self, k: int, options: lpdsl.Options) -> None:
        """Puts distribution `k` into the tuples, for the first time or anew."""
        present = np.arange(self.tuples.shape[1])
        if options.should_stop():
            if k == len(present):
                self._join_by_sorting(k)
            return
        others, weights = self.tuples[:, present != k], self.weights[present[present != k]]
        if k == len(present) or (self.p == 2 and weights.any()):
            # With p = 2, a tuple costs a multiple of the squared distance from its point to the others' mean.
            firsts, groups = _distinct(others)
            others, clouds = others[firsts], [self.clouds[other] for other in present if other != k]
            anchors = centres(clouds, others, weights, self.p)
        else:
            groups, anchors = np.arange(len(others)), centres(self.clouds, self.tuples, self.weights, self.p)
        supply = np.zeros(len(others), np.int64)
        np.add.at(supply, groups, self.amounts)
        guess = None
        if k in self.prices:
            guess = Plan(groups, self.tuples[:, k], self.amounts).only(self.amounts > 0), self.prices[k]
        cost = PointCost(anchors, self.clouds[k], self.p)
        solved = transport_units(cost, supply, self.units[k], options, guess)
        assert solved.plan is not None
        self.tuples = np.insert(others[solved.plan.rows], k, solved.plan.columns, axis=1)
        self.amounts, self.prices[k] = solved.plan.amounts, solved.v

    def _join_by_sorting(self, k: int) -> None:
        """Along the first axis, which takes no time and is exact on a line."""
        rows = np.argsort(self.clouds[0][self.tuples[:, 0], 0], kind="stable")
        plan = in_order(self.amounts, self.units[k], rows, np.argsort(self.clouds[k][:, 0]))
        self.tuples, self.amounts = np.column_stack([self.tuples[plan.rows], plan.columns]), plan.amounts

    def coupling(self) -> tuple[float, Coupling]:
        """The cost of the barycenter so far, and that barycenter."""
        real = self.amounts > rounding_units(sum(map(len, self.clouds)))
        positions = centres(self.clouds, self.tuples[real], self.weights, self.p)
        coupling = Coupling(self.tuples[real], self.amounts[real] / UNITS, positions)
        return float(self.weights @ costs_to(self.clouds, coupling, self.p)), coupling


def swap(
    clouds: list[Floats], shares: list[Floats], weights: Floats, p: float, limit: int, options: lpdsl.Options
) -> Swapped:
    """`weights` must descend. At most `limit` sweeps over the distributions follow the first arrangement."""
    arrangement = _Arrangement(clouds, shares, weights, p)
    for k in range(1, len(clouds)):
        arrangement.turn(k, options)
    value, best = arrangement.coupling()
    if len(clouds) == 1 or (clouds[0].shape[1] == 1 and p == 2):
        return Swapped(best, 0, value)
    if len(clouds) == 2 and not options.should_stop():
        cost = PointCost(clouds[0], clouds[1], p)
        distance = proved(cost, shares[0], shares[1], arrangement.prices[1], options)
        return Swapped(best, 0, None if options.should_stop() else _pair_cost(weights, p) * distance)
    sweeps, gain = 0, math.inf
    while sweeps < limit and gain > _WORTHWHILE * value and not options.should_stop():
        sweeps += 1
        for k in range(len(clouds)):
            arrangement.turn(k, options)
        reached, coupling = arrangement.coupling()
        if (gain := value - reached) > 0:
            value, best = reached, coupling
        options.report(lpdsl.Progress(value, None, f"sweep {sweeps}"))
    return Swapped(best, sweeps, None)


def _pair_cost(weights: Floats, p: float) -> float:
    """What two points cost that lie 1 apart: the least of w₀·t^p + w₁·(1 - t)^p."""
    ratio = 0 if p == 1 else (weights[1] / weights[0]) ** (1 / (p - 1))
    return float(weights[1] / (1 + ratio) ** (p - 1))


def _distinct(rows: Ints) -> tuple[Ints, Ints]:
    """The first of each set of equal rows, and which set each row is in."""
    order = np.lexsort(rows.T)
    is_new = np.diff(rows[order], axis=0, prepend=-1).any(axis=1)
    groups = np.empty(len(rows), np.int64)
    groups[order] = np.cumsum(is_new) - 1
    return order[is_new], groups
