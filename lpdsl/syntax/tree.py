"""Builds the syntax tree as the parser reduces: one method for each rule of grammar.lark."""

from __future__ import annotations

import math
import re
from typing import Any

from lpdsl.core.errors import ModelError, Span
from lpdsl.core.labels import INTEGER_END
from lpdsl.syntax.nodes import Attribute, KeyColumn, Node, Statement
from lpdsl.syntax.tokens import Token

Parts = list[Any]

_CONSTANTS = {"true": True, "false": False, "inf": math.inf}
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b")
_SIDES = {">=": "lower limit", ">": "lower limit", "<=": "upper limit", "<": "upper limit"}


def _node(kind: str, parts: Parts, children: Parts, value: Any = None) -> Node:
    """A node that spans all of `parts`."""
    return Node(kind, parts[0].span.to(parts[-1].span), children, value)


def _unquoted(token: Token) -> str:
    # Only \" and \\ are escapes, so that "data\new.csv" means what it says.
    return re.sub(r'\\(["\\])', r"\1", token.text[1:-1]) if token.type == "STRING" else token.text


def _number(token: Token) -> float:
    if date := _DATE.match(token.span.source.text, token.span.start):
        span = Span(token.span.source, *date.span())
        raise ModelError(
            "a date goes in quotes", span, f'write "{date[0]}", or put spaces round each `-` to subtract'
        )
    if token.text[0] == "0" and token.text[1:2].isdigit():
        # As a number, it would silently differ from the label 007 in a file, or be half of 1,000.
        hint = f'a code such as "{token.text}" goes in quotes, and a thousand is written `1000` or `1_000`'
        raise ModelError("a number cannot start with 0", token.span, hint)
    number = float(token.text)
    if math.isinf(number):
        raise ModelError("this number is too large", token.span, "write `inf` for infinity")
    whole = token.text.replace("_", "").isdigit() and number < INTEGER_END
    return int(token.text.replace("_", "").lstrip("0") or "0") if whole else number


