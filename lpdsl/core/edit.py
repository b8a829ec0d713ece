"""Changes to a compiled problem that a user asks for: fixing variables, and dropping rows or objectives.

The statements `fix` and `drop` and the options of the same names all come here. Columns keep their numbers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints, spread
from lpdsl.core.errors import ModelError, Span, did_you_mean
from lpdsl.core.grow import only_rows, with_free_columns, with_rows
from lpdsl.core.index import Index
from lpdsl.core.linear import Linear
from lpdsl.core.oracles import Rows
from lpdsl.core.problem import Declaration, Definition, Expression, Fixing, Objective, Problem
from lpdsl.core.rounding import close
from lpdsl.core.sparse import Matrix

if TYPE_CHECKING:
    from lpdsl.core.solution import Solution


def with_fixed(
    problem: Problem,
    columns: Ints,
    values: Floats,
    span: Span | None = None,
    cell: Callable[[int], str] | None = None,
) -> Problem:
    """Fixes distinct columns at finite values, in place of any earlier fix. One value may serve for all.

    The declared bounds still hold, so a value that misses them by more than rounding makes the problem
    infeasible, and the conflict then cites `span`, or the column's `cell`.
    """
    values = spread(np.asarray(values, np.float64), len(columns))
    in_block = np.zeros(problem.column_count, bool)
    for placement in problem.blocks:
        for link in placement.links:
            in_block[link.columns] = True
    linked = in_block[columns]
    if linked.any():
        problem = _with_fixing_rows(problem, columns[linked], values[linked], span)
        columns, values = columns[~linked], values[~linked]
    if not len(columns):
        return problem
    lower, upper, fixings = problem.lower.copy(), problem.upper.copy(), []
    chosen = np.zeros(problem.column_count, bool)
    chosen[columns] = True
    for earlier in problem.fixings:
        again = chosen[earlier.columns]
        released = earlier.take(again)
        lower[released.columns], upper[released.columns] = released.lower, released.upper
        fixings += [] if again.all() else [earlier.take(~again)]
    least, most = lower[columns], upper[columns]
    within = np.minimum(np.maximum(values, least), most)
    values = np.where(close(values, within), within, values)
    lower[columns], upper[columns] = np.maximum(least, values), np.minimum(most, values)
    return problem.replace(
        lower=lower, upper=upper, fixings=(*fixings, Fixing(columns, least, most, span, cell))
    )


def _with_fixing_rows(problem: Problem, columns: Ints, values: Floats, span: Span | None) -> Problem:
    """A block sets the bounds of its own columns, so its members are fixed by side constraints."""
    stale = np.zeros(problem.row_count, bool)
    for rows in problem.constraints:
        if rows.name.startswith("fix."):
            stale[rows.slice] = np.isin(problem.matrix.between(rows.start, rows.stop).columns, columns)
    problem = without_rows(problem, np.flatnonzero(stale))
    constraints, order = list(problem.constraints), np.argsort(columns)
    columns, values = columns[order], values[order]
    for variable in problem.variables:
        first, stop = np.searchsorted(columns, [variable.start, variable.stop]).tolist()
        if first < stop:
            name = stem = f"fix.{variable.name}"
            while any(rows.name == name for rows in constraints):
                name = f"{stem}.{int(name[len(stem) + 1 :] or 1) + 1}"
            keys = variable.keys.take(columns[first:stop] - variable.start)
            constraints.append(Declaration(name, keys, problem.row_count + first, span))
    fixing = Rows(Linear.of_columns(columns).matrix(problem.column_count), values, values)
    return with_rows(problem, fixing).replace(constraints=tuple(constraints))


def variable_keys(problem: Problem) -> dict[str, Index]:
    """The members of everything that can be fixed, by name. A block's variable is named `block.variable`."""
    keys = {variable.name: variable.keys for variable in problem.variables if not variable.hidden}
    for placement in problem.blocks:
        keys |= {f"{placement.name}.{name}": index for name, index in placement.block.variables.items()}
    return keys


def with_columns_for(problem: Problem, name: str, positions: Ints) -> tuple[Problem, Ints]:
    """The columns of the members at these distinct positions of `variable_keys(problem)[name]`.

    A member of a block that the model does not mention has no column yet, so the problem gets one.
    """
    owner, _, member = name.partition(".")
    place = next((n for n, placement in enumerate(problem.blocks) if placement.name == owner), None)
    if place is None:
        return problem, problem.variable(name).start + positions
    from lpdsl.core.block import Link

    placement = problem.blocks[place]
    index = placement.block.variables[member]
    columns = np.full(len(positions), -1)
    for link in placement.links:
        if link.name == member:
            _, here, there = np.intersect1d(positions, link.positions, True, True)
            columns[here] = link.columns[there]
    if not (count := int((new := columns < 0).sum())):
        return problem, columns
    start = problem.column_count
    grown, columns[new] = with_free_columns(problem, count)
    placement = placement._replace(links=(*placement.links, Link(member, positions[new], columns[new])))
    linking = Declaration(name, index.take(positions[new]), start, placement.span, hidden=True)
    blocks = (*problem.blocks[:place], placement, *problem.blocks[place + 1 :])
    return grown.replace(variables=(*problem.variables, linking), blocks=blocks), columns


