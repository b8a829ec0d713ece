"""An irreducible conflict: requirements that cannot all hold, although any smaller set of them can.

The cheapest reason is tried first: limits that cross, one row against its variables' bounds, the simplex
method's proof that the linear part is infeasible, and last the deletion filter over everything.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options
from lpdsl.explain.algebra import column_text
from lpdsl.explain.certificate import certified
from lpdsl.explain.deletion import Filter
from lpdsl.explain.findings import Conflict
from lpdsl.explain.requirements import Requirements
from lpdsl.explain.trials import attempt, budget, with_blocks, without_objective, written_out


def find_conflict(problem: Problem, options: Options) -> Conflict:
    """A conflict in an infeasible problem. If time runs out it is still one, but may not be irreducible."""
    goal = problem.objective
    problem, narrow, refusal = without_objective(problem), None, None
    try:
        problem, narrow = with_blocks(problem)
    except ModelError as error:
        # The model's own rows may conflict whatever its blocks say.
        problem, refusal = problem.replace(separators=(), pricers=()), error.message
    requirements = Requirements(problem)
    if (crossed := _crossed(requirements)) is not None:
        return Conflict(problem, requirements.members(crossed), True)

    certificate = certified(requirements, goal, budget(options, search=False))
    options = budget(options, search=True)
    search = Filter(requirements, options)
    if certificate:
        if certificate.sound:
            search.kept, search.needed, search.confirmed = certificate.members, certificate.needed, True
        else:
            search.drop(np.flatnonzero(search.kept & ~certificate.members))
    if not search.confirmed and narrow and written_out(problem) is None:
        search.enlist(narrow)
    if not search.confirmed and search.turns_out_feasible():
        return Conflict(problem, [], False, (_feasible(refusal),))
    search.run()

    if not search.confirmed and (refusal or not search.irreducible):
        return Conflict(problem, [], False, (f"No conflict was found{_stopped(options)}.",))
    notes = _domains(requirements, search.kept, options)
    if not search.irreducible:
        rows, *columns = (part.any() for part in requirements.parts(search.kept & ~search.needed))
        if rows:
            doubt = "Some of these may play no part"
        else:
            kinds = ["integers"] * int(columns[0]) + ["bounds"] * int(columns[1] or columns[2])
            doubt = f"Every constraint here is needed, but some of the {' and '.join(kinds)} may not be"
        why = _stopped(options) or (
            ", as its logic cannot be solved without them" if problem.definitions else ""
        )
        notes += [f"{doubt}.", f"The conflict was not proved irreducible{why}."]
    elif not search.kept.any() and not notes:
        notes.append("The model is infeasible without any of its constraints, so a block cannot hold.")
    return Conflict(problem, requirements.members(search.kept), search.irreducible, tuple(notes))


def _domains(requirements: Requirements, kept: Bools, options: Options) -> list[str]:
    """Names a form that no member mentions, if the members leave its argument no value that it accepts."""
    problem = requirements.problem
    if not problem.definitions:
        return []
    part = requirements.problem_of(kept, domains=False)
    if len(part.definitions) == len(requirements.problem_of(kept).definitions):
        return []
    point = attempt(part, options)[0].values
    if point is None:
        return []
    for definition in problem.definitions:
        point[definition.columns] = definition.evaluate(point)
        if len(outside := definition.columns[np.isnan(point[definition.columns])]):
            span = getattr(definition, "span", None)
            where = f" ({span.source.path}:{span.line})" if span else ""
            form = column_text(problem, int(outside[0]), 60)
            return [f"That is because {form}{where} keeps its argument between its first and last points."]
    return []


def _feasible(refusal: str | None) -> str:
    if refusal:
        return f"The model's own constraints can hold, so the conflict involves a block, but {refusal}."
    return "No conflict was found: within the solver's tolerance, the constraints can all hold."


def _stopped(options: Options) -> str:
    if options.interrupted.is_set():
        return " before the search was interrupted"
    if options.should_stop():
        return " in the time allowed (a --time-limit of some minutes allows more)"
    return ""


def _crossed(requirements: Requirements) -> Bools | None:
    """The first row or variable whose own limits leave it no value."""
    problem, selection = requirements.problem, requirements.nothing()
    rows, integers, lowers, uppers = requirements.parts(selection)
    named_rows, named_integers, named_lowers, named_uppers = requirements.parts(requirements.all)
    row_lower, row_upper, lower, upper = problem.row_lower, problem.row_upper, problem.lower, problem.upper
    false = (problem.matrix.counts == 0) & ((row_lower > 0) | (row_upper < 0))
    impossible = (row_lower > row_upper) | (row_lower == np.inf) | (row_upper == -np.inf)
    bounded = named_lowers & named_uppers
    for culprits, parts in (
        (named_rows & (false | impossible), [rows]),
        (named_lowers & (lower == np.inf), [lowers]),
        (named_uppers & (upper == -np.inf), [uppers]),
        (bounded & (lower > upper), [lowers, uppers]),
        (bounded & named_integers & (np.ceil(lower - 1e-6) > upper + 1e-6), [integers, lowers, uppers]),
    ):
        if culprits.any():
            for part in parts:
                part[culprits.argmax()] = True
            return selection
    return None
