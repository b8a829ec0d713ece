"""When a statement is compiled again, the parts of it that the new data does not reach keep their values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, TypeAlias

from lpdsl.compiler.values import Relation, Value
from lpdsl.core.arrays import same
from lpdsl.syntax.nodes import BinaryOperation, Clause, Comparison, FunctionCall, Generator, Node, Signed, Sum
from lpdsl.syntax.statements import (
    ConstraintStatement,
    FormulaStatement,
    InputStatement,
    MaximizeStatement,
    MinimizeStatement,
    ParamStatement,
    Statement,
)

#: An expression, the clauses of an index or a generator, or a declaration before its cells are changed.
Part: TypeAlias = Node | tuple[Clause, ...]
#: The values and bindings of some parts of one statement, as it was last compiled.
Parts: TypeAlias = dict[Part, Any]


def fixed_parts(statement: Statement, changed: AbstractSet[str]) -> frozenset[Part]:
    """The largest parts for which neither the value nor the rows depend on these names."""
    if isinstance(statement, InputStatement) and not changed:
        return frozenset([statement, *([tuple(statement.clauses)] if statement.clauses else [])])
    if not isinstance(
        statement, ConstraintStatement | MinimizeStatement | MaximizeStatement | ParamStatement
    ):
        return frozenset()
    if _reaches(changed, statement.clauses):
        return frozenset()
    within = () if isinstance(statement, ParamStatement) else _fixed_within(statement.body, changed)
    return frozenset([tuple(statement.clauses), *within])


def _reaches(changed: AbstractSet[str], nodes: Sequence[Node]) -> bool:
    return any(not changed.isdisjoint(node.names) for node in nodes)


def _fixed_within(node: Node, changed: AbstractSet[str]) -> Iterator[Part]:
    if changed.isdisjoint(node.names):
        yield node
        return
    match node:
        # These evaluate each operand once, for the same rows as their own.
        case Comparison() | Sum() | Signed() | BinaryOperation(operator="*" | "/"):
            for child in node.children():
                yield from _fixed_within(child, changed)
        case FunctionCall(function="sum", arguments=[Generator(body=body, clauses=clauses)]):
            if not _reaches(changed, clauses):
                yield tuple(clauses)
                yield from _fixed_within(body, changed)


class Reuse:
    """One more compile of a statement, whose `fixed` parts come from `before`."""

    def __init__(self, statement: Statement, fixed: frozenset[Part], before: Parts) -> None:
        self._body = statement.body if isinstance(statement, FormulaStatement) else None
        self._fixed, self._before = fixed, before
        #: The store for next time.
        self.parts: Parts = {}

    def value_of(self, part: Part, compute: Callable[..., Any], *arguments: Any) -> Any:
        if part in self._fixed:
            value = self.parts[part] = self._before[part] if part in self._before else compute(*arguments)
        elif isinstance(value := compute(*arguments), Relation) and part is self._body:
            value = self.parts[part] = _with_old_body(value, self._before.get(part))
        return value


def _with_old_body(new: Relation, old: Value | None) -> Relation:
    """Where only the right-hand side has changed, keeps the old left side, whose matrix is built."""
    if not isinstance(old, Relation) or not same(old.body.constant, new.body.constant):
        return new
    has_same_terms = list(map(id, old.body.terms)) == list(map(id, new.body.terms))
    return new._replace(body=old.body) if has_same_terms and old.body.size == new.body.size else new
