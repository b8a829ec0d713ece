"""The best solution so far of a MIP that is solved over a `Loop`, and the cutoff that follows from it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.problem import Objective
from lpdsl.core.solution import SHORT_OF_GAP, Solution, why_stopped
from lpdsl.numerics.feasibility import tolerated_violations
from lpdsl.numerics.gap import allowed_gap, may_be_superoptimal
from lpdsl.numerics.tolerances import NEARLY_FEASIBLE, TINY
from lpdsl.numerics.verify import check_point
from lpdsl.solvers.lp.loop import Loop


class Incumbent:
    """Its `value` is minimised and has no constant. `own` converts an objective to that, `shown` back."""

    def __init__(self, loop: Loop, step: float | None = None) -> None:
        self.loop, self.live = loop, loop.live
        self.point: Floats | None = None
        self.value = math.inf
        self._allowed = self._noise = 0.0
        self._step = step
        self._found_step = (-1, 0.0)

    def own(self, objective: float) -> float:
        return self.live.sense * (objective - self.live.offset)

    def shown(self, value: float) -> float | None:
        return self.live.offset + self.live.sense * value if math.isfinite(value) else None

    @property
    def step(self) -> float:
        """What every solution's value is a multiple of, or 0."""
        live, loop = self.live, self.loop
        if self._step is not None:
            return self._step
        if loop.pricers and not loop.integral_costs:
            return 0.0
        if self._found_step[0] != live.column_count:
            costs = live.cost[live.cost != 0]
            integral = (
                live.integer[live.cost != 0] & (costs == np.rint(costs)) & (np.abs(costs) < 1e15)
            ).all()
            step = float(np.gcd.reduce(costs.astype(np.int64))) if integral else 0.0
            self._found_step = live.column_count, min(step, 1.0) if loop.pricers else step
        return self._found_step[1]

    def _margin(self, value: float) -> float:
        """How far an LP's objective may overshoot, as a share of the step."""
        return min(0.5, NEARLY_FEASIBLE + TINY * abs(value) / self.step)

    def rounded(self, bound: float) -> float:
        """A bound, raised to the next value that a solution can have."""
        if not (step := self.step) or not math.isfinite(bound):
            return bound
        return max(bound, step * math.ceil(bound / step - self._margin(bound)))

    @property
    def cutoff(self) -> float:
        """A node with a bound above this holds nothing worth finding."""
        if self.point is None:
            return math.inf
        # The cutoff ends up as the bound, and the model as written may be allowed less noise than this LP.
        cutoff = self.value - 0.99 * (self._allowed - self._noise) - 0.01 * self._noise
        if step := self.step:
            return min(cutoff, self.value - step * (1 - min(2 * self._margin(self.value), 0.75)))
        return cutoff

    def meets(self, bound: float) -> bool:
        return self.point is not None and self.value - self.rounded(bound) <= self._allowed

    def may_be_superoptimal(self, values: Floats) -> bool:
        """Whether an LP's point would be the best, but perhaps only by rows that it violates once rounded."""
        live = self.live
        values = np.where(live.integer, np.rint(values), values)
        if live.sense * float(live.cost @ values) >= self.value:
            return False
        if live.always_check:
            return len(tolerated_violations(live.rows(), values)[0]) > 0
        return may_be_superoptimal(live.rows(), Objective(live.cost), values, live.options.gap)

    def offer(self, values: Floats, bounds: Sequence[Floats] = (), separated: bool = False) -> bool:
        """Takes a point if it is better and feasible within `bounds`, by default those of the live LP.

        Separators are asked about it unless it is already `separated`, and the rows that they give are kept.
        """
        live = self.live
        values = np.pad(np.asarray(values, np.float64), (0, max(0, live.column_count - len(values))))
        if len(values) != live.column_count or not live.sense * float(live.cost @ values) < self.value:
            return False
        problem = live.snapshot()
        if bounds:
            known = len(bounds[0])
            problem.lower[:known], problem.upper[:known] = bounds
        point, _, violated = check_point(problem, values)
        value = live.sense * float(live.cost @ point)
        if violated or value >= self.value:
            return False
        if not separated and self.loop.separate(point):
            return False
        self.point, self.value = point, value
        self._allowed = allowed_gap(problem.objective, point, live.options.gap)
        self._noise = allowed_gap(problem.objective, point, 0)
        return True

    def solution(self, bound: float, reason: str = SHORT_OF_GAP) -> Solution:
        live, bound = self.live, min(self.rounded(bound), self.value)
        if bound == math.inf:
            return live.answer("infeasible", None)
        if self.meets(bound):
            # Each search has settled any point that it had doubts about.
            return dataclasses.replace(live.answer("optimal", self.point, self.shown(bound)), refined=True)
        notes = (why_stopped(live.options, reason),)
        point = self.point
        return live.answer("unknown" if point is None else "feasible", point, self.shown(bound), notes)

    def unless_infeasible(self, search: Callable[[], Solution]) -> Solution:
        """The verdict on a MIP with an unbounded relaxation. `search` is run without an objective."""
        live = self.live
        objective = Objective(live.cost.copy(), live.offset, live.maximize)
        pricers = self.loop.pricers
        live.set_costs(0)
        # Priced columns bring their costs, which could make the search unbounded in its turn.
        self.loop.pricers = ()
        try:
            status = search().status
        finally:
            live.set_objective(objective)
            self.loop.pricers = pricers
        if status in ("optimal", "feasible"):
            return live.answer("unbounded", None)
        return self.solution(math.inf if status == "infeasible" and not pricers else -math.inf)
