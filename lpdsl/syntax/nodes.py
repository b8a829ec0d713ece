"""The syntax tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from lpdsl.core.errors import ModelError, Span
from lpdsl.core.limits import MAX_DEPTH


class Node:
    """One expression.

    | kind | value | children |
    |---|---|---|
    | literal | the number, text or truth value | |
    | name | the name | |
    | member | the name after the dot | owner |
    | column | | table, heading |
    | subscript | | subject, keys... |
    | call | the function's name | arguments... |
    | keyword | the argument's name | value |
    | sum | a sign for each child | terms... |
    | * / % ^ => | | left, right |
    | and, or, not | | operands... |
    | compare | the operators | operands... |
    | in | | item, set |
    | if | | condition, then, else |
    | range | | first, last, perhaps a step |
    | union, intersect, minus, cross | | sets... |
    | tuple, list, set | | items..., or one generator |
    | mapping | | key, value, key, value... |
    | generator | | body, clauses... |
    | binder | | pattern, set; or the set alone |
    | filter | | condition |
    | rows | | |
    """

    __slots__ = ("_names", "children", "depth", "kind", "span", "value")

    def __init__(self, kind: str, span: Span, children: Sequence[Node] = (), value: Any = None) -> None:
        self.kind = kind
        self.span = span
        self.children = children
        self.value = value
        self.depth: int = 1 + max([child.depth for child in children]) if children else 0
        self._names: frozenset[str] | None = None
        if self.depth > MAX_DEPTH:
            raise too_deep(span)

    @property
    def names(self) -> frozenset[str]:
        """Every name in the expression, except those of functions and columns."""
        if self._names is None:
            own = frozenset([self.value] if self.kind == "name" else ())
            self._names = own.union(*[child.names for child in self.children])
        return self._names

    @property
    def text(self) -> str:
        """The expression as written, on one line and short enough for a message."""
        text = " ".join(self.span.text.split())
        return text if len(text) <= 60 else f"{text[:57]}..."

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def calls(self, function: str) -> bool:
        """Whether the function is called anywhere in the expression."""
        return self.is_call(function) or any(child.calls(function) for child in self.children)

    def __repr__(self) -> str:
        return f"Node({self.kind}, {self.text!r})"


def too_deep(span: Span) -> ModelError:
    message = f"this expression is nested more than {MAX_DEPTH} levels deep, which is the limit"
    return ModelError(message, span, "name its parts with `param` or `let`")


class Attribute(NamedTuple):
    """`>= lo`, `<= hi`, `integer` or `binary`."""

    word: str
    span: Span
    limit: Node | None = None


class KeyColumn(NamedTuple):
    heading: str
    within: Node | None


class Statement(NamedTuple):
    #: The first keyword.
    kind: str
    name: str
    #: Where the name is.
    span: Span
    body: Node | None = None
    clauses: Sequence[Node] = ()
    attributes: Sequence[Attribute] = ()
    default: Node | None = None
    keys: Sequence[KeyColumn] = ()
    lazy: bool = False

    @property
    def names(self) -> frozenset[str]:
        """Every name that the statement mentions."""
        limits = [attribute.limit for attribute in self.attributes]
        nodes = [self.body, self.default, *self.clauses, *limits, *(key.within for key in self.keys)]
        return frozenset[str]().union(*(node.names for node in nodes if node))