class TreeBuilder:
    def start(self, parts: Parts) -> list[Statement]:
        return parts

    def set_statement(self, parts: Parts) -> Statement:
        return Statement("set", parts[1].text, parts[1].span, parts[2])

    def table_statement(self, parts: Parts) -> Statement:
        _, name, keys, body = parts
        return Statement("table", name.text, name.span, body, keys=keys or ())

    def param_statement(self, parts: Parts) -> Statement:
        _, name, clauses, attributes, body, default = parts
        return Statement("param", name.text, name.span, body, clauses or (), attributes or (), default)

    def var_statement(self, parts: Parts) -> Statement:
        _, name, clauses, attributes = parts
        return Statement("var", name.text, name.span, None, clauses or (), attributes or ())

    def formula_statement(self, parts: Parts) -> Statement:
        word, name, clauses, _, body = parts
        return Statement(word.text, name.text, name.span, body, clauses or ())

    def simple_statement(self, parts: Parts) -> Statement:
        word, name, _, body = parts
        return Statement(word.text, name.text, name.span, body)

    def constraint_statement(self, parts: Parts) -> Statement:
        _, _, lazy, name, clauses, _, body = parts
        return Statement("subject", name.text, name.span, body, clauses or (), lazy=lazy is not None)

    def call_statement(self, parts: Parts) -> Statement:
        return Statement(parts[0].text, "", parts[-1].span, parts[-1])

    def second(self, parts: Parts) -> Any:
        return Node("rows", parts[1].span) if isinstance(parts[1], Token) else parts[1]

    def items(self, parts: Parts) -> Parts:
        return [part for part in parts if not isinstance(part, Token)]

    keys = items

    def key(self, parts: Parts) -> KeyColumn:
        return KeyColumn(_unquoted(parts[0]), parts[-1])

    def attributes(self, parts: Parts) -> Parts:
        seen = set()
        for attribute in self.items(parts):
            role = _SIDES.get(attribute.word, f"`{attribute.word}`")
            if role in seen:
                raise ModelError(f"the {role} is given twice", attribute.span)
            seen.add(role)
        return self.items(parts)

    def attribute(self, parts: Parts) -> Attribute:
        return Attribute(parts[0].text, parts[0].span.to(parts[-1].span), *parts[1:])

    def bare_call(self, parts: Parts) -> Node:
        return Node("call", parts[0].span, (), parts[0].text)

    def clauses(self, parts: Parts) -> Parts:
        earlier, last = parts[0] if len(parts) > 1 else [], parts[-1]
        if len(parts) > 1 and parts[1].text == "if":
            return [*earlier, Node("filter", last.span, [last])]
        return [*earlier, Node("binder", last.span, last.children if last.kind == "in" else [last])]

    def generator(self, parts: Parts) -> Node:
        body, _, clauses = parts
        for clause in clauses:
            if clause.kind == "binder" and len(clause.children) == 1:
                hint = "write `name in set`; a condition goes after `if`, and two are joined by `and`"
                several = "write `i in S, j in S` for two names, or `(i, j) in S` for pairs"
                raise ModelError(
                    "this binds no name",
                    clause.span,
                    hint,
                    several if clause.children[0].kind == "name" else None,
                )
        return _node("generator", [body, *clauses], [body, *clauses])

    def binary(self, parts: Parts) -> Node:
        return _node(parts[1].text, parts, parts[::2])

    junction = binary

    def logical_not(self, parts: Parts) -> Node:
        return _node("not", parts, parts[1:])

    def comparison(self, parts: Parts) -> Node:
        return _node("compare", parts, parts[::2], [sign.text for sign in parts[1::2]])

    def membership(self, parts: Parts) -> Node:
        test = _node("in", parts, [parts[0], parts[-1]])
        return test if len(parts) == 3 else Node("not", test.span, [test])

    def set_operation(self, parts: Parts) -> Node:
        first = parts[1].text
        for word in parts[3::2]:
            if word.text != first:
                hint = f"write `(A {first} B) {word.text} C` or `A {first} (B {word.text} C)`"
                raise ModelError(f"`{first}` and `{word.text}` together need brackets", word.span, hint)
        return self.binary(parts)

    def range_of(self, parts: Parts) -> Node:
        ends = [part for part in parts if isinstance(part, Node)]
        return _node("range", ends, ends)

    def sum_of(self, parts: Parts) -> Node:
        return _node("sum", parts, parts[::2], [1, *(1 if sign.text == "+" else -1 for sign in parts[1::2])])

    def signed(self, parts: Parts) -> Node:
        sign, operand = 1 if parts[0].text == "+" else -1, parts[1]
        if operand.kind == "literal" and type(operand.value) in (int, float):
            return _node("literal", parts, [], sign * operand.value)
        return _node("sum", parts, [operand], [sign])

    def choice(self, parts: Parts) -> Node:
        return _node("if", parts, parts[1::2])

    def literal(self, parts: Parts) -> Node:
        token = parts[0]
        if token.type == "NUMBER":
            return Node("literal", token.span, (), _number(token))
        return Node(
            "literal", token.span, (), _unquoted(token) if token.type == "STRING" else _CONSTANTS[token.text]
        )

    def name(self, parts: Parts) -> Node:
        return Node("name", parts[0].span, (), parts[0].text)

    def subscript(self, parts: Parts) -> Node:
        return _node("subscript", parts, [parts[0], *parts[2]])

    def member(self, parts: Parts) -> Node:
        return _node("member", parts, parts[:1], _unquoted(parts[2]))

    def column(self, parts: Parts) -> Node:
        return _node("column", parts, [parts[0], parts[3]])

    def round_brackets(self, parts: Parts) -> Node:
        if len(parts[1]) > 1:
            return _node("tuple", parts, parts[1])
        inner = parts[1][0]
        return _node(inner.kind, parts, inner.children, inner.value)

    def square_brackets(self, parts: Parts) -> Node:
        return _node("list", parts, _listed(parts[1]))

    def curly_brackets(self, parts: Parts) -> Node:
        return _node("set", parts, _listed(parts[1]))

    def mapping(self, parts: Parts) -> Node:
        return _node("mapping", parts, [node for entry in self.items(parts) for node in entry])

    entry = items

    def call(self, parts: Parts) -> Node:
        return _node("call", parts, _listed(parts[2]), parts[0].text)

    def keyword(self, parts: Parts) -> Node:
        return _node("keyword", parts, parts[2:], parts[0].text)


def _listed(content: Node | list[Node] | None) -> list[Node]:
    return [content] if isinstance(content, Node) else content or []
