"""Checks a block's `Answer`, turns it into a `Solution` of the model, and gets its outputs and figures."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from lpdsl.blocks.formulation import forms_of, formulated, origin_of
from lpdsl.blocks.mentions import mentioned_in, objective_weight, stands_alone
from lpdsl.core.arrays import Floats
from lpdsl.core.block import Answer, Check, Drawing, Placement
from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.core.members import by_name, gathered, joined, scattered
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Solution
from lpdsl.core.values import Values
from lpdsl.numerics.duality import tangent_bound
from lpdsl.numerics.tolerances import COMPUTED, FEASIBILITY, NOISE
from lpdsl.numerics.verify import check_point
from lpdsl.plugin.errors import blaming, plugin_error


class CheckedAnswer(dict[str, Values]):
    """A block's entry in `Solution.blocks`: its public variables by name, with its answer and the check."""

    def __init__(
        self, variables: Mapping[str, Values], answer: Answer, violation: float, failure: str
    ) -> None:
        super().__init__(variables)
        self.answer = answer
        self.violation = violation
        #: What is violated by more than is allowed; empty if nothing is.
        self.failure = failure


def checked(
    model: Problem, placement: Placement, answer: Answer, known: tuple[Problem, Floats] | None = None
) -> CheckedAnswer:
    """Has the block check an answer. `known` is its complete formulation and the answer as a point of it."""
    block = placement.block
    with blaming(origin_of(placement), placement.span):
        variables = as_values(answer.variables, block.variables)
        answer = answer._replace(variables=variables, alone=stands_alone(model))
        if not all(np.isfinite(values.array).all() for values in variables.values()):
            return CheckedAnswer({}, answer, math.inf, "some values are not finite numbers")
        check = block.check(answer)
        check = _by_formulation(placement, answer, known) if check is None else _weighed(check, variables)
        variables |= as_values(check.variables, block.variables)
        expressions = as_values(check.expressions, block.expressions)
        answer = answer._replace(variables=variables, expressions=expressions)
    public = {name: values for name, values in variables.items() if name in block.variables}
    return CheckedAnswer(public, answer, check.violation, check.worst)


def _weighed(check: Check, variables: Mapping[str, Values]) -> Check:
    """A block's own check, with `worst` empty exactly when the violation is within tolerance."""
    violation = math.inf if math.isnan(check.violation) else max(0.0, float(check.violation))
    size = max(
        (max(v.array.max(initial=0), -1.0 * v.array.min(initial=0)) for v in variables.values()), default=0
    )
    failure = f"{check.worst or 'a constraint'} is violated by {violation:.6g}"
    allowed = max(FEASIBILITY, COMPUTED * size)
    return check._replace(violation=violation, worst=failure if violation > allowed else "")


def as_values(given: Mapping[str, Any], known: Mapping[str, Index]) -> dict[str, Values]:
    """Each as `Values` over the block's own index. A number or an array in the index's order will do."""
    result = {}
    for name, values in given.items():
        if not isinstance(values, Values):
            values = Values(name, known.get(name, Index.scalar()), np.ravel(values))
        count = values.index.size if values.positions is None else len(values.positions)
        values = Values(name, values.index, np.ravel(values.array), values.positions)
        if len(values.array) != count:
            raise ValueError(f"`{name}` has {count:,} members, but {len(values.array):,} values")
        index = known.get(name, values.index)
        if values.index is not index and values.index.factors != index.factors:
            keys = values.index if values.positions is None else values.index.take(values.positions)
            values = scattered(name, index, keys, values.array)
        elif values.positions is not None and (np.diff(values.positions) <= 0).any():
            values = scattered(name, index, index.take(values.positions), values.array)
        result[name] = Values(name, index, values.array, values.positions)
    return result


def _written_out(placement: Placement) -> Problem:
    """A formulation with every column. Its rows may still come from separators."""
    made = formulated(placement, mentioned := mentioned_in(placement), False)
    return (made if made.pricer is None else formulated(placement, mentioned, True)).problem


def _point(own: Problem, variables: Mapping[str, Values]) -> tuple[Floats, float]:
    """Values by name as a point of a formulation, and the total size of the values that have no column."""
    point, stray = np.zeros(own.column_count), 0.0
    for name, parts in by_name(own.variables).items():
        if name in variables:
            keys, columns = joined(parts)
            point[columns] = gathered(variables[name], keys)
            total = float(np.abs(variables[name].array).sum())
            stray = max(stray, total * (1 - NOISE) - float(np.abs(point[columns]).sum()))
    return point, stray


def _by_formulation(placement: Placement, answer: Answer, known: tuple[Problem, Floats] | None) -> Check:
    if known is None:
        own = _written_out(placement)
        point, stray = _point(own, answer.variables)
    else:
        (own, point), stray = known, 0.0
    point, violation, failure = check_point(own, point, snap=answer.status != "approximate")
    worst = str(failure or "")
    if stray > max(violation, FEASIBILITY):
        violation, worst = stray, f"members that must be 0 add up to {stray:.6g}"
    expressions = {
        name: Values(name, form.keys, form.at(point))
        for name, form in forms_of(placement.block, own).items()
        if name in placement.block.expressions
    }
    return Check(violation, expressions, worst)


