"""The optima of past scenarios, in one numbering of their variables."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lpdsl import Floats, Ints, Matrix, ModelError, Options, Problem, Progress, Solution
from lpdsl_plugins.projection.names import Catalog
from lpdsl_plugins.projection.problems import fingerprint, require_lp, rest_of, solve_whole

#: A value this close to its rest, beside the largest, is a solver's rounding.
_UNUSED = 1e-13


def stopwatch() -> Callable[[], float]:
    """Gives the seconds since it was made, less any for which a busy machine kept this process waiting."""
    wall, busy = time.perf_counter(), time.process_time()
    return lambda: min(time.perf_counter() - wall, time.process_time() - busy or math.inf)


class Example(NamedTuple):
    problem: Problem
    #: The catalog's number for each column.
    numbers: Ints
    objective: float


class Solved:
    """Solves each scenario from the last one's basis, and yields those that have an optimum."""

    def __init__(self, problems: Iterable[tuple[int | str, Problem]], options: Options) -> None:
        self._problems, self._options = problems, options
        self._left_out: list[str] = []
        self._count = 0
        self._stopped = False
        #: What the latest solve took.
        self.seconds = 0.0

    def __iter__(self) -> Iterator[tuple[Problem, Solution]]:
        for label, compiled in self._problems:
            problem = compiled.whole()
            require_lp(problem)
            elapsed = stopwatch()
            solution = solve_whole(problem, self._options)
            self.seconds = elapsed()
            if solution.status == "optimal":
                self._count += 1
                self._options.report(Progress(note=f"{self._count:,} scenarios"))
                yield problem, solution
            elif not self._options.should_stop():
                self._left_out.append(f"{json.dumps(label)} is {solution.status}")
            if self._options.should_stop():
                self._stopped = True
                break
        if not self._count:
            if self._options.interrupted.is_set():
                raise KeyboardInterrupt
            late = "the time ran out first" if self._options.should_stop() else None
            raise ModelError("no scenario has an optimum", None, late or self._causes() or "there are none")

    def _causes(self) -> str:
        more = len(self._left_out) - 3
        return ", ".join(self._left_out[:3]) + (f", and {more:,} more" if more > 0 else "")

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"Scenarios without an optimum are left out: {self._causes()}."] if self._left_out else []
        if self._stopped:
            cause = (
                "It was interrupted" if self._options.interrupted.is_set() else "The time limit was reached"
            )
            notes.append(f"{cause}, so any later scenarios are left out.")
        return tuple(notes)


class Training:
    """With `keep` it holds every problem, and otherwise only the first."""

    def __init__(self, solved: Solved, keep: bool) -> None:
        self.variables, self.constraints = Catalog(), Catalog()
        self.examples: list[Example] = []
        self.fingerprints: list[int] = []
        self.shape = (0, 0)
        moves: list[Matrix] = []
        prices = np.zeros(0)
        for problem, solution in solved:
            assert solution.values is not None and solution.objective is not None
            numbers, rows = self.variables.add(problem.variables), self.constraints.add(problem.constraints)
            move = solution.values - rest_of(problem)
            used = np.flatnonzero(np.abs(move) > _UNUSED * min(1.0, np.abs(move).max(initial=0)))
            moves.append(Matrix(np.array([0, len(used)]), numbers[used], move[used], self.variables.size))
            prices = np.pad(prices, (0, self.constraints.size - len(prices)))
            if solution.duals is not None:
                prices[rows] += solution.duals
            self.fingerprints.append(fingerprint(problem))
            self.shape = max(self.shape[0], problem.row_count), max(self.shape[1], problem.column_count)
            if keep or not self.examples:
                self.examples.append(Example(_sharing(problem, self.examples), numbers, solution.objective))
        #: A row for each scenario: its optimum less its rest.
        self.optima = Matrix.stack(moves, self.variables.size)
        self.uses: Ints = np.bincount(self.optima.columns, minlength=self.variables.size)
        self.mean: Floats = self.optima.rmatvec(np.full(len(moves), 1 / len(moves)))
        self.prices: Floats = prices / len(moves)


def _sharing(problem: Problem, earlier: Sequence[Example]) -> Problem:
    """With the last problem's matrix if that is equal, to save memory."""
    if earlier and (last := earlier[-1].problem.matrix).equals(problem.matrix):
        return problem.replace(matrix=last)
    return problem
