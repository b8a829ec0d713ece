"""Sinkhorn's plans, rounded so that they meet their marginals exactly."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import Cost, MatrixCost, PointCost
from lpdsl_plugins.wasserstein.exact import Transport, transport
from lpdsl_plugins.wasserstein.kernel import LONG_PASS, MAX_KERNEL, GibbsKernel
from lpdsl_plugins.wasserstein.mixture import Mixture
from lpdsl_plugins.wasserstein.plans import Plan, north_west_corner
from lpdsl_plugins.wasserstein.scaling import Scaled, SinkhornSettings, in_stages, scale, shrunk

#: The range of the costs over ε, up to which exp(-cost / ε) stays far from underflow.
_MILD = 500


def refuse_large(pairs: int) -> None:
    if pairs > MAX_KERNEL:
        message = f"this method would hold {pairs:,} pairs, more than the limit of {MAX_KERNEL:,}"
        raise lpdsl.ModelError(
            message, None, "leave the method out: the default one holds a few for each point"
        )


def _completed(
    cost: Cost,
    a: Floats,
    b: Floats,
    sent: Floats,
    received: Floats,
    options: lpdsl.Options,
    negligible: float = 0.0,
) -> tuple[float, Transport]:
    """A share of a plan that falls short of `a` and `b`, and a sparse plan for all that this share leaves.

    The share is 1 unless forbidden pairs leave no way for the rest. Any plan for the rest will do whose cost
    is `negligible`.
    """
    for share in (1.0, 0.9999, 0.99, 0.5, 0.0):
        supply, demand = np.maximum(a - share * sent, 0), np.maximum(b - share * received, 0)
        is_met = supply.sum() < 1e-12
        plan = north_west_corner(supply, demand)
        plan = plan.only((plan.amounts > 1e-18) & ~is_met)
        if (
            is_met
            or isinstance(cost, PointCost)
            or cost.of(plan) - cost.limits[0] * supply.sum() < negligible
        ):
            return share, Transport(plan, supply, demand, True)
        # The user's own costs may be huge for some pairs, where even a little mass would show.
        if (rest := transport(cost, supply, demand, options)).plan is not None:
            return share, rest
    return 0.0, rest


def entropic_transport(
    cost: Cost, a: Floats, b: Floats, settings: SinkhornSettings, options: lpdsl.Options
) -> tuple[Transport, tuple[str, ...]]:
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    refuse_large(len(rows) * len(columns))
    try:
        return _rounded_plan(cost, a, b, settings, options)
    except lpdsl.Stopped:
        note = "There was no time to round Sinkhorn's plan, so this one only pairs the points in order."
        return transport(cost, a, b, options), (lpdsl.why_stopped(options), note)


def _rounded_plan(
    cost: Cost, a: Floats, b: Floats, settings: SinkhornSettings, options: lpdsl.Options
) -> tuple[Transport, tuple[str, ...]]:
    rows, columns = np.flatnonzero(a), np.flatnonzero(b)
    supply, demand, span = a[rows], b[columns], cost.limits[1] - cost.limits[0]
    # No entry of the kernel can then underflow, so it is never made again, and the costs need not be kept.
    mild = (
        settings.epsilon if settings.epsilon and span <= _MILD * settings.epsilon and cost.is_finite else None
    )
    table, floors = np.empty((len(rows), len(columns))), np.empty(len(rows))
    for part, strip in cost.views(rows, columns):
        floors[part] = strip.min(axis=1)
        if floors[part].max() == np.inf:
            return Transport(None, a, b, True), ()
        strip = np.subtract(strip, floors[part, None], out=table[part])
        if mild:
            np.exp(np.multiply(strip, -1 / mild, out=strip), out=strip)
    if not cost.is_finite and table.min(axis=0).max() == np.inf:
        return Transport(None, a, b, True), ()
    if table.size > LONG_PASS and options.should_stop():
        raise lpdsl.Stopped
    if mild:
        kernel = GibbsKernel([table], mild, options, is_kernel=True)
        state = in_stages(span or 1.0, [table], demand[None], np.ones(1), supply, settings, options, kernel)
    else:
        state = scale([table], demand[None], np.ones(1), supply, settings, options)
    epsilon, u, v = state.kernel.epsilon, np.zeros(len(a)), np.zeros(len(b))
    u[rows], v[columns] = epsilon * state.f[0] + floors, epsilon * state.g[0]
    # The dual objective is right to second order in the misplaced mass.
    logs = state.kernel.to_rows(state.g)[0]
    dual = demand @ (state.g[0] - np.log(demand)) - supply @ logs
    # Rows and then columns are scaled down, so that neither exceeds its mass (Altschuler et al., 2017).
    f = np.minimum(state.f, np.log(supply) - logs)
    matrix = state.kernel.into_plan(f[0], np.minimum(state.g, np.log(demand) - state.kernel.to_columns(f))[0])
    value = float(supply @ floors + epsilon * dual)
    if cost.is_finite and epsilon > 1e7 * span:  # The dual has no digits left, and the entropy no effect.
        value = sum(float(supply[part] @ strip @ demand) for part, strip in cost.strips(rows, columns))
    iterations, notes, has_converged = state.iterations, state.notes, state.error <= 1e-3
    del state, table
    plan, dense = split_off(matrix, rows, columns, cost.shape, 1.0, options)
    del matrix
    sent, received = (
        plan.marginals(cost.shape) if dense is None else (dense @ np.ones(len(b)), np.ones(len(a)) @ dense)
    )
    # At a small ε the exponents are rounded, and a sum can overshoot by as much.
    excess = max(1.0, (sent[rows] / supply).max(), (received[columns] / demand).max())
    share, rest = _completed(cost, a, b, sent / excess, received / excess, options, 1e-2 * epsilon)
    if rest.plan is None:
        return rest, ()
    if dense is None:
        plan = plan._replace(amounts=plan.amounts * (share / excess)).plus(rest.plan)
    else:
        if share / excess < 1 - 1e-14:
            dense *= share / excess
        np.add.at(dense, rest.plan[:2], rest.plan.amounts)
    is_sure = has_converged and iterations < settings.iterations and not options.should_stop()
    return Transport(plan, u, v, False, iterations, dense, value if is_sure else None), notes


def split_off(
    matrix: Floats,
    rows: Ints,
    columns: Ints,
    shape: tuple[int, int],
    mass: float,
    options: lpdsl.Options | None = None,
) -> tuple[Plan, Floats | None]:
    """A plan between some rows and columns, less its negligible amounts: as a list, or as a matrix."""
    if matrix.min() <= (least := 1e-10 * mass / matrix.size):
        kept = matrix > least
        count = np.count_nonzero(kept)
        if 4 * count < math.prod(shape):
            if options is not None and options.should_stop() and count > LONG_PASS:
                raise lpdsl.Stopped
            down, across = np.divmod(np.flatnonzero(kept), len(columns))
            return Plan(rows[down], columns[across], matrix[down, across]), None
        matrix *= kept
    if 4 * matrix.size < math.prod(shape):
        return Plan(np.repeat(rows, len(columns)), np.tile(columns, len(rows)), matrix.ravel()), None
    dense = matrix
    if matrix.shape != shape:
        dense = np.zeros(shape)
        dense[np.ix_(rows, columns)] = matrix
    return Plan(rows[:0], columns[:0], np.zeros(0)), dense


class Lattice(NamedTuple):
    """Points that are every combination of some coordinates."""

    ticks: list[Floats]
    #: Where each point comes when the last axis varies fastest.
    places: Ints


def lattice_of(cost: Cost) -> Lattice | None:
    """The grid on which the cost is a sum over axes, if there is one."""
    if not isinstance(cost, PointCost) or cost.p != 2 or not np.array_equal(cost.x, cost.y):
        return None
    ticks, numbers = zip(*(np.unique(axis, return_inverse=True) for axis in cost.x.T), strict=True)
    if math.prod(map(len, ticks)) != len(cost.x):
        return None
    places = np.asarray(np.ravel_multi_index(numbers, list(map(len, ticks))))
    return Lattice(list(ticks), places) if np.bincount(places).max() == 1 else None


class DenseSummary(NamedTuple):
    """The marginals and costs of plans that are too dense to list, which is all that a check needs."""

    #: For each distribution: the mass at each support point, at each of its members, and the cost.
    rows: Floats
    columns: list[Floats]
    costs: Floats


class EntropicBarycenter:
    """The iteration's own layout: a row for each distribution, padded with points of no mass."""

    def __init__(self, cost: Cost, mixture: Mixture) -> None:
        self.cost, self.mixture, self.lattice = cost, mixture, lattice_of(cost)
        height, count = cost.shape[0], mixture.names.size
        #: Whether some point of the support is open to all distributions, and each point has one of those.
        self.is_possible = True
        if self.lattice is None:
            self.open = np.arange(height)
            for own in mixture.members if isinstance(cost, MatrixCost) else ():
                self.open = self.open[np.isfinite(cost.dense(self.open, own)).any(axis=1)]
            if isinstance(cost, MatrixCost):
                reached = cost.matrix[self.open].min(axis=0, initial=np.inf) < np.inf
                self.is_possible = all(reached[own].all() for own in mixture.members)
            self.places = np.full(height, -1)
            self.places[self.open] = np.arange(len(self.open))
            self.slots = [np.arange(len(own)) for own in mixture.members]
            width = max(map(len, mixture.members))
            self.pairs = count * len(self.open) * width
        else:
            width, self.places = height, self.lattice.places
            self.slots = [self.places[own] for own in mixture.members]
            self.pairs = count * height * max(map(len, self.lattice.ticks))
        self.columns = np.zeros((count, width))
        for row, slots, shares in zip(self.columns, self.slots, mixture.shares, strict=True):
            row[slots] = shares
        #: What was taken off every cost, so that none is negative.
        self.floor = cost.limits[0]

    def scaled(self, weights: Floats, settings: SinkhornSettings, options: lpdsl.Options) -> Scaled:
        if self.lattice is not None:
            refuse_large(sum(len(ticks) ** 2 for ticks in self.lattice.ticks))
            tables = [(ticks[:, None] - ticks) ** 2 for ticks in self.lattice.ticks]
        else:
            refuse_large(self.pairs)
            count, width = self.columns.shape
            tables = [np.empty((count, len(self.open), width))]
            for table, own in zip(tables[0], self.mixture.members, strict=True):
                if self.pairs > LONG_PASS and options.overtime.should_stop():
                    raise lpdsl.Stopped
                table[:] = self.cost.dense(self.open, np.resize(own, width)) - self.floor
        return scale(tables, self.columns, weights, None, settings, options)

    def on_support(self, values: Floats) -> Floats:
        """From the iteration's order, with 0 at the points that it leaves out."""
        return np.where(self.places >= 0, values[..., self.places], 0.0)

    def mass(self, state: Scaled) -> Floats:
        mass: Floats = np.exp(state.target - state.target.max())
        return mass / float(mass.sum())

    def prices(self, state: Scaled, k: int) -> tuple[Floats, Floats]:
        """The potentials of plan `k`, for each row and each column of the cost."""
        v = np.zeros(self.cost.shape[1])
        v[self.mixture.members[k]] = state.g[k, self.slots[k]]
        return state.kernel.epsilon * self.on_support(state.f[k]), state.kernel.epsilon * v

    def rounded(
        self, state: Scaled, options: lpdsl.Options
    ) -> tuple[Floats, DenseSummary, list[Plan]] | None:
        """The barycenter, and its plans as a dense and a sparse part; `None` if it has no allowed plans."""
        mass = self.mass(state)
        f, g, rows, columns = shrunk(state, mass, self.columns)
        costs = state.kernel.costs(f, g) + self.floor * rows.sum(axis=1)
        mass, rows, kept, rests = self.on_support(mass), self.on_support(rows), [], []
        for k, (own, shares) in enumerate(self.mixture.each()):
            b, received = np.zeros((2, self.cost.shape[1]))
            b[own], received[own] = shares, columns[k, self.slots[k]]
            share, rest = _completed(self.cost, mass, b, rows[k], received, options)
            if rest.plan is None:
                return None
            rows[k] *= share
            costs[k] *= share
            kept.append(share * received[own])
            rests.append(rest.plan)
        return mass, DenseSummary(rows, kept, costs), rests
