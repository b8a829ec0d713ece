"""Puts the pieces that the statements made together as one `Problem`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from lpdsl.compiler.symbols import BlockSymbol, Goal, Piece, SetSymbol
from lpdsl.core.arrays import Array
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.sparse import Matrix
from lpdsl.syntax.nodes import Statement


def _end_to_end(parts: Sequence[Array | bool], sizes: Sequence[int], dtype: type) -> Array:
    # Fresh memory is the main cost of a large model, and zeros that are never written take none.
    result: Array = np.zeros(sum(sizes), dtype)
    start = 0
    for part, size in zip(parts, sizes, strict=True):
        if size and (np.size(part) > 1 or part):
            result[start : start + size] = part
        start += size
    return result


def _objective(goal: Goal, width: int) -> Objective:
    cost = goal.linear.dense(width)
    if not np.isfinite(cost).all():
        raise ModelError("a coefficient of the objective is too large to hold", goal.span)
    return Objective(cost, float(goal.linear.constant[0]), goal.maximize, None, goal.name, goal.span)


def assemble(
    statements: Sequence[Statement],
    pieces: Sequence[Piece],
    name: str,
    path: str | None,
    stack: Callable[[tuple[Matrix, ...], int], Matrix],
) -> Problem:
    variables = [family for piece in pieces for family in piece.variables]
    widths = [family.declaration.keys.size for family in variables]
    constraints = [piece.constraints for piece in pieces if piece.constraints]
    heights = [family.matrix.height for family in constraints]
    starts, width = accumulate(heights, initial=0), sum(widths)
    if (entries := sum(family.matrix.entries for family in constraints)) >= 2**31:
        raise ModelError(f"the model has {entries:,} coefficients, more than a solver can number")
    objectives = [_objective(piece.goal, width) for piece in pieces if piece.goal] or [
        Objective(np.zeros(width))
    ]
    calls = [
        (statement.kind, piece.call)
        for statement, piece in zip(statements, pieces, strict=False)
        if piece.call
    ]
    symbols = [piece.symbol for piece in pieces]

    blocks = []
    for symbol in symbols:
        if isinstance(symbol, BlockSymbol):
            from lpdsl.core.block import Placement

            ports = tuple(port for piece in pieces for block, port in piece.ports if block == symbol.name)
            blocks.append(Placement(symbol.name, symbol.block, ports, symbol.span))

    return Problem(
        stack(tuple(family.matrix for family in constraints), width),
        _end_to_end([family.lower for family in constraints], heights, float),
        _end_to_end([family.upper for family in constraints], heights, float),
        _end_to_end([family.lower for family in variables], widths, float),
        _end_to_end([family.upper for family in variables], widths, float),
        _end_to_end([family.integer for family in variables], widths, bool),
        objectives[0],
        tuple(family.declaration for family in variables),
        tuple(
            family.declaration._replace(start=start)
            for family, start in zip(constraints, starts, strict=False)
        ),
        later_objectives=tuple(objectives[1:]),
        expressions=tuple(piece.expression for piece in pieces if piece.expression),
        sets=tuple((symbol.name, symbol.keys) for symbol in symbols if isinstance(symbol, SetSymbol)),
        definitions=tuple(definition for piece in pieces for definition in piece.definitions),
        blocks=tuple(blocks),
        transforms=tuple(call for kind, call in calls if kind == "transform"),
        method=next((call for kind, call in calls if kind == "solve"), None),
        warnings=tuple(warning for piece in pieces for warning in piece.warnings),
        name=name,
        statements=tuple(statements),
        inputs=tuple(filter(None, [path, *(file for piece in pieces for file in piece.inputs)])),
    )
