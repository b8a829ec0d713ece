"""The sizes past which input is refused at once."""

from __future__ import annotations

from lpdsl.core.errors import ModelError, Span

#: Members of one set, declaration or sum, and coefficients of one formulation.
MAX_MEMBERS = 100_000_000
#: Combinations that a filter tests one by one, because it cannot run as a join.
MAX_TESTS = 2_000_000_000
#: Levels of nesting in one expression.
MAX_DEPTH = 100


def check_size(size: float, what: str, span: Span | None = None, noun: str = "members") -> None:
    if size > MAX_MEMBERS:
        raise ModelError(
            f"{what} would have {int(size):,} {noun}, more than the limit of {MAX_MEMBERS:,}",
            span,
            "index it by a sparse set, such as the keys of a table, in place of every combination",
        )
