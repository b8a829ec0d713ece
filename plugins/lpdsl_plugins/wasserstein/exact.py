"""Exact transport, by sorting on a line and by the network simplex elsewhere."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import Cost, PointCost
from lpdsl_plugins.wasserstein.network import SparseTransport
from lpdsl_plugins.wasserstein.plans import UNITS, Plan, in_order, in_units, north_west_corner, rounding_units
from lpdsl_plugins.wasserstein.pricing import c_transform, finite


class Transport(NamedTuple):
    """A plan with a price for each point. No plan means that none exists, or that none was found in time."""

    plan: Plan | None
    u: Floats
    v: Floats
    finished: bool
    pivots: int = 0
    #: In place of `plan`, which is then empty: the whole matrix of a plan that uses most pairs.
    dense: Floats | None = None
    #: Sinkhorn's own objective, which includes the entropy.
    regularized: float | None = None


def is_on_a_line(cost: Cost) -> bool:
    """Whether the cost is a convex function of a difference of numbers, so that sorting is optimal."""
    return isinstance(cost, PointCost) and cost.x.shape[1] == 1 and cost.p >= 1


def transport(cost: Cost, a: Floats, b: Floats, options: lpdsl.Options) -> Transport:
    """The cheapest plan between two distributions of the same mass, which is at most 1."""
    supply, demand = in_units(a, b)
    return in_masses(cost, transport_units(cost, supply, demand, options))


def in_masses(cost: Cost, solved: Transport) -> Transport:
    """Converts integer units back to masses. A plan that uses a forbidden pair becomes `None`."""
    assert solved.plan is not None
    plan = solved.plan.only(solved.plan.amounts > rounding_units(sum(cost.shape)))
    allowed = np.isfinite(cost.at(plan.rows, plan.columns)).all()
    return solved._replace(plan=plan._replace(amounts=plan.amounts / UNITS) if allowed else None)


def transport_units(
    cost: Cost,
    supply: Ints,
    demand: Ints,
    options: lpdsl.Options,
    guess: tuple[Plan, Floats] | None = None,
) -> Transport:
    """Like `transport`, with masses in integer units. The plan uses forbidden pairs if it must.

    `guess` is a good plan with a price for each column. It is improved, but not to a proved optimum.
    """
    if is_on_a_line(cost):
        assert isinstance(cost, PointCost)
        return _on_a_line(cost, supply, demand)
    try:
        network = started(cost, supply, demand, options, guess)
    except lpdsl.Stopped:
        plan, v = guess or (in_order(supply, demand, *_ordered(cost, supply, demand)), np.zeros(len(demand)))
        return Transport(plan, np.zeros(len(supply)), v, False)
    return outcome(network, network.finish(rough=guess is not None) and guess is None)


def started(
    cost: Cost,
    supply: Ints,
    demand: Ints,
    options: lpdsl.Options,
    guess: tuple[Plan, Floats] | None = None,
) -> SparseTransport:
    """The network of the points that have mass, with a first plan. At a limit it raises `Stopped`."""
    options.raise_if_stopped()
    if guess is None:
        rows, columns = _ordered(cost, supply, demand)
    else:
        rows, columns, (plan, prices) = np.flatnonzero(supply), np.flatnonzero(demand), guess
        places = np.searchsorted(rows, plan.rows), np.searchsorted(columns, plan.columns)
        guess = Plan(*places, plan.amounts), prices[columns]
    network = SparseTransport(cost, rows, columns, supply[rows], demand[columns], options)
    network.start(guess)
    return network


def _ordered(cost: Cost, supply: Ints, demand: Ints) -> tuple[Ints, Ints]:
    """The points that have mass, in an order that keeps neighbours together."""
    rows, columns = np.flatnonzero(supply), np.flatnonzero(demand)
    return rows[cost.order(rows)], columns[cost.transposed().order(columns)]


def outcome(network: SparseTransport, finished: bool) -> Transport:
    """A network's plan and prices, over all points of its cost."""
    cost, rows, columns, options = network.cost, network.rows, network.columns, network.options
    u, v = np.zeros(cost.shape[0]), np.zeros(cost.shape[1])
    u[rows], v[columns] = network.prices()
    # A point without mass gets the highest price that keeps the others valid.
    if finished and len(empty := np.delete(np.arange(len(v)), columns)):
        v[empty] = finite(c_transform(cost.transposed(), empty, rows, u[rows], options))
    if finished and len(empty := np.delete(np.arange(len(u)), rows)):
        u[empty] = finite(c_transform(cost, empty, np.arange(len(v)), v, options))
    forest = network.plan()
    plan = Plan(rows[forest.rows], columns[forest.columns], forest.amounts)
    return Transport(plan, u, v, finished and not options.should_stop(), network.pivots)


def proved(cost: Cost, a: Floats, b: Floats, v: Floats, options: lpdsl.Options | None = None) -> float:
    """The lower bound that any column duals `v` prove. It is not valid if a limit stopped the pass."""
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    v = v[columns] - np.median(v[columns])
    u = finite(c_transform(cost, rows, columns, v, options))
    return max(float(a[rows] @ u + b[columns] @ v), cost.limits[0])


def _on_a_line(cost: PointCost, supply: Ints, demand: Ints) -> Transport:
    rows, columns = np.argsort(cost.x[:, 0]), np.argsort(cost.y[:, 0])
    path = north_west_corner(supply[rows], demand[columns])
    plan = Plan(rows[path.rows], columns[path.columns], path.amounts)
    # Every pair on the path is tight, so a step to a new row changes the row's price by the change in cost.
    costs = cost.at(plan.rows, plan.columns)
    climbed = np.cumsum(np.diff(costs, prepend=costs[0]) * np.diff(path.rows, prepend=0))
    u, v = np.empty(len(rows)), np.empty(len(columns))
    u[plan.rows], v[plan.columns] = climbed, costs - climbed
    return Transport(plan.only(path.amounts > 0), u, v, True)
