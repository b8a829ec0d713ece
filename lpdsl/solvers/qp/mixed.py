"""A convex objective with integers, by branch and cut on its outer approximation (`tangents.py`)."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Floats
from lpdsl.core.grow import padded_square, with_rows, without_objective
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import SHORT_OF_GAP, Options, Progress, Solution, Status, Stopped, why_stopped
from lpdsl.numerics import propagation
from lpdsl.numerics.best_point import BestPoint, worsening
from lpdsl.numerics.gap import allowed_gap
from lpdsl.numerics.tolerances import FEASIBILITY, ROUNDING, TINY
from lpdsl.numerics.verify import check_point
from lpdsl.reformulate.fixed import without_fixed
from lpdsl.solvers.lp.live import LiveSolver
from lpdsl.solvers.lp.loop import Loop
from lpdsl.solvers.mip.rounds import solve_in_rounds
from lpdsl.solvers.mip.tree import Tree
from lpdsl.solvers.qp.continuous import solve_continuous
from lpdsl.solvers.qp.outer import OuterLoop
from lpdsl.solvers.qp.tangents import SIZE, Lifted


class Held(NamedTuple):
    """An earlier objective, and the point whose value it must match."""

    objective: Objective
    point: Floats


def solve_mixed(problem: Problem, options: Options) -> Solution:
    """Later objectives are not optimised here, but must stay as good as they are at the problem's `start`."""
    problem = propagation.with_integer_bounds(problem)
    if problem.later_objectives:
        # Held squares may be all that bounds this objective, so the search starts from the last solution.
        return _with_integers(problem.replace(pricers=()), Solution("feasible", problem.start), options)
    relaxed, live = solve_continuous(problem, options)
    integer = np.pad(problem.integer, (0, live.column_count - problem.column_count)) | live.integer
    if not integer.any():
        return relaxed
    known = live.snapshot()
    hessian = problem.objective.hessian and padded_square(problem.objective.hessian, known.column_count)
    known = known.replace(
        integer=integer,
        objective=known.objective._replace(hessian=hessian),
        separators=problem.separators,
        start=None if problem.pricers else problem.start,
    )
    found = _with_integers(known, relaxed, options)
    if problem.pricers and found.status != "unbounded" and relaxed.status != "infeasible":
        # Columns that were never priced might do better, so only the relaxation's bound holds.
        found.bound, found.status = relaxed.bound, "unknown" if found.values is None else found.status
    grown = live.answer(found.status, found.values, found.bound, found.notes)
    return dataclasses.replace(grown, iterations=found.iterations, refined=found.refined)


def _with_integers(problem: Problem, relaxed: Solution, options: Options) -> Solution:
    if relaxed.status == "unbounded":
        found = solve_in_rounds(Loop(LiveSolver(without_objective(problem), options)))
        return Solution("unbounded") if found.values is not None else dataclasses.replace(found, bound=None)
    if relaxed.values is None:
        return relaxed
    reduction = without_fixed(problem)
    relaxed = dataclasses.replace(relaxed, values=relaxed.values[problem.lower != problem.upper])
    left = reduction.problem
    held = [Held(objective, left.start) for objective in left.later_objectives if left.start is not None]
    return reduction.restore(_searched(left.replace(later_objectives=()), relaxed, held, options))


def _searched(problem: Problem, relaxed: Solution, held: list[Held], options: Options) -> Solution:
    assert relaxed.values is not None
    search = _MixedSearch(problem, relaxed, held, options)
    if problem.start is not None:
        search.consider(problem.start)
    # Units and the gap both follow the optimum, so a poor first guess at it calls for a second search.
    for _ in range(3):
        near = relaxed.values if search.point is None else search.point
        try:
            found = search.run(near)
        except Stopped:
            found = Solution("unknown")
        if found.status != "optimal" or search.is_proved() or options.should_stop():
            break
    return search.solution(found)


def _size(problem: Problem, point: Floats) -> float:
    """What the gap is relative to: the objective with or without its constant, whichever is smaller."""
    objective = problem.objective
    value = objective.at(point)
    return min(abs(value), abs(value - objective.offset))


def _suits_highs(problem: Problem, lifted: Lifted) -> bool:
    """HiGHS's own cuts and heuristics win where the rows are what makes a problem hard, not the squares."""
    integers = np.count_nonzero(problem.integer & (problem.lower < problem.upper))
    linked = problem.matrix.row_sums(problem.integer[problem.matrix.columns].astype(np.float64)) > 1
    separable = lifted.tangents.column.max(initial=0) < problem.column_count
    return bool(integers > 40 and np.count_nonzero(linked) > 10 and separable)


