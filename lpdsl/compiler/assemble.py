"""Puts the pieces that the statements made together as one `Problem`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from lpdsl.compiler.symbols import BlockSymbol, Constraints, Piece, SetSymbol
from lpdsl.core.arrays import Array
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix

if TYPE_CHECKING:
    from lpdsl.core.block import Placement

#: Some fields of a `Problem`, by name.
_Fields = dict[str, Any]


class Assembler:
    """Whatever comes from the same pieces as last time is the very same object, which a solver can skip."""

    def __init__(self, name: str, path: str | None) -> None:
        self._name, self._files = name, [path] if path else []
        self._columns = lru_cache(1)(_columns)
        self._objectives = lru_cache(1)(_objectives)
        self._stack = lru_cache(1)(_stack)

    def __call__(self, pieces: Sequence[Piece]) -> Problem:
        columns = self._columns(tuple([piece for piece in pieces if piece.variables]))
        width = len(columns["lower"])
        families = [piece.constraints for piece in pieces if piece.constraints]
        objectives = self._objectives(tuple([piece for piece in pieces if piece.goal]), width)
        symbols = [piece.symbol for piece in pieces]
        return Problem(
            matrix=self._stack(tuple([family.matrix for family in families]), width),
            **columns,
            **_rows(families),
            objective=objectives[0],
            later_objectives=objectives[1:],
            expressions=tuple([piece.expression for piece in pieces if piece.expression]),
            sets=tuple([(symbol.name, symbol.keys) for symbol in symbols if type(symbol) is SetSymbol]),
            definitions=tuple([definition for piece in pieces for definition in piece.definitions]),
            blocks=tuple([_placed(symbol, pieces) for symbol in symbols if type(symbol) is BlockSymbol]),
            transforms=tuple([piece.transform for piece in pieces if piece.transform]),
            method=next((piece.method for piece in pieces if piece.method), None),
            warnings=tuple([warning for piece in pieces for warning in piece.warnings]),
            name=self._name,
            statements=tuple([piece.statement for piece in pieces if piece.statement]),
            inputs=(*self._files, *[file for piece in pieces for file in piece.inputs]),
        )


def _end_to_end(parts: Sequence[Array], sizes: Sequence[int], dtype: type = float) -> Array:
    """A part may be a single value for its whole stretch."""
    # Fresh memory is the main cost of a large model, and zeros that are never written take none.
    result: Array = np.zeros(sum(sizes), dtype)
    start = 0
    for part, size in zip(parts, sizes, strict=True):
        if size and (len(part) > 1 or part[0]):
            result[start : start + size] = part
        start += size
    return result


def _columns(pieces: Sequence[Piece]) -> _Fields:
    families = [family for piece in pieces for family in piece.variables]
    sizes = [family.declaration.keys.size for family in families]
    return {
        "lower": _end_to_end([family.lower for family in families], sizes),
        "upper": _end_to_end([family.upper for family in families], sizes),
        "integer": _end_to_end([np.array([family.integer]) for family in families], sizes, bool),
        "variables": tuple(family.declaration for family in families),
    }


def _rows(families: Sequence[Constraints]) -> _Fields:
    sizes = [family.matrix.height for family in families]
    placed = zip(families, accumulate(sizes, initial=0), strict=False)
    return {
        "row_lower": _end_to_end([family.lower for family in families], sizes),
        "row_upper": _end_to_end([family.upper for family in families], sizes),
        "constraints": tuple([family.declaration._replace(start=start) for family, start in placed]),
    }


def _stack(matrices: Sequence[Matrix], width: int) -> Matrix:
    if (entries := sum(matrix.entries for matrix in matrices)) >= 2**31:
        raise ModelError(f"the model has {entries:,} coefficients, more than a solver can number")
    return Matrix.stack(matrices, width)


def _objectives(pieces: Sequence[Piece], width: int) -> tuple[Objective, ...]:
    objectives = []
    for name, linear, maximize, span in [piece.goal for piece in pieces if piece.goal]:
        cost = linear.dense(width)
        if not np.isfinite(cost).all():
            raise ModelError("a coefficient of the objective is too large to hold", span)
        objectives.append(Objective(cost, float(linear.constant[0]), maximize, None, name, span))
    return tuple(objectives or [Objective(np.zeros(width))])


def _placed(symbol: BlockSymbol, pieces: Sequence[Piece]) -> Placement:
    from lpdsl.core.block import Placement

    ports = tuple(port for piece in pieces for block, port in piece.ports if block == symbol.name)
    return Placement(symbol.name, symbol.block, ports, symbol.span)
