"""Runs several methods on one problem at once. The first verdict that passes the verifier ends the others.

In a MIP the legs help each other. Each better solution is checked here and passed on through shared memory,
and one leg's bound may prove another's solution optimal.
"""

from __future__ import annotations

import dataclasses
import mmap
import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from lpdsl.core.arrays import Floats, largest
from lpdsl.core.jobs import TICK, CrashError, Job, Jobs
from lpdsl.core.machine import be_first_to_go, free_memory
from lpdsl.core.problem import Problem
from lpdsl.core.solution import VERDICTS, Options, Progress, Solution, Stopped, why_stopped
from lpdsl.numerics.best_point import BestPoint
from lpdsl.numerics.gap import allowed_gap
from lpdsl.numerics.scaling import is_ill_conditioned
from lpdsl.numerics.tolerances import NEARLY_FEASIBLE
from lpdsl.numerics.verify import check_point, verify

#: The points that it finds on its way may have further columns after those of the problem.
Leg: TypeAlias = Callable[[Options], Solution]

#: What a solver needs, roughly: this many bytes to load, and this many for each entry, row and column.
_BASE_BYTES, _BYTES_EACH = 100e6, 450
#: At this priority, a MIP's rival gets about a tenth of a core that the first leg wants too.
_RIVAL_NICENESS = 10
#: How much well-conditioned rows may amplify a violation on its way to the objective.
_AMPLIFIED = 100


def race(problem: Problem, options: Options, legs: Sequence[tuple[Leg, int]], head_start: float) -> Solution:
    """Each leg comes with its number of threads. The first runs alone for `head_start` seconds.

    The race ends with the first leg, whose errors are raised. Those of the others only put them out of it.
    """
    return _Race(problem, options).run(legs, head_start)


def is_mip(problem: Problem) -> bool:
    return bool(problem.features & {"integers", "logic"})


class _Board:
    """The best point, in memory that forked legs share. A count that is odd while it is written guards it."""

    def __init__(self, width: int) -> None:
        cells = np.frombuffer(mmap.mmap(-1, 8 * (width + 2)), np.float64)
        self._header, self._point = cells[:2], cells[2:]

    def post(self, point: Floats, finder: int) -> None:
        self._header[0] += 1
        self._point[:], self._header[1] = point, finder
        self._header[0] += 1

    def reader(self, leg: int) -> Callable[[], Floats | None]:
        """Gives each point that another leg found, once."""
        seen = 0.0

        def read() -> Floats | None:
            nonlocal seen
            if (count := self._header[0]) == seen or count % 2 or self._header[1] == leg:
                return None
            point = self._point.copy()
            if self._header[0] != count:
                return None
            seen = count
            return point

        return read


