"""The deletion filter: drop whatever the rest stays infeasible without.

Whole declarations go first, then runs of requirements, which grow after a success and shrink after a
failure. What is left is infeasible at every moment, so the search can stop whenever time is up.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools, Ints
from lpdsl.core.solution import Options
from lpdsl.explain.requirements import Requirements
from lpdsl.explain.trials import attempt, within

#: The share of the budget that one trial gets at first, so that a hard one does not hold up the easy ones.
_FIRST_SHARE = 1 / 30


class Filter:
    """Narrows `kept`, a selection that is thought to be infeasible."""

    def __init__(self, requirements: Requirements, kept: Bools, options: Options) -> None:
        self.requirements = requirements
        self.kept = requirements.pruned(kept)
        #: Those without which the rest were shown to be feasible; that stays true as the rest shrink.
        self.needed = requirements.nothing()
        #: Whether a trial has shown `kept` to be infeasible.
        self.confirmed = False
        self._options = options
        self._seconds = options.time_limit * _FIRST_SHARE

    @property
    def irreducible(self) -> bool:
        return not (self.kept & ~self.needed).any()

    def is_feasible(self, selection: Bools, seconds: float) -> bool | None:
        """`None` where the trial was not decided."""
        solution, exact = attempt(self.requirements.problem_of(selection), within(self._options, seconds))
        if solution.status in ("optimal", "feasible"):
            return True
        return False if solution.status == "infeasible" and exact else None

    def drop(self, numbers: Ints) -> bool:
        """Drops these requirements if the rest are infeasible without them."""
        if self._options.should_stop():
            return False
        rest = self.kept.copy()
        rest[numbers] = False
        feasible = self.is_feasible(rest, self._seconds)
        if feasible is False:
            self.kept, self.confirmed = self.requirements.pruned(rest), True
        elif feasible and len(numbers) == 1:
            self.needed[numbers] = True
        return feasible is False

    def run(self) -> None:
        """Goes round again, with more time for each trial, while any trial was left undecided."""
        while not self.irreducible and not self._options.should_stop():
            last_round = self._seconds >= self._options.remaining
            for family in list(self.requirements.families(self.kept)):
                if len(family := self._open(family)) > 1:
                    self.drop(family)
            for family in list(self.requirements.families(self.kept)):
                self._sweep(family)
            if last_round:
                return
            self._seconds *= 6

    def _open(self, numbers: Ints) -> Ints:
        return numbers[self.kept[numbers] & ~self.needed[numbers]]

    def _sweep(self, family: Ints) -> None:
        run = (len(family) + 1) // 2
        while len(family := self._open(family)) and not self._options.should_stop():
            run = min(run, len(family))
            if self.drop(family[:run]):
                run *= 2
            elif run > 1:
                run //= 2
            else:
                family = family[1:]

    def narrow_to(self, selection: Bools) -> bool:
        """Keeps only `selection`, if that is infeasible."""
        return self.drop(np.flatnonzero(self.kept & ~selection))
