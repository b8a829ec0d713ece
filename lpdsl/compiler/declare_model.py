"""The statements `var`, `let`, `minimize`, `maximize` and `subject to`."""

from __future__ import annotations

import contextlib

import numpy as np

from lpdsl.compiler.conditions import holds
from lpdsl.compiler.data import Data, first_of
from lpdsl.compiler.declare_data import index_of
from lpdsl.compiler.evaluator import Evaluator
from lpdsl.compiler.formula import Formula
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.symbols import (
    Constraints,
    Goal,
    LetSymbol,
    NotLinearError,
    RuleSymbol,
    Variables,
    VarSymbol,
)
from lpdsl.compiler.values import INFINITY, Relation, Value, described
from lpdsl.core.arrays import Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.core.limits import check_size
from lpdsl.core.linear import ONE, ZERO, Linear
from lpdsl.core.problem import Declaration, Expression
from lpdsl.core.sparse import Matrix
from lpdsl.syntax.nodes import Node, Statement


def declare_var(ev: Evaluator, statement: Statement) -> None:
    bound = index_of(ev, statement)
    check_size(ev.column_count + bound.index.size, f"with `{statement.name}`, the model", noun="variables")
    words = {attribute.word for attribute in statement.attributes}
    lower, upper = -INFINITY, INFINITY
    for word, span, limit in statement.attributes:
        if word in ("<", ">"):
            raise ModelError("a variable's bound includes its end", span, f"write `{word}=`")
        if limit:
            limits = ev.numbers(limit, bound.frame).astype(np.float64, copy=False)
            impossible = limits == (np.inf if word == ">=" else -np.inf)
            ev.refuse(impossible, "no value meets this bound", limit, bound.frame)
            lower, upper = (limits, upper) if word == ">=" else (lower, limits)
    if "binary" in words:
        lower, upper = np.maximum(lower, ZERO), np.minimum(upper, ONE)
    if bound.frame.size and (lower > upper).any():
        lower = np.where(holds("==", lower, upper), upper, lower)
    declaration = Declaration(statement.name, bound.index, ev.column_count, statement.span)
    ev.add_variables(Variables(declaration, lower, upper, not words.isdisjoint(["integer", "binary"])))
    ev.piece.symbol = VarSymbol(statement.name, bound.index, declaration.start)


def declare_let(ev: Evaluator, statement: Statement) -> None:
    assert statement.body is not None
    bound = index_of(ev, statement)
    value: Value | None = None
    ev.may_define = False
    with contextlib.suppress(NotLinearError):
        value = ev(statement.body, bound.frame)
    ev.may_define = True
    if not isinstance(value, Data | Linear | Relation | None):
        raise ev.mismatch(value, "a number, a label or a truth value", statement.body)
    ev.piece.symbol = LetSymbol(statement.name, bound.index, statement, value)
    if isinstance(value, Linear) and np.isfinite(value.constant).all():
        ev.piece.expression = Expression(statement.name, bound.index, value, statement.span)
    else:
        formula = Formula(ev, statement, bound.index.size)
        formula.rehearse(ev.column_count)
        ev.piece.expression = Expression(statement.name, bound.index, None, statement.span, formula)


def declare_objective(ev: Evaluator, statement: Statement) -> None:
    assert statement.body is not None
    root = Frame.root()
    linear = ev.linear(ev.operand(statement.body, root), statement.body, root)
    ev.refuse(~np.isfinite(linear.constant), "the objective cannot be infinite", statement.body, root)
    ev.piece.goal = Goal(statement.name, linear, statement.kind == "maximize", statement.span)
    # A `let` that mentions a curved objective must be reported as a formula, like the objective's own parts.
    curved = ev.piece.definitions or ev.lets.keys() & statement.body.names
    ev.piece.symbol = LetSymbol(statement.name, Index.scalar(), statement, None if curved else linear)


def declare_constraint(ev: Evaluator, statement: Statement) -> None:
    body = statement.body
    assert body is not None
    bound = index_of(ev, statement)
    frame, keys = bound.frame, bound.index
    relation = _relation(ev, body, frame)
    if not frame.size:
        ev.warn(f"`{statement.name}` has no members, so it constrains nothing", statement.span)
    sides = [relation] if relation.also is None else [relation, relation.also]
    linear = Linear.interleaved([side.body for side in sides])
    constants = linear.constants
    lower = _interleaved([side.lower for side in sides], frame.size)
    upper = _interleaved([side.upper for side in sides], frame.size)

    matrix = linear.matrix(ev.column_count)
    _refuse_overflow(ev, matrix, body, frame, len(sides))
    rows = np.flatnonzero(matrix.counts == 0)
    true = holds("<=", lower[rows], constants[rows]) & holds("<=", constants[rows], upper[rows])
    if linear.constant.any():
        lower, upper = _shifted(lower, constants, -np.inf), _shifted(upper, constants, np.inf)
    if len(rows):
        # Infinite sides could make a false row look true.
        lower, upper = lower.copy(), upper.copy()
        lost = rows[true | (lower[rows] == np.inf) | (upper[rows] == -np.inf)]
        lower[lost], upper[lost] = 1, np.inf
        lower[rows[true]] = -np.inf
    hopeless = ((lower == np.inf) | (upper == -np.inf)).reshape(frame.size, len(sides)).any(axis=1)
    ev.refuse(hopeless, "no value meets this infinite limit", body, frame)
    if (crossed := lower > upper).any():
        lower = np.where(crossed & holds("==", lower, upper), upper, lower)

    if true.any():
        needed = np.ones(linear.size, bool)
        needed[rows[true]] = False
        members = needed.reshape(frame.size, len(sides)).any(axis=1)
        kept = np.flatnonzero(np.repeat(members, len(sides)))
        keys, matrix, lower, upper = (
            keys.take(np.flatnonzero(members)),
            matrix.take(kept),
            lower[kept],
            upper[kept],
        )
    if len(sides) == 2:
        keys = keys.cross(Index.of(["lower", "upper"], ["side"], ev.words))
    declaration = Declaration(
        statement.name,
        keys,
        0,
        statement.span,
        lazy=statement.lazy,
        flipped=relation.flipped,
        two_rows=len(sides) == 2,
    )
    ev.piece.constraints = Constraints(declaration, matrix, lower, upper)
    ev.piece.symbol = RuleSymbol(statement.name, "a constraint")


def _relation(ev: Evaluator, body: Node, frame: Frame) -> Relation:
    value = ev(body, frame)
    if isinstance(value, Relation):
        return value
    if isinstance(value, Data) and value.kind != "number":
        return Relation.of_truths(ev.read(value.truths, body, frame), frame.size)
    hint = "compare it with `<=`, `>=` or `==`"
    raise ModelError(f"a constraint is a relation, but this is {described(value)}", body.span, hint)


def _interleaved(arrays: list[Floats], size: int) -> Floats:
    spread = [np.broadcast_to(array, (size,)) for array in arrays]
    return spread[0] if len(spread) == 1 else np.column_stack(spread).ravel()


def _shifted(limits: Floats, constants: Floats, none: float) -> Floats:
    """Limits on the terms alone. A side without a limit stays without one, whatever the constant."""
    return np.where(
        limits == none, none, np.nan_to_num(limits - constants, nan=none, posinf=np.inf, neginf=-np.inf)
    )


def _refuse_overflow(ev: Evaluator, matrix: Matrix, body: Node, frame: Frame, sides: int) -> None:
    if not (finite := np.isfinite(matrix.values)).all():
        row = int(matrix.rows[first_of(~finite)]) // sides
        raise ev.fault("a coefficient is too large to hold", body, frame, row)
