"""A convex QP by Mehrotra's interior point method, with an active-set finish that makes the result exact.

Each finite bound of a variable or an inequality is a *side*, with a slack and a multiplier that both stay
positive while their product falls to 0. Near the end, the sides whose slacks fall faster than their
multipliers are made equations and the others are dropped. That linear system gives the optimum to rounding.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Bools, Floats, largest
from lpdsl.core.solution import Options, Progress
from lpdsl.numerics.tolerances import CANCELLATION, COMPUTED, LAST_DIGIT
from lpdsl.solvers.qp.kkt import Operator, System

#: A weight that holds a variable still, or leaves a row out. Its inverse stands for 0.
_HUGE = 1e30
#: The regularisation of the linear system at first, and at most after steps have failed.
_DAMPING, _MOST_DAMPING = 1e-10, 1e-4
#: In the least squares that give the first point, the weight of what should hardly count.
_LIGHT = 1e-6
#: Errors are relative to their terms plus this, so that terms of 0 do not make them infinite.
_LEAST_SCALE = 1e-3
#: Progress on an error counts only while that error is at least this share of the worst.
_RELEVANT = 1e-3
#: A run that has stalled with errors below this is worth an attempt to finish.
_WORTH_FINISHING = 1e-4
#: With a relative gap below this, or a step shorter than the next, there is nothing more to gain.
_LEAST_GAP, _SHORTEST_STEP = 1e-22, 1e-8
#: A step aims to keep at least this share of the gap, which keeps the point away from its bounds.
_LEAST_CENTRING = 1e-4
#: The method gives up after this many steps that bring it no closer.
_PATIENCE = 15


class QuadraticProgram(NamedTuple):
    """A minimisation. `lower` and `upper` are the bounds of the variables, and then of the rows."""

    hessian: Operator
    cost: Floats
    matrix: Operator
    lower: Floats
    upper: Floats


class Point(NamedTuple):
    values: Floats
    duals: Floats
    #: Whether it meets the optimality conditions to rounding.
    exact: bool = False


class InteriorPoint:
    def __init__(self, program: QuadraticProgram, options: Options) -> None:
        self.program, self.options = program, options
        self.system = System(program.hessian, program.matrix, options)
        self.width, self.size = len(program.cost), len(program.lower)
        self.equal = (program.lower == program.upper)[self.width :]
        ranged = program.lower < program.upper
        below = np.flatnonzero(ranged & (program.lower > -1e100))
        above = np.flatnonzero(ranged & (program.upper < 1e100))
        self.at = np.concatenate([below, above])
        self.signs = np.repeat([1.0, -1.0], [len(below), len(above)])
        self.bounds = np.concatenate([program.lower[below], program.upper[above]])
        self.targets = np.where(self.equal, program.lower[self.width :], 0)
        self.iterations = 0
        self.last = Point(np.zeros(self.width), np.zeros(len(self.equal)))

    def _gathered(self, sides: Floats) -> Floats:
        return np.bincount(self.at, sides, self.size).astype(np.float64, copy=False)

    def _levels(self, values: Floats) -> Floats:
        return np.concatenate([values, self.system.matrix @ values])

    def _start(self) -> tuple[Floats, Floats, Floats]:
        program, system, width = self.program, self.system, self.width
        nearest, bounded = np.clip(0, program.lower, program.upper), self._gathered(self.signs**2) > 0
        pull = np.where(bounded[:width], 1, _LIGHT)
        system.factor(pull, np.where(self.equal, _LIGHT, np.where(bounded[width:], 1, _HUGE)), _DAMPING)
        wanted = pull * nearest[:width] - program.cost * (system.diagonal > 0)
        values, _ = system.solve(wanted, nearest[width:])
        slacks = self.signs * (self._levels(values)[self.at] - self.bounds)
        slacks = np.maximum(slacks, max(1.0, -1.5 * slacks.min(initial=0)))
        slope = max(1.0, largest(system.times_hessian(values) + program.cost))
        return values, slacks, slope * slacks.min(initial=_HUGE) / slacks

    def points(self) -> Iterator[Point]:
        """Ever better candidates for the optimum. They end when the method makes no more progress."""
        program, system, width, signs, at = self.program, self.system, self.width, self.signs, self.at
        values, slacks, multipliers = self._start()
        duals, binding = np.zeros(len(self.equal)), multipliers > slacks
        if not len(at):
            yield from self.finish(Point(values, duals), binding)
            return
        damping, wanted, idle, pull_back = _DAMPING, COMPUTED, 0, 0.03 / slacks.min()
        records = np.full(3, np.inf)
        while idle < _PATIENCE and self.iterations < 300:
            levels, net = self._levels(values), self._gathered(signs * multipliers)
            duals = np.where(self.equal, duals, net[width:])
            quadratic, paid = system.times_hessian(values), system.transposed @ duals
            slope = quadratic + program.cost - paid - net[:width]
            side_error = signs * (levels[at] - self.bounds) - slacks
            row_error = (self.targets - levels[width:]) * self.equal
            gap, reach = float(slacks @ multipliers), _LEAST_SCALE + largest(levels)
            terms = max(largest(quadratic), largest(program.cost), largest(paid))
            errors = np.array([
                max(largest(side_error / (reach + slacks)), largest(row_error) / reach),
                largest(slope) / (_LEAST_SCALE + terms),
                gap / (_LEAST_SCALE + abs(values @ quadratic) + abs(values @ program.cost)),
            ])  # fmt: skip
            if not np.isfinite(errors).all() or max(largest(values), largest(duals)) > 1e40:
                return
            self.last = Point(values, duals)
            progress = np.array([*errors[:2], gap])
            gained = (progress < 0.9 * records) & (errors > _RELEVANT * errors.max())
            idle, records = 0 if gained.any() else idle + 1, np.where(gained, progress, records)
            if errors.max() < wanted or (idle == _PATIENCE // 2 and errors.max() < _WORTH_FINISHING):
                wanted = errors.max() / 100
                yield from self.finish(self.last, binding)
                yield self.last
                if errors[2] < _LEAST_GAP:
                    return
            self.options.report(Progress(note=f"interior point step {self.iterations}"))

            weights = self._gathered(multipliers / slacks)
            inverse = np.where(self.equal, 0, 1 / np.maximum(weights[width:], 1 / _HUGE))
            system.factor(weights[:width], inverse, damping)
            self.iterations += 1
            aim, target = -slacks * multipliers, 0.0
            for corrected in (False, True):
                # Without `pull_back`, a point drifts off wherever the optimal set has no end.
                each = (aim - multipliers * side_error) / slacks - pull_back * target
                push = self._gathered(signs * each)
                dx, dv = system.solve(push[:width] - slope, row_error + push[width:] * inverse, 3 * corrected)
                moves = np.concatenate([dx, (push[width:] + dv) * inverse])
                ds = signs * moves[at] + side_error
                dp = (aim - multipliers * ds) / slacks
                step = 1 / max(1 / _HUGE, -(ds / slacks).min(), -(dp / multipliers).min())
                if not corrected:
                    step = min(step, 1)
                    centring = min(1, ((slacks + step * ds) @ (multipliers + step * dp) / gap) ** 3)
                    # After a short step, the second-order term is a poor guide.
                    target = max(centring, _LEAST_CENTRING) * gap / len(at)
                    aim = aim + target - ds * dp * min(1, 4 * step)
            if not (np.isfinite(dx).all() and np.isfinite(dp).all() and step > _SHORTEST_STEP):
                damping, idle = min(100 * damping, _MOST_DAMPING), idle + 2
                continue
            step = min(1, 0.99 * step)
            binding = ds / slacks < dp / multipliers
            values, duals = values + step * dx, duals - step * dv
            slacks, multipliers = slacks + step * ds, multipliers + step * dp

    def finish(self, start: Point, binding: Bools) -> Iterator[Point]:
        """Solves with the `binding` sides as equations, and corrects that guess while it keeps improving."""
        program, width, signs, at = self.program, self.width, self.signs, self.at
        last_count = np.inf
        for attempt in range(25):
            held, targets = program.lower == program.upper, program.lower.copy()
            held[at[binding]], targets[at[binding]] = True, self.bounds[binding]
            binding = binding & (targets[at] == self.bounds)
            values, duals, slope = self._on_face(start, held, targets)
            slacks = signs * (self._levels(values)[at] - self.bounds)
            multipliers = signs * np.concatenate([slope, duals])[at]
            near = CANCELLATION * (np.abs(self.bounds) + largest(values))
            violated = ~binding & (slacks < -near)
            terms = max(map(largest, (duals, program.cost, self.system.diagonal * values)))
            released = binding & (multipliers < -CANCELLATION * terms)
            count = int(violated.sum() + released.sum())
            if not count:
                values[np.abs(values) < LAST_DIGIT * largest(values)] = 0
                touching = (at < width) & (slacks < near / 100)
                values[at[touching]] = self.bounds[touching]
                duals[at[(at >= width) & (multipliers < 0) & binding] - width] = 0
                yield Point(values, np.where(np.abs(duals) > CANCELLATION * terms, duals, 0), True)
                yield Point(values, duals, True)
                return
            if count >= last_count and attempt > 2:
                return
            binding, last_count = (binding | violated) & ~released, count

    def _on_face(self, start: Point, held: Bools, targets: Floats) -> tuple[Floats, Floats, Floats]:
        """The optimum with the held bounds as equations: values, duals and reduced costs.

        Damped steps from `start` end near it where the optimum or its duals are not unique.
        """
        system, width = self.system, self.width
        fixed, tight = held[:width], held[width:]
        values, duals = np.where(fixed, targets[:width], start.values), start.duals * tight
        system.factor(np.where(fixed, _HUGE, 0), np.where(tight, 0, _HUGE), 10 * _DAMPING)
        best, least, idle = (values, duals, np.zeros(width)), np.inf, 0
        for _ in range(40):
            slope = system.times_hessian(values) + self.program.cost - system.transposed @ duals
            row_error = np.where(tight, targets[width:] - system.matrix @ values, 0)
            error = max(largest(slope * ~fixed), largest(row_error))
            idle = 0 if error < 0.7 * least else idle + 1
            if error < least:
                best, least = (values, duals, slope), error
            if idle > 1 or not error > 1 / _HUGE:
                break
            dx, dv = system.solve(-slope * ~fixed, row_error)
            values, duals = values + dx * ~fixed, duals - dv * tight
        return best
