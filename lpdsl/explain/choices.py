"""The continuous problem that is left once a solution's integers and logical choices are fixed.

A big-M is derived from the model's own limits. Left in, it would take the price of the limit that it repeats,
and end ranges that have no end. So the logic is written out twice, for limits loosened by two amounts. With
the choices fixed, whatever differs between the two is only a big-M, and is dropped.
"""

from __future__ import annotations

import contextlib

import numpy as np

from lpdsl.core.arrays import Bools, Floats
from lpdsl.core.errors import ModelError
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options
from lpdsl.explain.algebra import declared, logical_rows
from lpdsl.explain.trials import plain, without_objective
from lpdsl.solving.solve import solve_problem


def with_choices_fixed(model: Problem, known: Floats, options: Options) -> tuple[Problem, Floats]:
    """The plain problem with equal bounds on its integers, and `known` with its NaNs filled and extended."""
    whole, wider = plain(model), None
    if model.definitions and whole.integer.any():
        with contextlib.suppress(ModelError):
            whole, wider = _loosely_written(model, 1.0), _loosely_written(model, 3.0)
    whole = whole.replace(later_objectives=(), start=None)
    point = _completed(whole, np.append(known, np.full(whole.column_count - len(known), np.nan)), options)
    if wider is not None:
        whole = _without_big_ms(whole, wider, point)
    return _fixed(whole, point, whole.integer), point


def _loosely_written(model: Problem, factor: float) -> Problem:
    """The plain problem, with big-Ms that suit limits further out by `factor` times their size."""
    rows = declared(model.constraints) & ~logical_rows(model)
    columns = declared(model.variables) & ~model.integer
    sides = {"row_lower": -1 * rows, "row_upper": 1 * rows, "lower": -1 * columns, "upper": 1 * columns}
    rooms = {}
    for name, ways in sides.items():
        limits = getattr(model, name)
        rooms[name] = ways * factor * np.where(np.isfinite(limits), 1 + np.abs(limits), 0)
    whole = plain(model.replace(**{name: getattr(model, name) + room for name, room in rooms.items()}))
    restored = {name: getattr(whole, name).copy() for name in rooms}
    for name, room in rooms.items():
        # Writing logic out may have moved a constant into the limit.
        moved = np.flatnonzero(room)
        own = getattr(model, name)[moved]
        restored[name][moved] = own + (restored[name][moved] - (own + room[moved]))
    return whole.replace(**restored)


def _without_big_ms(whole: Problem, wider: Problem, point: Floats) -> Problem:
    if whole.matrix.shape != wider.matrix.shape or (whole.integer != wider.integer).any():
        return whole
    choices = np.where(whole.integer, np.round(point), 0)
    probe = np.where(whole.integer, 0, np.random.default_rng(0).uniform(1, 2, len(point)))
    same_terms = np.isclose(whole.matrix @ probe, wider.matrix @ probe, rtol=1e-12, atol=0)
    rows, columns = ~declared(whole.constraints) & same_terms, ~declared(whole.variables) & ~whole.integer
    constants = whole.matrix @ choices, wider.matrix @ choices
    freed = {}
    for name, way, hidden, (here, there) in (
        ("row_lower", -1, rows, constants),
        ("row_upper", 1, rows, constants),
        ("lower", -1, columns, (0, 0)),
        ("upper", 1, columns, (0, 0)),
    ):
        limits = getattr(whole, name)
        same = np.isclose(limits - here, getattr(wider, name) - there, rtol=0, atol=1e-3)
        freed[name] = np.where(hidden & ~same, way * np.inf, limits)
    return whole.replace(**freed)


def _completed(whole: Problem, point: Floats, options: Options) -> Floats:
    """With the best values for the columns that the solution does not give."""
    if not (unknown := np.isnan(point)).any():
        return point
    # An approximate point may fit only if its continuous variables can move.
    for held in (~unknown, ~unknown & whole.integer):
        rest = _fixed(whole, point, held)
        found = solve_problem(without_objective(rest) if whole.objective.hessian else rest, options)
        if found.values is not None:
            return found.values
    raise ModelError("the solution could not be extended to the whole formulation")


def _fixed(problem: Problem, point: Floats, columns: Bools) -> Problem:
    values = np.where(problem.integer, np.round(point), point)
    return problem.replace(
        lower=np.where(columns, values, problem.lower), upper=np.where(columns, values, problem.upper)
    )