def rows_for(constraint: Declaration, keys: Index) -> Ints:
    """The rows of the members with these keys. A member that holds whatever the variables are has none."""
    own = constraint.keys
    if not keys.width:
        return np.arange(constraint.start, constraint.stop if keys.size else 0)
    # Both rows of `lo <= e <= hi` go together, so the last part of their key, the side, is left out.
    codes = own.using(keys.words).codes()[: own.width - constraint.two_rows]
    return constraint.start + np.flatnonzero(keys.find(codes) >= 0)


def without_rows(problem: Problem, rows: Ints) -> Problem:
    """Leaves out these rows, and any logic that only they used."""
    if not len(rows):
        return problem
    keep = np.ones(problem.row_count, bool)
    keep[rows] = False
    return without_unused_logic(only_rows(problem, keep), problem)


def without_named(problem: Problem, name: str) -> Problem:
    """Leaves out a whole constraint, or an objective, whose value is then reported as a `let`'s is."""
    if any(rows.name == name and not rows.hidden for rows in problem.constraints):
        rows = problem.constraint(name)
        problem = without_rows(problem, np.arange(rows.start, rows.stop))
        return problem.replace(constraints=tuple(c for c in problem.constraints if c.name != name))
    dropped = next((objective for objective in problem.objectives if objective.name == name), None)
    if dropped is None:
        names = [rows.name for rows in problem.constraints] + [goal.name for goal in problem.objectives]
        message = f"the model has no constraint or objective `{name}`"
        raise ModelError(message, None, did_you_mean(name, names))
    others = [objective for objective in problem.objectives if objective is not dropped]
    first, *later = others or [Objective(np.zeros(problem.column_count))]
    rest = problem.replace(
        objective=first,
        later_objectives=tuple(later),
        expressions=(*problem.expressions, as_expression(problem, dropped)),
    )
    return without_unused_logic(rest, problem)


def as_expression(problem: Problem, objective: Objective) -> Expression:
    """An objective as a reported value, which stays right when the logic in it leaves the problem."""
    used = objective.cost != 0
    definitions = needed_definitions(problem.definitions, used)
    if definitions or objective.hessian is not None:
        formula = partial(_objective_at, objective, definitions)
        return Expression(objective.name, Index.scalar(), None, objective.span, formula)
    linear = Linear.of_matrix(Matrix.of(objective.cost), np.array([objective.offset]))
    return Expression(objective.name, Index.scalar(), linear, objective.span)


def _objective_at(objective: Objective, definitions: Sequence[Definition], solution: Solution) -> Floats:
    assert solution.values is not None
    point = solution.values.copy()
    for definition in definitions:
        point[definition.columns] = definition.evaluate(point)
    return np.array([objective.at(point)])


def needed_definitions(definitions: Sequence[Definition], used: Bools) -> list[Definition]:
    """The definitions that the `used` columns depend on. What those use in turn is added to `used`."""
    needed, mentioned = [], used.copy()
    for definition in reversed(definitions):
        if not mentioned[definition.columns].any():
            continue
        members = used[definition.columns]
        if hasattr(definition, "with_needed"):
            members = definition.with_needed(members)
        # A `piecewise` restricts its argument, which its unused members must no longer do.
        if hasattr(definition, "only") and not members.all():
            definition = definition.only(members)
        needed.append(definition)
        # A form of several items, such as `max`, says which of its columns each item belongs to.
        rows = members[getattr(definition, "groups", slice(None))]
        for argument in definition.arguments:
            for terms in argument.terms:
                mentioned[terms.columns] = True
                used[terms.columns[rows[terms.all_rows()]]] = True
    return needed[::-1]


def used_columns(problem: Problem) -> Bools:
    used = np.zeros(problem.column_count, bool)
    used[problem.matrix.columns] = True
    for objective in problem.objectives:
        used |= objective.cost != 0
    for expression in problem.expressions:
        for terms in expression.linear.terms if expression.linear else ():
            used[terms.columns] = True
    return used


def without_unused_logic(problem: Problem, before: Problem) -> Problem:
    """Without the definitions that only the rows and objectives which `before` has in addition used."""
    if not problem.definitions:
        return problem
    reached = used_columns(before)
    needed_definitions(before.definitions, reached)
    # What nothing used before either, such as `0 * piecewise(...)`, stays as it is.
    definitions = needed_definitions(problem.definitions, used_columns(problem) | ~reached)
    idle = np.zeros(problem.column_count, bool)
    for group, is_idle in ((problem.definitions, True), (definitions, False)):
        for definition in group:
            idle[definition.columns] = is_idle
    return problem.fixed(idle, 0).replace(definitions=tuple(definitions))
