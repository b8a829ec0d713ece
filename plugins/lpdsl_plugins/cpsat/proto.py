"""Writes an integer model as CP-SAT's message, a row at a time.

The usual `cp_model` layer would make an object for each term, and it imports pandas.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from ortools.sat.python import cp_model_helper

import lpdsl
from lpdsl import Bools, Floats
from lpdsl_plugins.cpsat.circuits import Circuit
from lpdsl_plugins.cpsat.integer_model import IntegerModel
from lpdsl_plugins.cpsat.no_overlap import Interval, is_all_different
from lpdsl_plugins.cpsat.structure import Structure

_INFINITY = 2.0**62


def proto_of(model: IntegerModel, wanted: Bools, forms: tuple[lpdsl.Form, ...]) -> Any:
    """The variables, the wanted rows and these forms."""
    proto = cp_model_helper.CpModelProto()
    add_variable, add = proto.variables.add, proto.constraints.add
    for domain in zip(_whole(model.lower), _whole(model.upper), strict=True):
        add_variable().domain.extend(domain)
    matrix, lower, upper = model.rows
    rows = np.flatnonzero(wanted & ((lower > -np.inf) | (upper < np.inf)))
    conditions = map(model.row_conditions().__getitem__, rows.tolist())
    for (columns, values), low, high, condition in zip(
        _terms(matrix.take(rows)), _whole(lower[rows]), _whole(upper[rows]), conditions, strict=True
    ):
        constraint = add()
        linear = constraint.linear
        linear.vars.extend(columns)
        linear.coeffs.extend(values)
        if low <= high:
            linear.domain.extend((low, high))
        if condition is not None:
            constraint.enforcement_literal.append(condition)
    for form in forms:
        _add_form(proto, form, matrix.n_cols)
    return proto


def add_structure(proto: Any, structure: Structure) -> None:
    for clique in structure.no_overlaps:
        (_add_all_different if is_all_different(clique) else _add_no_overlap)(proto, clique)
    for circuit in structure.circuits:
        _add_circuit(proto, circuit)


def add_objective(proto: Any, model: IntegerModel) -> None:
    if len(used := np.flatnonzero(model.cost)):
        proto.objective.vars.extend(used.tolist())
        proto.objective.coeffs.extend(_whole(model.cost[used]))


def set_hint(proto: Any, steps: Floats) -> None:
    """With NaN where there is no suggestion."""
    known = np.flatnonzero(~np.isnan(steps))
    proto.clear_solution_hint()
    proto.solution_hint.vars.extend(known.tolist())
    proto.solution_hint.values.extend(_whole(steps[known]))


def _whole(numbers: Floats) -> list[int]:
    listed: list[int] = np.rint(np.clip(numbers, -_INFINITY, _INFINITY)).astype(np.int64).tolist()
    return listed


def _terms(matrix: lpdsl.Matrix) -> Iterator[tuple[list[int], list[int]]]:
    columns, values, starts = matrix.columns.tolist(), _whole(matrix.values), matrix.indptr.tolist()
    return ((columns[entries], values[entries]) for entries in map(slice, starts, starts[1:]))


def _add_form(proto: Any, form: lpdsl.Form, count: int) -> None:
    # A `min` is minus the `max` of its items negated.
    sign = -1 if isinstance(form, lpdsl.Extremum) and form.word == "min" else 1
    if isinstance(form, lpdsl.Extremum | lpdsl.AllDifferent):
        items, starts = form.items.times(np.array([1.0 * sign])), form.starts.tolist()
    else:
        items, starts = lpdsl.Linear.interleaved(form.arguments), list(range(0, 2 * len(form.columns) + 1, 2))
    expressions = list(zip(_terms(items.matrix(count)), _whole(items.constants), strict=True))
    for column, own in zip(form.columns.tolist(), map(slice, starts, starts[1:]), strict=True):
        constraint = proto.constraints.add()
        if isinstance(form, lpdsl.AllDifferent):
            body = constraint.all_diff
        else:
            body = constraint.lin_max if isinstance(form, lpdsl.Extremum) else constraint.int_prod
            body.target.vars.append(column)
            body.target.coeffs.append(sign)
        for (columns, values), constant in expressions[own]:
            if len(columns) > 1 and not isinstance(form, lpdsl.Extremum):
                columns, values = [_sum_variable(proto, columns, values)], [1]
            expression = body.exprs.add()
            expression.vars.extend(columns)
            expression.coeffs.extend(values)
            expression.offset = constant


def _sum_variable(proto: Any, columns: list[int], values: list[int]) -> int:
    """A new variable that equals a sum, for the constraints that take only one variable in each item."""
    ends = [
        [value * end for end in proto.variables[column].domain]
        for column, value in zip(columns, values, strict=True)
    ]
    number = len(proto.variables)
    proto.variables.add().domain.extend([max(sum(map(min, ends)), -(2**62)), min(sum(map(max, ends)), 2**62)])
    linear = proto.constraints.add().linear
    linear.vars.extend([*columns, number])
    linear.coeffs.extend([*values, -1])
    linear.domain.extend((0, 0))
    return number


def _add_all_different(proto: Any, intervals: list[Interval]) -> None:
    items = proto.constraints.add().all_diff.exprs
    for interval in intervals:
        item = items.add()
        item.vars.append(interval.column)
        item.coeffs.append(1)


def _add_no_overlap(proto: Any, intervals: list[Interval]) -> None:
    first = len(proto.constraints)
    for column, offset, size, presence in intervals:
        constraint = proto.constraints.add()
        interval = constraint.interval
        interval.size.offset = size
        for end, shift in ((interval.start, offset), (interval.end, offset + size)):
            end.vars.append(column)
            end.coeffs.append(1)
            end.offset = shift
        if presence is not None:
            constraint.enforcement_literal.append(presence)
    proto.constraints.add().no_overlap.intervals.extend(list(range(first, first + len(intervals))))


def _add_circuit(proto: Any, circuit: Circuit) -> None:
    constraint = proto.constraints.add()
    body = constraint.circuit if circuit.is_single else constraint.routes
    for field, numbers in zip(
        (body.tails, body.heads, body.literals), zip(*circuit.arcs, strict=True), strict=True
    ):
        field.extend(numbers)
