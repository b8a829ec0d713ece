"""Objectives in order of priority. Each solver has its own way to hold one while it optimises the next."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence

from lpdsl.core.arrays import Floats
from lpdsl.core.problem import Objective
from lpdsl.core.solution import Solution, Status
from lpdsl.solving.tolerances import allowed_gap

_WEAKEST_FIRST: tuple[Status, ...] = ("approximate", "feasible", "optimal")


def in_turn(
    first: Solution,
    later: Sequence[Objective],
    optimise: Callable[[Objective, Floats], Solution],
    *,
    unproved: bool = False,
) -> Solution:
    """The last point, with the weakest status and the first objective's bound and duals.

    `optimise(objective, point)` holds the objective before this one at its value at the point. An objective
    that is not proved optimal is the last, unless a heuristic asks to go on from `unproved` ones.
    """
    best = first
    for objective in later:
        if best.values is None or not (best.status == "optimal" or unproved):
            break
        found = optimise(objective, best.values)
        name = f"`{objective.name}`" if objective.name else "a later objective"
        best = dataclasses.replace(best, iterations=best.iterations + found.iterations)
        if found.status == "unbounded":
            notes = (f"The unbounded objective is {name}.",)
            return Solution("unbounded", iterations=best.iterations, notes=notes)
        reached = "feasible" if found.values is None else found.status
        best.status = min(best.status, reached, key=_WEAKEST_FIRST.index)
        doubt = () if reached == "optimal" else (f"The solution is not proved optimal for {name}.",)
        best.notes = tuple(dict.fromkeys((*best.notes, *found.notes, *doubt)))
        if found.values is None:
            break
        best.values, best.outputs = found.values, found.outputs
    return best


def holding_limits(held: Objective, point: Floats) -> Iterator[tuple[float, float]]:
    """Limits to try on the row of a linear objective's costs, so that it stays where it is at the point.

    Exactly the optimum gives the cleanest answer, but rounding can put it just out of reach.
    """
    held = held._replace(offset=0.0)
    reached = held.at(point)
    for slack in (0.0, allowed_gap(held, point, 0) / 2):
        yield (reached - slack, math.inf) if held.maximize else (-math.inf, reached + slack)