class _MixedSearch(BestPoint):
    def __init__(self, problem: Problem, relaxed: Solution, held: list[Held], options: Options) -> None:
        assert relaxed.values is not None
        super().__init__(problem)
        self.objective, self.centre, self.held, self.options = (
            problem.objective,
            relaxed.values,
            held,
            options,
        )
        #: As if minimising.
        self.bound = -math.inf if relaxed.bound is None else self.sense * relaxed.bound
        self.iterations = relaxed.iterations
        #: The least difference that the last search could see.
        self.noise = 0.0

    def consider(self, values: Floats, separated: bool = False) -> bool:
        """Keeps a point if it is the best so far, and says whether it is feasible."""
        problem = self.problem.replace(separators=()) if separated else self.problem
        point, _, violated = check_point(problem, values[: problem.column_count])
        if violated:
            return False
        for objective, earlier in self.held:
            # The row that holds it has a little room, and a point that uses it is what meets the bound.
            room = 2 * TINY * self._scale(objective, earlier)
            if worsening(objective, earlier, point) > allowed_gap(objective, earlier, FEASIBILITY) + room:
                return False
        self.keep(point)
        return True

    def is_proved(self) -> bool:
        if self.point is None:
            return False
        objective, gap = self.objective, self.options.gap
        terms = abs(objective.offset) + objective.terms_at(self.point)
        noise = min(allowed_gap(objective, self.point, 0), ROUNDING * terms + self.noise)
        return self.value - self.bound <= gap * _size(self.problem, self.point) + noise

    def _scale(self, objective: Objective, near: Floats) -> float:
        problem = self.problem.replace(objective=objective)
        rounded = np.where(problem.integer, np.rint(near), near)
        # An objective of 0 must not take its unit from the noise on a whole number.
        near = np.where(np.abs(near - rounded) < FEASIBILITY, rounded, near)
        terms = float(np.abs(objective.cost) @ np.abs(near))
        size = _size(problem, near)
        if size <= TINY * terms or not size:
            size = _size(problem, rounded)
        return max(size, TINY * terms) or float(np.abs(objective.cost).max()) or 1.0

    def run(self, near: Floats) -> Solution:
        lifted, options = Lifted(self.problem, self.options), self.options
        for objective, point in self.held:
            linear, _ = lifted.add(objective, point, self._scale(objective, point))
            limit = float(linear.cost @ lifted.extended(point)) + TINY * SIZE
            lifted.problem = with_rows(lifted.problem, propagation.objective_row(linear.cost, limit))
        linear, unit = lifted.add(self.objective, self.centre, self._scale(self.objective, near))
        # The search measures its gap without the constant, which is here an accident of the centre.
        varying = abs(self.sense * self.objective.at(near) / unit - linear.offset)

        def shown(value: float | None) -> float | None:
            return None if value is None else self.sense * unit * value

        def report(progress: Progress) -> None:
            options.report(Progress(shown(progress.objective), shown(progress.bound), progress.note))

        gap = options.gap / 4 * min(1, SIZE / max(varying, 1))
        inner = dataclasses.replace(options, gap=gap, report=report)
        loop = OuterLoop(lifted, lifted.problem.replace(objective=linear), self.objective, inner)
        start = None if self.point is None else lifted.extended(self.point)
        tree = None if _suits_highs(self.problem, lifted) else Tree(loop, heuristic=loop.guess, step=0)

        def adopt(values: Floats) -> bool:
            if loop.foreign and loop.separate(values):
                return False
            if tree:
                tree.offer(values)
            return self.consider(values, True)

        loop.found = adopt
        if tree and start is not None:
            tree.offer(start)
        loop.guess(lifted.extended(self.centre))
        found = tree.run() if tree else solve_in_rounds(loop, start)
        self.iterations += found.iterations
        self.noise = FEASIBILITY * SIZE * unit
        if found.values is not None:
            # The LP's own point has the right objective, but its values are only near the optimum.
            exact = loop.complete(found.values)
            if exact is None or not adopt(exact):
                self.consider(found.values, True)
        if found.bound is not None:
            self.bound = max(self.bound, unit * found.bound)
        self.problem = loop.known.replace(separators=self.problem.separators)
        return found

    def solution(self, last: Solution) -> Solution:
        if self.point is None and last.status in ("infeasible", "unbounded"):
            return Solution(last.status, iterations=self.iterations)
        bound = self.sense * min(self.bound, self.value) if math.isfinite(self.bound) else None
        # A search that finished is as sharp as it can be, and the verifier judges it by the model's own gap.
        if self.is_proved() or (self.point is not None and last.status == "optimal"):
            return Solution("optimal", self.point, bound, iterations=self.iterations, refined=True)
        note = why_stopped(self.options, SHORT_OF_GAP)
        status: Status = "unknown" if self.point is None else "feasible"
        return Solution(status, self.point, bound, iterations=self.iterations, notes=(note,))
