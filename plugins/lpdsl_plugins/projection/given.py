"""A projection from the user's own matrix."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats, ModelError, Problem
from lpdsl_plugins.projection.learned import Projection
from lpdsl_plugins.projection.names import Catalog
from lpdsl_plugins.projection.problems import LARGEST, require_lp, rest_of


def projection_of(model: Any, matrix: Any, origin: Any, nonnegative: bool, data: Any) -> Projection:
    problem = (model if isinstance(model, Problem) and not data else lpdsl.compile(model, data)).whole()
    require_lp(problem)
    rest = rest_of(problem)
    directions = _by_column(problem, "matrix", matrix, 0 * rest)
    if not 1 <= directions.shape[1] <= problem.column_count:
        limit = f"from 1 to {problem.column_count:,} columns"
        raise ModelError(f"`matrix` must have {limit}, not {directions.shape[1]:,}")
    start = rest[:, None] if origin is None else _by_column(problem, "origin", origin, rest)
    if start.shape[1] != 1:
        raise ModelError("`origin` must have one number for each variable")
    moves = start[:, 0] - rest
    catalog = Catalog()
    columns = np.argsort(catalog.add(problem.variables))
    variables, numbers = catalog.families(np.flatnonzero((directions.any(axis=1) | (moves != 0))[columns]))
    used, nothing = columns[numbers], np.zeros(len(numbers))
    return Projection(
        "matrix",
        variables,
        nothing,
        nothing.astype(np.int64),
        moves[used],
        directions[used],
        bool(nonnegative),
        (),
        np.zeros(0),
        (problem.row_count, problem.column_count),
        (),
    )


def _by_column(problem: Problem, name: str, given: Any, otherwise: Floats) -> Floats:
    """A row for each column of the problem. Those of variables that a dict leaves out hold `otherwise`."""
    if not isinstance(given, Mapping):
        return _rows(given, f"`{name}`", "the model", (problem.column_count,))
    known = {variable.name: variable for variable in problem.variables}
    parts = {}
    for key, part in given.items():
        if key not in known:
            listed = ", ".join(list(known)[:20])
            raise ModelError(f"`{name}` names {key!r}, which is no variable", None, f"they are: {listed}")
        shape = tuple(factor.size for factor in known[key].keys.factors)
        parts[key] = _rows(part, f"`{name}` for {key}", key, shape)
    if len(widths := {part.shape[1] for part in parts.values()}) != 1:
        raise ModelError(f"`{name}` must give the same number of columns for each variable that it names")
    result = np.repeat(otherwise[:, None], widths.pop(), axis=1)
    for key, part in parts.items():
        result[known[key].slice] = part
    return result


def _rows(given: Any, what: str, owner: str, shape: tuple[int, ...]) -> Floats:
    """Takes an array of this shape or a flat one, with or without a last axis for the directions."""
    try:
        array = np.asarray(given.toarray() if hasattr(given, "toarray") else given, np.float64)
    except (TypeError, ValueError):
        raise ModelError(f"{what} must be an array of numbers") from None
    size = int(np.prod(shape))
    if {array.shape, array.shape[:-1]}.isdisjoint({shape, (size,)}):
        message = f"{what} has the shape {array.shape}, but {owner} has {size:,} variables"
        raise ModelError(message, None, "transpose it" if array.shape[1:] == (size,) else None)
    if not (np.abs(array) < LARGEST).all():
        raise ModelError(f"{what} must hold finite numbers")
    return array.reshape(size, array.size // max(size, 1))
