"""min ½‖w‖² + tilt·b + Σ cost(i)·max(0, target(i) − sign(i)·(w·x(i) + b)) by an interior point method.

It is Mehrotra's, with every unknown that belongs to a sample eliminated, so that a step solves one
features × features system. Near the end the samples on the margin are known, and one linear solve on those
gives the optimum to rounding.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.svm.training.hinge import Fit

_MOST_STEPS = 200
#: So many multiplications take some tenths of a second.
_LONG_STEP = 5e9
#: The relative gap at which nothing more is to be had.
_EXACT = 1e-11


def solve_hinge(
    points: Floats,
    signs: Floats,
    costs: Floats,
    options: lpdsl.Options,
    targets: Floats | None = None,
    tilt: float = 0.0,
) -> Fit:
    """Costs are positive. Where they are infinite, the samples must be separable."""
    if points.shape[1] > len(points):
        basis, triangle = (
            lpdsl.stoppable(lambda _: np.linalg.qr(points.T), options)
            if points.size * len(points) > _LONG_STEP
            else np.linalg.qr(points.T)
        )
        fit = solve_hinge(triangle.T, signs, costs, options, targets, tilt)
        return fit._replace(w=basis @ fit.w)
    rows = np.column_stack([points, np.ones(len(points))]) * signs[:, None]
    targets = np.ones(len(points)) if targets is None else targets
    # A cost that no price reaches might as well be lower, and the method starts nearer the optimum.
    cap, steps = max(1e9 / (float(np.square(points).mean(axis=0).sum()) or 1), 1e3 * abs(tilt)), 0
    while True:
        plane, alpha, taken = _run(rows, targets, np.minimum(costs, cap), tilt, options)
        steps += taken
        if not ((alpha > cap / 2) & (costs > cap)).any() or cap > 1e250 or options.should_stop():
            return Fit(plane[:-1], float(plane[-1]), alpha, steps)
        cap = max(cap * 1e5, min(float(costs.max()), 1e3))


def _run(
    rows: Floats, targets: Floats, costs: Floats, tilt: float, options: lpdsl.Options
) -> tuple[Floats, Floats, int]:
    """The plane, the prices and the number of steps. Where one step is slow, a limit need not wait for it."""
    points = [np.append(np.zeros(rows.shape[1]), costs / 2)]
    is_slow = rows.size * rows.shape[1] > _LONG_STEP

    def work(own: lpdsl.Options) -> tuple[Floats, Floats, int]:
        with np.errstate(all="ignore"):
            method = _Interior(rows, targets, costs, tilt)
            return *method.run(own, is_slow), method.steps

    if not is_slow:
        return work(options)
    try:
        return lpdsl.stoppable(work, dataclasses.replace(options, found=points.append))
    except lpdsl.Stopped:
        plane, alpha = np.split(points[-1], [rows.shape[1]])
        return plane, alpha, len(points) - 1


class _Interior:
    """`prices` holds α and cost − α; `gaps` holds their partners, each margin's surplus and its slack."""

    def __init__(self, rows: Floats, targets: Floats, costs: Floats, tilt: float) -> None:
        self.rows, self.targets, self.costs = rows, targets, costs
        count, width = rows.shape
        self.regularised = 1.0 * (np.arange(width) < width - 1)
        self.linear = tilt * (1 - self.regularised)
        # A feature that is all but constant must not be scaled up into one that counts.
        self.units = 1 / np.maximum(
            np.abs(rows).max(axis=0), 1e-4 * self.regularised / math.sqrt(costs.sum())
        )
        self.plane = np.zeros(width)
        self.prices = np.array([costs / 2, costs / 2])
        self.gaps = np.full((2, count), 2.0) * max(1.0, float(np.abs(targets).max()))
        self.steps = 0

    def run(self, options: lpdsl.Options, shares_steps: bool) -> tuple[Floats, Floats]:
        best, least, idle = None, math.inf, 0
        while self.steps < _MOST_STEPS and not options.should_stop() and self._step():
            if shares_steps:
                options.found(np.append(self.plane, self.prices[0]))
            progress = float(np.vdot(self.prices, self.gaps)) / self._size(self.prices[0])
            if progress > 1e-7:
                continue
            idle += 1
            inside = self.prices > self.gaps * self._price_unit()
            rounded = np.where(inside[0], np.where(inside[1], self.prices[0], self.costs), 0)
            for found in (
                self._finished(inside, rounded),
                (self.plane, rounded),
                (self.plane, self.prices[0]),
            ):
                # The later ones are less tidy, and must be clearly better.
                if (error := self._error(*found)) < least / 2:
                    best, least, idle = found, error, 0
                if least <= _EXACT:
                    return found
            if idle > 3:
                break
        return best or (self.plane, self.prices[0])

    def _size(self, alpha: Floats) -> float:
        return float(alpha @ np.abs(self.targets)) + 1e-300

    def _price_unit(self) -> Floats:
        return np.minimum(self.costs, float(self.prices[0].max()))

    def _error(self, plane: Floats, alpha: Floats) -> float:
        """The relative duality gap, as a sum of terms that are each at least 0."""
        surplus = self.rows @ plane - self.targets
        surplus[np.abs(surplus) < 1e-14 * (np.abs(plane) @ (1 / self.units))] = 0
        residual = np.abs(self.regularised * plane + self.linear - alpha @ self.rows)
        gap = alpha @ np.maximum(surplus, 0) + (self.costs - alpha) @ np.maximum(-surplus, 0)
        residual = np.maximum(residual - 1e-14 * (alpha @ np.abs(self.rows)), 0)
        error = float(gap + residual[:-1] @ residual[:-1] / 2 + residual[-1]) / self._size(alpha)
        return error if math.isfinite(error) else math.inf

    def _step(self) -> bool:
        rows, prices, gaps = self.rows, self.prices, self.gaps
        ratios = gaps / prices
        weights = 1 / (ratios[0] + ratios[1])
        rooted = rows * np.sqrt(weights)[:, None]
        normal = rooted.T @ rooted + np.diag(self.regularised)
        units = normal.diagonal() ** -0.5
        normal = normal * units * units[:, None] + 1e-15 * np.eye(len(units))
        unmet = self.targets - rows @ self.plane + gaps[0] - gaps[1]
        residual = prices[0] @ rows - self.regularised * self.plane - self.linear

        def direction(wanted: Floats) -> tuple[Floats, Floats, Floats, float]:
            right = weights * (unmet + wanted[0] - wanted[1])
            plane = units * np.linalg.solve(normal, units * (residual + right @ rows))
            alpha = right - weights * (rows @ plane)
            price_step = np.array([alpha, -alpha])
            gap_step = wanted - ratios * price_step
            fall = -min((price_step / prices).min(), (gap_step / gaps).min())
            return plane, price_step, gap_step, 1 / max(fall, 1e-9)

        try:
            _, price_step, gap_step, reach = direction(-gaps)
            total, reach = np.vdot(prices, gaps), min(reach, 1.0)
            ahead = np.vdot(prices + reach * price_step, gaps + reach * gap_step)
            centre = (ahead / total) ** 3 * total / prices.size
            # After a short predictor, its full second-order term would mislead.
            bend = min(1.0, 4 * reach) * price_step * gap_step
            plane, price_step, gap_step, reach = direction((centre - bend) / prices - gaps)
        except np.linalg.LinAlgError:
            return False
        if not (np.isfinite(plane).all() and reach > 0):
            return False
        reach = min(1.0, 0.995 * reach)
        self.plane = self.plane + reach * plane
        self.prices, self.gaps = prices + reach * price_step, gaps + reach * gap_step
        self.steps += 1
        return True

    def _finished(self, inside: Array, alpha: Floats) -> tuple[Floats, Floats]:
        """The nearest solution of the optimality conditions with the free samples exactly on the margin."""
        free, units, alpha = np.flatnonzero(inside.all(axis=0)), self.units, alpha.copy()
        if not len(free):
            return np.where(self.regularised, alpha @ self.rows, self.plane), alpha
        rows, plane = self.rows[free], self.plane
        left, sizes, right = np.linalg.svd(rows * units, full_matrices=len(free) < len(units))
        rank = int(np.count_nonzero(sizes > 1e-11 * sizes[0]))
        inverse = (right[:rank].T / sizes[:rank]) @ left[:, :rank].T
        along = right[rank:] * units
        for _ in range(2):
            plane = plane + units * (inverse @ (self.targets[free] - rows @ plane))
            pull = alpha @ self.rows - self.linear
            if len(along):
                slope = along @ (pull - self.regularised * plane)
                plane = plane + np.linalg.lstsq((along * self.regularised) @ along.T, slope)[0] @ along
            alpha[free] += (units * (self.regularised * plane - pull)) @ inverse
        alpha[alpha < 1e-13 * self._price_unit()] = 0
        return plane, np.minimum(alpha, self.costs)
