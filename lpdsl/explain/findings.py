"""What the explanations find, as plain values. `lpdsl.explain.text` puts them into words.

Each carries the problem that its numbers refer to: the model's own rows and columns, then its blocks'.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from lpdsl.core.arrays import Floats
from lpdsl.core.problem import Declaration, Objective, Problem

Kind: TypeAlias = Literal["constraint", "lower", "upper", "integer"]


class Member(NamedTuple):
    """A constraint, one bound of a variable, or a variable's being an integer."""

    kind: Kind
    #: Never a hidden one. `declaration.member(number)` is the name, and `number - declaration.start` its key.
    declaration: Declaration
    #: The row or column.
    number: int


class Conflict(NamedTuple):
    """Members that cannot all hold. There are none where no conflict could be shown, and `notes` says why."""

    problem: Problem
    members: Sequence[Member]
    #: Whether it is proved that without any one member the others can hold.
    irreducible: bool
    notes: tuple[str, ...] = ()


class Change(NamedTuple):
    """A move of one limit."""

    kind: Kind
    declaration: Declaration
    number: int
    #: What to add to the bound, or to the right side as the user wrote it (of a range, to the limit that is
    #: in the way). Infinite for a constraint that has to go, such as a logical one.
    amount: float
    #: The limit in `Problem` that moves, before and after.
    old: float
    new: float


class Relaxation(list[Change]):
    """Changes that together make a model feasible; empty where none was found."""

    def __init__(self, problem: Problem, changes: Iterable[Change] = (), smallest: bool = False) -> None:
        super().__init__(changes)
        self.problem = problem
        #: Whether it is proved that no smaller total would do.
        self.smallest = smallest


class Runaway(NamedTuple):
    """A step that can be repeated for ever from a feasible point. All zero where none was found."""

    problem: Problem
    direction: Floats
    objective: Objective
    #: The change in `objective` with each step.
    rate: float
    notes: tuple[str, ...] = ()


class Sensitivity(NamedTuple):
    """Prices and ranges at an optimum. NaN marks a figure that does not exist, such as a QP's ranges."""

    problem: Problem
    #: For each row.
    activities: Floats
    slacks: Floats
    #: Per unit added to the right side as the user wrote it, so `Declaration.flipped` is already applied.
    duals: Floats
    #: The limit that binds or is nearest, and how far it can move while the duals stay as they are.
    limits: Floats
    limit_low: Floats
    limit_high: Floats
    #: For each column.
    values: Floats
    reduced_costs: Floats
    #: How far the cost can move while the solution stays optimal.
    cost_low: Floats
    cost_high: Floats
    #: Whether the figures are those of the problem with its integers fixed at their values.
    integers_fixed: bool = False
    notes: tuple[str, ...] = ()
