"""Parses a model with lark's LALR parser."""

from __future__ import annotations

import contextlib
import functools
import sys
import unicodedata
from pathlib import Path
from typing import Any

import lark
import platformdirs

from lpdsl.core.errors import Source
from lpdsl.syntax.nodes import Node, Statement
from lpdsl.syntax.slips import syntax_error
from lpdsl.syntax.tokens import STATEMENT_WORDS, Token, tokens
from lpdsl.syntax.tree import TreeBuilder

_STATEMENT_TYPES = frozenset(word.upper() for word in STATEMENT_WORDS)


@functools.cache
def _parser() -> tuple[lark.Lark, dict[str, str]]:
    """The parser, and the name of each terminal by its text."""
    # lark's default cache is a pickle in the shared temporary folder, which another user could replace.
    folder = platformdirs.user_cache_path("lpdsl")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    parser = lark.Lark(
        Path(__file__).with_name("grammar.lark").read_text("utf-8"),
        parser="lalr",
        lexer="basic",
        start=["start", "expression", "plugin_call"],
        keep_all_tokens=True,
        transformer=TreeBuilder(),
        cache=str(folder / f"grammar-{sys.implementation.cache_tag}"),
    )
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def _parse(text: str, path: str, start: str) -> Any:
    text = unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")
    parser, terminals = _parser()
    state = parser.parse_interactive("", start)
    feed: Any = state.feed_token
    statement: list[Token] = []
    result = None
    for token in tokens(Source(path, text), terminals):
        try:
            result = feed(token)
        except lark.UnexpectedToken:
            raise syntax_error(token, statement, _expected(token, start)) from None
        if token.type in _STATEMENT_TYPES:
            statement.clear()
        statement.append(token)
    return result


def _expected(refused: Token, start: str) -> set[str]:
    """The terminals that could stand in place of `refused`.

    The parser may reduce before it refuses a token and so forget some, which is why it starts again.
    """
    parser, terminals = _parser()
    state: Any = parser.parse_interactive("", start)
    for token in tokens(refused.span.source, terminals):
        if token == refused:
            break
        state.feed_token(token)
    return set(state.accepts())


# A loop of solves, and a plugin's formulation, bring the same text again and again.
@functools.lru_cache(8)
def parse_model(text: str, path: str) -> tuple[Statement, ...]:
    return tuple(_parse(text, path, "start"))


def parse_expression(text: str, origin: str) -> Node:
    expression: Node = _parse(text, origin, "expression")
    return expression


def parse_call(text: str, origin: str) -> Node:
    """`name(arguments)`, or just `name`."""
    call: Node = _parse(text, origin, "plugin_call")
    return call
