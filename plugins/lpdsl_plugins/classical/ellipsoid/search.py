"""The ellipsoid method with deep cuts and a sliding objective, in ever larger cubes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.classical.ellipsoid import proofs
from lpdsl_plugins.classical.ellipsoid.region import Region, noise_at
from lpdsl_plugins.classical.ellipsoid.shape import Ellipsoid

#: Hadamard's bound on a vertex overflows a float, so the cube starts from the limits and grows on need.
_CUBES = 7
_GROWTH = 1e3
#: The deepest cut is sought among this many of the most violated rows.
_RIVALS = 16
_REPORT_EVERY = 2000


class EllipsoidSearch:
    def __init__(self, problem: lpdsl.Problem, options: lpdsl.Options, limit: float) -> None:
        self._region = Region(problem)
        self._options = options
        self._limit = limit
        self._iterations = 0
        #: The last cube's best point that met every row, and the best solution that passed the verifier.
        self._best: Floats | None = None
        self._fallback: lpdsl.Solution | None = None

    def solve(self) -> lpdsl.Solution:
        return dataclasses.replace(self._solve(), iterations=self._iterations)

    def _solve(self) -> lpdsl.Solution:
        region = self._region
        for cube in range(_CUBES):
            half_side = region.first_half_side * _GROWTH**cube
            for point in self._shrink(half_side):
                if (solution := self._proved(point)) is not None:
                    return solution
            if region.contradictory or (self._best is None and proofs.is_empty(region, half_side)):
                return lpdsl.Solution("infeasible")
            if self._best is not None:
                claim = lpdsl.Solution("feasible", region.values(self._best))
                self._keep(lpdsl.verify(region.known, claim, self._options))
            if self._stopped():
                break
            if self._best is not None and self._is_unbounded(self._best):
                return lpdsl.Solution("unbounded")
        return self._unproved()

    def _stopped(self) -> bool:
        return self._iterations >= self._limit or self._options.should_stop()

    def _shrink(self, half_side: float) -> Iterator[Floats]:
        """Searches one cube. Gives the best point each time that it may be close enough to be proved."""
        region = self._region
        shape = Ellipsoid(region.dimension, half_side * math.sqrt(max(region.dimension, 1)))
        # Since every row is relaxed a little, a region with any point holds a ball of this radius.
        smallest = math.log(region.give.min(initial=region.typical) / 100)
        level, wanted = math.inf, max(self._options.gap, 1e-9)
        while shape.log_radius > smallest and not region.contradictory and not self._stopped():
            self._iterations += 1
            if self._iterations % _REPORT_EVERY == 0:
                self._report()
            centre = shape.centre
            value = float(region.cost @ centre)
            if (row := self._deepest(shape)) is not None:
                room = float(region.limits[row] - region.normals[row] @ centre)
                give = float(region.give[row]) + noise_at(centre)
                left = shape.cut(region.normals[row], room - region.spans[row] - give, min(room + give, 0))
            elif value >= level:
                left = shape.cut(region.cost, -math.inf, level - value)
            elif region.separate(centre):
                continue
            else:
                self._best, level = centre, value
                if shape.reach(region.cost) <= wanted * region.objective_size(centre):
                    yield centre
                    wanted /= 30
                left = shape.cut(region.cost, -math.inf, 0.0)
            if not left or (self._iterations % 4 == 0 and not shape.confine(half_side)):
                break
        if self._best is not None:
            yield self._best

    def _deepest(self, shape: Ellipsoid) -> int | None:
        """The violated row that cuts off most of the ellipsoid."""
        region = self._region
        excess = region.normals @ shape.centre - region.limits - region.give
        violated = (excess > noise_at(shape.centre)).nonzero()[0]
        if len(violated) <= 1:
            return int(violated[0]) if len(violated) else None
        if len(violated) > _RIVALS:
            violated = violated[np.argpartition(excess[violated], -_RIVALS)[-_RIVALS:]]
        images = region.normals[violated] @ shape.axes
        return int(violated[((images * images).sum(axis=1) / excess[violated] ** 2).argmin()])

    def _proved(self, point: Floats) -> lpdsl.Solution | None:
        """The optimum, if the rows near a point show it."""
        region = self._region
        while not region.contradictory and (multipliers := proofs.multipliers_at(region, point)) is not None:
            corner = proofs.rounded(region, point, multipliers > 0, self._options)
            solution = lpdsl.verify(region.known, region.solution(corner, multipliers), self._options)
            if solution.values is None:
                break
            if not region.separate(corner):
                if solution.status == "optimal":
                    return solution
                self._keep(solution)
                break
            if self._options.should_stop():
                break
        return None

    def _is_unbounded(self, point: Floats) -> bool:
        region = self._region
        while not self._options.should_stop() and (ray := proofs.ray_of(region)) is not None:
            # A separator that knows nothing of rays still objects to points far along one.
            far = (point + distance * region.first_half_side * ray for distance in (1, 1e3, 1e6, 1e9))
            if not region.separate(ray, ray=True) and not any(map(region.separate, far)):
                return True
            if region.contradictory:
                break
        return False

    def _unproved(self) -> lpdsl.Solution:
        region = self._region
        limited = self._iterations >= self._limit
        reason = "Stopped at the iteration limit." if limited else "The ellipsoid ran out of precision."
        notes = (lpdsl.why_stopped(self._options, reason),)
        if self._fallback is not None:
            return lpdsl.Solution("feasible", self._fallback.values, self._fallback.bound, notes=notes)
        if self._best is None:
            return lpdsl.Solution("unknown", notes=notes)
        return lpdsl.Solution("approximate", region.values(self._best), notes=notes)

    def _keep(self, solution: lpdsl.Solution) -> None:
        held = None if self._fallback is None else self._fallback.objective
        sense = self._region.known.objective.sense
        if solution.objective is not None and (held is None or sense * solution.objective < sense * held):
            self._fallback = solution

    def _report(self) -> None:
        region, best = self._region, self._best
        objective = None if best is None else region.known.objective.at(region.values(best))
        self._options.report(lpdsl.Progress(objective, None, f"{self._iterations:,} cuts"))
