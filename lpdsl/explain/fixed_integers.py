"""The LP or QP that is left once a solution's integers and logical choices are fixed, for sensitivity.

A big-M is derived from the model's own bounds. Left in, its row would take the dual of the bound that it
repeats, and cut short ranges that have no end. So the logic is lowered twice, with the bounds widened by
two different amounts. Once the integers are fixed, whatever differs between the two comes from a big-M,
and is dropped.
"""

from __future__ import annotations

import contextlib

import numpy as np

from lpdsl.core.arrays import Bools, Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.grow import without_objective
from lpdsl.core.members import declared
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options
from lpdsl.core.terms import logical_rows
from lpdsl.explain.subproblems import lowered
from lpdsl.pipeline import solve_problem


def with_integers_fixed(model: Problem, known: Floats, options: Options) -> tuple[Problem, Floats]:
    """The lowered problem with its integers fixed, and a point of it.

    `known` holds the solution's values, with NaN for the columns that it does not give.
    """
    full, wider = lowered(model), None
    if model.definitions and full.integer.any():
        with contextlib.suppress(ModelError):
            full, wider = _lowered_with_wider_bounds(model, 1.0), _lowered_with_wider_bounds(model, 3.0)
    full = full.replace(later_objectives=(), start=None)
    point = _completed(full, np.append(known, np.full(full.column_count - len(known), np.nan)), options)
    if wider is not None:
        full = _without_big_ms(full, wider, point)
    return _fixed(full, point, full.integer), point


def _lowered_with_wider_bounds(model: Problem, factor: float) -> Problem:
    """Lowers the logic with big-Ms that suit bounds further out by `factor` times their size.

    The result has the model's own bounds again; only the big-Ms are larger.
    """
    rows = declared(model.constraints) & ~logical_rows(model)
    columns = declared(model.variables) & ~model.integer
    sides = {"row_lower": -1 * rows, "row_upper": 1 * rows, "lower": -1 * columns, "upper": 1 * columns}
    rooms = {}
    for name, ways in sides.items():
        bounds = getattr(model, name)
        rooms[name] = ways * factor * np.where(np.isfinite(bounds), 1 + np.abs(bounds), 0)
    full = lowered(model.replace(**{name: getattr(model, name) + room for name, room in rooms.items()}))
    restored = {name: getattr(full, name).copy() for name in rooms}
    for name, room in rooms.items():
        # Writing logic out may have moved a constant into the bound.
        moved = np.flatnonzero(room)
        own = getattr(model, name)[moved]
        restored[name][moved] = own + (restored[name][moved] - (own + room[moved]))
    return full.replace(**restored)


def _without_big_ms(full: Problem, wider: Problem, point: Floats) -> Problem:
    """Frees each hidden bound that differs between two lowerings, with the integers fixed as in `point`."""
    if full.matrix.shape != wider.matrix.shape or (full.integer != wider.integer).any():
        return full
    choices = np.where(full.integer, np.round(point), 0)
    probe = np.where(full.integer, 0, np.random.default_rng(0).uniform(1, 2, len(point)))
    same_terms = np.isclose(full.matrix @ probe, wider.matrix @ probe, rtol=1e-12, atol=0)
    rows, columns = ~declared(full.constraints) & same_terms, ~declared(full.variables) & ~full.integer
    constants = full.matrix @ choices, wider.matrix @ choices
    freed = {}
    for name, way, hidden, (here, there) in (
        ("row_lower", -1, rows, constants),
        ("row_upper", 1, rows, constants),
        ("lower", -1, columns, (0, 0)),
        ("upper", 1, columns, (0, 0)),
    ):
        bounds = getattr(full, name)
        same = np.isclose(bounds - here, getattr(wider, name) - there, rtol=0, atol=1e-3)
        freed[name] = np.where(hidden & ~same, way * np.inf, bounds)
    return full.replace(**freed)


def _completed(full: Problem, point: Floats, options: Options) -> Floats:
    """Fills the NaNs of `point` with the best values, given the rest."""
    if not (unknown := np.isnan(point)).any():
        return point
    # An approximate point may fit only if its continuous variables can move.
    for held in (~unknown, ~unknown & full.integer):
        rest = _fixed(full, point, held)
        found = solve_problem(without_objective(rest) if full.objective.hessian else rest, options)
        if found.values is not None:
            return found.values
    raise ModelError("the solution could not be extended to the whole formulation")


def _fixed(problem: Problem, point: Floats, columns: Bools) -> Problem:
    return problem.fixed(columns, np.where(problem.integer, np.round(point), point))
