"""A Pygments lexer for `.lpm`, which Pygments finds through an entry point under the name `lpm`."""

from __future__ import annotations

from typing import Any, ClassVar

from pygments.lexer import RegexLexer, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Whitespace

from lpdsl.syntax.tokens import OPERATOR_WORDS, STATEMENT_WORDS

_CONSTANTS = {"true", "false", "inf"}


class LpmLexer(RegexLexer):
    name = "lpdsl"
    aliases: ClassVar[list[str]] = ["lpm", "lpdsl"]
    filenames: ClassVar[list[str]] = ["*.lpm"]

    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"\s+", Whitespace),
            (r"#.*", Comment.Single),
            (r"\|.*", String.Other),
            (r'"(?:[^"\\\n]|\\.)*"|[“„][^“”\n]*[”“]', String),
            (r"\.\.", Operator),
            (r"\.[^\W\d]\w*", Name.Attribute),
            (r"(?:subject\s+to(?:\s+lazy(?=\s+\w))?|solve\s+with)\b", Keyword.Declaration),
            (words(sorted(STATEMENT_WORDS), suffix=r"\b"), Keyword.Declaration),
            (words(sorted(_CONSTANTS), suffix=r"\b"), Keyword.Constant),
            (words(sorted(OPERATOR_WORDS - _CONSTANTS), suffix=r"\b"), Keyword),
            (r"[^\W\d]\w*(?=\()", Name.Function),
            (r"(?:integer|binary|default)\b", Keyword.Type),
            (r"[^\W\d]\w*", Name),
            (r"(?:\d[\d_]*(?:\.(?!\.)[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?\d+)?", Number),
            (r"=>|[=!<>]=|[-+*/%^<>=≤≥≠−]", Operator),
            (r"[()\[\]{},:.]", Punctuation),
        ]
    }
