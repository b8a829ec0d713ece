"""What both blocks need to write their LP, to solve it within a model, and to check an answer."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import lpdsl
from lpdsl import Floats, Ints


def incidence(places: Sequence[Ints], values: Floats | float, width: int) -> lpdsl.Matrix:
    """A row for each arc, with its value at one place from each array."""
    count, each = len(places[0]), len(places)
    entries = np.repeat(np.broadcast_to(values, count), each)
    return lpdsl.Matrix(each * np.arange(count + 1), np.column_stack(places).ravel(), entries, width)


def expression(name: str, keys: lpdsl.Index, members: Ints, costs: Floats) -> lpdsl.Expression:
    """Adds up the first columns, each times its cost, into its member of `keys`."""
    terms = lpdsl.Linear.of_columns(np.arange(len(costs))).times(costs)
    return lpdsl.Expression(name, keys, terms.summed(members, keys.size))


def seeding(options: lpdsl.Options | None) -> lpdsl.Options:
    """The limits of a search for first arcs. Any arcs will do, so it must not hold up the solve."""
    options = options or lpdsl.Options()
    return lpdsl.Options(
        min(5, options.remaining / 2), report=options.report, interrupted=options.interrupted
    )


def solve_by_arcs(problem: lpdsl.Problem, options: lpdsl.Options) -> lpdsl.Solution:
    """HiGHS's own search sees only the arcs at hand, so a proof takes a tree that prices at every node."""
    is_plain_goal = problem.objective.hessian is None and not problem.later_objectives
    if problem.pricers and problem.integer.any() and is_plain_goal:
        return lpdsl.branch_and_bound(problem, options)
    return lpdsl.solve_problem(problem, options)


def worst_of(misses: dict[str, tuple[Floats, lpdsl.Index | None]]) -> tuple[float, str]:
    """The largest violation, and the member that has it."""
    name, (miss, keys) = max(misses.items(), key=lambda item: item[1][0].max(initial=0))
    return float(miss.max(initial=0)), name if keys is None else keys.member(name, int(miss.argmax()))


def sparse(name: str, keys: lpdsl.Index, positions: Ints, amounts: Floats) -> lpdsl.Values:
    """Values at positions that may repeat, and come in any order."""
    order = np.argsort(positions, kind="stable")
    positions, amounts = positions[order], amounts[order]
    firsts = np.flatnonzero(np.diff(positions, prepend=-1))
    return lpdsl.Values(name, keys, np.add.reduceat(amounts, firsts), positions[firsts])