class _Race(BestPoint):
    def __init__(self, problem: Problem, options: Options) -> None:
        super().__init__(problem)
        self.options = options
        self.board = _Board(problem.column_count)
        #: Each leg's bound, as if minimising.
        self.bounds: dict[int, float] = {}
        #: The leg that found the best point.
        self.finder = -1
        self.numbers: dict[Job[Solution], int] = {}
        self.unproved: list[Solution] = []
        self.failure: Exception | None = None
        self.note = ""

    def run(self, legs: Sequence[tuple[Leg, int]], head_start: float) -> Solution:
        size = self.problem.matrix.nnz + sum(self.problem.matrix.shape)
        room = free_memory() / (_BASE_BYTES + _BYTES_EACH * size)
        rivals, seconds = list(legs[1 : int(min(room, len(legs)))]), head_start
        with Jobs(self.options) as jobs:
            self._start(jobs, *legs[0])
            while jobs.running and not jobs.is_overdue and not self._is_closed():
                for job in jobs.finished(seconds):
                    if result := self._outcome(job):
                        return result
                while rivals and not self.options.should_stop():
                    leg, threads = rivals.pop(0)
                    self._start(jobs, partial(_as_rival, leg, os.getpid(), is_mip(self.problem)), threads)
                seconds = TICK
        if isinstance(self.failure, CrashError) and not self._is_closed():
            # Outside a race each search gets a process of its own, so the next can take over from a crash.
            return self._best() if self.options.should_stop() else legs[0][0](self.options)
        if self.failure and self.point is None:
            raise self.failure
        return self._best()

    def _start(self, jobs: Jobs, leg: Leg, threads: int) -> None:
        number = len(self.numbers)
        own = dataclasses.replace(
            self.options,
            threads=threads,
            memory=None,
            learned=None,
            found=partial(self._offer, number),
            report=partial(self._report, number),
            suggested=self.board.reader(number),
        )
        self.numbers[jobs.start(leg, own)] = number

    def _outcome(self, job: Job[Solution]) -> Solution | None:
        """The result of the race, if this leg's end is its end."""
        number = self.numbers[job]
        try:
            solution = verify(self.problem, job.result(), self.options)
        except Exception as error:
            if not number and not isinstance(error, MemoryError | CrashError | Stopped):
                raise
            self.failure = self.failure if number or isinstance(error, Stopped) else error
            return None
        if solution.status in VERDICTS:
            self.bounds.pop(number, None)
            return None if self._refutes(solution, number) else solution
        self.unproved.append(solution)
        if solution.values is not None:
            self._offer(number, solution.values)
        if solution.bound is not None:
            self.bounds[number] = self.sense * solution.bound
        return None if number or self.options.should_stop() else self._best()

    def _refutes(self, verdict: Solution, leg: int) -> bool:
        """Whether the best point shows a leg's verdict to be wrong."""
        # The first leg has judged its own points. In a rival's, one method may have taken over from another.
        if self.point is None or self.finder == leg == 0:
            return False
        if verdict.bound is None:
            return verdict.status == "infeasible"
        objective, violation = self.problem.objective, check_point(self.problem, self.point).violation
        # A search's raw point spends its tolerances on the objective, which shows if the optimum is near 0.
        spent = _AMPLIFIED * violation * largest(objective.cost)
        allowed = allowed_gap(objective, self.point, NEARLY_FEASIBLE) + spent
        return self.sense * verdict.bound - self.value > allowed and not self._is_delicate

    def _offer(self, finder: int, values: Floats) -> None:
        if self.offer(values[: self.problem.column_count]) and self.point is not None:
            self.finder = finder
            self.board.post(self.point, finder)
            self.options.found(self.point)

    def _report(self, number: int, progress: Progress) -> None:
        if progress.bound is not None and is_mip(self.problem):
            self.bounds[number] = self.sense * progress.bound
        self.note = self.note if number else progress.note
        value = None if self.point is None else self.sense * self.value
        self.options.report(Progress(value, self._bound, self.note))

    @property
    def _bound(self) -> float | None:
        return self.sense * max(self.bounds.values()) if self.bounds else None

    @cached_property
    def _is_delicate(self) -> bool:
        """Whether only a leg's own checks can tell what its points and bounds are worth."""
        return is_ill_conditioned(self.problem)

    def _is_closed(self) -> bool:
        if self.point is None or (bound := self._bound) is None:
            return False
        allowed = allowed_gap(self.problem.objective, self.point, self.options.gap)
        return abs(self.value - self.sense * bound) <= allowed and self._best().status == "optimal"

    def _best(self) -> Solution:
        """From all that the legs have found."""
        iterations = sum(solution.iterations for solution in self.unproved)
        best = Solution("unknown", self.point, self._bound, iterations=iterations, method="auto")
        if self.point is not None:
            best.status = "feasible" if self._is_delicate else "optimal"
            best = verify(self.problem, best, self.options)
        if best.status != "optimal":
            notes = self.unproved[-1].notes if self.unproved else ()
            best.notes = (why_stopped(self.options),) if self.options.should_stop() else notes
        return best


def _as_rival(leg: Leg, parent: int, gives_way: bool, options: Options) -> Solution:
    if os.getpid() != parent:
        be_first_to_go()
        if gives_way:
            os.nice(_RIVAL_NICENESS)
    return leg(options)
