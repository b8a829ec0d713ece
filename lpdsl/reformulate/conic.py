"""A convex problem as a conic one, and the bound that a conic solver's duals prove.

    minimise  ½ xᵀPx + q·x   where   s = G·x + h   lies in a product of cones.

For any z in the dual cones and any point x, convexity gives each feasible y an objective of at least
f(x) - z·s(x) + r·(y - x),  with the residual  r = Px + q - Gᵀz.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, largest, offsets, padded
from lpdsl.core.errors import ModelError
from lpdsl.core.grow import padded_square
from lpdsl.core.linear import Linear
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Solution
from lpdsl.logic.box import BoundBox
from lpdsl.logic.hessian import with_products
from lpdsl.logic.nonlinear.cones import Cones
from lpdsl.logic.nonlinear.curvature import Curvature, curvature_of, nonconvex_term
from lpdsl.logic.nonlinear.quadratic import Quadratic
from lpdsl.numerics.duality import residual_gain
from lpdsl.numerics.propagation import implied_bounds
from lpdsl.numerics.tolerances import COMPUTED, FEASIBILITY, HUGE_BOUND, NEARLY_FEASIBLE

#: Duals refute a problem if they rule out all values up to this many times its largest constant.
_REACH = 1e4


class ConeSizes(NamedTuple):
    """The cones, in the order of their rows. An exponential or a power cone has three."""

    zero: int
    nonnegative: int
    second_order: Ints
    exponential: int
    #: The exponent `a` of each cone `x^a·y^(1-a) >= |z|`.
    power: Floats

    def contain(self, values: Floats, noise: Floats) -> bool:
        """Whether the values lie in the cones, once each is moved by at most its `noise`."""
        ends = np.cumsum([self.zero, self.nonnegative, self.second_order.sum(), 3 * self.exponential])
        most, least = np.split(values + noise, ends), np.split(np.maximum(np.abs(values) - noise, 0), ends)
        heads = offsets(self.second_order)[:-1]
        least[2][heads] = 0
        owners = np.arange(len(heads)).repeat(self.second_order)
        x, y, z = (values - noise)[ends[2] : ends[3] : 3], least[3][1::3], most[3][2::3]
        with np.errstate(all="ignore"):
            holds = (
                least[0] == 0,
                most[1] >= 0,
                np.sqrt(np.bincount(owners, least[2] ** 2, len(heads))) <= most[2][heads],
                (most[3][1::3] >= 0) & (z >= 0) & (x <= np.where(y > 0, y * np.log(z / y), 0)),
                most[4][::3] ** self.power * most[4][1::3] ** (1 - self.power) >= least[4][2::3],
            )
        return all(part.all() for part in holds)


class Conic:
    """Minimises `objective` with `matrix @ x + constants` in the `cones`. Its columns are its own.

    The problem must be convex, or this is an error that names the term. `near` is a point of the problem
    that shows how large its values are, which improves the scaling.
    """

    def __init__(self, problem: Problem, near: Floats | None = None) -> None:
        if (term := nonconvex_term(problem)) is not None:
            span = problem.variable_at(curvature_of(problem).culprit or 0).span
            raise ModelError(
                f"the model is not convex as written, because of {term}",
                span,
                "the default method can solve it",
            )
        self.problem, curvature = problem, curvature_of(problem)
        self._lower_limits, self._upper_limits = _form_limits(problem)
        if near is None:
            near = np.where(np.isnan(self._upper_limits), self._lower_limits, self._upper_limits)
        cones = Cones(curvature.box, near, problem.objective.cost != 0)
        objective, moved = _objective(problem, curvature, cones)
        for form in curvature.forms:
            down, up = ((way & ~moved)[form.columns] for way in (curvature.down, curvature.up))
            if (down | up).any():
                form.write_cones(cones, down, up)
        width = cones.width
        hessian = objective.hessian and padded_square(objective.hessian, width)
        self.objective = objective._replace(cost=padded(objective.cost, width), hessian=hessian)
        parts = [*cones.nonnegative, *(part for part, _ in cones.second_order), *cones.exponential]
        parts += [part for part, _ in cones.power]
        limits = self._limit_rows(cones, [*cones.zero, *parts])
        self._first_limit = sum(part.size for part in cones.zero)
        self.cones = ConeSizes(
            self._first_limit + self._equations,
            limits.size - self._equations + sum(part.size for part in cones.nonnegative),
            np.concatenate([np.zeros(0, np.int64), *(sizes for _, sizes in cones.second_order)]),
            sum(part.size for part in cones.exponential) // 3,
            np.concatenate([np.zeros(0), *(shares for _, shares in cones.power)]),
        )
        rows = Linear.stacked([*cones.zero, limits, *parts])
        self.matrix, self.constants = rows.matrix(width), rows.constants

    def _limit_rows(self, cones: Cones, parts: list[Linear]) -> Linear:
        """The rows and bounds that can bind: equations, then lower limits, then upper limits."""
        problem, count = self.problem, self.problem.column_count
        is_used, own = self.objective.cost != 0, Linear.of_matrix(problem.matrix)
        for terms in (terms for part in (own, *parts) for terms in part.terms):
            is_used[terms.columns] = True
        if self.objective.hessian:
            is_used[self.objective.hessian.columns] = True
        is_used = is_used[:count] | (problem.lower > problem.upper)
        bodies = Linear.stacked([own, Linear.of_columns(np.arange(count))])
        lower = np.concatenate([problem.row_lower, problem.lower])
        upper = np.concatenate([problem.row_upper, problem.upper])
        below, above = (np.concatenate([side, is_used]) for side in curvature_of(problem).binding)
        below, above = below & (lower > -np.inf), above & (upper < np.inf)
        # A limit on a square may well be huge.
        is_straight = ~np.concatenate([own.mentions(problem.defined_columns()), np.zeros(count, bool)])
        far_below, far_above = (
            below & is_straight & (lower <= -HUGE_BOUND),
            above & is_straight & (upper >= HUGE_BOUND),
        )
        self._is_relaxed = bool((far_below | far_above).any())
        below, above = below & ~far_below, above & ~far_above
        is_equation = below & above & (lower == upper)
        if cones.positive:
            # Expressions are the same if they are at a random point.
            probe = np.random.default_rng(0).random(count)
            implied, values = np.concatenate([part.at(probe) for part in cones.positive]), bodies.at(probe)
            for side, slacks in ((below, values - lower), (above, upper - values)):
                if side.any():
                    side[side] = ~np.isin(slacks[side], implied)
        kinds, self._limits = np.array([is_equation, below & ~is_equation, above & ~is_equation]).nonzero()
        self._equations, self._signs = int(is_equation.sum()), np.where(kinds == 2, -1.0, 1.0)
        self._ends = np.where(kinds == 2, upper[self._limits], lower[self._limits])
        return bodies.take(self._limits).plus(-self._ends).times(self._signs)

    def solution(self, point: Floats, duals: Floats) -> Solution:
        """In the problem's terms, with the bound that the `duals` prove. They must lie in the dual cones."""
        problem, objective = self.problem, self.objective
        slacks, slope = self.matrix @ point + self.constants, objective.gradient(point)
        residual = slope - self.matrix.rmatvec(duals)
        terms = np.abs(slope) + abs(self.matrix).rmatvec(np.abs(duals))
        gain = residual_gain(residual, terms, point, *self._bounds_near(point))
        bound = objective.at(point) - float(duals @ slacks) - gain
        values = np.clip(point[: problem.column_count], problem.lower, problem.upper)
        price_unit, unit = largest(duals) or 1.0, largest(values) or 1.0
        own = slice(self._first_limit, self._first_limit + len(self._limits))
        # At the optimum a limit's slack or its price is 0, and an interior point only nears that.
        binds = duals[own] / price_unit > slacks[own] / unit
        binds[: self._equations] = True
        is_noise = ~binds & (duals[own] < NEARLY_FEASIBLE * price_unit)
        prices = np.zeros(problem.row_count + problem.column_count)
        np.add.at(prices, self._limits, self._signs * duals[own] * ~is_noise)
        bounds = (binds & (self._limits >= problem.row_count)).nonzero()[0]
        columns, ends = self._limits[bounds] - problem.row_count, self._ends[bounds]
        close = np.abs(values[columns] - ends) <= FEASIBILITY * np.minimum(unit, 1 + np.abs(ends))
        values[columns[close]] = ends[close]
        sense = problem.objective.sense
        prices, height = sense * prices + 0.0, problem.row_count
        return Solution("optimal", values, sense * bound, prices[:height], prices[height:])

    def _bounds_near(self, point: Floats) -> tuple[Floats, Floats]:
        """The columns' bounds. A form's count too where they are close, as in `0 <= x^2 <= 1e-6`."""
        problem, box = self.problem, curvature_of(self.problem).box
        bounds, own = np.full((2, len(point)), [[-np.inf], [np.inf]]), point[: problem.column_count]
        ends = np.fmax(box.lower, self._lower_limits), np.fmin(box.upper, self._upper_limits)
        is_near = problem.defined_columns() & (np.abs(ends - own) <= 2 * np.abs(own))
        bounds[:, : len(own)] = np.where(is_near, ends, (problem.lower, problem.upper))
        return bounds[0], bounds[1]

    def refutes(self, duals: Floats) -> bool:
        """Whether these duals, which must lie in the dual cones, show that there is no solution."""
        residual, shortfall = self.matrix.rmatvec(duals), -float(duals @ self.constants)
        # A solution would make z·s = r·x - shortfall at least 0, so it would have to lie far out.
        reach = _REACH * self._largest_value()
        is_beyond_noise = shortfall > COMPUTED * float(np.abs(duals) @ np.abs(self.constants))
        return is_beyond_noise and largest(residual) < shortfall / reach

    def _largest_value(self) -> float:
        """About the largest value that a solution could need, by the constants and the bounds that follow.

        A form may be far larger than its argument, as in `x^3`, or far smaller, as in `log(x) >= 25`.
        """
        problem, curvature = self.problem, curvature_of(self.problem)
        lower, upper = implied_bounds(problem.replace(lower=curvature.box.lower, upper=curvature.box.upper))
        size = max(1.0, largest(self.constants))
        is_used, box = curvature.down | curvature.up, BoundBox(lower, upper, problem.integer)
        for start in (size, -size):
            point = np.clip(np.full(problem.column_count, start), lower, upper)
            for form in curvature.forms:
                own = form.columns
                with np.errstate(all="ignore"):
                    values = form.value(*form.operands_at(point))
                point[own] = np.clip(np.nan_to_num(values, posinf=np.inf, neginf=0), lower[own], upper[own])
                size = max(size, largest(point[own][is_used[own]]))
        for form in curvature.forms:
            for argument, restricted, is_pole in form.restrictions():
                if (rows := (restricted | is_pole) & is_used[form.columns][form.groups]).any():
                    size = max(size, largest(np.array(box.range(argument))[:, rows].ravel()))
        return size

    def is_ray(self, direction: Floats) -> bool:
        """Whether the objective falls without end along this direction, and that stays within the cones."""
        objective, step = self.objective, np.full(len(direction), FEASIBILITY * largest(direction))
        if self._is_relaxed or -float(objective.cost @ direction) <= largest(objective.cost) * largest(step):
            return False
        if (hessian := objective.hessian) and (np.abs(hessian @ direction) > abs(hessian) @ step).any():
            return False
        return self.cones.contain(self.matrix @ direction, abs(self.matrix) @ step)


