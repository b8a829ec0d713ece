"""What a method takes besides the problem, and what it gives back."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeAlias

from lpdsl.core.arrays import Floats
from lpdsl.core.values import Values

if TYPE_CHECKING:
    from lpdsl.core.problem import Problem

Status: TypeAlias = Literal["optimal", "feasible", "approximate", "infeasible", "unbounded", "unknown"]

#: The statuses that leave nothing open.
VERDICTS: tuple[Status, ...] = ("optimal", "infeasible", "unbounded")
#: The name of a thread that runs a solver, and that is left to end by itself if it ignores a stop.
SOLVER_THREAD = "lpdsl-solver"
#: Notes for a solve that ended without a proof, though no limit stopped it.
SHORT_OF_GAP = "The search stopped short of the gap."
INACCURATE = "The solver could not reach the accuracy needed."


class Stopped(Exception):
    """The time limit has passed, or the user has interrupted, and the work gave no result."""


class Progress(NamedTuple):
    objective: float | None = None
    bound: float | None = None
    note: str = ""


@dataclass(eq=False)
class Learned:
    """What the default method has learned in a sweep, which races only once."""

    #: Whether the next solve may take every core for that race.
    may_race: bool = False
    winner: str = ""


@dataclass(eq=False)
class Options:
    """The time limit, gap and callbacks of one solve, shared by every stage of it."""

    time_limit: float = math.inf
    gap: float = 1e-6
    threads: int | None = None
    #: `--option KEY=VALUE`, for the solver.
    solver_options: Mapping[str, Any] = field(default_factory=dict)
    #: Call this now and then; a terminal shows the latest.
    report: Callable[[Progress], None] = lambda progress: None
    #: Set by Ctrl-C.
    interrupted: threading.Event = field(default_factory=threading.Event)
    started: float = field(default_factory=time.monotonic)
    #: In a sweep, what one solve leaves for the next in this process, under keys of your own; else `None`.
    memory: dict[Any, Any] | None = None
    #: A search passes each better solution to this, so that none is lost if the search has to be killed.
    found: Callable[[Floats], None] = lambda point: None
    #: In a race, gives a rival's solution that is better than any it gave before, or else `None`.
    suggested: Callable[[], Floats | None] = lambda: None
    #: With `--log`, takes each line of a solver's own log.
    log: Callable[[str], None] | None = None
    learned: Learned | None = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def remaining(self) -> float:
        """Seconds left before the time limit."""
        return max(0.0, self.time_limit - self.elapsed)

    def within(self, seconds: float) -> Options:
        """The same, for a step that may take at most this long from now."""
        return replace(self, time_limit=min(self.time_limit, self.elapsed + seconds))

    def should_stop(self) -> bool:
        """Whether a method must now return the best that it has."""
        return self.interrupted.is_set() or self.remaining == 0

    def raise_if_stopped(self) -> None:
        """For work that has nothing to return until it is done."""
        if self.should_stop():
            raise Stopped

    @cached_property
    def overtime(self) -> Options:
        """Limits for a last step without which all would be lost. They say stop a little later."""
        return _Overtime(gap=self.gap, threads=self.threads, report=self.report, regular=self)


@dataclass(eq=False)
class _Overtime(Options):
    regular: Options = field(default_factory=Options)
    deadline: float = math.inf

    @cached_property
    def overtime(self) -> Options:
        return self

    def should_stop(self) -> bool:
        if self.deadline == math.inf and self.regular.should_stop():
            spent = min(self.regular.elapsed, self.regular.time_limit)
            # An hour's work is worth a longer wait.
            self.deadline = self.regular.started + spent + max(0.6, spent / 20)
        return time.monotonic() > self.deadline or super().should_stop()


@dataclass(eq=False)
class Solution:
    """A method's claim about a problem. Nothing in it is reported before the verifier has checked it."""

    status: Status
    #: A value for each column; columns that pricers added follow, in the order they were added.
    values: Floats | None = None
    #: A proved bound on the objective, constant included: from below when minimising.
    bound: float | None = None
    #: For each row, the change in the objective per unit added to its binding right-hand side.
    duals: Floats | None = None
    reduced_costs: Floats | None = None
    iterations: int = 0
    #: Values for the variables of each block, by the block's name and then the variable's.
    blocks: Mapping[str, Mapping[str, Values]] = field(default_factory=dict)
    #: Further results to report, by name.
    outputs: Mapping[str, Values] = field(default_factory=dict)
    #: Set only for a report: from a name and a field such as "dual", that column of its table, if it has one.
    figures: Callable[[str, str], Values | None] | None = field(default=None, kw_only=True)
    #: Sentences for the user, such as why the method stopped.
    notes: tuple[str, ...] = ()
    #: The verifier sets these two, whatever the method said.
    objective: float | None = None
    violation: float | None = None
    #: Set by a method that has made sure that violations within tolerance do not improve the objective.
    refined: bool = False
    #: The method that gave the answer. lpdsl sets it.
    method: str = ""

    def __copy__(self) -> Self:
        """`copy`'s own way takes four times as long, and every answer is copied."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self))
        return copied


Solve: TypeAlias = Callable[["Problem", Options], Solution]


class Reduction(NamedTuple):
    """A rewritten problem and the way back from its solution.

    Where `exact` is false, the new problem's optimum and infeasibility prove nothing about the old one.
    """

    problem: Problem
    restore: Callable[[Solution], Solution]
    exact: bool = True

    @classmethod
    def unchanged(cls, problem: Problem) -> Reduction:
        """For a problem whose solutions need no restoring."""
        return cls(problem, lambda solution: solution)

    def then(self, reformulation: Callable[[Problem], Reduction]) -> Reduction:
        """This reduction followed by another."""
        inner = reformulation(self.problem)
        exact = self.exact and inner.exact
        return Reduction(inner.problem, lambda solution: self.restore(inner.restore(solution)), exact)

    def solved_by(
        self, method: Solve, options: Options, forward: Callable[[Floats], Floats | None] | None = None
    ) -> Solution:
        """The restored solution. What the method reports on its way is restored too.

        `forward` turns a point of the old problem into one of the new, so that suggestions can reach it.
        """

        def suggested() -> Floats | None:
            return forward(point) if forward and (point := options.suggested()) is not None else None

        def shown(value: float | None) -> float | None:
            return None if value is None else self.restore(Solution("unknown", bound=value)).bound

        def found(point: Floats) -> None:
            if (values := self.restore(Solution("feasible", point)).values) is not None:
                options.found(values)

        def report(progress: Progress) -> None:
            options.report(Progress(shown(progress.objective), shown(progress.bound), progress.note))

        return self.restore(
            method(self.problem, replace(options, found=found, report=report, suggested=suggested))
        )


def why_stopped(options: Options, otherwise: str = "Stopped at a limit of the solver.") -> str:
    """The note for a solve that ended early. `otherwise` is for one that no limit or Ctrl-C stopped."""
    if options.interrupted.is_set():
        return "Interrupted."
    return "Stopped at the time limit." if options.should_stop() else otherwise


class Ticker:
    """Says when progress is next worth reporting."""

    def __init__(self) -> None:
        self.last = time.monotonic()

    def due(self) -> bool:
        if (now := time.monotonic()) - self.last < 0.1:
            return False
        self.last = now
        return True