def with_answers(model: Problem, solution: Solution, answers: Mapping[str, CheckedAnswer]) -> Solution:
    """The solution with each linking variable set to its value in the block's checked answer."""
    values = np.zeros(model.column_count) if solution.values is None else solution.values.copy()
    for placement in model.blocks:
        answer = answers[placement.name].answer
        for name, positions, columns in placement.links:
            given = answer.variables if name in placement.block.variables else answer.expressions
            if math.isinf(answers[placement.name].violation):
                break  # It is about to be rejected.
            if name not in given:
                what = f"gave no value for `{name}`, which the model mentions"
                raise plugin_error(origin_of(placement), what, placement.span)
            if given[name].array.dtype.kind not in "biuf":
                message = f"`{placement.name}.{name}` is not a number, so a model cannot use it"
                raise ModelError(message, placement.span, "it is in the results without being mentioned")
            values[columns] = given[name].at(positions)
    return dataclasses.replace(solution, values=values, blocks=answers)


def completed(model: Problem, solution: Solution, origin: str) -> Solution:
    """A plugin's solution of a model with blocks, with every block's part of it checked."""
    if solution.values is None and not solution.blocks:
        return solution
    answers = {}
    for placement in model.blocks:
        given = solution.blocks.get(placement.name)
        if given is None:
            raise plugin_error(origin, f"gave no values for the block `{placement.name}`")
        if not isinstance(given, CheckedAnswer):
            given = checked(model, placement, Answer(given, solution.status))
        answers[placement.name] = given
    return with_answers(model, solution, answers)


def from_answer(model: Problem, answer: Answer, origin: str) -> Solution:
    """The solution of a model whose block stands alone, from an answer in the block's own terms."""
    if not stands_alone(model):
        raise plugin_error(origin, "answered for one block, but the model holds more than that block")
    solution = Solution(answer.status, iterations=answer.iterations, notes=tuple(answer.notes))
    solution.outputs = answer.outputs
    placement = model.blocks[0]
    weight, bound = objective_weight(model, placement), answer.bound
    if answer.variables:
        result = checked(model, placement, answer)
        solution = with_answers(model, solution, {placement.name: result})
        solution.duals = np.zeros(0)
        with blaming(origin_of(placement), placement.span):
            bound = _certified(placement, result.answer)
    if placement.block.objective is None:
        bound = 0.0
    solution.bound = None if bound is None else model.objective.offset + weight * float(bound)
    return solution


def _certified(placement: Placement, answer: Answer) -> float | None:
    bound = placement.block.certify(answer)
    if bound is not None:
        return bound
    if not answer.duals or answer.status != "optimal":
        return answer.bound
    own = _written_out(placement)
    if answer.bound is not None and (own.integer.any() or not own.is_plain):
        return answer.bound  # Duals alone do not prove such an optimum.
    own, duals = own.replace(separators=()).whole(), answer.duals
    prices = np.zeros(own.row_count)
    for name, parts in by_name(own.constraints).items():
        if name in duals:
            keys, rows = joined(parts)
            given = as_values({name: duals[name]}, {name: keys})[name]
            prices[rows] = gathered(given, keys) * (-1 if parts[0].flipped else 1)
    return tangent_bound(own, _point(own, answer.variables)[0], prices)


def _answers(model: Problem, solution: Solution) -> list[tuple[Placement, Answer]]:
    pairs = ((placement, solution.blocks.get(placement.name)) for placement in model.blocks)
    answers = ((placement, part.answer) for placement, part in pairs if isinstance(part, CheckedAnswer))
    return [(placement, answer._replace(status=solution.status)) for placement, answer in answers]


def outputs(model: Problem, solution: Solution) -> dict[str, Values]:
    """The blocks' expressions and outputs, as "block.name"."""
    found = {}
    for placement, answer in _answers(model, solution):
        with blaming(origin_of(placement), placement.span):
            named = {**answer.expressions, **as_values(placement.block.outputs(answer), {})}
        for name, values in named.items():
            full = f"{placement.name}.{name}"
            found[full] = Values(full, values.index, values.array, values.positions)
    return found


def figures(model: Problem, solution: Solution) -> dict[str, Drawing]:
    """For each block that has a figure, by its name, a function that draws it on a Matplotlib figure."""
    found: dict[str, Drawing] = {}
    for placement, answer in _answers(model, solution):
        with blaming(origin_of(placement), placement.span):
            draw = placement.block.figure(answer)
        if draw is not None:
            found[placement.name] = partial(_draw, placement, draw)
    return found


def _draw(placement: Placement, draw: Drawing, figure: Any) -> None:
    with blaming(origin_of(placement), placement.span):
        draw(figure)