def _form_limits(problem: Problem) -> Floats:
    """The lower and upper limits that rows set on a form alone, as `x^2 + y^2 <= 1e6` does, or else NaN."""
    matrix, limits = problem.matrix, np.full((2, problem.column_count), np.nan)
    rows = np.flatnonzero(matrix.counts == 1)
    rows = rows[problem.defined_columns()[matrix.columns[matrix.indptr[rows]]]]
    entries = matrix.indptr[rows]
    ends = np.sort([problem.row_lower[rows], problem.row_upper[rows]] / matrix.values[entries], axis=0)
    ends[np.isinf(ends)] = np.nan
    np.fmax.at(limits[0], matrix.columns[entries], ends[0])
    np.fmin.at(limits[1], matrix.columns[entries], ends[1])
    return limits


def _objective(problem: Problem, curvature: Curvature, cones: Cones) -> tuple[Objective, Bools]:
    """To be minimised, with the sums of products that only it uses as its Hessian; and their columns."""
    goal = problem.objective
    cost, moved = goal.sense * goal.cost, np.zeros(problem.column_count, bool)
    is_shared = np.zeros(problem.column_count, bool)
    is_shared[problem.matrix.columns] = True
    for form in curvature.forms:
        is_shared[form.inputs] = True
    products = []
    for form in curvature.forms:
        if not isinstance(form, Quadratic) or is_shared[form.columns].all():
            continue
        moved[form.columns] = ~is_shared[form.columns]
        weights = form.weights * (cost * moved)[form.columns][form.groups]
        left, right = form.arguments
        # Multiplied out, the square of a long sum is dense, and that of `x - 1e6` loses its digits.
        is_long = form.is_square & (weights != 0) & ((left.term_counts() > 2) | (left.constants != 0))
        if (weights[~is_long] >= 0).all() and form.is_square.all():
            rows = np.flatnonzero(is_long)
            bases = cones.new_columns(len(rows))
            cones.zero.append(left.take(rows) - bases)
            products.append((weights[rows], bases, bases))
            weights = weights * ~is_long
        rows = np.flatnonzero(weights)
        products.append((weights[rows], left.take(rows), right.take(rows)))
    flat = Objective(padded(cost * ~moved, cones.width), goal.sense * goal.offset)
    return with_products(flat, products), moved
