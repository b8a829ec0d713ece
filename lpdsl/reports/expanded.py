"""What `lpdsl show` prints: declarations with their data written in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from lpdsl.core.arrays import Ints
from lpdsl.core.errors import ModelError, did_you_mean, plural
from lpdsl.core.index import Index
from lpdsl.core.linear import Linear
from lpdsl.core.problem import Declaration, Expression, Objective, Problem
from lpdsl.core.subscripts import matching, name_and_labels, no_member
from lpdsl.core.terms import linear_text, number_text
from lpdsl.explain.algebra import objective_text, row_text
from lpdsl.logic import Recurrence
from lpdsl.reformulate.expand import expand
from lpdsl.reports.layout import Line

#: Members of one declaration, and characters of one member's terms, unless all are asked for.
_MEMBERS = 20
NAMED_MEMBERS = 1000
_WIDTH = 400


class ShownDeclaration(NamedTuple):
    """A declaration of any kind. `text(position, width)` writes one of its members."""

    name: str
    keys: Index
    text: Callable[[int, int | None], str]
    loose: bool = False
    two_rows: bool = False


def expanded(problem: Problem, wanted: str | None, everything: bool) -> Iterator[Line]:
    """The whole model, one declaration, or the members that `wanted` names, as in `supply["Seattle"]`."""
    if wanted is None:
        families = [family for family in _families(problem) if family.keys.size]
        for number, family in enumerate(families):
            if number and (family.keys.width or families[number - 1].keys.width):
                yield Line()
            yield from _members(family, np.arange(family.keys.size), None if everything else _MEMBERS)
        for placed in problem.blocks:
            yield from (Line(), Line(f"`lpdsl show FILE {placed.name}` adds the block's own rows.", "faint"))
        return
    if any(re.match(rf"{re.escape(placed.name)}(\.|$)", wanted) for placed in problem.blocks):
        problem = expand(problem, whole=True, nonlinear=True).problem
    for family, positions in _selected(problem, wanted.strip()):
        if not len(positions):
            yield Line(f"{family.name} has no members.", "faint")
        yield from _members(family, positions, None if everything or len(positions) < 3 else NAMED_MEMBERS)


def _members(family: ShownDeclaration, positions: Ints, most: int | None) -> Iterator[Line]:
    width = None if most is None else _WIDTH
    yield from (Line(family.text(position, width)) for position in positions[:most].tolist())
    if most is not None and len(positions) > most:
        yield more_members(family.name, len(positions) - most)


def more_members(name: str, count: int) -> Line:
    return Line(f"... and {plural(count, 'more member')} of {name}; --all prints them", "faint")


def _families(problem: Problem) -> Iterator[ShownDeclaration]:
    for objective in problem.objectives:
        if objective.name or objective.cost.any():
            yield ShownDeclaration(objective.name, Index.scalar(), partial(_objective, problem, objective))
    for expression in problem.expressions:
        unfolded = cache(partial(_unfolded, problem, expression))
        yield ShownDeclaration(expression.name, expression.keys, partial(_expression, problem, unfolded))
    for declarations, text in ((problem.constraints, _row), (problem.variables, _column)):
        for d in declarations:
            if not d.hidden:
                yield ShownDeclaration(d.name, d.keys, partial(text, problem, d), d.loose, d.two_rows)


def _sets(problem: Problem) -> Iterator[ShownDeclaration]:
    return (ShownDeclaration(name, keys, partial(_key, keys)) for name, keys in problem.sets)


def _objective(problem: Problem, objective: Objective, position: int, width: int | None) -> str:
    sense = "maximize" if objective.maximize else "minimize"
    return f"{sense} {objective.name}".rstrip() + f": {objective_text(problem, objective, width)}"


def _unfolded(problem: Problem, expression: Expression) -> Expression:
    """A recursive `let` with each member's definition in place of its own hidden column."""
    linear, keys = expression.linear, expression.keys
    if linear is None:
        return expression
    for rows in problem.constraints:
        if rows.hidden and rows.name == expression.name:
            own = Linear.of_matrix(problem.matrix, -problem.row_lower)
            linear -= own.take(np.arange(rows.start, rows.stop))
    for form in problem.definitions:
        if isinstance(form, Recurrence) and form.name == expression.name:
            linear -= form.residuals().summed(keys.locate(form.keys), keys.size)
    return expression._replace(linear=linear)


def _expression(problem: Problem, get: Callable[[], Expression], position: int, width: int | None) -> str:
    expression = get()
    name = expression.keys.member(expression.name, position)
    if expression.linear is None:
        return f"let {name} is computed from the solution"
    return f"let {name} = {linear_text(problem, expression.linear, position, width)}"


def _row(problem: Problem, constraint: Declaration, position: int, width: int | None) -> str:
    row = constraint.start + position
    return f"{constraint.member(row)}: {row_text(problem, row, width)}"


def _column(problem: Problem, variable: Declaration, position: int, width: int | None) -> str:
    column = variable.start + position
    lower, upper, name = problem.lower[column], problem.upper[column], variable.member(column)
    if problem.integer[column] and (lower, upper) == (0, 1):
        return f"var {name} binary"
    attributes = [f">= {number_text(lower)}"] if lower > -np.inf else []
    attributes += [f"<= {number_text(upper)}"] if upper < np.inf else []
    attributes += ["integer"] if problem.integer[column] else []
    return f"var {name} {', '.join(attributes)}".rstrip()


def _key(keys: Index, position: int, width: int | None) -> str:
    return keys.key_text(position)


def _selected(problem: Problem, wanted: str) -> list[tuple[ShownDeclaration, Ints]]:
    families = [*_families(problem), *_sets(problem)]
    matches = [f for f in families if f.name == wanted or f.name.startswith(f"{wanted}.")]
    found = [(family, np.arange(family.keys.size)) for family in matches]
    found += [(f, np.array([f.keys.position(wanted)])) for f in families if f.loose and wanted in f.keys]
    if found:
        return found
    name, labels = name_and_labels(wanted)
    # A block's variable may be in several declarations of one name.
    named = [family for family in families if family.name == name]
    if not named or labels is None:
        names = (str(n) for family in families for n in (family.keys if family.loose else [family.name]))
        params = (statement.name for statement in problem.statements if statement.keyword == "param")
        hint = did_you_mean(name, chain(names, params)) or "`lpdsl check` lists the names"
        raise ModelError(f"the model has nothing named `{name}` to show", None, hint)
    found = [(f, positions) for f in named if len(positions := matching(name, f.keys, labels, f.two_rows))]
    if not found:
        raise no_member(name, named[0].keys, labels)
    return found
